"""Positions in the upper triangle, row by row, as `numpy.triu_indices(n, 1)` orders them."""

import numpy as np

from isn_dask.kernels.jit import kernel


@kernel
def row_start(row: int, n: int) -> int:
    """The position of the pair (row, row + 1)."""
    return row * (2 * n - row - 1) // 2


@kernel
def pairs_at(positions: np.ndarray, n: int, source: np.ndarray, target: np.ndarray) -> None:
    """Fill in the pair at each position."""
    row, start, stop = 0, 0, 0
    for e in range(len(positions)):
        position = positions[e]
        if not start <= position < stop:
            # Counted from the end, the square root never loses digits; the loops settle rounding.
            row = max(0, n - 2 - int(np.sqrt(2.0 * (row_start(n - 1, n) - position))))
            while row_start(row, n) > position:
                row -= 1
            while row < n - 2 and row_start(row + 1, n) <= position:
                row += 1
            start, stop = row_start(row, n), row_start(row + 1, n)
        source[e] = row
        target[e] = row + 1 + position - start


def positions_of(source: np.ndarray, target: np.ndarray, n: int) -> np.ndarray:
    """The position of each pair, for `source < target`."""
    source = source.astype(np.int64)
    return row_start.py_func(source, n) - source - 1 + target  # type: ignore[attr-defined]
