"""Which features belong to which set: SNPs by their position, or anything by the user's table."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.errors import InputError
from isn_dask.io import files
from isn_dask.io.files import option
from isn_dask.io.ids import as_index, report
from isn_dask.io.locations import Location
from isn_dask.io.positions import read_positions, read_snp_positions
from isn_dask.io.sheets import Sheet
from isn_dask.io.sheets.lines import Text
from isn_dask.io.sheets.names import ID, SYMBOL
from isn_dask.io.tables.calls import CHROM, POSITION
from isn_dask.notes import counted, note, recording, some
from isn_dask.schema import FEATURE, NOTES, Table, as_samples

SET = "set"

_PLINK_CODES = {"23": "X", "24": "Y", "25": "X", "26": "MT"}
_SYNONYMS = {"M": "MT", "XY": "X", "PAR1": "X", "PAR2": "X"}
# Kinds of column, from the part to the whole: of two, the earlier holds the features.
_KINDS = (
    rf"(feature|member|snp|rs|variant|marker|probe|probeset|cpg|peptide|transcript)s?{ID}",
    rf"(gene|protein)s?{ID}|{SYMBOL}",
    rf"(set|geneset|group|region|pathway|module|term)s?{ID}",
)


def snp_sets(
    genotypes: Table,
    genes: Location | pd.DataFrame,
    *,
    window: int = 2000,
    snp_positions: Location | pd.DataFrame | None = None,
    id_column: str | None = None,
    join_loci: bool = False,
) -> pd.DataFrame:
    """The SNPs of each gene, as the columns `set` and `feature`.

    A SNP belongs to every gene with start − window ≤ position ≤ end + window. `chr1` matches `1`,
    and PLINK's 23 matches X. Genes and SNPs must be on the same genome build.

    Args:
        genotypes: From `read_genotypes`.
        genes: A GTF, BED or table of genes or regions; see `read_positions`.
        window: Bases added on each side of a gene.
        snp_positions: A table of SNP, chromosome and position, for genotypes that have none.
        id_column: The column or attribute of `genes` that names them.
        join_loci: Pool all the places that share a name, such as a gene's exons. By default a
            name with several separate places is left out, since it is no one gene.
    """
    if not isinstance(window, int | np.integer) or not 0 <= window < 2**40:
        raise InputError(f"{option('window')} is a whole number of bases, not {window!r}.")
    with recording() as notes:
        snps = _snps(as_samples(genotypes), snp_positions)
        spans = read_positions(genes, id_column=id_column)
        spans = spans if join_loci else _with_one_locus(spans)
        ours, theirs = _chromosomes(snps[CHROM], spans["chrom"])
        if not np.isin(ours, theirs).any():
            raise InputError(
                f"No SNP lies on a chromosome that has a gene: the SNPs are on "
                f"{some(snps[CHROM].unique())} and the genes on {some(spans['chrom'].unique())}. "
                "Name the chromosomes alike."
            )
        # One sorted search for all chromosomes, laid end to end and far apart.
        places = (ours << 43) + snps[POSITION].to_numpy(np.int64)
        order = np.argsort(places, kind="stable")
        first = np.searchsorted(places[order], (theirs << 43) + spans["start"] - window, "left")
        last = np.searchsorted(places[order], (theirs << 43) + spans["end"] + window, "right")
        counts = last - first
        members = order[np.arange(counts.sum()) + np.repeat(last - np.cumsum(counts), counts)]
        names = np.repeat(spans["gene"].to_numpy(), counts)
        sets = pd.DataFrame({SET: names, FEATURE: snps.index[members]})
        sets = sets.drop_duplicates(ignore_index=True)
        if sets.empty:
            raise InputError(
                f"No SNP lies within {window:,} bases of a gene, although both are on chromosomes "
                f"{some(snps[CHROM].unique())}. Check that they use the same genome build."
            )
        note(
            f"Placed {len(np.unique(members)):,} of {counted(len(snps), 'SNP')} in "
            f"{sets[SET].nunique():,} of {counted(spans['gene'].nunique(), 'gene')}, within "
            f"{window:,} bases."
        )
    sets.attrs[NOTES] = notes
    return sets


def read_sets(
    path: Location,
    *,
    columns: Sequence[str] | None = None,
    feature_hints: Iterable[str] = (),
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a table with a row for each member of a set, or a GMT file, as `set` and `feature`.

    `columns` names the sets' column, then the features'. Without it, the features are the column
    that holds `feature_hints`, or the names decide: SNPs, probes and peptides belong to genes, and
    genes to pathways.
    """
    with recording() as notes:
        if files.suffix(path) == ".gmt":
            lines = Text(path, encoding=encoding).lines()
            rows = ([cell.strip() for cell in line.split("\t")] for line in lines)
            members = [(row[0], member) for row in rows for member in row[2:] if member]
            pairs = pd.DataFrame(members, columns=[0, 1])
        else:
            sheet = Sheet(path, encoding=encoding)
            pairs = _pairs(sheet, columns, as_index(feature_hints))
            if (blank := pairs.isin(["", "NA", ".", "-", "---"]).any(axis=1)).any():
                note(f"{sheet.name}: dropped {counted(blank.sum(), 'row')} with a blank id.")
                pairs = pairs[~blank]
    sets = pairs.set_axis([SET, FEATURE], axis=1).drop_duplicates(ignore_index=True)
    sets.attrs[NOTES] = notes
    return sets


