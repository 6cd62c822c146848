"""A built-in measure between single features, each pair on the samples that have both."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from isn_dask.blocks.threads import in_bands
from isn_dask.estimation.metrics.nodes import LEAST_BACKGROUND, TILE_VALUES, Presence, tiles
from isn_dask.estimation.metrics.record import Measure
from isn_dask.kernels import gaps, ranks
from isn_dask.kernels.pearson import flat, long_runs, row_products


def _in_bands(
    function: Callable[[np.ndarray], Sequence[np.ndarray]], values: np.ndarray
) -> list[np.ndarray]:
    """Arrays with a row for each row of `values`, made on all idle threads."""
    if values.size <= TILE_VALUES:
        return list(function(values))
    found = [np.empty((len(values), *one.shape[1:]), one.dtype) for one in function(values[:1])]

    def fill(rows: slice) -> None:
        for whole, part in zip(found, function(values[rows]), strict=True):
            whole[rows] = part

    in_bands(fill, len(values), max(1, TILE_VALUES // values.shape[1]), entries=values.size)
    return found


class Pairs:
    """Scores are made once for each feature, and again for each pair whose gaps differ."""

    def __init__(self, measure: Measure, values: np.ndarray, leave_out: bool) -> None:
        self.measure, self.values, self.presence = measure, values, Presence(values == values)
        self.counts = self.presence.counts
        self._prepare(leave_out)

    def whole(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        if not self.presence.has_gaps:
            return row_products(self._scores, source, target)
        counts = self.counts(source, target)
        out, redo = self._quick_whole(source, target, counts)
        out[counts < LEAST_BACKGROUND] = np.nan
        for part in self._parts(redo & (counts >= LEAST_BACKGROUND)):
            scores = self._shared_scores(source[part], target[part])
            out[part] = np.einsum("ei,ei->e", scores[: len(part)], scores[len(part) :])
        return out

    def left_out(self, source: np.ndarray, target: np.ndarray, samples: np.ndarray) -> np.ndarray:
        if not self.presence.has_gaps:
            return self._factors.left_out(source, target, samples)
        counts = self.counts(source, target)
        out, redo = self._quick_left_out(source, target, counts, samples)
        out[counts < LEAST_BACKGROUND] = np.nan
        for part in self._parts(redo & (counts >= LEAST_BACKGROUND)):
            factors = self._shared_factors(source[part], target[part])
            first, second = np.arange(2 * len(part), dtype=np.int32).reshape(2, -1)
            out[part] = factors.left_out(first, second, samples)
        return out

    def sweep(self, source: Any, target: Any, samples: np.ndarray, out: np.ndarray) -> Any:
        """Write LIONESS weights, if there is a quick way, and return the pairs that it missed."""

    def _prepare(self, leave_out: bool) -> None:
        self._factors: Any = self.measure.factors(self.values) if leave_out else None
        (self._scores,) = _in_bands(lambda rows: [self.measure.scores(rows)], self.values)

    def _quick_whole(
        self, source: np.ndarray, target: np.ndarray, counts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """What the features' own scores give, and the pairs for which they will not do."""
        return row_products(self._scores, source, target), self._differ(source, target, counts)

    def _quick_left_out(
        self, source: np.ndarray, target: np.ndarray, counts: np.ndarray, samples: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        differ = self._differ(source, target, counts)
        if not differ.any():
            return self._factors.left_out(source, target, samples), differ
        out = np.empty((len(source), len(samples)))
        out[~differ] = self._factors.left_out(source[~differ], target[~differ], samples)
        return out, differ

    def _differ(self, source: np.ndarray, target: np.ndarray, counts: np.ndarray) -> np.ndarray:
        own = np.maximum(self.presence.observed[source], self.presence.observed[target])
        return (counts < own) & self.measure.is_correlation

    def _parts(self, chosen: np.ndarray) -> Iterator[np.ndarray]:
        positions = np.flatnonzero(chosen)
        return (positions[tile] for tile in tiles(len(positions), 2 * self.values.shape[1]))

    def _shared_scores(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Of the sources and then the targets, each on the samples that its pair shares."""
        return self.measure.scores(gaps.shared_rows(self.values, source, target))

    def _shared_factors(self, source: np.ndarray, target: np.ndarray) -> Any:
        return self.measure.factors(gaps.shared_rows(self.values, source, target))


class SpearmanPairs(Pairs):
    """One sort for each feature serves its scores, its factors and all its pairs."""

    def _prepare(self, leave_out: bool) -> None:
        def ranked(rows: np.ndarray) -> list[np.ndarray]:
            found = ranks.rank(rows)
            return [found.scores(), *(found.scaled() if leave_out else found[:4])]

        self._scores, *factors = _in_bands(ranked, self.values)
        self._factors = ranks.Ranks(*factors)

    def _shared_scores(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        return self._factors.shared(source, target).scores()

    def _shared_factors(self, source: np.ndarray, target: np.ndarray) -> Any:
        return self._factors.shared(source, target).scaled()


class PearsonPairs(Pairs):
    """Sums over the shared samples stand in for new scores, wherever that costs no digits."""

    def sweep(self, source: Any, target: Any, samples: np.ndarray, out: np.ndarray) -> Any:
        if (runs := long_runs(source, target)) is None:
            return None
        return gaps.pearson_runs(self._layouts, (source, target, runs), samples, *flat(out))

    @cached_property
    def _layouts(self) -> tuple[Any, ...]:
        z = self._scores
        return z, np.ascontiguousarray(z.T), np.fmax.reduce(abs(z), axis=1), LEAST_BACKGROUND

    def _prepare(self, leave_out: bool) -> None:
        super()._prepare(leave_out and not self.presence.has_gaps)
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
