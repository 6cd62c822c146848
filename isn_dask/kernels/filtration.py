"""Counting each sample's weights between thresholds.

A weight's cell in a fine even grid is arithmetic, and so vectorises. The same monotone arithmetic
places the thresholds, so only those in the weight's own cell need comparing, and counts are exact.
"""

import numpy as np

from isn_dask.kernels.jit import kernel

_CELLS = 4096
_RUN = 1024  # weights whose cells are found before they are counted
_LANES = 4  # counters for each bin, so that equal neighbours do not wait for each other


def count_bins(values: np.ndarray, thresholds: np.ndarray, counts: np.ndarray) -> None:
    """Add 1 to `counts[q, b]` for each weight of row q that exceeds exactly b rising `thresholds`.

    NaN and 0 are no edges: they go to bin 0.
    """
    low, span = thresholds[0], thresholds[-1] - thresholds[0]
    scale = (_CELLS - 3) / span if 1e-300 < span < np.inf else 1.0
    cells = np.empty(len(thresholds), np.int32)
    _cells(thresholds, low, scale, cells)
    before = np.searchsorted(cells, np.arange(_CELLS + 1)).astype(np.uint32)
    crowded = bool(np.diff(before).max() > 1)
    _count(values, np.append(thresholds, np.inf), low, scale, before, crowded, counts)


@kernel
def _cells(values: np.ndarray, low: float, scale: float, cells: np.ndarray) -> int:
    """Returns how many values are 0."""
    zeros = 0
    for e in range(len(values)):
        x = (values[e] - low) * scale + 1.5
        x = x if x > 0.0 else 0.0
        cells[e] = np.int32(x if x < _CELLS - 1.0 else _CELLS - 1.0)
        zeros += values[e] == 0
    return zeros


@kernel
def _count(
    values: np.ndarray,
    thresholds: np.ndarray,
    low: float,
    scale: float,
    before: np.ndarray,
    crowded: bool,
    counts: np.ndarray,
) -> None:
    cells, lanes = np.empty(_RUN, np.int32), np.empty((len(thresholds), _LANES), np.int32)
    of_zero = np.searchsorted(thresholds, 0.0)
    for q in range(len(values)):
        lanes[:] = 0
        zeros = 0
        for start in range(0, values.shape[1], _RUN):
            run = values[q, start : start + _RUN]
            zeros += _cells(run, low, scale, cells)
            if crowded:
                for e in range(len(run)):
                    b, last = np.int64(before[cells[e]]), np.int64(before[cells[e] + 1])
                    while b < last:
                        middle = (b + last) // 2
                        b, last = (middle + 1, last) if run[e] > thresholds[middle] else (b, middle)
                    lanes[b, 0] += 1
            else:
                for i in range(np.uint64(len(run))):
                    near = np.uint64(before[np.uint32(cells[i])])
                    lanes[near + np.uint64(run[i] > thresholds[near]), i % np.uint64(_LANES)] += 1
        for b in range(len(thresholds)):
            for lane in range(_LANES):
                counts[q, b] += lanes[b, lane]
        counts[q, of_zero] -= zeros
        counts[q, 0] += zeros
