"""The measurements that networks are built from: checked once, then read a few nodes at a time."""

from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.engine.blocks import (
    ArrayBlocks,
    Blocks,
    Index,
    Span,
    View,
    as_index,
    as_key,
    cut,
    digest,
)
from isn_dask.engine.execute import compute
from isn_dask.engine.lazy import view_of
from isn_dask.engine.resources import Budget
from isn_dask.engine.tasks import map_groups
from isn_dask.errors import InputError
from isn_dask.kernels.screening import Summary, summarise
from isn_dask.notes import counted, note, some
from isn_dask.schema import FEATURE, SAMPLE

LEAST_SAMPLES = 4  # with 3, every leave-one-out correlation is 1 or -1
PANEL_VALUES = 2**20  # measurements checked at a time. Fingerprints depend on it.


@dataclass(frozen=True, eq=False)
class Cohort:
    """Samples × nodes. It holds no ids, since it travels to every worker."""

    table: View  # in memory, or a path and ranges
    token: str

    @property
    def n_samples(self) -> int:
        """The rows of the networks."""
        return self.table.shape[0]

    def measurements(self, nodes: np.ndarray) -> np.ndarray:
        """How many values `read` gives for each of these nodes."""
        return np.full(len(nodes), self.n_samples)

    def read(self, nodes: np.ndarray) -> Any:
        """The sorted `nodes` as (nodes, samples) float64, which the caller must not change."""
        return _by_feature(self.table, as_index(nodes))


@dataclass(frozen=True, eq=False)
class Screened:
    """A table, with what one pass over it found."""

    table: View
    samples: pd.Index
    features: pd.Index
    summary: Summary
    token: str

    def varying(self) -> np.ndarray:
        """The features that are not constant. The others are reported."""
        low, high, observed, _ = self.summary
        dtype = self.table.blocks.dtype
        noise = 4 * np.finfo(dtype).eps if dtype.kind == "f" else 0
        with np.errstate(over="ignore", invalid="ignore"):
            varies = (observed > 0) & (high - low > noise * np.maximum(abs(low), abs(high)))
        if not varies.all():
            flat = self.features[~varies]
            note(f"Left out {counted(len(flat), 'constant feature')}: {some(flat)}.")
        return np.flatnonzero(varies)

    def check(self, used: np.ndarray) -> None:
        """Refuse or report what is wrong with the features that have edges."""
        gappy = used[self.summary.observed[used] < len(self.samples)]
        if len(gappy):
            raise InputError(
                f"Missing values in {self._cells(gappy, np.isnan)}. Fill them in first."
            )
        lone = used[self.summary.lone[used] >= 0]
        if len(lone):
            examples = (
                f"{self.features[j]!r} without {self.samples[self.summary.lone[j]]!r}"
                for j in lone[:3]
            )
            note(
                f"{counted(len(lone), 'feature')} would be constant without one sample, so their "
                f"edges are NaN for that sample, such as {', '.join(examples)}."
            )

    def cohort(self, features: np.ndarray) -> Cohort:
        """The cohort whose nodes are these features."""
        ids = self.samples, self.features[features]
        return Cohort(self.table.take(columns=as_index(features)), digest(self.token, *ids))

    def _cells(self, features: np.ndarray, is_bad: Any) -> str:
        values = self.table.take(columns=features[:1]).read()[:, 0]
        return (
            f"{counted(len(features), 'feature')} ({some(self.features[features], 3)}); in the "
            f"first, at sample {some(self.samples[is_bad(values)], 3)}"
        )


def screen(data: xr.DataArray, limit: Budget) -> Screened:
    """Summarise and fingerprint every feature, and refuse a table that no metric can use."""
    samples, features = data.indexes[SAMPLE], data.indexes[FEATURE]
    if len(samples) < LEAST_SAMPLES:
        raise InputError(
            f"Networks need at least {LEAST_SAMPLES} samples, but the table has {len(samples)} "
            f"({some(samples)}). If those are features, it is transposed."
        )
    if not len(features):
        raise InputError("The table has no features.")
    table = snapshot(data.data, limit)
    width = max(1, PANEL_VALUES // len(samples))
    groups = [Span(part) for part in cut(range(len(features)), 16 * width)]
    if isinstance(table.blocks, ArrayBlocks):
        parts = [_screen(group, table) for group in groups]
    else:
        parts = list(compute(*map_groups(_screen, [data.data], groups), label="Checking the table"))
    summaries, tokens = zip(*(panel for part in parts for panel in part), strict=True)
    summary = Summary(*map(np.concatenate, zip(*summaries, strict=True)))
    screened = Screened(table, samples, features, summary, digest(*tokens))
    infinite = np.flatnonzero(np.isinf(summary.low) | np.isinf(summary.high))
    if len(infinite):
        raise InputError(
            f"Infinite values in {screened._cells(infinite, np.isinf)}. A logarithm of 0 gives "
            "these; add a pseudocount, or mark the cells as missing."
        )
    return screened


def snapshot(array: Any, limit: Budget) -> View:
    if isinstance(array, da.Array):
        if view := view_of(array):
            return view
        if 3 * array.nbytes > limit.spare():
            return View.whole(_GraphBlocks(array))
        (array,) = compute(array, label="Reading the table")
    # A copy, since the networks are computed later and the caller may change the table meanwhile.
    return View.whole(ArrayBlocks(np.array(array, order="F")))


class _GraphBlocks(Blocks):
    """A Dask array that is too large to hold. Each task computes the columns that it needs."""

    def __init__(self, array: da.Array) -> None:
        self.array, self.shape, self.dtype, self.token = array, array.shape, array.dtype, array.name
        self.block_shape = array.chunksize

    def fill(self, band: Index, rows: Index, out: np.ndarray) -> None:
        out[...] = self.array[:, as_key(band)].compute(scheduler="sync")[as_key(rows)]


def _screen(group: Span, table: View) -> list[tuple[Summary, str]]:
    found = []
    for panel in group.pieces(max(1, PANEL_VALUES // table.shape[0])):
        values = _by_feature(table, panel)
        found.append((summarise(values), digest(values)))
    return found


def _by_feature(table: View, features: Index) -> np.ndarray:
    return np.require(table.take(columns=features).read().T, np.float64, ["C", "W"])
