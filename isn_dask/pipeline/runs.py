"""Running a job from its files to a folder of results."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, cast

import pandas as pd
import xarray as xr

from isn_dask.errors import InputError
from isn_dask.estimation.networks import networks
from isn_dask.estimation.planning import plan
from isn_dask.io.clinical import read_clinical, read_labels
from isn_dask.io.locations import Location
from isn_dask.io.scaffolds import read_scaffold
from isn_dask.io.sets import read_sets
from isn_dask.io.tables import read_samples
from isn_dask.notes import counted, log, size_text, some
from isn_dask.pipeline import predicted, prediction, subtypes
from isn_dask.pipeline.classifier_files import frozen, with_tables
from isn_dask.pipeline.jobs import Job, ViewFile
from isn_dask.pipeline.journal import Journal, concerning, withheld
from isn_dask.pipeline.methods import (
    CLUSTERINGS,
    FUSIONS,
    PREDICTORS,
    Method,
    fusion_name,
    published_settings,
)
from isn_dask.pipeline.network_files import with_functions
from isn_dask.pipeline.outputs import OutputFolder
from isn_dask.pipeline.placing import prepared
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
    reads, options = _clinical_readers(job), cast(dict[str, Any], dict(job.subtype))
    comparisons = [view.comparison for view in job.views.values()]
    is_default = not published_settings(comparisons, **job.fusion, **job.subtype)
    files = {name: _batch_later(file) if is_default else file for name, file in job.views.items()}
    reader = Reader(files, next(iter(reads.values()), None), journal := Journal())
    options |= dict.fromkeys([*reads][:1], _without_notes(reader.clinical))
    if len(reads) > 1:
        ids = [sample for data in reader.data.values() for sample in data.indexes[SAMPLE]]
        with withheld() as notes:
            options["clinical"] = _without_notes(reads["clinical"](sample_hints=ids))
        journal.tell(text for text in notes if not text.startswith("Read no survival"))
    with journal.step():
        if "gene_sets" in options:
            ids = [feature for data in reader.data.values() for feature in data.indexes[FEATURE]]
            options["gene_sets"] = read_sets(options["gene_sets"], feature_hints=ids)
    views = _views(reader, job if is_default else None)
    beside = _values_alone(reader, views)
    if not is_default and clustering != "sccan":  # whose network covers only a sample
        n = min(data.sizes[SAMPLE] for data in reader.data.values())
        log.info(
            "The fused network will take about %s on disk.", size_text(_BYTES_A_NUMBER * n * n)
        )
    result = subtype(views, compare=beside, **_with_regulation(job.fusion, journal), **options)
    result = replace(result, notes=[*journal.notes, *result.notes], inputs=job.inputs())
    result.save(folder, overwrite=overwrite)
    return replace(result, _train=partial(frozen, job, reader, views, result.labels))


def run_predict(job: Job, folder: Location, *, overwrite: bool = False) -> predicted.Predictions:
    """Read the job's files, predict for the new patients and save that in `folder`."""
    OutputFolder(folder, predicted.FILES, overwrite=overwrite, inputs=job.files())
    method = PREDICTORS[job.predict.get("method", "propagation")]
    _check_methods(job, method, job.predict.get("method_options"))
    labels, outcome = job.known.get("labels"), job.known.get("outcome")
    if bool(labels) == bool(outcome):
        raise InputError("Give either `labels` (--labels) or `outcome` (--outcome).")
    read: Callable[..., pd.Series] = read_labels if labels else read_numbers
    read = partial(read, labels or outcome, column=job.known.get("label_column"), **_barcodes(job))
    comparisons = [view.comparison for view in job.views.values()]
    is_default = not prediction.settings_of_methods(comparisons, **job.fusion, **job.predict)
    files = {name: _batch_later(file) if is_default else file for name, file in job.views.items()}
    reader = Reader(files, read, journal := Journal())
    views = with_tables(job, reader, _views(reader, job)) if is_default else _views(reader)
    known = {"labels" if labels else "outcome": _without_notes(reader.clinical)}
    fusion = _with_regulation(job.fusion, journal)
    result = prediction.predict(views, **known, **fusion, **job.predict)
    result = replace(result, notes=[*journal.notes, *result.notes], inputs=job.inputs())
    result.save(folder, overwrite=overwrite)
    return result


