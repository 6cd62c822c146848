"""Reading a clinical table, with one row for each sample."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from isn_dask.errors import InputError
from isn_dask.io import files
from isn_dask.io.clinical.survival import USUAL_NAMES, survival
from isn_dask.io.geo import sample_sheet
from isn_dask.io.ids import as_index, cut_barcodes
from isn_dask.io.locations import Location, shown
from isn_dask.io.sheets import Sheet, cells
from isn_dask.io.sheets.names import SAMPLE_KIND
from isn_dask.io.text import without_apostrophes
from isn_dask.notes import counted, note, recording, some
from isn_dask.schema import NOTES, SAMPLE

_FLAGS = "clinical-"
# "None" and "-" are ordinary labels, as for a treatment or a receptor status.
_NO_LABEL = cells.MISSING - {"None", "none", "NONE", "-"}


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
        table = sample_sheet(
            Sheet(path, encoding=encoding, decimal=decimal, sheet=sheet, flags=_FLAGS)
        )
        table.find_header(USUAL_NAMES)
        text = _text(table)
        ids = _ids(table, text, id_column, hints)
        times, events = survival(table, text, ids, time, event, event_value)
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
            frame = _by_sample(frame, Sheet(sample_file, encoding=encoding, flags=_FLAGS))
        frame = _cut(table, frame, barcodes)
        if len(unknown := frame.index[frame[["time", "event"]].isna().any(axis=1)]):
            note(
                f"{table.name}: no time or no event for {counted(len(unknown), 'sample')}: "
                f"{some(unknown)}."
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
    """Read one label for each sample, as text. Samples without one are dropped.

    `column` is needed if there are several beside the ids. The rest is as in `read_clinical`.
    """
    table, hints = sample_sheet(Sheet(path, encoding=encoding, sheet=sheet)), as_index(sample_hints)
    if len(table.header) == 2 and (table.header[0] in hints or table.header[1] in table.peek(1)):
        table.no_header([SAMPLE, "label"])
    text = _text(table)
    ids = _ids(table, text, id_column, hints)
    choices = (
        [table.column(column)] if column else [c for c in text if c != ids and table.header[c]]
    )
    if len(choices) != 1:
        raise InputError(
            f"{table.name} has {counted(len(choices), 'column')} beside its ids "
            f"({some(table.header, 12)}). It needs one, or the name of the `column` "
            "(--label-column) of labels."
        )
    text[ids] = text[ids].where(text[ids].isin(hints), without_apostrophes(text[ids]))
    labels = text[choices].set_axis([table.header[choices[0]]], axis=1)
    labels = _cut(table, _by_id(table, labels, text[ids]), barcodes).iloc[:, 0]
    blank = labels.isin(_NO_LABEL)
    if blank.any():
        note(
            f"{table.name}: {counted(blank.sum(), 'sample')} without a label: "
            f"{some(labels.index[blank])}."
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
        f"{table.name}: kept the first of the agreeing rows of "
        f"{some(frame.index[repeats].unique())}."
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


def _typed(table: Sheet, text: pd.Series, column: int) -> np.ndarray:
    """A covariate as numbers if all of it is, else as text."""
    present = ~text.isin(_NO_LABEL)
    if not text.str.match(r"0\d").any() and column not in table.find(SAMPLE_KIND):
        try:
            return table.numbers(text, column)
        except InputError:
            pass
    return text.where(present).to_numpy(object)
