"""Opening a store of networks."""

from typing import Any

import xarray as xr

from isn_dask.engine.blocks import View
from isn_dask.engine.edges import AllPairs
from isn_dask.engine.lazy import from_view
from isn_dask.engine.resources import budget
from isn_dask.io.locations import Location
from isn_dask.io.stores.checks import require_shards
from isn_dask.io.stores.compact import expand
from isn_dask.io.stores.folder import Folder
from isn_dask.io.stores.manifest import Manifest, existing_manifest, read_small
from isn_dask.schema import SOURCE, TARGET


def load(store: Location, *, device: str = "auto", memory: int | str | None = None) -> xr.Dataset:
    """Open networks that `save` wrote, full or compact, without reading their weights.

    An unfinished store, or one that lacks a file, is refused now; a damaged chunk raises when it
    is read. No code from the store is ever run. `device` and `memory` are as for `networks`.
    """
    folder = Folder(store)
    manifest = existing_manifest(folder, "networks")
    dataset = open_store(folder, manifest, memory)
    if "compact" in manifest.details:
        return expand(dataset, manifest.details["compact"], device, memory)
    return dataset


def open_store(folder: Folder, manifest: Manifest, memory: int | str | None = None) -> xr.Dataset:
    """All the variables of a finished store, the large ones lazily."""
    dataset, attrs = read_small(folder, manifest)
    require_shards(folder, manifest)
    limit = budget(memory)
    views = {
        name: View.whole(
            manifest.array(folder, name, block_bytes=min(2**27, limit.spare() / limit.threads / 4))
        )
        for name in manifest.arrays
    }
    if "all_pairs" in manifest.details:
        pairs = View.whole(AllPairs(manifest.details["all_pairs"]))
        views |= {SOURCE: pairs.take(rows=range(1)), TARGET: pairs.take(rows=range(1, 2))}
    variables: dict[str, Any] = {}
    coordinates = [name for name in views if attrs[name].pop("is_coordinate")]
    for name, view in views.items():
        dims = manifest.arrays[name].dims
        variables[name] = dims, from_view(view, (0, 1)[-len(dims) :]), attrs[name]
    return dataset.assign(variables).set_coords(coordinates)
