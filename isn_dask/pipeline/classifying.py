"""A classifier of new patients: each view's rules, weighed by how they did on left-out patients."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import log_softmax, softmax

from isn_dask.classifier import archive
from isn_dask.classifier.rules import Rule
from isn_dask.classifier.views import ViewModel, learn_view
from isn_dask.errors import InputError
from isn_dask.estimation.selection import features_of, fetch, is_dense
from isn_dask.io.locations import Location
from isn_dask.notes import counted, log, note, some
from isn_dask.patients.joining import LEAST_SAMPLES, is_several
from isn_dask.pipeline.journal import Journal, concerning, withheld
from isn_dask.pipeline.outputs import plain
from isn_dask.pipeline.placing import table_behind
from isn_dask.pipeline.predicted import Predictions
from isn_dask.pipeline.views import View, as_views, facts_of, measured
from isn_dask.preparation.scales import Scale
from isn_dask.preparation.steps import Preparation
from isn_dask.schema import SAMPLE, SOURCE, TARGET, is_networks

NO_MEASUREMENTS = (
    "A classifier works on measurements, which these networks do not hold. Give them as `table` "
    "(--table)."
)
_FOLDS = 5
_REFITTED_UP_TO = 1_000  # patients; with more, tuning on the left-out scores hardly flatters them


@dataclass(frozen=True, repr=False, eq=False)
class Classifier:
    """A frozen model that labels each new patient from that patient's tables alone.

    Attributes:
        classes: The subtypes, or None for a model of an outcome.
        n_known: How many patients it learnt from.
        accuracy: The share of them that get their own label in cross-validation. For an outcome,
            the share of its variance that is explained then.
        recall: That share within each of the `classes`.

    >>> import isn_dask as isn
    >>> cohort = isn.simulate.cohort()
    >>> rna = cohort.tables["rna"]
    >>> classifier = isn.subtype({"rna": isn.networks(rna[:140], cohort.scaffold)}).classifier
    >>> len(classifier.predict({"rna": rna[140:]}).table), classifier.accuracy > 0.95
    (10, True)
    """

    classes: list[Any] | None
    n_known: int
    accuracy: float
    recall: list[float]
    views: dict[str, ViewModel]
    mean: np.ndarray
    products: np.ndarray
    """Between the rules' left-out scores and, last, the targets. They weigh any choice of rules."""
    sharpness: float

    def __repr__(self) -> str:
        what = "an outcome" if self.classes is None else counted(len(self.classes), "subtype")
        return (
            f"Classifier of {what} from {some(self.views)}. Cross-validated on {self.n_known:,} "
            f"patients: {'accuracy' if self.classes else 'R²'} {self.accuracy:.2f}"
        )

    def summary(self) -> dict[str, Any]:
        """How well it did on left-out patients."""
        recall = dict(zip(self.classes or (), self.recall, strict=True))
        return {"accuracy": self.accuracy, "recall": recall} if recall else {"r2": self.accuracy}

    def predict(self, views: Any, *, centre: bool = False) -> Predictions:
        """Label the patients of `views`, a dict of tables by view name, as the cohort's were given.

        Patients may lack views and features. A `View` with a `batch` puts them in the cohort's
        batches. `centre` is for a new batch with the cohort's mix of subtypes: it moves each
        feature's mean to the cohort's, so the labels then depend on the batch.
        """
        if not is_several(views) and len(self.views) == 1:
            views = dict.fromkeys(self.views, views)
        if not (isinstance(views, Mapping) and views and views.keys() <= self.views.keys()):
            got = f", not {some(views)}" if isinstance(views, Mapping) and views else ""
            raise InputError(f"Name each table as one of the views {some(self.views, 20)}{got}.")
        views = as_views(views, journal := Journal())
        every = [sample for view in views.values() for sample in view.samples]
        if (ids := pd.Index(every, object, name=SAMPLE).unique()).empty:
            raise InputError("The tables hold no patient with a value.")
        parts, outside = [], np.zeros(len(ids), bool)
        for name, model in self.views.items():
            parts.append(own := np.full((len(model.rules), len(ids), len(self.mean)), np.nan))
            with journal.step(name):
                if name in views and len(view_ids := views[name].samples):
                    rows, table = ids.get_indexer(view_ids), _measurements(views[name])
                    own[:, rows], far = model.scores(table, views[name].batch, centre)
                    outside[rows] |= far
                    _note_outside(view_ids[far], len(rows))
                if len(absent := ids[np.isnan(own[0, :, 0])]):
                    note(f"No values for {counted(len(absent), 'patient')}: {some(absent)}.")
        scores = np.vstack(parts)
        outside |= np.isnan(scores).all(axis=(0, 2))
        fitted = self.mean + _combined(scores, self.products)
        log.info("%s", self)
        return Predictions(
            table=self._table(fitted, outside, ids).assign(outside=outside),
            known=None,
            details=self,
            views={name: facts_of(view) for name, view in views.items()},
            parameters={"prediction": {"method": "classifier", "centre": centre}},
            notes=journal.notes,
        )

    def save(self, path: Location, *, overwrite: bool = False) -> None:
        """Write one file for `load_classifier`. An earlier one is an error unless `overwrite`."""
        archive.write(self, path, overwrite=overwrite)

    def _table(self, fitted: np.ndarray, outside: np.ndarray, ids: pd.Index) -> pd.DataFrame:
        if self.classes is None:
            return pd.DataFrame({"outcome": fitted[:, 0]}, ids)
        chances = np.where(outside[:, None], np.nan, softmax(self.sharpness * fitted, axis=1))
        best = pd.Index(self.classes)[fitted.round(10).argmax(axis=1)]
        first = pd.DataFrame({"subtype": best, "confidence": np.nan_to_num(chances.max(1))}, ids)
        return first.join(pd.DataFrame(chances, ids, self.classes).add_prefix("score_"))


