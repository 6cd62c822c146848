"""Tables that are binary already: Parquet, AnnData, Zarr and objects in memory."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import xarray as xr

from isn_dask.errors import InputError, require
from isn_dask.io import files
from isn_dask.io.files import option
from isn_dask.io.ids import as_index, numbered
from isn_dask.io.locations import Location, shown
from isn_dask.io.sheets import cells
from isn_dask.io.tables.grids import PIECE_VALUES, Grid, Piece
from isn_dask.io.tables.layouts import NO_SAMPLE
from isn_dask.notes import counted, note, some
from isn_dask.schema import FEATURE, SAMPLE, as_samples


def from_object(table: Any, layer: str | None) -> Grid:
    """An AnnData, a sparse matrix, or anything that `as_samples` takes; repeated ids may stay."""
    name = "The table"
    if hasattr(table, "obs_names"):
        matrix = table.X if layer is None else table.layers[_layer(table.layers, layer, name)]
        return _from_matrix(name, "AnnData", matrix, table.obs_names, table.var_names)
    if hasattr(table, "tocsr"):
        return _from_matrix(name, "sparse matrix", table.tocsr(), *map(range, table.shape))
    if isinstance(table, pd.DataFrame) and not (table.index.is_unique and table.columns.is_unique):
        values = as_samples(table.reset_index(drop=True).T.reset_index(drop=True).T).data
        return _from_matrix(name, "DataFrame", values, table.index, table.columns)
    return from_labelled(as_samples(table), name, type(table).__name__)


def from_labelled(data: xr.DataArray, name: str, format: str) -> Grid:
    """A (sample, feature) array, as it is."""
    coords = {
        str(key): (coord.dims == (SAMPLE,), coord.values)
        for key, coord in data.coords.items()
        if key not in data.dims and coord.ndim == 1
    }
    pieces = iter([(data.indexes[SAMPLE], data.data)])
    return Grid(
        name, data.indexes[FEATURE], pieces, format, "rows", coords=coords, attrs=dict(data.attrs)
    )


def from_h5ad(path: Location, layer: str | None) -> Grid:
    """An AnnData file, of which only the ids and one matrix are read."""
    h5py = require("h5py", extra="anndata")
    with ExitStack() as stack, files.reading(path, damage=(KeyError, TypeError)):
        root = stack.enter_context(h5py.File(stack.enter_context(files.open_seekable(path))))
        grid = _from_anndata_group(root, shown(path), layer)
        grid.pieces = _guarded(grid.pieces, path, stack.pop_all())
    return grid


def from_zarr(path: Location, layer: str | None) -> Grid:
    """A Zarr group that AnnData or xarray wrote."""
    import zarr

    name = shown(path)
    try:
        root = zarr.open_group(files.address(path), mode="r")
    except (FileNotFoundError, ValueError):
        raise InputError(f"{name} is a folder, but no Zarr group. Name a file in it.") from None
    with files.reading(path, damage=(KeyError, ValueError)):
        if root.attrs.get("encoding-type") == "anndata":
            grid = _from_anndata_group(root, name, layer)
            grid.pieces = _guarded(grid.pieces, path, ExitStack())
            return grid
        dataset = xr.open_zarr(files.address(path), consolidated=False)
    tables = [str(key) for key, variable in dataset.data_vars.items() if variable.ndim == 2]
    data = dataset[_layer(tables, tables[0] if layer is None and len(tables) == 1 else layer, name)]
    grid = from_labelled(as_samples(data), name, "Zarr")
    if not {SAMPLE, FEATURE} & set(data.dims):
        grid.samples_in, grid.corner = None, str(data.dims[0])
    return grid


def from_parquet(path: Location, id_column: str | None) -> Grid:
    """A Parquet table, read a few columns at a time, since that is how it is stored."""
    import pyarrow.parquet

    name = shown(path)
    with ExitStack() as stack, files.reading(path, damage=(pa.ArrowException,)):
        file = pyarrow.parquet.ParquetFile(stack.enter_context(files.open_seekable(path)))
        schema, height = file.schema_arrow, file.metadata.num_rows
        numeric = [field.name for field in schema if _is_numeric(field.type)]
        text = [field.name for field in schema if not _is_numeric(field.type)]
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        index = [column for column in index if isinstance(column, str)]
        ids = id_column or next(iter([c for c in index if c in text] + text + index), None)
        if ids != "none" and ids not in schema.names:
            raise InputError(
                f"{name} has no such column of ids among {some(schema.names)}. Name one as "
                f"{option('id_column')}, or give 'none' to number the rows."
            )
        if len(set(schema.names)) < len(schema):
            repeated = pd.Index(schema.names)[pd.Index(schema.names).duplicated()]
            raise InputError(f"{name} has several columns named {some(repeated)}. Rename them.")
        rows = numbered(height)
        if ids != "none":
            column = file.read([ids], use_pandas_metadata=False)[0]
            if column.null_count:
                row = column.is_null().index(True).as_py() + 1
                raise InputError(f"{name}: row {row:,} has no id in {ids!r}. Name or remove it.")
            rows = as_index(column.to_pylist())
        skip = {ids, *index}
        values = [c for c in numeric if c not in skip and not re.fullmatch(NO_SAMPLE, cells.key(c))]
        if others := sorted(set(schema.names) - skip - set(values)):
            note(
                f"{name}: left out {counted(len(others), 'column')} of annotation: {some(others)}."
            )
        is_single = all(
            field.type == pa.float32() for field in schema if field.name not in {*skip, *others}
        )
        dtype = np.float32 if is_single else np.float64

        def pieces() -> Iterator[Piece]:
            step = min(2_000, max(1, PIECE_VALUES // max(1, height)))
            for start in range(0, len(values), step):
                table = file.read(values[start : start + step], use_pandas_metadata=False)
                yield table.column_names, np.array([c.to_numpy() for c in table.columns], dtype)

        guarded = _guarded(pieces(), path, stack.pop_all())
    return Grid(name, rows, guarded, corner=ids or "", by_column=True)


def _is_numeric(kind: pa.DataType) -> bool:
    checks = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal
    return any(check(kind) for check in checks)


def _layer(present: Any, layer: str | None, name: str) -> str:
    if layer is None or layer not in present:
        raise InputError(
            f"{name} has {some(list(present)) or 'no tables'} to choose from"
            f"{'' if layer is None else f', but no {layer!r}'}. Name one as {option('layer')}."
        )
    return layer


def _from_anndata_group(root: Any, name: str, layer: str | None) -> Grid:
    # By AnnData's layout on disk: its own partial reads break with each change in SciPy.
    if layer is None and "X" in root:
        matrix = root["X"]
    else:
        layers = root.get("layers", {})
        matrix = layers[_layer(layers, layer, name)]
    ids = (_strings(root[axis][root[axis].attrs["_index"]]) for axis in ("obs", "var"))
    return _from_matrix(
        name, "AnnData", matrix if hasattr(matrix, "shape") else _Sparse(matrix), *ids
    )


def _strings(stored: Any) -> list[str]:
    items = (stored if hasattr(stored, "shape") else stored["values"])[:].tolist()
    return [item.decode() if isinstance(item, bytes) else item for item in items]


class _Sparse:
    """A CSR or CSC matrix on disk, which can be sliced along the axis that it is stored by."""

    def __init__(self, group: Any) -> None:
        self.format, self.shape = group.attrs["encoding-type"][:3], tuple(group.attrs["shape"])
        self.data, self.indices, self.starts = group["data"], group["indices"], group["indptr"][:]
        self.dtype = self.data.dtype

    def __getitem__(self, key: Any) -> Any:
        import scipy.sparse

        is_csc = self.format == "csc"
        part = key[1] if is_csc else key
        starts = self.starts[part.start : part.stop + 1]
        stored = slice(int(starts[0]), int(starts[-1]))
        arrays = self.data[stored], self.indices[stored], starts - starts[0]
        lines = scipy.sparse.csr_array(arrays, (len(starts) - 1, self.shape[0 if is_csc else 1]))
        lines.check_format()
        return lines.T if is_csc else lines


def _from_matrix(name: str, format: str, matrix: Any, rows: Any, columns: Any) -> Grid:
    """Anything that can be sliced, dense or sparse, along the axis that it is stored by."""
    if matrix is None:
        raise InputError(f"{name} has no X. Name a {option('layer')}.")
    by_column = getattr(matrix, "format", None) == "csc"
    along, across = map(as_index, (columns, rows) if by_column else (rows, columns))
    dtype = np.float32 if matrix.dtype == np.float32 else np.float64

    def pieces() -> Iterator[Piece]:
        step = max(1, PIECE_VALUES // max(1, len(across)))
        for start in range(0, len(along), step):
            part = slice(start, start + step)
            values = matrix[:, part].T if by_column else matrix[part]
            values = values.toarray() if hasattr(values, "toarray") else values
            yield along[part], np.array(values, dtype)

    return Grid(name, across, pieces(), format, "rows", by_column=by_column, height=len(along))


def _guarded(pieces: Iterator[Piece], path: Location, opened: ExitStack) -> Iterator[Piece]:
    with opened, files.reading(path, damage=(pa.ArrowException, ValueError, RuntimeError)):
        yield from pieces
