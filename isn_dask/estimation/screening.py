"""One pass over a table, and what `networks` refuses, drops or reports because of it."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from isn_dask.blocks.execute import compute
from isn_dask.blocks.lazy import from_window
from isn_dask.blocks.matrices import ArrayBlocks, Span, Window, cut, digest
from isn_dask.blocks.tasks import map_groups
from isn_dask.errors import InputError
from isn_dask.estimation.measurements import MISSING_CALL, GraphBlocks, by_feature
from isn_dask.estimation.metrics.nodes import LEAST_BACKGROUND
from isn_dask.estimation.rounding import rounding_of
from isn_dask.kernels.screening import Summary, summarise
from isn_dask.notes import counted, note, some

PANEL_VALUES = 2**20  # measurements checked at a time. Fingerprints depend on it.
OTHER_MISSING_CALL = 9  # some programs write it; it is refused, since it may as well be a count


@dataclass(frozen=True, eq=False)
class Screened:
    """A table, with what one pass over it found."""

    table: Window
    samples: pd.Index
    features: pd.Index
    summary: Summary
    token: str
    missing: tuple[int, ...]  # the codes that were read as gaps
    whole_numbers: bool  # known only if there were such codes

    def rows(self, rows: range) -> "Screened":
        """The same for some of the samples."""
        samples = self.samples[rows.start : rows.stop]
        return screen(self.table.take(rows=rows), samples, self.features, self.missing)

    def usable(self, min_observed: float, precision: np.dtype) -> np.ndarray:
        """The features that are observed often enough and vary. The others are reported."""
        low, high, observed, _ = self.summary
        n = len(self.samples)
        least = max(LEAST_BACKGROUND, int(np.ceil(min_observed * n - 1e-9)))
        scarce = observed < least
        if scarce.any():
            note(
                f"Left out {counted(scarce.sum(), 'feature')} observed in fewer than {least:,} of "
                f"{n:,} samples: {some(self.features[scarce])}."
            )
        flat = ~scarce & is_flat(low, high, precision)
        if flat.any():
            note(
                f"Left out {counted(flat.sum(), 'constant feature')}: {some(self.features[flat])}."
            )
        return np.flatnonzero(~scarce & ~flat)

    def gappy(self, features: np.ndarray) -> np.ndarray:
        """Those of `features` that have a gap."""
        return features[self.summary.observed[features] < len(self.samples)]

    def report_gaps(self, features: np.ndarray, consequence: str) -> None:
        """Count and locate the gaps in `features`."""
        if len(gappy := self.gappy(features)):
            count = (len(self.samples) - self.summary.observed[gappy]).sum()
            note(
                f"{counted(count, 'missing value')} in {self.cells(gappy, np.isnan)}. {consequence}"
            )

    def report_lone(self, features: np.ndarray, consequence: str) -> None:
        """Name those of `features` that only one sample keeps from being constant."""
        lone = features[self.summary.lone[features] >= 0]
        if len(lone):
            examples = (
                f"{self.features[j]!r} without {self.samples[self.summary.lone[j]]!r}"
                for j in lone[:3]
            )
            note(
                f"{counted(len(lone), 'feature')} would be constant without one sample, so "
                f"{consequence} for that sample, such as {', '.join(examples)}."
            )

    def cells(self, features: np.ndarray, is_bad: Any) -> str:
        """For a message: the features, and where the first has values for which `is_bad`."""
        values = by_feature(self.table, features[:1], self.missing)[0]
        return (
            f"{counted(len(features), 'feature')} ({some(self.features[features], 3)}); in the "
            f"first, at sample {some(self.samples[is_bad(values)], 3)}"
        )


def is_flat(low: np.ndarray, high: np.ndarray, precision: np.dtype) -> np.ndarray:
    """Whether each range of values is at most the rounding error of their type."""
    with np.errstate(over="ignore", invalid="ignore"):
        return ~(high - low > rounding_of(precision) * np.maximum(abs(low), abs(high)))


def screen(
    table: Window, samples: pd.Index, features: pd.Index, missing: tuple[int, ...] = ()
) -> Screened:
    """Summarise and fingerprint every feature, and refuse infinite values."""
    width = max(1, PANEL_VALUES // len(samples))
    groups = [Span(part) for part in cut(range(len(features)), 16 * width)]
    blocks, check = table.blocks, partial(_screen, missing)
    if isinstance(blocks, ArrayBlocks):
        parts = [check(group, table) for group in groups]
    else:
        is_graph = isinstance(blocks, GraphBlocks) and table.shape == blocks.shape
        array = blocks.array if is_graph else from_window(table)  # type: ignore[attr-defined]
        parts = list(compute(*map_groups(check, [array], groups), label="Checking the table"))
    summaries, tokens, whole = zip(*(panel for part in parts for panel in part), strict=True)
    summary = Summary(*map(np.concatenate, zip(*summaries, strict=True)))
    screened = Screened(table, samples, features, summary, digest(*tokens), missing, all(whole))
    infinite = np.flatnonzero(np.isinf(summary.low) | np.isinf(summary.high))
    if len(infinite):
        raise InputError(
            f"Infinite values in {screened.cells(infinite, np.isinf)}. A logarithm of 0 gives "
            "these; add a pseudocount, or mark the cells as missing."
        )
    return screened


def recognise_calls(found: Screened, *, declared: bool, grouped: bool) -> tuple[Screened, bool]:
    """The table with −9 as a gap if that is what it means, and whether it holds genotype calls.

    `declared` is the reader's word that it does. A table that is `grouped` into sets is taken for
    genotypes if it holds only 0, 1 and 2, and so is any other that has −9 beside those.
    """
    low, high, observed, _ = found.summary
    coded, nines = low == MISSING_CALL, high == OTHER_MISSING_CALL
    expected = declared or grouped
    in_range = not ((high > 2) & ~nines).any()
    unexplained = nines.any() or (not declared and (observed < len(found.samples)).any())
    if ((low < 0) & ~coded).any() or not (coded.any() or (expected and in_range and unexplained)):
        return found, declared

    clean = screen(found.table, found.samples, found.features, (MISSING_CALL,))
    if (clean.summary.low < 0).any():
        return found, declared
    if len(odd := np.flatnonzero(high > 2)):
        rest = screen(
            found.table, found.samples, found.features, (MISSING_CALL, OTHER_MISSING_CALL)
        )
        only_nines = not (rest.summary.high > 2).any()
        if clean.whole_numbers and (only_nines or (expected and coded.any())):
            raise InputError(
                f"The table looks like genotypes, but has {high[odd[0]]:g} or other values above 2 "
                f"in {found.cells(odd, lambda values: values > 2)}. Genotypes are 0, 1 or 2; mark "
                "missing calls as -9 or NaN, and remove other columns."
            )
        return found, declared
    if not coded.any():
        return found, clean.whole_numbers
    note(f"Read -9 as a missing call in {counted(coded.sum(), 'feature')}.")
    return clean, declared or clean.whole_numbers


def _screen(
    missing: tuple[int, ...], group: Span, table: Window
) -> list[tuple[Summary, str, bool]]:
    found = []
    for panel in group.pieces(max(1, PANEL_VALUES // table.shape[0])):
        values = by_feature(table, panel, missing)
        whole = bool(missing) and not (values > np.floor(values)).any()
        found.append((summarise(values), digest(values), whole))
    return found
