"""PINS (Nguyen et al. 2017): prefer the partition that added noise disturbs least."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from isn_dask.clustering.labels import candidate_counts, cluster_count, labelled
from isn_dask.clustering.partitioners import LINKAGES, cuts, from_distances, kmeans
from isn_dask.clustering.quality import contingency
from isn_dask.clustering.resampling import connectivity, repeat
from isn_dask.clustering.scaling import coordinates
from isn_dask.clustering.spectrum import CANDIDATES
from isn_dask.comparison.distances import distances
from isn_dask.options import among, at_least, checked, fraction, switch
from isn_dask.patients.joining import Roster, Views, is_several
from isn_dask.patients.tables import complete_values, join_views, principal_scores, standardized
from isn_dask.schema import Table, is_networks, weights_of

ALGORITHMS = ("kmeans", "pam", *LINKAGES)
_COMPONENTS = 200
_LEAST_TO_SPLIT = 31


@dataclass(frozen=True)
class Pins:
    """The result of `pins`.

    `labels` are the final subtypes and `groups` those before any was split. `views` has each view's
    own labels, and `auc` its stability (1 at best) for each number of clusters. `agreement` is the
    share of pairs that all views keep together or all keep apart.
    """

    labels: pd.Series
    groups: pd.Series = field(repr=False)
    views: pd.DataFrame = field(repr=False)
    auc: pd.DataFrame
    agreement: float


@dataclass(frozen=True)
class _View:
    """One view's most stable partition, and the perturbed runs with that many clusters."""

    labels: np.ndarray
    auc: dict[int, float]
    runs: np.ndarray
    weights: np.ndarray


@checked(
    algorithm=among(ALGORITHMS), perturbations=at_least(1), standardize=switch, agreement=fraction
)
def pins(
    views: Views | Table,
    *,
    n_clusters: int | None = None,
    candidates: Iterable[int] = CANDIDATES,
    algorithm: str = "kmeans",
    perturbations: int = 100,
    standardize: bool = False,
    agreement: float = 0.5,
    seed: int = 0,
) -> Pins:
    """Perturbation clustering of one table or networks Dataset, or of a list or dict of them.

    A view's first 200 principal components are clustered by `algorithm` ("kmeans", "pam" or a
    linkage), then again `perturbations` times with noise as large as its median feature's standard
    deviation. The number among `candidates` whose pairs change least is kept. `standardize` applies
    to tables; networks are placed by their default distances.

    With several views, if they agree on at least the share `agreement` of the pairs, the samples
    that all keep together are grouped; otherwise the partition of the mean connectivity that agrees
    best with them is taken. Groups of more than 30 are then split once if the views agree within
    them, or in the second case if the group sizes are very uneven. With `n_clusters`, that many
    groups are made and none is split.
    """
    cohort, tables = join_views(views if is_several(views) else [views])
    counts = candidate_counts(candidates, len(cohort))
    if n_clusters is not None:
        n_clusters = cluster_count(n_clusters, len(cohort))
        counts = [n_clusters] if len(tables) == 1 else counts
    placings = [_placing(view, cohort, name, standardize) for name, view in tables.items()]

    def each_view(members: np.ndarray) -> list[_View]:
        possible = [k for k in counts if k < len(members)] or counts
        return [_stablest(*p(members), possible, algorithm, perturbations, seed) for p in placings]

    own = each_view(np.arange(len(cohort)))
    level = _agreement([view.labels for view in own])
    agreed = level >= agreement
    if len(own) == 1:
        groups = own[0].labels
    elif agreed:
        groups = _strong_groups(own, n_clusters)
    else:
        groups = _closest_groups(own, counts[-1], n_clusters)
    subtypes, sizes = groups.astype(np.int64), np.bincount(groups)
    if len(own) > 1 and n_clusters is None and (agreed or _evenness(sizes) < 0.5):
        for group in np.flatnonzero(sizes >= _LEAST_TO_SPLIT):
            members = np.flatnonzero(groups == group)
            inside = each_view(members)
            if not agreed or _agreement([view.labels for view in inside]) >= agreement:
                subtypes[members] = subtypes.max() + 1 + _strong_groups(inside, None)
    settings: dict[str, Any] = {"method": "pins", "algorithm": algorithm, "seed": seed}
    by_name = dict(zip(tables, own, strict=True))
    return Pins(
        labels=labelled(cohort, subtypes, wanted=n_clusters, **settings),
        groups=labelled(cohort, groups, **settings),
        views=pd.DataFrame({name: labelled(cohort, v.labels) for name, v in by_name.items()}),
        auc=pd.DataFrame({name: v.auc for name, v in by_name.items()}).rename_axis("n_clusters"),
        agreement=level,
    )


def _placing(
    view: Any, cohort: Roster, name: str, standardize: bool
) -> Callable[[np.ndarray], tuple[np.ndarray, float]]:
    """A function from some of the samples to their principal components and the noise to add."""
    if is_networks(view):
        apart, edges = cohort.matrix(distances(view)), weights_of(view).shape[1]

        def place_networks(members: np.ndarray) -> tuple[np.ndarray, float]:
            squares = apart[np.ix_(members, members)] ** 2
            variance = squares.sum() / (2 * len(members) * (len(members) - 1) * edges)
            return coordinates(-squares / 2, min(_COMPONENTS, len(members))), np.sqrt(variance)

        return place_networks
    values = complete_values(view, cohort, name)
    values = standardized(values) if standardize else values

    def place_values(members: np.ndarray) -> tuple[np.ndarray, float]:
        spreads = values[members].std(axis=0, ddof=1)
        # Where most features are constant their median would mean no noise, and no choice of k.
        varying = spreads[spreads > 1e-12 * spreads.max()]
        typical = spreads if 2 * len(varying) > len(spreads) or not len(varying) else varying
        return principal_scores(values[members])[:, :_COMPONENTS], float(np.median(typical))

    return place_values


