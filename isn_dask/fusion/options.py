"""Checks and defaults for the options that many methods share."""

from collections.abc import Collection, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from isn_dask.errors import InputError
from isn_dask.notes import counted, some

ViewWeights: TypeAlias = Sequence[float] | Mapping[str, float] | np.ndarray | pd.Series | None


def whole_number(name: str, value: Any, *, least: int) -> int:
    """`value`, if it is an integer of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"`{name}` must be a whole number of at least {least}, but is {value!r}.")
    return int(value)


def positive(name: str, value: Any) -> float:
    """`value`, if it is a finite number above 0."""
    if not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise InputError(f"`{name}` must be a number above 0, but is {value!r}.")
    return float(value)


def fraction(name: str, value: Any, *, zero: bool = True, one: bool = True) -> float:
    """`value`, if it lies between 0 and 1; `zero` and `one` say whether the ends are allowed."""
    ends = [end for end, allowed in ((0, zero), (1, one)) if allowed]
    if not isinstance(value, Real) or not (0 < float(value) < 1 or value in ends):
        low, high = "at least" if zero else "above", "at most" if one else "below"
        raise InputError(f"`{name}` must be {low} 0 and {high} 1, but is {value!r}.")
    return float(value)


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    """`value`, if it is among `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"`{name}` must be one of {some(choices, 10)}, but is {value!r}.")
    return value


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
