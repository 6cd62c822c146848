"""Finding the columns of time and event, and reading their codings."""

import re

import numpy as np
import pandas as pd

from isn_dask.errors import InputError
from isn_dask.io.files import option
from isn_dask.io.sheets import Sheet, cells
from isn_dask.notes import note, some

# Names of columns: first those of overall survival, then those that do not say of what.
_UNIT = r"(in)?(days?|months?|years?|weeks?)"
_TIMES = (
    rf"(os|overallsurvival)(time)?({_UNIT})?",
    rf"(surv(ival)?|followup|fu)?time(toevent)?({_UNIT})?|(survival|followup)({_UNIT})?|{_UNIT}|duration",
)
_EVENTS = (
    r"(os|overallsurvival)(status|event)|os",
    r"(surv(ival)?|death|fu)?(status|event|stat)|death|dead|died|deceased",
    r"vitalstatus",
)
USUAL_NAMES = "|".join(_TIMES + _EVENTS)

_DEAD = {"dead", "deceased", "died", "death", "event"}
_ALIVE = {"alive", "living", "censored"}
_UNKNOWN = {"unknown", "notreported", "notavailable"}
_YES_NO = {"yes": 1, "y": 1, "true": 1, "t": 1, "no": 0, "n": 0, "false": 0, "f": 0}


def survival(
    table: Sheet,
    text: pd.DataFrame,
    ids: int,
    time: str | None,
    event: str | None,
    event_value: str | int | None,
) -> tuple[np.ndarray, np.ndarray]:
    """The time and the event of each row of `text`, which holds all of the table."""
    events_at = _find(table, "event", event, _EVENTS, [ids])
    times, used = _times(table, text, time, [ids, events_at])
    _check_endpoint(table, time, used[0], event, events_at)
    events = _events(table, text[events_at], events_at, event_value)
    note(
        f"{table.name}: time is {some([table.header[c] for c in used])} and event is "
        f"{table.header[events_at]!r}."
    )
    return times, events


def _find(
    table: Sheet, what: str, given: str | None, usual: tuple[str, ...], taken: list[int]
) -> int:
    if given is not None:
        return table.column(given)
    found = next((f for p in usual if (f := [c for c in table.find(p) if c not in taken])), [])
    if len(found) == 1:
        return found[0]
    names = [table.header[column] for column in found] or table.header
    problem = (
        f"several columns that could be the {what}" if found else f"no usual name for the {what}"
    )
    raise InputError(f"{table.name} has {problem}: {some(names, 12)}. Name it with {option(what)}.")


def _check_endpoint(
    table: Sheet, time: str | None, times_at: int, event: str | None, events_at: int
) -> None:
    """Refuse to pair, say, a time to progression with a status found under its usual name."""
    is_usual = times_at in table.find("|".join(_TIMES)), events_at in table.find("|".join(_EVENTS))
    is_overall = times_at in table.find(_TIMES[0]), events_at in table.find(_EVENTS[0])
    for side, (ours, other) in enumerate([(time, event), (event, time)]):
        if ours and not other and not is_usual[side] and is_overall[1 - side]:
            raise InputError(
                f"{table.name}: {ours!r} may not be about overall survival. Name both "
                f"{option('time')} and {option('event')}."
            )


def _times(
    table: Sheet, text: pd.DataFrame, given: str | None, taken: list[int]
) -> tuple[np.ndarray, list[int]]:
    # The GDC keeps the times of the dead and of the living apart.
    used = table.find("daystodeath") + table.find("daystolastfollowup")
    if given is not None or len(used) != 2 or table.find(_TIMES[0]):
        used = [_find(table, "time", given, _TIMES, taken)]
    first, last = (table.numbers(text[column], column) for column in (used[0], used[-1]))
    times = np.where(np.isnan(first), last, first)
    if (wrong := (times < 0) | np.isinf(times)).any():
        lines = some(text.index[wrong])
        note(f"{table.name}: took the negative or infinite times on lines {lines} as missing.")
    return np.where(wrong, np.nan, times), used


def _events(
    table: Sheet, text: pd.Series, column: int, event_value: str | int | None
) -> np.ndarray:
    spellings = [
        s for s in text.unique() if s not in cells.MISSING and cells.key(s) not in _UNKNOWN
    ]
    codes = {spelling: _code(spelling) for spelling in spellings}
    kinds, meant = set(codes.values()), _code(str(event_value))
    where = f"{table.name}, column {table.header[column]!r}"
    if event_value is not None:
        if meant not in kinds:
            raise InputError(
                f"{where} holds {some(spellings)}, but no {event_value!r}. Correct "
                f"{option('event_value')}."
            )
        if len(kinds) > 2:
            note(f"{where}: took everything but {event_value!r} as censored: {some(spellings)}.")
        return text.map({s: float(code == meant) for s, code in codes.items()}).to_numpy(float)
    # Under these names a 1 may well mean that nothing happened.
    is_reversible = re.search(
        "cens|alive|living|survived|^survival$", table.keys[column]
    ) and not any(cells.key(s).lstrip("01") in _DEAD | _ALIVE for s in spellings)
    if is_reversible or not kinds <= {0, 1}:
        odd = next((s for s in spellings if codes[s] not in (0, 1)), None)
        line = "" if odd is None else f" ({odd[:40]!r} is on line {(text == odd).idxmax():,})"
        raise InputError(
            f"{where} holds {some(spellings)}, which could be read two ways or not at all{line}. "
            f"Correct it, or give the value that means an event as {option('event_value')}."
        )
    return text.map(codes).to_numpy(float)


def _code(spelling: str) -> float | str:
    """A spelling as a number if it is one or stands for one, else as a plain word."""
    word, number = cells.key(spelling), spelling.partition(":")[0].strip().replace(",", ".")
    if cells.is_number(number) and number.count(".") < 2:
        return float(number)
    return 1 if word in _DEAD else 0 if word in _ALIVE else _YES_NO.get(word, word)
