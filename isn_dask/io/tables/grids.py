"""A file of measurements as it lies: ids across, and rows that arrive in pieces."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from isn_dask.blocks.resources import machine_memory
from isn_dask.errors import InputError, ResourceError
from isn_dask.io.files import option
from isn_dask.io.ids import as_index, fitting, numbered
from isn_dask.io.sheets import Rows, Sheet, cells
from isn_dask.io.tables.excel_dates import DATE, undated
from isn_dask.io.tables.layouts import Layout
from isn_dask.io.tables.spill import Spilled
from isn_dask.notes import counted, note, size_text, some

PIECE_VALUES = 2_000_000
_RESERVED_VALUES = 64_000_000  # pages that are never filled cost nothing

# What counting tools and spreadsheets append to a table.
_SUMMARY = re.compile(
    r"__(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)|"
    r"N_(unmapped|multimapping|noFeature|ambiguous)|(Grand )?(Totals?|TOTALS?|totals?|Sum):?"
)
_SUSPECT = re.compile(f"{_SUMMARY.pattern}|{DATE.pattern}", re.I)


Piece: TypeAlias = tuple[Iterable[str], Any]
"""The ids and the values of consecutive rows."""


@dataclass
class Grid:
    """A table before it is oriented. Its pieces can be read once."""

    name: str
    columns: pd.Index
    pieces: Iterator[Piece]
    format: str = ""
    samples_in: str | None = None  # where the format puts them, if it says
    corner: str = ""
    is_fixed: bool = False  # whether the format leaves no choice about that
    by_column: bool = False  # whether this grid's rows are the columns of the file
    height: int = 0  # the number of rows, where it is known beforehand
    # Name: (whether it describes the rows, its values). Both are complete once the pieces are read.
    coords: dict[str, tuple[bool, Any]] = field(default_factory=dict)
    attrs: dict[str, Any] = field(default_factory=dict)

    def gather(self, spill: Path | None = None) -> tuple[pd.Index, Any]:
        """The rows' ids and all the values: lazy if they came so, else in `spill` or memory."""
        ids: list[str] = []

        def parts() -> Iterator[Any]:
            for names, values in self.pieces:
                ids.extend(names)
                if spill is None and isinstance(values, np.ndarray):
                    self._check_room(max(self.height, len(ids)), values.itemsize)
                if values.size:
                    yield values

        rest = parts()
        if (first := next(rest, None)) is None:
            raise InputError(f"{self.name} holds no values. Export it again.")
        if spill is not None and isinstance(first, np.ndarray):
            spilled = Spilled(spill, chain([first], rest))
            return pd.Index(ids, dtype=object), spilled
        if not isinstance(first, np.ndarray) or (second := next(rest, None)) is None:
            deque(rest)  # lets the reader finish
            return pd.Index(ids, dtype=object), first
        # Resized in place, which the system does without a copy, so the peak stays near one table.
        height = self.height or _RESERVED_VALUES // len(self.columns)
        whole, filled = np.empty((height, len(self.columns)), first.dtype), 0
        for part in chain([first, second], rest):
            if filled + len(part) > len(whole):
                whole.resize(((filled + len(part)) * 9 // 8, whole.shape[1]), refcheck=False)
            whole[filled : filled + len(part)] = part
            filled += len(part)
        whole.resize((filled, whole.shape[1]), refcheck=False)
        return pd.Index(ids, dtype=object), whole

    def _check_room(self, height: int, itemsize: int) -> None:
        needed = height * len(self.columns) * itemsize
        if needed > 1e8 and needed > (room := machine_memory()):
            raise ResourceError(
                f"{self.name} needs at least {size_text(needed)}, but this machine has "
                f"{size_text(room)}. Write it to a store first, with `import_samples` "
                "(isn-dask import)."
            )


def from_sheet(sheet: Sheet, layout: Layout, excel_dates: str | None = None) -> Grid:
    """The grid of a text file or a spreadsheet."""
    if excel_dates not in (None, "restore", "keep"):
        raise InputError(f"{option('excel_dates')} must be 'restore' or 'keep'.")
    if "" in layout.labels:
        raise InputError(
            f"{sheet.name}: column {layout.values[layout.labels.index('')] + 1} has values but no "
            "name in the header. Name it, and keep to a single row of names."
        )
    labels = np.array(layout.labels, dtype=object)
    labels = undated(sheet, labels, len(sheet.above) + 1, layout.values, excel_dates)
    corner = "" if layout.ids is None else sheet.header[layout.ids]
    pieces = _pieces(sheet, layout, excel_dates)
    return Grid(
        sheet.name,
        as_index(labels),
        pieces,
        layout.name,
        layout.samples_in,
        corner,
        coords={key: (False, known) for key, known in layout.about.items()},
    )


def _check_text(sheet: Sheet, rows: Rows, columns: list[int]) -> None:
    """Refuse to leave out a column that turns out to hold numbers. These are the last of `rows`."""
    for column, text in zip(columns[::-1], rows.text[::-1], strict=False):
        if number := next(filter(cells.is_number, text.dictionary.to_pylist()), None):
            line = rows.lines[text.to_pylist().index(number)]
            raise InputError(
                f"{sheet.name}, {sheet.place(line, column)}: {number!r} is a number, but the "
                f"column starts with text, {sheet.peek(column)[0][:40]!r}. Blank the text or "
                "remove the column."
            )


def _pieces(
    sheet: Sheet, layout: Layout, excel_dates: str | None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    named = [column for column in (layout.ids, layout.spare_ids) if column is not None]
    height, is_later = 0, False
    flagged: list[str] = []
    renamed: list[str] = []
    summaries: list[str] = []
    for rows in sheet.read([*named, *layout.flags, *layout.unsure], layout.values):
        _check_text(sheet, rows, layout.unsure)
        rows = layout.adjust(rows)
        keep = np.ones(len(rows.lines), dtype=bool)
        is_summary = ~keep
        if layout.ids is None:
            ids = numbered(len(keep), height).to_numpy()
        else:
            ids = rows.strings(0)
            if fitting(rows.text[0].dictionary, _SUSPECT).any():
                ids = undated(sheet, ids, rows.lines, layout.ids, excel_dates)
                is_summary = fitting(ids, _SUMMARY)
        height += len(ids)
        for position in range(len(layout.flags)):
            keep &= rows.strings(len(named) + position) != "+"
        if layout.spare_ids is not None:
            blank = np.isin(ids, ["", "NA"])
            ids[blank] = rows.strings(1)[blank]
            renamed += ids[blank & keep].tolist()
        if layout.first_id:
            ids = np.array([text.partition(";")[0] for text in ids], dtype=object)
        flagged += ids[~keep].tolist()
        summaries += ids[is_summary].tolist()
        keep &= ~is_summary
        if (nameless := keep & (ids == "")).any():
            raise InputError(
                f"{sheet.name}, {sheet.place(rows.lines[nameless][0], named[0])}: the row has no "
                f"id. Name it, remove it, or take the ids from another {option('id_column')}."
            )
        values = rows.where(keep).values
        yield ids[keep], values if is_later else values.copy()  # Arrow's memory is read-only
        is_later = True
    if layout.height not in (None, height):
        raise InputError(
            f"{sheet.name} announces {layout.height:,} rows but has {height:,}. Download it "
            "again, or correct its second line."
        )
    for affected, what in (
        (flagged, "dropped {} flagged as contaminant, reverse or identified by site"),
        (summaries, "dropped {} of totals"),
        (renamed, "used the second column of ids for {} with a blank id"),
    ):
        if affected:
            note(f"{sheet.name}: {what.format(counted(len(affected), 'row'))}: {some(affected)}.")
