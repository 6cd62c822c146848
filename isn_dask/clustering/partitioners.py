"""Base clusterings of plain arrays. Each returns one row of codes for each number of clusters."""

from collections.abc import Sequence

import numpy as np

from isn_dask.kernels import partitions

LINKAGES = ("average", "complete", "ward")


def kmeans(
    points: np.ndarray, counts: Sequence[int], rng: np.random.Generator, *, starts: int = 20
) -> np.ndarray:
    """The best of `starts` runs of Hartigan's k-means, each from randomly chosen points."""
    points = np.ascontiguousarray(points, dtype=np.float64)
    labels = np.empty((len(counts), len(points)), np.int16)
    tries = np.empty((starts, len(points)), np.int16)
    for row, k in zip(labels, counts, strict=True):
        seeds = rng.random(tries.shape).argpartition(k - 1, axis=1)[:, :k].copy()
        seeds.sort(axis=1)
        losses = [partitions.hartigan(points, *run) for run in zip(seeds, tries, strict=True)]
        row[:] = tries[np.argmin(losses)]
    return labels


def from_distances(distances: np.ndarray, counts: Sequence[int], algorithm: str) -> np.ndarray:
    """PAM (Kaufman and Rousseeuw's BUILD and SWAP), or hierarchical clustering by that linkage."""
    if algorithm in LINKAGES:
        return cuts(merges(distances, algorithm), counts)
    labels = np.empty((len(counts), len(distances)), np.int16)
    greedy = np.empty(max(counts), np.int64)
    partitions.build_medoids(distances, greedy)
    for row, k in zip(labels, counts, strict=True):
        partitions.swap_medoids(distances, greedy[:k].copy(), row)
    return labels


def merges(distances: np.ndarray, linkage: str) -> np.ndarray:
    """SciPy's tree for a square distance matrix."""
    from scipy.cluster import hierarchy
    from scipy.spatial.distance import squareform

    return hierarchy.linkage(squareform(distances, checks=False), linkage)


def cuts(tree: np.ndarray, counts: Sequence[int]) -> np.ndarray:
    """Exactly k groups for each count. SciPy's `fcluster` gives fewer where heights are tied."""
    labels = np.empty((len(counts), len(tree) + 1), np.int16)
    for row, k in zip(labels, counts, strict=True):
        partitions.cut_tree(tree, k, row)
    return labels
