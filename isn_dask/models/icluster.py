"""iCluster: clusters of a sparse latent factor model of all the views."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import pairwise_distances_argmin
from sklearn.utils.validation import check_is_fitted

from isn_dask.blocks.execute import one_blas_thread
from isn_dask.clustering.labels import SUBTYPE, labelled
from isn_dask.clustering.partitioners import kmeans
from isn_dask.clustering.spectrum import CANDIDATES
from isn_dask.errors import InputError
from isn_dask.fusion.graphs import reciprocal
from isn_dask.models.base import Clusterer
from isn_dask.models.features import Features, by_view, joined_tables
from isn_dask.models.latent_clusters import axes, mean_silhouette
from isn_dask.notes import some
from isn_dask.options import fraction, one_of, whole_number
from isn_dask.patients.tables import principal_scores

_PENALTIES = (0.0, 0.25, 0.5, 1.0)  # in units of 1/√p, the size of a typical loading
_STARTS = 100
_TOLERANCE = 1e-3
_LEAST_NOISE = 1e-3  # of a feature's variance; the update alone can go below 0
_BAND = 2**22


class _Fit(NamedTuple):
    k: int
    penalty: Any
    pod: float
    groups: np.ndarray
    loadings: np.ndarray
    projection: np.ndarray


class ICluster(Clusterer):
    """iCluster (Shen et al. 2009), with the updates of its R package.

    With the centred views side by side, x = B·z + noise, where z has k − 1 dimensions and the
    loadings B have a lasso penalty. The clusters are k-means of z.

    Args:
        n_clusters: k. By default the best of `candidates` by `criterion`.
        criterion: "silhouette", the largest mean width in the latent space of the largest
            candidate; or "pod", the authors' least proportion of deviance, which favours k = 2.
        penalty: The lasso threshold on loadings of unit length, or one for each view by name. By
            default the least POD decides among 0, ¼, ½ and 1 times 1/√features.
        iterations: The most rounds of updates.
        standardize: Whether features are z-scored, or only centred.

    Attributes:
        latent_: z for each sample.
        loadings_: B, by view and feature. `selected_` names its rows that are not all 0.
        penalty_: The penalty that was used.
        selection_: The `penalty`, `pod` and `silhouette` of each number of clusters tried.
    """

    def __init__(
        self,
        *,
        n_clusters: int | None = None,
        candidates: Iterable[int] = tuple(CANDIDATES),
        criterion: str = "silhouette",
        penalty: float | Mapping[str, float] | None = None,
        iterations: int = 49,
        standardize: bool = True,
        seed: int = 0,
        device: str = "auto",
    ) -> None:
        self.n_clusters, self.candidates, self.criterion = n_clusters, candidates, criterion
        self.penalty, self.iterations, self.standardize = penalty, iterations, standardize
        self.seed, self.device = seed, device

    def transform(self, views: Any) -> pd.DataFrame:
        """z for any samples that have the features of the fit."""
        check_is_fitted(self)
        ids, values = self._features.of(views)
        return pd.DataFrame(values @ self._projection, ids, self.latent_.columns)

    def predict(self, views: Any) -> pd.Series:
        """The cluster whose centre is nearest to each sample's z."""
        latent, centres = self.transform(views), self.latent_.groupby(self.labels_).mean()
        nearest = pairwise_distances_argmin(latent.to_numpy(), centres.to_numpy())
        return pd.Series(centres.index[nearest], latent.index, name=SUBTYPE)

    def summary(self) -> dict[str, Any]:
        """The scores of each number of clusters, and the selected features by falling loading."""
        sizes = (self.loadings_.loc[self.selected_] ** 2).sum(axis=1)
        return {
            "selection": self.selection_.to_dict("index"),
            "selected": by_view(sizes.sort_values(ascending=False, kind="stable").index),
        }

    def _fit(self, views: Any, labels: Any, rng: np.random.Generator) -> None:
        one_of("criterion", self.criterion, ("silhouette", "pod"))
        whole_number("iterations", self.iterations, least=1)
        cohort, tables = joined_tables(views)
        counts = self._counts(len(cohort))
        whole_number("n_clusters", counts[0], least=2)
        features = Features(tables, cohort.sorted_ids, standardize=self.standardize)
        values, penalties = features.matrix(tables, cohort.sorted_ids), self._penalties(features)
        scores = principal_scores(values)
        with one_blas_thread():
            fits = [self._best(values, scores, k, penalties, rng) for k in counts]
        common = values @ fits[-1].projection
        self.selection_ = pd.DataFrame(
            [(fit.penalty, fit.pod, mean_silhouette(common, fit.groups)) for fit in fits],
            pd.Index(counts, name="n_clusters"),
            ["penalty", "pod", "silhouette"],
        )
        losses = self.selection_[self.criterion] * (1 if self.criterion == "pod" else -1)
        best = fits[losses.fillna(np.inf).argmin()]
        self._features, self._projection, self.penalty_ = features, best.projection, best.penalty
        self.labels_ = labelled(cohort, best.groups, method="icluster", penalty=best.penalty)
        self.latent_ = cohort.frame(values @ best.projection, axes(best.k - 1))
        self.loadings_ = pd.DataFrame(best.loadings, features.index, axes(best.k - 1))
        self.selected_ = features.index[best.loadings.any(axis=1)]

    def _penalties(self, features: Features) -> list[tuple[Any, np.ndarray]]:
        """Each penalty to try, as the user would give it and as a column of thresholds."""
        if isinstance(given := self.penalty, Mapping):
            if set(given) != set(features.ids):
                raise InputError(f"`penalty` must name {some(features.ids)}, not {some(given)}.")
            each = [fraction("penalty", given[name]) for name in features.ids]
            return [(dict(given), np.repeat(each, [*map(len, features.ids.values())])[:, None])]
        unit = float(features.varies.sum()) ** -0.5
        tried = [unit * x for x in _PENALTIES] if given is None else [fraction("penalty", given)]
        return [(penalty, np.array([[penalty]])) for penalty in tried]

    def _best(
        self,
        values: np.ndarray,
        scores: np.ndarray,
        k: int,
        penalties: list[tuple[Any, np.ndarray]],
        rng: np.random.Generator,
    ) -> _Fit:
        fits = []
        for penalty, thresholds in penalties:
            loadings, projection = _factorize(values, scores, k, thresholds, self.iterations)
            if loadings.any():
                latent = values @ projection
                groups = kmeans(latent, [k], rng, starts=_STARTS)[0]
                fits.append(
                    _Fit(k, penalty, _deviance(latent, groups), groups, loadings, projection)
                )
        if not fits:
            raise InputError(
                f"The penalty {self.penalty!r} leaves no feature. A typical loading is "
                f"{values.shape[1] ** -0.5:.2g}, so stay near that, or leave `penalty` unset."
            )
        return min(reversed(fits), key=lambda fit: fit.pod)  # the sparsest on a tie


