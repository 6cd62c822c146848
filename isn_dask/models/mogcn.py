"""MoGCN: classes from an autoencoder's features, convolved over the fused patient network."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, diags_array, eye_array
from scipy.special import expit

from isn_dask.fusion.graphs import neighbor_graph
from isn_dask.fusion.options import ViewWeights, neighbor_count, shares
from isn_dask.models.base import Classifier
from isn_dask.models.features import VIEW, Features, joined_tables, stacked
from isn_dask.models.graphs import apart, fused
from isn_dask.models.latent_clusters import axes
from isn_dask.notes import counted, note
from isn_dask.options import fraction, positive, whole_number

_EPSILON = 1e-5  # PyTorch's, in batch normalisation
_TOP_FEATURES = 100


class MoGCN(Classifier):
    """MoGCN (Li et al. 2022). It needs the [deep] extra.

    An autoencoder gives Z = Σ a_v·sigmoid(BatchNorm(X_v·E_v)). Â links each sample to itself and
    to its neighbours in the views' SNF, with rows that sum to 1. Two graph convolutions
    H ← ELU(Â·H·Θ + b) and a linear layer then give the classes. Unlabelled samples shape Z and Â;
    labels train only the convolutions. `predict` adds new samples to the network and keeps the
    weights.

    Args:
        weights: The views' shares a_v, by name or in order; equal by default.
        n_components, hidden: The widths of Z and of the convolutions.
        encoder_epochs, epochs: Of the autoencoder and of the classifier.
        neighbors, sigma, iterations: As in `fusion.affinity` and `fusion.snf`. Â links two samples
            if either is among the other's `neighbors`.
        threshold: Link the pairs whose fused similarity reaches this instead.
        standardize: Whether features are z-scored, or only centred.

    Attributes:
        latent_: Z for each sample.
        importances_: sd(x_f)·Σ_h |E_v[f, h]|, by view and feature, each view's largest first.
            The labels play no part in it.
        graph_: Â as a SciPy matrix, in the order of `labels_`.
    """

    _is_neural = True

    def __init__(
        self,
        *,
        weights: ViewWeights = None,
        n_components: int = 100,
        hidden: int = 64,
        dropout: float = 0.5,
        encoder_epochs: int = 100,
        epochs: int = 150,
        learning_rate: float = 0.001,
        neighbors: int | None = None,
        sigma: float = 0.5,
        iterations: int = 20,
        threshold: float | None = None,
        standardize: bool = True,
        seed: int = 0,
        device: str = "auto",
    ) -> None:
        self.weights, self.n_components, self.hidden = weights, n_components, hidden
        self.dropout, self.encoder_epochs, self.epochs = dropout, encoder_epochs, epochs
        self.learning_rate, self.neighbors, self.sigma = learning_rate, neighbors, sigma
        self.iterations, self.threshold, self.standardize = iterations, threshold, standardize
        self.seed, self.device = seed, device

    def summary(self) -> dict[str, Any]:
        """The importances of each view's top 100 features."""
        views = self.importances_.groupby(level=VIEW)
        tops = {name: own.droplevel(VIEW).head(_TOP_FEATURES).to_dict() for name, own in views}
        return {"importances": tops}

    def _fit(self, views: Any, labels: Any, rng: np.random.Generator) -> None:
        from isn_dask.models.neural.multiomics import classify, train_classifier, train_encoders

        for name in ("n_components", "hidden", "encoder_epochs", "epochs"):
            whole_number(name, getattr(self, name), least=1)
        dropout = fraction("dropout", self.dropout, one=False)
        common: Any = {"rate": positive("learning_rate", self.learning_rate), "device": self.device}
        cohort, tables = joined_tables(views)
        codes = self._encode(labels, cohort)
        self._shares = shares("weights", self.weights, list(tables))
        self._neighbors = neighbor_count(self.neighbors, len(cohort))
        self._features = Features(tables, cohort.sorted_ids, standardize=self.standardize)
        self._values = self._features.matrix(tables, cohort.sorted_ids)
        graph, own = self._graph(self._values), list(self._features.split(self._values).values())
        trained = train_encoders(
            own, self._shares, rng, width=self.n_components, epochs=self.encoder_epochs, **common
        )
        # The whole cohort's spread stands in for a batch's. The values are centred already.
        self._encoders = [
            (encoder * scales / np.sqrt((view @ encoder).var(axis=0) + _EPSILON), shifts)
            for view, (encoder, scales, shifts) in zip(own, trained, strict=True)
        ]
        latent = self._latent(self._values)
        # Z varies by a few hundredths around ½, which the decayed weights could not pick up.
        self._centre, self._spread = latent.mean(axis=0), np.sqrt(latent.var(axis=0).mean())
        inputs = (latent - self._centre) / self._spread
        self._weights = train_classifier(
            graph,
            inputs,
            codes,
            rng,
            width=self.hidden,
            dropout=dropout,
            epochs=self.epochs,
            **common,
        )
        self._keep(cohort, classify(graph, inputs, self._weights, self.device))
        self.latent_ = cohort.frame(latent, axes(self.n_components))
        self.graph_ = graph[cohort.ranks][:, cohort.ranks]
        sums = np.concatenate([np.abs(encoder).sum(axis=1) for encoder, *_ in trained])
        scores = pd.Series(self._values.std(axis=0, ddof=1) * sums, self._features.index)
        scores = scores.rename("importance").sort_values(ascending=False, kind="stable")
        self.importances_ = scores.sort_index(level=VIEW, sort_remaining=False, kind="stable")

    def _probabilities(self, views: Any) -> tuple[pd.Index, np.ndarray]:
        from isn_dask.models.neural.multiomics import classify

        ids, rows = self._features.of(views)
        values, places = stacked(self._values, rows)
        inputs = (self._latent(values) - self._centre) / self._spread
        return ids, classify(self._graph(values), inputs, self._weights, self.device)[places]

    def _latent(self, values: np.ndarray) -> np.ndarray:
        views = zip(self._features.split(values).values(), self._encoders, strict=True)
        encoded = [expit(view @ encoder + shifts) for view, (encoder, shifts) in views]
        return np.tensordot(self._shares, encoded, 1)

    def _graph(self, values: np.ndarray) -> csr_array:
        network = fused(
            map(apart, self._features.split(values).values()),
            neighbors=self._neighbors,
            sigma=self.sigma,
            iterations=self.iterations,
        ).values
        if self.threshold is None:
            links = neighbor_graph(network, self._neighbors, mutual=False) > 0
        else:
            links = csr_array(network >= positive("threshold", self.threshold))
        links = (links + eye_array(len(values), dtype=bool)).astype(np.float64)
        degrees = links.sum(axis=1)
        if alone := int((degrees == 1).sum()):
            note(f"MoGCN's graph leaves {counted(alone, 'sample')} with no link to another.")
        return csr_array(diags_array(1 / degrees) @ links)
