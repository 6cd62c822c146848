"""Genotypes from VCF and BCF."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import Any

import numpy as np

from isn_dask.errors import InputError, require
from isn_dask.io import files
from isn_dask.io.ids import as_index, report
from isn_dask.io.locations import Location, shown
from isn_dask.io.tables.calls import CHROM, COUNTED, OTHER, POSITION, SnpNames, calls_grid
from isn_dask.io.tables.grids import PIECE_VALUES, Grid, Piece
from isn_dask.notes import counted, note

_COPIES = np.array([0, 1, 2, np.nan], dtype=np.float32)  # by cyvcf2's code, given gts012


def from_vcf(path: Location) -> Grid:
    """Copies of ALT at the sites that have one ALT. Half calls are missing; haploid ones double."""
    cyvcf2, name = require("cyvcf2", extra="genotypes"), shown(path)
    cyvcf2.cyvcf2.set_htslib_log_level(1)  # errors only, not each undeclared contig
    with ExitStack() as stack:
        local = stack.enter_context(files.local_copy(path, keep=(None, "gzip")))
        try:
            reader = stack.enter_context(closing(cyvcf2.VCF(local, gts012=True, strict_gt=True)))
        except Exception:  # cyvcf2 raises nothing narrower
            raise InputError(
                f"{name} has no valid VCF header. It needs a ##fileformat line, and a #CHROM line "
                "with tabs and a different name for each sample."
            ) from None
        if not reader.samples:
            raise InputError(f"{name} lists sites but no samples. Use a VCF with genotypes.")
        sites: dict[str, list[Any]] = {CHROM: [], POSITION: [], OTHER: [], COUNTED: []}
        pieces = _pieces(reader, name, sites, stack.pop_all())
    return calls_grid(name, as_index(reader.samples), pieces, "VCF", "columns", sites)


def _pieces(
    reader: Any, where: str, sites: dict[str, list[Any]], opened: ExitStack
) -> Iterator[Piece]:
    step, name = max(1, PIECE_VALUES // len(reader.samples)), SnpNames()
    codes = np.empty((step, len(reader.samples)), dtype=np.int8)
    ids: list[str] = []
    several: list[str] = []
    failed = done = 0
    with opened:
        try:
            for record in reader:
                alleles = record.ALT
                if len(alleles) > 1 or record.ploidy > 2:
                    several.append(record.ID or f"{record.CHROM}:{record.POS}")
                else:
                    codes[len(ids)] = record.gt_types
                    site = record.CHROM, record.POS, record.REF, alleles[0] if alleles else "."
                    ids.append(name(record.ID, *site))
                    for known, value in zip(sites.values(), site, strict=True):
                        known.append(sys.intern(value) if isinstance(value, str) else value)
                    failed += record.FILTER is not None
                done += 1
                if len(ids) == step:
                    yield ids, _COPIES[codes]
                    ids = []
        except Exception as error:  # cyvcf2 raises nothing narrower
            if type(error) not in (Exception, UnicodeDecodeError):
                raise
            raise InputError(
                f"{where}: site number {done + 1:,} is damaged, blank, cut short or has no GT "
                "field. Check the file with bcftools view."
            ) from None
    yield ids, _COPIES[codes[: len(ids)]]
    name.report(where)
    why = "with several ALT alleles or more than two copies"
    report(f"{where}: dropped", several, "site", why, "bcftools norm -m- splits the former.")
    if failed:
        note(f"{where}: kept {counted(failed, 'site')} whose FILTER is not PASS.")
