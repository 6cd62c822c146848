"""Tables and scaffolds as stores, which workers read for themselves a part at a time."""

import os
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.blocks.matrices import cut, round_up
from isn_dask.errors import InputError, StoreError
from isn_dask.estimation.scaffold import StoredScaffold, encode
from isn_dask.io.locations import Location, shown
from isn_dask.io.stores import manifest as manifests
from isn_dask.io.stores.claims import promote
from isn_dask.io.stores.folder import Folder
from isn_dask.io.stores.loading import open_store
from isn_dask.io.stores.manifest import Manifest
from isn_dask.io.stores.shards import CHUNK_BYTES, Layout, ShardedArray
from isn_dask.schema import EDGE, FEATURE, NOTES, SAMPLE, SOURCE, TARGET, as_samples, text_ids

VALUES, NODE_IDS = "values", "node"
SHARD_BYTES = 32 * CHUNK_BYTES


def open_samples(store: Location) -> xr.DataArray:
    """A stored table as a lazy (sample, feature) array."""
    folder = Folder(store)
    dataset = open_store(folder, manifests.existing_manifest(folder, "samples"))
    attrs = {k: v for k, v in dataset.attrs.items() if not k.endswith("_version")}
    return as_samples(dataset[VALUES].assign_attrs(attrs))


def open_scaffold(store: Location) -> pd.DataFrame:
    """A stored scaffold, with categorical columns `source` and `target`."""
    return StoredScaffold.load(partial(_read_scaffold, Folder(store)))