def _clinical_readers(job: Job) -> dict[str, Callable[..., pd.DataFrame]]:
    """How to read `survival` and `clinical`. Of two files, each gets the options named for it."""
    given: dict[str, Any] = {**job.survival}
    survival, clinical = given.pop("path", None), job.subtype.get("clinical")
    if given and not (survival or clinical):
        keys = keys_in(SurvivalOptions, job.survival)
        raise InputError(f"{some(keys)} needs `survival` (--survival) or `clinical` (--clinical).")
    read = partial(read_clinical, **_barcodes(job))
    if not clinical:
        return {"survival": partial(read, survival, **given)} if survival else {}
    if survival in (None, clinical):
        return {"clinical": partial(read, clinical, require_survival=bool(survival), **given)}
    columns = {key: given.pop(key) for key in ("time", "event", "event_value") if key in given}
    return {
        "survival": partial(read, survival, **columns),
        "clinical": partial(read, clinical, require_survival=False, **given),
    }


def _check_methods(job: Job, method: Method, options: Mapping[str, Any] | None) -> None:
    """Refuse what is wrong whatever the files hold, before they are read."""
    method.bind(options)
    fusion = fusion_name(job.fusion.get("fusion"), job.fusion.get("partial", False))
    FUSIONS[fusion].split(job.fusion.get("fusion_options"))
    for name, file in job.views.items():
        with concerning(name):
            View(None, **file.comparison)


def _batch_later(file: ViewFile) -> ViewFile:
    """The default method takes batches off itself, once it has brought the values to a scale."""
    if file.table.keys() & {"log", "normalize"}:
        return file
    table: Any = {k: v for k, v in file.table.items() if k not in ("batch", "batch_column")}
    return replace(file, table=table)


def _views(reader: Reader, default: Job | None = None) -> dict[str, View]:
    """The views, with their networks still to be computed. Their sizes are logged.

    For a job by the `default` method, networks are built from the table as it prepares it.
    """
    views = {}
    for name, file in reader.views.items():
        data = _without_notes(reader.data[name])
        ids, settings = data.indexes[SAMPLE], cast(dict[str, Any], dict(file.comparison))
        with withheld():  # their users say what happens to a feature without a number
            for key in {"ranks", "feature_weights"} & set(settings):
                settings[key] = read_numbers(settings[key])
        with reader.journal.step(name):
            if "table" in settings:
                table = read_samples(settings["table"], sample_hints=ids, **file.table)
                settings["table"] = _without_notes(table)
            if default and "batch" in (given := default.views[name].table):
                column = given.get("batch_column")
                settings["batch"] = read_labels(
                    given["batch"], column=column, sample_hints=ids, **_barcodes(default)
                )
        if file.kind != "values" and not isinstance(data, xr.Dataset):
            scaffold = _without_notes(reader.scaffold(file, data.indexes[FEATURE]))
            with reader.journal.step(name):
                data, options = measured(data), with_functions(file.networks)
                if default and file.kind == "networks":
                    settings.setdefault("table", data)
                if default and data.attrs.get("kind") != "genotypes":
                    with withheld():
                        data = prepared(View(data, **settings), data)[0]
                    options.setdefault("impute", "mean")
                data = _without_notes(networks(data, scaffold, **options))
        if default and file.kind == "strengths":  # which are on a scale of their own
            settings |= {"scale": "logs", "batch": None}
        if file.kind != "values":
            size = plan(data)
            log.info(
                "%s: networks of %s × %s (%s), used block by block and never held.",
                *(name, counted(size.samples, "patient"), counted(size.edges, "edge")),
                size_text(size.nbytes),
            )
        views[name] = (Strengths if file.kind == "strengths" else View)(data, **settings)
    return views


def _values_alone(reader: Reader, views: Mapping[str, View]) -> dict[str, View]:
    """The tables behind the networks, unless they are views too: values may tell another story."""
    found, seen = {}, [file for file in reader.views.values() if file.kind == "values"]
    for name, file in reader.views.items():
        data, scale = _without_notes(reader.data[name]), file.comparison.get("scale")
        if isinstance(data, xr.DataArray) and not any(same_table(file, other) for other in seen):
            found[f"{name} (values)"] = View(data, scale=scale, batch=views[name].batch)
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
