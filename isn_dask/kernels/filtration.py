"""Counting each sample's weights between thresholds, exactly.

Arithmetic, which vectorises, finds the one threshold that a weight is near; one comparison then
settles its bin. Even thresholds are themselves arithmetic. Others are looked up through a fine
grid, on which the same monotone formula places the weights and the thresholds.
"""

import numpy as np

from isn_dask.kernels.jit import kernel

_CELLS = 4096
_RUN = 1024  # weights whose bins are found before they are counted
_LANES = 4  # counters for each bin, so that equal neighbours do not wait for each other


def even_thresholds(low: float, high: float, count: int) -> np.ndarray:
    """`numpy.linspace` with a step so short in digits that its multiples are exact."""
    return low + _short((high - low) / (count - 1)) * np.arange(count)


def count_bins(values: np.ndarray, thresholds: np.ndarray, counts: np.ndarray) -> None:
    """Add 1 to `counts[q, b]` for each weight of row q that exceeds exactly b rising `thresholds`.

    NaN and 0 are no edges: they go to bin 0.
    """
    low, high, n = thresholds[0], thresholds[-1], len(thresholds)
    step = _short((high - low) / max(1, n - 1))
    is_even = step > 1e-9 * abs(low) + 1e-300 and (thresholds == low + step * np.arange(n)).all()
    before = np.empty(0, np.uint32)
    if not is_even:
        step = (high - low) / (_CELLS - 3) if 1e-300 < high - low < np.inf else 1.0
        cells = np.empty(n, np.uint32)
        _cells(thresholds, low, step, cells)
        before = np.searchsorted(cells, np.arange(_CELLS)).astype(np.uint32)
    _count(values, np.append(thresholds, np.inf), step, before, counts)


def _short(step: float) -> float:
    mantissa, exponent = np.frexp(step)
    return np.ldexp(np.round(mantissa * 2**30), exponent - 30)


@kernel
def _cells(values: np.ndarray, low: float, step: float, cells: np.ndarray) -> None:
    scale = 1.0 / step
    for e in range(len(values)):
        x = (values[e] - low) * scale + 1.5
        x = x if x > 0.0 else 0.0
        cells[e] = np.int32(x if x < _CELLS - 1.0 else _CELLS - 1.0)


@kernel
def _even_bins(values: np.ndarray, low: float, step: float, last: float, bins: np.ndarray) -> None:
    scale = 1.0 / step
    for e in range(len(values)):
        w = np.float64(values[e])
        x = float(w - low) * scale
        x = x if x > 0.0 else 0.0
        near = np.rint(x if x < last else last)
        near += 1.0 if w > low + near * step else 0.0
        bins[e] = np.int32(near if w != 0.0 else 0.0)


@kernel
def _uneven_bins(
    values: np.ndarray, thresholds: np.ndarray, before: np.ndarray, bins: np.ndarray
) -> None:
    """Turn the cells in `bins` into bins. Few cells hold a second threshold; the last is ∞."""
    for e in range(len(values)):
        b = np.uint64(before[bins[e]])
        b += np.uint64(values[e] > thresholds[b])
        while values[e] > thresholds[b]:
            b += np.uint64(1)
        bins[e] = b * np.uint64(values[e] != 0)


@kernel
def _count(
    values: np.ndarray, thresholds: np.ndarray, step: float, before: np.ndarray, counts: np.ndarray
) -> None:
    bins, lanes = np.empty(_RUN, np.uint32), np.empty((_LANES, len(thresholds)), np.int32)
    first, second, third, fourth = lanes[0], lanes[1], lanes[2], lanes[3]
    for q in range(len(values)):
        lanes[:] = 0
        for start in range(0, values.shape[1], _RUN):
            run = values[q, start : start + _RUN]
            if len(before):
                _cells(run, thresholds[0], step, bins)
                _uneven_bins(run, thresholds, before, bins)
            else:
                _even_bins(run, thresholds[0], step, len(thresholds) - 2.0, bins)
            for group in range(len(run) // _LANES):
                first[bins[_LANES * group]] += 1
                second[bins[_LANES * group + 1]] += 1
                third[bins[_LANES * group + 2]] += 1
                fourth[bins[_LANES * group + 3]] += 1
            for e in range(len(run) - len(run) % _LANES, len(run)):
                first[bins[e]] += 1
        for b in range(len(thresholds)):
            counts[q, b] += first[b] + second[b] + third[b] + fourth[b]
