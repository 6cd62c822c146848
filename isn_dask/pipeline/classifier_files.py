"""A classifier of a job on files, with that job's preparation in it, and its use on other files."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.classifier import archive
from isn_dask.errors import InputError, StoreError
from isn_dask.io import files
from isn_dask.io.locations import Location, shown
from isn_dask.io.tables import read_samples
from isn_dask.io.tables.preparation import deferred, learn_from
from isn_dask.notes import note, some
from isn_dask.pipeline import predicted, subtypes
from isn_dask.pipeline.classifying import NO_MEASUREMENTS, Classifier, load_classifier, train
from isn_dask.pipeline.file_views import lacks_measurements, read_batches
from isn_dask.pipeline.jobs import KINDS, Job, ViewFile
from isn_dask.pipeline.journal import Journal, withheld
from isn_dask.pipeline.outputs import OutputFolder
from isn_dask.pipeline.reading import Reader
from isn_dask.pipeline.views import View
from isn_dask.preparation.steps import Preparation
from isn_dask.schema import SAMPLE

_FROZEN = ("normalize", "features", "log", "top_variable")


def frozen(reader: Reader, views: Mapping[str, View], labels: pd.Series) -> Classifier:
    """The classifier of a job's `labels`, which takes tables as they are in the job's files."""
    views, steps = dict(views), {}
    for name, file in reader.views.items():
        table, is_store = reader.data[name], isinstance(reader.data[name], xr.Dataset)
        source: Any = file.comparison.get("table") if is_store else file.path
        if source and deferred(file.table)[1].keys() - {"barcodes"}:
            with withheld():
                steps[name], table = _learnt(source, file, table.indexes[SAMPLE])
        if isinstance(table, xr.DataArray):
            held: dict[str, Any] = {"data" if file.kind == "values" else "table": table}
            views[name] = replace(views[name], **held)
    found = train(views, labels)
    models = {name: replace(found.views[name], preparation=own) for name, own in steps.items()}
    return replace(found, views=found.views | models)


def check_target(path: Location, job: Job, folder: Location, *, overwrite: bool) -> None:
    """Refuse a classifier that could not be trained or written, before the job's long steps."""
    for name, file in job.views.items():
        if lacks_measurements(file):
            raise InputError(f"{name}: {NO_MEASUREMENTS}")
    results = (os.path.join(folder, name) for name in subtypes.FILES)
    taken = {os.path.realpath(files.address(own)) for own in (folder, *results, *job.files())}
    if os.path.realpath(files.address(path)) in taken:
        raise StoreError(f"{shown(path)} is an input or another result. Choose another name.")
    archive.check(path, overwrite=overwrite)


def _learnt(path: str, file: ViewFile, ids: pd.Index) -> tuple[Preparation, xr.DataArray]:
    arguments, options = deferred(file.table)
    raw = read_samples(path, sample_hints=ids, **arguments)
    steps, table, batch = learn_from(raw, **options)
    if steps.scaling == "tmm":  # whose reference is one patient's counts, which must not be kept
        means = np.nan_to_num(raw.mean(SAMPLE).values.astype(float))
        steps = replace(steps, reference=means * steps.reference.sum() / means.sum())
        table = steps.apply(raw, batch=batch)
    return steps, table


def run_classifier(
    job: Job, path: Location, folder: Location, *, overwrite: bool = False
) -> predicted.Predictions:
    """Label the patients of the job's tables by the classifier in `path`, and save the result."""
    OutputFolder(folder, predicted.FILES, overwrite=overwrite, inputs=[path, *job.files()])
    if idle := [*job.known, *(job.predict.keys() - {"centre"})]:
        raise InputError(f"A classifier has been trained already. Leave out {some(idle)}.")
    classifier, journal = load_classifier(path), Journal()
    views: dict[str, View] = {}
    has_new = any(file.new for file in job.views.values())  # then the others are the cohort's
    for given, file in job.views.items():
        if has_new and not file.new:
            continue
        names = [name for name in classifier.views if _aliases(name) & {given, file.path}]
        if not names and len(job.views) == len(classifier.views) == 1:
            names = list(classifier.views)
        if not names or views.keys() & names:
            raise InputError(
                f"The classifier's views are {some(classifier.views, 20)}, and {given!r} names "
                "none that is still free. Give each one table, with --new VIEW TABLE."
            )
        with journal.step(names[0]):
            views |= dict.fromkeys(names, _new_view(file, classifier, names[0]))
    result = classifier.predict(views, **job.predict)  # type: ignore[misc]
    inputs = job.inputs() | {"classifier": path}
    result = replace(result, notes=journal.before(result.notes), inputs=inputs)
    result.save(folder, overwrite=overwrite)
    return result


def _aliases(name: str) -> set[str]:
    """Views that were made from one file are named after it, and after their kind."""
    return {name, *(name.removesuffix(f"_{kind}") for kind in KINDS)}


def _new_view(file: ViewFile, classifier: Classifier, name: str) -> View:
    model, arguments = classifier.views[name], deferred(file.table)[0]
    arguments.pop("features", None)
    if file.table.get("log") and not (model.preparation.log or model.preparation.scaling):
        arguments["log"] = True  # the cohort's values were logged before its job, as a store's are
    if idle := [key for key in _FROZEN if key in file.table and key not in arguments]:
        note(f"Ignored {some(idle)}, since the classifier holds the cohort's own preparation.")
    hints = model.preparation.measured or model.preparation.features
    if "batch" in file.table and not model.batch_names:
        raise InputError("The cohort had no batches. For a new one, set `centre` (--centre).")
    table = read_samples(file.new or file.path, feature_hints=hints, **arguments)
    return View(table.drop_attrs(), batch=read_batches(file, table))
