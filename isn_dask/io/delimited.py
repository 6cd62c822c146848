"""Delimited text, read in blocks of whole lines. Every text layout and spreadsheet comes through here.

Arrow's CSV reader takes ordinary blocks. Those that it refuses (ragged, padded or faulty rows) or
is slow on (very wide ones) are split into one flat array of cells, which also locates any fault.
"""

import codecs
import csv
import io
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from isn_dask.errors import InputError
from isn_dask.io import cells, files, workbooks
from isn_dask.io.files import option
from isn_dask.io.locations import Location, shown
from isn_dask.notes import note, size_text, some

BLOCK_BYTES = 4 << 20
MAX_LINE_BYTES = 256_000_000
MAX_COMMENT_LINES = 1_000_000
_HEAD_LINES = 200  # how many lines decide the separator, the header and the kind of each column
_WIDE = 4_000  # columns beyond which Arrow's cost per column outweighs its speed per cell
_THREADS = 4
_COMMENT = ("#", "!", "```")
_LABEL = pa.dictionary(pa.int32(), pa.string())


@dataclass
class Rows:
    """Some columns of consecutive rows."""

    lines: np.ndarray  # where each row stands in the file, counted from 1
    text: list[pa.DictionaryArray]
    values: np.ndarray  # float64, rows × columns

    def strings(self, column: int) -> np.ndarray:
        """One of the text columns, as Python strings."""
        return self.text[column].dictionary_decode().to_numpy(zero_copy_only=False)

    def where(self, keep: np.ndarray) -> "Rows":
        """The rows for which `keep` is true."""
        if keep.all():
            return self
        return Rows(self.lines[keep], [c.filter(keep) for c in self.text], self.values[keep])


class _Fault(Exception):
    """A fault in a line, counted from the start of its block: (line, column, advice)."""


