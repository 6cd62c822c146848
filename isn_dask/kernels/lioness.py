"""From measures with and without each sample to weights."""

import numpy as np

from isn_dask.kernels.jit import kernel


@kernel
def lioness(
    whole: np.ndarray, count: np.ndarray, without: np.ndarray, columns: np.ndarray, out: np.ndarray
) -> None:
    """out[q, columns[e]] = n·whole[e] − (n−1)·without[e, q], with n = count[e]."""
    for start in range(0, len(whole), 64):  # as many rows of `without` as the cache can follow
        edges = range(np.uint64(start), np.uint64(min(start + 64, len(whole))))
        for q in range(len(out)):
            for e in edges:
                out[q, columns[e]] = whole[e] + (count[e] - 1.0) * (whole[e] - without[e, q])
