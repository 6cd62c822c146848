"""The weight of each column of a view in its distances, made a piece at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.blocks.reduce import Piece
from isn_dask.errors import InputError
from isn_dask.estimation.selection import features_of
from isn_dask.notes import some
from isn_dask.schema import FEATURE, SOURCE, TARGET


@dataclass(frozen=True, eq=False)
class Weighting:
    """`of(piece)` gives the weights of a piece's columns, and must not change its values."""

    of: Callable[[Piece], np.ndarray]
    along: Sequence[Any] = ()  # 1-D arrays, whose entries the piece brings
    reads_values: bool = True  # which must then leave a GPU
    nodes: np.ndarray | None = None  # f, if edge (j, k) weighs f_j·f_k


def weighting(weights: Any, view: Any, table: xr.DataArray) -> Weighting | None:
    """The `weights` of `distances`, for the columns of `table`, which holds the view's values."""
    if weights is None or isinstance(weights, Weighting):
        return weights
    if isinstance(weights, xr.DataArray):
        weights = weights.to_series() if FEATURE in weights.indexes else weights.data
    if isinstance(weights, pd.Series | dict):
        weights = pd.Series(weights)
        if FEATURE in table.dims:
            weights = _by_id(weights, table.get_index(FEATURE))
        elif isinstance(view, xr.Dataset) and weights.index.isin(features_of(view)).any():
            nodes = checked_weights(_by_id(weights, features_of(view)))
            ends = view[SOURCE].data, view[TARGET].data
            return Weighting(lambda p: nodes[p.along[0]] * nodes[p.along[1]], ends, False, nodes)
    weights = weights if isinstance(weights, da.Array) else checked_weights(weights)
    if weights.shape != table.shape[1:]:
        raise InputError(f"Got {weights.size:,} weights for {table.shape[1]:,} {table.dims[1]}s.")
    return Weighting(lambda piece: piece.along[0], [weights], False)


def checked_weights(weights: Any) -> np.ndarray:
    """The weights as float64, if none is negative or missing."""
    weights = np.asarray(weights, np.float64)
    if not ((weights >= 0) & (weights < np.inf)).all():
        raise InputError("Weights must be finite and at least 0.")
    return weights


def _by_id(weights: pd.Series, features: pd.Index) -> pd.Series:
    weights = weights.rename(str).reindex(features)
    if weights.hasnans:
        raise InputError(f"There is no weight for {some(features[weights.isna()])}.")
    return weights
