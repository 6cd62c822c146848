"""Deciding whether the samples of a table on disk are its rows or its columns."""

import re

import pandas as pd

from isn_dask.errors import InputError
from isn_dask.io.files import option
from isn_dask.io.ids import loosely
from isn_dask.io.sheets import cells
from isn_dask.io.sheets.names import FEATURE_KIND
from isn_dask.io.tables.grids import Grid
from isn_dask.notes import counted, note, some


class OrientationError(InputError):
    """Nothing shows whether a table's samples are its rows or its columns."""


def samples_are_rows(
    grid: Grid,
    ids: pd.Index,
    samples_in: str | None,
    sample_hints: pd.Index,
    feature_hints: pd.Index,
) -> bool:
    """Whether the grid's rows, `ids`, are the samples. The decision is reported."""
    rows, columns = (grid.columns, ids) if grid.by_column else (ids, grid.columns)
    where, reason = _decide(grid, rows, columns, samples_in, sample_hints, feature_hints)
    samples, features = (rows, columns) if where == "rows" else (columns, rows)
    how = "" if grid.is_fixed else f", with samples in {where} {reason}"
    note(
        f"{grid.name}: {counted(len(samples), 'sample')} × "
        f"{counted(len(features), 'feature')}{how}."
    )
    return (where == "rows") != grid.by_column


def _decide(
    grid: Grid,
    rows: pd.Index,
    columns: pd.Index,
    samples_in: str | None,
    sample_hints: pd.Index,
    feature_hints: pd.Index,
) -> tuple[str, str]:
    if samples_in is not None and not grid.is_fixed:
        return samples_in, "as asked"
    if grid.samples_in is not None:
        return grid.samples_in, f"as in the {grid.format} format"
    votes = set()
    for hints, if_down, if_across in (
        (sample_hints, "rows", "columns"),
        (feature_hints, "columns", "rows"),
    ):
        if len(known := loosely(hints)):
            down, across = (_matches(ids, known) for ids in (rows, columns))
            if down != across:
                votes.add(if_down if down else if_across)
    if len(votes) == 1:
        return votes.pop(), "by the ids that it shares with the other inputs"
    if re.fullmatch(FEATURE_KIND, cells.key(grid.corner)):
        return "columns", f"since its corner cell is {grid.corner!r}"
    raise OrientationError(
        f"{grid.name} does not show which way round it is: its {len(rows):,} rows are "
        f"{some(rows, 3)} and its {len(columns):,} columns are {some(columns, 3)}. "
        f"Set {option('samples_in')} to 'rows' or 'columns'."
    )


def _matches(ids: pd.Index, known: pd.Index) -> bool:
    # Running numbers match Entrez ids, and each other, by chance: most of them must be known.
    shared = ids[loosely(ids).isin(known)]
    return not all(map(str.isdigit, shared)) or 2 * len(shared) > len(ids)
