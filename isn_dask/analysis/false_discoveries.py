"""Corrections for more tests than can be held."""

from collections.abc import Callable

import numpy as np

from isn_dask.kernels.columns import count_sizes, tally

ALPHA = 0.05  # at which a result keeps every finding unasked
EXACT_TESTS = 2**18  # beyond this many, statistics are rounded down to a multiple of `STEP`
STEP = 2.0**-12
_USUAL = 6  # most are smaller
_PENDING = 2**20  # statistics that may wait to be counted

Tail = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From the sizes of statistics and their degrees of freedom to p-values."""


class Null:
    """Statistics of some draws under the null hypothesis: each one's largest, and a histogram."""

    STEPS = 1024

    def __init__(self, n_draws: int, n_pooled: int) -> None:
        self.largest, self.counts = np.zeros(n_draws), np.zeros(32 * self.STEPS, np.int64)
        self.n_pooled = min(n_draws, n_pooled)  # the first draws, which the histogram holds

    def add(self, draws: slice, null: np.ndarray, own: np.ndarray, margin: float = 0) -> np.ndarray:
        """Count in a float32 tile, and return how often each column reaches its `own` size."""
        reached = np.zeros(len(own), np.int32)
        self.largest[draws] = np.maximum(self.largest[draws], tally(null, own, reached) + margin)
        count_sizes(null[: max(0, self.n_pooled - draws.start)], self.STEPS, self.counts)
        return reached

    def __add__(self, other: "Null") -> "Null":
        both = Null(0, 0)
        both.largest, both.n_pooled = np.maximum(self.largest, other.largest), self.n_pooled
        both.counts = self.counts + other.counts
        return both

    def family(self, sizes: np.ndarray) -> np.ndarray:
        """The chance that any statistic of a draw reaches each size."""
        n = 1 + len(self.largest)
        return (n - np.sort(self.largest).searchsorted(sizes)) / n

    def pooled(self, sizes: np.ndarray, total: float) -> np.ndarray:
        """The chance that one of the `total` real statistics in the histogram does."""
        bins = np.minimum(sizes * (self.STEPS - 0.1), len(self.counts) - 1).astype(np.int64)
        return np.minimum(1, (1 + self.counts[::-1].cumsum()[::-1][bins]) / (1 + total))


class Census:
    """How many tests gave each |t|, for each number of residual degrees of freedom.

    Rounding keeps it small. It can only raise an adjusted p-value, by a share of about |t|/4000.
    """

    def __init__(self, n_tests: int) -> None:
        self.n_tests = n_tests
        self._counted: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self._pending: list[tuple[np.ndarray, np.ndarray]] = []
        self._waiting = 0

    def add(self, sizes: np.ndarray, df: np.ndarray) -> None:
        """Count in the |t| of some tests; a NaN is none."""
        self._pending.append((sizes, df))
        self._waiting += len(sizes)
        if self._waiting > _PENDING:
            self.settle()

    def settle(self) -> None:
        """Count what is waiting."""
        if self._waiting:
            sizes, dfs = map(np.concatenate, zip(*self._pending, strict=True))
            tested = ~np.isnan(sizes)
            for df in np.flatnonzero(np.bincount(dfs)).tolist():
                if len(own := sizes[tested & (dfs == df)]):
                    self._include(df, *self._distinct(own))
        self._pending, self._waiting = [], 0

    def __add__(self, other: "Census") -> "Census":
        both = Census(self.n_tests)
        both._counted = dict(self._counted)
        for df, counted in other._counted.items():
            both._include(df, *counted)
        return both

    def table(self) -> tuple[np.ndarray, ...]:
        """Each distinct size and df, and how many tests have them."""
        parts = [(t, np.full(len(t), df), counts) for df, (t, counts) in self._counted.items()]
        return tuple(map(np.concatenate, zip(*parts, strict=True)))

    def adjusted(self, tail: Tail) -> Tail:
        """What gives a test with p the least G·p′/rank(p′) over the tests with p′ ≥ p."""
        sizes, dfs, counts = self.table()
        order = np.argsort(every := tail(sizes, dfs))
        every, ranks = every[order], counts[order].cumsum()
        least = np.minimum.accumulate((every * ranks[-1] / ranks)[::-1])[::-1]
        return lambda t, df: least[np.minimum(every.searchsorted(tail(t, df)), len(least) - 1)]

    def _distinct(self, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.n_tests <= EXACT_TESTS:
            return np.unique(sizes, return_counts=True)
        steps = np.floor(sizes / STEP)
        usual = steps < _USUAL / STEP  # counting these is much quicker than sorting them
        counts = np.bincount(steps[usual].astype(np.int64))
        rare, rare_counts = np.unique(steps[~usual], return_counts=True)
        seen = np.flatnonzero(counts)
        return np.append(seen, rare) * STEP, np.append(counts[seen], rare_counts)

    def _include(self, df: int, sizes: np.ndarray, counts: np.ndarray) -> None:
        if df in self._counted:
            known, known_counts = self._counted[df]
            sizes, counts = np.append(known, sizes), np.append(known_counts, counts)
            order = np.argsort(sizes, kind="stable")  # two sorted runs merge in linear time
            sizes = sizes[order]
            starts = np.flatnonzero(np.append(True, sizes[1:] != sizes[:-1]))
            sizes, counts = sizes[starts], np.add.reduceat(counts[order], starts)
        self._counted[df] = sizes, counts
