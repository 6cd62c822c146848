"""LIONESS for the members of a cohort: e = n·m(all) − (n−1)·m(all but this one)."""

from functools import partial
from typing import Any

import numpy as np

from isn_dask.estimation.metrics.nodes import Associations, Estimator, tiles
from isn_dask.estimation.metrics.record import Measure, Metric
from isn_dask.kernels.lioness import lioness


def leave_one_out(name: str, estimator: Estimator, statistics_bytes: float, cost: float) -> Metric:
    """The metric of any associations."""
    return Metric(name, partial(_prepare, estimator), _population, _weights, statistics_bytes, cost)


def partly_direct(name: str, measure: Measure, direct: Metric) -> Metric:
    """`direct` between complete features, and the general way for edges that touch a gap."""
    steps = partial(_Both, measure, direct), _Both.population, _Both.weights
    return Metric(name, *steps, direct.statistics_bytes + measure.statistics_bytes, measure.cost)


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


class _Both:
    """The statistics of `partly_direct`."""

    def __init__(self, measure: Measure, direct: Metric, values: np.ndarray) -> None:
        self.direct, self.general = direct, measure.pairs(measure, values, True)
        self.gappy = gappy = self.general.presence.gappy
        if not gappy.all():
            # What stands in for gappy features does not matter, since their edges are overwritten.
            stand_in = np.arange(values.shape[1])
            self.complete = direct.prepare(np.where(gappy[:, None], stand_in, values))

    def population(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        others = np.flatnonzero(self.gappy[source] | self.gappy[target])
        if len(others) == len(source):
            return self.general.whole(source, target)
        out = self.direct.population(self.complete, source, target)
        if len(others):
            out[others] = self.general.whole(source[others], target[others])
        return out

    def weights(self, source: Any, target: Any, population: Any, samples: Any, out: Any) -> None:
        others = np.flatnonzero(self.gappy[source] | self.gappy[target])
        many = 6 * len(others) > len(source)
        if many and (missed := self.general.sweep(source, target, samples, out)) is not None:
            others = missed
        elif len(others) < len(source):
            self.direct.weights(self.complete, source, target, population, samples, out)
        _weights(self.general, source, target, population, samples, out, others)
