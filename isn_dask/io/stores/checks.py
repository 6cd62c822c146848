"""Describing a store, and checking it."""

from functools import partial
from typing import Any

import dask
import numpy as np

from isn_dask.blocks.execute import compute
from isn_dask.errors import StoreError
from isn_dask.io.locations import Location
from isn_dask.io.stores.folder import Folder
from isn_dask.io.stores.manifest import Manifest, existing_manifest, read_files, read_small
from isn_dask.io.stores.shards import ShardedArray
from isn_dask.notes import some


def info(store: Location) -> dict[str, Any]:
    """What a store holds and how much of it is there, finished or not. No chunk is read."""
    folder = Folder(store)
    manifest = existing_manifest(folder)
    shards = manifest.shard_keys(folder)
    sizes = folder.sizes([*shards, *manifest.files])
    found = {
        "store": folder.name,
        "kind": f"compact {manifest.kind}" if "compact" in manifest.details else manifest.kind,
        "finished": manifest.finished,
        "shards": len(shards),
        "shards_present": len(shards & sizes.keys()),
        "bytes": sum(size for key, size in sizes.items() if manifest.owns(key)),
        "fingerprint": manifest.fingerprint,
        "devices": manifest.details.get("devices", []),
    }
    dims = {
        dim: size
        for layout in manifest.arrays.values()
        for dim, size in zip(layout.dims, layout.shape[-len(layout.dims) :], strict=True)
    }
    attrs = {}
    if manifest.finished:
        small = read_small(folder, manifest)[0]
        dims, attrs = dims | {str(dim): size for dim, size in small.sizes.items()}, small.attrs
    return found | {"sizes": dims | manifest.details.get("sizes", {}), "attributes": attrs}


def verify(store: Location) -> list[str]:
    """Read a whole store and check every checksum. Returns the problems: none if it is whole."""
    folder = Folder(store)
    manifest = existing_manifest(folder)
    problems = read_files(folder, manifest)[1] if manifest.finished else ["the store is unfinished"]
    return problems + [problem for *_, problem in damaged_shards(folder, manifest)]


def damaged_shards(folder: Folder, manifest: Manifest) -> list[tuple[str, int, int, str]]:
    """The array, place and fault of each shard that is missing or fails its checks."""
    present, faults, tasks = folder.sizes(manifest.shard_keys(folder)), [], []
    for name in manifest.arrays:
        array = manifest.array(folder, name)
        for i, j in np.ndindex(array.layout.grid):
            if array.key(i, j) in present:
                tasks.append(dask.delayed(partial(_check, array, i, j), pure=False)())
            else:
                faults.append((name, i, j, f"{array.key(i, j)} is missing"))
    return faults + [fault for fault in compute(*tasks, label="Checking") if fault]


def require_shards(folder: Folder, manifest: Manifest) -> None:
    """Refuse a store that lacks a shard."""
    shards = manifest.shard_keys(folder)
    if missing := sorted(shards - folder.sizes(shards).keys()):
        raise StoreError(
            f"{folder.name} is damaged: it is missing {some(missing, 3)}. Run the command that "
            "wrote it again; for networks, that computes only the missing blocks."
        )


def _check(array: ShardedArray, i: int, j: int) -> tuple[str, int, int, str] | None:
    problem = array.problem(i, j)
    return (array.name, i, j, problem) if problem else None
