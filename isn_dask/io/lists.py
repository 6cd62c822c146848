"""Files that list ids."""

import pandas as pd

from isn_dask.io.ids import as_index
from isn_dask.io.locations import Location
from isn_dask.io.sheets import Sheet
from isn_dask.io.sheets.names import FEATURE_KIND, SAMPLE_KIND


def read_ids(path: Location, *, encoding: str | None = None) -> pd.Index:
    """The first column of a file, with or without a header."""
    sheet = Sheet(path, encoding=encoding, spaces=False)
    if 0 not in sheet.find(f"{FEATURE_KIND}|{SAMPLE_KIND}|id|name|x"):
        sheet.no_header()
    return as_index(sheet.frame([0], ragged=True)[0])
