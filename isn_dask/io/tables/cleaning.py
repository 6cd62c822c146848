"""The grid of a sheet: its rows named, those that do not count dropped, and long tables pivoted."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from isn_dask.errors import InputError
from isn_dask.io.files import option
from isn_dask.io.ids import as_index, fitting, numbered
from isn_dask.io.sheets import Rows, Sheet, cells
from isn_dask.io.sheets.names import SUMMARIES, TOTAL
from isn_dask.io.tables.columns import Columns
from isn_dask.io.tables.doubts import question
from isn_dask.io.tables.excel_dates import DATE, undated
from isn_dask.io.tables.grids import Grid, check_room
from isn_dask.io.tables.layouts import Layout
from isn_dask.notes import counted, note, some

# What counting tools, search engines and spreadsheets add to a table.
_NO_DATA = (
    r"__(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)|(CON|REV)__.+|"
    rf"N_(unmapped|multimapping|noFeature|ambiguous)|{TOTAL}"
)
_RUN = re.compile(r"(?:.*[/\\])?(.+?)(?:\.(?:[bs]am|cram|raw|d|mzml|wiff|dia|htrms))+", re.I)
_MOST_Q = 0.01


def from_sheet(sheet: Sheet, found: Columns, excel_dates: str | None, rule: str | None) -> Grid:
    """The grid of a sheet. `rule` merges the values that a long table has for one cell."""
    layout, labels, at = found.layout, list(found.values.values()), list(found.values)
    parts = _named_rows(sheet, found, excel_dates)
    if found.samples:
        return _pivoted(sheet, found, parts, rule)
    if "" in labels:
        raise InputError(
            f"{sheet.name}: column {at[labels.index('')] + 1} has values but no name in the "
            "header. Name it, and keep to a single row of names."
        )
    names = np.array(_runs(labels) if layout.name else labels, dtype=object)
    names = as_index(undated(sheet, names, len(sheet.above) + 1, at, excel_dates))
    ids, first = next(parts)  # copied below, since Arrow's memory is read-only
    pieces = chain([(ids, first.values.copy())], ((ids, rows.values) for ids, rows in parts))
    corner = sheet.header[found.ids[0]] if found.ids else ""
    grid = Grid(sheet.name, names, pieces, layout.name, layout.samples_in, corner)
    grid.coords = {key: (False, [known[c] for c in at]) for key, known in found.about.items()}
    if not found.is_settled:
        grid.question = partial(question, sheet.name, names, first.values[:200].copy())
    return grid


def _runs(labels: list[str]) -> list[str]:
    """Samples that are named by their files lose the folder and extension, unless they collide."""
    short = [match[1] for match in map(_RUN.fullmatch, labels) if match]
    return short if len(set(short)) == len(labels) else labels


def _named_rows(
    sheet: Sheet, found: Columns, excel_dates: str | None
) -> Iterator[tuple[np.ndarray, Rows]]:
    """The rows that count, with their ids. A long table's samples are their first text."""
    layout, width, height = found.layout, len(found.values), 0
    flags = dict.fromkeys([*found.samples, *found.ids], _NO_DATA)
    for name, marks in layout.flags.items():
        flags |= {c: f"{marks}|{_NO_DATA}" for c in sheet.find(name) if c not in found.values}
    text, q_values = [*flags, *found.unsure], sheet.find(layout.q_values)
    is_wide = found.ids and not found.samples
    dropped: list[str] = []
    renamed: list[str] = []
    for rows in sheet.read(text, [*found.values, *q_values]):
        columns = dict(zip(text, rows.text, strict=False))
        for column in found.unsure:
            _check_text(sheet, rows.lines, column, columns[column])
        keep: Any = ~(rows.values[:, width:] > _MOST_Q).any(axis=1)
        for column, marks in flags.items():
            keep &= ~fitting(columns[column], marks)
        names = (_names(sheet, layout, rows.lines, c, columns[c], excel_dates) for c in found.ids)
        ids = next(names) if found.ids else numbered(len(keep), height).to_numpy()
        for spare in names:
            blank = ((ids == "") | (ids == "NA")) & (spare != "")
            ids[blank] = spare[blank]
            renamed += ids[blank & keep].tolist()
        if is_wide and (named := fitting(columns[found.ids[0]], "|".join(SUMMARIES))).any():
            # Such a name may be a feature's. Below the first block, the rest cannot be compared.
            rest = pd.DataFrame(rows.values[keep & ~named])
            for at in np.flatnonzero(named):
                summary = rest.agg(SUMMARIES[ids[at]])
                keep[at] &= not (height or np.allclose(rows.values[at], summary, 0.1, 0.05, True))
        height += len(ids)
        dropped += ids[~keep].tolist()
        ids, rows = ids[keep], rows.where(keep)
        nameless = ids == ""
        if found.samples:
            nameless |= fitting(rows.text[0], "")
        if nameless.any():
            raise InputError(
                f"{sheet.name}, {sheet.place(rows.lines[nameless][0], text[0])}: the row has no "
                f"id. Name it, remove it, or take the ids from another {option('id_column')}."
            )
        if layout.missing is not None:
            rows.values = np.where(rows.values == layout.missing, np.nan, rows.values)
        yield ids, rows
    if found.height not in (None, height):
        raise InputError(f"{sheet.name} announces {found.height:,} rows but has {height:,}.")
    if dropped:
        why = "decoys, contaminants, controls or totals" + ", or with q > 0.01" * bool(q_values)
        count, examples = counted(len(dropped), "row"), some(dict.fromkeys(dropped))
        note(f"{sheet.name}: dropped {count} marked as {why}: {examples}.")
    if renamed:
        count, examples = counted(len(renamed), "row"), some(dict.fromkeys(renamed))
        note(f"{sheet.name}: used another column of ids for {count} with a blank id: {examples}.")


