"""INF: a compact signature of features that both a classifier and network fusion pick."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import softmax
from sklearn.utils.validation import check_is_fitted

from isn_dask.clustering.quality import contingency, table_nmi
from isn_dask.clustering.ranking import rank_features
from isn_dask.clustering.rotation import discretize, spread_starts
from isn_dask.clustering.spectrum import embedding, spectral
from isn_dask.errors import InputError
from isn_dask.fusion.options import neighbor_count
from isn_dask.models.base import Classifier
from isn_dask.models.features import Features, by_view, joined_tables
from isn_dask.models.graphs import apart, fused
from isn_dask.models.selection import CLASSIFIERS, Scheme, fold_numbers, matthews, new_classifier
from isn_dask.notes import counted, note, some
from isn_dask.options import one_of, positive, whole_number
from isn_dask.patients.joining import by_sample

MODELS = ("juxt", "rsnf", "rsnfi")
_NEIGHBORS = (10, 15, 20, 25, 30)
_SIGMAS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8)
_STARTS = 8


class INF(Classifier):
    """Integrative network fusion (Chierici et al. 2020). It learns from labelled samples only.

    Cross-validation picks how many top features to keep from each of two rankings: "juxt", by a
    classifier's importances on the z-scored views side by side, and "rsnf", by each feature's NMI
    with the clusters of a tuned SNF. "rsnfi" is a random forest on the features that both keep.

    Args:
        model: Which of the three predicts. "rsnfi" is an error if the signatures share nothing.
        classifier: "forest", or a linear "svm", whose probabilities are a softmax of its margins.
        trees: Of each forest.
        folds, repeats: Of the cross-validation.
        neighbors, sigma: SNF's setting, or the values to tune among: by default 10 to 30 in steps
            of 5, and 0.3 to 0.8 in steps of 0.1.

    Attributes:
        features_, estimators_: Each model's (view, feature) pairs, best first, and its fitted
            scikit-learn classifier of their z-scores.
        rankings_: Each feature's rank in "juxt" and in "rsnf", and its `nmi`.
        selection_: The mean MCC for each number of features. It chose them, so it is optimistic:
            use `evaluate` on other samples.
        neighbors_, sigma_, tuning_: The tuned setting, and the NMI of those that were tried.
    """

    _switches = ()

    def __init__(
        self,
        *,
        model: str = "rsnfi",
        classifier: str = "forest",
        trees: int = 500,
        folds: int = 5,
        repeats: int = 10,
        neighbors: int | Sequence[int] | None = None,
        sigma: float | Sequence[float] = _SIGMAS,
        seed: int = 0,
        device: str = "auto",
    ) -> None:
        self.model, self.classifier, self.trees = model, classifier, trees
        self.folds, self.repeats, self.neighbors, self.sigma = folds, repeats, neighbors, sigma
        self.seed, self.device = seed, device

    def evaluate(self, views: Any, labels: Any) -> pd.DataFrame:
        """Each model's number of `features`, `accuracy` and `mcc` on held-out labelled samples."""
        check_is_fitted(self)
        ids, values = self._features.of(views)
        truth = by_sample(labels, "labels", ids).reindex(ids)
        if not (known := truth.notna().to_numpy()).any():
            raise InputError(f"`labels` has none of the views' samples, such as {some(ids, 3)}.")
        if len(used := ids[known & [row.tobytes() in self._learnt for row in values]]):
            raise InputError(f"The model learnt from {some(used)}. Leave them out of `labels`.")
        classes = pd.Index([*self.classes_, *truth[known]]).unique()
        codes, rows = classes.get_indexer(truth[known]), {}
        for name, features in self.features_.items():
            guesses = self._by(name, values[known]).argmax(axis=1)
            rows[name] = len(features), (guesses == codes).mean(), matthews(codes, guesses)
        return pd.DataFrame.from_dict(rows, "index", columns=["features", "accuracy", "mcc"])

    def summary(self) -> dict[str, Any]:
        """The tuned SNF setting, and each model's features."""
        signatures = {name: by_view(own) for name, own in self.features_.items()}
        return {"neighbors": self.neighbors_, "sigma": self.sigma_, "features": signatures}

    def _fit(self, views: Any, labels: Any, rng: np.random.Generator) -> None:
        one_of("model", self.model, MODELS)
        one_of("classifier", self.classifier, CLASSIFIERS)
        for name, least in (("trees", 1), ("folds", 2), ("repeats", 1)):
            whole_number(name, getattr(self, name), least=least)
        cohort, tables = joined_tables(views)
        everyone = self._encode(labels, cohort)
        known, codes = everyone >= 0, everyone[everyone >= 0]
        if len(rare := self.classes_[np.bincount(codes) < self.folds]):
            raise InputError(
                f"INF needs {self.folds} labelled samples of each class, one for each of the "
                f"`folds`, but {some(rare)} has fewer. Label more, or use the few-shot classifier."
            )
        self._features = features = Features(tables, cohort.sorted_ids[known], standardize=True)
        values = features.matrix(tables, cohort.sorted_ids)
        train, usable = values[known], np.flatnonzero(features.varies)
        self._learnt = {row.tobytes() for row in train}
        scores = self._nmi_scores(train, codes, rng)
        scheme = Scheme(
            train[:, usable], codes, self.classifier, self.trees, self.folds, self.repeats
        )
        rankings = {"juxt": None, "rsnf": np.argsort(-scores, kind="stable")}
        self._columns, curves = {}, {}
        self.rankings_ = pd.DataFrame({"nmi": scores}, features.index[usable])
        for name, ranking in rankings.items():
            order, curves[name] = scheme.select(ranking, self.seed)
            self._columns[name] = usable[order[: curves[name].round(12).idxmax()]]
            self.rankings_[name] = order.argsort() + 1
        self.selection_ = pd.DataFrame(curves)
        self._intersect()
        self.features_ = {name: features.index[own] for name, own in self._columns.items()}
        self.estimators_ = {
            name: new_classifier("forest" if name == "rsnfi" else self.classifier, self.trees, rng)
            for name in self._columns
        }
        for name, estimator in self.estimators_.items():
            estimator.fit(train[:, self._columns[name]], codes)
        self._keep(cohort, self._by(self.model, values))

    def _probabilities(self, views: Any) -> tuple[pd.Index, np.ndarray]:
        ids, values = self._features.of(views)
        return ids, self._by(one_of("model", self.model, self.estimators_), values)

    def _by(self, model: str, values: np.ndarray) -> np.ndarray:
        estimator, own = self.estimators_[model], values[:, self._columns[model]]
        if hasattr(estimator, "predict_proba"):
            return estimator.predict_proba(own)
        margins = estimator.decision_function(own)
        return softmax(margins if margins.ndim == 2 else np.outer(margins, [0, 1]), axis=1)

    def _intersect(self) -> None:
        juxt, rsnf = self._columns.values()
        if len(both := juxt[np.isin(juxt, rsnf)]):
            self._columns["rsnfi"] = both
            return
        cause = (
            f"INF's signatures, of {len(juxt):,} and {counted(len(rsnf), 'feature')}, share none, "
            "so there is no rSNFi model."
        )
        if self.model == "rsnfi":
            raise InputError(f"{cause} Set `model` to 'juxt' or 'rsnf'.")
        note(cause)

    def _nmi_scores(
        self, train: np.ndarray, codes: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Tune SNF, and score each feature that varies against the fused network's clusters."""
        views = [apart(own, squared=True) for own in self._features.split(train).values()]
        splits = [fold_numbers(codes, self.folds, rng) for _ in range(self.repeats)]
        tried: dict[tuple[int, float], float] = {}
        for neighbors, sigma in self._settings(len(train)):
            network = fused(views, neighbors=neighbors, sigma=sigma)
            score = float(np.median([_median_nmi(network, codes, split) for split in splits]))
            if score > max(tried.values(), default=-1):
                best, self.neighbors_, self.sigma_ = network, neighbors, sigma
            tried[neighbors, sigma] = score
            if score > 1 - 1e-12:  # nothing later can beat it
                break
        self.tuning_ = pd.Series(tried, name="nmi").rename_axis(["neighbors", "sigma"])
        clusters = spectral(best, n_clusters=len(self.classes_))
        table = pd.DataFrame(train[:, self._features.varies], clusters.index)
        ranked = rank_features(
            table, clusters, neighbors=self.neighbors_, sigma=self.sigma_, squared=True
        )
        return ranked["nmi"].reindex(table.columns.astype(str)).to_numpy()

    def _settings(self, n: int) -> list[tuple[int, float]]:
        """The grid, from SNF's usual setting outwards, so that a tie goes to the most usual."""
        usual = neighbor_count(None, n)
        counts = [k for k in _NEIGHBORS if k <= n // 2] or [usual]
        if self.neighbors is not None:
            counts = [neighbor_count(k, n, least=2) for k in np.ravel(self.neighbors).tolist()]
        sigmas = [positive("sigma", sigma) for sigma in np.ravel(self.sigma).tolist()]
        if not (counts and sigmas):
            raise InputError("`neighbors` and `sigma` each need at least one value.")
        return sorted(
            product(counts, sigmas), key=lambda s: abs(s[0] - usual) / 50 + abs(s[1] - 0.5)
        )


def _median_nmi(network: xr.DataArray, codes: np.ndarray, split: np.ndarray) -> float:
    """How well spectral clusters of each fold's part of the network match its classes."""
    k, scores = codes.max() + 1, []
    for fold in range(split.max() + 1):
        rows = np.flatnonzero(split == fold)
        vectors = embedding(network.data[np.ix_(rows, rows)], k)
        groups = discretize(vectors, spread_starts(len(rows), k, _STARTS))
        scores.append(table_nmi(contingency(groups, codes[rows])))
    return float(np.median(scores))
