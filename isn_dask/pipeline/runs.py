"""Running a job from its files to a folder of results."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import xarray as xr

from isn_dask.analysis.strengths import strength
from isn_dask.errors import InputError
from isn_dask.estimation.networks import networks
from isn_dask.estimation.planning import plan
from isn_dask.io.clinical import read_clinical, read_labels
from isn_dask.io.locations import Location
from isn_dask.io.scaffolds import read_scaffold
from isn_dask.notes import counted, log, size_text, some
from isn_dask.pipeline import prediction, subtypes
from isn_dask.pipeline.jobs import CLINICAL, NETWORKS, PREDICT, SUBTYPE, VIEW, Job
from isn_dask.pipeline.journal import Journal, withheld
from isn_dask.pipeline.network_files import with_functions
from isn_dask.pipeline.outputs import OutputFolder
from isn_dask.pipeline.reading import Reader, read_numbers, same_table
from isn_dask.pipeline.subtyping import subtype
from isn_dask.pipeline.views import View, measured
from isn_dask.schema import NOTES, SAMPLE

_BYTES_A_NUMBER = 22  # in fused.tsv


def run_subtype(job: Job, folder: Location, *, overwrite: bool = False) -> subtypes.Subtypes:
    """Read the job's files, find the subtypes and save them in `folder`."""
    OutputFolder(folder, subtypes.FILES, overwrite=overwrite, inputs=job.files())
    job = job.without_new_patients()
    survival = CLINICAL.arguments(job.settings)
    if survival and "path" not in survival:
        raise InputError(f"{some(CLINICAL.settings(survival))} needs `survival` (--survival).")
    read = partial(read_clinical, **survival, **_barcodes(job)) if survival else None
    reader = Reader(job.views, read, journal := Journal())
    views = _views(reader)
    n = min(data.sizes[SAMPLE] for data in reader.data.values())
    if job.settings.get("clustering") != "sccan":  # whose network covers only a sample
        size = size_text(_BYTES_A_NUMBER * n * n)
        log.info("The fused network will take about %s on disk.", size)
    arguments = _with_regulation(SUBTYPE.arguments(job.settings), journal)
    arguments["survival"] = _without_notes(reader.clinical)
    result = subtype(_finished(views, job, journal), compare=_values_alone(reader), **arguments)
    result = replace(result, notes=[*journal.notes, *result.notes], inputs=job.inputs())
    result.save(folder, overwrite=overwrite)
    return result


def run_predict(job: Job, folder: Location, *, overwrite: bool = False) -> prediction.Predictions:
    """Read the job's files, predict for the new patients and save that in `folder`."""
    OutputFolder(folder, prediction.FILES, overwrite=overwrite, inputs=job.files())
    readers: dict[str, Callable[..., Any]] = {"labels": read_labels, "outcome": read_numbers}
    given = [key for key in readers if key in job.settings]
    if len(given) != 1:
        raise InputError("Give either `labels` (--labels) or `outcome` (--outcome).")
    (key,), column = given, job.settings.get("label_column")
    read = partial(readers[key], job.settings[key], column=column, **_barcodes(job))
    reader = Reader(job.views, read, journal := Journal())
    arguments = _with_regulation(PREDICT.arguments(job.settings), journal)
    arguments[key] = _without_notes(reader.clinical)
    result = prediction.predict(_finished(_views(reader), job, journal), **arguments)
    result = replace(result, notes=[*journal.notes, *result.notes], inputs=job.inputs())
    result.save(folder, overwrite=overwrite)
    return result


def _views(reader: Reader) -> dict[str, View]:
    """The views, with their networks still to be computed. Their sizes are logged."""
    views = {}
    for name, file in reader.views.items():
        data, settings = _without_notes(reader.data[name]), file.arguments(VIEW)
        if file.kind != "values" and not isinstance(data, xr.Dataset):
            scaffold = _without_notes(reader.scaffold(name))
            with reader.journal.step(name):
                options = with_functions(file.arguments(NETWORKS))
                data = _without_notes(networks(measured(data), scaffold, **options))
        if file.kind != "values":
            size = plan(data)
            log.info(
                "%s: networks of %s × %s (%s), used block by block and never held.",
                *(name, counted(size.samples, "patient"), counted(size.edges, "edge")),
                size_text(size.nbytes),
            )
        with withheld():  # WSNF and `distances` say what happens to a feature without a number
            for key in {"ranks", "feature_weights"} & set(settings):
                settings[key] = read_numbers(settings[key])
        with reader.journal.step(name):
            views[name] = View(data, **settings)
    return views


def _finished(views: dict[str, View], job: Job, journal: Journal) -> dict[str, View]:
    """The views with node strengths in place of networks where the job asks for those."""
    for name in (name for name, file in job.views.items() if file.kind == "strengths"):
        with journal.step(name):
            strengths = _without_notes(strength(views[name].data))
        views[name] = replace(views[name], data=strengths[:, strengths["degree"].values > 0])
    return views


def _values_alone(reader: Reader) -> dict[str, xr.DataArray]:
    """The tables behind the networks, unless they are views too: values may tell another story."""
    found, seen = {}, [file for file in reader.views.values() if file.kind == "values"]
    for name, file in reader.views.items():
        is_table = isinstance(reader.data[name], xr.DataArray)
        if is_table and not any(same_table(file, other) for other in seen):
            found[f"{name} (values)"] = _without_notes(reader.data[name])
            seen.append(file)
    return found


def _barcodes(job: Job) -> dict[str, Any]:
    """The clinical table's ids are cut as those of the views are."""
    levels = {view.settings.get("barcodes") for view in job.views.values()} - {None}
    return {"barcodes": levels.pop()} if len(levels) == 1 else {}


def _with_regulation(arguments: dict[str, Any], journal: Journal) -> dict[str, Any]:
    if "regulation" in arguments:
        with journal.step():
            arguments["regulation"] = read_scaffold(arguments["regulation"])
    return arguments


def _without_notes(data: xr.DataArray | xr.Dataset | pd.DataFrame | pd.Series | None) -> Any:
    """`data` without the notes that the job's journal has already."""
    if data is not None:
        data = data.copy(deep=False)
        data.attrs = {key: value for key, value in data.attrs.items() if key != NOTES}
    return data
