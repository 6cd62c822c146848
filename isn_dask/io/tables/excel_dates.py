"""Gene symbols that a spreadsheet has turned into dates."""

import datetime
import re

import numpy as np
from numpy.typing import ArrayLike

from isn_dask.errors import InputError
from isn_dask.io.files import option
from isn_dask.io.sheets import Sheet, cells
from isn_dask.notes import counted, note, some

# Symbols that Excel takes for dates, under today's names. 1 and 2 March each fit two genes.
_DATED_GENES = {
    **{(9, day): f"SEPTIN{day}" for day in (*range(1, 13), 14)},
    **{(3, day): f"MARCHF{day}" for day in range(3, 12)},
    (9, 15): "SELENOF",
    (12, 1): "DELEC1",
    (3, 1): None,
    (3, 2): None,
}
_DATE = re.compile(
    r"(?P<day>\d\d?)[-. ](?P<month>sep|mar|dec)t?|(?P<month2>sep|mar|dec)-(?P<day2>\d\d)|"
    r"20\d\d-(?P<month3>\d\d)-(?P<day3>\d\d)( 00:00:00)?|(?P<serial>[34]\d{4})",
    re.I,
)


def undated(
    sheet: Sheet, ids: np.ndarray, lines: ArrayLike, columns: ArrayLike, rule: str | None
) -> np.ndarray:
    """Deal with the few ids among gene symbols that a spreadsheet has turned into dates."""
    found = {at: match for at, text in enumerate(ids) if (match := _DATE.fullmatch(text))}
    dated = {at: day for at, match in found.items() if (day := _day(match)) in _DATED_GENES}
    if rule == "keep" or not dated:
        return ids
    others = [text for at, text in enumerate(ids) if at not in found]
    if len(found) > len(dated) or 2 * sum(map(cells.is_number, others)) >= len(others):
        return ids  # a series of dates or numbers, not symbols
    if rule is None:
        places = np.transpose(np.broadcast_arrays(lines, columns))
        where = " and ".join(sheet.place(*places[at]) for at in list(dated)[:3])
        raise InputError(
            f"{sheet.name}, {where}: the ids {some(ids[list(dated)])} are dates, which Excel makes "
            "of "
            f"symbols such as SEPT2. Retype them as text, or set {option('excel_dates')} to "
            "'restore' or 'keep'."
        )
    restored = ids.copy()
    for at, day in dated.items():
        restored[at] = _DATED_GENES[day] or ids[at]
    changes = [f"{ids[at]} as {restored[at]}" for at in dated if restored[at] != ids[at]]
    note(
        f"{sheet.name}: read {counted(len(changes), 'date')} as gene symbols: "
        f"{some(changes) or 'none'}."
        + (" 1 and 2 March fit two genes each and were kept." if len(changes) < len(dated) else "")
    )
    return restored


def _day(match: re.Match[str]) -> tuple[int, int]:
    if match["serial"]:
        date = datetime.date(1899, 12, 30) + datetime.timedelta(int(match["serial"]))
        return date.month, date.day
    month = (match["month"] or match["month2"] or match["month3"]).lower()
    day = int(match["day"] or match["day2"] or match["day3"])
    return {"mar": 3, "sep": 9, "dec": 12}.get(month) or int(month), day