def _stablest(
    points: np.ndarray, noise: float, counts: list[int], algorithm: str, times: int, seed: int
) -> _View:
    if not points.any():  # identical samples cannot be split
        runs = np.zeros((1, len(points)), np.int16)
        return _View(runs[0], dict.fromkeys(counts, np.nan), runs, np.ones(1))
    step = partial(_perturbed, points, noise, counts, algorithm)
    seconds = 1e-3 + 4e-8 * points.size * sum(counts)
    runs = np.stack(
        repeat(step, times, seed=seed, seconds_each=seconds, label="Perturbing"), axis=1
    )
    plain = _partition(points, counts, algorithm, np.random.default_rng([seed, times]), starts=200)
    auc, weights = {}, []
    for k, labels, perturbed in zip(counts, plain, runs, strict=True):
        kept = np.array([1 - _disagreements([labels, run]) / len(run) ** 2 for run in perturbed])
        # As in PINSPlus, a run counts as often as its score occurs, which favours the typical run.
        _, which, repeats = np.unique(kept, return_inverse=True, return_counts=True)
        weights.append(repeats[which])
        auc[k] = float(np.average(kept, weights=weights[-1]))
    best = int(np.argmax(np.round(list(auc.values()), 4)))
    return _View(plain[best], auc, runs[best], weights[best])


def _perturbed(
    points: np.ndarray, noise: float, counts: list[int], algorithm: str, rng: np.random.Generator
) -> np.ndarray:
    return _partition(points + rng.normal(0, noise, points.shape), counts, algorithm, rng)


def _partition(
    points: np.ndarray,
    counts: list[int],
    algorithm: str,
    rng: np.random.Generator,
    starts: int = 20,
) -> np.ndarray:
    if algorithm == "kmeans":
        return kmeans(points, counts, rng, starts=starts)
    from scipy.spatial.distance import pdist, squareform

    return from_distances(squareform(pdist(points)), counts, algorithm)


def _profiles(partitions: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct combinations of labels, each sample's combination, and their sizes."""
    combined = np.column_stack(partitions)
    kinds, which, sizes = np.unique(combined, axis=0, return_inverse=True, return_counts=True)
    return kinds, which.ravel(), sizes


def _disagreements(partitions: Sequence[np.ndarray]) -> int:
    """The ordered pairs of samples that some partitions keep together and others apart."""
    if len(partitions) == 2:
        table = contingency(*partitions)
        return int((table.sum(0) ** 2).sum() + (table.sum(1) ** 2).sum() - 2 * (table**2).sum())
    kinds, _, sizes = _profiles(partitions)
    same = kinds[:, None] == kinds
    return int(sizes @ (same.any(axis=2) & ~same.all(axis=2)) @ sizes)


def _agreement(partitions: Sequence[np.ndarray]) -> float:
    n = len(partitions[0])
    return 1 - _disagreements(partitions) / (n * (n - 1))


def _strong_groups(views: list[_View], wanted: int | None) -> np.ndarray:
    """Complete linkage on the rows of the matrix of pairs that every view keeps together."""
    from scipy.cluster.hierarchy import linkage

    _, which, sizes = _profiles([view.labels for view in views])
    if len(sizes) == 1:
        return which
    # Samples with the same labels have equal rows, and other rows differ in both their blocks.
    tree = linkage(np.sqrt(sizes + sizes[:, None])[np.triu_indices(len(sizes), 1)], "complete")
    widest = np.diff(tree[:, 2], prepend=0)[::-1][:9].argmax() + 2
    return cuts(tree, [min(wanted or int(widest), len(sizes))])[0][which]


def _closest_groups(views: list[_View], most: int, wanted: int | None) -> np.ndarray:
    """The PAM or average-linkage partition of the mean connectivity that suits the views best."""
    own = [view.labels for view in views]

    def best(together: np.ndarray, algorithm: str, limit: int) -> tuple[float, np.ndarray]:
        counts = [wanted] if wanted else range(2, min(limit, len(together) - 1) + 1)
        tried = from_distances(1 - together, counts, algorithm)
        levels = [_agreement([*own, labels]) for labels in tried]
        return max(levels), tried[np.argmax(levels)]

    mean = connectivity(np.array(own))
    (by_pam, medoids), (by_tree, branches) = (best(mean, a, 2 * most) for a in ("pam", "average"))
    if by_pam == by_tree:
        noisy = np.mean([connectivity(view.runs, view.weights) for view in views], axis=0)
        by_pam, by_tree = best(noisy, "pam", most)[0] + 1e-3, best(noisy, "average", most)[0]
    return medoids if by_pam > by_tree else branches


def _evenness(sizes: np.ndarray) -> float:
    shares = sizes / sizes.sum()
    return float(-(shares * np.log(shares)).sum() / np.log(len(sizes)))
