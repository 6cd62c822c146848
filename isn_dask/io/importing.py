"""Turning a table or a scaffold into a store, which later runs read a part at a time."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dask
import xarray as xr

from isn_dask.blocks.matrices import cut
from isn_dask.io import files, stores
from isn_dask.io.locations import Location
from isn_dask.io.scaffolds import read_scaffold
from isn_dask.io.tables import read_samples
from isn_dask.schema import FEATURE, SAMPLE

_PIECE_VALUES = 4_000_000


def import_samples(
    path: Any, store: Location, *, overwrite: bool = False, **options: Any
) -> xr.DataArray:
    """Write any table that `read_samples` reads to a Zarr store, and return it lazily.

    Memory grows with the number of ids, not of values. The values pass through a scratch file of
    their own size, beside a local store or else in the temporary folder. `options` are those of
    `read_samples`.
    """
    # The scratch file is on this machine, whatever cluster is active.
    with (
        tempfile.TemporaryDirectory(".partial", ".isn-", files.nearby(store)) as folder,
        dask.config.set(scheduler="threads"),
    ):
        pieces = _pieces(path, Path(folder, "values"), options)
        stores.write_samples(store, pieces, overwrite=overwrite, source=_source(path))
    return stores.open_samples(store)


def import_scaffold(path: Any, store: Location, *, overwrite: bool = False, **options: Any) -> Any:
    """Write any scaffold that `read_scaffold` reads to a Zarr store, and return it.

    Edges are held as positions among the nodes, at 4 to 8 bytes each. `options` are those of
    `read_scaffold`.
    """
    frame = read_scaffold(path, **options)
    stores.write_scaffold(store, frame, overwrite=overwrite, source=_source(path))
    return stores.open_scaffold(store)


def _source(path: Any) -> Location | None:
    return path if isinstance(path, str | os.PathLike) else None


def _pieces(path: Any, spill: Path, options: dict[str, Any]) -> Iterator[xr.DataArray]:
    # A generator, so that a store in the way is refused before the file is read.
    data = read_samples(path, spill=spill, **options)
    is_by_sample = data.chunks and len(data.chunks[0]) > 1 and len(data.chunks[1]) == 1
    dim, other = (SAMPLE, FEATURE) if is_by_sample else (FEATURE, SAMPLE)
    step = data.chunksizes[dim][0] if data.chunks else max(1, _PIECE_VALUES // data.sizes[other])
    for part in cut(range(data.sizes[dim]), step):
        yield data.isel({dim: slice(part.start, part.stop)})
