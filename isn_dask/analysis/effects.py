"""The sizes of the effects in the few columns that a test reports."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from isn_dask.analysis import hazards
from isn_dask.analysis.design import DEPENDENT, Design, Outcome, Study
from isn_dask.analysis.fitting import Fit
from isn_dask.analysis.inputs import floats
from isn_dask.analysis.ranking import Columns
from isn_dask.blocks.matrices import as_index, as_key, compose
from isn_dask.blocks.reduce import Piece, Totals, reduce_columns
from isn_dask.errors import InputError
from isn_dask.kernels.columns import group_sums, in_fours


def effects(array: Any, positions: pd.Index, study: Study) -> pd.DataFrame:
    """The effect, any plain means, and the count of samples, of the columns at `positions`."""
    chosen = as_index(np.sort(positions.to_numpy()))
    add = partial(_add, study.design, study.outcome, group_columns(study, "mean"))
    parts = reduce_columns(array[:, as_key(chosen)], add, label="Describing").total["parts"]
    table = pd.concat(parts)
    return table.set_axis(np.asarray(compose(chosen, table.index.to_numpy()))).loc[positions]


def group_columns(study: Study, what: str) -> dict[str, int]:
    """The name of a column for each group, and that group's number."""
    if len(study.names) == 2:
        return {f"{what}_case": 1, f"{what}_reference": 0}
    return {f"{what}_{name}": code for code, name in enumerate(study.names)}


def cox_scores(outcome: Outcome, values: np.ndarray) -> Columns:
    """Cox's score test of each column given the covariates, on the samples that have it.

    `log_hazard` is the first step of Newton's method from 0.
    """
    assert outcome.survival is not None
    seen, (score, variance) = ~np.isnan(values), np.full((2, values.shape[1]), np.nan)
    patterns: dict[bytes, list[int]] = {}
    for column, pattern in enumerate(np.packbits(seen, axis=0).T):
        patterns.setdefault(pattern.tobytes(), []).append(column)
    for columns in patterns.values():
        rows = seen[:, columns[0]]
        (time, event), x = outcome.survival[:, rows], outcome.covariates[1:, rows].T
        try:
            sets = hazards.fit(x, time, event).risk_sets
        except InputError:  # too few of these samples have an event
            continue
        y = values[np.ix_(rows, columns)].astype(np.float64)
        y -= y.mean(axis=0)
        means, x = sets.means(y), x / np.maximum(abs(x).max(axis=0), DEPENDENT)
        shared = (x.T * sets.expected) @ y - sets.means(x).T @ means
        taken = np.linalg.pinv(sets.information(x), DEPENDENT, hermitian=True) @ shared
        squares = sets.expected @ y**2
        left = squares - (means**2).sum(axis=0) - (shared * taken).sum(axis=0)
        score[columns] = (event - sets.expected) @ (y - x @ taken)
        variance[columns] = np.where(left > DEPENDENT * squares, left, np.nan)
    return {"log_hazard": score / variance, "z": score / np.sqrt(variance)}


def _add(
    design: Design, outcome: Outcome, named: dict[str, int], totals: Totals, piece: Piece
) -> None:
    values = floats(piece.values)
    if design.pairs is not None:  # a gap takes its partner out too
        both = values[design.pairs]
        values[design.pairs] = np.where(np.isnan(both).any(axis=0), np.nan, both)
    if outcome.survival is not None:
        found = cox_scores(outcome, values)
    else:
        fit = Fit(design, values)
        found = {"difference" if named else "slope": fit.explained[0] / fit.length}
    if outcome.groups is not None:
        sums = np.zeros((3, len(named), values.shape[1]))
        group_sums(values, np.zeros(values.shape[1]), in_fours(outcome.groups), sums)
        means = sums[1] / sums[0]
        found |= {name: means[code] for name, code in named.items()}
        found |= {"difference": np.ptp(means, axis=0)} if len(named) > 2 else {}
    found["samples"] = (~np.isnan(values)).sum(axis=0)
    totals.setdefault("parts", []).append(pd.DataFrame(found, np.asarray(piece.columns)))
