"""Markov clustering's inflation step."""

import numpy as np

from isn_dask.kernels.jit import summing_kernel


@summing_kernel
def inflate(
    starts: np.ndarray, values: np.ndarray, power: float, prune: float, part: int, parts: int
) -> None:
    """Raise each CSR row's entries to `power`, zero the small ones, and scale it to sum 1."""
    floor, n = prune ** (1 / power), len(starts) - 1
    for i in range(n * part // parts, n * (part + 1) // parts):
        row, largest, total = values[starts[i] : starts[i + 1]], 0.0, 0.0
        for value in row:
            largest = max(largest, value)
        for j in range(len(row)):
            share = row[j] / largest
            if share < floor:
                row[j] = 0.0
            else:
                row[j] = share * share if power == 2 else share**power
            total += row[j]
        for j in range(len(row)):
            row[j] /= total
