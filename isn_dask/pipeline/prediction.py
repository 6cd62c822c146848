"""Subtypes or outcomes of new patients, from those of known ones."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from isn_dask.errors import InputError
from isn_dask.io.ids import explain_mismatch
from isn_dask.notes import counted, note, some
from isn_dask.options import whole_number
from isn_dask.patients.joining import LEAST_SAMPLES, by_sample
from isn_dask.pipeline import steps
from isn_dask.pipeline.classifying import train
from isn_dask.pipeline.journal import Journal
from isn_dask.pipeline.methods import (
    OUTCOME_PREDICTORS,
    PREDICTORS,
    Method,
    choose,
    fusion_name,
    published_settings,
)
from isn_dask.pipeline.placing import table_behind
from isn_dask.pipeline.predicted import Predictions
from isn_dask.pipeline.views import View, as_views, facts_of
from isn_dask.schema import NOTES

_COMPARING = ("distance", "squared", "feature_weights", "kernel", "sigma")


def predict(
    views: Any,
    labels: Any = None,
    *,
    outcome: Any = None,
    method: str | None = None,
    centre: bool = False,
    fusion: str | None = None,
    neighbors: int | None = None,
    sigma: float | None = None,
    iterations: int | None = None,
    partial: bool = False,
    regulation: Any = None,
    seed: int = 0,
    fusion_options: Mapping[str, Any] | None = None,
    method_options: Mapping[str, Any] | None = None,
) -> Predictions:
    """Give new patients the subtype, or the outcome, of the known patients whom they resemble.

    The `views` hold known and new patients together. `labels` is a Series of classes by patient,
    and `outcome` one of numbers: give one. Every patient who has no value there is new.

    By default a `Classifier` is trained on the known patients' measurements, so a result does not
    depend on the other new patients, unless `centre` moves their means to those of the known ones.

    `method` may be "propagation" or "consistency" (see `fusion.predict_labels`) on the views fused
    as in `subtype`, whose options these are and imply "propagation". For `labels` it may be one of
    `isn.models`, which fuse the views themselves: "inf", "mogcn" or "few-shot". `method_options`
    are further arguments of its function or estimator.

    >>> import isn_dask as isn
    >>> cohort = isn.simulate.cohort()
    >>> nets = isn.networks(cohort.tables["rna"], cohort.scaffold)
    >>> isn.predict(nets, cohort.subtypes[:140]).labels.equals(cohort.subtypes[140:])
    True
    """
    if (labels is None) == (outcome is None):
        raise InputError("Give either `labels` (--labels) or `outcome` (--outcome).")
    seed = whole_number("seed", seed, least=0)
    views = as_views(views, journal := Journal())
    given: dict[str, Any] = {"neighbors": neighbors, "sigma": sigma, "iterations": iterations}
    given |= {"regulation": regulation, "fusion_options": fusion_options}
    named = {"method": method, "method_options": method_options, "fusion": fusion}
    reasons = published_settings(named, given, *map(vars, views.values()), predicting=True)
    are_classes = outcome is None
    values = labels if are_classes else outcome
    if not reasons and all(table_behind(view) is not None for view in views.values()):
        return _classified(views, values, are_classes, centre, journal)
    reason = some(reasons) or "networks without their measurements (`table`, --table)"
    if centre:
        raise InputError(f"Only the default classifier can `centre`, which rules out {reason}.")
    if method is None:
        method = "propagation"
        journal.tell([f"Used propagation because of {reason}, so new patients sway each other."])
    if not are_classes and method in PREDICTORS.keys() - OUTCOME_PREDICTORS.keys():
        raise InputError(f"{method!r} predicts classes, not numbers. Give `labels` (--labels).")
    predictor = choose(PREDICTORS if are_classes else OUTCOME_PREDICTORS, method, "method")
    name = fusion_name(fusion, partial)
    views, samples = steps.join(views, name, partial, journal)
    fusing = steps.plan_fusion(views, name, journal, **given)
    offered: dict[str, Any] = {"neighbors": neighbors, "seed": seed}
    if predictor.is_model:
        offered |= {"sigma": sigma, "iterations": iterations}
        unused = {"fusion": fusion, "fusion_options": fusion_options, "iterations": iterations}
        _refuse_idle(predictor, views, unused)
    function = steps.bind(predictor, method_options, views, samples, **offered)
    known = _known(values, samples, journal, are_classes)
    if predictor.takes != "views":
        steps.plan_memory(views, len(samples), fusing, predictor)

    views = steps.prepare(views, journal)
    facts, fusion_settings = {key: facts_of(view) for key, view in views.items()}, None
    first: Any = steps.data_of(views)
    if "views" not in (predictor.takes, fusing.method.takes):
        distances = steps.compare(views, fusing, journal)
        first = steps.link(views, distances, fusing, journal)
        facts = {key: facts_of(view, distances[key], first[key]) for key, view in views.items()}
    if predictor.takes == "network":
        first = steps.fuse(views, first, fusing, journal)
        fusion_settings = fusing.settings(first, len(views))
    details = steps.run(function, journal, first, known)
    new = samples[~samples.isin(known.index)]
    return Predictions(
        table=_table(details, "subtype" if are_classes else "outcome").reindex(new),
        known=known,
        details=details,
        views=facts,
        parameters={
            "fusion": fusion_settings,
            "prediction": {**steps.settings_of(predictor, function, details), "method": method},
            "seed": seed,
        },
        notes=journal.notes,
    )


def _classified(
    views: steps.Views, values: Any, are_classes: bool, centre: bool, journal: Journal
) -> Predictions:
    views, samples = steps.join(views, None, True, journal)
    known = _known(values, samples, journal, are_classes, or_one=True)
    with journal.step():
        if are_classes and known.nunique() == 1:
            note(f"All known patients are in {some(known.unique())}, so all new ones are too.")
        classifier = train(views, known, are_classes=are_classes)
    new = samples[~samples.isin(known.index)]
    tables = {
        name: View(table_behind(view), batch=view.batch)
        for name, view in steps.restricted(views, new).items()
        if len(view.samples)
    }
    result = classifier.predict(tables, centre=centre)
    journal.keep(result.notes)
    return replace(result, table=result.table.reindex(new), known=known, notes=journal.notes)


def _refuse_idle(model: Method, views: steps.Views, fusing: Mapping[str, Any]) -> None:
    """A model builds its own network, so these settings would silently do nothing."""
    idle = [key for key, v in fusing.items() if v is not None and key not in model.parameters()]
    if model.takes == "views":
        for view in views.values():
            values = {key: getattr(view, key) for key in _COMPARING}
            idle += [key for key, v in values.items() if v is not None and v is not False]
    if idle:
        raise InputError(
            f"{some(dict.fromkeys(idle))} does not apply to {model.title}, which builds its own "
            "network. Leave it out, and set the model's options with `method_options` "
            "(--method-option)."
        )


def _known(
    values: Any, samples: pd.Index, journal: Journal, are_classes: bool, *, or_one: bool = False
) -> pd.Series:
    name = "labels" if are_classes else "outcome"
    journal.keep(getattr(values, "attrs", {}).get(NOTES, ()))
    given = by_sample(values, name, samples).dropna()
    inside = given.index.isin(samples)
    known = given[inside]
    if known.empty:
        sides = {f"`{name}`": given.index, "the cohort": samples}
        raise InputError(f"No patient of the views is in `{name}`: {explain_mismatch(sides)}")
    if len(known) == len(samples):
        raise InputError(
            f"All {len(samples):,} patients are in `{name}` already, so none is new. "
            "Add the new patients to every view (--new)."
        )
    # Measurements given as labels would make most patients a class of their own.
    classes = known.nunique()
    least = 1 if or_one and len(known) >= LEAST_SAMPLES else 2  # a single cloud has one subtype
    if are_classes and (classes < least or classes > max(20, len(known) / 2)):
        raise InputError(
            f"The labels of the {len(known):,} known patients are {some(known.unique(), 3)}. "
            "Give a few classes, at least two, or numbers as `outcome` (--outcome)."
        )
    if not inside.all():
        absent = given.index[~inside]
        with journal.step():
            note(
                f"Left out {counted(len(absent), 'known patient')} not in the views: "
                f"{some(absent)}."
            )
    return known


def _table(details: Any, name: str) -> pd.DataFrame:
    if isinstance(details, pd.Series):
        return details.to_frame(name)
    if hasattr(details, "probabilities_"):
        labels, scores = details.labels_, details.probabilities_
        confidence = scores.max(axis=1)
    else:
        labels, scores, confidence = details.labels, details.scores, details.confidence
    return pd.DataFrame({name: labels, "confidence": confidence}).join(scores.add_prefix("score_"))
