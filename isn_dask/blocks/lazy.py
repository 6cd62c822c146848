"""Dask arrays over `Blocks`.

They are ordinary Dask arrays with two additions. A selection makes a smaller graph instead of
cutting up computed blocks, and a local `compute` has its tasks write into the result itself.
"""

import itertools
import threading
from collections.abc import Iterator, Mapping
from typing import Any

import dask.array as da
import numpy as np
from dask.array.slicing import normalize_index
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
from dask.task_spec import DataNode, Task, TaskRef

from isn_dask.blocks import shared
from isn_dask.blocks.execute import active_client, one_blas_thread
from isn_dask.blocks.matrices import Blocks, Index, Window, as_index, digest


def from_blocks(blocks: Blocks) -> da.Array:
    """The whole matrix as a lazy array."""
    return from_window(Window.whole(blocks))


def from_window(window: Window, axes: tuple[int, ...] = (0, 1)) -> da.Array:
    """A window as a lazy array. An axis that is not in `axes` has length 1 and is dropped."""
    tasks = _BlockTasks(window, axes)
    layers = {
        tasks.source: MaterializedLayer({tasks.source: DataNode(tasks.source, window.blocks)}),
        tasks.canvas: MaterializedLayer({tasks.canvas: DataNode(tasks.canvas, None)}),
        tasks.name: MaterializedLayer(tasks),
    }
    needs: dict[str, set[str]] = {
        tasks.source: set(),
        tasks.canvas: set(),
        tasks.name: {tasks.source, tasks.canvas},
    }
    meta = np.empty((0,) * len(axes), window.blocks.dtype)
    return BlockArray(HighLevelGraph(layers, needs), tasks.name, tasks.chunks(), meta=meta)


def window_of(array: Any) -> Window | None:
    """The window that `array` is, or None once anything but a selection has been applied to it.

    Only the array's name is trusted: attributes survive arithmetic and masking, and it does not.
    """
    layer = _own_layer(array)
    return None if layer is None or layer.axes in ((), (0,)) else layer.window


def sources_of(array: Any) -> Iterator[Blocks]:
    """Every `Blocks` that goes into `array`."""
    tasks = map(_block_tasks, layers_of(array).values())
    yield from {id(t.window.blocks): t.window.blocks for t in tasks if t is not None}.values()


def layers_of(array: Any) -> Mapping[str, Any]:
    """The layers of a Dask array's graph, by name; none for any other array."""
    graph: Any = array.__dask_graph__() if isinstance(array, da.Array) else None
    return {} if graph is None else graph.layers


class _PassesForDaskArray(type):
    """Selections need a subclass, and xarray computes no mix of array types, as in `nets * 2`."""

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is da.Array

    def __hash__(cls) -> int:
        return hash(da.Array)


class BlockArray(da.Array, metaclass=_PassesForDaskArray):
    """A Dask array that knows the `Window` it shows."""

    def __getitem__(self, key: Any) -> da.Array:
        layer = _own_layer(self)
        keys = key if isinstance(key, tuple) else (key,)
        plain = (slice, int, np.integer, list, np.ndarray, type(Ellipsis))
        if layer is None or not all(isinstance(k, plain) for k in keys):
            return super().__getitem__(key)
        dimensions = [np.ndim(k) for k in keys]
        if sum(dimensions) > 1:  # NumPy would pair the indexes up
            return super().__getitem__(key)
        chosen: list[Index | None] = [None, None]
        axes = []
        for axis, n, k in zip(
            layer.axes, self.shape, normalize_index(keys, self.shape), strict=True
        ):
            if isinstance(k, slice):
                chosen[axis] = range(n)[k]
            else:
                chosen[axis] = as_index(np.array(k, dtype=np.int64, ndmin=1))
            if isinstance(k, slice) or np.ndim(k):
                axes.append(axis)
        return from_window(layer.window.take(*chosen), tuple(axes))

    def copy(self) -> da.Array:
        return BlockArray(self._graph, self.name, self.chunks, meta=self._meta)

    def __reduce__(self) -> tuple[Any, ...]:
        return BlockArray, (self._graph, self.name, self.chunks, self.dtype, self._meta)

    def __dask_graph__(self) -> HighLevelGraph:
        return self._graph

    # Dask builds further operations on `__dask_graph__()`, and reads `dask` to compute or persist
    # this very array. Only then are all blocks alive at once, so only then do they share a canvas,
    # which halves the time and the memory.
    @property
    def dask(self) -> HighLevelGraph:
        layer = _own_layer(self)
        here = active_client() is None
        if layer is None or layer.axes != (0, 1) or not (here or shared.suits(self.nbytes)):
            return self._graph
        key, form = layer.canvas, (self.shape, self.dtype)
        node = DataNode(key, _Canvas(*form)) if here else Task(key, shared.Canvas.new, *form)
        canvas = MaterializedLayer({key: node})
        return HighLevelGraph({**self._graph.layers, key: canvas}, self._graph.dependencies)

    @dask.setter
    def dask(self, graph: HighLevelGraph) -> None:
        self._graph = graph

    def __dask_postcompute__(self) -> tuple[Any, tuple[()]]:
        if _own_layer(self) is None or self.ndim != 2:
            return super().__dask_postcompute__()
        return _assemble, ()


