"""How each text layout of measurements is recognised, and which of its columns matter."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from isn_dask.errors import InputError
from isn_dask.io.files import option
from isn_dask.io.geo import geo_samples, is_geo
from isn_dask.io.sheets import Rows, Sheet, cells
from isn_dask.io.sheets.names import CHROMOSOME, FEATURE_KIND, ID, SAMPLE_KIND, SYMBOL
from isn_dask.notes import counted, note, some

_POSITION = r"(chrom)?(start|end|stop)|pos|position|strand|width"
_DESCRIPTION = (
    rf"{SYMBOL}|{FEATURE_KIND}|{SAMPLE_KIND}|names?|description|annotation|notes?|comments?"
)
NO_SAMPLE = r"entrez(gene)?(id)?|(gene|effective|transcript)length|geneid|locusid"


@dataclass
class Layout:
    """Where a sheet keeps its ids and its values."""

    name: str  # for notes: "GCT", or "" for a plain table
    ids: int | None  # the column that names the rows, if any does
    values: list[int]
    labels: list[str]  # the ids of the `values` columns
    samples_in: str | None = "columns"  # None where the format does not say
    spare_ids: int | None = None  # names the rows whose id is blank
    flags: list[int] = field(default_factory=list)  # a "+" here rules the row out
    unsure: list[int] = field(default_factory=list)  # left out for the text in their first rows
    adjust: Callable[[Rows], Rows] = lambda rows: rows
    height: int | None = None  # how many rows the file announces
    about: dict[str, list[str]] = field(default_factory=dict)  # more on each column of values
    first_id: bool = False  # whether ids are lists, A;B, of which the first counts


def recognise(sheet: Sheet, id_column: str | None, sample_titles: bool) -> Layout:
    """The layout of a sheet; `id_column` overrides its choice of ids."""
    for known in (_gct, _geo, _feature_counts, _maxquant, _cbioportal):
        if layout := known(sheet):
            if id_column is not None:
                layout.ids, layout.spare_ids = sheet.column(id_column), layout.ids
            if sample_titles:
                layout.labels = layout.about.get("title", layout.labels)
            return layout
    return _plain(sheet, id_column)


def _all_but(sheet: Sheet, name: str, ids: int | None, others: list[int]) -> Layout:
    """A layout whose values are all columns but the ids, `others` and those that hold text."""
    skip = {ids, *others}
    rest = [column for column in range(len(sheet.header)) if column not in skip]
    described = set(sheet.find(_DESCRIPTION))
    text = {c for c in rest if (c in described and sheet.is_worded(c)) or sheet.is_text(c)}
    blank = {column for column in rest if not sheet.header[column] and not sheet.peek(column)}
    values = [column for column in rest if column not in text and column not in blank]
    if not values:
        raise InputError(
            f"{sheet.name} has no column of numbers: it starts {some(sheet.header)}, then "
            f"{some(sheet.head[0]) if sheet.head else 'ends'}. Give it a header, then rows of an "
            "id and values, split by tabs, commas or semicolons."
        )
    if text:
        names = [sheet.header[column] for column in sorted(text)]
        note(f"{sheet.name}: left out {counted(len(text), 'column')} of text: {some(names)}.")
    labels = [sheet.header[column] for column in values]
    return Layout(name, ids, values, labels, unsure=sorted(text - described))


def _gct(sheet: Sheet) -> Layout | None:
    lines = [*sheet.above, sheet.separator.join(sheet.header)]
    at = next((i for i, line in enumerate(lines) if re.match(r'"?#1\.[23]\b', line)), None)
    if at is None:
        return None
    sheet.use_header(sheet.next_line(at))
    counts = [int(float(cell)) for cell in sheet.header if re.fullmatch(r"\d+(\.0+)?", cell)]
    if len(counts) not in (2, 4):
        raise InputError(
            f"{sheet.name}, line {at + 2}: a GCT file gives its numbers of rows and samples here, "
            f"not {some(sheet.header)}. Correct the line, or remove it and the one above."
        )
    sheet.use_header(sheet.next_line(len(sheet.above)))
    height, width, annotations, extra_rows = [*counts, 1, 0][:4]
    sheet.skip(extra_rows)
    others = list(range(1, 1 + annotations)) if len(counts) == 4 else sheet.find("description")
    layout = _all_but(sheet, "GCT", (sheet.find("name|id") or [0])[0], others)
    if len(layout.values) != width:
        raise InputError(
            f"{sheet.name} announces {counted(width, 'sample')} but has {len(layout.values):,}. "
            "Download it again, or correct its second line."
        )
    layout.height = height
    return layout


def _geo(sheet: Sheet) -> Layout | None:
    if not is_geo(sheet):
        return None
    if not sheet.head:
        raise InputError(
            f"{sheet.name} is a GEO series matrix with an empty table, as is usual for RNA-seq. "
            "The values are in the supplementary files on the series' GEO page."
        )
    layout = _all_but(sheet, "GEO series matrix", (sheet.find("idref") or [0])[0], [])
    about = geo_samples(sheet)
    if about.pop("sample", None) == layout.labels:
        layout.about = {key: known for key, known in about.items() if key != "feature"}
    return layout


def _feature_counts(sheet: Sheet) -> Layout | None:
    fixed = sheet.find("chr|start|end|strand|length")
    if len(fixed) != 5 or not (ids := sheet.find("geneid")):
        return None
    layout = _all_but(sheet, "featureCounts", ids[0], fixed)
    short = [re.sub(r"^.*[/\\]|\.[bs]am$", "", path, flags=re.I) for path in layout.labels]
    if len(set(short)) == len(short):
        layout.labels = short
    note(f"{sheet.name} holds raw counts. Most analyses want them normalised and on a log scale.")
    return layout


def _maxquant(sheet: Sheet) -> Layout | None:
    if not (proteins := sheet.find("majorityproteinids") or sheet.find("proteinids")):
        return None
    for prefix in ("LFQ intensity", "Reporter intensity corrected", "Intensity"):
        pattern = re.compile(prefix.replace(" ", "[ ._]") + "[ ._](.+)", re.I)
        if found := {i: m[1] for i, name in enumerate(sheet.header) if (m := pattern.match(name))}:
            break
    else:
        return None
    note(f"{sheet.name}: read the {prefix!r} columns, with 0 as missing.")
    genes = sheet.find("genenames")
    return Layout(
        "MaxQuant",
        (genes or proteins)[0],
        list(found),
        list(found.values()),
        spare_ids=proteins[0] if genes else None,
        flags=sheet.find("onlyidentifiedbysite|reverse|(potential)?contaminant"),
        adjust=lambda r: Rows(r.lines, r.text, np.where(r.values == 0, np.nan, r.values)),
        first_id=True,
    )


def _cbioportal(sheet: Sheet) -> Layout | None:
    if not (ids := sheet.find("hugosymbol") + sheet.find("entrezgeneid")):
        return None
    layout = _all_but(sheet, "cBioPortal", ids[0], ids)
    layout.spare_ids = ids[1] if len(ids) > 1 else None
    return layout


def _plain(sheet: Sheet, id_column: str | None) -> Layout:
    sheet.report_title()
    _skip_units(sheet)
    if id_column is None:
        ids: int | None = _id_column(sheet)
    else:
        ids = None if id_column == "none" else sheet.column(id_column)
    others = sheet.find(f"{NO_SAMPLE}|(grand|row)?totals?")
    if chromosome := sheet.find(CHROMOSOME):
        others += chromosome + sheet.find(_POSITION)
    if ids is not None and re.fullmatch(FEATURE_KIND, sheet.keys[ids]):
        others += sheet.find("length")
    if ids not in (None, len(sheet.header) - 1) and sheet.header[0] and _could_be_ids(sheet, 0):
        others.append(0)
    if others := [column for column in sorted({*others}) if column != ids]:
        names = [sheet.header[column] for column in others]
        note(f"{sheet.name}: left out the annotation in {some(names)}.")
    layout = _all_but(sheet, "", ids, [*others, 0] if _is_numbered(sheet) else others)
    layout.samples_in = None
    return layout


def _skip_units(sheet: Sheet) -> None:
    """Pass over a second header that has one word above all the values, as Firehose's files do."""
    row = sheet.head[0] if len(sheet.head) > 1 else []
    unit = row[1] if len(row) > 2 and len(set(row[1:])) == 1 else ""
    if unit[:1].isalpha() and unit not in cells.MISSING and not cells.is_number(unit):
        note(f"{sheet.name}: took {some(row, 3)} for a second header, and skipped it.")
        sheet.skip(1)