class Sheet:
    """A table in a file: its `header`, the lines `above` it and its first rows, `head`."""

    def __init__(
        self,
        path: Location,
        *,
        encoding: str | None = None,
        decimal: str | None = None,
        sheet: str | None = None,
        spaces: bool = True,
    ) -> None:
        if decimal not in (None, ".", ","):
            raise InputError(f"{option('decimal')} must be '.' or ',', not {decimal!r}.")
        self.path, self.name, self._decimal = path, shown(path), decimal
        self._encoding = encoding or "utf-8"
        self._workbook = workbooks.as_text(path, sheet) if workbooks.is_workbook(path) else None
        self._lines = self._first_lines()
        self.separator = "\t" if self._workbook is not None else self._find_separator(spaces)
        self.use_header(self._find_header())

    def use_header(self, line: int) -> None:
        """Take the names of the columns from `line`, counted from 0."""
        self._start, self._header_line = line + 1, line
        self.above = self._lines[:line]
        self.header = _trimmed(self.split(self._lines[line]))
        rows = (self.split(text) for text in self._lines[line + 1 :])
        self.head = [row for row in rows if any(row) and not _is_remark(row)]
        filled = Counter(len(_trimmed(row)) for row in self.head)
        if filled and max(filled) == len(self.header) + 1 and self.header[0]:
            self.header.insert(0, "")  # R's write.table leaves the corner out
        self.keys = [cells.key(name) for name in self.header]

    def find_header(self, pattern: str) -> None:
        """Move the header down to the first line with a name that fits `pattern`, if need be."""
        for line in self._candidates[:20]:
            if not self.find(pattern) and any(
                re.fullmatch(pattern, cells.key(cell)) for cell in self.split(self._lines[line])
            ):
                self.use_header(line)

    def next_line(self, line: int) -> int:
        """The first line after `line` that is not blank."""
        return next((i for i in self._candidates if i > line), line)

    def skip(self, rows: int) -> None:
        """Leave out the first rows below the header."""
        self._start += rows
        self.head = self.head[rows:]

    def no_header(self) -> None:
        """Take the header for the first row of data."""
        self._start = self._header_line
        self.head.insert(0, self.split(self._lines[self._start]))
        self.header = self.keys = [""] * max(len(_trimmed(row)) for row in self.head)

    def report_title(self) -> None:
        """Report the lines above the header that are neither blank nor comments."""
        rows = (self.split(line) for line in self.above if not _is_comment(line))
        if titles := [" ".join(_trimmed(row))[:60] for row in rows if any(row)]:
            note(f"{self.name}: skipped the text above the header: {some(titles, 2)}.")

    def find(self, pattern: str) -> list[int]:
        """The columns whose name, without case or punctuation, fits a regular expression."""
        fits = re.compile(pattern).fullmatch
        return [column for column, name in enumerate(self.keys) if fits(name)]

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
        present = (row[column] for row in self.head if column < len(row))
        return not any(map(cells.is_number, present)) and bool(self.peek(column))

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
                row = next(_csv_rows([line], separator))
            except csv.Error:
                row = [line]
        return [cell.strip() for cell in row]

    def place(self, line: int, column: int) -> str:
        """Where a cell is, as its user would look for it."""
        if self._workbook is not None:
            return f"cell {workbooks.letters(column)}{line}"
        name = self.header[column]
        return f"line {line:,}, column {repr(name) if name else column + 1}"

    def read(
        self, text: Sequence[int] = (), numbers: Sequence[int] = (), *, ragged: bool = False
    ) -> Iterator[Rows]:
        """The chosen columns, block by block. With `ragged`, rows may be short or long."""
        parse = _Parser(self, list(text), list(numbers), ragged)
        first, empty = self._start + 1, True
        try:
            for rows, count in _in_threads(parse, self._body()):
                rows.lines += first
                first += count
                if len(rows.lines):
                    empty = False
                    yield rows
        except _Fault as fault:
            line, column, advice = fault.args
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
            parts.append(
                pd.DataFrame(dict(zip([*text, *numbers], columns, strict=True)), rows.lines)
            )
        return pd.concat(parts)

    def decimal(self, columns: Sequence[int]) -> str:
        """The decimal mark: the user's, or the one that these columns show."""
        if self._decimal or self._workbook is not None:
            return self._decimal or "."
        sample = (row[c] for row in self.head for c in columns[:100] if c < len(row))
        mark, example = cells.decimal_mark(sample, self.separator)
        if mark is None:
            raise InputError(
                f"{self.name}: {example!r} could hold a decimal mark or a thousands separator. "
                f"Give the decimal mark, '.' or ',', as {option('decimal')}."
            )
        return mark

    def numbers(self, texts: pa.Array, decimal: str) -> np.ndarray:
        """Cells as numbers. Thousands separators pass only once the user has named the mark."""
        return cells.to_numbers(texts, decimal, grouped=self._decimal is not None)

    def lines(self) -> Iterator[str]:
        """All the lines of the file, for formats that are no table."""
        for block in self.blocks():
            yield from self.decode(block)[:-1].split("\n")

    def decode(self, block: bytes) -> str:
        """A block as text."""
        try:
            return block.decode()
        except UnicodeError:
            raise self._undecodable() from None

    def blocks(self) -> Iterator[bytes]:
        """The whole file as UTF-8, in pieces that end with a line."""
        rest, is_first = b"", True
        for data in self._bytes():
            data = rest + data
            if is_first:
                data, is_first = data.removeprefix(codecs.BOM_UTF8), False
            # A carriage return at the very end may be the first half of a line end.
            end = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
            end = _outside_quotes(data, end)
            rest = data[end:]
            if len(rest) > MAX_LINE_BYTES:
                raise InputError(
                    f"{self.name} has a line of more than {size_text(MAX_LINE_BYTES)}. If it is a "
                    "table, save it with the longer axis in rows."
                )
            if end:
                yield _unix_lines(data[:end])
        if rest:
            yield _unix_lines(rest + b"\n")

    def _undecodable(self) -> InputError:
        return InputError(
            f"{self.name} is not {self._encoding} text. Give {option('encoding')}, such as cp1252 "
            "or utf-16; if it is compressed or binary, give it the extension of its format."
        )

    def _bytes(self) -> Iterator[bytes]:
        if self._workbook is not None:
            for start in range(0, len(self._workbook), BLOCK_BYTES):
                yield self._workbook[start : start + BLOCK_BYTES]
            return
        with files.open_bytes(self.path) as raw, files.reading(self.path):
            try:
                stream = pa.transcoding_input_stream(pa.input_stream(raw), self._encoding, "utf-8")
                while data := stream.read(BLOCK_BYTES):
                    yield data
            except UnicodeError:
                raise self._undecodable() from None
            except LookupError:
                raise InputError(
                    f"{option('encoding')} {self._encoding!r} is unknown. Try utf-8 or cp1252."
                ) from None

    def _body(self) -> Iterator[bytes]:
        skip = self._start
        for block in self.blocks():
            if skip:
                *skipped, block = block.split(b"\n", skip)
                skip -= len(skipped)
            if block:
                yield block

    def _first_lines(self) -> list[str]:
        lines: list[str] = []
        rows = size = 0
        for line in (line for block in self.blocks() for line in io.BytesIO(block)):
            lines.append(self.decode(line[:-1]))
            if line.strip() and not _is_comment(lines[-1]):
                rows, size = rows + 1, size + len(line)
            if rows >= _HEAD_LINES or (rows >= 6 and size > 1_000_000):
                break
            if len(lines) > MAX_COMMENT_LINES:
                raise InputError(
                    f"{self.name} has no table in its first {MAX_COMMENT_LINES:,} lines. Remove "
                    "what stands above the header."
                )
        if not any(line.strip(' \t,;"') for line in lines):
            raise InputError(f"{self.name} is empty. Export or download it again.")
        return lines

    @cached_property
    def _candidates(self) -> list[int]:
        """The lines that could be the header or a row."""
        filled = [i for i, line in enumerate(self._lines) if line.strip(' \t,;"')]
        return [i for i in filled if not _is_comment(self._lines[i])] or filled[-1:]

    def _find_separator(self, spaces: bool) -> str:
        lines = [self._lines[i] for i in self._candidates]

        def agreement(separator: str) -> int:
            widths = Counter(len(self.split(line, separator)) for line in lines)
            width, count = widths.most_common(1)[0]
            return 0 if width < 2 else count + (widths[width - 1] > 0 and width > 2)

        best = max("\t;,", key=agreement)
        if agreement(best):
            return best
        possible = "\t;, " if spaces else "\t;,"
        present = [s for s in possible if 2 * sum(s in line.strip() for line in lines) > len(lines)]
        return present[0] if present else "\t"

    def _find_header(self) -> int:
        rows = {i: self.split(self._lines[i]) for i in self._candidates}
        width = Counter(len(_trimmed(row)) for row in rows.values()).most_common(1)[0][0]
        for line, row in rows.items():
            named = sum(map(bool, row[1:])) + 1
            if 2 * named > width or (named > 2 and len(row) >= width):
                break
        # One comment line as wide as the table is its header; several are something else.
        comments = [i for i in range(line)[-50:] if self._lines[i].lstrip('"').startswith("#")]
        wide = [i for i in comments if len(_trimmed(self.split(self._lines[i]))) >= max(width, 2)]
        is_last = len(wide) == 1 and wide == comments[-1:]
        return wide[0] if is_last and self._is_like_next(line, rows) else line

    def _is_like_next(self, line: int, rows: dict[int, list[str]]) -> bool:
        """Whether `line` has no name above a column of numbers, and so could be a row itself."""
        below = next((row for i, row in rows.items() if i > line), [])
        return self.separator != " " and not any(
            cells.is_number(value) and not cells.is_number(name) and name not in cells.MISSING
            for name, value in zip(rows[line][1:], below[1:], strict=False)
        )


