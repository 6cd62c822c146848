"""Cluster labels as users get them, and the numbers of clusters that a method may try."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from isn_dask.errors import InputError
from isn_dask.notes import counted, note
from isn_dask.options import cluster_numbers, whole_number
from isn_dask.patients.joining import Roster

SUBTYPE = "subtype"


def numbered(groups: np.ndarray) -> np.ndarray:
    """Groups renumbered from 1 by falling size, and by their first member on a tie."""
    _, first, codes, sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    return np.lexsort((first, -sizes)).argsort()[codes] + 1


def labelled(
    cohort: Roster, groups: np.ndarray, *, wanted: int | None = None, **attrs: Any
) -> pd.Series:
    """Groups in the cohort's working order as a Series; fewer than `wanted` are reported."""
    labels = cohort.series(numbered(groups), SUBTYPE)
    found = int(labels.max())
    if wanted is not None and found < wanted:
        note(f"Clustering into {wanted} groups left some empty: there are {found}.")
    labels.attrs = {**attrs, "n_clusters": found}
    return labels


def cluster_count(n_clusters: int, n_samples: int) -> int:
    """`n_clusters`, if that many can be made."""
    if whole_number("n_clusters", n_clusters, least=1) > n_samples:
        raise InputError(
            f"Cannot make {n_clusters:,} clusters of {counted(n_samples, 'sample')}. Ask for "
            "fewer, or leave `n_clusters` unset."
        )
    return int(n_clusters)


def candidate_counts(candidates: Iterable[int], n_samples: int) -> list[int]:
    """The candidate numbers of clusters that are below the number of samples, ascending."""
    asked = cluster_numbers("candidates", candidates)
    possible = [count for count in asked if count < n_samples]
    if not possible:
        raise InputError(
            f"`candidates` needs a number of clusters below the {n_samples:,} samples being "
            f"clustered, but is {asked}."
        )
    return possible


def indicators(codes: np.ndarray) -> np.ndarray:
    """The one-hot matrix of codes that start at 0."""
    return (codes[:, None] == np.arange(codes.max() + 1)).astype(np.float64)
