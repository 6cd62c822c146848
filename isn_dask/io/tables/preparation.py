"""What everyone does to a table first: choose and transform its features."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.blocks.execute import compute
from isn_dask.errors import InputError
from isn_dask.io.files import option
from isn_dask.io.ids import as_index, explain_mismatch, unversioned
from isn_dask.io.lists import read_ids
from isn_dask.io.locations import Location
from isn_dask.notes import counted, note, recording, some
from isn_dask.schema import FEATURE, NOTES, SAMPLE, Table, as_samples


def prepare(
    data: Table,
    *,
    log: bool = False,
    top_variable: int | None = None,
    features: Iterable[str] | Location | None = None,
) -> xr.DataArray:
    """Keep the listed `features`, take log2(x + 1), then keep the `top_variable` most variable.

    `features` is a list of ids or a file with one on each line. Features keep their order, ties in
    variance go to the earlier feature, and a lazy table stays lazy.
    """
    data = as_samples(data)
    with recording() as notes:
        if features is not None:
            data = data.isel({FEATURE: listed(data.indexes[FEATURE], features, "the table")})
        if log:
            data = _log(data)
        if top_variable is not None:
            data = _most_variable(data, top_variable)
    return data.assign_attrs({NOTES: [*data.attrs.get(NOTES, []), *notes]})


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


def _log(data: xr.DataArray) -> xr.DataArray:
    (lowest,) = _computed(data.min(SAMPLE))
    if (lowest < 0).any():
        raise InputError(
            f"{option('log')} needs values of at least 0, but "
            f"{some(data.indexes[FEATURE][lowest < 0])} go down to {np.nanmin(lowest):.3g}. If "
            "they are on a log scale already, leave it out."
        )
    note("Transformed the values to log2(x + 1).")
    values = np.log1p(data.data, dtype=np.float64)
    values /= np.log(2)
    attrs = {name: value for name, value in data.attrs.items() if name != "kind"}
    return data.copy(data=values).drop_attrs(deep=False).assign_attrs(attrs)


def _most_variable(data: xr.DataArray, count: int) -> xr.DataArray:
    if isinstance(count, bool) or not isinstance(count, int | np.integer) or count < 1:
        raise InputError(f"{option('top_variable')} must be a whole number above 0, not {count!r}.")
    total = data.sizes[FEATURE]
    if count >= total:
        return data
    # In bands, since a variance makes several copies of what it is given.
    step = total if data.chunks else max(1, 2_000_000 // data.sizes[SAMPLE])
    variances = []
    for start in range(0, total, step):
        band = data.variable[:, start : start + step].astype(np.float64)
        squares = ((band - band.mean(SAMPLE)) ** 2).sum(SAMPLE)
        variances += _computed(squares / (band.count(SAMPLE) - 1).clip(1))
    ranking = np.argsort(-np.concatenate(variances), kind="stable")
    note(f"Kept the {count:,} most variable of {total:,} features.")
    return data.isel({FEATURE: np.sort(ranking[:count])})


def _computed(array: Any) -> list[np.ndarray]:
    return list(compute(array.data, label="Preparing")) if array.chunks else [array.values]