def _factorize(
    values: np.ndarray, scores: np.ndarray, k: int, thresholds: np.ndarray, rounds: int
) -> tuple[np.ndarray, np.ndarray]:
    """The loadings B, and the matrix that takes a row of `values` to its z."""
    n, identity = len(values), np.eye(k - 1)
    singular, squares = np.linalg.norm(scores, axis=0), np.einsum("ij,ij->j", values, values)
    start, top = singular[k - 1 :].sum() / (n - k + 1), singular[: k - 1]
    loadings = np.zeros((values.shape[1], k - 1))
    lengths = np.sqrt(np.maximum(top**2 - start, _LEAST_NOISE * top**2))
    loadings[:, : len(top)] = values.T @ scores[:, : k - 1] * (lengths / top**2)
    noise, latent = np.full(len(squares), start), np.full((n, k - 1), np.inf)
    for _ in range(rounds):
        weighted = loadings * reciprocal(np.maximum(noise, _LEAST_NOISE * squares / n))[:, None]
        covariance = np.linalg.inv(identity + loadings.T @ weighted)
        projection = weighted @ covariance
        before, latent = latent, values @ projection
        moments = values.T @ latent
        loadings = moments @ np.linalg.inv(latent.T @ latent + covariance + (k - 2) * identity)
        loadings -= loadings.clip(-thresholds, thresholds)
        loadings *= reciprocal(np.linalg.norm(loadings, axis=0))
        noise = (squares - (loadings * moments).sum(axis=1)) / n
        if np.abs(latent - before).max() <= _TOLERANCE:
            break
    return loadings, projection


def _deviance(latent: np.ndarray, groups: np.ndarray) -> float:
    """POD: the mean over pairs of |[same cluster] − max(0, cos(z_i, z_j))|."""
    units, n = latent * reciprocal(np.linalg.norm(latent, axis=1, keepdims=True)), len(latent)
    bands = np.array_split(np.arange(n), -(-n * n // _BAND))
    gaps = ((groups[rows, None] == groups) - (units[rows] @ units.T).clip(min=0) for rows in bands)
    return float(sum(np.abs(gap).sum() for gap in gaps) / n**2)
