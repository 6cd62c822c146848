"""Consensus clustering (Monti et al. 2003): keep what survives reclustering random subsets."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.clustering.labels import candidate_counts, cluster_count, labelled
from isn_dask.clustering.partitioners import LINKAGES, from_distances
from isn_dask.clustering.resampling import connectivity, repeat
from isn_dask.clustering.rotation import SNFTOOL_ROUNDS, discretize, spread_starts
from isn_dask.clustering.spectrum import normalized_eigenpairs
from isn_dask.errors import InputError
from isn_dask.notes import counted, note, some
from isn_dask.options import among, at_least, checked, fraction
from isn_dask.patients.joining import Roster, submatrix
from isn_dask.patients.squares import one_distance_matrix, one_network, symmetrize
from isn_dask.patients.tables import complete_values, join_views
from isn_dask.schema import Table

CANDIDATES = range(2, 11)
ALGORITHMS = (*LINKAGES, "pam")
_SHARE = partial(fraction, zero=False)

_Clusterer = Callable[[np.ndarray, list[int], np.random.Generator], np.ndarray]


@dataclass(frozen=True)
class Consensus:
    """The result of `consensus` and `snf_cc`.

    `labels` are for the number of clusters that was asked for, or else for that with the least PAC
    (the largest such number on a tie). For every number tried, `partitions` has a column of labels,
    `cdf` a column with the distribution of the pairs' consensus at 0, 0.01 … 1, and `table` a row:
    `area` under that curve, its relative growth `delta_area`, and `pac`, the share of pairs whose
    consensus is strictly between 0.1 and 0.9.
    """

    labels: pd.Series
    table: pd.DataFrame
    cdf: pd.DataFrame = field(repr=False)
    partitions: pd.DataFrame = field(repr=False)
    _cohort: Roster = field(repr=False)
    _runs: dict[int, np.ndarray] = field(repr=False)

    def matrix(self, n_clusters: int | None = None) -> xr.DataArray:
        """For each pair, the share of the resamples holding both that put them together."""
        k = self.labels.attrs["n_clusters"] if n_clusters is None else n_clusters
        if k not in self._runs:
            raise InputError(f"{k} clusters were not tried. Choose from {list(self._runs)}.")
        return self._cohort.square(connectivity(self._runs[k]), n_clusters=k)


@checked(
    given=among(("affinities", "distances", "values")),
    algorithm=among(ALGORITHMS),
    resamples=at_least(1),
    fraction=_SHARE,
    feature_fraction=_SHARE,
)
def consensus(
    data: Table,
    *,
    n_clusters: int | None = None,
    given: str = "affinities",
    candidates: Iterable[int] = CANDIDATES,
    algorithm: str = "average",
    resamples: int = 500,
    fraction: float = 0.8,
    feature_fraction: float = 1.0,
    seed: int = 0,
) -> Consensus:
    """Cluster `resamples` random subsets of the samples, then cluster how often pairs co-occur.

    `given` says what `data` is: "affinities", such as a fused network (the largest affinity between
    two samples, minus theirs, is the distance); "distances"; or "values", a samples × features
    table compared by 1 − Pearson's r, as in ConsensusClusterPlus. Each subset has `fraction` of the
    samples, and for values `feature_fraction` of the features. `algorithm` is "average",
    "complete" or "ward" linkage, or "pam". It is run for all `candidates`, and for `n_clusters`.
    """
    if feature_fraction < 1 and given != "values":
        raise InputError('Resampling features needs a table of them, and given="values".')
    if given == "values":
        cohort, tables = join_views({"the table": data})
        values = complete_values(tables["the table"], cohort, "the table")
        if (flat := np.ptp(values, axis=1) == 0).any():
            raise InputError(
                f"The values of {some(cohort.sorted_ids[flat])} do not vary, so they have no "
                'correlation. Use more features, or pass given="distances".'
            )
    else:
        cohort, values = one_distance_matrix(data) if given == "distances" else one_network(data)
    if feature_fraction < 1:
        features = max(2, int(feature_fraction * values.shape[1]))
        cluster = partial(_by_some_features, values, features, algorithm)
    else:
        if given != "distances":
            values = _pearson_distances(values) if given == "values" else _reversed(values)
        cluster = partial(_by_distance, values, algorithm)
    counts = _counts(candidates, n_clusters, len(cohort), fraction)
    settings = {"method": "consensus", "algorithm": algorithm}
    return _monti(cohort, cluster, counts, n_clusters, resamples, fraction, seed, settings)


@checked(resamples=at_least(1), fraction=_SHARE)
def snf_cc(
    network: Table,
    *,
    n_clusters: int | None = None,
    candidates: Iterable[int] = CANDIDATES,
    resamples: int = 500,
    fraction: float = 0.8,
    seed: int = 0,
) -> Consensus:
    """SNF-CC (Xu et al. 2017): `consensus` of spectral clusterings of a fused `network`'s subsets.

    The diagonal is ignored. One set of eigenvectors a subset serves every number of clusters.
    """
    cohort, values = one_network(network)
    np.fill_diagonal(symmetrize(values), 0)
    counts = _counts(candidates, n_clusters, len(cohort), fraction)
    whole = normalized_eigenpairs(values, counts[-1], tolerance=1e-3)[1]
    cluster = partial(_by_spectrum, values, whole)
    settings = {"method": "snf_cc"}
    return _monti(cohort, cluster, counts, n_clusters, resamples, fraction, seed, settings)


def _subset_size(n: int, fraction: float) -> int:
    return int(fraction * n + 1e-9)


def _counts(candidates: Iterable[int], wanted: int | None, n: int, fraction: float) -> list[int]:
    size = _subset_size(n, fraction)
    if wanted is None:
        # With pairs or single samples as groups, every subset agrees and PAC means nothing.
        counts = candidate_counts(candidates, size)
        return [k for k in counts if 2 * k <= size] or counts[:1]
    return sorted({*candidate_counts(candidates, size), cluster_count(wanted, size)})


def _monti(
    cohort: Roster,
    cluster: _Clusterer,
    counts: list[int],
    wanted: int | None,
    resamples: int,
    fraction: float,
    seed: int,
    settings: dict[str, Any],
) -> Consensus:
    n, size = len(cohort), _subset_size(len(cohort), fraction)
    step = partial(_draw, cluster, counts, n, size)
    draws = repeat(step, resamples, seed=seed, seconds_each=2e-8 * size**2, label="Resampling")
    runs = dict(zip(counts, np.stack(draws, axis=1), strict=True))
    if len(unseen := cohort.sorted_ids[(runs[counts[0]] < 0).all(axis=0)]):
        note(f"No resample held {counted(len(unseen), 'sample')}: {some(unseen)}. Use more.")
    settings |= {"resamples": resamples, "fraction": fraction, "seed": seed}
    grid, below = np.arange(101) / 100, np.tri(n, k=-1, dtype=bool)
    labels, cdf, pac = {}, {}, []
    for k, own in runs.items():
        together = connectivity(own)
        pairs = np.sort(together[below])
        cdf[k] = pairs.searchsorted(grid, side="right") / len(pairs)
        pac.append((pairs.searchsorted(0.9) - pairs.searchsorted(0.1, side="right")) / len(pairs))
        groups = from_distances(np.subtract(1, together, out=together), [k], "average")[0]
        labels[k] = labelled(cohort, groups, **settings)
    area = np.array([curve[1:].mean() for curve in cdf.values()])
    growth = np.diff(area, prepend=0) / np.concatenate([[1], np.where(area > 0, area, 1)[:-1]])
    index = pd.Index(counts, name="n_clusters")
    table = pd.DataFrame({"area": area, "delta_area": growth, "pac": pac}, index)
    return Consensus(
        labels=labels[wanted or table["pac"].iloc[::-1].idxmin()],
        table=table,
        cdf=pd.DataFrame(cdf, pd.Index(grid, name="consensus")),
        partitions=pd.DataFrame({k: own.to_numpy() for k, own in labels.items()}, cohort.ids),
        _cohort=cohort,
        _runs=runs,
    )


def _draw(
    cluster: _Clusterer, counts: list[int], n: int, size: int, rng: np.random.Generator
) -> np.ndarray:
    chosen = np.sort(rng.permutation(n)[:size])
    labels = np.full((len(counts), n), -1, np.int16)
    labels[:, chosen] = cluster(chosen, counts, rng)
    return labels


def _by_distance(
    distances: np.ndarray,
    algorithm: str,
    chosen: np.ndarray,
    counts: list[int],
    rng: np.random.Generator,
) -> np.ndarray:
    return from_distances(submatrix(distances, chosen), counts, algorithm)


def _by_some_features(
    values: np.ndarray,
    features: int,
    algorithm: str,
    chosen: np.ndarray,
    counts: list[int],
    rng: np.random.Generator,
) -> np.ndarray:
    part = values[np.ix_(chosen, np.sort(rng.permutation(values.shape[1])[:features]))]
    return from_distances(_pearson_distances(part), counts, algorithm)


def _by_spectrum(
    network: np.ndarray,
    whole: np.ndarray,
    chosen: np.ndarray,
    counts: list[int],
    rng: np.random.Generator,
) -> np.ndarray:
    # Leaving samples out moves the vectors far more than this tolerance does.
    vectors = normalized_eigenpairs(
        submatrix(network, chosen), counts[-1], tolerance=1e-5, guess=whole[chosen]
    )[1]
    start = spread_starts(len(chosen), counts[-1], most=1)
    return np.array([discretize(vectors[:, :k], start, SNFTOOL_ROUNDS) for k in counts])


def _pearson_distances(values: np.ndarray) -> np.ndarray:
    rows = values - values.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    rows /= np.where(lengths > 0, lengths, 1)
    distances = (1 - rows @ rows.T).clip(min=0)
    np.fill_diagonal(distances, 0)
    return distances


def _reversed(network: np.ndarray) -> np.ndarray:
    np.fill_diagonal(symmetrize(network), 0)
    np.fill_diagonal(np.subtract(network.max(), network, out=network), 0)
    return network
