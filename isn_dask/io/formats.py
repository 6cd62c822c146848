"""Choosing the reader for a table of measurements."""

from typing import Any

from isn_dask.io import grids, layouts
from isn_dask.io.delimited import Sheet
from isn_dask.io.grids import Grid


def open_grid(
    path: Any,
    id_column: str | None,
    layer: str | None,
    excel_dates: str | None,
    genotypes: bool,
    text: dict[str, Any],
) -> Grid:
    """The grid of any table; `text` holds the options of `Sheet`."""
    sheet = Sheet(path, **text)
    return grids.from_sheet(sheet, layouts.recognise(sheet, id_column), excel_dates)
