"""The measurements that networks are built from, read a few nodes at a time."""

from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np

from isn_dask.blocks.execute import compute
from isn_dask.blocks.lazy import window_of
from isn_dask.blocks.matrices import (
    ArrayBlocks,
    Blocks,
    Index,
    Window,
    as_array,
    as_index,
    as_key,
    digest,
)
from isn_dask.blocks.resources import Budget
from isn_dask.estimation.metrics.nodes import Members, rows_of
from isn_dask.kernels.gaps import typical

IMPUTATIONS = ("none", "mean", "median", "mode")
MISSING_CALL = -9


@dataclass(frozen=True, eq=False)
class Measurements:
    """Samples × nodes. It holds no ids, since it travels to every worker."""

    table: Window  # in memory, or a path and ranges
    token: str
    sets: Members | None = None  # if those are the nodes, with columns of the table as `values`
    reference_size: int = 0  # so many rows come first, as the background of the others
    coded: bool = False  # whether MISSING_CALL marks gaps
    impute: str = "none"

    @property
    def n_samples(self) -> int:
        """The rows of the networks."""
        return self.table.shape[0] - self.reference_size

    @property
    def n_nodes(self) -> int:
        return self.table.shape[1] if self.sets is None else len(self.sets.bounds) - 1

    def sizes(self, nodes: np.ndarray) -> np.ndarray:
        """How many values `read` gives for each of these nodes."""
        sizes = np.ones(len(nodes), int) if self.sets is None else np.diff(self.sets.bounds)[nodes]
        return sizes * self.table.shape[0]

    def columns(self, nodes: np.ndarray) -> np.ndarray:
        """The features that these nodes are made of."""
        sets = self.sets
        return nodes if sets is None else np.unique(sets.values[rows_of(sets.bounds, nodes)[0]])

    def read(self, nodes: np.ndarray) -> Any:
        """The sorted `nodes` as (nodes, samples) float64, or the `Members` of sets.

        The caller must not change them.
        """
        if self.sets is None:
            return self.features(nodes)
        rows, bounds = rows_of(self.sets.bounds, nodes)
        features, positions = np.unique(self.sets.values[rows], return_inverse=True)
        return Members(self.features(features)[as_key(as_index(positions))], bounds)

    def features(self, features: np.ndarray) -> np.ndarray:
        """The same for columns of the table, whatever the nodes are."""
        values = by_feature(self.table, as_index(features), (MISSING_CALL,) if self.coded else ())
        if self.impute == "none" or not (gaps := np.isnan(values)).any():
            return values
        fill = typical(values[:, : self.reference_size or None], self.impute)
        return np.where(gaps, fill[:, None], values)


class Values(Blocks):
    """The samples × features of some measurements, decoded and imputed."""

    dtype = np.dtype(np.float64)

    def __init__(self, measurements: Measurements) -> None:
        self.measurements, table = measurements, measurements.table
        self.shape, self.locations = table.shape, table.blocks.locations
        self.token = digest("measurements", measurements.token, table.shape)
        self.block_shape = (self.shape[0], max(64, 2**18 // self.shape[0]))

    def fill(self, band: Index, rows: Index, out: np.ndarray) -> None:
        out[...] = self.measurements.features(as_array(band)).T[as_key(rows)]


def by_feature(table: Window, features: Index, missing: tuple[int, ...] = ()) -> np.ndarray:
    """Some columns as the rows of a float64 array, with NaN for the `missing` codes."""
    values = np.require(table.take(columns=features).read().T, np.float64, ["C", "W"])
    for code in missing:
        values = np.where(values == code, np.nan, values)
    return values


def snapshot(arrays: list[Any], limit: Budget) -> Window:
    """Tables with the same columns, one below the other, safe from the caller's later changes."""
    windows = [_snapshot(array, limit) for array in arrays]
    if len(windows) == 1:
        return windows[0]
    if all(isinstance(window.blocks, ArrayBlocks) for window in windows):
        return Window.whole(ArrayBlocks(np.hstack([window.read().T for window in windows]).T))
    return Window.whole(_Stacked(*windows))


def _snapshot(array: Any, limit: Budget) -> Window:
    if isinstance(array, da.Array):
        if window := window_of(array):
            return window
        if 3 * array.nbytes > limit.spare():
            return Window.whole(GraphBlocks(array))
        (array,) = compute(array, label="Reading the table")
    return Window.whole(ArrayBlocks(np.array(array, order="F")))


class GraphBlocks(Blocks):
    """A Dask array that is too large to hold. Each task computes the columns that it needs."""

    locations = ("?",)  # a graph may read anything

    def __init__(self, array: da.Array) -> None:
        self.array, self.shape, self.dtype, self.token = array, array.shape, array.dtype, array.name
        self.block_shape = int(array.chunksize[0]), int(array.chunksize[1])

    def fill(self, band: Index, rows: Index, out: np.ndarray) -> None:
        out[...] = self.array[:, as_key(band)].compute(scheduler="sync")[as_key(rows)]


class _Stacked(Blocks):
    def __init__(self, upper: Window, lower: Window) -> None:
        self.upper, self.lower = upper, lower
        self.shape = (upper.shape[0] + lower.shape[0], upper.shape[1])
        self.dtype = np.result_type(upper.blocks.dtype, lower.blocks.dtype)
        self.token = digest(upper.token, lower.token)
        self.block_shape = (self.shape[0], upper.blocks.block_shape[1])
        self.locations = upper.blocks.locations + lower.blocks.locations

    def fill(self, band: Index, rows: Index, out: np.ndarray) -> None:
        positions, split = as_array(rows), self.upper.shape[0]
        for window, start in ((self.upper, 0), (self.lower, split)):
            inside = (start <= positions) & (positions < start + window.shape[0])
            if inside.any():
                out[inside] = window.take(as_index(positions[inside] - start), band).read()