def load_classifier(path: Location) -> Classifier:
    """Open what `Classifier.save` or `--save-classifier` wrote. No code in the file is run."""
    return archive.read(path, Classifier, ViewModel, Rule, Preparation, Scale)


def train(views: Mapping[str, View], known: pd.Series, *, are_classes: bool = True) -> Classifier:
    """Learn the classes or numbers of the `known` patients. The views' others play no part."""
    known, classes = known.sort_index(), None
    if are_classes:
        codes, names = pd.factorize(known, sort=True)
        targets, classes = np.eye(len(names))[codes], plain(names.tolist())
    else:
        targets = pd.to_numeric(known, errors="coerce").to_numpy(float)[:, None]
        if len(bad := known[~np.isfinite(targets[:, 0])]):
            raise InputError(f"The outcome must be finite numbers, but has {some(bad, 3)}.")
    targets = targets - (mean := targets.mean(axis=0))
    dealt = np.lexsort(targets.T).argsort() % _FOLDS  # so that each fold has its share of a class
    folds = dealt == np.arange(_FOLDS if len(known) <= _REFITTED_UP_TO else 0)[:, None]
    models, parts = {}, []
    for name, view in views.items():
        with concerning(name), withheld():
            table = _measurements(view.restricted(known.index)).sortby(SAMPLE).compute()
            table = measured(table)
            if len(rows := known.index.get_indexer(table.indexes[SAMPLE])) < LEAST_SAMPLES:
                raise InputError(f"A classifier cannot learn from {counted(len(rows), 'patient')}.")
            given = {"kind": view.scale, "batch": view.batch, **_edges(view.data)}
            models[name], scores = learn_view(table, targets[rows], folds[:, rows], **given)
        parts.append(np.full((*scores.shape[:2], *targets.shape), np.nan))
        parts[-1][:, :, rows] = scores
    scores, *by_fold = np.hstack(parts)
    fitted = _combined(scores, products := _products(scores, targets))
    for held, own in zip(folds, by_fold, strict=True):
        base = targets[~held].mean(axis=0)
        weighing = _products(own[:, ~held], targets[~held] - base)
        fitted[held] = base + _combined(own[:, held], weighing)
    if classes is None:
        explained = float(1 - ((targets - fitted) ** 2).sum() / (products[-1, -1] or 1))
        return Classifier(None, len(known), explained, [], models, mean, products, 0)
    fitted += mean
    right = pd.Series(fitted.argmax(axis=1) == codes)
    # As if one more patient had an arbitrary label, so that a spotless record is not certainty.
    doubted = len(known) * (targets + mean) + 1 / len(classes)
    sharpness = max(
        np.geomspace(0.5, 50, 41), key=lambda t: np.vdot(doubted, log_softmax(t * fitted, axis=1))
    )
    record = float(right.mean()), right.groupby(codes).mean().tolist()
    return Classifier(classes, len(known), *record, models, mean, products, float(sharpness))


def _products(scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
    flat = np.nan_to_num([*scores, targets]).reshape(len(scores) + 1, -1)
    return flat @ flat.T


def _combined(scores: np.ndarray, products: np.ndarray) -> np.ndarray:
    """The least-squares sum, with no negative weight, of the rules that each patient has."""
    from scipy.optimize import nnls

    total, lengths = np.zeros(scores.shape[1:]), np.sqrt(products.diagonal()).clip(1e-150)
    cosines = products / lengths / lengths[:, None]
    patterns, groups = np.unique(~np.isnan(scores[..., 0].T), axis=0, return_inverse=True)
    for group, pattern in enumerate(patterns):
        if len(own := np.flatnonzero(pattern)):
            # The ridge shares weight between rules that are alike, which steadies small cohorts.
            root = np.linalg.cholesky(cosines[np.ix_(own, own)] + 0.05 * np.eye(len(own)))
            weights = nnls(root.T, np.linalg.solve(root, cosines[own, -1]))[0]
            weights *= lengths[-1] / lengths[own]
            total[groups == group] = np.tensordot(weights, scores[own][:, groups == group], 1)
    return total


def _measurements(view: View) -> xr.DataArray:
    if (table := table_behind(view)) is None:
        raise InputError(NO_MEASUREMENTS)
    return table


def _edges(nets: Any) -> dict[str, Any]:
    if not is_networks(nets):
        return {}
    if not isinstance(nets, xr.Dataset):  # bare weights do not name their nodes
        return {"nodes": pd.Index([])}
    pairs = None if is_dense(nets) else np.array(fetch(nets[SOURCE].data, nets[TARGET].data))
    return {"nodes": features_of(nets), "pairs": pairs}


def _note_outside(far: pd.Index, total: int) -> None:
    if len(far):
        note(
            f"{len(far):,} of {counted(total, 'new patient')} lie outside the cohort, far from the "
            f"known ones, so their results are only guesses: {some(far)}. Check their scale and "
            "quality. A whole batch can be centred on its own, with `centre` (--centre)."
        )
