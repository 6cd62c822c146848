"""Passes over sample × sample matrices. Each call does share `part` of `parts` of the rows."""

import numpy as np

from isn_dask.kernels.jit import kernel

TIE = 1e-9  # values this close, relatively, differ by rounding alone
_TILE = 32


@kernel
def gather(values: np.ndarray, order: np.ndarray, out: np.ndarray, part: int, parts: int) -> None:
    """out = values[order][:, order]."""
    n = len(order)
    for i in range(n * part // parts, n * (part + 1) // parts):
        source, target = values[order[i]], out[i]
        for j in range(n):
            target[j] = source[order[j]]


@kernel
def symmetrize(values: np.ndarray, part: int, parts: int) -> None:
    """Replace `values` by its mean with its transpose."""
    n = len(values)
    for top in range(part * _TILE, n, parts * _TILE):
        for left in range(top, n, _TILE):
            for i in range(top, min(top + _TILE, n)):
                for j in range(max(left, i + 1), min(left + _TILE, n)):
                    values[i, j] = values[j, i] = 0.5 * (values[i, j] + values[j, i])


@kernel
def _largest(row: np.ndarray, sign: float, skip: int, best: np.ndarray) -> None:
    """Fill `best` with the largest of sign·row apart from entry `skip`, as a min-heap."""
    count = len(best)
    best[:] = -np.inf
    least = -np.inf
    for j in range(len(row)):
        value = sign * row[j]
        if value > least and j != skip:
            slot, child = 0, 1
            while child < count:
                if child + 1 < count:
                    child += best[child + 1] < best[child]
                if best[child] >= value:
                    break
                best[slot] = best[child]
                slot, child = child, 2 * child + 1
            best[slot] = value
            least = best[0]


@kernel
def mean_nearest(distances: np.ndarray, count: int, out: np.ndarray, part: int, parts: int) -> None:
    """Each sample's mean distance to its `count` nearest others."""
    n, best = len(distances), np.empty(count)
    for i in range(n * part // parts, n * (part + 1) // parts):
        _largest(distances[i], -1.0, i, best)
        total = 0.0
        for value in best:
            total -= value
        out[i] = total / count


@kernel
def strongest(values: np.ndarray, with_self: bool, out: np.ndarray, part: int, parts: int) -> None:
    """The columns of each row's largest entries. On a tie self stays, then the later columns."""
    n, count = out.shape
    best, tied = np.empty(count), np.empty(values.shape[1], np.int64)
    for i in range(n * part // parts, n * (part + 1) // parts):
        row, skip = values[i], -1 if with_self else i
        _largest(row, 1.0, skip, best)
        low, high = best[0] - TIE * abs(best[0]), best[0] + TIE * abs(best[0])
        kept = ties = 0
        for j in range(len(row)):
            if row[j] >= low and j != skip:
                if row[j] > high:
                    out[i, kept] = j
                    kept += 1
                elif j != i:
                    tied[ties] = j
                    ties += 1
        if with_self and low <= row[i] <= high:
            tied[ties] = i
            ties += 1
        for slot in range(kept, count):
            out[i, slot] = tied[ties - count + slot]
