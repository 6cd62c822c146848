"""Visiting every column of a matrix, with all of its rows, in tasks on the active scheduler.

Networks that are only defined, networks in a store, arrays in memory and any other Dask array all
go through here. The first two are made piece by piece inside each task, at the size of the cache.
"""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import reduce
from typing import Any, Generic, TypeVar

import dask
import dask.array as da
import numpy as np

from isn_dask.blocks.devices import one_stream
from isn_dask.blocks.execute import active_client, compute
from isn_dask.blocks.matrices import Group, Index, Window, cut, spans
from isn_dask.blocks.resources import budget, task_count
from isn_dask.blocks.tasks import as_window, band_width, map_groups

T = TypeVar("T")
Totals = dict[Any, Any]


@dataclass(frozen=True)
class Piece:
    """Some columns with all their rows. The pieces of a matrix come in no particular order."""

    values: Any  # (rows, columns), C-ordered; the reduction may overwrite it
    columns: Index
    along: list[np.ndarray]  # the entries of these columns in each `along` array


@dataclass(frozen=True)
class Reduced(Generic[T]):
    total: T
    devices: list[str]  # what made the values


def add_totals(first: Totals, second: Totals) -> Totals:
    """Sum by key; a key may be in only one of the two."""
    return first | second | {key: first[key] + second[key] for key in first.keys() & second.keys()}


def reduce_columns(
    array: Any,
    add: Callable[[T, Piece], None],
    *,
    start: Callable[[], T] = dict,  # type: ignore[assignment]
    finish: Callable[[T], T] | None = None,
    merge: Callable[[T, T], T] = add_totals,  # type: ignore[assignment]
    along: Sequence[Any] = (),
    cost: float = 1e-9,
    task_bytes: float = 0,
    on_device: bool = False,
    groups: Sequence[Group] = (),
    label: str = "Reducing",
) -> Reduced[T]:
    """Fold all columns of a 2-D NumPy or Dask array into one total.

    Each task makes a total with `start`, lets `add` change it for each piece, and ends with
    `finish`. `merge` joins two totals and changes neither. The order is fixed by the array, so the
    result does not depend on the scheduler.

    `along` are 1-D arrays with an entry for each column. `cost` is the seconds that `add` spends on
    a value, and `task_bytes` the memory that it needs beside the piece. With `on_device`, values
    that a GPU made stay there, as CuPy arrays, and `finish` must fetch the total. `groups`
    limits the visit to some columns.
    """

    def fold(group: Group, window: Window, *beside: Window) -> Reduced[T]:
        total, blocks = start(), window.blocks
        with one_stream(blocks.device if on_device else "cpu"):
            for columns in group.pieces(blocks.piece_width(len(window.rows), on_device)):
                chosen = window.take(columns=columns)
                values = blocks.fresh(chosen.rows, chosen.columns, on_device)
                entries = [one.take(columns=columns).read()[0] for one in beside]
                add(total, Piece(values, columns, entries))
            return Reduced(finish(total) if finish else total, [blocks.device_name()])

    arrays = [array, *along]
    windows = [as_window(a) for a in arrays]
    # What is in this process's memory is not worth sending to a cluster.
    stays_here = not isinstance(array, da.Array) and None not in windows and active_client()
    with dask.config.set(scheduler="threads") if stays_here else nullcontext():
        groups = groups or _groups(arrays, windows, cost, task_bytes, on_device, label)
        if len(groups) == 1 and None not in windows and active_client() is None:
            return fold(groups[0], *filter(None, windows))  # alone, so BLAS may use every core
        return reduce_groups(fold, arrays, groups, label, merge)


def reduce_groups(
    fold: Callable[..., Reduced[T]],
    arrays: Sequence[Any],
    groups: Sequence[Any],
    label: str,
    merge: Callable[[T, T], T] = add_totals,  # type: ignore[assignment]
) -> Reduced[T]:
    """Merge the results of `map_groups` in a tree."""
    totals = map_groups(fold, arrays, groups)
    while len(totals) > 1:
        totals = [dask.delayed(_merge)(merge, *part) for part in cut(totals, 4)]
    return compute(totals[0], label=label)[0]


def tasks_for(seconds: float, task_bytes: float, speedup: float = 1) -> int:
    """How many tasks to make. Each should outlast the handling of its total several times over."""
    return max(1, int(min(task_count(seconds / speedup), seconds // (task_bytes * 2e-9 or 1e-9))))


def _groups(
    arrays: list[Any],
    windows: list[Window | None],
    cost: float,
    task_bytes: float,
    on_device: bool,
    label: str,
) -> Sequence[Group]:
    (n_rows, n_columns), window = arrays[0].shape, windows[0]
    if window is None:
        return spans(n_columns, -(-n_columns // band_width(arrays[0])) or 1)
    blocks, limit = window.blocks, budget()
    seconds = n_rows * n_columns * (blocks.cost + cost)
    count = tasks_for(seconds, task_bytes, blocks.speedup(on_device))
    spare = limit.spare(blocks.held_bytes)
    if task_bytes > max(spare, 2**26):
        raise limit.refuse(f"{label} for {n_rows:,} samples", limit.memory - spare + task_bytes)
    if 2 * task_bytes * limit.threads > max(spare, 2**28):
        count = max(1, min(count, int(spare // task_bytes)))
    if not isinstance(arrays[0], da.Array) and n_columns <= blocks.piece_width(n_rows):
        count = 1
    if window.has_all_columns and None not in windows:
        return blocks.groups(count)
    return spans(n_columns, count, blocks.stride)


def _merge(merge: Callable[[T, T], T], *parts: Reduced[T]) -> Reduced[T]:
    devices = sorted({device for part in parts for device in part.devices})
    return Reduced(reduce(merge, (part.total for part in parts)), devices)