class _BlockTasks(Mapping[Any, Task]):
    """A task for each band and each block. They are made when asked for, as most never are."""

    def __init__(self, window: Window, axes: tuple[int, ...]) -> None:
        self.window, self.axes, self.size = window, axes, window.block_shape()
        self.grid = [max(1, -(-n // size)) for n, size in zip(window.shape, self.size, strict=True)]
        self.source = f"source-{window.blocks.token}{window.blocks.pinned}"
        # A store of changed weights knows them by this name, so it is the same in every release.
        self.name = f"block-{digest(window.token, self.size, axes)}{window.blocks.pinned}"
        self.bands = f"band-{digest(self.source, window.columns, self.size[1])}"
        self.canvas = f"canvas-{self.name}"

    def chunks(self) -> tuple[tuple[int, ...], ...]:
        return tuple(
            (self.size[a],) * (self.grid[a] - 1) + (len(self._part(a, self.grid[a] - 1)),)
            for a in self.axes
        )

    def __len__(self) -> int:
        return (self.grid[0] + 1) * self.grid[1]

    def __iter__(self) -> Iterator[Any]:
        yield from ((self.bands, j) for j in range(self.grid[1]))
        yield from itertools.product([self.name], *(range(self.grid[a]) for a in self.axes))

    def __contains__(self, key: Any) -> bool:
        axes = {self.name: self.axes, self.bands: (1,)}.get(key[0]) if type(key) is tuple else None
        return axes is not None and all(
            k < self.grid[a] for a, k in zip(axes, key[1:], strict=True)
        )

    def __getitem__(self, key: Any) -> Task:
        if key not in self:
            raise KeyError(key)
        if key[0] == self.bands:
            columns = self.window.take(columns=self._part(1, key[1])).columns
            return Task(key, _band, TaskRef(self.source), columns)
        i, j = (dict(zip(self.axes, key[1:], strict=True)).get(axis, 0) for axis in (0, 1))
        down, across = self._part(0, i), self._part(1, j)
        place = _Placement(
            self.window.take(rows=down).rows, self.window.attribute, down, across, self.axes
        )
        needs = TaskRef(self.source), TaskRef((self.bands, j)), TaskRef(self.canvas)
        return Task(key, place.block, *needs)

    def _part(self, axis: int, number: int) -> range:
        return range(self.window.shape[axis])[
            number * self.size[axis] : (number + 1) * self.size[axis]
        ]


def _block_tasks(layer: Any) -> _BlockTasks | None:
    mapping = getattr(layer, "mapping", None)
    return mapping if isinstance(mapping, _BlockTasks) else None


def _own_layer(array: Any) -> _BlockTasks | None:
    return _block_tasks(layers_of(array).get(getattr(array, "name", "")))


class _Canvas:
    """The result of one `compute`, allocated by the first task that needs it."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self._shape, self._dtype, self._lock = shape, dtype, threading.Lock()
        self._array: np.ndarray | None = None

    def part(self, rows: range, columns: range) -> np.ndarray:
        with self._lock:
            if self._array is None:
                self._array = np.empty(self._shape, self._dtype)
        return self._array[rows.start : rows.stop, columns.start : columns.stop]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # tasks in another process make blocks of their own


class _Placement:
    """One block: which rows it holds and where it lies in the array."""

    def __init__(
        self, rows: Index, attribute: str | None, down: range, across: range, axes: tuple[int, ...]
    ) -> None:
        self.rows, self.attribute, self.axes = rows, attribute, axes
        self.down, self.across = down, across

    def block(self, blocks: Blocks, band: Any, canvas: _Canvas | None) -> np.ndarray:
        window = Window(blocks, self.rows, self.across, self.attribute)
        with one_blas_thread():
            out = window.of_band(band, canvas.part(self.down, self.across) if canvas else None)
        return out if len(self.axes) == 2 else out.reshape([out.shape[a] for a in self.axes])


def _band(blocks: Blocks, columns: Index) -> Any:
    with one_blas_thread():
        return blocks.band(columns)


def _assemble(results: list[Any]) -> np.ndarray:
    parts = list(flatten(results))
    canvas = parts[0].base
    joined = isinstance(canvas, np.ndarray) and all(part.base is canvas for part in parts)
    shape = sum(row[0].shape[0] for row in results), sum(part.shape[1] for part in results[0])
    return canvas if joined and canvas.shape == shape else np.block(results)
