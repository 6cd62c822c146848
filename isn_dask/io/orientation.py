"""Deciding whether the samples of a table on disk are its rows or its columns."""

import re
from collections.abc import Iterable

import pandas as pd

from isn_dask.errors import InputError
from isn_dask.io import cells
from isn_dask.io.files import option
from isn_dask.io.grids import Grid
from isn_dask.io.ids import as_index, loosely
from isn_dask.io.layouts import FEATURE_KIND
from isn_dask.notes import some


class OrientationError(InputError):
    """Nothing shows whether a table's samples are its rows or its columns."""


def orientation(
    grid: Grid,
    rows: pd.Index,
    samples_in: str | None,
    sample_hints: Iterable[str],
    feature_hints: Iterable[str],
) -> tuple[str, str]:
    """Where the samples are, "rows" or "columns", and the reason to believe it."""
    if samples_in is not None:
        return samples_in, "as asked"
    if grid.samples_in is not None:
        return grid.samples_in, f"as in the {grid.format} format"
    votes = set()
    for hints, if_down, if_across in (
        (sample_hints, "rows", "columns"),
        (feature_hints, "columns", "rows"),
    ):
        if len(known := loosely(as_index(hints))):
            down, across = (_matches(ids, known) for ids in (rows, grid.columns))
            if down != across:
                votes.add(if_down if down else if_across)
    if len(votes) == 1:
        return votes.pop(), "by the ids that it shares with the other inputs"
    if re.fullmatch(FEATURE_KIND, cells.key(grid.corner)):
        return "columns", f"since its corner cell is {grid.corner!r}"
    raise OrientationError(
        f"{grid.name} does not show which way round it is: its {len(rows):,} rows are "
        f"{some(rows, 3)} and its {len(grid.columns):,} columns are {some(grid.columns, 3)}. "
        f"Set {option('samples_in')} to 'rows' or 'columns'."
    )


def _matches(ids: pd.Index, known: pd.Index) -> bool:
    # Running numbers match Entrez ids, and each other, by chance: most of them must be known.
    shared = ids[loosely(ids).isin(known)]
    return not all(map(str.isdigit, shared)) or 2 * len(shared) > len(ids)