def _id_column(sheet: Sheet) -> int:
    known = rf"{FEATURE_KIND}|{SAMPLE_KIND}|{SYMBOL}|{ID}|x|v1|index|row(names?)?|unnamed0"
    if not _is_numbered(sheet) and re.fullmatch(known, sheet.keys[0]):
        return 0
    if all(map(cells.is_number, sheet.header[1:])) and not sheet.find(known):
        raise InputError(
            f"{sheet.name} seems to have no header: its first line reads {some(sheet.header)}. Add "
            f"one or, if these are ids, give the first of them as {option('id_column')}."
        )
    text = [c for c in range(len(sheet.header)) if sheet.is_text(c)]
    named = [c for c in text if re.fullmatch(known, sheet.keys[c])]
    if named or not sheet.keys[0] or not all(map(cells.is_number, sheet.peek(0))):
        return (named or text or [0])[0]
    if text and not _could_be_ids(sheet, 0):
        return text[0]
    raise InputError(
        f"{sheet.name}: the first column, {sheet.header[0]!r}, holds numbers, which could be ids "
        f"or values. Give {option('id_column')}: the column of ids, or 'none' to number the rows."
    )


def _could_be_ids(sheet: Sheet, column: int) -> bool:
    """Whether a column starts with whole numbers that all differ."""
    return all(map(str.isdigit, ids := sheet.peek(column))) and 0 < len(ids) == len(set(ids))


def _is_numbered(sheet: Sheet) -> bool:
    """Whether the first column only counts the rows, as R and pandas write it, before the ids."""
    counts = [str(number) for number in range(len(sheet.head) + 1)]
    return not sheet.keys[0] and sheet.peek(0) in (counts[1:], counts[:-1]) and sheet.is_text(1)
