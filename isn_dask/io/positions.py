"""Where genes and SNPs lie on the genome."""

import re

import numpy as np
import pandas as pd

from isn_dask.errors import InputError
from isn_dask.io import files
from isn_dask.io.ids import fitting
from isn_dask.io.locations import Location
from isn_dask.io.sheets import Sheet, cells
from isn_dask.io.sheets.names import CHROMOSOME, FEATURE_KIND, SYMBOL
from isn_dask.notes import counted, note, some

COLUMNS = ["gene", "chrom", "start", "end"]

_NAME = (SYMBOL, "name2", FEATURE_KIND, "name|id|set|region", "")
_START = r"(gene|chrom|tx)?start(pos|position|bp)?|from|begin"
_END = r"(gene|chrom|tx)?(end|stop)(pos|position|bp)?|to"
_POSITION = r"pos|position|location|bp|basepair(location|position)?"
_GENE = r"(\w+_|pseudo)?gene"  # as GFF3 has ncRNA_gene
_FROM_ZERO = ("chromstart", "txstart")  # UCSC's names


def read_positions(
    path: Location | pd.DataFrame, *, id_column: str | None = None, encoding: str | None = None
) -> pd.DataFrame:
    """Read gene spans from GTF, GFF3, BED or a table, as `gene`, `chrom`, `start` and `end`.

    Positions count from 1 and include both ends. `id_column` is the column, or GTF attribute, that
    names the genes; by default the symbol.
    """
    if isinstance(path, pd.DataFrame):
        return _checked(_from_table(path, "The table of genes", id_column), "The table of genes")
    sheet = Sheet(path, encoding=encoding, decimal=".")
    suffix = files.suffix(path)
    if suffix in (".gtf", ".gff", ".gff3"):
        genes = _from_gtf(sheet, id_column)
    elif suffix == ".bed":
        genes = _from_bed(sheet)
    else:
        sheet.find_header(CHROMOSOME, _START)
        genes = _from_table(sheet, sheet.name, id_column)
    return _checked(genes, sheet.name)


def read_snp_positions(path: Location | pd.DataFrame) -> pd.DataFrame:
    """`chrom` and `position`, indexed by SNP."""
    table: Sheet | pd.DataFrame = path
    name = "The table of SNPs"
    if not isinstance(path, pd.DataFrame):
        table = Sheet(path, decimal=".")
        name = table.name
        if files.suffix(path) in (".bim", ".map"):
            table.no_header(["chrom", "snp", "", "position", "", ""][: len(table.header)])
        table.find_header(CHROMOSOME, _POSITION)
    snps = _columns(table, name, "snp", _NAME, {"position": _POSITION})[0]
    snps = snps[snps["snp"] != ""].dropna().drop_duplicates()
    if (repeated := snps["snp"].duplicated()).any():
        raise InputError(
            f"{name} has several positions for {some(snps['snp'][repeated].unique())}. Keep one."
        )
    if len(wrong := snps["position"][~_is_whole(snps["position"].abs())]):
        raise InputError(
            f"{name}, row {wrong.index[0]:,}: {wrong.iloc[0]} is no position. Give whole numbers "
            "of bases, without separators."
        )
    return snps.astype({"position": np.int64}).set_index("snp")


def _from_table(table: Sheet | pd.DataFrame, name: str, id_column: str | None) -> pd.DataFrame:
    ids = _NAME if id_column is None else (re.escape(cells.key(id_column)),)
    genes, keys = _columns(table, name, "gene", ids, {"start": _START, "end": _END})
    if keys[2] in _FROM_ZERO:
        note(f"{name}: took the starts as counted from 0, as UCSC's tables have them.")
        genes["start"] += 1
    return genes


def _columns(
    table: Sheet | pd.DataFrame, name: str, kind: str, ids: tuple[str, ...], numbers: dict[str, str]
) -> tuple[pd.DataFrame, list[str]]:
    """The ids, the chromosomes and `numbers`, found by name; and the names that they had."""
    if isinstance(table, pd.DataFrame) and not isinstance(table.index, pd.RangeIndex):
        table = table.reset_index(allow_duplicates=True).rename(columns={"index": ""})
    header = table.header if isinstance(table, Sheet) else [str(column) for column in table]
    keys = [cells.key(text) for text in header]
    wanted = {kind: ids, "chrom": (CHROMOSOME,)} | {k: (p,) for k, p in numbers.items()}
    found = []
    for role, patterns in wanted.items():
        fits = [i for p in patterns for i, key in enumerate(keys) if re.fullmatch(p, key)]
        if not fits:
            raise InputError(
                f"{name} has no column for {role!r} among {some(header, 8)}. Give it a header with "
                f"{', '.join(wanted)}; BED and GTF files need their extension."
            )
        found.append(fits[0])
    if isinstance(table, Sheet):
        frame = table.frame(found[:2], found[2:]).set_axis(list(wanted), axis=1)
    else:
        frame = table.iloc[:, found].set_axis(list(wanted), axis=1)
        frame.index = pd.RangeIndex(1, len(frame) + 1)
        text = frame[[kind, "chrom"]].convert_dtypes().astype("string").fillna("")
        frame = frame.assign(**text, **frame[list(numbers)].apply(pd.to_numeric, errors="coerce"))
    return frame, [keys[column] for column in found]


