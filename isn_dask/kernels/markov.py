"""Markov clustering's two steps, on a band of the walk's rows."""

import numpy as np

from isn_dask.kernels.jit import kernel


@kernel
def expand(left: tuple, right: tuple, top: int, band: np.ndarray) -> None:
    """Add rows `top` onwards of left·right to `band`. Both are CSR (starts, columns, values)."""
    starts, columns, values = left
    next_starts, next_columns, next_values = right
    for i in range(len(band)):
        row = band[i]
        for e in range(starts[top + i], starts[top + i + 1]):
            weight, first, last = values[e], next_starts[columns[e]], next_starts[columns[e] + 1]
            targets, shares = next_columns[first:last], next_values[first:last]
            for f in range(len(targets)):
                row[np.uintp(targets[f])] += weight * shares[f]


@kernel
def inflate(
    band: np.ndarray,
    largest: np.ndarray,
    power: float,
    prune: float,
    counts: np.ndarray,
    columns: np.ndarray,
) -> int:
    """Raise rows to `power`, drop small entries, scale to sum 1, and return how many are left.

    They are packed at the start of `band`, with their `columns` and each row's count.
    """
    packed, used, floor = band.reshape(-1), 0, prune ** (1 / power)
    for i in range(len(band)):
        row, first, least, total = band[i], used, floor * largest[i], 0.0
        for j in range(len(row)):
            if row[j] > least:
                share = row[j] / largest[i]
                packed[used], columns[used] = share * share if power == 2 else share**power, j
                total += packed[used]
                used += 1
        for e in range(first, used):
            packed[e] /= total
        counts[i] = used - first
    return used
