"""Saving networks. The tasks write the store themselves, and an interrupted run continues."""

import uuid
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from isn_dask.blocks.execute import active_client, check_workers, compute
from isn_dask.blocks.lazy import layers_of, sources_of
from isn_dask.blocks.matrices import Span, Window, cut, digest, round_up
from isn_dask.blocks.tasks import map_groups
from isn_dask.errors import ResourceError, StoreError
from isn_dask.io.locations import Location
from isn_dask.io.stores import manifest as manifests
from isn_dask.io.stores.checks import damaged_shards
from isn_dask.io.stores.compact import compact_contents
from isn_dask.io.stores.contents import Contents, full_contents
from isn_dask.io.stores.folder import PARTIAL, Folder
from isn_dask.io.stores.manifest import Manifest
from isn_dask.io.stores.shards import ShardedArray
from isn_dask.notes import counted, log, size_text

KIND = "networks"
Band = tuple[str, int]  # a dimension, and the number of a shard along it


@dataclass(frozen=True)
class Saved:
    """What `save` did."""

    store: str
    nbytes: int
    computed: int
    """Blocks written by this run."""
    kept: int
    """Blocks that an earlier run had left whole."""
    devices: list[str]

    def describe(self) -> str:
        """One line for a person."""
        if not self.computed:
            return f"{self.store} already holds these networks, and all its blocks are whole."
        kept = f", {self.kept:,} kept from an earlier run" if self.kept else ""
        return (
            f"Saved {self.store} ({size_text(self.nbytes)}): {counted(self.computed, 'block')} "
            f"computed on {', '.join(self.devices)}{kept}."
        )


def save(
    nets: xr.Dataset, store: Location, *, overwrite: bool = False, compact: bool = False
) -> Saved:
    """Write networks to a Zarr store at a path or fsspec URL.

    Saving the same networks to the same place again computes only the blocks that are missing or
    damaged. Anything else that is there is replaced only with `overwrite`, and only if it is a
    store of networks that these do not read from.

    With `compact`, only what defines the networks is kept: the measurements, the edges and the
    parameters. `load` then computes whatever is asked for.
    """
    folder, contents = Folder(store), compact_contents(nets) if compact else full_contents(nets)
    manifest, old = _target(folder, contents, overwrite)
    attrs = {name: variable.attrs for name, variable in contents.large.items()}
    files = manifests.metadata(contents.small, manifest.arrays, attrs)
    _check_workers_reach(folder)

    bands = _bands(manifest)
    todo = list(bands)
    if manifest is old:
        bad = {(old.arrays[name].dims[-1], j) for name, _, j, _ in damaged_shards(folder, old)}
        todo = [band for band in bands if band in bad]
    kept = sorted(bands.keys() - set(todo))
    if old is not None:
        # Also a trial: what would fail on the first block fails now, with the old store whole.
        first = (kept or todo)[0]
        agrees = _trial(folder, manifest, contents, first, bands[first], compare=bool(kept))
        if not agrees and not overwrite:
            raise _in_the_way(folder, old)
        if not agrees:
            todo, kept = list(bands), []
    nbytes = sum(layout.nbytes() for layout in manifest.arrays.values())
    if old and old.finished and not todo and not manifests.read_files(folder, old)[1]:
        return Saved(folder.name, nbytes, 0, len(kept), [])
    if kept:
        log.info(f"Continuing {folder.name}: {len(kept):,} of {len(bands):,} blocks are whole.")

    keep = {a.key(0, j) for dim, j in kept for a in _arrays(folder, manifest, dim)}
    manifests.begin(folder, manifest, old, keep)
    tasks = []
    for dim in dict.fromkeys(dim for dim, _ in todo):
        arrays = _arrays(folder, manifest, dim)
        inputs = [contents.large[array.name].data for array in arrays]
        spans = [bands[band] for band in todo if band[0] == dim]
        tasks += map_groups(partial(_write_band, arrays), inputs, spans)
    try:
        devices = compute(*tasks, label="Saving")
    except StoreError as error:
        raise StoreError(
            f"{error} Finished blocks are kept, so the same command continues."
        ) from error
    manifests.finish(folder, manifest, files)
    return Saved(folder.name, nbytes, len(todo), len(kept), sorted(set(devices)))


def check_output(
    nets: xr.Dataset, store: Location, *, overwrite: bool = False, compact: bool = False
) -> None:
    """Raise whatever `save` would about the place and the room there, and write nothing."""
    _target(Folder(store), compact_contents(nets) if compact else full_contents(nets), overwrite)


