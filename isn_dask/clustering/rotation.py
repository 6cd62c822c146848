"""Turning eigenvectors into labels by rotation (Yu and Shi 2003)."""

import numpy as np

from isn_dask.blocks.threads import in_threads
from isn_dask.kernels import rotation

SNFTOOL_ROUNDS = 20
_ROUNDS = 200
_WORK = 2.5e9  # multiply-adds in one round of all starts: every start at 10,000 samples and k = 5
_BATCH = 2**22  # labels held at a time


def spread_starts(n_samples: int, k: int, most: int | None = None) -> np.ndarray:
    """Every sample as a start, or as many evenly spaced ones as `most` or the time allows."""
    count = min(n_samples, most or max(16, int(_WORK / (n_samples * k * k))))
    return (2 * np.arange(count) + 1) * n_samples // (2 * count)


def discretize(vectors: np.ndarray, starts: np.ndarray, rounds: int = _ROUNDS) -> np.ndarray:
    """The labels Y that lie closest to a rotation of the unit rows U, over all `starts`.

    Each start alternates between labels and the best rotation for them, which raises the sum of
    the singular values of YᵀU. A start is dropped when it reaches labels already seen.
    """
    lengths = np.linalg.norm(vectors, axis=1)
    # A row can be all rounding noise when a graph has more components than there are vectors.
    points = np.ascontiguousarray(vectors.T / np.where(lengths > 1e-13, lengths, np.inf))
    k, n = points.shape
    seen: set[bytes] = set()
    best_fit, best = -np.inf, np.zeros(n, np.int32)
    for batch in np.array_split(starts, -(-len(starts) * n // _BATCH)):
        axes = np.empty((len(batch), k, k))
        in_threads(rotation.first_axes, points, batch, axes, entries=len(batch) * n)
        for _ in range(rounds):
            labels, sums = np.zeros((len(axes), n), np.int32), np.zeros(axes.shape)
            in_threads(rotation.assign, points, axes, labels, sums, entries=labels.size)
            fresh = _unseen(sums, seen)
            if not fresh:
                break
            left, singular, right = np.linalg.svd(sums[fresh])
            axes, fits = left @ right, singular.sum(axis=1)
            if fits.max() > best_fit:
                best_fit, best = fits.max(), labels[fresh[fits.argmax()]].copy()
    return best


def _unseen(sums: np.ndarray, seen: set[bytes]) -> list[int]:
    """Which starts have new labels. The clusters' sums identify them, however they are numbered."""
    fresh = []
    for start, own in enumerate(np.sort(sums, axis=1)):
        if (key := own.tobytes()) not in seen:
            seen.add(key)
            fresh.append(start)
    return fresh
