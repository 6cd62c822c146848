"""rMKL-LPP: an embedding that keeps neighbours close, from a learnt mix of many kernels."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import eigh, lapack
from scipy.optimize import minimize

from isn_dask.blocks.execute import one_blas_thread
from isn_dask.clustering.labels import labelled
from isn_dask.clustering.partitioners import kmeans
from isn_dask.clustering.spectrum import CANDIDATES
from isn_dask.comparison.distances import distances
from isn_dask.errors import InputError
from isn_dask.fusion.graphs import reciprocal, strongest
from isn_dask.fusion.options import neighbor_count
from isn_dask.models.base import Clusterer
from isn_dask.models.features import VIEW, several
from isn_dask.models.latent_clusters import axes, mean_silhouette
from isn_dask.options import positive, whole_number
from isn_dask.patients.joining import Roster
from isn_dask.patients.squares import check_memory
from isn_dask.patients.tables import join_views, restricted
from isn_dask.schema import is_networks

_COMPONENTS = 5
_TOLERANCE = 1e-4
_RANK_CUT = 1e-9  # of the kernel's largest eigenvalue
_WORKING_COPIES = 8


class RMKLLPP(Clusterer):
    """Regularised multiple kernel learning with locality preserving projections.

    After Speicher and Pfeifer (2015). Each view gives the kernels G_r = exp(−γ·d²/(2p²)) for p
    features, centred and with a unit diagonal, and G = Σ β_r·G_r with β on the simplex. With L and
    Δ the Laplacian and the degrees of the neighbour graph at equal β, it minimises
    trace(AᵀGLGA)/trace(AᵀGΔGA) over A and β in turn. The clusters are k-means of G·A.

    Views may be networks, whose d is the correlation distance, with p = 1.

    Args:
        n_clusters: By default the one of `candidates` with the largest mean silhouette.
        n_components: Of the embedding, all of which k-means then uses, as published. By default
            there are at least 5, but k clusters come from the first k − 1 and their silhouette
            from the first k: later columns are noise of the same size, which k-means would split.
        neighbors: Of the graph, which links two samples if either is near the other. 9 by default.
        gammas: The values of γ.
        iterations: The most rounds. They end once the objective changes by less than 1e-4.
        standardize: Whether the features of tables are z-scored.

    Attributes:
        latent_: The embedding G·A.
        kernel_weights_: β, by view and γ.
        objective_: The objective after each round.
        selection_: The `silhouette` of each number of clusters tried.
    """

    def __init__(
        self,
        *,
        n_clusters: int | None = None,
        candidates: Iterable[int] = tuple(CANDIDATES),
        n_components: int | None = None,
        neighbors: int | None = None,
        gammas: Sequence[float] = (1e-6, 1e-3, 1.0, 1e3, 1e6),
        iterations: int = 20,
        standardize: bool = True,
        seed: int = 0,
        device: str = "auto",
    ) -> None:
        self.n_clusters, self.candidates, self.n_components = n_clusters, candidates, n_components
        self.neighbors, self.gammas, self.iterations = neighbors, gammas, iterations
        self.standardize, self.seed, self.device = standardize, seed, device

    def summary(self) -> dict[str, Any]:
        """The score of each number of clusters, and the kernels' weights."""
        return {
            "selection": self.selection_.to_dict("index"),
            "kernel_weights": self.kernel_weights_.to_dict("index"),
        }

    def _fit(self, views: Any, labels: Any, rng: np.random.Generator) -> None:
        cohort, tables = join_views(several(views))
        n, counts = len(cohort), self._counts(len(cohort))
        neighbors = neighbor_count(min(9, n - 1) if self.neighbors is None else self.neighbors, n)
        asked = max(_COMPONENTS, *counts) if self.n_components is None else self.n_components
        dimensions = min(whole_number("n_components", asked, least=1), n - 1)
        rounds = whole_number("iterations", self.iterations, least=1)
        gammas = [positive("gammas", gamma) for gamma in np.ravel(self.gammas).tolist() or [None]]
        kernels = self._kernels(cohort, tables, gammas)
        weights = np.full(len(kernels), 1 / len(kernels))
        laplacian, degrees = _graph(kernels.mean(axis=0), neighbors)
        self.objective_: list[float] = []
        # NumPy and SciPy each bring a BLAS, whose idle threads spin while the other one works.
        with one_blas_thread():
            eigenmap = _eigenmap(laplacian, degrees, dimensions)
            for _ in range(rounds):
                mixed = np.tensordot(weights, kernels, 1)
                parts = kernels @ _projection(mixed, laplacian, degrees, eigenmap)
                weights, objective = _best_mix(parts, laplacian, degrees, weights)
                self.objective_.append(objective)
                if len(self.objective_) > 1 and abs(objective - self.objective_[-2]) < _TOLERANCE:
                    break
        latent = np.tensordot(weights, parts, 1)
        tries, scores = zip(*(self._clusters(latent, k, rng) for k in counts), strict=True)
        widths = pd.Series(scores, counts)
        self.selection_ = widths.rename_axis("n_clusters").to_frame("silhouette")
        self.labels_ = labelled(cohort, tries[widths.fillna(-1).argmax()], method="rmkl-lpp")
        self.latent_ = cohort.frame(latent, axes(latent.shape[1]))
        self.kernel_weights_ = pd.DataFrame(
            weights.reshape(len(tables), -1),
            pd.Index(list(tables), name=VIEW),
            pd.Index(gammas, name="gamma"),
        )

    def _clusters(
        self, latent: np.ndarray, k: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        """K-means groups, and their mean silhouette."""
        cut, judged = latent, latent
        if self.n_components is None:
            cut, judged = latent[:, : max(1, k - 1)], latent[:, :k]
        groups = kmeans(cut, [k], rng, starts=100)[0]
        return groups, mean_silhouette(judged, groups)

    def _kernels(self, cohort: Roster, views: dict[str, Any], gammas: list[float]) -> np.ndarray:
        n, count = len(cohort), len(views) * len(gammas)
        check_memory(n, len(views), matrices=count + _WORKING_COPIES)
        kernels = np.empty((len(views), len(gammas), n, n))
        for own, (name, view) in zip(kernels, views.items(), strict=True):
            scale, width = (True, 1) if is_networks(view) else (self.standardize, view.shape[1])
            apart = distances(restricted(view, cohort), standardize=scale, squared=True)
            if not (squares := cohort.matrix(apart)).any():
                raise InputError(f"All the samples of {name} are the same. Leave it out.")
            for kernel, gamma in zip(own, gammas, strict=True):
                # Centring removes the 1 anyway, which would swamp the widest kernels.
                np.expm1(squares * (-gamma / (2 * width**2)), out=kernel)
                kernel -= kernel.mean(axis=0)
                kernel -= kernel.mean(axis=1, keepdims=True)
                lengths = np.sqrt(reciprocal(kernel.diagonal()))
                kernel *= lengths
                kernel *= lengths[:, None]
        return kernels.reshape(count, n, n)


def _graph(kernel: np.ndarray, neighbors: int) -> tuple[np.ndarray, np.ndarray]:
    """The Laplacian and the degrees of a kernel's neighbour graph."""
    own = kernel.diagonal()
    closeness = 5 - (own + own[:, None] - 2 * kernel)  # positive, since distances stay within 4
    links = np.zeros(kernel.shape)
    np.put_along_axis(links, strongest(closeness, neighbors, with_self=False).columns, 1, axis=1)
    links = np.maximum(links, links.T)
    degrees = links.sum(axis=1)
    # The last term moves the constant vector from eigenvalue 0 to 2. Skipping every 0 instead
    # would throw away the clusters of a graph that falls into pieces.
    return np.diag(degrees) - links + np.outer(degrees, 2 * degrees / degrees.sum()), degrees


def _eigenmap(laplacian: np.ndarray, degrees: np.ndarray, dimensions: int) -> np.ndarray:
    """The least generalised eigenvectors of (L, Δ)."""
    scale = np.sqrt(reciprocal(degrees))[:, None]
    return scale * eigh(scale * laplacian * scale.T, subset_by_index=(0, dimensions - 1))[1]


def _projection(
    kernel: np.ndarray, laplacian: np.ndarray, degrees: np.ndarray, eigenmap: np.ndarray
) -> np.ndarray:
    """The least generalised eigenvectors of (GLG, GΔG), within the range of G."""
    # If G has full rank, G·A is the eigenmap itself, and one Cholesky solve finds A.
    factor, failed = lapack.dpotrf(kernel.T, clean=False)
    if not failed and lapack.dpocon(factor, np.abs(kernel).sum(axis=0).max())[0] > _RANK_CUT:
        return lapack.dpotrs(factor, eigenmap)[0]
    values, vectors = eigh(kernel, driver="evd")
    kept = values > _RANK_CUT * values[-1]
    values, basis = values[kept], vectors[:, kept]
    wanted = 0, max(1, min(eigenmap.shape[1], len(values) - 1)) - 1
    pencil = basis.T @ laplacian @ basis, (basis.T * degrees) @ basis
    return basis @ (eigh(*pencil, subset_by_index=wanted)[1] / values[:, None])


def _best_mix(
    parts: np.ndarray, laplacian: np.ndarray, degrees: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, float]:
    """The β on the simplex with the least βᵀEβ/βᵀFβ, for `parts` G_r·A, and that ratio."""
    flat = parts.reshape(len(parts), -1)
    above = flat @ (laplacian @ parts).reshape(flat.shape).T
    below = flat @ (degrees[:, None] * parts).reshape(flat.shape).T

    def ratio(weights: np.ndarray) -> tuple[float, np.ndarray]:
        spread = weights @ below @ weights
        value = weights @ above @ weights / spread
        return float(value), 2 * (above - value * below) @ weights / spread

    total = {"type": "eq", "fun": lambda weights: weights.sum() - 1, "jac": np.ones_like}
    bounds = [(0, 1)] * len(start)
    found = minimize(ratio, start, jac=True, method="SLSQP", bounds=bounds, constraints=total).x
    found = found.clip(min=0) / found.clip(min=0).sum()
    best = found if ratio(found)[0] < ratio(start)[0] else start
    return best, ratio(best)[0]
