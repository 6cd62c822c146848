"""Opening a store of networks."""

from typing import Any

import numpy as np
import xarray as xr

from isn_dask.blocks.lazy import from_window, window_of
from isn_dask.blocks.matrices import Window, cut
from isn_dask.blocks.resources import budget
from isn_dask.estimation.dataset import lazy_ends, with_edge_index
from isn_dask.estimation.edges import AllPairs
from isn_dask.io.locations import Location
from isn_dask.io.stores.checks import require_shards
from isn_dask.io.stores.compact import expand
from isn_dask.io.stores.folder import Folder
from isn_dask.io.stores.manifest import Manifest, appended, existing_manifest, read_small
from isn_dask.io.stores.shards import ShardedArray
from isn_dask.schema import SOURCE, TARGET

HELD_EDGES = 2**21


def load(store: Location, *, device: str = "auto", memory: int | str | None = None) -> xr.Dataset:
    """Open networks that `save` wrote, full or compact, without reading their weights.

    An unfinished store, or one that lacks a file, is refused now; a damaged chunk raises when it
    is read. No code from the store is ever run. `device` and `memory` are as for `networks`.

    >>> import isn_dask as isn
    >>> nets = isn.networks(isn.simulate.cohort(30, 10).tables["rna"])
    >>> saved = isn.save(nets, "compact.zarr", compact=True)
    >>> isn.load("compact.zarr").weight.equals(nets.weight)
    True
    """
    folder = Folder(store)
    manifest = existing_manifest(folder, "networks")
    dataset = open_store(folder, manifest, memory)
    if "compact" in manifest.details:
        dataset = expand(dataset, manifest.details["compact"], device, memory)
    names, attrs = appended(folder, manifest)
    if names:
        added = xr.open_zarr(folder.address, zarr_format=3).drop_encoding()
        dataset = dataset.assign({name: added.variables[name] for name in names})
        dataset = dataset.set_coords([name for name in names if name in added.coords])
    dataset = dataset.assign_attrs({k: v for k, v in attrs.items() if k not in dataset.attrs})
    return with_edge_index(dataset, [_held(dataset[end].data) for end in (SOURCE, TARGET)])


def open_store(folder: Folder, manifest: Manifest, memory: int | str | None = None) -> xr.Dataset:
    """All the variables of a finished store, the large ones lazily."""
    dataset, attrs = read_small(folder, manifest)
    require_shards(folder, manifest)
    limit = budget(memory)
    block_bytes, large = min(2**27, limit.spare() / limit.threads / 4), {}
    for name, layout in manifest.arrays.items():
        window = Window.whole(manifest.array(folder, name, block_bytes=block_bytes))
        large[name] = from_window(window, (0, 1)[-len(layout.dims) :])
    if "all_pairs" in manifest.details:
        large |= lazy_ends(AllPairs(manifest.details["all_pairs"]))
    coordinates = [name for name in large if attrs[name].pop("is_coordinate")]
    variables = {k: (manifest.arrays[k].dims, array, attrs[k]) for k, array in large.items()}
    return dataset.assign(variables).set_coords(coordinates)


def _held(end: Any) -> Any:
    """A stored end of the edges, read if it is small: computed networks may outlive their store."""
    window = window_of(end)
    if not (window and isinstance(array := window.blocks, ShardedArray)) or end.size > HELD_EDGES:
        return end
    shards = cut(range(end.size), array.layout.shard[1])
    return np.hstack(array.folder.each(lambda part: array.read(range(1), part)[0], shards))
