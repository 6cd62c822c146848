"""Reading a clinical table, with one row for each sample."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from isn_dask.errors import InputError
from isn_dask.io import files
from isn_dask.io.barcodes import cut_barcodes, preferred
from isn_dask.io.clinical.survival import UNKNOWN, USUAL_NAMES, survival
from isn_dask.io.geo import sample_sheet
from isn_dask.io.ids import as_index, distinct, family_ids, loosely, patients, report
from isn_dask.io.locations import Location
from isn_dask.io.sheets import Sheet, cells
from isn_dask.io.sheets.names import SAMPLE_KIND, SUMMARIES, TOTAL
from isn_dask.io.text import without_apostrophes
from isn_dask.notes import counted, note, recording, some
from isn_dask.schema import NOTES, SAMPLE

_FLAGS = "clinical-"
_PATIENT = r"(bcr)?(patient|subject|donor|participant)(id|barcode)?|cases?(submitter)?id"
_IDS = "sample(id|name)?", "(cases?)?submitterid|bcrpatientbarcode", SAMPLE_KIND, "id"
_SUMMARY = re.compile("|".join([TOTAL, *SUMMARIES]))
# "None" and "-" are ordinary labels, as for a treatment or a receptor status.
_NO_LABEL = {text for text in cells.MISSING if text.lower() not in ("none", "-", "filtered")}


def read_clinical(
    path: Location,
    *,
    time: str | Sequence[str] | None = None,
    event: str | None = None,
    event_value: str | int | None = None,
    require_survival: bool = True,
    id_column: str | None = None,
    sample_hints: Iterable[str] = (),
    sample_file: Location | None = None,
    barcodes: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read survival data as a table indexed by sample: `time`, `event` and the other columns.

    `event` is 1 for an event, 0 for censored and NaN for unknown. Times keep their unit, which is
    `attrs["time_unit"]` if the file names it. `attrs["survival_columns"]` lists their sources.

    Args:
        time, event: Their columns, where the usual names do not settle it. `time` may be two, of
            death and of last contact.
        event_value: The value that means an event, for codings such as 1/2.
        require_survival: If false, a table without survival has no `time` and `event`.
        id_column: The column of ids. By default it is the one that holds most `sample_hints`,
            else the one named for samples or patients, else the first.
        sample_file: cBioPortal's file that links samples to patients. It is found by itself if it
            lies beside the patient file, unless the hints are patient ids.
        barcodes: "sample" or "patient" cuts TCGA barcodes to 15 or 12 characters.
        encoding, decimal, sheet: As in `read_samples`.

    >>> import isn_dask as isn
    >>> survival = isn.simulate.cohort(30, 10).survival
    >>> survival.set_axis(["OS.time", "OS"], axis=1).to_csv("clinical.csv")
    >>> isn.read_clinical("clinical.csv").attrs["survival_columns"]
    ['OS.time', 'OS']
    """
    hints = as_index(sample_hints)
    with recording() as notes:
        table = Sheet(path, encoding=encoding, decimal=decimal, sheet=sheet, flags=_FLAGS)
        table = sample_sheet(table)
        if isinstance(time, str):
            time = [time] if time in table.header else time.split(",", 1)
        named = [re.escape(cells.key(name)) for name in (*(time or ()), event, id_column) if name]
        table.find_header(*(named or USUAL_NAMES))
        text, column = _with_ids(table, id_column, hints)
        ids, frame = text[column], pd.DataFrame(index=text.index)
        try:
            frame = survival(table, text, ids, time or (), event, event_value)
        except InputError as error:
            if require_survival or time or event or event_value is not None:
                raise
            note(f"Read no survival: {error}")
        about, agreed = {"survival_columns": [], "time_unit": None} | frame.attrs, list(frame)
        copies = {*agreed} & {*about["survival_columns"]}
        others = [c for c in text if c != column and table.header[c] not in copies]
        frame = frame.join(_typed(table, text[others], [SAMPLE, "time", "event"]))
        frame = _by_id(table, frame, ids, agreed)
        if table.keys[column] == "patientid" and not hints.isin(frame.index).any():
            sample_file = sample_file or files.beside(path, "clinical_patient", "clinical_sample")
        if sample_file is not None:
            frame = _by_sample(frame, Sheet(sample_file, encoding=encoding, flags=_FLAGS))
        frame = _cut(table, frame, barcodes, agreed)
        unknown = frame.index[frame[agreed].isna().any(axis=1)]
        report(f"{table.name}: no time or no event for", unknown, SAMPLE)
    frame.attrs = about | {NOTES: notes}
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
    shapes = {re.sub(r"\d+", "0", name) for name in [table.header[0], *table.peek(0)[:3]]}
    is_row = table.header[0] in hints or (len(shapes) == 1 and "0" in shapes.pop())
    if len(table.header) == 2 and not column and (is_row or table.header[1] in table.peek(1)):
        table.no_header([SAMPLE, "label"])
    text, at = _with_ids(table, id_column, hints)
    ids, is_plink = text[at], len(table.each("fid", "iid")) == 2
    others = [c for c in text if c != at and table.header[c] and table.keys[c] != "fid"]
    if len(choices := [table.column(column)] if column else others) != 1:
        raise InputError(
            f"{table.name} has {counted(len(choices), 'column')} beside its ids "
            f"({some(table.header, 12)}). It needs one, or the name of the `column` "
            "(--label-column or --batch-column)."
        )
    name, labels = table.header[choices[0]], text[choices[0]]
    frame = labels.mask(labels.isin(_NO_LABEL) | (labels == "-9") & is_plink).to_frame(name)
    frame = _by_id(table, frame, ids.where(ids.isin(hints), without_apostrophes(ids)), [name])
    labels = _cut(table, frame, barcodes, [name])[name]
    report(f"{table.name}:", labels.index[labels.isna()], SAMPLE, "without a label")
    return labels.dropna()


