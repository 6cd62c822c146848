"""A user's own measure, called again for each edge and each left-out sample."""

from collections.abc import Callable
from typing import Any

import numpy as np

from isn_dask.errors import InputError
from isn_dask.estimation.metrics.nodes import LEAST_BACKGROUND, Members, Presence
from isn_dask.estimation.metrics.pooling import Pool, pool_block

Function = Callable[[np.ndarray, np.ndarray], Any]


class Custom:
    """The function never sees a gap: an edge rests on the samples that have all of both nodes."""

    def __init__(
        self, function: Function, pool: Pool | None, nodes: np.ndarray | Members, leave_out: bool
    ) -> None:
        self.function, self.pool, (self.values, self.bounds) = function, pool, Members.of(nodes)
        self._complete = np.logical_and.reduceat(self.values == self.values, self.bounds[:-1])
        self.counts = Presence(self._complete).counts

    def whole(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        out = np.full(len(source), np.nan)
        for e in np.flatnonzero(self.counts(source, target) >= LEAST_BACKGROUND):
            out[e] = self._call(*self._tables(source[e], target[e])[1:])
        return out

    def left_out(self, source: np.ndarray, target: np.ndarray, samples: np.ndarray) -> np.ndarray:
        out = np.full((len(source), len(samples)), np.nan)
        for e in np.flatnonzero(self.counts(source, target) >= LEAST_BACKGROUND):
            shared, x, y = self._tables(source[e], target[e])
            rows = np.cumsum(shared)[samples] - 1
            for column in np.flatnonzero(shared[samples]):
                q = rows[column]
                out[e, column] = self._call(*(np.concatenate([t[:q], t[q + 1 :]]) for t in (x, y)))
        return out

    def _tables(self, j: int, k: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        shared = self._complete[j] & self._complete[k]
        x, y = (self.values[self.bounds[i] : self.bounds[i + 1]].T[shared] for i in (j, k))
        return shared, x, y

    def _call(self, x: np.ndarray, y: np.ndarray) -> float:
        block = np.asarray(self.function(x, y))
        if block.dtype.kind in "biuf":
            if block.ndim == 0 or (block.size == 1 and self.pool is None):
                return block.item()
            if block.shape == (x.shape[1], y.shape[1]) and self.pool is not None:
                return pool_block(block.astype(np.float64), self.pool)
        raise InputError(
            f"A metric must return one number or a block of shape {(x.shape[1], y.shape[1])} for "
            f"tables of shape {x.shape} and {y.shape}, but it returned {block.dtype} of shape "
            f"{block.shape}."
        )
