"""How much the subtypes depend on the view and on the settings."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.clustering.labels import labelled
from isn_dask.clustering.quality import contingency, table_ari, table_nmi
from isn_dask.clustering.spectrum import cluster_counts, spectral
from isn_dask.errors import InputError
from isn_dask.fusion.affinities import affinity
from isn_dask.fusion.diffusion import snf
from isn_dask.fusion.options import neighbor_count
from isn_dask.options import positive
from isn_dask.patients.joining import Roster, Views, by_sample, named, shared_samples
from isn_dask.patients.squares import checked_square, join_matrices
from isn_dask.schema import SAMPLE, square


@dataclass(frozen=True)
class Stability:
    """The result of `stability`.

    `table` has a row for each setting: `neighbors`, `sigma`, the `ari` and `nmi` of its labels with
    `labels`, and `eigengap_clusters`, the number that the eigengap would choose there. `samples` is
    the share of the settings in which each sample stays with most of its subtype. `partitions` has
    each setting's labels, in a column named by its row in `table`.
    """

    table: pd.DataFrame
    labels: pd.Series = field(repr=False)
    samples: pd.Series = field(repr=False)
    partitions: pd.DataFrame = field(repr=False)


def concordance(
    networks: Views, *, n_clusters: int | None = None, start: str = "best"
) -> pd.DataFrame:
    """The NMI between the `spectral` clusterings of each two networks, such as views and fusion.

    Without `n_clusters`, all get the number that the eigengap chooses for the first.
    """
    cohort, views = join_matrices(networks)
    codes = []
    for view in views.values():
        shared = cohort.square(cohort.matrix(view))
        n_clusters = _eigengap(shared) if n_clusters is None else n_clusters
        codes.append(spectral(shared, n_clusters=n_clusters, start=start).to_numpy())
    scores = [[table_nmi(contingency(first, second)) for second in codes] for first in codes]
    table = pd.DataFrame(scores, list(views), list(views))
    table.attrs["n_clusters"] = n_clusters
    return table


def stability(
    distances: Views,
    labels: Any = None,
    *,
    n_clusters: int | None = None,
    neighbors: Iterable[int] | None = None,
    sigma: Iterable[float] = (0.3, 0.5, 0.8),
    fuse: Callable[..., xr.DataArray] = snf,
    cluster: Callable[..., Any] = spectral,
) -> Stability:
    """Redo `affinity`, fusion and clustering for every pair of `neighbors` and `sigma`.

    `distances` holds each view's distance matrix. `neighbors` defaults to a half, one and one and a
    half times the usual number. Each result is compared with `labels`, by default those of the
    usual settings, and has as many clusters unless `n_clusters` is given.

    The steps are `fuse(affinities, neighbors=...)`, skipped for one view, and
    `cluster(network, n_clusters=...)`; use `functools.partial` to give them other options.
    """
    views = {name: checked_square(view, name) for name, view in named(distances).items()}
    ids = {name: view.indexes[SAMPLE] for name, view in views.items()}
    if labels is not None:
        labels = by_sample(labels, "labels", next(iter(ids.values()))).dropna()
        ids["the labels"] = labels.index
    cohort = Roster(shared_samples(ids))
    usual = neighbor_count(None, len(cohort))
    if neighbors is None:
        neighbors = {min(max(2, usual * halves // 2), len(cohort) - 1) for halves in (1, 2, 3)}
    counts = sorted({neighbor_count(k, len(cohort), least=2) for k in _listed(neighbors)})
    widths = sorted({positive("sigma", width) for width in _listed(sigma)})
    apart = [square(cohort.matrix(view), cohort.sorted_ids) for view in views.values()]

    def run(count: int, width: float, k: int | None) -> tuple[np.ndarray, int]:
        affinities = [affinity(view, neighbors=count, sigma=width) for view in apart]
        network = fuse(affinities, neighbors=count) if len(apart) > 1 else affinities[0]
        result = cluster(network, n_clusters=k)
        own = result if isinstance(result, pd.Series) else result.labels
        return pd.factorize(own.reindex(cohort.sorted_ids))[0], _eigengap(network)

    if labels is None:
        labels = labelled(cohort, run(usual, 0.5, n_clusters)[0])
    reference = pd.factorize(labels.reindex(cohort.sorted_ids))[0]
    k = int(reference.max()) + 1 if n_clusters is None else n_clusters
    rows, partitions, stays = [], [], []
    for count, width in product(counts, widths):
        groups, suggested = run(count, width, k)
        table = contingency(reference, groups)
        rows.append((count, width, table_ari(table), table_nmi(table), suggested))
        partitions.append(labelled(cohort, groups).to_numpy())
        stays.append(groups == table.argmax(axis=1)[reference])
    return Stability(
        table=pd.DataFrame(rows, columns=["neighbors", "sigma", "ari", "nmi", "eigengap_clusters"]),
        labels=labels.loc[cohort.ids],
        samples=cohort.series(np.mean(stays, axis=0), "stability"),
        partitions=pd.DataFrame(np.transpose(partitions), cohort.ids),
    )


def _eigengap(network: xr.DataArray) -> int:
    return cluster_counts(network).attrs["best"]["eigengap"][0]


def _listed(values: Any) -> list[Any]:
    if not (listed := list(values) if isinstance(values, Iterable) else [values]):
        raise InputError("`neighbors` and `sigma` each need at least one value to try.")
    return listed
