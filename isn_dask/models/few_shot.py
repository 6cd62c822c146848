"""The few-shot classifier: classes from a handful of labels and ANF's affinity rows."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import softmax

from isn_dask.clustering.spectrum import spectral
from isn_dask.comparison.distances import distances
from isn_dask.errors import InputError
from isn_dask.fusion.affinities import affinity
from isn_dask.fusion.graphs import row_normalized, strongest
from isn_dask.fusion.options import neighbor_count
from isn_dask.fusion.walks import anf
from isn_dask.models.base import Classifier
from isn_dask.models.features import VIEW, Features, several, stacked
from isn_dask.models.graphs import apart
from isn_dask.options import positive, whole_number
from isn_dask.patients.joining import Roster
from isn_dask.patients.squares import join_matrices
from isn_dask.patients.tables import join_views, restricted
from isn_dask.schema import is_networks


class FewShot(Classifier):
    """The semi-supervised classifier of Ma and Zhang (2018). It needs the [deep] extra.

    A sample's input is Σ w_v·S_v[i, :], its row of each view's neighbour graph over all samples,
    with w learnt. A perceptron with two hidden layers first learns ANF's clusters, which need no
    labels, and its last two layers then learn the known classes.

    Views may be networks. `predict` places new samples by their nearest fitted ones, and needs a
    fit on tables.

    Args:
        n_clusters: Of the pre-training; by default as many as there are classes.
        pretrain: If not, every layer learns from the labels alone, which takes many of them.
        hidden: The widths of the two hidden layers.
        epochs: Of each stage, raised to make 100 steps where the labels are few.
        neighbors, sigma: As in `fusion.affinity` and `fusion.anf`.
        standardize: Whether the features of tables are z-scored.
        precomputed: Whether the views are affinity matrices already.

    Attributes:
        view_weights_: w, by view.
        clusters_: ANF's clusters, or None without pre-training.
    """

    _is_neural = True
    _switches = ("pretrain", "standardize", "precomputed")

    def __init__(
        self,
        *,
        n_clusters: int | None = None,
        pretrain: bool = True,
        hidden: Sequence[int] = (100, 50),
        epochs: int = 30,
        learning_rate: float = 0.005,
        neighbors: int | None = None,
        sigma: float = 0.5,
        standardize: bool = True,
        precomputed: bool = False,
        seed: int = 0,
        device: str = "auto",
    ) -> None:
        self.n_clusters, self.pretrain, self.hidden = n_clusters, pretrain, hidden
        self.epochs, self.learning_rate, self.neighbors = epochs, learning_rate, neighbors
        self.sigma, self.standardize, self.precomputed = sigma, standardize, precomputed
        self.seed, self.device = seed, device

    def summary(self) -> dict[str, Any]:
        """The views' learnt weights."""
        return {"view_weights": self.view_weights_.to_dict()}

    def _fit(self, views: Any, labels: Any, rng: np.random.Generator) -> None:
        from isn_dask.models.neural.affinity_rows import classify, train

        if np.shape(self.hidden) != (2,):
            raise InputError(
                f"`hidden` must be two widths, such as [100, 50], not {self.hidden!r}."
            )
        options: Any = {
            "widths": tuple(whole_number("hidden", width, least=1) for width in self.hidden),
            "epochs": whole_number("epochs", self.epochs, least=1),
            "rate": positive("learning_rate", self.learning_rate),
            "device": self.device,
        }
        cohort, given = (join_matrices if self.precomputed else join_views)(several(views))
        codes = self._encode(labels, cohort)
        self._neighbors = neighbor_count(self.neighbors, len(cohort))
        alike = self._affinities(cohort, given)
        graphs = [strongest(view.values, self._neighbors + 1, with_self=True) for view in alike]
        rows = _stack(graph.normalized() for graph in graphs)
        start, self.clusters_ = None, None
        if self.pretrain:
            network = anf(alike, neighbors=self._neighbors) if len(alike) > 1 else alike[0]
            count = len(self.classes_) if self.n_clusters is None else self.n_clusters
            clusters = spectral(network, n_clusters=count).to_numpy()
            start = train(*rows, clusters - 1, rng, start=None, **options)
            self.clusters_ = cohort.series(clusters, "cluster")
        self._weights = train(*rows, codes, rng, start=start, **options)
        self._fitted = classify(*rows, self._weights, self.device)
        self._keep(cohort, self._fitted)
        names = pd.Index(list(given), name=VIEW)
        self.view_weights_ = pd.Series(
            softmax(self._weights[0].astype(float)), names, name="weight"
        )

    def _affinities(self, cohort: Roster, views: dict[str, Any]) -> list[xr.DataArray]:
        """Each view's affinities in the working order. Tables are kept for `predict`."""
        self._features = None
        if not self.precomputed:
            if not any(map(is_networks, views.values())):
                self._features = Features(views, cohort.sorted_ids, standardize=self.standardize)
                self._values = self._features.matrix(views, cohort.sorted_ids)
                return [*map(self._kernel, map(apart, self._features.split(self._values).values()))]
            views = {
                name: self._kernel(
                    distances(restricted(v, cohort), standardize=self.standardize or is_networks(v))
                )
                for name, v in views.items()
            }
        ordered = Roster(cohort.sorted_ids)
        return [ordered.square(ordered.matrix(view)) for view in views.values()]

    def _kernel(self, view: xr.DataArray) -> xr.DataArray:
        return affinity(view, neighbors=self._neighbors, sigma=self.sigma)

    def _probabilities(self, views: Any) -> tuple[pd.Index, np.ndarray]:
        from isn_dask.models.neural.affinity_rows import classify

        if self._features is None:
            raise InputError(
                "This model was fitted on networks or affinities, so it cannot place new samples. "
                "Put them in the views without labels, and use `fit_predict`."
            )
        ids, rows = self._features.of(views)
        (values, places), n, graphs = stacked(self._values, rows), len(self._values), []
        if len(values) == n:
            return ids, self._fitted[places]
        for view in self._features.split(values).values():
            alike = self._kernel(apart(view)).values
            alike[:, n:] = 0  # the first layer has weights for the fitted samples only
            columns, weights = strongest(alike, self._neighbors, with_self=False)
            graphs.append((columns[n:].clip(max=n - 1), row_normalized(weights[n:])))
        new = classify(*_stack(graphs), self._weights, self.device)
        return ids, np.vstack([self._fitted, new])[places]


def _stack(graphs: Iterable[Any]) -> tuple[np.ndarray, np.ndarray]:
    """The views' columns and weights, each as sample × view × neighbour."""
    columns, weights = zip(*graphs, strict=True)
    return np.stack(columns, axis=1), np.stack(weights, axis=1)
