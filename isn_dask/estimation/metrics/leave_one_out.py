"""LIONESS for the members of a cohort: e = n·m(all) − (n−1)·m(all but this one)."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from isn_dask.estimation.metrics.nodes import Associations, Estimator, tiles
from isn_dask.estimation.metrics.pairs import Pairs
from isn_dask.estimation.metrics.record import Measure, Metric
from isn_dask.kernels.lioness import lioness


def leave_one_out(name: str, estimator: Estimator, statistics_bytes: float, cost: float) -> Metric:
    """The metric of any associations."""
    return Metric(name, partial(_prepare, estimator), _population, _weights, statistics_bytes, cost)


def partly_direct(name: str, measure: Measure, direct: Metric) -> Metric:
    """`direct` between complete features, and the general way for edges that touch a gap."""
    return Metric(
        name,
        partial(_prepare_both, measure, direct),
        partial(_population_both, direct),
        partial(_weights_both, direct),
        direct.statistics_bytes + measure.statistics_bytes,
        measure.cost,
    )


def _prepare(estimator: Estimator, nodes: Any) -> Associations:
    return estimator(nodes, True)


def _population(edges: Associations, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    return edges.whole(source, target)


def _weights(
    edges: Associations,
    source: np.ndarray,
    target: np.ndarray,
    population: np.ndarray,
    samples: np.ndarray,
    out: np.ndarray,
    columns: np.ndarray | None = None,
) -> None:
    columns = np.arange(len(source)) if columns is None else columns
    for tile in tiles(len(columns), max(len(samples), 16)):
        part = columns[tile]
        ends = source[part], target[part]
        without = edges.left_out(*ends, samples)
        lioness(population[part], edges.counts(*ends), without, part.view(np.uint64), out)


class _Both(NamedTuple):
    complete: Any  # the direct statistics, or None if every feature has a gap
    general: Pairs


def _prepare_both(measure: Measure, direct: Metric, values: np.ndarray) -> _Both:
    general = measure.pairs(measure, values, True)
    gappy = general.presence.gappy
    if gappy.all():
        return _Both(None, general)
    # What stands in for the other features does not matter, since their edges are overwritten.
    stand_in = np.arange(values.shape[1])
    return _Both(direct.prepare(np.where(gappy[:, None], stand_in, values)), general)


def _touching_gaps(both: _Both, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    gappy = both.general.presence.gappy
    return np.flatnonzero(gappy[source] | gappy[target])


def _population_both(
    direct: Metric, both: _Both, source: np.ndarray, target: np.ndarray
) -> np.ndarray:
    others = _touching_gaps(both, source, target)
    if len(others) == len(source):
        return both.general.whole(source, target)
    out = direct.population(both.complete, source, target)
    if len(others):
        out[others] = both.general.whole(source[others], target[others])
    return out


def _weights_both(
    direct: Metric,
    both: _Both,
    source: np.ndarray,
    target: np.ndarray,
    population: np.ndarray,
    samples: np.ndarray,
    out: np.ndarray,
) -> None:
    others = _touching_gaps(both, source, target)
    many = 6 * len(others) > len(source)
    if many and (missed := both.general.sweep(source, target, samples, out)) is not None:
        others = missed
    elif len(others) < len(source):
        direct.weights(both.complete, source, target, population, samples, out)
    _weights(both.general, source, target, population, samples, out, others)
