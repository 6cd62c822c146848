"""Excel workbooks, turned into the text that `Sheet` reads."""

import csv
import datetime
import io
import re
import zipfile
from typing import IO, Any

from isn_dask.errors import InputError, require
from isn_dask.io import files
from isn_dask.io.locations import Location, shown
from isn_dask.notes import note, size_text, some

MAX_BYTES = 2_000_000_000  # unpacked
MAX_CELLS = 50_000_000  # from A1 to the farthest cell, which the parser allocates whole


def is_workbook(path: Location) -> bool:
    """Whether the extension is one of Excel's."""
    return files.suffix(path) in (".xlsx", ".xlsm", ".xls")


def letters(column: int) -> str:
    """Excel's name for a column that is counted from 0."""
    return (letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def as_text(path: Location, sheet: str | None, flags: str) -> tuple[bytes, int]:
    """One sheet as tab-separated UTF-8, a line for each row; and how many blank columns lead it."""
    calamine = require("python_calamine", extra="excel")
    name = shown(path)
    with files.open_bytes(path) as stream, files.reading(path, damage=(calamine.CalamineError,)):
        content = stream.read(MAX_BYTES + 1)
        if zipfile.is_zipfile(io.BytesIO(content)):
            _check_size(zipfile.ZipFile(io.BytesIO(content)), name)
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        names, choose = book.sheet_names, files.option("sheet", flags)
        if sheet not in (None, *names):
            raise InputError(
                f"{name} has no sheet {sheet!r}. Set {choose} to one of {some(names)}."
            )
        # Unless one is named, a sheet that holds only a title or notes is passed over.
        least = 2 if sheet is None and len(names) > 1 else 1
        chosen = names if sheet is None else [sheet]
        sheets = (book.get_sheet_by_name(n, load_merged_cells=False) for n in chosen)
        found = next((s for s in sheets if min(s.height, s.width) >= least), None)
        if found is None:
            return b"", 0
        if sheet is None and len(names) > 1:
            note(f"{name}: read the sheet {found.name!r}, of {some(names)}. See {choose}.")
        (top, left), rows = found.start, found.to_python()
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(map(_text, row) for row in rows)
    return b"\n" * top + text.getvalue().encode(), left


def _text(value: Any) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    return str(value).replace("\n", " ").replace("\r", " ")


def _check_size(archive: zipfile.ZipFile, name: str) -> None:
    way_out = "Delete stray cells far from the table, or save the sheet as TSV."
    if (size := sum(member.file_size for member in archive.infolist())) > MAX_BYTES:
        raise InputError(
            f"{name} unpacks to {size_text(size)}; the limit is {size_text(MAX_BYTES)}. {way_out}"
        )
    for member in archive.namelist():
        if "sheet" in member and member.endswith(".xml"):
            with archive.open(member) as stream:
                height, width = _extent(stream)
            if height * width > MAX_CELLS:
                raise InputError(
                    f"{name} has a sheet of {height:,} × {width:,} cells; the limit is "
                    f"{MAX_CELLS:,} cells. {way_out}"
                )


def _extent(stream: IO[bytes]) -> tuple[int, int]:
    """The last row and column that hold a value."""
    height, columns, rest = 0, {b"A"}, b""
    while data := stream.read(1 << 22):
        found = re.findall(rb'c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>', rest + data)
        columns.update(column for column, _ in found)
        height, rest = max([height, *map(int, {row for _, row in found})]), data[-200:]
    last = max(columns, key=lambda column: (len(column), column))
    return height, sum((letter - 64) * 26**power for power, letter in enumerate(last[::-1]))
