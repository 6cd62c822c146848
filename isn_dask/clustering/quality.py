"""How well labels fit a network, and how well two sets of labels agree.

scikit-learn has both agreement scores, but importing it takes longer than a default job runs.
"""

from typing import Any

import numpy as np
import pandas as pd

from isn_dask.clustering.labels import indicators
from isn_dask.fusion.graphs import reciprocal
from isn_dask.patients.joining import Roster, by_sample, join_values, shared_samples
from isn_dask.patients.squares import checked_network, symmetrize
from isn_dask.schema import SAMPLE, Table


def nmi(first: Any, second: Any) -> float:
    """Normalised mutual information I(a; b)/√(H(a)·H(b)) of two labellings, joined by id.

    As in SNFtool, it is 0 if either has a single group.
    """
    return table_nmi(_joined_table(first, second))


def ari(first: Any, second: Any) -> float:
    """The adjusted Rand index of two labellings, joined by id: 1 if equal, about 0 by chance."""
    return table_ari(_joined_table(first, second))


def silhouette(network: Table, labels: Any) -> pd.Series:
    """Each sample's silhouette width in an affinity matrix, from −1 to 1.

    A is the symmetrised network without its diagonal, with rows scaled to sum 1. With a the mean
    of column i over the rest of i's group and b the largest such mean over another group, the
    width is (a − b)/max(a, b), as in CancerSubtypes. It is 0 for a group of one, and for everyone
    if there is one group.
    """
    matrix = checked_network(network)
    ids = matrix.indexes[SAMPLE]
    known = by_sample(labels, "labels", ids).dropna()
    cohort = Roster(shared_samples({"the network": ids, "the labels": known.index}))
    codes = pd.factorize(known.reindex(cohort.sorted_ids))[0]
    values = symmetrize(cohort.matrix(matrix))
    np.fill_diagonal(values, 0)
    members = indicators(codes)
    others = members.sum(axis=0) - members
    means = values @ (members * reciprocal(values.sum(axis=1, keepdims=True))) * reciprocal(others)
    own, nearest = (means * members).sum(axis=1), (means * (1 - members)).max(axis=1)
    return cohort.series(_widths(own, nearest, codes), "silhouette")


def point_silhouettes(points: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Silhouette widths by root-mean-square distances, which need no pair of points visited."""
    members = indicators(codes)
    sizes, squares = members.sum(axis=0), (points**2).sum(axis=1)
    sums = sizes * squares[:, None] + squares @ members - 2 * points @ (points.T @ members)
    means = np.sqrt(sums.clip(0) * reciprocal(sizes - members))
    nearest = np.where(members, means.max(), means).min(axis=1)
    return _widths(nearest, (means * members).sum(axis=1), codes)


def _widths(larger: np.ndarray, smaller: np.ndarray, codes: np.ndarray) -> np.ndarray:
    defined = (np.bincount(codes)[codes] > 1) & (codes.max() > 0)
    return np.where(defined, (larger - smaller) * reciprocal(np.maximum(larger, smaller)), 0.0)


def rank_share(values: Any, codes: np.ndarray) -> float:
    """The share of the variance of the values' ranks that lies between the groups."""
    ranks = pd.Series(values).rank()
    return float(ranks.groupby(codes).transform("mean").var() / (ranks.var() or np.inf))


def contingency(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """How many samples have each pair of codes."""
    rows, columns = int(first.max()) + 1, int(second.max()) + 1
    cells = first.astype(np.int64) * columns + second
    return np.bincount(cells, minlength=rows * columns).reshape(rows, columns)


def table_nmi(table: np.ndarray) -> float:
    """`nmi` from a contingency table."""
    rows, columns, joint = (_entropy(c) for c in (table.sum(axis=1), table.sum(axis=0), table))
    if rows == 0 or columns == 0:
        return 0.0
    return float(np.clip((rows + columns - joint) / np.sqrt(rows * columns), 0, 1))


def table_ari(table: np.ndarray) -> float:
    """`ari` from a contingency table."""
    both, rows, columns, pairs = (
        int(np.sum(counts * (counts - 1) // 2))
        for counts in (table, table.sum(axis=1), table.sum(axis=0), table.sum())
    )
    if both == rows == columns:
        return 1.0
    chance = rows * columns / pairs
    return (both - chance) / ((rows + columns) / 2 - chance)


def _entropy(counts: np.ndarray) -> float:
    shares = np.sort(counts[counts > 0]) / counts.sum()
    return float(-(shares * np.log(shares)).sum())


def _joined_table(first: Any, second: Any) -> np.ndarray:
    both = join_values(first=first, second=second)
    return contingency(pd.factorize(both["first"])[0], pd.factorize(both["second"])[0])