def _target(
    folder: Folder, contents: Contents, overwrite: bool
) -> tuple[Manifest, Manifest | None]:
    """The manifest to write and the one that is there: the same object if the run continues."""
    old, fingerprint = manifests.replaceable_manifest(folder, KIND), contents.fingerprint()
    if old and old.fingerprint == fingerprint and not (overwrite and old.finished):
        manifest = old
    elif old and not overwrite:
        raise _in_the_way(folder, old)
    else:
        manifest = Manifest(KIND, fingerprint, contents.layouts(), contents.details)
    if old and any(_may_read(v.data, folder, overwrite) for v in contents.large.values()):
        raise StoreError(
            f"These networks read from {folder.name}, or from a dataset that may be it, so it "
            "cannot be replaced while they are saved. Save to a new path, or open their source "
            "with `load`, not with xarray."
        )
    free = folder.free_bytes()
    if free is not None:
        needed = sum(layout.nbytes() for layout in manifest.arrays.values())
        free += sum(size for key, size in folder.sizes().items() if old.owns(key)) if old else 0
        if needed > free:
            raise ResourceError(
                f"{folder.name} needs {size_text(needed)}, but its disk has {size_text(free)} "
                "free. Use another disk, a scaffold or fewer features, or save a compact store "
                "(--compact); `subtype` and `distances` need no store at all."
            )
    return manifest, old


def _in_the_way(folder: Folder, old: Manifest) -> StoreError:
    what = "holds networks" if old.finished else "is an unfinished run"
    return StoreError(
        f"{folder.name} {what} with other input or parameters. Choose another path, or replace it "
        "with `overwrite` (--overwrite)."
    )


def _may_read(array: Any, folder: Folder, overwrite: bool) -> bool:
    if any(folder.root in source.locations for source in sources_of(array)):
        return True
    # Where xarray or Dask opened a file, the graph does not say which.
    layers = layers_of(array) if overwrite else {}
    return any(str(name).startswith(("original-", "open_dataset", "from-zarr")) for name in layers)


def _check_workers_reach(folder: Folder) -> None:
    """Each worker must see a file that the client wrote, and be able to write beside it."""
    client = active_client()
    if client is None:
        return
    check_workers(client)
    key = f"{uuid.uuid4().hex}{PARTIAL}"
    folder.write(key, b"probe")
    try:
        problems = client.run(_reach, folder.address, key)
    finally:
        folder.remove([key])
    for worker, problem in problems.items():
        if problem:
            raise StoreError(
                f"Worker {worker} cannot reach {folder.name}: {problem} Use a path that every "
                "worker shares, or object storage that they have credentials for."
            )


def _reach(address: str, key: str) -> str | None:
    try:
        folder, own = Folder(address), f"{uuid.uuid4().hex}{PARTIAL}"
        if folder.read(key) is None:
            return "it does not see the files that this program writes there."
        folder.write(own, b"probe")
        folder.remove([own])
    except (StoreError, ResourceError) as error:
        return str(error)
    return None


def _bands(manifest: Manifest) -> dict[Band, Span]:
    return {
        (layout.dims[-1], j): Span(columns)
        for layout in manifest.arrays.values()
        for j, columns in enumerate(cut(range(layout.shape[1]), layout.shard[1]))
    }


def _arrays(folder: Folder, manifest: Manifest, dim: str) -> list[ShardedArray]:
    return [manifest.array(folder, k) for k, v in manifest.arrays.items() if v.dims[-1] == dim]


def _trial(
    folder: Folder, manifest: Manifest, contents: Contents, band: Band, span: Span, compare: bool
) -> bool:
    """Compute a few columns, and say whether the store agrees.

    No fingerprint sees a change in what a user's function calls, but this does.
    """
    array, columns = _arrays(folder, manifest, band[0])[0], span.columns[:8]
    (fresh,) = compute(contents.large[array.name].data[..., columns.start : columns.stop])
    if not compare:
        return True
    stored = array.read(range(array.shape[0]), columns)
    return np.allclose(fresh, stored, rtol=1e-6, atol=1e-6, equal_nan=True)


def _write_band(arrays: list[ShardedArray], span: Span, *windows: Window) -> str:
    """Stream one shard of each array, a block at a time."""
    layout, start = arrays[0].layout, span.columns.start
    width = max(1, windows[0].block_shape()[1] // layout.chunk[1]) * layout.chunk[1]
    with ExitStack() as stack:
        writers = [stack.enter_context(a.writing(0, start // layout.shard[1])) for a in arrays]
        for columns in span.pieces(width):
            shared: dict[str, Any] = {}  # the weights and the population edges have one band
            for array, writer, whole in zip(arrays, writers, windows, strict=True):
                window = whole.take(columns=columns)
                key = digest(window.blocks.token, window.columns)
                if key not in shared:
                    shared[key] = window.blocks.band(window.columns)
                # Few rows at a time are still in the cache when they are summed and written.
                height = array.layout.chunk[0]
                height = round_up(8, height) if window.blocks.by_row else window.shape[0]
                scratch = np.empty(
                    (min(height, window.shape[0]), len(columns)), window.blocks.dtype
                )
                for rows in cut(range(window.shape[0]), height):
                    values = window.take(rows=rows).of_band(shared[key], scratch[: len(rows)])
                    writer.put(rows.start, columns[0] - start, values)
    return windows[0].blocks.device_name()
