"""How much was measured of each patient, from that patient's row and a fixed reference alone.

Each function takes a band of patients × features, with NaN for gaps.
"""

import numpy as np
from numpy.typing import ArrayLike

_RATIO_TRIM, _ABUNDANCE_TRIM = 0.3, 0.05  # edgeR's shares, at each end


def depth(counts: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Total counts, as a multiple of the `reference` counts of the same features."""
    return np.nansum(counts, axis=1) / np.where(np.isnan(counts), 0, reference).sum(axis=1)


def tmm(counts: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """`depth` by the trimmed mean of log ratios (Robinson and Oshlack 2010), as in edgeR."""
    total, theirs = np.nansum(counts, axis=1, keepdims=True), reference.sum()
    own, other = counts.compress(reference > 0, axis=1) / total, reference[reference > 0] / theirs
    own[own == 0] = np.nan
    ratios = np.log2(own / other)
    kept = _middle(ratios, _RATIO_TRIM) & _middle(np.log2(own) + np.log2(other), _ABUNDANCE_TRIM)
    weights = np.where(kept, 1 / ((1 / own - 1) / total + (1 / other - 1) / theirs), 0)
    mean = np.where(kept, weights * ratios, 0).sum(axis=1) / weights.sum(axis=1)
    return total[:, 0] / theirs * np.exp2(np.nan_to_num(mean))


def quantile(values: np.ndarray, share: ArrayLike) -> np.ndarray:
    """Each row's quantile. NumPy's own loops over the rows in Python once there are gaps."""
    ordered, rows = np.sort(values, axis=1), np.arange(len(values))
    position = np.asarray(share) * ((~np.isnan(values)).sum(axis=1) - 1).clip(0)
    low, high = (ordered[rows, end(position).astype(int)] for end in (np.floor, np.ceil))
    return low + position % 1 * (high - low)


def _middle(values: np.ndarray, trim: float) -> np.ndarray:
    """Which values outlast trimming both ends of their row. Ties go by their mean rank."""
    ordered, rows = np.sort(values, axis=1), np.arange(len(values))
    count = values.shape[1] - np.isnan(values).sum(axis=1)
    cut = (count * trim).astype(int)
    low, high = ordered[rows, cut, None], ordered[rows, count - 1 - cut, None]
    inside = (values >= low) & (values <= high)
    for end, beyond in ((low, values < low), (high, values > high)):
        tied = values == end
        is_out = beyond.sum(axis=1) + (tied.sum(axis=1) - 1) / 2 < cut
        inside &= ~(tied & is_out[:, None])
    return inside
