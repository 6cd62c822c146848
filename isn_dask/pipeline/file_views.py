"""The views of a job, from its files."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd
import xarray as xr

import isn_dask.io.stores
from isn_dask.estimation.networks import networks
from isn_dask.estimation.planning import plan
from isn_dask.io.clinical import read_labels
from isn_dask.io.tables import read_samples
from isn_dask.notes import counted, log, size_text
from isn_dask.pipeline.jobs import Job, ViewFile
from isn_dask.pipeline.journal import Journal, withheld
from isn_dask.pipeline.network_files import with_functions
from isn_dask.pipeline.placing import prepared, table_behind
from isn_dask.pipeline.reading import Reader, is_network_store, read_numbers, same_table
from isn_dask.pipeline.views import Strengths, View, measured
from isn_dask.schema import FEATURE, NOTES, SAMPLE

_BUILT = "The store's networks are already built, so the batches stay in their edges."


def read_views(
    job: Job, clinical: Callable[..., Any] | None, journal: Journal, *, is_default: bool
) -> tuple[Reader, dict[str, View]]:
    """What was read, and the views, with their networks still to be computed.

    The default method takes batches off itself, once it has brought the values to a scale, and its
    networks are built from the table as it prepares it.
    """
    files, views = dict(job.views), {}
    for name, file in job.views.items():
        is_centred = file.new and job.predict.get("centre")  # then their batch may be a new one
        if is_default and (is_centred or not any(map(file.table.get, ("log", "normalize")))):
            table: Any = {k: v for k, v in file.table.items() if k not in ("batch", "batch_column")}
            files[name] = replace(file, table=table)
    reader = Reader(files, clinical, journal)
    for name, file in files.items():
        data, settings = without_notes(reader.data[name]), dict[str, Any](file.comparison)
        with withheld():  # their users say what happens to a feature without a number
            for key in {"ranks", "feature_weights"} & set(settings):
                settings[key] = read_numbers(settings[key])
        with journal.step(name):
            if "table" in settings:
                table = read_samples(
                    settings["table"], sample_hints=data.indexes[SAMPLE], **file.table
                )
                settings["table"] = without_notes(table)
            if is_default:
                settings["batch"] = read_batches(job.views[name], data)
        view = (Strengths if file.kind == "strengths" else View)(data, **settings)
        views[name] = view if file.kind == "values" else _networks(reader, name, view, is_default)
    return reader, views


def _networks(reader: Reader, name: str, view: View, is_default: bool) -> View:
    """The view of a table's networks, or of a store's. Their size is logged."""
    if isinstance(view.data, xr.DataArray):
        file = reader.views[name]
        scaffold = without_notes(reader.scaffold(file, view.data.indexes[FEATURE]))
        with reader.journal.step(name):
            table, options = measured(view.data), with_functions(file.networks)
            if is_default and view.table is None:
                view = replace(view, table=table)
            if is_default and table.attrs.get("kind") != "genotypes":
                table = prepared(view, table)[0]
                options.setdefault("impute", "mean")
            view = replace(view, data=without_notes(networks(table, scaffold, **options)))
    elif view.batch is not None:
        reader.journal.tell([_BUILT], name)
    size = plan(view.data)
    log.info(
        "%s: networks of %s × %s (%s), used block by block and never held.",
        *(name, counted(size.samples, "patient"), counted(size.edges, "edge")),
        size_text(size.nbytes),
    )
    return view


def values_alone(reader: Reader, views: Mapping[str, View]) -> dict[str, View]:
    """The tables behind the networks, unless they are views too: values may tell another story."""
    found, seen = {}, [file for file in reader.views.values() if file.kind == "values"]
    for name, file in reader.views.items():
        data, view = without_notes(reader.data[name]), views[name]
        if isinstance(data, xr.DataArray) and not any(same_table(file, other) for other in seen):
            found[f"{name} (values)"] = View(data, scale=view.scale, batch=view.batch)
            seen.append(file)
    return found


def lacks_measurements(file: ViewFile) -> bool:
    """Whether a view is a full store that was given no `table`."""
    if file.kind == "values" or "table" in file.comparison or not is_network_store(file.path):
        return False
    with withheld():
        return table_behind(View(isn_dask.io.stores.load(file.path, device="cpu"))) is None


def read_batches(file: ViewFile, data: xr.DataArray | xr.Dataset) -> pd.Series | None:
    """The batches of a view's patients, if it names any."""
    if not (path := file.table.get("batch")):
        return None
    column, barcodes = file.table.get("batch_column"), file.table.get("barcodes")
    return read_labels(path, column=column, sample_hints=data.indexes[SAMPLE], barcodes=barcodes)


def without_notes(data: xr.DataArray | xr.Dataset | pd.DataFrame | pd.Series | None) -> Any:
    """`data` without the notes that the job's journal has already."""
    if data is not None:
        data = data.copy(deep=False)
        data.attrs = {key: value for key, value in data.attrs.items() if key != NOTES}
    return data