def _from_bed(sheet: Sheet) -> pd.DataFrame:
    if len(sheet.header) < 3:
        raise InputError(f"{sheet.name} needs at least 3 columns: chromosome, start and end.")
    if not sheet.is_name(1):
        sheet.no_header()
    table = sheet.frame([0, 3] if len(sheet.header) > 3 else [0], [1, 2], ragged=True)
    genes = pd.DataFrame({"chrom": table[0], "start": table[1] + 1, "end": table[2]})
    spans = [f"{chrom}:{start:.0f}-{end:.0f}" for chrom, start, end in genes.itertuples(False)]
    names = table.get(3, pd.Series("", table.index))
    return genes.assign(gene=names.mask(names.isin(["", "."]), spans))


def _from_gtf(sheet: Sheet, attribute: str | None) -> pd.DataFrame:
    sheet.no_header()
    if len(sheet.header) < 9:
        raise InputError(
            f"{sheet.name} has {len(sheet.header)} columns, where GTF has 9, split by tabs. "
            "Download it again."
        )
    # UCSC's files have no gene lines; there a gene is what its transcripts span.
    for kind in (_GENE, "transcript", "exon"):
        parts = []
        for rows in sheet.read([8, 0, 2], [3, 4], ragged=True):
            rows = rows.where(fitting(rows.text[2], kind))
            columns = rows.strings(0), rows.strings(1), *rows.values.T
            parts.append(pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)), rows.lines))
        if len(genes := pd.concat(parts)):
            break
    else:
        raise InputError(f"{sheet.name} has no gene, transcript or exon lines. Use one that has.")

    def value(key: str) -> pd.Series:
        pattern = rf'(?:^|;)\s*{re.escape(key)}[ =]+"?([^";]+)'
        return genes["gene"].astype(object).str.extract(pattern)[0]

    ids = value("gene_id")
    names = pd.Series(np.nan, genes.index, dtype=object)
    for key in [attribute] if attribute else ["gene_name", "Name", "gene", "gene_id", "ID"]:
        names = names.where(names.notna(), value(key))
    if names.isna().all():
        raise InputError(
            f"{sheet.name} has no attribute {attribute or 'gene_name'!r}; line {genes.index[0]:,} "
            f"has {genes['gene'].iloc[0][:80]!r}. Name one as `id_column` (--gene-names)."
        )
    genes["gene"] = names.fillna("")
    if kind == _GENE:
        return genes
    whole = genes.groupby(["gene", "chrom", ids.fillna("")], sort=False)
    return whole.agg({"start": "min", "end": "max"}).droplevel(2).reset_index()


def _is_whole(positions: np.ndarray) -> np.ndarray:
    return (positions >= 0) & (positions < 2**40) & (positions == positions.round())


def _checked(genes: pd.DataFrame, name: str) -> pd.DataFrame:
    unplaced = genes[["start", "end"]].isna().any(axis=1)
    unplaced |= (genes[["gene", "chrom"]] == "").any(axis=1)
    if unplaced.any():
        note(
            f"{name}: dropped {counted(unplaced.sum(), 'gene')} without a name or a position, in "
            f"rows {some(genes.index[unplaced])}."
        )
    genes = genes[~unplaced]
    spans = genes[["start", "end"]].to_numpy(float)
    wrong = (spans[:, 0] > spans[:, 1] + 1) | ~_is_whole(spans).all(axis=1)
    if wrong.any():
        gene, _, start, end = genes[COLUMNS][wrong].iloc[0]
        raise InputError(
            f"{name}, row {genes.index[wrong][0]:,}: {gene!r} runs from {start:,} to {end:,}. Give "
            "whole numbers of bases, with the smaller first on either strand."
        )
    kinds = {"gene": object, "chrom": object, "start": np.int64, "end": np.int64}
    return genes[COLUMNS].astype(kinds).reset_index(drop=True)
