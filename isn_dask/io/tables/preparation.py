"""`prepare`, whose options may name files. The steps themselves are in `preparation/`."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.errors import InputError
from isn_dask.io.clinical import read_labels
from isn_dask.io.files import option
from isn_dask.io.ids import as_index, explain_mismatch, report, unversioned
from isn_dask.io.lists import read_ids
from isn_dask.io.locations import Location
from isn_dask.notes import counted, note, recording, some
from isn_dask.preparation.steps import Preparation, learn
from isn_dask.schema import FEATURE, NOTES, SAMPLE, Table, as_samples


def prepare(
    data: Table,
    *,
    normalize: str | None = None,
    features: Iterable[str] | Location | None = None,
    log: bool = False,
    batch: Any = None,
    top_variable: int | None = None,
) -> xr.DataArray:
    """Normalise, keep listed features, take logs, remove batches, and keep the most variable.

    The steps run in that order. Features keep their order, gaps stay gaps, and a lazy table stays
    lazy.

    Args:
        normalize: "counts" scales to one depth by edgeR's TMM, or by the totals if most counts are
            0 and the others average under 20. "median" scales the positive values to one median,
            or shifts values that look like logs already. "clr" gives centred log ratios, with half
            the least positive value in place of 0.
        features: A list of ids, or a file with one on each line.
        log: Take log2(x + 1). "clr" needs none, and "counts" with a `batch` always takes it.
        batch: Each sample's batch, or a file of ids and batches. Their means are made equal, as by
            limma's `removeBatchEffect`.
        top_variable: How many features to keep. Ties in variance go to the earlier one.

    >>> import isn_dask as isn
    >>> counts = (50 * 2 ** isn.simulate.cohort(30, 40).tables["rna"]).round()
    >>> isn.prepare(counts, normalize="counts", batch=["a", "b"] * 15, top_variable=10).shape
    (30, 10)
    """
    steps = {"normalize": normalize, "log": log, "top_variable": top_variable}
    return prepare_alike(data, features=features, batch=batch, **steps)[0]


def prepare_alike(cohort: Table, *others: xr.DataArray, **options: Any) -> list[xr.DataArray]:
    """`prepare` a cohort, and then `others` by what was learnt from the cohort alone."""
    learnt, cohort, batch = learn_from(cohort, *others, **options)
    # What another table lacks is left out, for whoever joins the tables to report.
    return [cohort, *(learnt.apply(other, batch=batch, fill=False) for other in others)]


def learn_from(
    cohort: Table,
    *others: xr.DataArray,
    features: Iterable[str] | Location | None = None,
    batch: Any = None,
    batch_column: str | None = None,
    barcodes: str | None = None,
    **steps: Any,
) -> tuple[Preparation, xr.DataArray, Any]:
    """A cohort's preparation, the cohort prepared, and the batches as they were read."""
    cohort = as_samples(cohort)
    ids = cohort.indexes[FEATURE]
    with recording() as notes:
        keep = None if features is None else listed(ids, features, "the table")
        if isinstance(batch, str | os.PathLike):
            hints = cohort.indexes[SAMPLE]
            batch = read_labels(batch, column=batch_column, sample_hints=hints, barcodes=barcodes)
        elif batch_column is not None:
            raise InputError(f"{option('batch_column')} needs a file as {option('batch')}.")
        for other in others:
            report("Left out", other.indexes[FEATURE].difference(ids), FEATURE, "not in the cohort")
    cohort = cohort.assign_attrs({NOTES: [*cohort.attrs.get(NOTES, []), *notes]})
    return *learn(cohort, keep=keep, batch=batch, **steps), batch


def deferred(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Split `read_samples`' options into those for reading and those for `prepare_alike`."""
    steps = {"normalize", "log", "batch", "batch_column", "top_variable"}
    steps |= {"features"} if options.get("normalize") else set()
    later = {key: value for key, value in options.items() if key in steps or key == "barcodes"}
    return {key: value for key, value in options.items() if key not in steps}, later


def listed(ids: pd.Index, features: Iterable[str] | Location, where: str) -> np.ndarray:
    """Which of `ids` are in the user's list."""
    is_file = isinstance(features, str | os.PathLike)
    wanted = (read_ids(features) if is_file else as_index(features)).unique()  # type: ignore[arg-type]
    ours, theirs = unversioned(ids), unversioned(wanted)
    keep = ours.isin(theirs)
    if not keep.any():
        sides = {where: ids, "the list": wanted}
        raise InputError(f"None of the listed features was found: {explain_mismatch(sides)}")
    absent = wanted[~theirs.isin(ours)]
    note(
        f"Kept the {counted(int(keep.sum()), 'listed feature')} of {len(ids):,}"
        + (f"; {where} lacks {some(absent)}." if len(absent) else ".")
    )
    return keep
