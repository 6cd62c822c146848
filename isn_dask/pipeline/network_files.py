"""From files to networks."""

import pkgutil
import runpy
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd
import xarray as xr

from isn_dask.errors import InputError
from isn_dask.estimation.networks import networks
from isn_dask.estimation.sets import SET
from isn_dask.io.ids import explain_mismatch
from isn_dask.io.lists import read_ids
from isn_dask.io.locations import Location, shown
from isn_dask.io.sets import sets_for
from isn_dask.io.tables import read_samples
from isn_dask.io.tables.preparation import deferred, prepare_alike
from isn_dask.notes import counted, some
from isn_dask.pipeline.jobs import ViewFile
from isn_dask.pipeline.journal import Journal
from isn_dask.pipeline.reading import Reader
from isn_dask.schema import FEATURE, NOTES, SAMPLE


def networks_from_files(
    view: ViewFile,
    *,
    samples: Location | None = None,
    reference: Location | None = None,
    reference_samples: Location | None = None,
    **options: Any,
) -> xr.Dataset:
    """The lazy networks of a view's table, with more `options` of `networks` than a job has.

    `samples` and `reference_samples` are files of ids.
    """
    if reference and reference_samples:
        raise InputError(
            "Give the reference either as a table (--reference) or as a list of this table's "
            "samples (--reference-samples)."
        )
    options = with_functions({**view.networks, **options})
    chosen, controls = (
        None if ids is None else read_ids(ids) for ids in (samples, reference_samples)
    )
    table: Any = view.table | {"genotypes": True} if "genes" in view.sets else view.table.copy()
    # The reference alone decides the preparation, so that new samples cannot change it.
    table, preparation = deferred(table) if reference or reference_samples else (table, {})

    known = [sample for ids in (chosen, controls) if ids is not None for sample in ids]
    reader = Reader({"table": replace(view, table=table)}, None, Journal(), known, for_store=True)
    data, background = reader.data["table"], None
    if reference:
        background = read_samples(reference, feature_hints=data.indexes[FEATURE], **table)
    elif controls is not None:
        data, background = _split(data, controls)
    if background is not None:
        background, data = prepare_alike(background, data, **preparation)

    sets = sets_for(data, **view.sets)
    nodes = data.indexes[FEATURE] if sets is None else pd.Index(sets[SET].unique())
    edges = reader.scaffold(view, nodes)
    return networks(data, edges, sets=sets, samples=chosen, reference=background, **options)


def _split(data: xr.DataArray, controls: pd.Index) -> tuple[xr.DataArray, xr.DataArray]:
    ids = data.indexes[SAMPLE]
    if len(unknown := controls[~controls.isin(ids)]):
        sides = {"the table": ids, "the list": unknown}
        raise InputError(
            f"The table lacks {counted(len(unknown), 'reference sample')} ({some(unknown)}): "
            f"{explain_mismatch(sides)}"
        )
    listed = ids.isin(controls)
    if listed.all():
        raise InputError("Every sample is listed as a reference, so none is left to get a network.")
    return data.isel({SAMPLE: ~listed}), data.isel({SAMPLE: listed}).assign_attrs({NOTES: []})


def with_functions(options: Mapping[str, Any]) -> dict[str, Any]:
    """Options of `networks`, with the users' functions that they name."""
    return {k: _function(v) if k in ("metric", "pool") else v for k, v in options.items()}


def _function(name: Any) -> Any:
    """The function that `FILE.py:NAME` or `MODULE:NAME` stands for, or else the name."""
    if not isinstance(name, str) or ":" not in name:
        return name
    place, _, attribute = name.rpartition(":")
    found = None
    if place.endswith(".py"):
        found = runpy.run_path(place).get(attribute)
    else:
        with suppress(ImportError, AttributeError, ValueError):
            found = pkgutil.resolve_name(name)
    if not callable(found):
        raise InputError(
            f"Found no function {attribute!r} in {shown(place)}. Name one as FILE.py:FUNCTION or "
            "MODULE:FUNCTION."
        )
    return found
