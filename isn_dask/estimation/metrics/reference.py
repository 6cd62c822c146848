"""New samples, each added alone to a fixed reference cohort of n.

With δ = m(reference and the sample) − m(reference), the scores are

    lioness   m(reference) + (n+1)·δ, which is the sample's weight in that larger cohort
    delta     δ
    ssn       δ·(n−1)/(1 − r²), the score of Liu et al. 2016, Nucleic Acids Res 44:e164
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from isn_dask.estimation.metrics.nodes import Associations, Estimator, Members
from isn_dask.estimation.metrics.record import Measure, Metric
from isn_dask.kernels import newcomers

SCORES = ("lioness", "delta", "ssn")
LARGEST_R = 0.99999999  # keeps the SSN score finite


class _Statistics(NamedTuple):
    nodes: Any  # the reference's samples, then the new ones
    reference: Associations
    factors: tuple[np.ndarray, np.ndarray] | None
    slow: np.ndarray  # the nodes that `factors` do not cover


@dataclass(frozen=True)
class Reference:
    """The first `size` samples of what `Measurements.read` gives."""

    size: int
    score: str
    estimator: Estimator
    measure: Measure | None  # if the nodes are single features

    def metric(self, name: str, statistics_bytes: float, cost: float) -> Metric:
        """`cost` is that of leaving one sample out."""
        cost *= 1 if self.measure and self.measure.newcomers else self.size / 16
        steps = self._prepare, self._population, self._weights
        return Metric(name, *steps, statistics_bytes + 32, cost, by_sample=True)

    def _prepare(self, nodes: Any) -> _Statistics:
        values, bounds = Members.of(nodes)
        known = np.ascontiguousarray(values[:, : self.size])
        factors, slow = None, np.ones(len(bounds) - 1, bool)
        if self.measure and self.measure.newcomers:
            factors = self.measure.newcomers(known, values[:, self.size :])
            slow = np.isnan(known).any(axis=1)
        return _Statistics(nodes, self._estimate(nodes, known, bounds), factors, slow)

    def _population(self, found: _Statistics, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        return found.reference.whole(source, target)

    def _weights(
        self,
        found: _Statistics,
        source: np.ndarray,
        target: np.ndarray,
        whole: np.ndarray,
        samples: np.ndarray,
        out: np.ndarray,
    ) -> None:
        counts = found.reference.counts(source, target)
        base = whole if self.score == "lioness" else np.zeros(len(whole))
        if self.score == "ssn":
            gain = (counts - 1) / (1 - np.minimum(np.abs(whole), LARGEST_R) ** 2)
        else:
            gain = counts + 1 if self.score == "lioness" else np.ones(len(whole))
        slow = np.flatnonzero(found.slow[source] | found.slow[target])
        if found.factors is not None and len(slow) < len(source):
            ends = source.view(np.uint32), target.view(np.uint32)
            newcomers.weights(found.factors, ends, whole, (base, gain), samples, out)
        if not len(slow):
            return

        touched, numbers = np.unique([source[slow], target[slow]], return_inverse=True)
        first, second = numbers.reshape(2, -1).astype(np.int32)
        values, bounds = Members.of(found.nodes).take(touched)
        cohort = values[:, : self.size + 1].copy()
        whole, gain, base, counts = whole[slow], gain[slow], base[slow], counts[slow]
        for row, sample in enumerate(samples):
            cohort[:, -1] = values[:, self.size + sample]
            larger = self._estimate(found.nodes, cohort, bounds)
            weights = base + gain * (larger.whole(first, second) - whole)
            out[row, slow] = np.where(larger.counts(first, second) > counts, weights, np.nan)

    def _estimate(self, like: Any, values: np.ndarray, bounds: np.ndarray) -> Associations:
        return self.estimator(
            Members(values, bounds) if isinstance(like, Members) else values, False
        )
