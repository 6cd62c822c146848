"""From files to networks."""

import pkgutil
import runpy
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pandas as pd
import xarray as xr

from isn_dask.errors import InputError
from isn_dask.estimation.networks import networks
from isn_dask.estimation.sets import SET
from isn_dask.io.ids import explain_mismatch
from isn_dask.io.lists import read_ids
from isn_dask.io.locations import Location, shown
from isn_dask.io.positions import read_snp_positions
from isn_dask.io.scaffolds import read_scaffold
from isn_dask.io.sets import read_sets, sets_for
from isn_dask.io.tables import prepare, read_samples
from isn_dask.notes import counted, some
from isn_dask.pipeline.journal import withheld
from isn_dask.schema import FEATURE, NOTES, SAMPLE, SOURCE

Arguments = Mapping[str, Any]


def networks_from_files(
    path: Location,
    *,
    table: Arguments,
    scaffold: Arguments,
    sets: Arguments,
    samples: Location | None = None,
    reference: Location | None = None,
    reference_samples: Location | None = None,
    **options: Any,
) -> xr.Dataset:
    """The lazy networks of the table at `path`.

    `table`, `scaffold` and `sets` are arguments of `read_samples`, `read_scaffold` and `sets_for`;
    each may be empty. `samples` and `reference_samples` are files of ids. `options` go to
    `networks`, and may name functions.
    """
    if reference and reference_samples:
        raise InputError(
            "Give the reference either as a table (--reference) or as a list of this table's "
            "samples (--reference-samples)."
        )
    options = with_functions(options)
    chosen, controls = (
        None if ids is None else read_ids(ids) for ids in (samples, reference_samples)
    )
    table = {**table, "genotypes": True} if "genes" in sets else dict(table)
    # The reference alone decides which features vary most, so that new samples cannot change them.
    top_variable = table.pop("top_variable", None) if reference or reference_samples else None

    hints = () if "samples_in" in table else _known_features(scaffold, sets)
    known = [sample for ids in (chosen, controls) if ids is not None for sample in ids]
    data = read_samples(path, sample_hints=known, feature_hints=hints, **table)
    background = None
    if reference:
        background = read_samples(reference, feature_hints=data.indexes[FEATURE], **table)
    elif controls is not None:
        data, background = _split(data, controls)
    if background is not None:
        background = prepare(background, top_variable=top_variable)

    grouping = sets_for(data, **sets)
    nodes = data.indexes[FEATURE] if grouping is None else grouping[SET].unique()
    edges = read_scaffold(**scaffold, feature_hints=nodes) if scaffold else None
    return networks(data, edges, sets=grouping, samples=chosen, reference=background, **options)


def _known_features(scaffold: Arguments, sets: Arguments) -> Any:
    """Ids that orient the table. Its own ids then help to read these files properly."""
    with suppress(InputError), withheld():
        if "table" in sets:
            return read_sets(sets["table"], columns=sets.get("columns"))[FEATURE].unique()
        if "snp_positions" in sets:
            return read_snp_positions(sets["snp_positions"]).index
        if scaffold and not sets:
            return read_scaffold(**scaffold)[SOURCE].cat.categories
    return ()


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


def with_functions(options: Arguments) -> dict[str, Any]:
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
