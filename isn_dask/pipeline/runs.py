"""Running a job from its files to a folder of results."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from isn_dask.errors import InputError
from isn_dask.io.clinical import read_clinical, read_labels
from isn_dask.io.locations import Location
from isn_dask.io.scaffolds import read_scaffold
from isn_dask.io.sets import read_sets
from isn_dask.notes import log, size_text, some
from isn_dask.pipeline import predicted, subtypes
from isn_dask.pipeline.classifier_files import check_target, frozen
from isn_dask.pipeline.file_views import lacks_measurements, read_views, values_alone, without_notes
from isn_dask.pipeline.jobs import Job
from isn_dask.pipeline.journal import Journal, concerning, withheld
from isn_dask.pipeline.methods import (
    CLUSTERINGS,
    FUSIONS,
    PREDICTORS,
    Method,
    fusion_name,
    published_settings,
)
from isn_dask.pipeline.outputs import OutputFolder
from isn_dask.pipeline.prediction import predict
from isn_dask.pipeline.reading import read_numbers
from isn_dask.pipeline.settings import SurvivalOptions, keys_in
from isn_dask.pipeline.subtyping import subtype
from isn_dask.pipeline.views import View
from isn_dask.schema import FEATURE, SAMPLE

_BYTES_A_NUMBER = 22  # in fused.tsv


def run_subtype(
    job: Job, folder: Location, *, classifier: Location | None = None, overwrite: bool = False
) -> subtypes.Subtypes:
    """Read the job's files, find the subtypes and save them in `folder`, and any `classifier`."""
    OutputFolder(folder, subtypes.FILES, overwrite=overwrite, inputs=job.files())
    if classifier:
        check_target(classifier, job, folder, overwrite=overwrite)
    clustering = job.subtype.get("clustering", "spectral")
    _check_methods(job, CLUSTERINGS[clustering], job.subtype.get("clustering_options"))
    is_default = not published_settings(job.fusion, job.subtype, *job.comparisons())

    reads, options, journal = _clinical_readers(job), dict[str, Any](job.subtype), Journal()
    first = next(iter(reads), "survival")  # whose ids help to orient the tables
    reader, views = read_views(job, reads.pop(first, None), journal, is_default=is_default)
    options[first] = without_notes(reader.clinical)
    for key, read in reads.items():
        with withheld() as notes:
            options[key] = without_notes(read(sample_hints=reader.ids(SAMPLE)))
        journal.tell(text for text in notes if not text.startswith("Read no survival"))
    if path := options.get("gene_sets"):
        with journal.step():
            options["gene_sets"] = read_sets(path, feature_hints=reader.ids(FEATURE))
    if not is_default and clustering != "sccan":  # whose network covers only a sample
        size = _BYTES_A_NUMBER * min(len(view.samples) for view in views.values()) ** 2
        log.info("The fused network will take about %s on disk.", size_text(size))

    result = subtype(views, compare=values_alone(reader, views), **_fusion(job, journal), **options)
    train = partial(frozen, reader, views, result.labels)
    result = replace(result, notes=journal.before(result.notes), inputs=job.inputs(), _train=train)
    try:
        trained = classifier and result.classifier  # first, so that the report has its accuracy
    finally:
        result.save(folder, overwrite=overwrite)
    if classifier and trained:
        trained.save(classifier, overwrite=overwrite)
    return result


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
    is_default = not (
        published_settings(job.fusion, job.predict, *job.comparisons(), predicting=True)
        or any(map(lacks_measurements, job.views.values()))
    )
    reader, views = read_views(job, read, journal := Journal(), is_default=is_default)
    known = {"labels" if labels else "outcome": without_notes(reader.clinical)}
    result = predict(views, **known, **_fusion(job, journal), **job.predict)
    result = replace(result, notes=journal.before(result.notes), inputs=job.inputs())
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


def _barcodes(job: Job) -> dict[str, Any]:
    """The clinical table's ids are cut as those of the views are."""
    levels = {view.table.get("barcodes") for view in job.views.values()} - {None}
    return {"barcodes": levels.pop()} if len(levels) == 1 else {}


def _fusion(job: Job, journal: Journal) -> dict[str, Any]:
    """The options that `subtype` and `predict` share, with the table of regulators read."""
    with journal.step():
        path = job.fusion.get("regulation")
        return {**job.fusion, "regulation": read_scaffold(path) if path else None}
