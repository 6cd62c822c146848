"""Base clusterings that resampling repeats thousands of times, and the counting of their votes."""

import numpy as np

from isn_dask.kernels.jit import kernel, summing_kernel


@summing_kernel
def _squared_distance(points: np.ndarray, i: int, centres: np.ndarray, c: int) -> float:
    total = 0.0
    for d in range(points.shape[1]):
        total += (points[i, d] - centres[c, d]) ** 2
    return total


@summing_kernel
def hartigan(points: np.ndarray, seeds: np.ndarray, labels: np.ndarray) -> float:
    """k-means from the points `seeds`, moving one point at a time while that lowers the loss.

    Unlike Lloyd's steps, this does not stall when there are more dimensions than points.
    """
    n, k, width = len(points), len(seeds), points.shape[1]
    centres, sizes = np.zeros((k, width)), np.zeros(k)
    for i in range(n):
        least = np.inf
        for c in range(k):
            gap = -1.0 if i == seeds[c] else _squared_distance(points, i, points, seeds[c])
            if gap < least:
                least, labels[i] = gap, c
        own = labels[i]
        sizes[own] += 1
        for d in range(width):
            centres[own, d] += points[i, d]
    for c in range(k):
        for d in range(width):
            centres[c, d] /= sizes[c]
    settled, loss = 0, 0.0
    for step in range(100 * n):
        i = step % n
        own = best = labels[i]
        gap = _squared_distance(points, i, centres, own)
        if sizes[own] > 1:
            least = gap * sizes[own] / (sizes[own] - 1) * (1 - 1e-12)
            for c in range(k):
                if c != own:
                    cost = _squared_distance(points, i, centres, c) * sizes[c] / (sizes[c] + 1)
                    if cost < least:
                        least, best = cost, c
        if best == own:
            settled, loss = settled + 1, loss + gap
            if settled == n:
                return loss
            continue
        settled, loss, labels[i] = 0, 0.0, best
        sizes[own] -= 1
        sizes[best] += 1
        leaving, joining = 1 / sizes[own], 1 / sizes[best]
        for d in range(width):
            centres[own, d] -= (points[i, d] - centres[own, d]) * leaving
            centres[best, d] += (points[i, d] - centres[best, d]) * joining
    loss = 0.0
    for i in range(n):
        loss += _squared_distance(points, i, centres, labels[i])
    return loss


@summing_kernel
def build_medoids(distances: np.ndarray, medoids: np.ndarray) -> None:
    """PAM's greedy start: each medoid in turn is the point that lowers the total distance most."""
    n = len(distances)
    nearest, taken = np.full(n, np.inf), np.zeros(n, np.bool_)
    for c in range(len(medoids)):
        least = np.inf
        for candidate in range(n):
            row, total = distances[candidate], 0.0
            for j in range(n):
                total += row[j] if row[j] < nearest[j] else nearest[j]
            if total <= least and not taken[candidate]:
                least, medoids[c] = total, candidate
        taken[medoids[c]] = True
        for j in range(n):
            nearest[j] = min(nearest[j], distances[medoids[c], j])


@kernel
def swap_medoids(distances: np.ndarray, medoids: np.ndarray, labels: np.ndarray) -> None:
    """PAM's swaps: make the best one until none helps, scoring all k removals in one pass."""
    n, k = len(distances), len(medoids)
    changes, shared = np.empty((k, n)), np.empty(n)
    while True:
        changes[:] = 0.0
        shared[:] = 0.0
        total = 0.0
        for j in range(n):
            row, first, second = distances[j], np.inf, np.inf
            for c in range(k):
                gap = row[medoids[c]]
                if gap < first or medoids[c] == j:
                    first, second, labels[j] = gap, first, c
                else:
                    second = min(second, gap)
            total += first
            own = changes[labels[j]]
            for candidate in range(n):
                gap = row[candidate]
                closer = gap if gap < first else first
                shared[candidate] += closer - first
                own[candidate] += (gap if gap < second else second) - closer
        least, leaving, joining = -1e-12 * total, -1, -1
        for candidate in range(n):
            for c in range(k):
                if shared[candidate] + changes[c, candidate] < least:
                    least, leaving, joining = (
                        shared[candidate] + changes[c, candidate],
                        c,
                        candidate,
                    )
        if leaving < 0:
            return
        medoids[leaving] = joining


@kernel
def cut_tree(merges: np.ndarray, k: int, labels: np.ndarray) -> None:
    """The k groups that are left before the last k − 1 merges of a SciPy linkage."""
    n = len(labels)
    groups, count = np.zeros(2 * n - 1, np.int64), 1
    for step in range(n - 2, -1, -1):
        left, right = int(merges[step, 0]), int(merges[step, 1])
        groups[left] = groups[right] = groups[n + step]
        if count < k:
            groups[right] = count
            count += 1
    for i in range(n):
        labels[i] = groups[i]


@summing_kernel
def share_together(
    labels: np.ndarray, weights: np.ndarray, out: np.ndarray, part: int, parts: int
) -> None:
    """The weighted share of the runs holding two samples that put them together; 0 if none does.

    `labels` is (sample, run), and negative where a run lacks the sample.
    """
    n, runs = labels.shape
    present = np.empty(runs, np.float32)
    for i in range(part, n, parts):
        own = labels[i]
        for r in range(runs):
            present[r] = weights[r] if own[r] >= 0 else np.float32(0)
        for j in range(i + 1):
            other, together, both = labels[j], np.float32(0), np.float32(0)
            for r in range(runs):
                weight = present[r]
                together += weight if other[r] == own[r] else np.float32(0)
                both += weight if other[r] >= 0 else np.float32(0)
            out[i, j] = out[j, i] = np.float64(together) / np.float64(both) if both else 0.0
        out[i, i] = 1.0
