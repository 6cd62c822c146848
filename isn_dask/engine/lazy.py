"""Dask arrays over `Blocks`.

They are ordinary Dask arrays with two additions. A selection makes a smaller graph instead of
cutting up computed blocks, and a local `compute` has its tasks write into the result itself.
"""

import threading
from collections.abc import Iterator, Mapping
from typing import Any

import dask.array as da
import numpy as np
from dask.array.slicing import normalize_index
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
from dask.task_spec import DataNode, Task, TaskRef

from isn_dask.engine.blocks import Blocks, Index, View, as_index, cut, digest
from isn_dask.engine.execute import active_client, one_blas_thread


def from_blocks(blocks: Blocks) -> da.Array:
    """The whole matrix as a lazy array."""
    return from_view(View.whole(blocks))


def from_view(view: View, axes: tuple[int, ...] = (0, 1)) -> da.Array:
    """A view as a lazy array. An axis that is not in `axes` has length 1 and is dropped."""
    name = f"block-{digest(view.token, view.block_shape(), axes)}"
    source, canvas = f"source-{view.blocks.token}", f"canvas-{name}"
    parts = [cut(range(view.shape[a]), view.block_shape()[a]) or [range(0)] for a in (0, 1)]
    bands = f"band-{digest(view.blocks.token, view.columns, view.block_shape()[1])}"
    tasks: dict[Any, Any] = {}
    for j, across in enumerate(parts[1]):
        columns = view.take(columns=across).columns
        tasks[bands, j] = Task((bands, j), _band, TaskRef(source), columns)
        for i, down in enumerate(parts[0]):
            key = (name, *((i, j)[axis] for axis in axes))
            where = _Placement(view.take(rows=down).rows, view.attribute, down, across, axes)
            references = TaskRef(source), TaskRef((bands, j)), TaskRef(canvas)
            tasks[key] = Task(key, where.block, *references)
    layers = {
        source: _SourceLayer(source, view.blocks),
        canvas: MaterializedLayer({canvas: DataNode(canvas, None)}),
        name: _ViewLayer(tasks, view, axes),
    }
    graph = HighLevelGraph(layers, {source: set(), canvas: set(), name: {source, canvas}})
    chunks = tuple(tuple(map(len, parts[axis])) for axis in axes)
    return BlockArray(graph, name, chunks, meta=np.empty((0,) * len(axes), view.blocks.dtype))


def view_of(array: Any) -> View | None:
    """The view that `array` is, or None once anything but a selection has been applied to it.

    Only the array's name is trusted: attributes survive arithmetic and masking, and it does not.
    """
    layer = _own_layer(array)
    return None if layer is None or layer.axes in ((), (0,)) else layer.view


def sources_of(array: Any) -> Iterator[Blocks]:
    """Every `Blocks` that goes into `array`."""
    if isinstance(array, da.Array):
        for layer in array.__dask_graph__().layers.values():
            if isinstance(layer, _SourceLayer):
                yield layer.blocks


class BlockArray(da.Array):
    """A Dask array that knows the `View` it shows."""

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
        return from_view(layer.view.take(*chosen), tuple(axes))

    def copy(self) -> da.Array:
        return BlockArray(self._graph, self.name, self.chunks, meta=self._meta)

    def __reduce__(self) -> tuple[Any, ...]:
        return BlockArray, (self._graph, self.name, self.chunks, self.dtype, self._meta)

    def __dask_graph__(self) -> HighLevelGraph:
        return self._graph

    # Dask builds further operations on `__dask_graph__()`, and reads `dask` to compute or persist
    # this very array. Only then are all blocks alive at once, so only then do they share a canvas.
    @property
    def dask(self) -> HighLevelGraph:
        layer = _own_layer(self)
        if layer is None or layer.axes != (0, 1) or active_client() is not None:
            return self._graph
        key = f"canvas-{self.name}"
        canvas = MaterializedLayer({key: DataNode(key, _Canvas(self.shape, self.dtype))})
        return HighLevelGraph({**self._graph.layers, key: canvas}, self._graph.dependencies)

    @dask.setter
    def dask(self, graph: HighLevelGraph) -> None:
        self._graph = graph

    def __dask_postcompute__(self) -> tuple[Any, tuple[()]]:
        if _own_layer(self) is None or self.ndim != 2:
            return super().__dask_postcompute__()
        return _assemble, ()


class _SourceLayer(MaterializedLayer):
    def __init__(self, key: str, blocks: Blocks) -> None:
        super().__init__({key: DataNode(key, blocks)})
        self.blocks = blocks


class _ViewLayer(MaterializedLayer):
    def __init__(self, tasks: Mapping[Any, Any], view: View, axes: tuple[int, ...]) -> None:
        super().__init__(tasks)
        self.view, self.axes = view, axes


def _own_layer(array: Any) -> _ViewLayer | None:
    layer = array.__dask_graph__().layers.get(array.name) if isinstance(array, da.Array) else None
    return layer if isinstance(layer, _ViewLayer) else None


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
        return _no_canvas, ()  # tasks in another process make blocks of their own


def _no_canvas() -> None:
    return None


class _Placement:
    """One block: which rows it holds and where it lies in the array."""

    def __init__(
        self, rows: Index, attribute: str | None, down: range, across: range, axes: tuple[int, ...]
    ) -> None:
        self.rows, self.attribute, self.axes = rows, attribute, axes
        self.down, self.across = down, across

    def block(self, blocks: Blocks, band: Any, canvas: _Canvas | None) -> np.ndarray:
        view = View(blocks, self.rows, self.across, self.attribute)
        with one_blas_thread():
            out = view.of_band(band, canvas and canvas.part(self.down, self.across))
        return out if len(self.axes) == 2 else out.reshape([out.shape[a] for a in self.axes])


def _band(blocks: Blocks, columns: Index) -> Any:
    with one_blas_thread():
        return blocks.band(columns)


def _assemble(results: list[Any]) -> np.ndarray:
    parts = list(flatten(results))
    canvas = parts[0].base
    shared = isinstance(canvas, np.ndarray) and all(part.base is canvas for part in parts)
    shape = sum(row[0].shape[0] for row in results), sum(part.shape[1] for part in results[0])
    return canvas if shared and canvas.shape == shape else np.block(results)
