"""S·Q·Sᵀ for a neighbour graph S and a dense Q, a panel of WIDTH columns at a time.

A panel fits the cache, so the rows that S picks from it come from there and not from memory. Its
rows are handled as single vector values, since the compiler leaves such short loops scalar.

SNF's matrices are symmetric, and only their lower halves are kept, in `lower[view]`: panel p holds
rows p·WIDTH onwards of its columns, from `_panel_start(p)`. They are kept unnormalised too: entry
(i, j) of the normalised matrix is the stored one times `scales[view, i] + scales[view, j]`. The
samples are padded with zeros to whole panels.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from isn_dask.kernels.jit import kernel

WIDTH = 32
_LINE = 8  # values in a cache line


def aligned_zeros(*shape: int) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load spans two."""
    size = int(np.prod(shape))
    raw = np.zeros(size + _LINE)
    return raw[-raw.ctypes.data % 64 // 8 :][:size].reshape(shape)


# Vector values, which LLVM splits to suit the processor. Positions count a C-ordered array's
# values from its start, whatever its shape.

_intrinsic: Any = intrinsic  # callers do not pass the first parameter, which its type misses
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_INT = ir.IntType(32)


class _RowType(types.Type):
    pass


_ROW = _RowType("panel_row")
register_model(_RowType)(lambda manager, row: models.PrimitiveModel(manager, row, _VECTOR))


def _pointer(context: Any, builder: Any, kind: Any, array: Any, position: Any, to: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [position]), to.as_pointer())


def _lanes(order: list[int]) -> Any:
    return ir.Constant(ir.VectorType(_INT, len(order)), order)


@_intrinsic
def _load(_: Any, array: Any, position: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_pointer(context, builder, array, args[0], args[1], _VECTOR), align=8)

    return _ROW(array, types.intp), emit


@_intrinsic
def _store(_: Any, array: Any, position: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(
            args[2], _pointer(context, builder, array, args[0], args[1], _VECTOR), align=8
        )

    return types.void(array, types.intp, _ROW), emit


@_intrinsic
def _filled(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), args[0], _INT(0))
        return builder.shuffle_vector(first, first, _lanes([0] * WIDTH))

    return _ROW(types.float64), emit


