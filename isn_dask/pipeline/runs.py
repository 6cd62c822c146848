"""Running a job from its files to a folder of results."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import xarray as xr

from isn_dask.errors import InputError
from isn_dask.estimation.networks import networks
from isn_dask.estimation.planning import plan
from isn_dask.io.clinical import read_clinical, read_labels
from isn_dask.io.locations import Location
from isn_dask.io.scaffolds import read_scaffold
from isn_dask.notes import counted, log, size_text, some
from isn_dask.pipeline import prediction, subtypes
from isn_dask.pipeline.jobs import Job
from isn_dask.pipeline.journal import Journal, concerning, withheld
from isn_dask.pipeline.methods import CLUSTERINGS, FUSIONS, PREDICTORS, Method, fusion_name
from isn_dask.pipeline.network_files import with_functions
from isn_dask.pipeline.outputs import OutputFolder
from isn_dask.pipeline.reading import Reader, read_numbers, same_table
from isn_dask.pipeline.settings import FusionOptions, SurvivalOptions, keys_in
from isn_dask.pipeline.subtyping import subtype
from isn_dask.pipeline.views import Strengths, View, measured
from isn_dask.schema import FEATURE, NOTES, SAMPLE

_BYTES_A_NUMBER = 22  # in fused.tsv


def run_subtype(job: Job, folder: Location, *, overwrite: bool = False) -> subtypes.Subtypes:
    """Read the job's files, find the subtypes and save them in `folder`."""
    OutputFolder(folder, subtypes.FILES, overwrite=overwrite, inputs=job.files())
    clustering = job.subtype.get("clustering", "spectral")
    _check_methods(job, CLUSTERINGS[clustering], job.subtype.get("clustering_options"))
    if job.survival and "path" not in job.survival:
        keys = keys_in(SurvivalOptions, job.survival)
        raise InputError(f"{some(keys)} needs `survival` (--survival).")
    read = partial(read_clinical, **job.survival, **_barcodes(job)) if job.survival else None
    reader = Reader(job.views, read, journal := Journal())
    views = _views(reader)
    n = min(data.sizes[SAMPLE] for data in reader.data.values())
    if clustering != "sccan":  # whose network covers only a sample
        size = size_text(_BYTES_A_NUMBER * n * n)
        log.info("The fused network will take about %s on disk.", size)
    survival, fusion = _without_notes(reader.clinical), _with_regulation(job.fusion, journal)
    result = subtype(
        views, survival=survival, compare=_values_alone(reader), **fusion, **job.subtype
    )
    result = replace(result, notes=[*journal.notes, *result.notes], inputs=job.inputs())
    result.save(folder, overwrite=overwrite)
    return result


def run_predict(job: Job, folder: Location, *, overwrite: bool = False) -> prediction.Predictions:
    """Read the job's files, predict for the new patients and save that in `folder`."""
    OutputFolder(folder, prediction.FILES, overwrite=overwrite, inputs=job.files())
    method = PREDICTORS[job.predict.get("method", "propagation")]
    _check_methods(job, method, job.predict.get("method_options"))
    labels, outcome = job.known.get("labels"), job.known.get("outcome")
    if bool(labels) == bool(outcome):
        raise InputError("Give either `labels` (--labels) or `outcome` (--outcome).")
    read: Callable[..., pd.Series] = read_labels if labels else read_numbers
    read = partial(read, labels or outcome, column=job.known.get("label_column"), **_barcodes(job))
    reader = Reader(job.views, read, journal := Journal())
    known = {"labels" if labels else "outcome": _without_notes(reader.clinical)}
    fusion = _with_regulation(job.fusion, journal)
    result = prediction.predict(_views(reader), **known, **fusion, **job.predict)
    result = replace(result, notes=[*journal.notes, *result.notes], inputs=job.inputs())
    result.save(folder, overwrite=overwrite)
    return result


def _check_methods(job: Job, method: Method, options: Mapping[str, Any] | None) -> None:
    """Refuse what is wrong whatever the files hold, before they are read."""
    method.bind(options)
    fusion = fusion_name(job.fusion.get("fusion"), job.fusion.get("partial", False))
    FUSIONS[fusion].split(job.fusion.get("fusion_options"))
    for name, file in job.views.items():
        with concerning(name):
            View(None, **file.comparison)


def _views(reader: Reader) -> dict[str, View]:
    """The views, with their networks still to be computed. Their sizes are logged."""
    views = {}
    for name, file in reader.views.items():
        data = _without_notes(reader.data[name])
        settings: dict[str, Any] = dict(file.comparison)
        if file.kind != "values" and not isinstance(data, xr.Dataset):
            scaffold = _without_notes(reader.scaffold(file, data.indexes[FEATURE]))
            with reader.journal.step(name):
                options = with_functions(file.networks)
                data = _without_notes(networks(measured(data), scaffold, **options))
        if file.kind != "values":
            size = plan(data)
            log.info(
                "%s: networks of %s × %s (%s), used block by block and never held.",
                *(name, counted(size.samples, "patient"), counted(size.edges, "edge")),
                size_text(size.nbytes),
            )
        with withheld():  # their users say what happens to a feature without a number
            for key in {"ranks", "feature_weights"} & set(settings):
                settings[key] = read_numbers(settings[key])
        views[name] = (Strengths if file.kind == "strengths" else View)(data, **settings)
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
    levels = {view.table.get("barcodes") for view in job.views.values()} - {None}
    return {"barcodes": levels.pop()} if len(levels) == 1 else {}


def _with_regulation(options: FusionOptions, journal: Journal) -> dict[str, Any]:
    with journal.step():
        path = options.get("regulation")
        return {**options, "regulation": read_scaffold(path) if path else None}


def _without_notes(data: xr.DataArray | xr.Dataset | pd.DataFrame | pd.Series | None) -> Any:
    """`data` without the notes that the job's journal has already."""
    if data is not None:
        data = data.copy(deep=False)
        data.attrs = {key: value for key, value in data.attrs.items() if key != NOTES}
    return data