class _Parser:
    """Turns a block into rows, and counts its lines."""

    def __init__(self, sheet: Sheet, text: list[int], numbers: list[int], ragged: bool) -> None:
        self.sheet, self.text, self.numbers, self.ragged = sheet, text, numbers, ragged
        self.width = len(sheet.header)
        self.decimal = sheet.decimal(numbers)

    def __call__(self, block: bytes) -> tuple[Rows, int]:
        rows, count = (self.width <= _WIDE and self._with_arrow(block)) or self._by_cell(block)
        rows.text = [_stripped(column) for column in rows.text]
        return rows.where(~_blank(rows)), count

    def _with_arrow(self, block: bytes) -> tuple[Rows, int] | None:
        separator = self.sheet.separator
        if not block.isascii():
            self.sheet.decode(block)
        width = max(self.width, block.count(separator.encode(), 0, block.find(b"\n")) + 1)
        quoted = b'"' in block
        if quoted and separator != " " and f'{separator} "'.encode() in block:
            return None
        spare = [] if self.ragged else list(range(self.width, width))
        types = dict.fromkeys(self.text + spare, _LABEL) | dict.fromkeys(self.numbers, pa.float64())
        names = {str(column): kind for column, kind in types.items()}
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(block),
                pyarrow.csv.ReadOptions(
                    use_threads=False,
                    block_size=len(block) + 1,
                    column_names=[str(column) for column in range(width)],
                ),
                pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False,
                    column_types=names,
                    include_columns=list(names),
                    null_values=list(cells.MISSING),
                    decimal_point=self.decimal,
                ),
            ).combine_chunks()
        except pa.ArrowInvalid:
            return None
        (batch,) = table.to_batches()
        if (quoted and len(batch) != block.count(b"\n")) or any(
            batch[str(column)].dictionary.to_pylist() != [""] for column in spare
        ):
            return None
        values = np.empty((len(batch), 0))
        if self.numbers:
            chosen = batch.select(range(len(self.text) + len(spare), batch.num_columns))
            values = chosen.to_tensor(null_to_nan=True).to_numpy().copy()
        text = [batch.column(position) for position in range(len(self.text))]
        return Rows(np.arange(len(batch)), text, values), len(batch)

    def _by_cell(self, block: bytes) -> tuple[Rows, int]:
        rows, lines = self._split(self.sheet.decode(block))
        flat, ends = rows.values, rows.offsets.to_numpy()
        starts, lengths = ends[:-1], np.diff(ends)
        keep = np.ones(len(lines), dtype=bool)
        for row in np.flatnonzero(lengths != self.width):
            keep[row] = self._is_data(rows[row].values, lines[row])
        starts, lengths, lines = starts[keep, None], lengths[keep, None], lines[keep]

        def take(columns: list[int]) -> pa.Array:
            at = np.array(columns, dtype=np.int32)
            positions = pa.array((starts + at).ravel(), mask=(at >= lengths).ravel())
            return flat.take(positions).fill_null("")

        try:
            values = self.sheet.numbers(take(self.numbers), self.decimal)
        except cells.NotNumber as error:
            row, column = divmod(error.position, len(self.numbers))
            raise _Fault(lines[row], self.numbers[column], error.advice) from None
        text = [take([column]).dictionary_encode() for column in self.text]
        shape = len(lines), len(self.numbers)
        return Rows(lines, text, values.reshape(shape)), block.count(b"\n")

    def _split(self, text: str) -> tuple[pa.ListArray, np.ndarray]:
        """The cells of each row, and the line on which it starts."""
        separator = self.sheet.separator
        if '"' not in text:
            lines = pc.split_pattern(pa.array([text[:-1]]), "\n").values
            if separator == " ":
                rows = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
            else:
                rows = pc.split_pattern(lines, separator)
            return rows, np.arange(len(lines))
        reader = _csv_rows(io.StringIO(text), separator)
        found, starts = [], [0]
        try:
            for row in reader:
                spans_lines = reader.line_num > starts[-1] + 1
                if spans_lines and any(
                    c.count(separator) >= self.width - 1 for c in row if "\n" in c
                ):
                    raise csv.Error
                found.append(row)
                starts.append(reader.line_num)
        except csv.Error:
            raise _Fault(starts[-1], None, 'a quote (") is not closed. Remove it.') from None
        return pa.array(found, pa.list_(pa.string())), np.array(starts[:-1])

    def _is_data(self, row: pa.Array, line: int) -> bool:
        """Whether a row that is not as wide as the header counts."""
        if len(row) > self.width and not "".join(row[self.width :].to_pylist()).strip():
            return True
        texts = [text.strip() for text in row.to_pylist()]
        if not any(texts) or texts[0].startswith(_COMMENT):
            return False
        if self.ragged:
            return True
        raise _Fault(
            line,
            None,
            f"the row {texts[0][:40]!r} has {len(texts):,} cells, but the header has "
            f"{self.width:,}. Complete or remove it; if it is the last, the file may be cut short.",
        )


