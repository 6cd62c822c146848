"""Tables that are binary already: Parquet, AnnData, Zarr and objects in memory."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.errors import InputError, require
from isn_dask.io import files
from isn_dask.io.files import option
from isn_dask.io.ids import as_index, numbered
from isn_dask.io.locations import Location, shown
from isn_dask.io.tables.cleaning import from_sheet
from isn_dask.io.tables.columns import recognise
from isn_dask.io.tables.doubts import question
from isn_dask.io.tables.grids import PIECE_VALUES, Grid, Piece
from isn_dask.notes import some
from isn_dask.schema import FEATURE, SAMPLE, as_samples


def from_object(table: Any, layer: str | None, id_column: str | None) -> Grid:
    """An AnnData, a sparse matrix, or anything that `as_samples` takes; repeated ids may stay."""
    name = "The table"
    if hasattr(table, "obs_names"):
        raw = {} if table.raw is None else {"X": table.raw.X, "var": table.raw.var}
        parts = {key: getattr(table, key) for key in ("X", "layers", "obs", "var")}
        return _from_anndata(parts | {"raw": raw}, name, layer, id_column)
    files.refuse_options("a table in memory", layer=layer, id_column=id_column)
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
    pieces, attrs = iter([(data.indexes[SAMPLE], data.data)]), dict(data.attrs)
    return Grid(name, data.indexes[FEATURE], pieces, format, "rows", coords=coords, attrs=attrs)


def from_h5ad(path: Location, layer: str | None, id_column: str | None) -> Grid:
    """An AnnData file, of which only the ids and one matrix are read."""
    h5py = require("h5py", extra="anndata")
    with ExitStack() as stack, files.reading(path, damage=(KeyError, TypeError)):
        root = stack.enter_context(h5py.File(stack.enter_context(files.open_seekable(path))))
        grid = _from_anndata(root, shown(path), layer, id_column)
        grid.pieces = _guarded(grid.pieces, path, stack.pop_all())
    return grid


def from_zarr(path: Location, layer: str | None, id_column: str | None) -> Grid:
    """A Zarr group that AnnData or xarray wrote."""
    import zarr

    name = shown(path)
    try:
        root = zarr.open_group(files.address(path), mode="r")
    except (FileNotFoundError, ValueError):
        raise InputError(f"{name} is a folder, but no Zarr group. Name a file in it.") from None
    with files.reading(path, damage=(KeyError, ValueError)):
        if root.attrs.get("encoding-type") == "anndata":
            grid = _from_anndata(root, name, layer, id_column)
            grid.pieces = _guarded(grid.pieces, path, ExitStack())
            return grid
        dataset = xr.open_zarr(files.address(path), consolidated=False)
    files.refuse_options(name, id_column=id_column)
    tables = [str(key) for key, variable in dataset.data_vars.items() if variable.ndim == 2]
    data = dataset[_layer(tables, tables[0] if layer is None and len(tables) == 1 else layer, name)]
    grid = from_labelled(as_samples(data), name, "Zarr")
    if not {SAMPLE, FEATURE} & set(data.dims):
        grid.samples_in, grid.corner = None, str(data.dims[0])
    return grid


def from_parquet(path: Location, rule: str | None, *choices: Any) -> Grid:
    """A Parquet table. A plain one is read a few columns at a time, as it is stored."""
    from isn_dask.io.sheets.parquet import Parquet

    table = Parquet(path)
    found = recognise(table, *choices)
    layout = found.layout
    if found.samples or found.ids[1:] or layout.missing is not None or table.each(*layout.flags):
        return from_sheet(table, found, "keep", rule)
    rows = as_index(table.frame(found.ids).iloc[:, 0]) if found.ids else numbered(table.height)
    if "" in rows:
        raise InputError(f"{table.name}: row {(rows == '').argmax() + 1:,} has no id. Name it.")
    names, labels = [table.header[c] for c in found.values], as_index(found.values.values())
    is_single = all(table.schema.field(column).type == "float32" for column in found.values)

    def pieces() -> Iterator[Piece]:
        step, dtype = min(2_000, max(1, PIECE_VALUES // max(1, len(rows)))), "df"[is_single]
        with table.open() as file:
            for at in range(0, len(names), step):
                part = file.read(names[at : at + step], use_pandas_metadata=False)
                yield labels[at : at + step], np.array([c.to_numpy() for c in part.columns], dtype)

    corner = table.header[found.ids[0]] if found.ids else ""
    grid = Grid(table.name, rows, pieces(), layout.name, layout.samples_in, corner, by_column=True)
    grid.question = None if found.is_settled else partial(question, table.name, labels, None)
    return grid


def _layer(present: Any, layer: str | None, name: str) -> str:
    if layer is None or layer not in present:
        raise InputError(
            f"{name} has no {'single table' if layer is None else f'layer {layer!r}'}. The "
            f"choices for {option('layer')} are: {some(list(present)) or 'none'}."
        )
    return layer


def _from_anndata(root: Any, name: str, layer: str | None, id_column: str | None) -> Grid:
    # By AnnData's layout on disk: its own partial reads break with each change in SciPy.
    raw, layers = root.get("raw"), dict.fromkeys(root.get("layers", ()), root)
    layers = ({"raw": raw} if hasattr(raw, "keys") and "X" in raw else {}) | layers
    matrix, group = root.get("X") if layer is None else None, root
    if matrix is None:
        group = layers[_layer(layers, layer, name)]
        matrix = raw["X"] if group is raw else root["layers"][layer]
    obs, var = root["obs"], group["var"]
    if id_column and id_column not in var and id_column not in obs:
        raise InputError(f"{name} has no {option('id_column')} among {some([*var, *obs], 12)}.")
    key = (None, id_column) if id_column and id_column in var else (id_column, None)
    matrix = matrix if hasattr(matrix, "shape") else _Sparse(matrix)
    return _from_matrix(name, "AnnData", matrix, _ids(obs, key[0]), _ids(var, key[1]))


def _ids(frame: Any, column: str | None) -> np.ndarray:
    """A column of `obs` or `var`, with the index in its gaps; or the index."""
    if isinstance(frame, pd.DataFrame):
        ids = np.asarray(frame.index if column is None else frame[column], object)
    else:
        ids = _stored(frame[column or frame.attrs["_index"]]).to_numpy()
    return np.where(pd.isna(ids), _ids(frame, None), ids) if column else ids


def _stored(column: Any) -> pd.Series:
    if "categories" in column.attrs:  # before AnnData 0.8
        return _stored(column.parent[column.attrs["categories"]]).reindex(column[:])
    if hasattr(column, "shape"):
        items = column[:].tolist()
        return pd.Series([x.decode() if isinstance(x, bytes) else x for x in items], dtype=object)
    if "codes" in column:
        return _stored(column["categories"]).reindex(column["codes"][:])
    return _stored(column["values"]).mask(column["mask"][:])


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
    with opened, files.reading(path, damage=(ValueError, RuntimeError)):
        yield from pieces
