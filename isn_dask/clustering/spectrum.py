"""Spectral clustering, and the number of clusters that a network's spectrum suggests."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from isn_dask.blocks.eigen import leading_eigenpairs, times
from isn_dask.blocks.execute import one_blas_thread
from isn_dask.clustering.labels import candidate_counts, cluster_count, labelled, numbered
from isn_dask.clustering.rotation import SNFTOOL_ROUNDS, discretize, spread_starts
from isn_dask.fusion.graphs import TINY, reachable, reciprocal, row_normalized
from isn_dask.notes import counted, note, some
from isn_dask.options import among, checked
from isn_dask.patients.joining import Roster, submatrix
from isn_dask.patients.squares import one_network, symmetrize
from isn_dask.schema import Table

CANDIDATES = range(2, 6)
LAPLACIANS = ("symmetric", "random_walk", "unnormalized")
CRITERIA = ("eigengap", "rotation", "nemo")
STARTS = ("best", "snftool")


@checked(criterion=among(CRITERIA), laplacian=among(LAPLACIANS), start=among(STARTS))
def spectral(
    network: Table,
    *,
    n_clusters: int | None = None,
    candidates: Iterable[int] = CANDIDATES,
    criterion: str = "eigengap",
    laplacian: str = "symmetric",
    start: str = "best",
) -> pd.Series:
    """Spectral clustering of an affinity matrix, with Yu and Shi's (2003) rotation into labels.

    Without `n_clusters`, the best of `candidates` by `criterion` is used: see `cluster_counts`.

    `laplacian` is "symmetric" (SNFtool's default) or "unnormalized", both of (W + Wᵀ)/2, or
    "random_walk", which keeps W's direction as the ANF package does.

    `start="best"` starts the rotation from every sample and keeps the closest fit, so the order of
    the samples does not matter. Past n·k = 50,000 it takes an even spread of them. "snftool" starts
    from the middle row alone, and gives SNFtool's and ANF's labels for the same order.

    With "best", a sample with next to no affinity to any other does not use up a cluster: it joins
    the nearest afterwards, and those with none at all form one extra group. Both are reported.

    >>> import isn_dask as isn
    >>> cohort = isn.simulate.cohort(30, 10)
    >>> table = cohort.tables["rna"].add(5 * cohort.subtypes, axis=0)
    >>> labels = isn.clustering.spectral(isn.fusion.affinity(isn.distances(table)))
    >>> isn.clustering.ari(labels, cohort.subtypes)
    1.0
    """
    cohort, values = one_network(network)
    if n_clusters is not None:
        n_clusters = cluster_count(n_clusters, len(cohort))
    both_ways = symmetrize(values.copy() if laplacian == "random_walk" else values)
    if start == "snftool":
        k = n_clusters or best_count(both_ways, candidates, criterion)
        groups = rotated(embedding(values, k, laplacian, real_parts=True), cohort, start)
    else:
        core = _attached(both_ways, n_clusters or 2)
        links = both_ways[np.ix_(~core, core)]
        if not core.all():
            both_ways, values = (submatrix(m, np.flatnonzero(core)) for m in (both_ways, values))
        k = n_clusters or best_count(both_ways, candidates, criterion)
        inner = _parts(both_ways, k)
        if inner is None:
            inner = discretize(embedding(values, k, laplacian), spread_starts(len(values), k))
        groups = _with_outliers(inner, links, core, cohort)
    return labelled(cohort, groups, wanted=k, method="spectral", laplacian=laplacian, start=start)


def cluster_counts(network: Table, *, candidates: Iterable[int] = CANDIDATES) -> pd.DataFrame:
    """How well each number of clusters k suits a network: one row per candidate.

    With λ₁ ≤ λ₂ ≤ … the eigenvalues of the normalised Laplacian of W without its diagonal:

    - `eigenvalue`: λ_k.
    - `eigengap`: λ_{k+1} − λ_k. Larger is better.
    - `rotation`: SNFtool's rotation cost, n·(1 − λ_{k+1})/(1 − λ_k). Smaller is better.
    - `nemo`: k·(λ_{k+1} − λ_k), NEMO's rule. Larger is better.

    `attrs["best"]` maps each criterion to the candidates from best to worst.
    """
    return _count_table(symmetrize(one_network(network)[1]), candidates)


def best_count(
    values: np.ndarray, candidates: Iterable[int] = CANDIDATES, criterion: str = "eigengap"
) -> int:
    """The number of clusters that `criterion` picks for a plain symmetric array."""
    return _count_table(values, candidates).attrs["best"][criterion][0]


def embedding(
    values: np.ndarray, k: int, laplacian: str = "symmetric", *, real_parts: bool = False
) -> np.ndarray:
    """The eigenvectors of the k smallest eigenvalues of a plain array's Laplacian, as columns."""
    if laplacian == "random_walk":
        with one_blas_thread():
            return _walk_vectors(row_normalized(values), k, real_parts)
    if laplacian == "symmetric":
        return normalized_eigenpairs(values, k, tolerance=1e-9)[1]
    degrees = values.sum(axis=1)
    return leading_eigenpairs(lambda rows: times(rows, values) - rows * degrees, len(values), k)[1]


def normalized_eigenpairs(
    values: np.ndarray, count: int, *, tolerance: float, guess: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """`leading_eigenpairs` of Δ^(−½)·W·Δ^(−½), for a symmetric W with row sums Δ."""
    scale = np.sqrt(reciprocal(values.sum(axis=1)))

    def multiply(rows: np.ndarray) -> np.ndarray:
        return times(rows * scale, values) * scale

    return leading_eigenpairs(multiply, len(scale), count, tolerance=tolerance, guess=guess)


def rotated(vectors: np.ndarray, cohort: Roster, start: str, most: int | None = None) -> np.ndarray:
    """Groups from an embedding in the cohort's working order, from at most `most` starts."""
    if start == "best":
        return discretize(vectors, spread_starts(len(cohort), vectors.shape[1], most))
    middle = np.array([round(len(cohort) / 2) - 1])
    return discretize(vectors[cohort.ranks], middle, SNFTOOL_ROUNDS)[cohort.ranks.argsort()]


def _attached(values: np.ndarray, k: int) -> np.ndarray:
    """All but the few samples whose affinity is nearly all to themselves."""
    own = values.diagonal()
    core = values.sum(axis=1) - own > np.maximum(1e-3 * own, TINY)
    return core if core.sum() > max(k, len(core) / 2) else np.ones(len(core), bool)


def _with_outliers(
    inner: np.ndarray, links: np.ndarray, core: np.ndarray, cohort: Roster
) -> np.ndarray:
    groups, unlinked = np.zeros(len(core), np.int64), links.max(axis=1) <= TINY
    groups[core], groups[~core] = inner, np.where(unlinked, -1, inner[links.argmax(axis=1)])
    outliers = cohort.sorted_ids[~core]
    for ids, fate in (
        (outliers[~unlinked], "next to no affinity to any other in the nearest cluster"),
        (outliers[unlinked], "no affinity to any other in an extra group"),
    ):
        if len(ids):
            note(f"Put {counted(len(ids), 'sample')} with {fate}: {some(ids)}.")
    return groups


def _parts(values: np.ndarray, k: int) -> np.ndarray | None:
    """Groups for a network in more than k pieces, where the eigenvectors would be arbitrary."""
    parts, count = np.full(len(values), -1), 0
    while (left := np.flatnonzero(parts < 0)).size:
        parts[reachable(values, np.arange(len(values)) == left[0])] = count
        count += 1
    if count <= k or k == 1:
        return None
    note(
        f"The network falls into {count:,} unconnected parts, so the {count - k + 1:,} smallest "
        f"were made one cluster. Ask for more than {k} clusters, or use more neighbours."
    )
    return np.minimum(numbered(parts), k) - 1


def _count_table(values: np.ndarray, candidates: Iterable[int]) -> pd.DataFrame:
    counts = np.array(candidate_counts(candidates, len(values)))
    own = values.diagonal().copy()
    np.fill_diagonal(values, 0)
    # An eigenvalue's error is about the square of its vector's.
    leading = normalized_eigenpairs(values, counts[-1] + 1, tolerance=1e-6)[0].round(12)
    np.fill_diagonal(values, own)
    this, following = leading[counts - 1], leading[counts]
    gaps = this - following
    # The ratio means nothing once λ_k reaches 1, as it does in tiny cohorts.
    cost = np.divide(len(values) * following, this, out=np.full(len(this), np.inf), where=this > 0)
    table = pd.DataFrame(
        {"eigenvalue": 1 - this, "eigengap": gaps, "rotation": cost, "nemo": counts * gaps},
        pd.Index(counts, name="n_clusters"),
    )
    losses = {"eigengap": -gaps, "rotation": cost, "nemo": -counts * gaps}
    table.attrs["best"] = {
        name: counts[loss.argsort(kind="stable")].tolist() for name, loss in losses.items()
    }
    return table


def _walk_vectors(walk: np.ndarray, k: int, real_parts: bool) -> np.ndarray:
    from scipy.sparse.linalg import eigs

    if len(walk) <= max(100, 4 * k):
        values, vectors = np.linalg.eig(walk)
    else:
        values, vectors = eigs(
            walk, k + 1, which="LR", v0=np.random.default_rng(0).random(len(walk))
        )
    nearest = np.abs(1 - values).argsort(kind="stable")[:k]
    values, vectors = values[nearest], vectors[:, nearest]
    largest = vectors[np.abs(vectors).argmax(axis=0), np.arange(k)]
    vectors = vectors * (np.abs(largest) / largest)  # LAPACK's choice of phase, for ARPACK too
    if real_parts:
        return vectors.real
    # A conjugate pair spans a plane, of which ANF's real parts give one line twice.
    chosen = np.where(values.imag < 0, vectors.imag, vectors.real)
    return chosen / np.linalg.norm(chosen, axis=0)
