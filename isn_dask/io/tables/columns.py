"""Which columns of a sheet hold its ids and its values: by a known layout, or by what they hold."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from isn_dask.errors import InputError
from isn_dask.io.files import option, refuse_options
from isn_dask.io.geo import geo_samples, is_geo
from isn_dask.io.sheets import Sheet, cells
from isn_dask.io.sheets.names import CHROMOSOME, FEATURE_KIND, ID, SAMPLE_KIND, SYMBOL
from isn_dask.io.tables.doubts import MEASURE
from isn_dask.io.tables.layouts import KNOWN, OLINK_WIDE, PLAIN, Layout
from isn_dask.notes import counted, note, some

_ID = rf"{FEATURE_KIND}|{SAMPLE_KIND}|{SYMBOL}"
_DESCRIPTION = rf"{_ID}|names?|description|annotation|notes?|comments?|.*ids?"
_NO_VALUE = r"entrez(gene)?(id)?|(gene|effective|transcript)length|(gene|locus|.*tax)id"
_POSITION = r"(chrom)?(start|end|stop)|pos|position|strand|width"
_OLINK_LINES = r"panel|uniprot.*|olink.?id|unit|(\w+ )?lod|.loq|missing.data.*|normali.ation|"
_OLINK_LINES += r"assay.warning|lowest.quant.*"


@dataclass
class Columns:
    """A layout's columns in one sheet, by position."""

    layout: Layout
    ids: list[int]  # the first that is not blank names a row
    values: dict[int, str]  # with their ids
    samples: list[int] = field(default_factory=list)  # the column of samples, in a long table
    unsure: list[int] = field(default_factory=list)  # left out for the text in their first rows
    is_settled: bool = False  # whether no column of values can be anything else
    height: int | None = None  # how many rows the file announces
    about: dict[str, dict[int, str]] = field(default_factory=dict)  # more on each column of values


def recognise(
    sheet: Sheet, id_column: str | None, columns: Sequence[str] | None, pivot: Sequence[str] | None
) -> Columns:
    """The columns of a sheet, with the options of `read_samples` applied."""
    if not (found := _gct(sheet) or _geo(sheet) or _olink(sheet)):
        sheet.report_title()
        _second_header(sheet)
        found = next(filter(None, (_known(sheet, layout) for layout in KNOWN)), None)
    if pivot:
        refuse_options(f"{sheet.name} beside `pivot`", id_column=id_column)
        if isinstance(pivot, str) or len(pivot) != 3:
            raise InputError(f"{option('pivot')} names the samples', features' and values' column.")
        samples, ids, values = map(sheet.column, pivot)
        spare, layout = (found.ids, found.layout) if found else ([], PLAIN)
        found = Columns(layout, [ids, *spare], {values: ""}, [samples])
    elif found and id_column:
        found.ids = [] if id_column == "none" else [sheet.column(id_column), *found.ids]
    found = found or _plain(sheet, id_column, is_wide=bool(columns))
    if found.samples:
        refuse_options(f"{sheet.name}, a long table", columns=columns)
    elif columns:
        _choose(sheet, found, [columns] if isinstance(columns, str) else columns)
    found.ids = list(dict.fromkeys(found.ids))
    found.unsure = [column for column in found.unsure if column not in found.ids]
    found.values = {c: label for c, label in found.values.items() if c not in found.ids}
    if not found.values:
        raise InputError(
            f"{sheet.name} has no column of numbers: it starts {some(sheet.header)}, then "
            f"{some(sheet.head[0]) if sheet.head else 'ends'}. Give it a header, then rows of an "
            "id and values, split by tabs, commas or semicolons."
        )
    _report(sheet, found)
    return found


def _report(sheet: Sheet, found: Columns) -> None:
    layout, used = found.layout, {*found.ids, *found.samples, *found.values}
    if layout.measures or layout.missing is not None or layout.remark:
        zero = "" if layout.missing is None else f", with {layout.missing} as missing"
        read = some([sheet.header[column] for column in found.values], 1)
        note(f"{sheet.name}: read {read} as in {layout.name}{zero}.{layout.remark}")
    if names := [name for c, name in enumerate(sheet.header) if name and c not in used]:
        note(f"{sheet.name}: left out {counted(len(names), 'column')}: {some(names, 8)}.")


def _known(sheet: Sheet, layout: Layout) -> Columns | None:
    marks = layout.marks.split()
    # The first mark stands near the start, which spares wide tables a search for each layout.
    if not any(map(re.compile(marks[0]).fullmatch, sheet.keys[:60])):
        return None
    ids, samples = sheet.each(*layout.ids.split()), sheet.each(*layout.samples.split())[:1]
    if len(sheet.each(*marks)) < len(marks) or bool(samples) != bool(layout.samples):
        return None
    if sheet.index is not None and not sheet.is_text(ids[0]):  # where types show that it is no id
        return None
    for measure in layout.measures:
        fits = map(re.compile(measure.replace(" ", r"[\W_]+"), re.I).fullmatch, sheet.header)
        if values := {c: match[match.lastindex or 0] for c, match in enumerate(fits) if match}:
            return Columns(layout, ids, values, samples)
    return None if layout.measures else _all_but(sheet, layout, ids)


