"""Taking an outcome's effects on level and spread out of measurements, so that wiring is left.

A weight is a product of two deviations from the cohort's means. So a group that differs in level
or in spread has other weights, even where no correlation differs.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from isn_dask.analysis.design import DEPENDENT, Outcome, extended
from isn_dask.analysis.sources import Source
from isn_dask.blocks.matrices import as_key, cut

LEAST_GROUP = 4  # samples, for a spread and a correlation of their own
_ROUNDS = 8  # each changes a variance by up to 5 times downwards, and by any factor upwards


def levelled(source: Source, values: np.ndarray, outcome: Outcome) -> tuple[Source, np.ndarray]:
    """Measurements without those effects, made in place, and the source that goes with them."""
    if source.choice.metric == "spearman":  # ranking afterwards would pull the groups' ties apart
        source = replace(source, choice=replace(source.choice, metric="pearson"))
        groups = np.zeros(len(values)) if outcome.groups is None else outcome.groups
        values = pd.DataFrame(values).groupby(groups).rank(pct=True).to_numpy(copy=True)
    terms = np.vstack([outcome.covariates, outcome.shape])
    large = terms[np.count_nonzero(terms, axis=1) >= LEAST_GROUP]
    classes = large[np.isin(large, (0, 1)).all(axis=1)] > 0
    level, spread = (extended(terms[:0], rows) for rows in (terms, large))
    for columns in map(as_key, cut(range(values.shape[1]), 2**18 // len(level) // 64 + 1)):
        part = values[:, columns]
        for members in classes:  # a class in which a feature is constant has no correlation of it
            own = part[members]
            varies = np.fmin.reduce(own) < np.fmax.reduce(own)
            part[np.ix_(members, ~varies | ((own == own).sum(axis=0) < LEAST_GROUP - 1))] = np.nan
        part[...] = _standardised(part, level, spread)
    return source, values


def own_correlations(source: Source, values: np.ndarray, groups: Any) -> np.ndarray:
    """The metric of each edge within each group of rows, as (groups, edges)."""
    found = np.full((len(groups), len(source.edges)), np.nan)
    for row, members in zip(found, groups, strict=True):
        if members.sum() >= LEAST_GROUP:
            row[:] = source.recipe(values[members]).band(range(len(row))).population
    return found


def _standardised(values: np.ndarray, level: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Residuals divided by a log-linear fit of their spread, back at each column's mean and scale.

    With groups alone, that centres and scales each feature within each group.
    """
    seen = ~np.isnan(values)
    count = np.maximum(seen.sum(axis=0), 1)
    mean = np.nansum(values, axis=0) / count
    left = np.where(seen, values - mean, 0)
    total = (left * left).sum(axis=0)
    left -= _fitted(level, seen)(left)
    squares = (left * left).sum(axis=0)
    variance = np.where(squares > DEPENDENT * total, squares / count, np.nan)
    fitted = _fitted(spread, seen)
    for _ in range(_ROUNDS):
        step = fitted(seen * np.log(np.fmax(fitted(left * left / variance), 0.2)))
        left *= np.exp(-step / 2)
        if not (abs(step[:, variance > 0]) > 1e-3).any():
            break
    return np.where(seen & (variance > 0), mean + left, np.nan)


def _fitted(basis: np.ndarray, seen: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Least squares on each column's own samples, for columns that are 0 at their gaps."""
    if seen.all():
        return lambda y: basis.T @ (basis @ y)
    overlaps = np.tensordot(seen, basis.T[:, None] * basis.T[..., None], (0, 0))
    inverse = np.linalg.pinv(overlaps, DEPENDENT, hermitian=True)
    return lambda y: seen * (basis.T @ np.einsum("eab,be->ae", inverse, basis @ y))