def _in_threads(
    parse: Callable[[bytes], tuple[Rows, int]], blocks: Iterator[bytes]
) -> Iterator[tuple[Rows, int]]:
    """`map`, a few blocks ahead, so that memory stays bounded."""
    threads = min(_THREADS, pa.cpu_count())
    with ThreadPoolExecutor(threads) as pool:
        ahead: deque[Future[tuple[Rows, int]]] = deque()
        while True:
            ahead.extend(pool.submit(parse, b) for b in islice(blocks, threads + 1 - len(ahead)))
            if not ahead:
                return
            yield ahead.popleft().result()


def _csv_rows(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _unix_lines(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def _outside_quotes(data: bytes, end: int) -> int:
    """`end`, moved back a few lines if it falls within a quoted cell."""
    if b'"' not in data or data.count(b'"', 0, end) % 2 == 0:
        return end
    start = end
    for _ in range(100):
        start = data.rfind(b"\n", 0, max(start - 1, 0)) + 1
        if data.count(b'"', start, end) % 2:
            return start or end
    return end


def _stripped(column: pa.DictionaryArray) -> pa.DictionaryArray:
    labels = pc.utf8_trim_whitespace(column.dictionary)
    return pa.DictionaryArray.from_arrays(column.indices, labels, safe=False)


def _blank(rows: Rows) -> np.ndarray:
    """Which rows hold nothing, or only a remark in their first cell."""
    blank = np.ones(len(rows.lines), dtype=bool)
    for position, column in enumerate(rows.text):
        pattern = "^$" if position else "^($|# |!|```)"
        empty = pc.match_substring_regex(column.dictionary, pattern).to_numpy(zero_copy_only=False)
        if not empty.any():
            return ~np.ones_like(blank)
        blank &= empty[column.indices.to_numpy()]
    blank[blank] = np.isnan(rows.values[blank]).all(axis=1)
    return blank


def _is_comment(line: str) -> bool:
    return line.lstrip('" ').startswith((*_COMMENT, "^", "sep="))


def _is_remark(row: list[str]) -> bool:
    return row[0].startswith(_COMMENT) and not any(row[1:])


def _trimmed(row: list[str]) -> list[str]:
    end = len(row)
    while end and not row[end - 1]:
        end -= 1
    return row[:end]