def _all_but(sheet: Sheet, layout: Layout, ids: list[int], others: Iterable[int] = ()) -> Columns:
    """Values in all columns but the ids, the annotation, `others` and those that hold text."""
    annotation = sheet.find(f"{_NO_VALUE}|{layout.annotation}")
    skip = {*ids, *others, *annotation, *(sheet.index or ())}
    described = sheet.find("|".join([_DESCRIPTION, *layout.flags]))
    skip |= {c for c in described if not all(map(cells.is_number, sheet.peek(c) or [""]))}
    rest = {c: name for c, name in enumerate(sheet.header) if name or sheet.peek(c)}
    text = {c for c in rest if c not in skip and sheet.is_text(c)}
    values = {c: name for c, name in rest.items() if c not in skip and c not in text}
    return Columns(layout, ids, values, unsure=sorted(text))


def _choose(sheet: Sheet, found: Columns, patterns: Sequence[str]) -> None:
    """Drop the columns that fit a pattern after "!"; then keep those that fit another, if any."""
    pools = [found.values, dict(enumerate(sheet.header))]  # the layout's choice, then all
    kept: dict[int, str] = {}
    wanted = [pattern for pattern in patterns if not pattern.startswith("!")]
    for pattern in sorted(patterns, key=wanted.__contains__):
        fits = re.compile("(.*)".join(map(re.escape, pattern.removeprefix("!").split("*"))))
        hits = [
            {c: n for c, n in pool.items() if fits.fullmatch(n) or fits.fullmatch(sheet.header[c])}
            for pool in pools
        ]
        if not any(hits):
            raise InputError(
                f"{sheet.name} has no column {pattern!r} among {some(sheet.header, 12)}. Correct "
                f"{option('columns')}."
            )
        if pattern not in wanted:
            gone = hits[0] | hits[1]
            pools = [{c: n for c, n in pool.items() if c not in gone} for pool in pools]
            continue
        kept |= hits[0] or hits[1]
        if len(wanted) == fits.groups == 1 and MEASURE.search(pattern):  # *_tpm: a_tpm is "a"
            kept = {c: (fits.fullmatch(sheet.header[c]) or [n, n])[1] for c, n in kept.items()}
    found.values, found.is_settled = dict(sorted(kept.items())) or pools[0], bool(wanted)
    found.unsure = [column for column in found.unsure if column in pools[1] and not wanted]


def _gct(sheet: Sheet) -> Columns | None:
    lines = [at for at, row in enumerate(sheet.top) if any(row)]
    starts = [at for at in lines[:5] if re.match(r"#1\.[23]\b", sheet.top[at][0])]
    if not starts or len(lines := lines[lines.index(starts[0]) :]) < 3:
        return None
    counts = [int(float(cell)) for cell in sheet.top[lines[1]] if re.fullmatch(r"\d+(\.0+)?", cell)]
    if len(counts) not in (2, 4):
        raise InputError(
            f"{sheet.name}, line {lines[1] + 1}: a GCT file gives its numbers of rows and samples "
            "here. Correct the line, or remove it and the one above."
        )
    height, width, annotations, extra_rows = [*counts, 0, 0][:4]
    sheet.use_header(lines[2])
    sheet.skip(extra_rows)
    ids = (sheet.each("name", "id")[:1] if len(counts) == 2 else []) or [0]
    found = _all_but(sheet, Layout("GCT", annotation="id|description"), ids, range(annotations + 1))
    if len(found.values) != width:
        raise InputError(
            f"{sheet.name} announces {counted(width, 'sample')} but has {len(found.values):,}. "
            "Download it again, or correct its second line."
        )
    found.height, found.is_settled = height, True
    return found


def _geo(sheet: Sheet) -> Columns | None:
    if not is_geo(sheet):
        return None
    if not sheet.head:
        raise InputError(
            f"{sheet.name} is a GEO series matrix with an empty table, as is usual for RNA-seq. "
            "The values are in the supplementary files on the series' GEO page."
        )
    found = _all_but(sheet, Layout("GEO series matrix"), sheet.each("idref") or [0])
    if (about := geo_samples(sheet)).pop("sample") == list(found.values.values()):
        found.about = {key: dict(zip(found.values, about[key], strict=True)) for key in about}
    return found


