"""Subtypes or outcomes of new patients, from those of known ones."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial as bound
from typing import Any

import pandas as pd

from isn_dask._version import __version__
from isn_dask.errors import InputError
from isn_dask.io.ids import explain_mismatch
from isn_dask.io.locations import Location
from isn_dask.io.text import write_table
from isn_dask.notes import counted, note, some
from isn_dask.options import whole_number
from isn_dask.patients.joining import by_sample
from isn_dask.pipeline import steps
from isn_dask.pipeline.journal import Journal
from isn_dask.pipeline.methods import OUTCOME_PREDICTORS, PREDICTORS, Method, choose, fusion_name
from isn_dask.pipeline.outputs import OutputFolder, json_writer, plain
from isn_dask.pipeline.views import as_views, facts_of
from isn_dask.schema import NOTES

FILES = ("predictions.tsv", "predictions.json")

_COMPARING = ("distance", "squared", "feature_weights", "kernel", "sigma")


@dataclass(frozen=True, repr=False, eq=False)
class Predictions:
    """The result of `predict`.

    Attributes:
        table: A row for each new patient: the `subtype` and, as far as the method gives them, its
            `confidence` and a `score_` for each class; or the `outcome`.
        known: The labels or outcomes that were learnt from.
        details: The method's own result or fitted estimator, which covers the known patients too.
        views, parameters, notes, inputs: As in `Subtypes`.
    """

    table: pd.DataFrame
    known: pd.Series
    details: Any
    views: dict[str, dict[str, Any]]
    parameters: dict[str, Any]
    notes: list[str]
    inputs: Mapping[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        text = (
            f"Predicted the {self.labels.name} of {counted(self.labels.count(), 'new patient')} "
            f"from {len(self.known):,} known"
        )
        if self.labels.name == "outcome":
            return f"{text}: {self.labels.min():.3g} to {self.labels.max():.3g}"
        sizes = self.labels.value_counts().head(10).items()
        return f"{text}: " + ", ".join(f"{size:,} in {str(name)!r}" for name, size in sizes)

    @property
    def labels(self) -> pd.Series:
        """Each new patient's subtype or outcome."""
        return self.table.iloc[:, 0]

    def summary(self) -> dict[str, Any]:
        """The content of `predictions.json`."""
        counts = {"n_known": len(self.known), "n_new": len(self.table)}
        rest = {name: getattr(self, name) for name in ("views", "parameters", "inputs", "notes")}
        is_model = PREDICTORS[self.parameters["prediction"]["method"]].is_model
        model = {"model": self.details.summary()} if is_model else {}
        return plain({"isn_dask_version": __version__, **counts, **model, **rest})

    def save(self, folder: Location, *, overwrite: bool = False) -> None:
        """Write predictions.tsv and predictions.json in `folder`, as `Subtypes.save` does."""
        writers = (bound(write_table, self.table), json_writer(self.summary()))
        OutputFolder(folder, FILES, overwrite=overwrite).write(
            dict(zip(FILES, writers, strict=True))
        )


def predict(
    views: Any,
    labels: Any = None,
    *,
    outcome: Any = None,
    method: str = "propagation",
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

    The `views` hold known and new patients together, and are fused as in `subtype`, whose options
    these are. `labels` is a Series of classes by patient, and `outcome` one of numbers: give one.
    Every patient of the views who has no value there is new.

    `method` is "propagation" or "consistency" (see `fusion.predict_labels`), or for `labels` one of
    `isn.models`, which fuse the views themselves: "inf", "mogcn" or "few-shot". `method_options`
    are further arguments of its function or estimator.
    """
    if (labels is None) == (outcome is None):
        raise InputError("Give either `labels` (--labels) or `outcome` (--outcome).")
    if outcome is not None and method in PREDICTORS.keys() - OUTCOME_PREDICTORS.keys():
        raise InputError(f"{method!r} predicts classes, not numbers. Give `labels` (--labels).")
    predictor = choose(PREDICTORS if outcome is None else OUTCOME_PREDICTORS, method, "method")
    journal, name = Journal(), fusion_name(fusion, partial)
    views, samples = steps.join(as_views(views, journal), name, partial, journal)
    fusing = steps.plan_fusion(
        views,
        name,
        neighbors=neighbors,
        sigma=sigma,
        iterations=iterations,
        regulation=regulation,
        options=fusion_options,
        journal=journal,
    )
    offered: dict[str, Any] = {"neighbors": neighbors, "seed": whole_number("seed", seed, least=0)}
    if predictor.is_model:
        offered |= {"sigma": sigma, "iterations": iterations}
        given = {"fusion": fusion, "fusion_options": fusion_options, "iterations": iterations}
        _refuse_idle(predictor, views, given)
    function = steps.bind(predictor, method_options, views, samples, **offered)
    known = _known(labels if outcome is None else outcome, samples, journal, outcome is None)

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
        table=_table(details, "subtype" if outcome is None else "outcome").reindex(new),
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


def _known(values: Any, samples: pd.Index, journal: Journal, are_classes: bool) -> pd.Series:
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
    if are_classes and (classes == 1 or classes > max(20, len(known) / 2)):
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
        scores = details.probabilities_
        columns = [details.labels_.rename(name), scores.max(axis=1).rename("confidence")]
        return pd.concat([*columns, scores.add_prefix("score_")], axis=1)
    columns = [details.labels.rename(name)]
    if hasattr(details, "confidence"):
        columns.append(details.confidence.rename("confidence"))
    if hasattr(details, "scores"):
        columns.append(details.scores.add_prefix("score_"))
    return pd.concat(columns, axis=1)
