"""Markov clustering (van Dongen 2000): let random walks pool until they stop crossing."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, diags_array
from scipy.sparse.csgraph import connected_components

from isn_dask.blocks.execute import one_blas_thread
from isn_dask.blocks.threads import in_threads
from isn_dask.clustering.labels import cluster_count, labelled
from isn_dask.errors import InputError
from isn_dask.fusion.graphs import neighbor_graph, reciprocal
from isn_dask.fusion.options import neighbor_count
from isn_dask.kernels import markov
from isn_dask.notes import counted, note
from isn_dask.options import at_least, checked, fraction, positive
from isn_dask.patients.squares import one_network, symmetrize
from isn_dask.schema import Table

_INFLATIONS = (1.05, 12.0)  # the range searched for a given number of clusters
_BAND = 128


def _above_one(name: str, value: float) -> float:
    if positive(name, value) <= 1:
        raise InputError(f"`{name}` must be above 1, but is {value!r}. Try 1.4 to 4.")
    return value


@checked(inflation=_above_one, expansion=at_least(2), prune=partial(fraction, one=False))
def mcl(
    network: Table,
    *,
    n_clusters: int | None = None,
    neighbors: int | None = None,
    inflation: float = 2.0,
    expansion: int = 2,
    prune: float = 1e-3,
    iterations: int = 100,
) -> pd.Series:
    """MCL on the graph that links each sample to its `neighbors` most similar others.

    Each sample gets a loop as heavy as its heaviest link. A round raises the walk's matrix to the
    power `expansion` and its entries to the power `inflation`, and drops those below `prune` times
    the largest from the same sample. Clusters are the samples that flow to the same place.

    A higher `inflation` gives more clusters. With `n_clusters`, it is searched for instead;
    `attrs["inflation"]` holds the value used.
    """
    cohort, values = one_network(network)
    count = neighbor_count(neighbors, len(cohort))
    graph = neighbor_graph(symmetrize(values), count, mutual=False)
    del values
    heaviest = graph.max(axis=1).toarray().ravel()
    graph = graph + diags_array(np.where(reciprocal(heaviest) > 0, heaviest, 1))
    walk = csr_array(diags_array(1 / graph.sum(axis=1)) @ graph)
    walk.indices, walk.indptr = walk.indices.astype(np.int64), walk.indptr.astype(np.int64)
    tried = {inflation: _flow(walk, inflation, expansion, prune, iterations)}
    if n_clusters is not None:
        wanted, (low, high) = cluster_count(n_clusters, len(cohort)), _INFLATIONS
        while (found := tried[inflation][0].max() + 1) != wanted and len(tried) < 12:
            low, high = (inflation, high) if found < wanted else (low, inflation)
            inflation = 1 + float(np.sqrt((low - 1) * (high - 1)))
            tried[inflation] = _flow(walk, inflation, expansion, prune, iterations)
        inflation = min(tried, key=lambda value: abs(tried[value][0].max() + 1 - wanted))
        if (found := tried[inflation][0].max() + 1) != wanted:
            note(f"No inflation that MCL tried gives {wanted} clusters; the nearest is {found}.")
    groups, converged = tried[inflation]
    if not converged:
        note(f"MCL had not converged after {counted(iterations, 'iteration')}.")
    return labelled(cohort, groups, method="mcl", neighbors=count, inflation=float(inflation))


def _flow(
    walk: csr_array, inflation: float, expansion: int, prune: float, rounds: int
) -> tuple[np.ndarray, bool]:
    """Each sample's cluster, and whether the flow settled. Rows of `walk` sum to 1."""
    converged = False
    for _ in range(rounds):
        previous, walk = walk, _round(walk, float(inflation), expansion, prune)
        converged = abs(walk.nnz - previous.nnz) <= walk.shape[0] and _settled(walk, previous)
        if converged:
            break
    # Overlapping clusters merge; a remnant of flow that is still dying out is no overlap.
    return connected_components(walk > 1e-6, directed=False)[1], converged


def _settled(walk: csr_array, previous: csr_array) -> bool:
    return bool((abs(walk - previous) - 1e-5 * walk).max() <= 1e-8)


def _round(walk: csr_array, inflation: float, expansion: int, prune: float) -> csr_array:
    """Expand and inflate a band of rows at a time, so the unpruned product is never held."""
    n, left = walk.shape[0], walk
    for _ in range(expansion - 2):
        left = left @ walk
    # Flow soon ends in few samples. While it is spread widely over those, BLAS is quicker.
    live = np.flatnonzero(np.bincount(walk.indices, minlength=n))
    sparse_work = np.diff(walk.indptr)[left.indices].sum(dtype=np.float64)
    block = walk[live][:, live].toarray() if 25 * sparse_work > n * len(live) ** 2 else None
    targets = np.arange(n) if block is None else live
    counts, pieces = np.zeros(n + 1, np.int64), {}

    def fill(part: int, parts: int) -> None:
        columns = np.empty(_BAND * n, np.int32)
        for top in range(part * _BAND, n, parts * _BAND):
            if block is None:
                band = np.zeros((min(_BAND, n - top), n))
                markov.expand(_arrays(left), _arrays(walk), top, band)
            else:
                band = left[top : top + _BAND].toarray()[:, live] @ block
            used = markov.inflate(
                band, band.max(axis=1), inflation, prune, counts[top + 1 :], columns
            )
            pieces[top] = band.ravel()[:used].copy(), targets[columns[:used]]

    with one_blas_thread():
        in_threads(fill, entries=n * n)
    values, columns = map(
        np.concatenate, zip(*(pieces[top] for top in sorted(pieces)), strict=True)
    )
    return csr_array((values, columns, counts.cumsum()), shape=(n, n))


def _arrays(matrix: csr_array) -> tuple[np.ndarray, ...]:
    return matrix.indptr, matrix.indices, matrix.data
