"""What is frozen of one view: its preparation, its rules, and how far its patients reach."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.classifier.rules import Rule, on_edges, on_values
from isn_dask.errors import InputError
from isn_dask.neighborhoods.coordinates import Projection
from isn_dask.neighborhoods.oddities import tame_odd
from isn_dask.notes import counted, note, some
from isn_dask.patients.joining import LEAST_SAMPLES
from isn_dask.patients.tables import finite_values
from isn_dask.preparation.scales import Scale, learn_scale
from isn_dask.preparation.steps import Preparation, learn
from isn_dask.schema import FEATURE

_MANY_FEATURES, _FEATURES = 5_000, 2_000  # the latter where the cost grows with their square
_CLIP = 3  # standard deviations
_LEAST_REACH = 1.5  # times the median patient's squared distance
_LEAST_BATCH = 5
_LEAST_SHIFT = 0.3  # standard deviations
_SHARED = 0.15  # of a batch's squared distances from the cohort's main axes


@dataclass(frozen=True, eq=False)
class ViewModel:
    """From a table as it was read to standard scores, and from those to each rule's scores."""

    preparation: Preparation
    scale: Scale
    batches: Preparation
    means: np.ndarray
    spread: np.ndarray
    clip: float
    rules: list[Rule]
    """The first is on values, and its features are those that distances are taken on."""
    axes: np.ndarray
    reach: np.ndarray
    """The greatest of `_distances` that a patient of the cohort's kind has."""

    def scores(
        self, table: xr.DataArray, batch: Any, centre: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Rule × patient × target, with NaN for patients without values, and who lies outside."""
        if batch is None and not centre and (names := self.batch_names):
            note(f"Took no batch off. If they are from {some(names)}, give `batch` (--batch).")

        def through(steps: Preparation, data: xr.DataArray) -> xr.DataArray:
            return steps.apply(data, batch=batch if steps.batches and not centre else None)

        table = through(self.batches, _scaled(through(self.preparation, table), self.scale))
        z = (table.values - self.means) / self.spread
        if centre:
            if len(z) < _LEAST_BATCH:
                note(f"Centred only {counted(len(z), 'patient')}, which is a rough correction.")
            z -= np.nansum(z, axis=0) / (z == z).sum(axis=0).clip(1)
        own, filled = z[:, self.rules[0].columns], self._filled(z)
        scores = np.array([rule.scores(filled) for rule in self.rules])
        scores[:, np.isnan(own).all(axis=1)] = np.nan
        off = _off_axes(own, self.axes)
        return scores, (_distances(own, off) > self.reach).any(axis=1) | _shifted(off)

    @property
    def batch_names(self) -> list[str]:
        return self.preparation.batches or self.batches.batches

    def _filled(self, z: np.ndarray) -> np.ndarray:
        """Gaps are at the mean, and the other values make up for the length that this takes."""
        seen = (z == z).mean(axis=1, keepdims=True).clip(1e-12)
        return np.nan_to_num(z).clip(-self.clip, self.clip) / np.sqrt(seen)


def learn_view(
    table: xr.DataArray,
    targets: np.ndarray,
    folds: np.ndarray,
    *,
    kind: str | None,
    batch: Any,
    nodes: pd.Index | None = None,
    pairs: np.ndarray | None = None,
) -> tuple[ViewModel, np.ndarray]:
    """A view's model, and its patients' left-out scores: also by rules that never saw each fold.

    `folds` are masks of patients. Networks have `nodes`, and may have `pairs` of their positions.
    """
    scale = learn_scale(finite_values(table), kind)
    batches, table = learn(_scaled(table, scale), batch=batch)
    values, is_binary = np.array(table.values), scale.kind == "binary"
    if not is_binary:
        tame_odd(values)
    counts = (values == values).sum(axis=0).clip(1)
    means = np.nansum(values, axis=0) / counts
    spread = np.sqrt(np.nansum((values - means) ** 2, axis=0) / counts)
    if not (varies := spread > 1e-12 * np.abs(means)).any():
        raise InputError("No feature varies among the known patients. Leave the view out.")
    order = np.argsort(-spread * np.sqrt(counts) * varies, kind="stable")[: varies.sum()]
    columns = order[: _MANY_FEATURES if len(values) < _FEATURES else _FEATURES]
    spread = np.where(varies, spread, np.inf)
    z, targets = (table.values - means) / spread, targets - targets.mean(axis=0)
    extent = _axes(z[:, columns], targets), _reach(z[:, columns], targets)
    steps = Preparation(batches.features), scale, batches
    clip = np.inf if is_binary else _CLIP
    model = ViewModel(*steps, means, spread, clip, [], *extent)
    z = model._filled(z)
    fits = [partial(on_values, columns=columns, factors=np.sqrt(spread[columns]))]
    if nodes is not None:
        places = table.indexes[FEATURE].get_indexer(nodes)
        if pairs is None or (places < 0).all():  # nodes that are sets have no column
            among = order[np.isin(order, places) | (places < 0).all()]
            fits.append(partial(on_edges, columns=among[:_FEATURES], pairs=None))
        else:
            ends = places[pairs]
            used, ends = np.unique(ends[:, (ends >= 0).all(axis=0)], return_inverse=True)
            fits.append(partial(on_edges, columns=used, pairs=ends.reshape(2, -1)))
    rules, scores = [], np.full((1 + len(folds), len(fits), *targets.shape), np.nan)
    for place, fit in enumerate(fits):
        rule, scores[0, place] = fit(z, targets=targets)
        rules.append(rule)
        for held, own in zip(folds, scores[1:, place], strict=True):
            if (~held).sum() >= LEAST_SAMPLES:
                rule, own[~held] = fit(z[~held], targets=targets[~held] - targets[~held].mean(0))
                own[held] = rule.scores(z[held])
    return replace(model, rules=rules), scores


def _scaled(table: xr.DataArray, scale: Scale) -> xr.DataArray:
    return table.copy(deep=False, data=scale.apply(finite_values(table)))


def _axes(z: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The directions in which patients usually differ: principal ones, and between the classes."""
    z, count = np.nan_to_num(z).clip(-_CLIP, _CLIP), min(10, len(z) // 10, z.shape[1] // 10)
    rows = z[:: len(z) // 500 + 1]
    return np.r_[np.linalg.eigh(rows @ rows.T)[1].T[::-1][:count] @ rows, targets.T[1:] @ z]


def _reach(z: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Judged on half of the patients, with axes from the other half."""
    off = _off_axes(z[1::2], _axes(z[::2], targets[::2]))
    logs = np.log(_distances(z[1::2], off).clip(1e-12))
    middle, upper, top = np.quantile(logs, [0.5, 0.84, 0.98], axis=0)
    limits = [middle + np.log(_LEAST_REACH), top, middle + 3 * (upper - middle)]
    # A small cohort's means and spreads suit its own patients better than any others.
    return np.exp(np.max(limits, axis=0) + 4 / len(z))


def _off_axes(z: np.ndarray, axes: np.ndarray) -> np.ndarray:
    zeros = np.zeros(z.shape[1])
    across = Projection(zeros, axes, np.arange(len(zeros)), zeros + np.inf, zeros + 1)
    return across.deviations(z.clip(-_CLIP, _CLIP))


def _distances(z: np.ndarray, off: np.ndarray) -> np.ndarray:
    """Each patient's mean squared distance from the cohort's centre, and from its main axes."""
    sums = np.c_[np.nansum(np.minimum(z * z, _CLIP**2), axis=1), (off * off).sum(axis=1)]
    return sums / (z == z).sum(axis=1, keepdims=True).clip(1)


def _shifted(off: np.ndarray) -> np.ndarray:
    """Those who share a shift, which a batch shows even if it is too small to show in a patient."""
    if (n := len(off)) < _LEAST_BATCH:
        return np.zeros(n, bool)
    along = (off * (off.sum(axis=0) - off)).mean(axis=1) / (n - 1)  # the others' mean
    is_shared = along.mean() > max(_LEAST_SHIFT**2, (_SHARED + 0.5 / n) * (off * off).mean())
    return is_shared & (along > along.mean() / 2)
