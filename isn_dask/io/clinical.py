"""Tables about the patients: survival, labels and covariates."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from isn_dask.errors import InputError
from isn_dask.io import cells, files
from isn_dask.io.delimited import Sheet
from isn_dask.io.files import option
from isn_dask.io.ids import as_index, cut_barcodes
from isn_dask.io.layouts import SAMPLE_KIND
from isn_dask.io.locations import Location, shown
from isn_dask.notes import counted, note, recording, some
from isn_dask.schema import NOTES, SAMPLE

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
_DEAD = {"dead", "deceased", "died", "death", "event"}
_ALIVE = {"alive", "living", "censored"}
_UNKNOWN = {"unknown", "notreported", "notavailable"}
_YES_NO = {"yes": 1, "y": 1, "true": 1, "t": 1, "no": 0, "n": 0, "false": 0, "f": 0}


def read_clinical(
    path: Location,
    *,
    time: str | None = None,
    event: str | None = None,
    event_value: str | int | None = None,
    id_column: str | None = None,
    sample_hints: Iterable[str] = (),
    sample_file: Location | None = None,
    barcodes: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read survival data as a table indexed by sample: `time`, `event` and the other columns.

    `event` is 1 for an event, 0 for censored and NaN for unknown. Times keep their unit.

    Args:
        time, event: Their columns, where the usual names do not settle it.
        event_value: The value that means an event, for codings such as 1/2.
        id_column: The column of ids. By default it is the one that holds most `sample_hints`,
            else the one named for samples or patients, else the first.
        sample_file: cBioPortal's file that links samples to patients. It is found by itself if it
            lies beside the patient file, unless the hints are patient ids.
        barcodes: "sample" or "patient" cuts TCGA barcodes to 15 or 12 characters.
        encoding, decimal, sheet: As in `read_samples`.
    """
    hints = as_index(sample_hints)
    with recording() as notes:
        table = Sheet(path, encoding=encoding, decimal=decimal, sheet=sheet)
        table.find_header("|".join(_TIMES + _EVENTS))
        text = _text(table)
        ids = _ids(table, text, id_column, hints)
        events_at = _find(table, "event", event, _EVENTS, [ids])
        times, used = _times(table, text, time, [ids, events_at])
        _check_endpoint(table, time, used[0], event, events_at)
        events = _events(table, text[events_at], events_at, event_value)
        others = {
            table.header[column]: _typed(table, text[column], column)
            for column in text
            if column != ids and table.header[column] not in ("", "time", "event", SAMPLE)
        }
        frame = _by_id(table, pd.DataFrame({"time": times, "event": events} | others), text[ids])
        if (
            sample_file is None
            and table.keys[ids] == "patientid"
            and not hints.isin(frame.index).any()
        ):
            sample_file = files.beside(path, "clinical_patient", "clinical_sample")
        if sample_file is not None:
            frame = _by_sample(frame, Sheet(sample_file, encoding=encoding))
        frame = _cut(table, frame, barcodes)
        unknown = frame.index[frame[["time", "event"]].isna().any(axis=1)]
        note(
            f"{table.name}: time is {some([table.header[c] for c in used])} and event is "
            f"{table.header[events_at]!r}."
            + (f" One or both are missing for {some(unknown)}." if len(unknown) else "")
        )
    frame.attrs[NOTES] = notes
    return frame


