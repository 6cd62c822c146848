"""From measures with and without each sample to weights."""

import numpy as np

from isn_dask.kernels.jit import kernel


@kernel
def lioness(
    whole: np.ndarray, count: np.ndarray, without: np.ndarray, columns: np.ndarray, out: np.ndarray
) -> None:
    """out[q, columns[e]] = n·whole[e] − (n−1)·without[e, q], with n = count[e]."""
    n = len(out)
    for start in range(0, len(whole), 64):  # as many rows of `without` as the cache can follow
        edges = range(np.uint64(start), np.uint64(min(start + 64, len(whole))))
        for q in range(0, n - 3, 4):
            q0, q1, q2, q3 = np.uint64(q), np.uint64(q + 1), np.uint64(q + 2), np.uint64(q + 3)
            for e in edges:
                m, others, at = whole[e], count[e] - 1.0, columns[e]
                w0, w1, w2, w3 = without[e, q0], without[e, q1], without[e, q2], without[e, q3]
                out[q0, at], out[q1, at] = m + others * (m - w0), m + others * (m - w1)
                out[q2, at], out[q3, at] = m + others * (m - w2), m + others * (m - w3)
        for q in range(n - n % 4, n):
            for e in edges:
                out[q, columns[e]] = whole[e] + (count[e] - 1.0) * (whole[e] - without[e, q])
