"""Files that list ids."""

import pandas as pd

from isn_dask.io.ids import as_index
from isn_dask.io.locations import Location
from isn_dask.io.sheets import Sheet
from isn_dask.io.sheets.names import FEATURE_KIND, SAMPLE_KIND

_HEADER = f"{FEATURE_KIND}|{SAMPLE_KIND}|id|name"


def read_ids(path: Location) -> pd.Index:
    """The ids on a file's only line, or in its column of ids, or else in its first column."""
    sheet = Sheet(path, spaces=False)
    sheet.find_header(_HEADER)
    named = [c for c in sheet.find(f"{_HEADER}|x") if sheet.header[c] not in sheet.peek(c)]
    if not named and not sheet.head:
        return as_index(filter(None, sheet.header))
    if not named:
        sheet.no_header()
    sheet.report_title()
    ids = sheet.frame(named[:1] or [0], ragged=True).iloc[:, 0]
    return as_index(ids[ids != ""])
