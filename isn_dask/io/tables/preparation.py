"""`prepare`, whose options may name files. The steps themselves are in `preparation/`."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.errors import InputError
from isn_dask.io.ids import as_index, explain_mismatch, unversioned
from isn_dask.io.lists import read_ids
from isn_dask.io.locations import Location
from isn_dask.notes import counted, note, recording, some
from isn_dask.preparation.steps import learn
from isn_dask.schema import FEATURE, NOTES, Table, as_samples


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
        batch: Each sample's batch. Their means are made equal, as by limma's `removeBatchEffect`.
        top_variable: How many features to keep. Ties in variance go to the earlier one.

    >>> import isn_dask as isn
    >>> counts = (50 * 2 ** isn.simulate.cohort(30, 40).tables["rna"]).round()
    >>> isn.prepare(counts, normalize="counts", batch=["a", "b"] * 15, top_variable=10).shape
    (30, 10)
    """
    data = as_samples(data)
    with recording() as notes:
        keep = None if features is None else listed(data.indexes[FEATURE], features, "the table")
    data = data.assign_attrs({NOTES: [*data.attrs.get(NOTES, []), *notes]})
    return learn(
        data, normalize=normalize, keep=keep, log=log, batch=batch, top_variable=top_variable
    )[1]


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
