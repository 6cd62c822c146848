"""S·Q·Sᵀ for a neighbour graph S and a dense Q, a panel of WIDTH columns at a time.

A panel fits the cache, so the rows that S picks from it come from there and not from memory.

SNF's matrices are symmetric, and only their lower halves are kept, in `lower[view]`: panel p holds
rows p·WIDTH onwards of its columns, from `panel_start(p)`. They are kept unnormalised too: entry
(i, j) of the normalised matrix is the stored one times `scales[view, i] + scales[view, j]`. The
samples are padded with zeros to whole panels.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from isn_dask.kernels.jit import kernel, summing_kernel

WIDTH = 32
_LANES = 8


def aligned_zeros(*shape: int) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load spans two."""
    size = int(np.prod(shape))
    raw = np.zeros(size + _LANES)
    return raw[-raw.ctypes.data % 64 // 8 :][:size].reshape(shape)


def _data(context: Any, builder: Any, signature: Any, args: Any, position: int) -> Any:
    return context.make_array(signature.args[position])(context, builder, args[position]).data


def _vector_at(builder: Any, data: Any, offset: Any, length: int) -> Any:
    vector = ir.VectorType(ir.DoubleType(), length)
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


def _lanes(order: list[int]) -> Any:
    return ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)


@intrinsic
def _weighted_row(
    _: Any, columns: Any, weights: Any, row: Any, panel: Any, out: Any, out_row: Any
) -> Any:
    """out[out_row] = weights[row] @ panel[columns[row]].

    Written as one vector, since the compiler would keep a loop's running sum in memory.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        picks, factors, source, target = (
            _data(context, builder, signature, args, position) for position in (0, 1, 3, 4)
        )
        shape = context.make_array(signature.args[0])(context, builder, args[0]).shape
        count = builder.extract_value(shape, 1)
        first, width = builder.mul(args[2], count), count.type(WIDTH)
        zeros = ir.Constant(ir.VectorType(ir.DoubleType(), WIDTH), None)
        total = cgutils.alloca_once_value(builder, zeros)
        with cgutils.for_range(builder, count) as loop:
            entry = builder.add(first, loop.index)
            pick = builder.sext(builder.load(builder.gep(picks, [entry])), count.type)
            values = builder.load(
                _vector_at(builder, source, builder.mul(pick, width), WIDTH), align=8
            )
            factor = builder.load(builder.gep(factors, [entry]))
            spread = builder.insert_element(zeros, factor, ir.IntType(32)(0))
            spread = builder.shuffle_vector(spread, zeros, _lanes([0] * WIDTH))
            term = builder.fmul(spread, values, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        place = _vector_at(builder, target, builder.mul(args[5], width), WIDTH)
        builder.store(builder.load(total), place, align=8)

    return types.void(columns, weights, types.intp, panel, out, types.intp), emit


@intrinsic
def _transpose_block(_: Any, source: Any, start: Any, target: Any, place: Any) -> Any:
    """Transpose an 8 × 8 block between two panels, given its flat position in each."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def block(position: int) -> list[Any]:
            data, corner = _data(context, builder, signature, args, position), args[position + 1]
            offsets = (builder.add(corner, corner.type(row * WIDTH)) for row in range(_LANES))
            return [_vector_at(builder, data, offset, _LANES) for offset in offsets]

        rows, half = [builder.load(row, align=8) for row in block(0)], _LANES // 2
        for _ in range(3):  # three perfect shuffles of eight rows transpose them
            rows = [
                builder.shuffle_vector(
                    rows[row],
                    rows[row + half],
                    _lanes([first + lane // 2 + lane % 2 * _LANES for lane in range(_LANES)]),
                )
                for row in range(half)
                for first in (0, half)
            ]
        for row, destination in zip(rows, block(2), strict=True):
            builder.store(row, destination, align=8)

    return types.void(source, types.intp, target, types.intp), emit


@kernel
def _transpose_tile(source: np.ndarray, source_row: int, target: np.ndarray, row: int) -> None:
    for a in range(0, WIDTH, _LANES):
        for b in range(0, WIDTH, _LANES):
            _transpose_block(source, (source_row + a) * WIDTH + b, target, (row + b) * WIDTH + a)


@kernel
def panel_start(panel: int, panels: int) -> int:
    """Where a panel's rows begin in `lower`."""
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
    views, panels = halfway.shape[:2]
    n, others = columns.shape[1], buffers[part]
    tiles, total = np.empty((views, WIDTH, WIDTH)), np.empty((WIDTH, WIDTH))
    for p in range(part, panels, parts):
        for t in range(panels):
            total[:] = 0.0
            for v in range(views):
                tile, stored = tiles[v], lower[v]
                first = panel_start(min(p, t), panels) + abs(p - t) * WIDTH
                if t < p:
                    _transpose_tile(stored, first, tile, 0)
                    stored, first = tile, 0
                _normalize_tile(stored[first:], scales[v], t, p, tile, total)
            for v in range(views):
                _subtract(total, tiles[v], others[v, t * WIDTH :])
        for v in range(views):
            picks, factors, panel, out = columns[v], weights[v], others[v], halfway[v, p]
            for i in range(n):
                _weighted_row(picks, factors, i, panel, out, i)


@kernel
def _normalize_tile(
    stored: np.ndarray, scales: np.ndarray, t: int, p: int, tile: np.ndarray, total: np.ndarray
) -> None:
    down, across = scales[t * WIDTH :], scales[p * WIDTH :]
    for a in range(WIDTH):
        for b in range(WIDTH):
            tile[a, b] = stored[a, b] * (down[a] + across[b])
    if t == p:
        for a in range(WIDTH):
            tile[a, a] = 0.5
    for a in range(WIDTH):
        for b in range(WIDTH):
            total[a, b] += tile[a, b]


@kernel
def _subtract(total: np.ndarray, own: np.ndarray, out: np.ndarray) -> None:
    for a in range(WIDTH):
        for b in range(WIDTH):
            out[a, b] = total[a, b] - own[a, b]


@summing_kernel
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
    views, panels = halfway.shape[:2]
    n, panel, across = columns.shape[1], buffers[part, 0], np.empty(WIDTH)
    for job in range(part, views * panels, parts):
        v, p = divmod(job, panels)
        picks, factors, own, top = columns[v], weights[v], sums[v, p], p * WIDTH
        for t in range(panels):
            _transpose_tile(halfway[v, t], top, panel, t * WIDTH)
        out = lower[v, panel_start(p, panels) :]
        across[:] = 0.0
        for i in range(n - top):
            _weighted_row(picks, factors, top + i, panel, out, i)
            if i < WIDTH:
                out[i, i] = 0.0
            total = 0.0
            for b in range(WIDTH):
                total += out[i, b]
                across[b] += out[i, b]
            own[top + i] = total
        for b in range(WIDTH):
            own[top + b] = across[b]


@summing_kernel
def relative_change(
    old: np.ndarray, old_scales: np.ndarray, new: np.ndarray, scales: np.ndarray, n: int
) -> float:
    """‖P − P_old‖/‖P_old‖ in the Frobenius norm, for one view's halves with zero diagonals."""
    panels, change, size = len(scales) // WIDTH, 0.0, 0.25 * n
    for p in range(panels):
        top, first = p * WIDTH, panel_start(p, panels)
        for i in range(n - top):
            copies = 1.0 if i < WIDTH else 2.0
            for b in range(WIDTH):
                was = old[first + i, b] * (old_scales[top + i] + old_scales[top + b])
                now = new[first + i, b] * (scales[top + i] + scales[top + b])
                change += copies * (now - was) ** 2
                size += copies * was**2
    return np.sqrt(change / size)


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
    n, size = len(columns), len(out)
    panel, product, tile = buffers[part, 0], buffers[part, 1], np.empty((WIDTH, WIDTH))
    for left in range(part * WIDTH, size, parts * WIDTH):
        panel[:] = 0.0
        for u in range(len(mix)):
            if mix[u] != 0:
                source, share = sources[u], mix[u]
                for i in range(n):
                    row = source[i, left:]
                    for b in range(WIDTH):
                        panel[i, b] += share * row[b]
        for i in range(n):
            _weighted_row(columns, weights, i, panel, product, i)
        for top in range(0, size, WIDTH):
            _transpose_tile(product, top, tile, 0)
            for a in range(WIDTH):
                row = out[left + a, top:]
                for b in range(WIDTH):
                    row[b] += tile[a, b]
