"""Judging k-means clusters of a latent space."""

import numpy as np

_MOST_SAMPLES = 5_000  # silhouettes are quadratic, so past this an even spread stands in


def mean_silhouette(points: np.ndarray, groups: np.ndarray) -> float:
    """The mean Euclidean silhouette width; NaN for one group, or for groups of one."""
    from sklearn.metrics import silhouette_score

    step = -(-len(points) // _MOST_SAMPLES)
    points, groups = points[::step], groups[::step]
    defined = 1 < len(np.unique(groups)) < len(groups)
    return float(silhouette_score(points, groups)) if defined else np.nan


def axes(count: int) -> list[str]:
    """Names for the columns of a latent space."""
    return [f"z{axis + 1}" for axis in range(count)]
