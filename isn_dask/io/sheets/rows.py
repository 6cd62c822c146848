"""Turning blocks of lines into rows.

Arrow's CSV reader takes ordinary blocks. Those that it refuses (ragged, padded or faulty rows) or
is slow on (very wide ones) are split into one flat array of cells, which also locates any fault.
"""

import csv
import io
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from isn_dask.io.sheets import cells

COMMENT = ("#", "!", "```")
WIDE = 200  # columns beyond which Arrow's cost per column outweighs its speed per cell


@dataclass
class Rows:
    """Some columns of consecutive rows."""

    lines: np.ndarray  # where each row stands in the file, counted from 1
    text: list[pa.DictionaryArray]
    values: np.ndarray  # float64, rows × columns
    too_low: np.ndarray = field(default_factory=lambda: np.empty(0))  # see `Parser.least`

    def strings(self, column: int) -> np.ndarray:
        """One of the text columns, as Python strings."""
        return self.text[column].dictionary_decode().to_numpy(zero_copy_only=False)

    def where(self, keep: np.ndarray) -> "Rows":
        """The rows for which `keep` is true."""
        if keep.all():
            return self
        at = np.flatnonzero(keep)
        return Rows(self.lines[at], [c.take(at) for c in self.text], self.values.take(at, axis=0))


class Fault(Exception):
    """A fault in a line, counted from the start of its block: (line, column, cause)."""


@dataclass
class Parser:
    """Turns a block into rows, and counts its lines."""

    decode: Callable[[bytes], str]
    separator: str
    width: int
    text: list[int]
    numbers: list[int]
    decimal: str
    grouped: bool  # whether numbers may have thousands separators
    ragged: bool  # whether rows may be shorter or longer than the header
    least: float | None  # rows whose first number is lower leave only that, in `Rows.too_low`

    def __call__(self, block: bytes) -> tuple[Rows, int]:
        if not block.isascii():
            self.decode(block)  # for its error
        rows, count = (self.width <= WIDE and self._with_arrow(block)) or self._by_cell(block)
        too_low = rows.too_low
        if self.least is not None:  # before the ids are hashed, which takes the time
            scores = rows.values[:, 0].astype(np.float32)
            is_low = scores < np.float32(self.least)
            too_low, rows = scores.compress(is_low), rows.where(~is_low)
        rows.text = list(map(_encoded, rows.text))
        rows = rows.where(~_blank(rows))
        rows.too_low = too_low
        return rows, count

    def _with_arrow(self, block: bytes) -> tuple[Rows, int] | None:
        separator = self.separator
        width = max(self.width, block.count(separator.encode(), 0, block.find(b"\n")) + 1)
        quoted = b'"' in block
        if quoted and separator != " " and f'{separator} "'.encode() in block:
            return None
        spare = [] if self.ragged else list(range(self.width, width))
        names = dict.fromkeys(map(str, self.text + spare), pa.string())
        names |= dict.fromkeys(map(str, self.numbers), pa.float64())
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
            batch[str(column)].unique().to_pylist() != [""] for column in spare
        ):
            return None
        values = np.empty((len(batch), 0))
        if self.numbers:
            chosen = batch.select(range(len(self.text) + len(spare), batch.num_columns))
            values = chosen.to_tensor(null_to_nan=True).to_numpy()
        text = batch.columns[: len(self.text)]
        return Rows(np.arange(len(batch)), text, values), len(batch)

    def _by_cell(self, block: bytes) -> tuple[Rows, int]:
        rows, step, starts_on = self._split(block)
        lines, count = starts_on[:-1], int(starts_on[-1])
        flat, ends = rows.values, rows.offsets.to_numpy()
        starts, lengths = ends[:-1], np.diff(ends) // step
        keep = np.ones(len(lines), dtype=bool)
        for row in np.flatnonzero(lengths != self.width).tolist():
            keep[row] = self._is_data(rows[row].values[::step], lines[row])
        starts, lengths, lines = starts[keep, None], lengths[keep, None], lines[keep]

        def take(columns: list[int]) -> pa.Array:
            at = np.array(columns, dtype=np.int32)
            absent = (at >= lengths).ravel() if self.ragged else None
            places = pa.array((starts + step * at).ravel(), mask=absent)
            found = pc.take(flat, places, boundscheck=False)
            return found.fill_null("") if found.null_count else found

        try:
            values = cells.to_numbers(take(self.numbers), self.decimal, grouped=self.grouped)
        except cells.NotNumber as error:
            row, column = divmod(error.position, len(self.numbers))
            raise Fault(lines[row], self.numbers[column], error) from None
        text = [take([column]) for column in self.text]
        return Rows(lines, text, values.reshape(len(lines), len(self.numbers))), count

    def _split(self, block: bytes) -> tuple[pa.ListArray, int, np.ndarray]:
        """The rows, how far apart their cells lie, and the lines that bound the rows."""
        separator = self.separator
        bare = block
        if b'"' in block:  # most quotes, such as those that R puts round every id, protect nothing
            inside = f"[^{separator}\n]"
            pattern = f'"(?<!{inside}")([^"{separator}\n]+)"(?!{inside})'
            bare = re.sub(pattern.encode(), rb"\1", block)
        if b'"' not in bare:
            if separator != " " or not _is_padded(bare):
                rows, step = _split_in_place(bare, separator), 2
            else:
                lines = pc.split_pattern(pa.array([bare[:-1]], pa.string()), "\n").values
                rows, step = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines)), 1
            return rows, step, np.arange(len(rows) + 1)
        reader = csv_rows(io.StringIO(block.decode()), separator)
        found, starts = [], [0]
        try:
            for row in reader:
                broken = [c for c in row if "\n" in c] if reader.line_num > starts[-1] + 1 else []
                if any(cell.count(separator) >= self.width - 1 for cell in broken):
                    raise csv.Error
                found.append(row)
                starts.append(reader.line_num)
        except csv.Error:
            raise Fault(starts[-1], None, 'a quote (") is not closed. Remove it.') from None
        return pa.array(found, pa.list_(pa.string())), 1, np.array(starts)

    def _is_data(self, row: pa.Array, line: int) -> bool:
        """Whether a row that is not as wide as the header counts."""
        if len(row) > self.width and not "".join(row[self.width :].to_pylist()).strip():
            return True
        texts = [text.strip() for text in row.to_pylist()]
        if not any(texts) or texts[0].startswith(COMMENT):
            return False
        if self.ragged:
            return True
        raise Fault(
            line,
            None,
            f"the row {texts[0][:40]!r} has {len(texts):,} cells, but the header has "
            f"{self.width:,}. Complete or remove it; if it is the last, the file may be cut short.",
        )


