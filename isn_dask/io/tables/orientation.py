"""Deciding whether the samples of a table on disk are its rows or its columns."""

import re
from collections.abc import Sequence
from itertools import product

import pandas as pd

from isn_dask.errors import InputError
from isn_dask.io.files import option
from isn_dask.io.ids import loosely
from isn_dask.io.sheets import cells
from isn_dask.io.sheets.names import FEATURE_KIND
from isn_dask.io.tables.grids import Grid
from isn_dask.notes import counted, note, some

_FEATURE_ID = re.compile(
    r"ENS[A-Z]*\d{11}(\.\d+)?|cg\d{8}|rs\d+|hsa-.+|\d+(_[a-z])?_at"
    r"|(?i:TP53|EGFR|MYC|AKT1|ACTB|GAPDH|TNF|IL6|APOE|VEGFA|ESR1|CD4|CD44|PTEN|STAT3|KRAS)"
)


class OrientationError(InputError):
    """Nothing shows whether a table's samples are its rows or its columns."""


def samples_are_rows(grid: Grid, ids: pd.Index, samples_in: str | None, *hints: pd.Index) -> bool:
    """Whether the grid's rows, `ids`, are the samples. `hints` are samples, then features."""
    rows, columns = (grid.columns, ids) if grid.by_column else (ids, grid.columns)
    votes = set()  # whether the ids of other inputs show the samples to be the rows
    for others, are_samples in zip(hints, (True, False), strict=True):
        if not (samples_in or grid.samples_in) and len(known := loosely(others)):
            down, across = (_matches(axis, known) for axis in (rows, columns))
            votes |= set() if down == across else {down == are_samples}
    if samples_in is not None and not grid.is_fixed:
        where, reason = samples_in, "as asked"
    elif grid.samples_in is not None:
        where, reason = grid.samples_in, f"as in the {grid.format} format"
    elif len(votes) == 1:
        where = "rows" if votes.pop() else "columns"
        reason = "by the ids that it shares with others"
    elif re.fullmatch(FEATURE_KIND, cells.key(grid.corner)):
        where, reason = "columns", f"since its corner cell is {grid.corner!r}"
    else:
        raise OrientationError(
            f"{grid.name} does not show which way round it is: its {len(rows):,} rows are "
            f"{some(rows, 3)} and its {len(columns):,} columns are {some(columns, 3)}. "
            f"Set {option('samples_in')} to 'rows' or 'columns'."
        )
    samples, features = (rows, columns) if where == "rows" else (columns, rows)
    how = "" if grid.is_fixed else f", with samples in {where} {reason}"
    if grid.question:
        grid.question(where == "columns")
    size = f"{counted(len(samples), 'sample')} × {counted(len(features), 'feature')}"
    note(f"{grid.name}: {size}{how}. The samples run from {samples[0]!r} to {samples[-1]!r}.")
    return (where == "rows") != grid.by_column


def share_features(first: Sequence[pd.Index], second: Sequence[pd.Index]) -> bool:
    """Whether two tables, given by their two axes, seem to share features and not samples.

    So do the RNA and the protein of the same genes, if their patients' ids are written differently.
    """
    for ours, theirs in product((0, 1), repeat=2):
        if len(shared := first[ours].intersection(second[theirs])):
            stems = [_stems(ids) for ids in (first[1 - ours], second[1 - theirs])]
            same_patients = 2 * len(stems[0] & stems[1]) > min(map(len, stems)) > 0
            if same_patients or sum(map(bool, map(_FEATURE_ID.fullmatch, shared))) > 1:
                return True
    return False


def _stems(ids: pd.Index) -> set[str]:
    """The ids without the words that all of them have, as in P01_rna. Bare numbers say nothing."""
    words = [re.split(r"[\W_]+", text) for text in ids]
    common = set(words[0]).intersection(*words)
    stems = {" ".join(word for word in own if word not in common) for own in words}
    return {stem for stem in stems if not stem.isdigit()}


def _matches(ids: pd.Index, known: pd.Index) -> bool:
    # Running numbers match Entrez ids, and each other, by chance: most of them must be known.
    shared = ids[loosely(ids).isin(known)]
    return not all(map(str.isdigit, shared)) or 2 * len(shared) > len(ids)
