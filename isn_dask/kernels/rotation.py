"""Yu and Shi's rotation of eigenvectors into labels, from many starts at once.

`points` is (k, n), so that loops over samples are contiguous. `axes[s, c]` is the direction of
cluster c in start s.
"""

import numpy as np

from isn_dask.kernels.jit import kernel


@kernel
def _project(points: np.ndarray, axis: np.ndarray, out: np.ndarray) -> None:
    out[:] = 0.0
    for d in range(len(axis)):
        scale, row = axis[d], points[d]
        for i in range(len(out)):
            out[i] += scale * row[i]


@kernel
def first_axes(
    points: np.ndarray, starts: np.ndarray, axes: np.ndarray, part: int, parts: int
) -> None:
    """Begin at one sample, and add the sample most orthogonal to those chosen, k − 1 times."""
    k, n = points.shape
    overlap, along = np.empty(n), np.empty(n)
    for s in range(part, len(starts), parts):
        chosen = starts[s]
        overlap[:] = 0.0
        for c in range(k):
            for d in range(k):
                axes[s, c, d] = points[d, chosen]
            if c + 1 < k:
                _project(points, axes[s, c], along)
                least = np.inf
                for i in range(n):
                    overlap[i] += abs(along[i])
                    if overlap[i] < least:
                        least, chosen = overlap[i], i


@kernel
def assign(
    points: np.ndarray,
    axes: np.ndarray,
    labels: np.ndarray,
    sums: np.ndarray,
    part: int,
    parts: int,
) -> None:
    """Give each sample its nearest axis, and sum each cluster's points into zeroed `sums`."""
    k, n = points.shape
    best, along = np.empty(n), np.empty(n)
    for s in range(part, len(axes), parts):
        own, total = labels[s], sums[s]
        best[:] = -np.inf
        for c in range(k):
            _project(points, axes[s, c], along)
            for i in range(n):
                own[i] = c if along[i] > best[i] else own[i]
                best[i] = max(best[i], along[i])
        for i in range(n):
            for d in range(k):
                total[own[i], d] += points[d, i]