def _names(
    sheet: Sheet, layout: Layout, lines: np.ndarray, column: int, text: pa.Array, rule: str | None
) -> np.ndarray:
    names = text.dictionary
    if re.fullmatch(layout.lists, sheet.keys[column]):
        names = pc.replace_substring_regex(names, r"\s*;.*", "")
    ids = names.to_numpy(zero_copy_only=False)[text.indices]
    return undated(sheet, ids, lines, column, rule) if fitting(names, DATE).any() else ids


def _check_text(sheet: Sheet, lines: np.ndarray, column: int, text: pa.DictionaryArray) -> None:
    """Refuse to leave out a column that turns out to hold numbers."""
    if number := next(filter(cells.is_number, text.dictionary.to_pylist()), None):
        raise InputError(
            f"{sheet.name}, {sheet.place(lines[text.to_pylist().index(number)], column)}: "
            f"{number!r} is a number, but the column starts with text, "
            f"{sheet.peek(column)[0][:40]!r}. Blank the text, or drop it with {option('columns')}."
        )


def _pivoted(
    sheet: Sheet, found: Columns, parts: Iterator[tuple[np.ndarray, Rows]], rule: str | None
) -> Grid:
    samples: dict[str, int] = {}
    features: dict[str, int] = {}

    def places(known: dict[str, int], codes: np.ndarray, distinct: list[str]) -> np.ndarray:
        return np.array([known.setdefault(name, len(known)) for name in distinct], np.int64)[codes]

    def once(table: pd.DataFrame) -> pd.DataFrame:
        # Search engines repeat a protein's value in the row of each of its precursors.
        return table.drop_duplicates() if found.layout.missing is not None else table

    tables = []
    for ids, rows in parts:
        codes, used = pd.factorize(rows.text[0].indices.to_numpy())
        cell = places(samples, codes, rows.text[0].dictionary.take(used).to_pylist()) << 32
        cell |= places(features, *pd.factorize(ids))
        tables.append(once(pd.DataFrame({"cell": cell, "value": rows.values[:, 0]}).dropna()))
    values = once(pd.concat(tables)).set_index("cell")["value"]
    if len(twice := values.index[values.index.duplicated()].unique()):
        example = f"{list(features)[twice[0] % 2**32]!r} in {list(samples)[twice[0] >> 32]!r}"
        what = f"{sheet.name} has several values in {counted(len(twice), 'cell')}, as for {example}"
        if rule is None:
            raise InputError(
                f"{what}. Set {option('merge_features')}, or name the features by another column."
            )
        note(f"{what}; merged them by {rule!r}.")
        values = values.groupby(level=0).agg(rule)
    check_room(sheet.name, 8 * len(samples) * len(features))
    matrix = np.full((len(samples), len(features)), np.nan)
    matrix[np.divmod(values.index.to_numpy(), 2**32)] = values
    pieces = iter([(_runs(list(samples)), matrix)])
    return Grid(sheet.name, as_index(features), pieces, "long", "rows", is_fixed=True)
