"""INF's selection scheme: how many of the best-ranked features cross-validation supports."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from isn_dask.clustering.resampling import repeat
from isn_dask.kernels import forest

CLASSIFIERS = ("forest", "svm")
_MOST_FEATURES = 10_000


def fold_numbers(codes: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """A random fold for each sample, with every class spread evenly."""
    return np.lexsort((rng.random(len(codes)), codes)).argsort() % folds


def sizes_to_try(width: int) -> list[int]:
    """1 to 9, 10 to 90, 100 to 900 and so on, and last all the features or 10,000."""
    most = min(width, _MOST_FEATURES)
    return [d * 10**e for e in range(4) for d in range(1, 10) if d * 10**e < most] + [most]


def matthews(truth: np.ndarray, predicted: np.ndarray) -> float:
    """Matthews' correlation of two sets of class codes; 0 if either has a single class."""
    n, k = len(truth), max(truth.max(), predicted.max()) + 1
    a, b = (np.bincount(codes, minlength=k).astype(float) for codes in (truth, predicted))
    scale = np.sqrt((n * n - a @ a) * (n * n - b @ b))
    return float((n * (truth == predicted).sum() - a @ b) / scale) if scale else 0.0


def new_classifier(classifier: str, trees: int, rng: np.random.Generator) -> Any:
    """An unfitted scikit-learn classifier."""
    seed = int(rng.integers(2**31))
    if classifier == "svm":
        from sklearn.svm import LinearSVC

        return LinearSVC(max_iter=10_000, random_state=seed)
    from sklearn.ensemble import RandomForestClassifier

    return RandomForestClassifier(trees, random_state=seed)


@dataclass(frozen=True)
class Scheme:
    """Repeated cross-validation of a classifier on the training samples' `values` and `codes`."""

    values: np.ndarray
    codes: np.ndarray
    classifier: str
    trees: int
    folds: int
    repeats: int

    def select(self, ranking: np.ndarray | None, seed: int) -> tuple[np.ndarray, pd.Series]:
        """All the columns, best first, and the mean MCC of each number of them.

        Without a `ranking`, each fold ranks by its own classifier, from its training part alone,
        and the folds' rankings are merged by mean position.
        """

        def one_repeat(rng: np.random.Generator) -> list[tuple[np.ndarray, list[float]]]:
            numbers = fold_numbers(self.codes, self.folds, rng)
            return [self._fold(numbers == fold, ranking, rng) for fold in range(self.folds)]

        seconds = 1e-6 * self.folds * self.trees * len(self.codes)
        runs = repeat(one_repeat, self.repeats, seed=seed, seconds_each=seconds, label="Selecting")
        orders, scores = zip(*(fold for run in runs for fold in run), strict=True)
        merged = np.sum([order.argsort() for order in orders], axis=0).argsort(kind="stable")
        sizes = pd.Index(sizes_to_try(len(merged)), name="features")
        return merged, pd.Series(np.mean(scores, axis=0), sizes)

    def _fold(
        self, held: np.ndarray, order: np.ndarray | None, rng: np.random.Generator
    ) -> tuple[np.ndarray, list[float]]:
        kind = _Forest if self.classifier == "forest" else _Svm
        model = kind(self.values[~held], self.codes[~held], self.values[held], self.trees, rng)
        if order is None:
            # Ties fall at random, so that the merged ranking does not favour the first view.
            order = np.lexsort((rng.random(self.values.shape[1:]), -model.importances()))
        sizes = sizes_to_try(len(order))
        return order, [matthews(self.codes[held], model.predict(order[:size])) for size in sizes]


@dataclass
class _Svm:
    train: np.ndarray
    codes: np.ndarray
    test: np.ndarray
    trees: int
    rng: np.random.Generator

    def importances(self) -> np.ndarray:
        return (self._fitted(self.train).coef_ ** 2).sum(axis=0)

    def predict(self, columns: np.ndarray) -> np.ndarray:
        return self._fitted(self.train[:, columns]).predict(self.test[:, columns])

    def _fitted(self, values: np.ndarray) -> Any:
        return new_classifier("svm", self.trees, self.rng).fit(values, self.codes)


class _Forest:
    def __init__(
        self,
        train: np.ndarray,
        codes: np.ndarray,
        test: np.ndarray,
        trees: int,
        rng: np.random.Generator,
    ) -> None:
        self.codes, self.trees, self.tests = codes, trees, len(test)
        self.state = rng.integers(2**63, size=1, dtype=np.uint64)
        # Each edge lies halfway between two training values, as a tree's threshold does.
        ordered, after = np.sort(train, axis=0), np.arange(1, forest.BINS) * len(train)
        after = (after // forest.BINS).clip(min=1)
        edges, values = (ordered[after - 1] + ordered[after]) / 2, np.vstack([train, test])
        bins = np.zeros(values.shape, np.uint8)
        for edge in edges:
            bins += values > edge
        self.bins = np.ascontiguousarray(bins.T)

    def importances(self) -> np.ndarray:
        found = np.zeros(len(self.bins))
        self._votes(self.bins, found)
        return found

    def predict(self, columns: np.ndarray) -> np.ndarray:
        return self._votes(self.bins[columns], np.zeros(0)).argmax(axis=1)

    def _votes(self, bins: np.ndarray, importances: np.ndarray) -> np.ndarray:
        votes = np.zeros((self.tests, self.codes.max() + 1), np.int64)
        forest.vote(bins, self.codes, self.trees, self.state, votes, importances)
        return votes