def write_samples(
    store: Location,
    pieces: Iterable[xr.DataArray],
    *,
    overwrite: bool = False,
    source: Location | None = None,
) -> None:
    """Write a table that comes in pieces, which follow one another along either axis.

    `source` is the file that they come from. Only a shard's worth of values is held at a time.
    """
    with _Draft(store, "samples", overwrite, source) as draft:
        pieces = iter(pieces)
        head = list(islice(pieces, 2))
        if not head or not head[0].size:
            raise InputError("The table is empty.")
        same_samples = head[0].get_index(SAMPLE).equals(head[-1].get_index(SAMPLE))
        axis = 1 if same_samples else 0
        dim, other = (SAMPLE, FEATURE)[axis], (FEATURE, SAMPLE)[axis]
        across, dtype = (
            head[0].get_index(other),
            np.dtype("<f4" if head[0].dtype == "f4" else "<f8"),
        )
        labels: list[xr.Dataset] = []

        def values(piece: xr.DataArray) -> np.ndarray:
            if not piece.get_index(other).equals(across):
                raise InputError(f"The parts of the table do not all have the same {other}s.")
            labels.append(piece.coords.to_dataset().assign_attrs(piece.attrs))
            if labels[1:]:  # the first part speaks for the shared axis
                labels[-1] = labels[-1].drop_dims(other)
            return np.asarray(piece.data).astype(dtype, casting="safe", copy=False)

        line = len(across) * dtype.itemsize
        length = max(1, CHUNK_BYTES // line) * 32 if axis else max(1, SHARD_BYTES // line)
        layout, total = None, 0
        for k, slab in enumerate(_slabs(map(values, chain(_drain(head), pieces)), axis, length)):
            layout = layout or _table_layout(slab)
            draft.write(VALUES, layout, (0, k) if axis else (k, 0), slab)
            total += slab.shape[axis]
        assert layout is not None
        small = xr.concat([part.drop_dims(other, errors="ignore") for part in labels], dim)
        small = small.merge(labels[0].drop_dims(dim))
        small = small.assign_coords({d: text_ids(small.get_index(d), d) for d in (SAMPLE, FEATURE)})
        notes = dict.fromkeys(text for part in labels for text in part.attrs.get(NOTES, ()))
        small.attrs = labels[0].attrs | {NOTES: list(notes)}
        shape = (len(across), total) if axis else (total, len(across))
        draft.commit(small, {VALUES: replace(layout, shape=shape)})


def write_scaffold(
    store: Location, frame: pd.DataFrame, *, overwrite: bool = False, source: Location | None = None
) -> None:
    """Write a scaffold as positions in its list of ids."""
    with _Draft(store, "scaffold", overwrite, source) as draft:
        pairs, names = encode(frame)
        if not pairs.size:
            raise InputError("The scaffold is empty.")
        width = min(pairs.shape[1], CHUNK_BYTES // 4)
        shard = round_up(min(pairs.shape[1], SHARD_BYTES // 4), width)
        layout = Layout((EDGE,), "<i4", (1, pairs.shape[1]), (1, shard), (1, width))
        for name, ends in zip((SOURCE, TARGET), pairs, strict=True):
            for j, part in enumerate(cut(ends, shard)):
                draft.write(name, layout, (0, j), part[None])
        small = xr.Dataset(coords={NODE_IDS: names}, attrs={NOTES: frame.attrs.get(NOTES, [])})
        draft.commit(small, {SOURCE: layout, TARGET: layout})


def _read_scaffold(folder: Folder) -> pd.DataFrame:
    manifest = manifests.existing_manifest(folder, "scaffold")
    small = manifests.read_small(folder, manifest)[0]
    ids, columns = pd.CategoricalDtype(small.get_index(NODE_IDS).rename(None)), {}
    for name in (SOURCE, TARGET):
        array = manifest.array(folder, name)
        codes = array.read(range(1), range(array.shape[1]))[0]
        columns[name] = pd.Categorical.from_codes(codes, dtype=ids)
    frame = pd.DataFrame(columns)
    frame.attrs[NOTES] = small.attrs[NOTES]
    return frame


class _Draft:
    """Shards written to one side, since a fault late in a file must leave an old store whole."""

    def __init__(
        self, store: Location, kind: str, overwrite: bool, source: Location | None
    ) -> None:
        self.folder, self.manifest = Folder(store), Manifest(kind, uuid.uuid4().hex, {})
        self.old = manifests.replaceable_manifest(self.folder, kind)
        self.aside = self.folder.inside(self.manifest.draft)
        if isinstance(source, str | os.PathLike) and Folder(source).root == self.folder.root:
            raise StoreError(f"{shown(source)} is the input, so it cannot be the output.")
        if self.old and self.old.finished and not overwrite:
            raise StoreError(
                f"{self.folder.name} exists. Choose another path, or replace it with `overwrite` "
                "(--overwrite)."
            )

    def __enter__(self) -> "_Draft":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure:
            self.folder.remove(f"{self.manifest.draft}/{key}" for key in self.aside.sizes())

    def write(self, name: str, layout: Layout, place: tuple[int, int], values: np.ndarray) -> None:
        array = ShardedArray(self.aside, name, layout, self.manifest.fingerprint)
        with array.writing(*place) as writer:
            writer.put(0, 0, values)

    def commit(self, small: xr.Dataset, arrays: dict[str, Layout]) -> None:
        files = manifests.metadata(small, arrays, {})
        promote(self.folder, replace(self.manifest, arrays=arrays), self.old, files)


def _drain(items: list[xr.DataArray]) -> Iterator[xr.DataArray]:
    while items:
        yield items.pop(0)


def _slabs(parts: Iterable[np.ndarray], axis: int, length: int) -> Iterator[np.ndarray]:
    """The parts again, cut to `length` along `axis`. Each slab is valid until the next."""
    slab, filled = None, 0
    for part in parts:
        part = part.T if axis else part
        slab = np.empty((length, part.shape[1]), part.dtype) if slab is None else slab
        while len(part):
            count = min(len(part), length - filled)
            slab[filled : filled + count], part = part[:count], part[count:]
            filled = (filled + count) % length
            if not filled:
                yield slab.T if axis else slab
    if filled and slab is not None:
        yield slab[:filled].T if axis else slab[:filled]


def _table_layout(slab: np.ndarray) -> Layout:
    """One shard a slab, in chunks of a few features, since tasks read by feature."""
    height, width = slab.shape
    chunk = min(width, max(1, CHUNK_BYTES // (height * slab.itemsize)))
    shard = height, round_up(width, chunk)
    return Layout((SAMPLE, FEATURE), slab.dtype.str, (height, width), shard, (height, chunk))
