"""The labelled arrays that the layers exchange, and how users' objects become them."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.errors import InputError
from isn_dask.notes import counted, some

SAMPLE = "sample"
OTHER = "other"  # the second axis of a sample × sample matrix
FEATURE = "feature"
EDGE = "edge"

WEIGHT = "weight"
POPULATION = "population"
SOURCE = "source"
TARGET = "target"
POSITION = "position"  # along `feature`: what `source` and `target` call each one

NOTES = "notes"  # the attribute that lists what was reported while an object was made

Table: TypeAlias = Any
"""A DataFrame, a DataArray, or a NumPy or Dask array, with samples in rows."""


def text_ids(ids: Iterable[Any], kind: str) -> pd.Index:
    """Ids as an index of unique strings; `kind` names them in errors."""
    index = ids if isinstance(ids, pd.Index) else pd.Index(np.asarray(ids, dtype=object))
    index = index.to_flat_index()
    if index.hasnans:
        position = np.flatnonzero(index.isna())[0] + 1
        raise InputError(f"The {kind} at position {position} has no id. Name it or remove it.")
    if index.dtype != object or index.inferred_type != "string":
        index = pd.Index([str(item) for item in index.tolist()], dtype=object)
    if not index.is_unique:
        repeated = index[index.duplicated()].unique()
        raise InputError(
            f"Repeated {kind} ids: {some(repeated)}. Give each {kind} its own id, or merge them."
        )
    return index.rename(kind)


def as_samples(table: Table) -> xr.DataArray:
    """Any table as a numeric (sample, feature) array with unique text ids.

    Nothing is copied or computed, so the values themselves are not checked here.
    """
    attrs = dict(getattr(table, "attrs", {})) if isinstance(table, _LABELLED) else {}
    extra_coords = {}
    if isinstance(table, pd.DataFrame):
        values, samples, features = _numbers(table), table.index, table.columns
    else:
        if isinstance(table, xr.Dataset) or getattr(table, "ndim", 2) != 2:
            raise InputError("Expected a table of samples × features, with exactly two axes.")
        if not isinstance(table, xr.DataArray):
            table = xr.DataArray(_array(table), dims=(SAMPLE, FEATURE))
        if table.dims[1] == SAMPLE or table.dims[0] == FEATURE:
            table = table.transpose()
        values = table.data
        samples, features = (table.get_index(dim) for dim in table.dims)
        if values.dtype.kind not in "biuf":
            values = _numbers(pd.DataFrame(np.asarray(values), samples, features))
        if table.dims == (SAMPLE, FEATURE):
            extra_coords = {k: c.variable for k, c in table.coords.items() if k not in table.dims}
    coords = {SAMPLE: text_ids(samples, SAMPLE), FEATURE: text_ids(features, FEATURE)}
    return xr.DataArray(values, dims=(SAMPLE, FEATURE), coords=coords | extra_coords, attrs=attrs)


def as_square(matrix: Table) -> xr.DataArray:
    """Any square matrix as a float64 (sample, other) array with the same ids on both axes."""
    if isinstance(matrix, xr.DataArray) and matrix.dims == (OTHER, SAMPLE):
        matrix = matrix.drop_vars([SAMPLE, OTHER], errors="ignore").T.assign_coords(matrix.coords)
    table = as_samples(matrix)
    rows, columns = table.indexes[SAMPLE], table.indexes[FEATURE]
    if len(rows) != len(columns):
        raise InputError(f"Expected a square matrix, but got {len(rows):,} × {len(columns):,}.")
    values = np.asarray(table.values, dtype=np.float64)
    if not rows.equals(columns):
        order = columns.get_indexer(rows)
        if (order < 0).any():
            raise InputError(
                f"A square matrix needs the same ids on both axes, but {some(rows[order < 0])} "
                "are only among its rows."
            )
        values = values[:, order]
    return square(values, rows, **table.attrs)


def square(values: np.ndarray, ids: Iterable[Any], **attrs: Any) -> xr.DataArray:
    """Label a sample × sample matrix."""
    index = text_ids(ids, SAMPLE)
    coords = {SAMPLE: index, OTHER: index.rename(OTHER)}
    return xr.DataArray(values, dims=(SAMPLE, OTHER), coords=coords, attrs=attrs)


def is_networks(view: Any) -> bool:
    """Whether `view` is a networks Dataset or its `weight`, as opposed to a table of values."""
    return isinstance(view, xr.Dataset) or (isinstance(view, xr.DataArray) and EDGE in view.dims)


def weights_of(nets: xr.Dataset | xr.DataArray) -> xr.DataArray:
    """The (sample, edge) weights of networks."""
    weight = nets.get(WEIGHT) if isinstance(nets, xr.Dataset) else nets
    if not isinstance(weight, xr.DataArray) or set(weight.dims) != {SAMPLE, EDGE}:
        raise InputError(
            "Expected networks, with a `weight` over (sample, edge), as `networks` and `load` "
            "return. To keep an axis when choosing one sample or edge, select it with a list."
        )
    # xarray drops a label that two operands dispute, and spreads it over the samples in `concat`.
    labels = nets.variables if isinstance(nets, xr.Dataset) else nets.coords
    for name in (SOURCE, TARGET, POSITION):
        if labels[name].ndim > 1 if name in labels else FEATURE in nets.dims:
            raise InputError(
                f"These networks have no single `{name}`, as happens when networks whose features "
                "or edges differ are combined, edge by edge and so wrongly. Build them from the "
                "same scaffold, and from tables with the same columns in the same order."
            )
    if FEATURE in nets.dims and nets[POSITION].values.max(initial=-1) >= nets.sizes[FEATURE]:
        raise cut_features()
    if weight.chunks is None and not weight.variable._in_memory:  # opened without `chunks`
        weight = weight.chunk({SAMPLE: -1, EDGE: "auto"})
    return weight if weight.dims == (SAMPLE, EDGE) else weight.transpose(SAMPLE, EDGE)


def cut_features() -> InputError:
    """The error for networks whose edges no longer point to their features."""
    return InputError(
        "`source` and `target` are positions in `feature`, which has been cut or reordered, "
        "perhaps by combining networks whose features differ. Choose features with "
        "`select(nets, features=...)`, not with `sel`, `isel` or `sortby`."
    )


_LABELLED = (pd.DataFrame, xr.DataArray)


def _array(table: Any) -> Any:
    if isinstance(table, np.ma.MaskedArray):
        return np.ma.filled(table.astype(np.float64), np.nan)
    with suppress(TypeError, ValueError):
        array = table if hasattr(table, "__dask_graph__") else np.asarray(table)
        if array.ndim == 2:
            return array
    raise InputError(
        f"Expected a table of samples × features, but got a {type(table).__name__}. "
        "Use `read_samples` for files, AnnData and sparse matrices."
    )


def _numbers(frame: pd.DataFrame) -> np.ndarray:
    dtypes = set(frame.dtypes)
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        return frame.to_numpy(dtype=np.result_type(*dtypes) if dtypes else np.float64)
    cells = frame.astype(object)
    numbers = cells.apply(pd.to_numeric, errors="coerce")
    rows, columns = np.nonzero(numbers.isna().to_numpy() & cells.notna().to_numpy())
    if len(rows):
        raise InputError(
            f"The table has {counted(len(rows), 'non-numeric cell')}, such as "
            f"{cells.iat[rows[0], columns[0]]!r} at sample {str(frame.index[rows[0]])!r}, feature "
            f"{str(frame.columns[columns[0]])!r}. Put ids in the index and remove other text."
        )
    return numbers.to_numpy(dtype=np.float64, na_value=np.nan)
