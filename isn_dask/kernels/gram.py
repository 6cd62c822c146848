"""The sums over columns that distances between rows are made of."""

from typing import Any

import numpy as np

from isn_dask.kernels.jit import kernel, summing_kernel


def column_factor(total: float, squares: float, count: float, shift: float, noise: float) -> float:
    """1/sd of a column, from the sums of its values less `shift`. CPU and GPU compile this.

    A spread below `noise` times the mean is rounding error, which must not be blown up: it gives 0.
    """
    mean = shift + total / max(count, 1.0)
    variance = (squares - total * total / max(count, 1.0)) / max(count - 1.0, 1.0)
    return 1.0 / variance**0.5 if variance > noise * noise * mean * mean else 0.0


_column_factor = kernel(column_factor)


@kernel
def centre(values: np.ndarray, scale: bool, noise: float) -> np.ndarray:
    """Centre each column in place, and with `scale` divide it by its standard deviation.

    NaN is passed over and stays. Returns which columns have one.
    """
    n, size = len(values), 1024  # the sums of so few columns stay in the fastest cache
    shift, total, squares = np.empty(size), np.empty(size), np.empty(size)
    count, factor, gappy = np.empty(size), np.empty(size), np.empty(values.shape[1], np.bool_)
    for first in range(0, values.shape[1], size):
        width = min(size, values.shape[1] - first)
        for e in range(width):
            i = 0
            while i < n - 1 and np.isnan(values[i, first + e]):
                i += 1
            shift[e], total[e], squares[e], count[e] = values[i, first + e], 0.0, 0.0, 0.0
        for i in range(n):
            row = values[i, first:]
            for e in range(width):
                seen = row[e] == row[e]
                d = row[e] - shift[e]
                d = d if seen else 0.0
                total[e] += d
                squares[e] += d * d
                count[e] += seen
        for e in range(width):
            gappy[first + e] = count[e] < n
            scaled = _column_factor(total[e], squares[e], count[e], shift[e], noise)
            factor[e] = scaled if scale else 1.0
            total[e] /= max(count[e], 1.0)
            if not squares[e] < np.inf:  # must not pass for a gap: let it spoil the products
                gappy[first + e], factor[e] = False, np.nan
        for i in range(n):
            row = values[i, first:]
            for e in range(width):
                row[e] = (row[e] - shift[e] - total[e]) * factor[e]
    return gappy


def products(first: np.ndarray, second: np.ndarray | None = None) -> np.ndarray:
    """`first @ second.T`. Without `second` it is symmetric, and BLAS does half the work."""
    return first @ (first if second is None else second).T


def arrays() -> Any:
    """The library of the arrays that these kernels take."""
    return np


@kernel
def clear_gaps(values: np.ndarray) -> np.ndarray:
    """Turn NaN into 0, and count them in each row."""
    counts = np.empty(len(values), np.int64)
    for i in range(len(values)):
        row, count = values[i], 0
        for e in range(len(row)):
            count += row[e] != row[e]
            row[e] = row[e] if row[e] == row[e] else 0
        counts[i] = count
    return counts


@kernel
def rescalings(
    z: np.ndarray,
    rows: np.ndarray,
    gamma: np.ndarray,
    least: float,
    root: np.ndarray,
    alpha: np.ndarray,
) -> None:
    """Write α = (1 + γz²)^(−1/2) − 1 for some samples, and multiply each row of z by its `root`.

    A row with a 1 + γz² below `least` gets 0 for both.
    """
    left = np.empty(len(rows))
    for j in range(len(z)):
        tame = True
        for i in range(len(rows)):
            left[i] = 1.0 + gamma[i] * z[j, np.uint32(rows[i])] ** 2
            tame &= left[i] > least
        root[j] *= tame
        for i in range(len(rows)):
            alpha[j, i] = 1.0 / np.sqrt(left[i]) - 1.0 if tame else 0.0
        for i in range(z.shape[1]):
            z[j, i] = z[j, i] * root[j] if tame else 0.0


@summing_kernel
def chi_squared(values: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Add Σ w·(x−y)²/(x+y) to `out` for each pair of rows. 0/0 and NaN add nothing."""
    n, width = values.shape
    for first in range(0, n, 16):  # these rows stay in the cache while the others pass
        for k in range(first + 1, n):
            y = values[k]
            for j in range(first, min(first + 16, k)):
                x, total = values[j], 0.0
                for e in range(width):
                    both = x[e] + y[e]
                    term = weights[e] * (x[e] - y[e]) ** 2 / both
                    total += term if both > 0.0 else 0.0
                out[j, k] += total
                out[k, j] += total
