"""Genotype calls: what all their formats share, and recognising them in a plain table."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np
import pandas as pd

from isn_dask.errors import InputError
from isn_dask.io.ids import report
from isn_dask.io.tables.grids import Grid, Piece
from isn_dask.notes import counted, note

KIND, GENOTYPES = "kind", "genotypes"
CHROM, POSITION, COUNTED, OTHER = "chrom", "position", "counted_allele", "other_allele"

_MISSING = -9


class SnpNames:
    """Gives each SNP its id or, where that is blank or taken, chrom:position:other:counted."""

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._made: list[str] = []

    def __call__(self, given: str | None, *site: object) -> str:
        if not given or given == "." or given in self._seen:
            given = ":".join(map(str, site))
            self._made.append(given)
        self._seen.add(given)
        return given

    def report(self, where: str) -> None:
        report(f"{where}: named", self._made, "SNP", "with a blank or repeated id by site")


def calls_grid(
    name: str, ids: pd.Index, pieces: Iterator[Piece], format: str, samples_in: str, snps: dict
) -> Grid:
    """The grid of a format that holds only genotypes, with what it says about its `snps`."""
    grid = Grid(name, ids, pieces, format, samples_in, is_fixed=True, attrs={KIND: GENOTYPES})
    grid.coords = {key: (samples_in == "columns", values) for key, values in snps.items()}
    return grid


def as_calls(grid: Grid, genotypes: bool | None) -> Grid:
    """Read the table as allele counts if the user says so or, by default, if it shows that it is.

    It shows that by rs numbers above values 0, 1 and 2, or by holding only those and -9 or 9.
    """
    if genotypes or (genotypes is None and grid.samples_in is None):
        grid.pieces = _calls(grid, grid.pieces, bool(genotypes))
    return grid


def _calls(grid: Grid, pieces: Iterator[Piece], is_sure: bool) -> Iterator[Piece]:
    if (first := next(pieces, None)) is None:
        return
    is_lazy = not isinstance(first[1], np.ndarray)
    if is_lazy and grid.attrs.get(KIND) == GENOTYPES:
        is_sure = False  # checked when the store was written
    is_possible, gaps = not is_lazy, 0
    if is_possible and (_are_rs_numbers(first[0]) or _are_rs_numbers(grid.columns)):
        is_sure = is_sure or _is_code(first[1].flat[:100_000]).mean() > 0.8
    for ids, values in chain([first], pieces):
        if is_possible and not is_sure:
            is_possible = all(_is_code(part).all() for part in (values.flat[:100], values))
            is_sure = is_possible and bool((np.abs(values) == 9).any())
        if is_sure:
            values = np.asarray(values)
            is_missing = values == _MISSING
            gaps += int(is_missing.sum())
            values = np.where(is_missing, np.nan, values)
            _check_counts(grid, list(ids), values)
        yield ids, values
    if is_sure:
        grid.attrs[KIND] = GENOTYPES
        note(f"{grid.name}: read as genotypes, with {counted(gaps, 'call')} of -9 as missing.")


def _are_rs_numbers(ids: Iterable[str]) -> bool:
    fits = [bool(re.match(r"rs\d", text)) for text in islice(ids, 1000)]
    return 2 * sum(fits) > len(fits)


def _is_code(values: np.ndarray) -> np.ndarray:
    return np.isin(values, [0, 1, 2, 9, _MISSING]) | np.isnan(values)


def _check_counts(grid: Grid, ids: list[str], values: np.ndarray) -> None:
    if (wrong := (values < 0) | (values > 2)).any():
        i, j = np.argwhere(wrong)[0]
        row, column = (grid.columns[j], ids[i]) if grid.by_column else (ids[i], grid.columns[j])
        raise InputError(
            f"{grid.name}, row {row!r}, column {column!r}: {values[i, j]:g} is no genotype (0 to "
            "2, with -9 or NA for missing). Recode it or remove the column; if these are not "
            "genotypes, set `genotypes=False` (--no-genotypes)."
        )
