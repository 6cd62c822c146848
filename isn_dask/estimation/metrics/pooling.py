"""A built-in measure between sets of features, pooled over the pairs that are defined."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from isn_dask.errors import InputError
from isn_dask.estimation.metrics.nodes import Members, Presence, rows_of, tiles
from isn_dask.estimation.metrics.record import Measure
from isn_dask.kernels import gaps, variants
from isn_dask.kernels.pearson import row_products
from isn_dask.kernels.variants import Variants

Pool: TypeAlias = str | Callable[[np.ndarray], Any]

POOLS: dict[str, Callable[[np.ndarray], Any]] = {
    "mean": np.nanmean,
    "max": np.nanmax,
    "max_abs": lambda block: np.nanmax(np.abs(block)),
}
BLOCK_VALUES = 2**20  # measures held at a time for a user's pooling function


def pool_block(block: np.ndarray, pool: Pool) -> float:
    """One block as one number. Features that have no defined pair are taken out first."""
    undefined = np.isnan(block)
    if undefined.all():
        return np.nan
    if undefined.any():
        block = block[np.ix_(~undefined.all(axis=1), ~undefined.all(axis=0))]
    pooled = np.asarray((POOLS[pool] if isinstance(pool, str) else pool)(block))
    if pooled.size != 1 or pooled.dtype.kind not in "biuf":
        raise InputError(
            f"A pooling function must return one number, but for a block of shape {block.shape} "
            f"it returned {pooled.dtype} of shape {pooled.shape}."
        )
    return pooled.item()


class _Mean:
    """Between complete sets, through each set's mean scores."""

    def __init__(self, scores: np.ndarray, found: Variants | None, bounds: np.ndarray) -> None:
        defined = ~np.isnan(scores[:, 0])
        scores[~defined] = 0
        count = np.add.reduceat(defined, bounds[:-1], dtype=np.float64)
        self._scores = np.array([part.sum(axis=0) for part in np.split(scores, bounds[1:-1])])
        self._scores /= np.where(count, count, np.nan)[:, None]
        self._means: Any = found and variants.Means.of(found, bounds)

    def whole(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        return row_products(self._scores, source, target)

    def left_out(
        self, source: np.ndarray, target: np.ndarray, samples: np.ndarray | None
    ) -> np.ndarray:
        means = self._means
        if samples is not None:
            means = means.part(rows_of(means.first, np.union1d(source, target))[0], samples)
        return means.left_out(source, target)


class _Largest:
    """Between complete sets, through each block."""

    def __init__(
        self, scores: np.ndarray, found: Variants | None, bounds: np.ndarray, absolute: bool
    ) -> None:
        self._scores, self._bounds, self._absolute = variants.plain(scores), bounds, absolute
        self._variants: Any = found

    def whole(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        blocks = _ranges(self._bounds, source, target)
        return variants.largest(self._scores, *blocks, self._absolute)[:, 0]

    def left_out(
        self, source: np.ndarray, target: np.ndarray, samples: np.ndarray | None
    ) -> np.ndarray:
        found = self._variants
        if samples is not None:
            found = found.part(rows_of(self._bounds, np.union1d(source, target))[0], samples)
        return variants.largest(found, *_ranges(self._bounds, source, target), self._absolute)


def _ranges(bounds: np.ndarray, source: np.ndarray, target: np.ndarray) -> tuple[Any, Any]:
    return bounds[source[:, None] + np.arange(2)], bounds[target[:, None] + np.arange(2)]


class Pooled:
    """Complete sets go through the block kernels, and all else pair by pair.

    A sample belongs to an edge if it has some feature of each set. Leaving it out changes only the
    pairs that it has.
    """

    def __init__(self, measure: Measure, pool: Pool, sets: Members, leave_out: bool) -> None:
        self.pool, (self.values, self.bounds) = pool, sets
        self._seen = seen = self.values == self.values
        self._gappy = ~np.logical_and.reduceat(seen.all(axis=1), self.bounds[:-1])
        self._present = np.ones((len(self._gappy), seen.shape[1]), bool)
        for i in np.flatnonzero(self._gappy):
            self._present[i] = seen[self.bounds[i] : self.bounds[i + 1]].any(axis=0)
        self.counts = Presence(self._present).counts

        self._blocks: Any = None
        found = None
        if isinstance(pool, str) and not self._gappy.all():
            found = measure.variants(self.values) if leave_out else None
            given = measure.scores(self.values), found, self.bounds
            self._blocks = _Mean(*given) if pool == "mean" else _Largest(*given, pool == "max_abs")
        self._has_variants = found is not None
        if self._gappy.any() or (found if leave_out else self._blocks) is None:
            self._pairs = measure.pairs(measure, self.values, leave_out)

    def whole(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        out = np.empty(len(source))
        slow = self._gappy[source] | self._gappy[target] | (self._blocks is None)
        if not slow.all():
            out[~slow] = self._blocks.whole(source[~slow], target[~slow])
        if slow.any():
            out[slow] = self._slowly(source[slow], target[slow], None)[:, 0]
        return out

    def left_out(self, source: np.ndarray, target: np.ndarray, samples: np.ndarray) -> np.ndarray:
        slow = self._gappy[source] | self._gappy[target] | (not self._has_variants)
        if not slow.any():
            return self._quickly(source, target, samples)
        out = np.empty((len(source), len(samples)))
        if not slow.all():
            out[~slow] = self._quickly(source[~slow], target[~slow], samples)
        source, target = source[slow], target[slow]
        here = (self._present[source] & self._present[target]).take(samples, axis=1)
        out[slow] = np.where(here, self._slowly(source, target, samples), np.nan)
        return out

    def _quickly(self, source: np.ndarray, target: np.ndarray, samples: np.ndarray) -> np.ndarray:
        if 2 * len(samples) <= self.values.shape[1]:
            return self._blocks.left_out(source, target, samples)
        out = self._blocks.left_out(source, target, None)
        return out if variants.is_everyone(samples, out) else out.take(samples, axis=1)

    def _slowly(
        self, source: np.ndarray, target: np.ndarray, samples: np.ndarray | None
    ) -> np.ndarray:
        """(edges, samples left out), or one column on all samples for None."""
        method = self._by_pair if isinstance(self.pool, str) else self._by_block
        width = 1 if samples is None else len(samples)
        return method(*_ranges(self.bounds, source, target), samples, width)

    def _by_pair(
        self, left: np.ndarray, right: np.ndarray, samples: np.ndarray | None, width: int
    ) -> np.ndarray:
        across = right[:, 1] - right[:, 0]
        starts = np.append(0, np.cumsum((left[:, 1] - left[:, 0]) * across))
        summed, absolute = self.pool == "mean", self.pool == "max_abs"
        pooled = np.full((len(left), width), 0.0 if summed else -np.inf)
        defined = np.zeros(pooled.shape)
        for tile in tiles(starts[-1], max(width, self.values.shape[1] // 8, 16)):
            number = np.arange(tile.start, tile.stop)
            edge = np.searchsorted(starts, number, side="right") - 1
            i, j = np.divmod(number - starts[edge], across[edge])
            values = self._measures(left[edge, 0] + i, right[edge, 0] + j, samples)
            variants.fold_rows(values, edge, summed, absolute, pooled, defined)
        return pooled / np.where(defined, defined if summed else 1, np.nan)

    def _by_block(
        self, left: np.ndarray, right: np.ndarray, samples: np.ndarray | None, width: int
    ) -> np.ndarray:
        out = np.empty((len(left), width))
        for e in range(len(left)):
            rows, columns = np.arange(*left[e]), np.arange(*right[e])
            for some in tiles(width, len(rows) * len(columns), BLOCK_VALUES):
                chosen = None if samples is None else samples[some]
                blocks = np.empty((some.stop - some.start, len(rows), len(columns)))
                for tile in tiles(len(rows), len(columns) * max(len(blocks), 16)):
                    first, second = np.meshgrid(rows[tile], columns, indexing="ij")
                    values = self._measures(first.ravel(), second.ravel(), chosen)
                    blocks[:, tile] = values.T.reshape(len(blocks), *first.shape)
                out[e, some] = [pool_block(block, self.pool) for block in blocks]
        return out

    def _measures(
        self, first: np.ndarray, second: np.ndarray, samples: np.ndarray | None
    ) -> np.ndarray:
        first, second = first.astype(np.int32), second.astype(np.int32)
        if samples is None:
            return self._pairs.whole(first, second).reshape(-1, 1)
        values = self._pairs.left_out(first, second, samples)
        if self._pairs.presence.has_gaps:
            shared = (self._seen[first] & self._seen[second]).take(samples, axis=1)
            gaps.keep_whole(shared, self._pairs.whole(first, second), values)
        return values
