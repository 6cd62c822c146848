"""Predicting classes and outcomes of new patients from the known ones in one fused network."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from isn_dask.errors import InputError
from isn_dask.fusion.graphs import neighbor_graph, reachable, row_normalized
from isn_dask.fusion.options import neighbor_count
from isn_dask.notes import counted, note, some
from isn_dask.options import among, checked, fraction, switch
from isn_dask.patients.joining import Roster, by_sample
from isn_dask.patients.squares import one_network
from isn_dask.schema import Table

METHODS = ("propagation", "consistency")
_DIRECT_UP_TO = 1_500  # unknowns; past this an iterative solver is quicker
_LEAST_STEP = 1e-10  # a walk that needs a less likely step is lost in rounding

_checked = checked(
    method=among(METHODS), alpha=partial(fraction, zero=False, one=False), dense=switch
)


@dataclass(frozen=True)
class Prediction:
    """The result of `predict_labels`, for every sample of the network.

    `scores` has a column for each class, `labels` is the class with the highest, and `confidence`
    is its share of the row. `known` marks the samples whose label was given.
    """

    labels: pd.Series
    confidence: pd.Series
    scores: pd.DataFrame
    known: pd.Series


@_checked
def predict_labels(
    network: Table,
    labels: Any,
    *,
    method: str = "propagation",
    alpha: float = 0.9,
    neighbors: int | None = None,
    dense: bool = False,
) -> Prediction:
    """Spread known `labels` over a network of known and new samples (Wang et al. 2014).

    `labels` is a Series by sample; those absent from it or NaN are new. With P the network with
    rows that sum to 1 and Y⁰ the known classes:

    - "propagation" is the limit of Y ← P·Y with the known rows held fixed. A score is the chance
      that a random walk from that sample first meets a known sample of that class.
    - "consistency" is (1 − alpha)·(I − alpha·P)⁻¹·Y⁰. It may change known labels.

    Walks follow only the links to and from each sample's `neighbors` most similar others. `dense`
    uses the whole network, as SNFtool does; its many weak links then favour the largest class.
    A sample with no path to a known one gets NaN, and is reported.
    """
    cohort, values = _links(network, neighbors, dense)
    given = _known(labels, "labels", cohort)
    codes, classes = pd.factorize(given, sort=True)
    known = cohort.sorted_ids.isin(given.index)
    scores = _spread(cohort, values, known, np.eye(len(classes))[codes], method, alpha)
    reached = np.isfinite(scores[:, 0])
    # Rounded, so that an exact tie goes to the first class whatever the solver's last digits.
    shares = scores / scores.sum(axis=1, keepdims=True)
    best = cohort.series(np.asarray(classes)[shares.round(10).argmax(axis=1)], "subtype")
    return Prediction(
        labels=best if reached.all() else best.astype(object).where(reached[cohort.ranks]),
        confidence=cohort.series(shares.max(axis=1), "confidence"),
        scores=cohort.frame(scores, classes),
        known=cohort.series(known, "known"),
    )


@_checked
def predict_outcome(
    network: Table,
    outcome: Any,
    *,
    method: str = "propagation",
    alpha: float = 0.9,
    neighbors: int | None = None,
    dense: bool = False,
) -> pd.Series:
    """Spread a known number, such as a drug response, as `predict_labels` spreads classes.

    Every prediction is a weighted mean of the known values. Censored times are not such numbers.
    """
    cohort, values = _links(network, neighbors, dense)
    given = _known(outcome, "outcome", cohort)
    numbers = pd.to_numeric(given, errors="coerce").to_numpy(dtype=np.float64)
    if (bad := ~np.isfinite(numbers)).any():
        raise InputError(
            f"The outcome must be finite numbers, but is {some(given[bad], 3)} for "
            f"{some(given.index[bad], 3)}. For classes, use `predict_labels`."
        )
    known = cohort.sorted_ids.isin(given.index)
    seeds = np.column_stack([numbers, np.ones(len(numbers))])
    total, mass = _spread(cohort, values, known, seeds, method, alpha).T
    return cohort.series(total / mass, "outcome")


def _links(network: Table, neighbors: int | None, dense: bool) -> tuple[Roster, np.ndarray]:
    cohort, values = one_network(network)
    count = neighbor_count(neighbors, len(cohort))
    return cohort, values if dense else neighbor_graph(values, count, mutual=False).toarray()


def _known(values: Any, name: str, cohort: Roster) -> pd.Series:
    given = by_sample(values, name, cohort.ids).dropna().sort_index()
    inside = given.index.isin(cohort.ids)
    if not inside.any():
        raise InputError(
            f"No sample of the network has a value in `{name}`: it has {some(cohort.ids, 3)}, and "
            f"`{name}` has {some(given.index, 3) or 'none'}. Write the ids in the same way."
        )
    if not inside.all():
        absent = given.index[~inside]
        note(f"Left out {counted(len(absent), 'sample')} absent from the network: {some(absent)}.")
    return given[inside]


def _spread(
    cohort: Roster,
    values: np.ndarray,
    known: np.ndarray,
    seeds: np.ndarray,
    method: str,
    alpha: float,
) -> np.ndarray:
    held = method == "propagation"
    if held:  # staying put changes nothing in the limit, and a large self-affinity costs digits
        np.fill_diagonal(values, 0)
    walk = row_normalized(values, out=values)
    reached = reachable(walk.T, known, least=_LEAST_STEP)
    scores = np.zeros((len(cohort), seeds.shape[1]))
    scores[known] = seeds
    if held:
        new = reached & ~known
        scores[new] = _solve(walk[np.ix_(new, new)], walk[np.ix_(new, known)] @ seeds)
    else:
        scores = _solve(np.multiply(walk, alpha, out=walk), (1 - alpha) * scores)
    if len(lost := cohort.sorted_ids[~reached]):
        scores[~reached] = np.nan
        note(
            f"No prediction for {counted(len(lost), 'sample')} with no link to a known one: "
            f"{some(lost)}."
        )
    return scores


def _solve(steps: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """(I − steps)⁻¹·sources. `steps` is overwritten."""
    system = np.negative(steps, out=steps)
    system[np.diag_indices_from(system)] += 1
    if len(system) > _DIRECT_UP_TO:
        from scipy.sparse.linalg import gmres

        tries = [gmres(system, column, rtol=1e-12, restart=100, maxiter=3) for column in sources.T]
        if not any(unconverged for _, unconverged in tries):
            return np.column_stack([solution for solution, _ in tries])
    return np.linalg.solve(system, sources)
