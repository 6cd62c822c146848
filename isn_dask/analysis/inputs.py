"""What the analyses of networks share: their labels, and their weights as numbers."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.blocks.matrices import as_index, as_key
from isn_dask.errors import InputError
from isn_dask.notes import counted
from isn_dask.patients.joining import by_sample, shared_samples
from isn_dask.schema import SAMPLE, as_samples, is_networks, text_ids, weights_of


def table_of(view: Any) -> xr.DataArray:
    """The weights of networks, or a table of values, with samples in rows."""
    table = weights_of(view) if is_networks(view) else as_samples(view)
    if not table.size:
        columns = counted(table.shape[1], str(table.dims[1]))
        raise InputError(f"There is nothing to analyse: {counted(len(table), SAMPLE)} × {columns}.")
    return table


def samples_of(table: xr.DataArray) -> pd.Index:
    """The ids of a table's rows, which must not repeat."""
    return text_ids(table.get_index(SAMPLE), SAMPLE)


def labels_for(table: xr.DataArray, labels: Any, name: str = "labels") -> pd.Series:
    """The labels of the table's samples, in its order. Samples without one are reported."""
    samples = samples_of(table)
    labels = by_sample(labels, name, samples).dropna()
    return labels.loc[shared_samples({"the networks": samples, f"`{name}`": labels.index})]


def rows_of(table: xr.DataArray, samples: pd.Index) -> Any:
    """The table's array, with the rows of these samples."""
    rows = as_index(samples_of(table).get_indexer(samples))
    whole = isinstance(rows, range) and len(rows) == len(table)
    return table.data if whole else table.data[as_key(rows)]


def floats(values: np.ndarray) -> np.ndarray:
    """A piece as float32 or float64. Comparisons and rounding leave other types."""
    return np.ascontiguousarray(values, np.result_type(values.dtype, np.float32))


def infinite_weights() -> InputError:
    """The error for weights that no sum survives."""
    return InputError("Some values are infinite or too large to square. Make them NaN or finite.")
