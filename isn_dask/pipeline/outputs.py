"""A folder of results, in which nothing is replaced by accident or left half written."""

import csv
import io
import json
import os
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import xarray as xr

from isn_dask.errors import InputError, StoreError
from isn_dask.io.files import is_local
from isn_dask.io.locations import Location, shown
from isn_dask.io.text import spreadsheet_safe
from isn_dask.io.threads import map_ahead
from isn_dask.notes import some
from isn_dask.schema import OTHER, SAMPLE

Writer = Callable[[Path], object]

_BAND = 2**18  # numbers that one thread turns into text at a time


class OutputFolder:
    """The files `names` in `folder`. Making one only checks that they can be written.

    With `overwrite`, earlier files of those names give way. Other files are never touched, and
    neither are `inputs`.
    """

    def __init__(
        self,
        folder: Location,
        names: Iterable[str],
        *,
        overwrite: bool = False,
        inputs: Iterable[Location] = (),
    ) -> None:
        if not is_local(folder):
            raise InputError(f"Results go into a local folder, but {shown(folder)} is a URL.")
        self.folder = Path(folder).expanduser()
        self.paths = {name: self.folder / name for name in names}
        self.overwrite = overwrite
        self._check_folder()
        self._check_files(inputs)

    def write(self, writers: Mapping[str, Writer]) -> None:
        """Have each writer fill a temporary file, and move those into place once all are done.

        An earlier file that has no writer now is removed, so that two runs never mix.
        """
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=self.folder) as staging:
            for name, writer in writers.items():
                writer(Path(staging, name))
            self._check_files()  # another run may have finished meanwhile
            for name, path in self.paths.items():
                if name in writers:
                    os.replace(Path(staging, name), path)
                else:
                    path.unlink(missing_ok=True)

    def _check_folder(self) -> None:
        folder = self.folder.absolute()
        nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
        if not nearest.is_dir():
            raise StoreError(f"Results go into a folder, but {nearest} is not one.")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise StoreError(f"Cannot write in {nearest}. Choose another output folder.")

    def _check_files(self, inputs: Iterable[Location] = ()) -> None:
        present = [path for path in self.paths.values() if os.path.lexists(path)]
        sources = {os.path.realpath(source) for source in inputs}
        for path in present:
            if os.path.realpath(path) in sources or path.is_dir():
                what = "a folder" if path.is_dir() else "an input of this run"
                raise StoreError(f"{path} is {what}, not a result. Choose another output folder.")
        if present and not self.overwrite:
            raise StoreError(
                f"{self.folder} already holds {some([path.name for path in present])}. Choose "
                "another folder, or replace them with --overwrite (in Python, overwrite=True)."
            )


def write_square(matrix: xr.DataArray, path: Path) -> None:
    """Write a patient × patient matrix as a TSV with every digit, many times faster than pandas."""
    values, n = matrix.values, len(matrix)
    ids = [_cell(text) for text in spreadsheet_safe(matrix.indexes[SAMPLE])]
    height = max(1, _BAND // n)

    def lines(top: int) -> bytes:
        band = values[top : top + height]
        texts = pa.array(band.ravel()).cast(pa.string())
        rows = pc.binary_join(pa.ListArray.from_arrays(range(0, band.size + 1, n), texts), "\t")
        pairs = zip(ids[top : top + height], rows.to_pylist(), strict=True)
        return "".join(f"{name}\t{row}\n" for name, row in pairs).encode()

    with path.open("wb") as out:
        out.write(("\t".join([SAMPLE, *ids]) + "\n").encode())
        out.writelines(map_ahead(lines, iter(range(0, n, height))))


def write_links(graph: Any, ids: pd.Index, path: Path) -> None:
    """Write a symmetric sparse graph as a TSV with a row for each linked pair."""
    links, names = graph.tocoo(), pa.array([_cell(text) for text in spreadsheet_safe(ids)])
    once = links.row < links.col
    cells = names.take(links.row[once]), names.take(links.col[once]), pa.array(links.data[once])
    lines = pc.binary_join_element_wise(*(column.cast(pa.string()) for column in cells), "\t")
    with path.open("w", encoding="utf-8", newline="") as out:
        out.write(f"{SAMPLE}\t{OTHER}\tweight\n")
        for top in range(0, len(lines), _BAND):
            out.write("\n".join(lines[top : top + _BAND].to_pylist()) + "\n")


def _cell(text: str) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, delimiter="\t").writerow([text])
    return buffer.getvalue().removesuffix("\r\n")


def records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """A table as a list of rows."""
    return table.to_dict("records")


def json_writer(content: Mapping[str, Any]) -> Writer:
    """A writer of `content`, which `plain` has made fit for JSON."""
    text = json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n"
    return lambda path: path.write_text(text, encoding="utf-8")


def plain(value: Any) -> Any:
    """`value` in the types that JSON has. NaN becomes None, and a large object its type's name."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, os.PathLike):
        return shown(value)
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    return value if isinstance(value, str | int | None) else f"<{type(value).__name__}>"
