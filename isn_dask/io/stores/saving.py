"""Saving networks. The tasks write the store themselves, and an interrupted run continues."""

import uuid
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from isn_dask.blocks.execute import active_client, check_workers, compute
from isn_dask.blocks.lazy import layers_of, sources_of
from isn_dask.blocks.matrices import Span, Window, cut, digest, round_up
from isn_dask.blocks.tasks import as_window, map_groups
from isn_dask.errors import IsnError, ResourceError, StoreError
from isn_dask.estimation.dataset import without_edge_index
from isn_dask.io.locations import Location
from isn_dask.io.stores import claims
from isn_dask.io.stores import manifest as manifests
from isn_dask.io.stores.checks import damaged_shards
from isn_dask.io.stores.compact import compact_contents
from isn_dask.io.stores.contents import Contents, full_contents
from isn_dask.io.stores.folder import PARTIAL, Folder
from isn_dask.io.stores.manifest import Manifest
from isn_dask.io.stores.shards import ShardedArray
from isn_dask.notes import counted, log, size_text
from isn_dask.schema import NOTES

KIND = "networks"
_Band = tuple[str, int]  # a dimension, and the number of a shard along it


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

    >>> import isn_dask as isn
    >>> nets = isn.networks(isn.simulate.cohort(30, 10).tables["rna"])
    >>> saved = isn.save(nets, "nets.zarr")
    >>> isn.verify("nets.zarr")
    []
    """
    run = _Run(Folder(store), _contents(nets, compact), overwrite)
    attrs = {name: variable.attrs for name, variable in run.contents.large.items()}
    files = manifests.metadata(run.contents.small, run.manifest.arrays, attrs)
    _check_workers_reach(run.folder)
    return run.write(files)


def check_output(
    nets: xr.Dataset, store: Location, *, overwrite: bool = False, compact: bool = False
) -> None:
    """Raise whatever `save` would about the place and the room there, and write nothing."""
    _Run(Folder(store), _contents(nets, compact), overwrite)


def _contents(nets: xr.Dataset, compact: bool) -> Contents:
    return (compact_contents if compact else full_contents)(without_edge_index(nets))


class _Run:
    """Some contents on their way to a folder. Making one checks that they may go there."""

    def __init__(
        self, folder: Folder, contents: Contents, overwrite: bool, is_draft: bool = False
    ) -> None:
        self.folder, self.contents, self.overwrite = folder, contents, overwrite
        self.manifest = Manifest(KIND, contents.fingerprint, contents.layouts(), contents.details)
        self.old = old = manifests.replaceable_manifest(folder, KIND, self.manifest)
        same = old and old.fingerprint == contents.fingerprint
        self.continued = old if old and same and not (overwrite and old.finished) else None
        if old and not self.continued and not overwrite:
            raise self._in_the_way()
        arrays = [variable.data for variable in contents.large.values()]
        if old and any(_may_read(array, folder, overwrite) for array in arrays):
            raise StoreError(
                f"These networks read from {folder.name}, or from a dataset that may be it, so it "
                "cannot be replaced while they are saved. Save to a new path, or open their source "
                "with `load`, not with xarray."
            )
        if self.continued:
            self.manifest = replace(self.manifest, arrays=self.continued.arrays)
        self.draft: _Run | None = None
        if old and old.finished and overwrite and not is_draft and any(map(_is_opaque, arrays)):
            self.draft = _Run(folder.inside(self.manifest.draft), contents, True, is_draft=True)
            self.manifest = self.draft.manifest
        self.nbytes = sum(layout.nbytes() for layout in self.manifest.arrays.values())
        if (free := folder.free_bytes()) is None:
            return
        free += sum(size for key, size in folder.sizes().items() if old.owns(key)) if old else 0
        if self.nbytes > free:
            first = "Delete the old store first if these networks do not read it, use"
            raise ResourceError(
                f"{folder.name} needs {size_text(self.nbytes)}, but its disk has {size_text(free)} "
                f"free. {first if is_draft else 'Use'} another disk, a scaffold or fewer features, "
                "or save a compact store (--compact); `subtype` and `distances` need no store."
            )

    def write(self, files: dict[str, bytes]) -> Saved:
        """Compute the blocks that are not there, and finish the store with `files`."""
        folder, manifest, old, bands = self.folder, self.manifest, self.old, _bands(self.manifest)
        kept = self._whole_bands()
        if self.draft:
            saved = self.draft.write(files)
            done = manifests.existing_manifest(self.draft.folder)
            claims.promote(folder, replace(manifest, details=done.details), old, files)
            return saved
        todo, root = [band for band in bands if band not in kept], None
        if old and old.finished and self.continued and not manifests.read_files(folder, old)[1]:
            if not todo and self._is_described(old):
                return Saved(folder.name, self.nbytes, 0, len(kept), [])
            root = manifests.appended_root(folder, old)
        keep = {array.key(0, j) for dim, j in kept for array in self._arrays(dim)}
        if old and kept:
            log.info(f"Continuing {folder.name}: {len(kept):,} of {len(bands):,} blocks are whole.")
            keep |= {key for key in folder.sizes() if key.endswith(claims.SIGNED)}
            earlier = {"devices": old.details.get("devices", [])}
            manifest = replace(manifest, details=manifest.details | earlier)

        claim, tasks = claims.begin(folder, manifest, old, keep), []
        for dim in dict.fromkeys(dim for dim, _ in todo):
            arrays = self._arrays(dim)
            inputs = [self.contents.large[array.name].data for array in arrays]
            spans = [bands[band] for band in todo if band[0] == dim]
            tasks += map_groups(partial(_write_band, claim, arrays), inputs, spans)
        try:
            devices = compute(*tasks, label="Saving")
        except StoreError as error:
            claim.check()  # a run that took over has deleted the files that were on their way
            raise StoreError(
                f"{error} Finished blocks are kept, so the same command continues."
            ) from error
        claim.finish(files, root)
        return Saved(folder.name, self.nbytes, len(todo), len(kept), sorted(set(devices)))

    def _whole_bands(self) -> set[_Band]:
        """The blocks that need no computing."""
        if self.old is None:
            return set()
        bands, whole = _bands(self.manifest), set()
        if old := self.continued:
            faults = damaged_shards(self.folder, old)
            whole = bands.keys() - {(old.arrays[name].dims[-1], j) for name, _, j, _ in faults}
        # A trial: what would fail on the first block fails now, with the old store whole.
        band = min(whole) if whole else next(iter(bands))
        array, columns = self._arrays(band[0])[0], bands[band].columns[:8]
        (fresh,) = compute(self.contents.large[array.name].data[..., columns.start : columns.stop])
        # No fingerprint sees a change in what a user's function calls, but this does.
        stored = array.read(range(array.shape[0]), columns) if whole else fresh
        if np.allclose(fresh, stored, rtol=1e-6, atol=1e-6, equal_nan=True):
            return whole
        if not self.overwrite:
            raise self._in_the_way()
        return set()

    def _is_described(self, old: Manifest) -> bool:
        """Whether the store has what the fingerprint leaves out: the notes, and what is a label."""
        small, ours = manifests.read_small(self.folder, old)[0], self.contents.small
        same_notes = np.array_equal(small.attrs.get(NOTES, []), ours.attrs.get(NOTES, []))
        return same_notes and set(small.coords) == set(ours.coords)

    def _arrays(self, dim: str) -> list[ShardedArray]:
        names = [name for name, layout in self.manifest.arrays.items() if layout.dims[-1] == dim]
        return [self.manifest.array(self.folder, name) for name in names]

    def _in_the_way(self) -> StoreError:
        what = "holds networks" if self.old and self.old.finished else "is an unfinished run"
        return StoreError(
            f"{self.folder.name} {what} with other input or parameters. Choose another path, or "
            "replace it with `overwrite` (--overwrite)."
        )


def _is_opaque(array: Any) -> bool:
    """Whether it runs a Dask graph that is not ours, whose tasks may read anything."""
    window = as_window(array)
    return window is None or "?" in window.blocks.locations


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
        problems = client.run(_reach, folder.address, key, on_error="ignore")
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
    except IsnError as error:
        return str(error)
    return None


def _bands(manifest: Manifest) -> dict[_Band, Span]:
    return {
        (layout.dims[-1], j): Span(columns)
        for layout in manifest.arrays.values()
        for j, columns in enumerate(cut(range(layout.shape[1]), layout.shard[1]))
    }


def _write_band(
    claim: claims.Claim, arrays: list[ShardedArray], span: Span, *windows: Window
) -> str:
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
        claim.sign(device := windows[0].blocks.device_name())
    return device
