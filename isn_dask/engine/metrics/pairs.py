"""A built-in measure between single features, each pair on the samples that have both."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from isn_dask.engine.metrics.measures import Measure
from isn_dask.engine.metrics.nodes import LEAST_SAMPLES, Presence, tiles
from isn_dask.kernels import gaps
from isn_dask.kernels.pearson import row_products
from isn_dask.kernels.ranks import Ranks


def pairs(measure: Measure, values: np.ndarray, leave_out: bool) -> "Pairs":
    """The associations between the rows of `values`."""
    presence = Presence(values == values)
    kind = _GappyPearson if presence.has_gaps and measure.name == "pearson" else Pairs
    return kind(measure, values, presence, leave_out)


class Pairs:
    """Scores are made once for each feature, and again for each pair whose gaps differ."""

    def __init__(
        self, measure: Measure, values: np.ndarray, presence: Presence, leave_out: bool
    ) -> None:
        self.measure, self.values, self.presence = measure, values, presence
        self.counts = presence.counts
        self._prepare(leave_out)

    def whole(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        if not self.presence.has_gaps:
            return row_products(self._scores, source, target)
        counts = self.counts(source, target)
        out, redo = self._quick_whole(source, target, counts)
        out[counts < LEAST_SAMPLES] = np.nan
        for part, values in self._shared(source, target, redo & (counts >= LEAST_SAMPLES)):
            scores = self.measure.scores(values)
            out[part] = np.einsum("ei,ei->e", scores[: len(part)], scores[len(part) :])
        return out

    def left_out(self, source: np.ndarray, target: np.ndarray, samples: np.ndarray) -> np.ndarray:
        if not self.presence.has_gaps:
            return self._factors.left_out(source, target, samples)
        counts = self.counts(source, target)
        out, redo = self._quick_left_out(source, target, counts, samples)
        out[counts < LEAST_SAMPLES] = np.nan
        for part, values in self._shared(source, target, redo & (counts >= LEAST_SAMPLES)):
            first, second = np.arange(len(values), dtype=np.int32).reshape(2, -1)
            out[part] = self.measure.factors(values).left_out(first, second, samples)
        return out

    def _prepare(self, leave_out: bool) -> None:
        factors: Any = None
        if leave_out:
            factors = self.measure.factors(self.values)
        ranked = isinstance(factors, Ranks)  # then the sorting is done already
        self._scores = factors.scores() if ranked else self.measure.scores(self.values)
        self._factors: Any = factors

    def _quick_whole(
        self, source: np.ndarray, target: np.ndarray, counts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """What the features' own scores give, and the pairs for which they will not do."""
        return row_products(self._scores, source, target), self._differ(source, target, counts)

    def _quick_left_out(
        self, source: np.ndarray, target: np.ndarray, counts: np.ndarray, samples: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        out, differ = np.empty((len(source), len(samples))), self._differ(source, target, counts)
        out[~differ] = self._factors.left_out(source[~differ], target[~differ], samples)
        return out, differ

    def _differ(self, source: np.ndarray, target: np.ndarray, counts: np.ndarray) -> np.ndarray:
        own = np.maximum(self.presence.observed[source], self.presence.observed[target])
        return (counts < own) & self.measure.is_correlation

    def _shared(
        self, source: np.ndarray, target: np.ndarray, chosen: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Some of the chosen pairs: their sources and then their targets, each with both's gaps."""
        positions = np.flatnonzero(chosen)
        for tile in tiles(len(positions), 4 * self.values.shape[1]):
            part = positions[tile]
            values = self.values[np.stack([source[part], target[part]])]
            values += 0 * values[::-1]
            yield part, values.reshape(2 * len(part), -1)


class _GappyPearson(Pairs):
    """Sums over the shared samples stand in for new scores, wherever that costs no digits."""

    def _prepare(self, leave_out: bool) -> None:
        self._scores = self.measure.scores(self.values)
        self._scores += 0 * self.values

    def _quick_whole(
        self, source: np.ndarray, target: np.ndarray, counts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        out = gaps.pearson_whole(self._scores, source, target)
        return out, np.isinf(out)

    def _quick_left_out(
        self, source: np.ndarray, target: np.ndarray, counts: np.ndarray, samples: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return gaps.pearson_left_out(self._scores, source, target, samples)