def _olink(sheet: Sheet) -> Columns | None:
    """The wide export, with lines about the assays above and below the samples."""
    lines = {cells.key(row[0]): at for at, row in enumerate(sheet.top[:20]) if row}
    if not {"assay", "olinkid"} <= lines.keys():
        return None
    sheet.use_header(lines["assay"])
    is_about = re.compile(f"{_OLINK_LINES}|", re.I).fullmatch
    sheet.skip(len(list(takewhile(lambda row: is_about(row[0]), sheet.head))))
    sheet.end_at(_OLINK_LINES)
    assays = enumerate(zip(sheet.header, sheet.top[lines["olinkid"]], strict=False))
    values = {c: name for c, (name, code) in assays if code[:3] == "OID" and " Ctrl" not in name}
    return Columns(OLINK_WIDE, [0], values, is_settled=True)


def _second_header(sheet: Sheet) -> None:
    """Pass over a row of words below the header, as Firehose and MetaPhlAn write."""
    row = sheet.head[0][: len(sheet.header)] if len(sheet.head) > 1 else []
    if len(row) < 3 or any(cells.is_number(cell) or cell in cells.MISSING for cell in row[1:]):
        return
    is_repeated = len(set(sheet.header)) < len(sheet.header) == len(row)
    if is_repeated or len(set(row[1:])) == 1 or row[0].startswith("#"):
        note(f"{sheet.name}: took {some(row, 3)} for a second header.")
        sheet.skip(1)
        if is_repeated and len(set(row[1:])) > 1:  # several measures of each sample
            sheet.header[1:] = map(" ".join, zip(sheet.header[1:], row[1:], strict=True))


def _plain(sheet: Sheet, id_column: str | None, is_wide: bool) -> Columns:
    named = [ids for ids in map(sheet.peek, sheet.each(SAMPLE_KIND, FEATURE_KIND)) if ids]
    is_long = len(named) == 2 and any(2 * len(set(ids)) <= len(ids) for ids in named)
    if is_long and not is_wide and all(map(sheet.is_text, sheet.each(FEATURE_KIND))):
        raise InputError(
            f"{sheet.name} seems to be in long form, with a row for each value. Give its columns "
            f"of samples, features and values as {option('pivot')}, from {some(sheet.header, 12)}; "
            f"or else those of values as {option('columns')}."
        )
    ids = [] if id_column == "none" else [sheet.column(id_column) if id_column else _ids(sheet)]
    others = sheet.find(f"{CHROMOSOME}|{_POSITION}") if sheet.find(CHROMOSOME) else []
    if ids and re.fullmatch(FEATURE_KIND, sheet.keys[ids[0]]):
        others += sheet.find("length")
    is_second = ids not in ([], [len(sheet.header) - 1]) and sheet.header[0]
    if _is_numbered(sheet) or (is_second and _could_be_ids(sheet)):
        others.append(0)
    return _all_but(sheet, PLAIN, ids, others)


def _ids(sheet: Sheet) -> int:
    if sheet.index is not None:  # the file gives each column's type
        text = [c for c in (*sheet.index, *range(len(sheet.header))) if sheet.is_text(c)]
        if text or sheet.index:
            return (text or sheet.index)[0]
        raise InputError(f"{sheet.name} has no ids. Name an {option('id_column')}, or give 'none'.")
    known = rf"{_ID}|{ID}|x|v1|index|row(names?)?|unnamed0"
    if not _is_numbered(sheet) and re.fullmatch(known, sheet.keys[0]):
        return 0
    if all(map(cells.is_number, sheet.header[1:])) and not sheet.find(known):
        raise InputError(
            f"{sheet.name} seems to have no header: its first line reads {some(sheet.header)}. Add "
            f"one or, if these are ids, give the first of them as {option('id_column')}."
        )
    text = [c for c in range(len(sheet.header)) if sheet.is_text(c)]
    named = [c for c in text if re.fullmatch(known, sheet.keys[c])]
    is_values = sheet.keys[0] and all(map(cells.is_number, sheet.peek(0)))
    if named or not is_values or (text and not _could_be_ids(sheet)):
        return (named or text or [0])[0]
    raise InputError(
        f"{sheet.name}: the first column, {sheet.header[0]!r}, holds numbers, which could be ids "
        f"or values. Give {option('id_column')}: the column of ids, or 'none' to number the rows."
    )


def _could_be_ids(sheet: Sheet) -> bool:
    """Whether the first column starts with whole numbers that all differ."""
    return all(map(str.isdigit, ids := sheet.peek(0))) and 0 < len(ids) == len(set(ids))


def _is_numbered(sheet: Sheet) -> bool:
    """Whether the first column only counts the rows, as R and pandas write it, before the ids."""
    counts = [str(number) for number in range(len(sheet.head) + 1)]
    return not sheet.keys[0] and sheet.peek(0) in (counts[1:], counts[:-1]) and sheet.is_text(1)