def once_per_patient(clinical: pd.DataFrame) -> pd.DataFrame:
    """One sample of each patient, the primary tumour if possible, so that no death counts twice.

    A column such as PATIENT_ID tells whose a sample is, or else its TCGA barcode.
    """
    ids = as_index(clinical.index)
    owners = patients(ids)
    for name in [c for c in clinical if re.fullmatch(_PATIENT, cells.key(str(c)))][:1]:
        owners = as_index(clinical[name]).where(clinical[name].notna().to_numpy(), owners)
    keep = preferred(ids, owners, vials=True)
    report("Each patient counts once in the tests, which leave out", ids[~keep], "further sample")
    return clinical[keep]


def _with_ids(table: Sheet, given: str | None, hints: pd.Index) -> tuple[pd.DataFrame, int]:
    """All of the table as text, and its column of ids."""
    table.report_title()
    if codes := [at for at, row in enumerate(table.head[:2]) if row[-1].startswith("CDE_ID:")]:
        table.skip(codes[0] + 1)  # TCGA's biotab files have three lines of header
    text = table.frame(range(len(table.header)))
    naming = [table.column(given), 0] if given else [*table.each(*_IDS), 0]
    while len(text) > 1:
        last = next(filter(None, text.iloc[-1, naming]), "")
        if not _SUMMARY.fullmatch(last) or last in hints:
            break
        note(f"{table.name}: dropped the closing row {last!r}, which is no sample.")
        text = text.iloc[:-1]
    for primary in table.each("(diagnoses)?diagnosisisprimarydisease"):  # the GDC lists others too
        by_case = text.groupby(table.each(*_IDS)[0], sort=False).ngroup()
        text = text.iloc[np.lexsort([text[primary].str.lower() != "true", by_case])]
    if given is None and len(plink := table.each("fid", "iid")) == 2:
        family, person = (text[column] for column in plink)
        is_joined = hints.isin(family + "_" + person).any()
        ids = family + "_" + person if is_joined else family_ids(family, person, table.name)
        text[plink[1]] = np.asarray(ids)
        return text, plink[1]
    named = [table.column(given)] if given else [c for p in _IDS for c in table.find(p)]
    named = named or ([0] if table.keys[0] == "" and len(table.header) > 1 else [])
    named += [] if given else [c for c in text if table.is_text(c) and text[c].is_unique]
    if not named:
        raise InputError(
            f"{table.name} has no column of sample ids among {some(table.header, 12)}. Add one, or "
            "name it as `id_column` (--clinical-id)."
        )

    def shared(column: int) -> tuple[int, int]:
        ids = as_index(text[column])
        return hints.isin(ids).sum(), loosely(hints).isin(loosely(ids)).sum()

    return text, max(named, key=shared) if len(hints) else named[0]


def _cut(table: Sheet, frame: pd.DataFrame, level: str | None, agreed: list[str]) -> pd.DataFrame:
    if level is None:
        return frame
    ids = cut_barcodes(frame.index, level, table.name)
    keep = preferred(frame.index, ids, vials=False)
    if not keep.all():
        note(f"{table.name}: took the tumours' rows in place of {some(frame.index[~keep])}.")
    return _by_id(table, frame[keep], ids[keep].to_series(), agreed)


def _by_id(table: Sheet, frame: pd.DataFrame, ids: pd.Series, agreed: list[str]) -> pd.DataFrame:
    """The first row of each id. The others may fill its gaps in `agreed`, but not differ there."""
    if (ids == "").any():
        line = (ids == "").idxmax()
        raise InputError(f"{table.name}, line {line:,}: the row has no id. Name or remove it.")
    frame = frame.set_axis(as_index(ids).rename(SAMPLE))
    if frame.index.is_unique:
        return frame
    groups = frame[agreed].groupby(level=0, sort=False)
    if len(clash := groups.nunique().loc[lambda counts: (counts > 1).any(axis=1)].index):
        raise InputError(f"{table.name} has rows that disagree about {some(clash)}. Keep one each.")
    repeats = frame.index.duplicated()
    note(f"{table.name}: made one row of the several of {some(frame.index[repeats].unique())}.")
    return frame[~repeats].assign(**groups.first())


def _by_sample(frame: pd.DataFrame, links: Sheet) -> pd.DataFrame:
    patient, sample = links.column("PATIENT_ID"), links.column("SAMPLE_ID")
    text = links.frame(range(len(links.header)))
    own = _typed(links, text[[c for c in text if c != sample and links.header[c] not in frame]], [])
    note(f"Linked patients to their samples through {links.name}.")
    joined = frame.reindex(text[patient]).set_axis(text.index).join(own)
    return _by_id(links, joined, text[sample], [])


def _typed(table: Sheet, text: pd.DataFrame, taken: list[str]) -> pd.DataFrame:
    """Each named column as numbers if all of it is, else as text."""
    columns, ids = [column for column in text if table.header[column]], table.find(SAMPLE_KIND)
    names, typed = distinct((table.header[c] for c in columns), taken, table.name), {}
    for at, name in zip(columns, names, strict=True):
        kinds = text[at].unique().tolist()
        gaps = [s for s in kinds if s in _NO_LABEL or cells.key(s) in UNKNOWN]
        known = text[at].mask(text[at].isin(gaps))
        typed[name] = known.astype(object)
        if at not in ids and not any(re.match(r"0\d", s) for s in kinds):
            with suppress(InputError):
                typed[name] = table.numbers(known.fillna(""), at)
    return pd.DataFrame(typed, text.index)