def sets_for(
    data: xr.DataArray,
    *,
    table: Location | None = None,
    genes: Location | None = None,
    columns: Sequence[str] | None = None,
    **options: Any,
) -> pd.DataFrame | None:
    """The sets that a command's options ask for, if any: from a `table`, or from `genes`."""
    if table is not None and genes is None and not options:
        return read_sets(table, columns=columns, feature_hints=data.indexes[FEATURE])
    if genes is not None and table is None and columns is None:
        return snp_sets(data, genes, **options)
    if table or genes or columns or options:
        raise InputError(
            "Give either --sets, with --set-columns, or --genes, with the options that place SNPs."
        )
    return None


def _pairs(sheet: Sheet, columns: Sequence[str] | None, hints: pd.Index) -> pd.DataFrame:
    if columns is not None:
        if isinstance(columns, str) or len(columns) != 2:
            raise InputError("`columns` (--set-columns) names two: the sets' and the features'.")
        return sheet.frame([sheet.column(name) for name in columns])
    named = sheet.each(*_KINDS)
    if not named and len(sheet.header) == 2:
        sheet.no_header()
    choices = named if len(named) > 1 else list(range(len(sheet.header)))
    if len(hints) and (len(named) > 1 or len(choices) == 2):
        shares = sheet.frame(choices).apply(lambda column: hints.isin(column).sum())
        if shares[best := shares.idxmax()]:
            named = [best, (choices[choices.index(best) + 1 :] or choices)[0]]
    if len(named) < 2:
        raise InputError(
            f"{sheet.name} does not show which column holds the sets and which their members. Give "
            "it the header `set`, `feature`, or name the two as `columns` (--set-columns)."
        )
    sheet.report_title()
    return sheet.frame([named[1], named[0]])


def _snps(genotypes: xr.DataArray, positions: Location | pd.DataFrame | None) -> pd.DataFrame:
    ids = genotypes.indexes[FEATURE]
    if positions is not None:
        snps = read_snp_positions(positions).reindex(ids)
    elif {CHROM, POSITION} <= set(genotypes.coords):
        snps = pd.DataFrame({key: genotypes[key].values.tolist() for key in (CHROM, POSITION)}, ids)
    else:
        raise InputError(
            "These genotypes do not say where their SNPs lie. Read them from .bed or VCF, or give "
            f"a table of SNP, chrom and position as {option('snp_positions')}."
        )
    is_placed = snps[POSITION] > 0
    if not is_placed.any():
        raise InputError(
            f"None of the SNPs ({some(ids, 3)}) has a position. Check {option('snp_positions')}."
        )
    report("Left out", ids[~is_placed], "SNP", "with no position")
    return snps[is_placed]


def _with_one_locus(spans: pd.DataFrame) -> pd.DataFrame:
    """The genes whose spans all overlap, one with the next, as a gene's transcripts do."""
    ordered = spans.sort_values(["gene", "chrom", "start"])
    same = ordered.groupby(["gene", "chrom"], sort=False)["end"]
    reach = same.cummax().shift().where(same.cumcount() > 0)
    begins = ordered["gene"][~(ordered["start"] <= reach + 1)]
    several, advice = begins[begins.duplicated()].unique(), f"{option('join_loci')} pools them."
    report("Left out", several, "gene", "with several separate places", advice)
    return spans[~spans["gene"].isin(several)]


def _chromosomes(first: pd.Series, second: pd.Series) -> list[np.ndarray]:
    """Both sides' chromosomes as numbers that are equal for the same chromosome."""
    found = [pd.factorize(side) for side in (first, second)]
    names = [list(map(_chromosome, side)) for _, side in found]
    numbers: dict[str, int] = {}
    result = []
    for (codes, _), ours, theirs in zip(found, names, names[::-1], strict=True):
        # In cattle or dogs 23 is an autosome, which both sides then have.
        if "27" not in ours and not {*ours} & {*theirs} & {*_PLINK_CODES}:
            ours = [_PLINK_CODES.get(name, name) for name in ours]
        known = np.array([numbers.setdefault(name, len(numbers)) for name in ours], np.int64)
        result.append(known[codes])
    return result


def _chromosome(name: object) -> str:
    bare = re.sub(r"^(CHR)?0*(?=.)|\.0$", "", str(name).upper())
    return _SYNONYMS.get(bare, bare)
