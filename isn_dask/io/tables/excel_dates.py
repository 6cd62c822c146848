"""Gene symbols that a spreadsheet has turned into dates."""

import datetime
import re
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from isn_dask.errors import InputError
from isn_dask.io.files import option
from isn_dask.io.ids import fitting
from isn_dask.io.sheets import Sheet, cells
from isn_dask.notes import note, some

# Symbols that Excel takes for dates, under today's names. 1 and 2 March each fit two genes.
_DATED_GENES = {
    **{(9, day): f"SEPTIN{day}" for day in (*range(1, 13), 14)},
    **{(3, day): f"MARCHF{day}" for day in range(3, 12)},
    (9, 15): "SELENOF",
    (12, 1): "DELEC1",
    (3, 1): None,
    (3, 2): None,
}
_MONTHS = {"mar": 3, "sep": 9, "dec": 12}
DATE = (
    r"(?i)(?P<serial>[34]\d{4})|20\d\d[-/.](?P<iso>\d\d?[-/.]\d\d?)( 00:00:00)?|"
    r"(?P<either>\d\d?[-/.]\d\d?)[-/.](20)?\d\d|"
    r"(?P<named>\d\d?[-. ](sep|mar|dec)|(sep|mar|dec)[- ]\d\d?)t?(,?[- ](20)?\d\d)?"
)


class DatesError(InputError):
    """Some ids are dates, and nobody has said what to do with them."""


def undated(
    sheet: Sheet, ids: np.ndarray, lines: ArrayLike, columns: ArrayLike, rule: str | None
) -> np.ndarray:
    """Deal with the few ids among gene symbols that a spreadsheet has turned into dates."""
    fits = {at: _days(ids[at]) & _DATED_GENES.keys() for at in np.flatnonzero(fitting(ids, DATE))}
    if rule == "keep" or not fits or not all(fits.values()):
        return ids
    if 2 * sum(map(cells.is_number, others := np.delete(ids, list(fits)))) >= len(others):
        return ids  # a series of numbers, not symbols
    if rule is None:
        places = np.transpose(np.broadcast_arrays(lines, columns))
        where = " and ".join(sheet.place(*places[at]) for at in list(fits)[:3])
        raise DatesError(
            f"{sheet.name}, {where}: the ids {some(ids[list(fits)])} are dates, which Excel makes "
            f"of symbols such as SEPT2. Retype them as text, or set {option('excel_dates')} to "
            "'restore' or 'keep'."
        )
    restored = ids.copy()
    for at, days in fits.items():
        restored[at] = (len(days) == 1 and _DATED_GENES[min(days)]) or ids[at]
    changes = [f"{ids[at]} as {restored[at]}" for at in fits]
    note(f"{sheet.name}: read dates as the one gene that each fits, if any: {some(changes)}.")
    return restored


def _days(text: str) -> set[tuple[int, int]]:
    """Each (month, day) that a date could be."""
    match: Any = re.fullmatch(DATE, text)
    if match["serial"]:
        date = datetime.date(1899, 12, 30) + datetime.timedelta(int(match["serial"]))
        return {(date.month, date.day)}
    parts = re.split("[-/. ]", (match["iso"] or match["either"] or match["named"]).lower())
    first, second = (_MONTHS.get(part) or int(part) for part in sorted(parts, key=str.isdigit))
    return {(first, second), (second, first)} if match["either"] else {(first, second)}
