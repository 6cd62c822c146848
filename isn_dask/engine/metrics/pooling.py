"""A built-in measure between sets of features, pooled over the pairs that are defined."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from isn_dask.engine.metrics.measures import Measure
from isn_dask.engine.metrics.nodes import Members, Presence, rows_of, tiles
from isn_dask.engine.metrics.pairs import pairs
from isn_dask.errors import InputError
from isn_dask.kernels import gaps, variants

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

        self._scores = self._variants = None
        if isinstance(pool, str) and not self._gappy.all():
            self._scores = variants.plain(measure.scores(self.values))
            self._variants = measure.variants(self.values) if leave_out else None
        if self._gappy.any() or (self._variants if leave_out else self._scores) is None:
            self._pairs = pairs(measure, self.values, leave_out)

    def whole(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        return self._pooled(self._scores, source, target, None)[:, 0]

    def left_out(self, source: np.ndarray, target: np.ndarray, samples: np.ndarray) -> np.ndarray:
        n = self.values.shape[1]
        if self._variants is not None and 2 * len(samples) > n:
            out = self._pooled(self._variants, source, target, np.arange(n)).take(samples, axis=1)
        else:
            features, _ = rows_of(self.bounds, np.union1d(source, target))
            part = self._variants and self._variants.part(features, samples)
            out = self._pooled(part, source, target, samples)
        if self._gappy.any():
            here = self._present[source[:, None], samples] & self._present[target[:, None], samples]
            out[~here] = np.nan
        return out

    def _pooled(
        self,
        blocks: variants.Variants | None,
        source: np.ndarray,
        target: np.ndarray,
        samples: np.ndarray | None,
    ) -> np.ndarray:
        """(edges, samples left out), or one column on all samples for None."""
        left, right = (self.bounds[ends[:, None] + np.arange(2)] for ends in (source, target))
        out = np.empty((len(source), 1 if samples is None else len(samples)))
        slow = self._gappy[source] | self._gappy[target] | (blocks is None)
        if blocks is not None:
            out[~slow] = variants.pooled(blocks, left[~slow], right[~slow], str(self.pool))
        if slow.any():
            method = self._by_pair if isinstance(self.pool, str) else self._by_block
            out[slow] = method(left[slow], right[slow], samples, out.shape[1])
        return out

    def _by_pair(
        self, left: np.ndarray, right: np.ndarray, samples: np.ndarray | None, width: int
    ) -> np.ndarray:
        across = right[:, 1] - right[:, 0]
        starts = np.append(0, np.cumsum((left[:, 1] - left[:, 0]) * across))
        absolute = variants.ABSOLUTE[str(self.pool)]
        pooled = np.full((len(left), width), 0.0 if self.pool == "mean" else -np.inf)
        defined = np.zeros(pooled.shape)
        for tile in tiles(starts[-1], max(width, self.values.shape[1] // 8, 16)):
            number = np.arange(tile.start, tile.stop)
            edge = np.searchsorted(starts, number, side="right") - 1
            i, j = np.divmod(number - starts[edge], across[edge])
            values = self._measures(left[edge, 0] + i, right[edge, 0] + j, samples)
            variants.fold_rows(values, edge, absolute, pooled, defined)
        return pooled / np.where(defined, defined if self.pool == "mean" else 1, np.nan)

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
