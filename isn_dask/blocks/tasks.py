"""Graphs of one task for each group of columns, whatever kind of array they come from."""

import uuid
from collections.abc import Callable, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, Task, TaskRef

from isn_dask.blocks.execute import one_blas_thread
from isn_dask.blocks.lazy import window_of
from isn_dask.blocks.matrices import ArrayBlocks, Blocks, Group, Span, Window
from isn_dask.blocks.resources import budget


def as_window(array: Any) -> Window | None:
    """A 1-D or 2-D array as a window, unless only its own Dask graph can produce it."""
    return window_of(array) if isinstance(array, da.Array) else Window.whole(ArrayBlocks(array))


def band_width(array: da.Array) -> int:
    """Columns that a task can hold with all their rows: whole chunks of `array`, if they fit."""
    limit, width = budget(), max(1, int(array.chunksize[-1]))
    column_bytes = max(1, int(array.shape[0])) * array.dtype.itemsize
    fitting = max(1, int(min(limit.spare() / limit.threads / 3, 2**30) // column_bytes))
    return width * max(1, 2**24 // (width * column_bytes)) if width <= fitting else fitting


def map_groups(
    function: Callable[..., Any], arrays: Sequence[Any], groups: Sequence[Group]
) -> list[Delayed]:
    """Tasks that call `function(group, *windows)`, with a window of each array.

    A task may read its windows only within its group. Arrays that are not windows need `Span`s.
    """
    name = f"{getattr(function, 'func', function).__name__.strip('_')}-{uuid.uuid4().hex}"
    windows = [as_window(array) for array in arrays]
    # Everything large is in this one node, which travels to each worker once.
    shared = f"input-{name}"
    graph: dict[Any, Any] = {shared: DataNode(shared, _Job(function, windows))}
    others = [
        _banded(a, groups) for a, window in zip(arrays, windows, strict=True) if window is None
    ]
    for i, group in enumerate(groups):
        bands = [TaskRef((a.name, *[0] * (a.ndim - 1), band_of[i])) for a, band_of in others]
        graph[name, i] = Task((name, i), _Job.run, TaskRef(shared), group, *bands)
    layers = HighLevelGraph.from_collections(name, graph, dependencies=[a for a, _ in others])
    return [Delayed((name, i), layers, layer=name) for i in range(len(groups))]


class _Job:
    def __init__(self, function: Callable[..., Any], windows: list[Window | None]) -> None:
        self.function, self.windows = function, windows

    def run(self, group: Any, *bands: np.ndarray) -> Any:
        given: list[Blocks] = [ArrayBlocks(band, offset=group.columns.start) for band in bands]
        windows = [window or Window.whole(given.pop(0)) for window in self.windows]
        with one_blas_thread():
            return self.function(group, *windows)


def _banded(array: da.Array, groups: Sequence[Any]) -> tuple[Any, list[int]]:
    """`array` with all rows and one span in each chunk, and each span's chunk number."""
    assert all(isinstance(group, Span) for group in groups)
    starts = [group.columns.start for group in groups]
    bounds = np.unique([0, *starts, *(group.columns.stop for group in groups), array.shape[-1]])
    chunks = (*array.shape[:-1], tuple(np.diff(bounds).tolist()) or (0,))
    return array.rechunk(chunks, method="tasks"), np.searchsorted(bounds, starts).tolist()