def read_labels(
    path: Location,
    *,
    column: str | None = None,
    id_column: str | None = None,
    sample_hints: Iterable[str] = (),
    barcodes: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> pd.Series:
    """Read one label for each sample, as text. Samples without one are left out and reported.

    `column` is needed if the table has several beside its ids. The rest is as in `read_clinical`.
    """
    table = Sheet(path, encoding=encoding, sheet=sheet)
    text = _text(table)
    ids = _ids(table, text, id_column, as_index(sample_hints))
    choices = (
        [table.column(column)] if column else [c for c in text if c != ids and table.header[c]]
    )
    if len(choices) != 1:
        raise InputError(
            f"{table.name} has {counted(len(choices), 'column')} beside its ids "
            f"({some(table.header, 12)}). It needs one, or the name of the `column` of labels."
        )
    labels = text[choices].set_axis([table.header[choices[0]]], axis=1)
    labels = _cut(table, _by_id(table, labels, text[ids]), barcodes).iloc[:, 0]
    # "None" and "-" are ordinary labels, as for treatment or receptor status.
    blank = labels.isin(cells.MISSING - {"None", "none", "NONE", "-"})
    if blank.any():
        note(
            f"{table.name}: {counted(blank.sum(), 'sample')} without a label: {some(labels.index[blank])}."
        )
    return labels[~blank]


def _text(table: Sheet) -> pd.DataFrame:
    table.report_title()
    return table.frame(range(len(table.header)))


def _ids(table: Sheet, text: pd.DataFrame, given: str | None, hints: pd.Index) -> int:
    if given is not None:
        return table.column(given)
    named = [*table.find("sample(id|name)?"), *table.find(SAMPLE_KIND), *table.find("id")]
    if not named and table.keys[0] == "" and len(table.header) > 1:
        named = [0]
    worded = [column for column in text if table.is_text(column) and text[column].is_unique]
    candidates = named + worded
    if not candidates:
        raise InputError(
            f"{table.name} has no column of sample ids among {some(table.header, 12)}. Add one, or "
            "name it as `id_column` (--clinical-id)."
        )
    return max(candidates, key=lambda column: hints.isin(text[column]).sum())


def _by_id(table: Sheet, frame: pd.DataFrame, ids: pd.Series) -> pd.DataFrame:
    if (ids == "").any():
        raise InputError(
            f"{table.name}, line {(ids == '').idxmax():,}: the row has no id. Name or remove it."
        )
    return _once(table, frame.set_axis(as_index(ids).rename(SAMPLE)))


def _cut(table: Sheet, frame: pd.DataFrame, barcodes: str | None) -> pd.DataFrame:
    if barcodes is None:
        return frame
    return _once(
        table, frame.set_axis(cut_barcodes(frame.index, barcodes, table.name).rename(SAMPLE))
    )


def _once(table: Sheet, frame: pd.DataFrame) -> pd.DataFrame:
    """One row for each id. Repeats must agree on the survival, or on the label."""
    if frame.index.is_unique:
        return frame
    distinct = frame.iloc[:, :2].reset_index().drop_duplicates()[SAMPLE]
    if len(clash := distinct[distinct.duplicated()].unique()):
        raise InputError(
            f"{table.name} has rows that disagree about {some(clash)}. Keep one row for each."
        )
    repeats = frame.index.duplicated()
    note(
        f"{table.name}: kept the first of the agreeing rows of {some(frame.index[repeats].unique())}."
    )
    return frame[~repeats]


def _by_sample(patients: pd.DataFrame, links: Sheet) -> pd.DataFrame:
    patient, sample = links.column("PATIENT_ID"), links.column("SAMPLE_ID")
    text = _text(links)
    frame = patients.reindex(text[patient]).set_axis(text.index)
    for column in text:
        if column != sample and links.header[column] not in frame:
            frame[links.header[column]] = _typed(links, text[column], column)
    note(f"Linked patients to their samples through {shown(links.path)}.")
    return _by_id(links, frame, text[sample])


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
    first, last = (_numbers(table, text[column], column) for column in (used[0], used[-1]))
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
                f"{where} holds {some(spellings)}, but no {event_value!r}. Correct {option('event_value')}."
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


def _numbers(table: Sheet, text: pd.Series, column: int) -> np.ndarray:
    try:
        return table.numbers(pa.array(text, pa.string()), table.decimal([column]))
    except cells.NotNumber as error:
        place = table.place(text.index[error.position], column)
        raise InputError(f"{table.name}, {place}: {error.advice}") from None


def _typed(table: Sheet, text: pd.Series, column: int) -> np.ndarray:
    """A covariate as numbers if all of it is, else as text."""
    present = ~text.isin(cells.MISSING - {"None", "none", "NONE", "-"})
    if not text.str.match(r"0\d").any() and column not in table.find(SAMPLE_KIND):
        try:
            return _numbers(table, text, column)
        except InputError:
            pass
    return text.where(present).to_numpy(object)
