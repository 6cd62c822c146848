"""Benjamini-Hochberg over more tests than can be held."""

import numpy as np

from isn_dask.analysis.moderation import Prior

EXACT_TESTS = 2**18  # beyond this many, |t| is rounded down to a multiple of `_STEP`
_STEP = 2.0**-12
_USUAL = 6  # most |t| are smaller
_PENDING = 2**20  # statistics that may wait to be counted


def pvalues(t: np.ndarray, df: np.ndarray) -> np.ndarray:
    """Two-sided, from Student's t."""
    from scipy.special import stdtr

    return 2 * stdtr(df, -abs(t))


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

    def adjusted(self, p: np.ndarray, prior: Prior) -> np.ndarray:
        """For each p, the least G·p′/rank(p′) over the tests with p′ ≥ p."""
        tails = [pvalues(t, prior.total_df(np.array(df))) for df, (t, _) in self._counted.items()]
        every = np.concatenate(tails)
        order = np.argsort(every)
        ranks = np.concatenate([counts for _, counts in self._counted.values()])[order].cumsum()
        least = np.minimum.accumulate((every[order] * ranks[-1] / ranks)[::-1])[::-1]
        return least[np.minimum(np.searchsorted(every[order], p), len(least) - 1)]

    def _distinct(self, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.n_tests <= EXACT_TESTS:
            return np.unique(sizes, return_counts=True)
        steps = np.floor(sizes / _STEP)
        usual = steps < _USUAL / _STEP  # counting these is much quicker than sorting them
        counts = np.bincount(steps[usual].astype(np.int64))
        rare, rare_counts = np.unique(steps[~usual], return_counts=True)
        seen = np.flatnonzero(counts)
        return np.append(seen, rare) * _STEP, np.append(counts[seen], rare_counts)

    def _include(self, df: int, sizes: np.ndarray, counts: np.ndarray) -> None:
        if df in self._counted:
            known, known_counts = self._counted[df]
            sizes, counts = np.append(known, sizes), np.append(known_counts, counts)
            order = np.argsort(sizes, kind="stable")  # two sorted runs merge in linear time
            sizes = sizes[order]
            starts = np.flatnonzero(np.append(True, sizes[1:] != sizes[:-1]))
            sizes, counts = sizes[starts], np.add.reduceat(counts[order], starts)
        self._counted[df] = sizes, counts
