"""Finding the columns of time and event, and reading their codings."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from isn_dask.errors import InputError
from isn_dask.io import files
from isn_dask.io.files import option
from isn_dask.io.sheets import Sheet, cells
from isn_dask.notes import counted, note, some

_NODE = "(demographic|diagnoses|followups|patient)?"  # before or after the GDC's names
_UNIT = r"(in)?(days?|months?|years?|weeks?)"
# Names of columns: first those of overall survival, then those that do not say of what.
_TIMES = (
    rf"(os|overallsurvival)(time({_UNIT})?|{_UNIT})",
    "os|overallsurvival",
    rf"(surv(ival)?|followup|fu)?time(toevent)?({_UNIT})?|(survival|followup)({_UNIT})?|{_UNIT}|duration",
)
_EVENTS = (
    r"(os|overallsurvival)(status|event|ind|indicator)",
    "os",
    r"(surv(ival)?|death|fu)?(status|event|stat)|death|dead|died|deceased",
    rf"{_NODE}vitalstatus{_NODE}",
)
_DEATH = rf"{_NODE}({_UNIT}todeath|death{_UNIT}to){_NODE}"
_CONTACT = rf"{_NODE}({_UNIT}(to)?last(followup|contact)|lastcontact{_UNIT}to){_NODE}"
USUAL_NAMES = "|".join([*_TIMES, _DEATH]), "|".join(_EVENTS)

UNKNOWN = {"unknown", "notreported", "notavailable", "notapplicable", "notallowedtocollect"}
_DEAD = {"dead", "deceased", "died", "death", "event"}
_ALIVE = {"alive", "living", "censored"}
_YES_NO = {"yes": 1, "y": 1, "true": 1, "t": 1, "no": 0, "n": 0, "false": 0, "f": 0}


def survival(
    table: Sheet,
    text: pd.DataFrame,
    ids: pd.Series,
    time: Sequence[str],
    event: str | None,
    event_value: str | int | None,
) -> pd.DataFrame:
    """The `time` and `event` of each row of `text`, which holds all of the table."""
    used = [table.column(name) for name in time]
    # A bare OS is the event in most files, and the time in some.
    varied = [c for c in table.find("os") if not set(map(_code, _spellings(text[c]))) <= {0, 1, 2}]
    at = table.column(event) if event else _find(table, "event", _EVENTS, used + varied)
    pair = table.each(_DEATH, _CONTACT)
    if len(used) == 1 and used[0] in pair and text[used[0]].isin(cells.MISSING).any():
        used = pair  # either one alone would leave out the living, or the dead
    elif not used:
        has_own = len(pair) < 2 or {*table.each(*_TIMES[:2])} - {at}
        used = [_find(table, "time", _TIMES, [at])] if has_own else pair
    if bool(time) != bool(event) and used != pair:
        # A time to progression, say, must not be paired with the status of overall survival.
        (ours, usual), (other, overall) = [(used[0], _TIMES), (at, _EVENTS)][:: 1 if time else -1]
        if ours not in table.find("|".join(usual)) and other in table.each(*overall[:2]):
            raise InputError(
                f"{table.name}: {table.header[ours]!r} may not be about overall survival. Name "
                f"both {option('time')} and {option('event')}."
            )
    events = _events(table, text[at], at, event_value)
    times = [pd.Series(table.numbers(text[column], column), text.index) for column in used]
    found = times[0] if len(used) == 1 else _by_status(table, ids, events, *times[:2])
    if (wrong := (found < 0) | np.isinf(found)).any():
        note(f"{table.name}: took the negative or infinite times of {some(ids[wrong])} as missing.")
    frame = pd.DataFrame({"time": found.mask(wrong), "event": events})
    names = [table.header[column] for column in (*used, at)]
    units = [names[0], *(word for c in table.find("(os|time)unit") for word in table.peek(c)[:1])]
    unit = re.search("day|week|month|year", " ".join(units).lower())
    frame.attrs = {"survival_columns": names, "time_unit": unit and f"{unit[0]}s"}
    note(f"{table.name}: time is {some(names[:-1])} and event is {names[-1]!r}.")
    return frame


def _find(table: Sheet, what: str, usual: tuple[str, ...], taken: list[int]) -> int:
    found = next((f for p in usual if (f := [c for c in table.find(p) if c not in taken])), [])
    if len(found) == 1:
        return found[0]
    names = some([table.header[column] for column in found] or table.header, 12)
    problem = "several columns that could be" if found else "no usual name for"
    raise InputError(f"{table.name} has {problem} the {what}: {names}. Name it as {option(what)}.")


def _by_status(
    table: Sheet, ids: pd.Series, events: pd.Series, death: pd.Series, contact: pd.Series
) -> pd.Series:
    """The time of death for the dead, and of the last contact for the living."""
    is_gdc = "casessubmitterid" in table.keys
    if is_gdc and (path := files.beside(table.path, "clinical", "follow_up")):
        visits = Sheet(path)
        case, day = map(visits.column, ("cases.submitter_id", "follow_ups.days_to_follow_up"))
        contact = np.fmax(contact, ids.map(visits.frame([case], [day]).groupby(case)[day].max()))
        note(f"{table.name}: took later contacts from {visits.name}.")
    contact, died = (times.groupby(ids).transform("max") for times in (contact, death))
    is_wrong = (events == 0) & died.notna() | (events == 1) & died.isna() & contact.notna()
    for odd, what in (
        (is_wrong, "gave no time to {} alive with a time of death, or dead without one"),
        ((events == 1) & (contact > died), "kept the time of death of {} seen after it"),
    ):
        if len(who := ids[odd].unique()):
            note(f"{table.name}: {what.format(counted(len(who), 'patient'))}: {some(who, 20)}.")
    return contact.where(events == 0, death).mask(is_wrong)


def _spellings(text: pd.Series) -> list[str]:
    return [s for s in text.unique() if s not in cells.MISSING and cells.key(s) not in UNKNOWN]


def _events(table: Sheet, text: pd.Series, column: int, event_value: str | int | None) -> pd.Series:
    codes = {spelling: _code(spelling) for spelling in _spellings(text)}
    kinds, meant = set(codes.values()), _code(str(event_value))
    holds = f"{table.name}, column {table.header[column]!r} holds {some(codes)}"
    if event_value is not None:
        if meant not in kinds:
            raise InputError(f"{holds}, but no {event_value!r}. Correct {option('event_value')}.")
        if len(kinds) > 2:
            note(f"{holds}: took everything but {event_value!r} as censored.")
        return text.map({s: float(code == meant) for s, code in codes.items()}).astype(float)
    # Under these names a 1 may well mean that nothing happened.
    is_reversible = re.search("cens|alive|living|survived|^survival$", table.keys[column])
    is_worded = any(cells.key(s).lstrip("01") in _DEAD | _ALIVE for s in codes)
    if (is_reversible and not is_worded) or not kinds <= {0, 1}:
        odd = next((s for s in codes if codes[s] not in (0, 1)), None)
        line = "" if odd is None else f" ({odd[:40]!r} is on line {(text == odd).idxmax():,})"
        raise InputError(
            f"{holds}, which could be read two ways or not at all{line}. Correct it, or give the "
            f"value that means an event as {option('event_value')}."
        )
    return text.map(codes).astype(float)


def _code(spelling: str) -> float | str:
    """A spelling as a number if it is one or stands for one, else as a plain word."""
    word, number = cells.key(spelling), spelling.partition(":")[0].strip().replace(",", ".")
    if cells.is_number(number) and number.count(".") < 2:
        return float(number.replace("−", "-"))
    return 1 if word in _DEAD else 0 if word in _ALIVE else _YES_NO.get(word, word)
