"""Exact nearest neighbours among points of a few dozen coordinates."""

import numpy as np

from isn_dask.kernels.jit import kernel

AXES = 6  # summed in one sweep
_TILE = 256  # candidates whose coordinates stay in the cache while every point meets them


@kernel
def nearest(
    coordinates: np.ndarray, columns: np.ndarray, squares: np.ndarray, part: int, parts: int
) -> None:
    """Fill each point's row of `squares`, which starts infinite, with its least squared distances
    to others, ascending, and its row of `columns` with those others. Earlier ones win ties.

    `coordinates` is (a multiple of AXES, points). Each call does share `part` of `parts`.
    """
    (n, count), sums = columns.shape, np.empty(_TILE, np.float32)
    for start in range(0, n, _TILE):
        tile = coordinates[:, start : start + _TILE].copy()
        width = tile.shape[1]
        for i in range(n * part // parts, n * (part + 1) // parts):
            sums[:] = 0
            for axis in range(0, len(tile), AXES):
                a, b, c, d, e, f = coordinates[axis : axis + AXES, i]
                ta, tb, tc = tile[axis], tile[axis + 1], tile[axis + 2]
                td, te, tf = tile[axis + 3], tile[axis + 4], tile[axis + 5]
                for j in range(width):
                    first = (ta[j] - a) ** 2 + (tb[j] - b) ** 2 + (tc[j] - c) ** 2
                    sums[j] += first + (td[j] - d) ** 2 + (te[j] - e) ** 2 + (tf[j] - f) ** 2
            best, chosen = squares[i], columns[i]
            farthest = best[count - 1]
            for j in range(width):
                if sums[j] < farthest and start + j != i:
                    slot = count - 1
                    while slot and best[slot - 1] > sums[j]:
                        best[slot], chosen[slot] = best[slot - 1], chosen[slot - 1]
                        slot -= 1
                    best[slot], chosen[slot] = sums[j], start + j
                    farthest = best[count - 1]
