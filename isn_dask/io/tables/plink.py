"""PLINK's genotypes: .bed with its .bim and .fam, read lazily, and .raw and .traw."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from isn_dask.blocks.lazy import from_blocks
from isn_dask.blocks.matrices import Blocks, Index, as_array, digest
from isn_dask.errors import InputError, require
from isn_dask.io import files
from isn_dask.io.ids import as_index, family_ids
from isn_dask.io.locations import Location, shown
from isn_dask.io.sheets import Sheet
from isn_dask.io.tables.calls import CHROM, COUNTED, OTHER, POSITION, SnpNames, calls_grid
from isn_dask.io.tables.grids import Grid, Piece

_MAGIC = b"\x6c\x1b\x01"
_TRAW = "chr", "snp", "cm", "pos", "counted", "alt"
_RAW = "fid", "iid", "pat", "mat", "sex", "phenotype"
_BLOCK_VALUES = 8_000_000


def from_bed(path: Location) -> Grid:
    """Copies of allele 1. `path` is any of the three files."""
    require("bed_reader", extra="genotypes")
    if files.codec(path):
        raise InputError(f"{shown(path)} is compressed. PLINK files are read in place: unpack it.")
    stem, given = files.address(path)[:-4], files.address(path)[-4:]
    bed, bim, fam = (stem + (e.upper() if given.isupper() else e) for e in (".bed", ".bim", ".fam"))
    with files.open_bytes(bed) as stream, files.reading(bed):
        if stream.read(3) != _MAGIC:
            raise InputError(
                f"{shown(bed)} is not a SNP-major PLINK file. Write it again with plink "
                "--make-bed; a BED file of gene positions goes to `snp_sets` (--genes)."
            )
    people = _six_columns(fam).frame([0, 1])
    names, coords = _sites(_six_columns(bim), [0, 1, 2, 3, 4, 5])
    samples = family_ids(people[0], people[1], shown(fam))
    pieces = iter([(samples, from_blocks(_Bed(bed, len(samples), len(names))))])
    return calls_grid(shown(bed), names, pieces, "PLINK", "rows", coords)


def from_text(sheet: Sheet) -> Grid | None:
    """What `plink --recode A` or `A-transpose` writes, if `sheet` is that."""
    if "counted" in sheet.keys and len(at := sheet.each(*_TRAW)) == 6:
        names, sites = _sites(sheet, at)
        samples = {c: name for c, name in enumerate(sheet.header) if c not in at}
        pieces = _pieces(sheet, at, list(samples), names)
        return calls_grid(sheet.name, as_index(samples.values()), pieces, "PLINK", "columns", sites)
    if "iid" not in sheet.keys or len(at := sheet.each(*_RAW)) < 6:
        return None
    # --recode AD adds a column for dominance, and include-alt the other allele in brackets.
    columns = [c for c, name in enumerate(sheet.header) if c not in at and name[-4:] != "_HET"]
    parts = [sheet.header[column].rsplit("_", 1) for column in columns]
    alleles = np.array([part[1].partition("(")[0] if part[1:] else "" for part in parts], object)
    people = sheet.frame(at[:2]) if len(set(sheet.peek(at[0]))) > 1 else None
    ids = None if people is None else family_ids(people[at[0]], people[at[1]], sheet.name)
    snps, pieces = as_index(part[0] for part in parts), _pieces(sheet, at, columns, ids)
    return calls_grid(sheet.name, snps, pieces, "PLINK", "rows", {COUNTED: alleles})


def _pieces(sheet: Sheet, at: list[int], calls: list[int], ids: pd.Index | None) -> Iterator[Piece]:
    stop = 0
    for rows in sheet.read([at[1], at[0]], calls):
        start, stop = stop, stop + len(rows.lines)
        yield rows.strings(0) if ids is None else ids[start:stop], rows.values.astype("f4")


def _sites(sheet: Sheet, at: list[int]) -> tuple[pd.Index, dict[str, np.ndarray]]:
    """The ids and the coordinates. `at` lists the columns in the order of a .bim."""
    snps = sheet.frame(text := [*at[:2], *at[4:]], [at[3]])
    positions, name = snps[at[3]].fillna(0).to_numpy(np.int64), SnpNames()
    chrom, ids, first, second = (snps[column].to_numpy(object) for column in text)
    names = as_index(map(name, ids, chrom, positions.tolist(), second, first))
    name.report(sheet.name)
    return names, {CHROM: chrom, POSITION: positions, COUNTED: first, OTHER: second}


def _six_columns(path: str) -> Sheet:
    sheet = Sheet(path)
    sheet.no_header()
    if len(sheet.header) != 6:
        raise InputError(
            f"{sheet.name} has {len(sheet.header)} columns, where PLINK writes 6. Write it again "
            "with plink --make-bed."
        )
    return sheet


class _Bed(Blocks):
    """A .bed file, of which each task reads its own SNPs."""

    by_row = False

    def __init__(self, address: str, n_samples: int, n_snps: int) -> None:
        self.address, self.locations = address, (address,)
        self.shape, self.dtype = (n_samples, n_snps), np.dtype(np.float32)
        self.block_shape = n_samples, max(1, _BLOCK_VALUES // n_samples)
        self._snp_bytes = -(-n_samples // 4)
        system, inner = files.filesystem(address)
        with files.reading(address):
            size, version = system.size(inner), system.ukey(inner)
        if size != (expected := len(_MAGIC) + n_snps * self._snp_bytes):
            raise InputError(
                f"{shown(address)} has {size:,} bytes, but the {n_samples:,} samples and "
                f"{n_snps:,} SNPs of its .fam and .bim need {expected:,}. Copy all three files "
                "again."
            )
        self.token = digest(shown(address), version, self.shape)

    def fill(self, band: Index, rows: Index, out: np.ndarray) -> None:
        snps, samples = as_array(band), as_array(rows)
        with files.reading(self.address, damage=(ValueError,)):
            if files.is_local(self.address):
                out[...] = self._decode(Path(self.address), self.shape[1], samples, snps)
                return
            # bed-reader would want credentials of its own, so fsspec fetches the bytes for it.
            wanted, order = np.unique(snps, return_inverse=True)
            runs = np.split(wanted, np.flatnonzero(np.diff(wanted) > 1) + 1)
            spans = len(_MAGIC) + self._snp_bytes * np.array([(r[0], r[-1] + 1) for r in runs], int)
            system, inner = files.filesystem(self.address)
            parts = system.cat_ranges([inner] * len(runs), *spans.T.tolist(), on_error="raise")
            with tempfile.TemporaryDirectory() as folder:
                (part := Path(folder, "part.bed")).write_bytes(b"".join([_MAGIC, *parts]))
                out[...] = self._decode(part, len(wanted), samples, order)

    def _decode(self, path: Path, n_snps: int, samples: np.ndarray, snps: np.ndarray) -> np.ndarray:
        reader = require("bed_reader", extra="genotypes").open_bed
        with reader(path, iid_count=self.shape[0], sid_count=n_snps, num_threads=1) as bed:
            return bed.read((samples, snps), dtype="float32", order="F")