def csv_rows(lines: Iterable[str], separator: str) -> Any:
    """The rows of lines that hold quotes."""
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _is_padded(block: bytes) -> bool:
    """Whether spaces align the cells, and do not only separate them."""
    return block.startswith(b" ") or any(pair in block for pair in (b"  ", b"\n ", b" \n"))


def _split_in_place(block: bytes, separator: str) -> pa.ListArray:
    """The lines of a block, each as cell, separator, cell, ..., line end. No text is copied."""
    data = np.frombuffer(block, np.uint8)
    ends = np.flatnonzero((data == ord(separator)) | (data == ord("\n")))
    bounds = np.zeros(2 * len(ends) + 1, np.int32)
    bounds[1::2] = ends
    np.add(bounds[1::2], 1, out=bounds[2::2])
    parts = pa.StringArray.from_buffers(2 * len(ends), pa.py_buffer(bounds), pa.py_buffer(block))
    lines = np.append(0, 2 * np.flatnonzero(data.take(ends) == ord("\n")) + 2)
    return pa.ListArray.from_arrays(lines.astype(np.int32), parts)


def _encoded(texts: pa.Array) -> pa.DictionaryArray:
    """Ids that differ only in their last 8 bytes, as Ensembl's do, are hashed as integers."""
    bounds, data = cells.buffers(texts)
    length, words = (bounds[-1] - bounds[0]) // max(1, len(texts)), []
    if 16 <= length <= 32 and (np.diff(bounds) == length).all():
        starts = bounds[0] + np.r_[: length - 16 : 8, length - 16, length - 8]
        words = [np.ndarray(len(texts), np.uint64, data, at, (length,)) for at in starts]
    if words and all((word == word[0]).all() for word in words[:-1]):
        codes, ends = _hashed(words[-1].copy())
        start, ends = data[bounds[0] : bounds[1] - 8].tobytes(), ends.view(pa.binary(8))
        labels = pc.binary_join_element_wise(start, ends.cast("binary"), b"").view(pa.string())
    else:
        codes, labels = (column := texts.dictionary_encode()).indices, column.dictionary
    return pa.DictionaryArray.from_arrays(codes, pc.utf8_trim_whitespace(labels), safe=False)


def _hashed(words: np.ndarray) -> tuple[Any, pa.Array]:
    """Each word's position among the distinct ones, and those. A sorted column has long runs."""
    if 8 * np.count_nonzero(is_new := np.r_[True, words[1:] != words[:-1]]) > len(words):
        return (column := pa.array(words).dictionary_encode()).indices, column.dictionary
    column = pa.array(words[firsts := np.flatnonzero(is_new)]).dictionary_encode()
    return np.repeat(column.indices, np.diff(firsts, append=len(words))), column.dictionary


def _blank(rows: Rows) -> np.ndarray:
    """Which rows hold nothing, or only a remark in their first cell."""
    blank = np.ones(len(rows.lines), dtype=bool)
    for position, column in enumerate(rows.text):
        pattern = "^$" if position else "^($|# |!|```)"
        empty = pc.match_substring_regex(column.dictionary, pattern).to_numpy(zero_copy_only=False)
        if not empty.any():
            return np.zeros_like(blank)
        blank &= empty[column.indices.to_numpy()]
    blank[blank] = np.isnan(rows.values[blank]).all(axis=1)
    return blank
