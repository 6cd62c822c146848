"""What the estimators share: scikit-learn's protocol, over views and labels joined by id."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from isn_dask.blocks.devices import DEVICES
from isn_dask.clustering.labels import SUBTYPE, candidate_counts, cluster_count
from isn_dask.errors import InputError, require
from isn_dask.notes import counted, note, recording, some
from isn_dask.options import one_of, whole_number
from isn_dask.patients.joining import Roster, by_sample, join_values


class Model(BaseEstimator, ABC):
    """An estimator with a `seed` and a `device`. After fitting, `notes_` has what it reported."""

    seed: int
    device: str
    _is_neural = False
    _switches: tuple[str, ...] = ("standardize",)

    @abstractmethod
    def _fit(self, views: Any, labels: Any, rng: np.random.Generator) -> None:
        """Set the results, drawing only from `rng`."""

    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """What the fit learnt besides the labels, as plain lists and dicts."""

    @classmethod
    def require_extra(cls) -> None:
        """Name the extra to install, if the model needs one that is missing."""
        if cls._is_neural:
            require("torch", extra="deep")

    def fit(self, views: Any, labels: Any = None) -> Self:
        """Fit to one view, or to a list or dict of them. Only classifiers use `labels`."""
        rng = np.random.default_rng(whole_number("seed", self.seed, least=0))
        one_of("device", self.device, DEVICES)
        for name in self._switches:  # the text "False" would count as true
            if (value := getattr(self, name)) not in (True, False, None):
                raise InputError(f"`{name}` must be true or false, but is {value!r}.")
        self.require_extra()
        if self.device == "gpu" and not self._is_neural:
            raise InputError(f"{type(self).__name__} runs on the CPU only. Leave out `device`.")
        self.__dict__.pop("notes_", None)  # a refit that fails must not pass for the earlier fit
        with recording() as notes:
            self._fit(views, labels, rng)
        self.notes_ = notes
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "notes_")


class Clusterer(ClusterMixin, Model):
    """After fitting, `labels_` has each sample's cluster, numbered from 1 by falling size."""

    n_clusters: int | None
    candidates: Iterable[int]
    labels_: pd.Series

    def _counts(self, n_samples: int) -> list[int]:
        """The numbers of clusters to try."""
        if self.n_clusters is None:
            return candidate_counts(self.candidates, n_samples)
        return [cluster_count(self.n_clusters, n_samples)]


class Classifier(ClassifierMixin, Model):
    """`fit` takes labels by sample. Samples that are absent from them, or NaN, are unlabelled.

    After fitting, `classes_` are the sorted classes, and `labels_` and `probabilities_` hold the
    predictions for every sample of the views, labelled or not.
    """

    @abstractmethod
    def _probabilities(self, views: Any) -> tuple[pd.Index, np.ndarray]:
        """The ids of the views' samples, and a row of class probabilities for each."""

    def fit_predict(self, views: Any, labels: Any) -> pd.Series:
        """Fit, and return the class of every sample of the views."""
        return self.fit(views, labels).labels_

    def predict_proba(self, views: Any) -> pd.DataFrame:
        """Each sample's probability of each class. The views need the features of the fit."""
        check_is_fitted(self)
        ids, probabilities = self._probabilities(views)
        return pd.DataFrame(probabilities, ids, self.classes_)

    def predict(self, views: Any) -> pd.Series:
        """Each sample's most probable class."""
        return _most_probable(self.predict_proba(views))

    def score(self, views: Any, labels: Any) -> float:
        """The share of the samples with `labels` that `predict` gets right."""
        both = join_values(predicted=self.predict(views), labels=labels)
        return float((both["predicted"] == both["labels"]).mean())

    def _encode(self, labels: Any, cohort: Roster) -> np.ndarray:
        """Set `classes_`; return their positions in the working order, -1 for the unlabelled."""
        if labels is None:
            raise InputError(f"{type(self).__name__} needs `labels`: a Series of known classes.")
        given = by_sample(labels, "labels", cohort.ids).dropna()
        inside = given.index.isin(cohort.ids)
        codes, classes = pd.factorize(given[inside], sort=True)
        if len(classes) < 2 or len(classes) > max(20, len(codes) / 2):
            raise InputError(
                f"The views' samples ({some(cohort.ids, 3)}) have {len(classes):,} distinct labels "
                f"in `labels` ({some(given.index, 3) or 'empty'}). Give a few classes, at least "
                "two, with the ids written in the same way."
            )
        if len(absent := given.index[~inside]):
            note(f"Left out {counted(len(absent), 'label')} absent from the views: {some(absent)}.")
        self.classes_ = np.asarray(classes)
        found = np.full(len(cohort), -1)
        found[cohort.sorted_ids.get_indexer(given.index[inside])] = codes
        return found

    def _keep(self, cohort: Roster, probabilities: np.ndarray) -> None:
        self.probabilities_ = cohort.frame(probabilities, self.classes_)
        self.labels_ = _most_probable(self.probabilities_)


def _most_probable(probabilities: pd.DataFrame) -> pd.Series:
    best = probabilities.columns[probabilities.to_numpy().argmax(axis=1)]
    return pd.Series(best, probabilities.index, name=SUBTYPE)
