"""limma's empirical Bayes prior for the residual variances, from sums that add over pieces.

Smyth 2004, Statistical Applications in Genetics and Molecular Biology 3:3.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from isn_dask.blocks.matrices import Index, as_array
from isn_dask.blocks.reduce import Totals
from isn_dask.kernels.columns import bin_variances

MEDIAN_SAMPLE = 2**20  # variances kept for their median, which only sets the floor
_FLOOR = 1e-5  # of the median: smaller variances count as this much
_STEP, _BINS = 1 / 16, 4096  # of log variance, to floor the small ones once the median is known


@dataclass(frozen=True)
class Prior:
    """The variances' prior, s₀² on d₀ degrees of freedom, and the sum of their own."""

    variance: float
    df: float
    pooled_df: float

    def moderated(self, squares: np.ndarray, df: Any) -> np.ndarray:
        """(d₀·s₀² + squares) / (d₀ + df)."""
        if np.isinf(self.df):
            return np.full(squares.shape, self.variance)
        return (self.df * self.variance + squares) / (self.df + df)

    def total_df(self, df: np.ndarray) -> np.ndarray:
        """The degrees of freedom of the moderated t."""
        return np.minimum(df + self.df, self.pooled_df)


def add_variances(
    totals: Totals,
    squares: np.ndarray,
    df: np.ndarray,
    columns: Index,
    n_units: int,
    n_columns: int,
) -> None:
    """Count in a piece's residual sums of squares."""
    if "bins" not in totals:
        totals |= {"bins": np.zeros((_BINS, 6)), "dfs": np.zeros(n_units + 1), "sample": []}
    bin_variances(squares, df, _offsets(n_units), _STEP, totals["bins"], totals["dfs"])
    chosen = np.logical_and(df, as_array(columns) % -(-n_columns // MEDIAN_SAMPLE) == 0)
    totals["sample"].append(squares[chosen] / df[chosen])


@lru_cache(maxsize=4)
def _offsets(n_units: int) -> np.ndarray:
    """For each df, what makes a log variance unbiased."""
    from scipy.special import digamma

    half = np.arange(1, n_units + 1) / 2
    return np.append(0, np.log(half) - digamma(half))


def estimate(totals: Totals) -> Prior | None:
    """The prior by limma's `fitFDist`, or None if no column has a variance."""
    from scipy.special import digamma, polygamma

    counts, bins = totals["dfs"][1:], totals["bins"]
    count, dfs = counts.sum(), np.arange(1, len(counts) + 1)
    pooled = float(counts @ dfs)
    if count < 2:
        return Prior(float(bins[:, 5].sum()), 0.0, pooled) if count else None
    sample = np.concatenate(totals["sample"])
    floor = _FLOOR * ((np.median(sample) if len(sample) else 0.0) or 1.0)
    floored = bins[:, 5] < floor * bins[:, 0]
    low, offsets, offset_squares = bins[floored, :3].sum(axis=0)
    total, squares, variances = bins[~floored, 3:].sum(axis=0)
    total += low * np.log(floor) + offsets
    squares += low * np.log(floor) ** 2 + 2 * np.log(floor) * offsets + offset_squares
    mean = total / count
    excess = (squares - total * mean) / (count - 1) - counts @ polygamma(1, dfs / 2) / count
    if not excess > 0:
        return Prior(float((variances + low * floor) / count), np.inf, pooled)
    half = 0.5 + 1 / excess
    for _ in range(50):  # Newton's method on 1/ψ′, which is nearly a straight line
        trigamma = polygamma(1, half)
        step = trigamma * (1 - trigamma / excess) / polygamma(2, half)
        half += step
        if abs(step) < 1e-10 * half:
            break
    return Prior(float(np.exp(mean + digamma(half) - np.log(half))), float(2 * half), pooled)