def _arithmetic(instruction: str) -> Any:
    def operation(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return getattr(builder, instruction)(*args, flags=["contract"])

        return _ROW(_ROW, _ROW), emit

    return _intrinsic(operation)


_add, _subtract, _multiply = (_arithmetic(name) for name in ("fadd", "fsub", "fmul"))


@_intrinsic
def _sum(_: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = args[0]
        while (length := vector.type.count) > 1:
            halves = (range(length // 2), range(length // 2, length))
            vector = builder.fadd(
                *(builder.shuffle_vector(vector, vector, _lanes([*h])) for h in halves)
            )
        return builder.extract_element(vector, _INT(0))

    return types.float64(_ROW), emit


@_intrinsic
def _prefetch(_: Any, array: Any, position: Any) -> Any:
    """Ask for a cache line early. This is only a hint, so any position is safe."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _pointer(context, builder, array, args[0], args[1], ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, _INT(0), _INT(2), _INT(1)])

    return types.void(array, types.intp), emit


@_intrinsic
def _transpose_block(_: Any, source: Any, start: Any, target: Any, place: Any) -> Any:
    """Transpose an 8 × 8 block from one panel into another."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def block(kind: Any, array: Any, corner: Any) -> list[Any]:
            line = ir.VectorType(ir.DoubleType(), _LINE)
            starts = (builder.add(corner, corner.type(row * WIDTH)) for row in range(_LINE))
            return [_pointer(context, builder, kind, array, first, line) for first in starts]

        rows, half = [builder.load(row, align=8) for row in block(source, *args[:2])], _LINE // 2
        for _ in range(3):  # three perfect shuffles of eight rows transpose them
            rows = [
                builder.shuffle_vector(
                    rows[row],
                    rows[row + half],
                    _lanes([first + lane // 2 + lane % 2 * _LINE for lane in range(_LINE)]),
                )
                for row in range(half)
                for first in (0, half)
            ]
        for row, destination in zip(rows, block(target, *args[2:]), strict=True):
            builder.store(row, destination, align=8)

    return types.void(source, types.intp, target, types.intp), emit


@kernel
def _transpose_tile(
    source: np.ndarray, start: int, following: int, target: np.ndarray, place: int
) -> None:
    """Transpose WIDTH rows of a panel, while fetching the tile that is needed after them."""
    for a in range(0, WIDTH, _LINE):
        for b in range(0, WIDTH, _LINE):
            for line in range(_LINE):
                _prefetch(source, following + a * WIDTH + (b + line) * _LINE)
            _transpose_block(source, start + a * WIDTH + b, target, place + b * WIDTH + a)


@kernel
def _product(
    columns: np.ndarray, weights: np.ndarray, first: int, panel: np.ndarray, out: np.ndarray
) -> None:
    """out = S[first:]·panel."""
    for i in range(first, len(columns)):
        total = _filled(0.0)
        for e in range(columns.shape[1]):
            picked = _load(panel, columns[i, e] * WIDTH)
            total = _add(total, _multiply(_filled(weights[i, e]), picked))
        _store(out, (i - first) * WIDTH, total)


@kernel
def _panel_start(panel: int, panels: int) -> int:
    return WIDTH * (panel * panels - panel * (panel - 1) // 2)


@kernel
def spread_rows(
    lower: np.ndarray,
    scales: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    halfway: np.ndarray,
    buffers: np.ndarray,
    part: int,
    parts: int,
) -> None:
    """halfway[v] = S_v·(the sum of the other views' normalised matrices), as whole panels."""
    views, panels, size = halfway.shape[:3]
    others, height = buffers[part], lower.shape[1]
    for p in range(part, panels, parts):
        top, below = p * WIDTH, _panel_start(p, panels) - p * WIDTH
        for t in range(panels):
            for v in range(views if t < p else 0):  # above the diagonal, from the mirror image
                start = (v * height + _panel_start(t, panels) + top - t * WIDTH) * WIDTH
                following = start + (size - (t + 1) * WIDTH) * WIDTH
                _transpose_tile(lower, start, following, others, (v * size + t * WIDTH) * WIDTH)
            for i in range(t * WIDTH, (t + 1) * WIDTH):
                total = _filled(0.0)
                for v in range(views):
                    place, stored = (v * size + i) * WIDTH, (v * height + below + i) * WIDTH
                    row = _load(others, place) if t < p else _load(lower, stored)
                    scale = _add(_load(scales, v * size + top), _filled(scales[v, i]))
                    _store(others, place, _multiply(row, scale))
                    if t == p:
                        others[v, i, i - top] = 0.5
                    total = _add(total, _load(others, place))
                for v in range(views):
                    place = (v * size + i) * WIDTH
                    _store(others, place, _subtract(total, _load(others, place)))
        for v in range(views):
            _product(columns[v], weights[v], 0, others[v], halfway[v, p])


@kernel
def spread_columns(
    halfway: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    lower: np.ndarray,
    sums: np.ndarray,
    buffers: np.ndarray,
    part: int,
    parts: int,
) -> None:
    """lower[v] = halfway[v]·S_vᵀ with a zero diagonal; `sums[v, p]` is panel p's row sums."""
    views, panels, size = halfway.shape[:3]
    n, panel = columns.shape[1], buffers[part, 0]
    for job in range(part, views * panels, parts):
        v, p = divmod(job, panels)
        source, own, top = halfway[v], sums[v, p], p * WIDTH
        for t in range(panels):
            start = (t * size + top) * WIDTH
            _transpose_tile(source, start, start + size * WIDTH, panel, t * WIDTH * WIDTH)
        out = lower[v, _panel_start(p, panels) :]
        _product(columns[v], weights[v], top, panel, out)
        for i in range(WIDTH):
            out[i, i] = 0.0
        across = _filled(0.0)
        for i in range(n - top):
            row = _load(out, i * WIDTH)
            across, own[top + i] = _add(across, row), _sum(row)
        _store(own, top, across)


@kernel
def relative_change(
    old: np.ndarray, old_scales: np.ndarray, new: np.ndarray, scales: np.ndarray, n: int
) -> float:
    """‖P − P_old‖/‖P_old‖ in the Frobenius norm, for one view's halves with zero diagonals."""
    panels, change, size = len(scales) // WIDTH, _filled(0.0), _filled(0.0)
    for p in range(panels):
        top, below = p * WIDTH, _panel_start(p, panels) - p * WIDTH
        old_across, across = _load(old_scales, top), _load(scales, top)
        for i in range(top, n):
            place, copies = (below + i) * WIDTH, _filled(1.0 if i < top + WIDTH else 2.0)
            was = _multiply(_load(old, place), _add(old_across, _filled(old_scales[i])))
            step = _subtract(_multiply(_load(new, place), _add(across, _filled(scales[i]))), was)
            change = _add(change, _multiply(copies, _multiply(step, step)))
            size = _add(size, _multiply(copies, _multiply(was, was)))
    return np.sqrt(_sum(change) / (_sum(size) + 0.25 * n))


@kernel
def add_transposed_product(
    columns: np.ndarray,
    weights: np.ndarray,
    sources: np.ndarray,
    mix: np.ndarray,
    out: np.ndarray,
    buffers: np.ndarray,
    part: int,
    parts: int,
) -> None:
    """out += (S·A)ᵀ for A = Σ mix[u]·sources[u], all padded squares. Twice over, it is S·A·Sᵀ."""
    size, panel, product = len(out), buffers[part, 0], buffers[part, 1]
    for left in range(part * WIDTH, size, parts * WIDTH):
        for i in range(len(columns)):
            total = _filled(0.0)
            for u in range(len(mix)):
                if mix[u] != 0:
                    place = (u * size + i) * size + left
                    for line in range(0, WIDTH, _LINE):
                        _prefetch(sources, place + 8 * size + line)
                    total = _add(total, _multiply(_filled(mix[u]), _load(sources, place)))
            _store(panel, i * WIDTH, total)
        _product(columns, weights, 0, panel, product)
        for top in range(0, size, WIDTH):
            _transpose_tile(product, top * WIDTH, (top + WIDTH) * WIDTH, panel, 0)
            for a in range(WIDTH):
                place = (left + a) * size + top
                _store(out, place, _add(_load(out, place), _load(panel, a * WIDTH)))
