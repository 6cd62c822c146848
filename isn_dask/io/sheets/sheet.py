"""A table in a text file or a workbook: finding its separator and header, and reading columns."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress, count, takewhile
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from isn_dask.errors import InputError
from isn_dask.io.files import option
from isn_dask.io.ids import fitting
from isn_dask.io.locations import Location
from isn_dask.io.sheets import cells, workbooks
from isn_dask.io.sheets.lines import Text
from isn_dask.io.sheets.rows import COMMENT, Fault, Parser, Rows, csv_rows
from isn_dask.io.threads import map_ahead
from isn_dask.notes import note, some
from isn_dask.options import one_of

MAX_COMMENT_LINES = 1_000_000
_HEAD_LINES = 200  # how many lines decide the separator, the header and the kind of each column
_HEAD_BYTES = 1 << 18
_is_comment = re.compile(r'[" ]*([!^]|#(?![FI]ID\b)|```|sep=|track( \w+=|$)|browser \w)').match
bytes(30_000_000)  # once it has freed this, glibc keeps the pages of blocks: 15% faster


class Sheet(Text):
    """A table in a file: its `header`, the rows `above` it and its first rows, `head`.

    `spaces` lets spaces separate the cells where nothing else does. The rest is as in `Text`.
    """

    index: list[int] | None = None  # in a file of typed columns, those of pandas' index

    def __init__(
        self, path: Location, *, decimal: str | None = None, spaces: bool = True, **text: Any
    ) -> None:
        one_of("decimal", decimal or ".", (".", ","))
        super().__init__(path, **text)
        self._decimal = decimal
        self._end: re.Pattern[bytes] | None = None
        self._lines = self._first_lines()
        filled = [i for i, line in enumerate(self._lines) if line.strip(' \t,;"')]
        # The lines that could be the header or a row.
        self._candidates = [i for i in filled if not _is_comment(self._lines[i])] or filled[-1:]
        self.separator = "\t" if self._content is not None else self._find_separator(spaces)
        self.top = list(map(self.split, self._lines))
        self.use_header(self._find_header())

    def use_header(self, line: int) -> None:
        """Take the names of the columns from `line`, counted from 0."""
        self._start, self.above, self.header = line + 1, self.top[:line], _trimmed(self.top[line])
        self._head_lines = [i for i in range(line + 1, len(self.top)) if _is_row(self.top[i])]
        self.head = [self.top[i] for i in self._head_lines]
        beyond = [row[len(self.header) :] for row in self.head]
        is_short = 2 * sum(len(_trimmed(extra)) == 1 for extra in beyond) > len(beyond)
        if is_short and self.header[0]:
            # R's write.table leaves the corner out; otherwise the ids stand last.
            ids_last = self.is_text(len(self.header)) and not self.is_text(0)
            self.header.insert(len(self.header) * ids_last, "")
        self.keys = cells.keys(self.header)

    def find_header(self, *patterns: str) -> None:
        """Move the header to the first line that has a name for every pattern, and no number."""
        for line in self._candidates[:20] if len(self.each(*patterns)) < len(patterns) else ():
            keys = cells.keys(self.top[line])
            is_named = all(any(map(re.compile(p).fullmatch, keys)) for p in patterns)
            if is_named and not any(map(cells.is_number, self.top[line])):
                return self.use_header(line)
        return None

    def skip(self, rows: int) -> None:
        """Leave out the first rows below the header, which may be more than those of `head`."""
        if seen := self._head_lines[:rows]:
            self._start = seen[-1] + 1 + rows - len(seen)
        del self.head[:rows], self._head_lines[:rows]

    def end_at(self, pattern: str) -> None:
        """End the table above the first row whose first cell fits `pattern`."""
        self._end = re.compile(f'\n[" ]*({pattern})[" ]*[{self.separator}]'.encode(), re.I)
        self.head = list(takewhile(lambda row: not re.fullmatch(pattern, row[0], re.I), self.head))

    def no_header(self, names: list[str] | None = None) -> None:
        """Take the header for the first row of data, and give the columns `names` or none."""
        self._start = len(self.above)
        self.head.insert(0, self.top[self._start])
        self.header = self.keys = names or [""] * max(len(_trimmed(row)) for row in self.head)

    def report_title(self) -> None:
        """Report the lines above the header that are neither blank nor comments."""
        rows = (self.top[line] for line in self._candidates if line < len(self.above))
        if titles := [" ".join(_trimmed(row))[:60] for row in rows]:
            note(f"{self.name}: skipped the text above the header: {some(titles, 2)}.")

    def find(self, pattern: str) -> list[int]:
        """The columns whose name, without case or punctuation, fits a regular expression."""
        is_wide, fits = len(self.keys) > 2_000, re.compile(pattern).fullmatch
        found = fitting(self.keys, pattern).tolist() if is_wide else map(fits, self.keys)
        return list(compress(count(), found))

    def each(self, *patterns: str) -> list[int]:
        """The first column that fits each pattern, where there is one."""
        return [column for pattern in patterns for column in self.find(pattern)[:1]]

    def column(self, name: str) -> int:
        """The position of the column that the user named."""
        found = [i for i, text in enumerate(self.header) if text == name]
        found = found or self.find(re.escape(cells.key(name)))
        if len(found) != 1:
            raise InputError(
                f"{self.name} has {len(found) or 'no'} columns named {name!r}. Name one of "
                f"{some(self.header, 12)}."
            )
        return found[0]

    def peek(self, column: int) -> list[str]:
        """A column's cells in the first rows, apart from missing ones."""
        return [r[column] for r in self.head if column < len(r) and r[column] not in cells.MISSING]

    def is_text(self, column: int) -> bool:
        """Whether the first rows hold text and no number in this column."""
        for row in self.head:
            if column < len(row) and cells.is_number(row[column]):
                return False
        return bool(self.peek(column))

    def is_name(self, column: int) -> bool:
        """Whether the header has a word above this column of numbers."""
        return not (cells.is_number(self.header[column]) or self.header[column] in cells.MISSING)

    def split(self, line: str, separator: str | None = None) -> list[str]:
        """The cells of one line."""
        separator = separator or self.separator
        if '"' not in line:
            row = line.split() if separator == " " else line.split(separator)
        else:
            try:
                row = next(csv_rows([line], separator))
            except csv.Error:
                row = [line]
        return list(map(str.strip, row))

    def place(self, line: int, column: int) -> str:
        """Where a cell is, as its user would look for it."""
        if self.is_workbook:
            return f"cell {workbooks.letters(self._left + column)}{line}"
        name = self.header[column]
        return f"line {line:,}, column {repr(name) if name else column + 1}"

    def read(
        self,
        text: Sequence[int] = (),
        numbers: Sequence[int] = (),
        *,
        ragged: bool = False,
        least: float | None = None,
    ) -> Iterator[Rows]:
        """The chosen columns, block by block. `ragged` and `least` are as in `Parser`."""
        if len({*text, *numbers}) < len(text) + len(numbers):
            twice = Counter([*text, *numbers]).most_common(1)[0][0]
            raise InputError(
                f"{self.name}: the column {self.header[twice] or twice + 1!r} would serve two "
                f"purposes. Check the options that name columns, among {some(self.header, 12)}."
            )
        shape = self.separator, len(self.header), list(text), list(numbers), self.decimal(numbers)
        grouped, least = self._decimal is not None, least if numbers else None
        parse = Parser(self.decode, *shape, grouped=grouped, ragged=ragged, least=least)
        first, empty = self._start + 1, True
        # Numbers are fastest in blocks that fit the cache; ids recur, and each block hashes anew.
        blocks = self._body(2 if len(numbers) > 2 else 12)
        try:
            for rows, n_lines in map_ahead(parse, blocks):
                rows.lines += first
                first += n_lines
                if len(rows.lines) or len(rows.too_low):
                    empty = False
                    yield rows
        except Fault as fault:
            line, column, cause = fault.args
            advice = cause if column is None else cause.advice(self.flags)
            line += first
            where = f"line {line:,}" if column is None else self.place(line, column)
            raise InputError(f"{self.name}, {where}: {advice}") from None
        if empty:
            raise InputError(f"{self.name} has a header but no rows. Export it again.")

    def frame(
        self, text: Sequence[int] = (), numbers: Sequence[int] = (), *, ragged: bool = False
    ) -> pd.DataFrame:
        """The chosen columns of all rows, labelled by position and indexed by line."""
        parts = []
        for rows in self.read(text, numbers, ragged=ragged):
            columns = [*map(rows.strings, range(len(text))), *rows.values.T]
            named = dict(zip([*text, *numbers], columns, strict=True))
            parts.append(pd.DataFrame(named, rows.lines))
        return pd.concat(parts)

    def decimal(self, columns: Sequence[int]) -> str:
        """The decimal mark: the user's, or the one that these columns show."""
        if self._decimal or self.is_workbook:
            return self._decimal or "."
        sample = (row[c] for row in self.head for c in columns[:100] if c < len(row))
        mark, example = cells.decimal_mark(sample, self.separator)
        if mark is None:
            raise InputError(
                f"{self.name}: {example!r} could hold a decimal mark or a thousands separator. "
                f"Give the decimal mark, '.' or ',', as {option('decimal', self.flags)}."
            )
        return mark

    def numbers(self, text: pd.Series, column: int) -> np.ndarray:
        """A text column of `frame` as numbers."""
        try:
            texts, grouped = pa.array(text.tolist(), pa.string()), self._decimal is not None
            return cells.to_numbers(texts, self.decimal([column]), grouped=grouped)
        except cells.NotNumber as error:
            place = self.place(text.index[error.position], column)
            raise InputError(f"{self.name}, {place}: {error.advice(self.flags)}") from None

    def _body(self, scale: int) -> Iterator[bytes]:
        skip = self._start
        for block in self.blocks(scale):
            if skip:
                *skipped, block = block.split(b"\n", skip)
                skip -= len(skipped)
            if end := self._end and self._end.search(b"\n" + block):
                yield block[: end.start()] or b"\n"
                return
            if block:
                yield block

    def _first_lines(self) -> list[str]:
        lines: list[str] = []
        rows = size = 0
        for line in (line for block in self.blocks(0.25) for line in io.BytesIO(block)):
            lines.append(self.decode(line[:-1]))
            if line.strip() and not _is_comment(lines[-1]):
                rows, size = rows + 1, size + len(line)
            if rows >= _HEAD_LINES or (rows >= 6 and size > _HEAD_BYTES):
                break
            if len(lines) > MAX_COMMENT_LINES:
                raise InputError(
                    f"{self.name} has no table in its first {MAX_COMMENT_LINES:,} lines. Remove "
                    "what stands above the header."
                )
        if not any(line.strip(' \t,;"') for line in lines):
            raise InputError(f"{self.name} is empty. Export or download it again.")
        return lines

    def _find_separator(self, spaces: bool) -> str:
        lines = [self._lines[i] for i in self._candidates]

        def agreement(separator: str) -> tuple[int, bool, int]:
            """How many lines it splits alike. Ties go to tabs, then to more columns."""
            widths = Counter(
                len(self.split(line, separator))
                if '"' in line and separator in line
                else line.count(separator) + 1
                for line in lines
            )
            width, agreeing = widths.most_common(1)[0]
            agreeing += widths[width - 1] > 0 and width > 2  # a header without a corner
            return agreeing * (width > 1), separator == "\t", width

        (agreeing, *_), best = max(((agreement(s), s) for s in "\t;,"), key=lambda pair: pair[0])
        if agreeing:
            return best
        possible = "\t;, " if spaces else "\t;,"
        present = [s for s in possible if 2 * sum(s in line.strip() for line in lines) > len(lines)]
        return present[0] if present else "\t"

    def _find_header(self) -> int:
        rows = {i: self.top[i] for i in self._candidates}
        width = Counter(len(_trimmed(row)) for row in rows.values()).most_common(1)[0][0]
        line = next((i for i, row in rows.items() if _could_head(row, width)), min(rows))
        # One comment line as wide as the table is its header; several are something else.
        comments = [i for i in range(line)[-50:] if self._lines[i].lstrip('"').startswith("#")]
        wide = [i for i in comments if len(_trimmed(self.top[i])) >= max(width, 2)]
        is_last = len(wide) == 1 and wide == comments[-1:]
        return wide[0] if is_last and self._is_like_next(line, rows) else line

    def _is_like_next(self, line: int, rows: dict[int, list[str]]) -> bool:
        """Whether `line` has few names above columns of numbers, and so could be a row itself."""
        below = next((row for i, row in rows.items() if i > line), [])
        pairs = zip(rows[line][1:], below[1:], strict=False)
        above = [name for name, value in pairs if cells.is_number(value)]
        names = sum(not cells.is_number(name) and name not in cells.MISSING for name in above)
        return self.separator != " " and 2 * names <= len(above)


def _could_head(row: list[str], width: int) -> bool:
    """Whether a row is too full to be a title. Its corner may be blank."""
    named = sum(map(bool, row[1:])) + 1
    return 2 * named > width or (named > 2 and len(row) >= width)


def _is_row(row: list[str]) -> bool:
    """Whether a line holds more than a remark in its first cell."""
    return any(row[1:]) or (any(row) and not row[0].startswith(COMMENT))


def _trimmed(row: list[str]) -> list[str]:
    end = len(row)
    while end and not row[end - 1]:
        end -= 1
    return row[:end]
