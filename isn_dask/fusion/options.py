"""The options that fusion methods share: neighbours, and the weights of views."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from isn_dask.errors import InputError
from isn_dask.notes import counted, some
from isn_dask.options import whole_number
from isn_dask.patients.joining import shared_samples as shared_samples

ViewWeights: TypeAlias = Sequence[float] | Mapping[str, float] | np.ndarray | pd.Series | None


def neighbor_count(neighbors: int | None, n_samples: int, *, least: int = 1) -> int:
    """The number of neighbours: min(20, max(3, n // 4)) unless given, and always below n."""
    if neighbors is None:
        return min(20, max(3, n_samples // 4), n_samples - 1)
    if whole_number("neighbors", neighbors, least=least) >= n_samples:
        raise InputError(
            f"{neighbors:,} neighbours were asked for, but there are only "
            f"{counted(n_samples, 'sample')}. Use at most {n_samples - 1:,}, or leave "
            "`neighbors` unset."
        )
    return int(neighbors)


def for_each_view(name: str, weights: ViewWeights) -> ViewWeights:
    """The `Check` of the views' weights, which waits for `shares` to know the views."""
    return weights


def shares(name: str, weights: ViewWeights, keys: Sequence[str]) -> np.ndarray:
    """One non-negative weight for each key, scaled to sum 1; equal ones by default."""
    if weights is None:
        return np.full(len(keys), 1 / len(keys))
    if isinstance(weights, pd.Series) and not isinstance(weights.index, pd.RangeIndex):
        weights = dict(weights)
    if isinstance(weights, Mapping):
        if set(weights) != set(keys):
            raise InputError(f"`{name}` must name {some(keys, 10)}, but names {some(weights)}.")
        weights = [weights[key] for key in keys]
    values = np.asarray(pd.to_numeric(np.ravel(weights), errors="coerce"), np.float64)
    if values.shape != (len(keys),) or not (values.min() >= 0 and 0 < values.sum() < np.inf):
        raise InputError(
            f"`{name}` must be {counted(len(keys), 'number')}, none negative and not all 0, "
            f"but is {np.ravel(weights).tolist()}."
        )
    return values / values.sum()
