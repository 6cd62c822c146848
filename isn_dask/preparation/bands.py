"""Going through a table in cache-sized bands of rows, whether it is in memory or lazy.

A function gets a float64 copy of each band, which it may overwrite.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from isn_dask.blocks.execute import compute, one_blas_thread
from isn_dask.blocks.resources import budget
from isn_dask.blocks.threads import in_bands

_BAND = 2**18  # values


def map_bands(function: Callable[..., Any], values: Any, width: int | None = None) -> Any:
    """`function(band, rows, columns)`, given slices of where it lies, for each chunk's bands.

    It returns the band's new values, or `width` numbers for each row. Lazy stays lazy.
    """

    def of_block(block: np.ndarray, block_info: Any = None) -> np.ndarray:
        (top, end), columns = (
            block_info[0]["array-location"] if block_info else [(0, n) for n in block.shape]
        )
        out = np.empty((len(block), width or block.shape[1]))

        def fill(rows: slice) -> None:
            band = np.array(block[rows], np.float64, order="C")
            place = slice(top + rows.start, min(top + rows.stop, end)), slice(*columns)
            with np.errstate(divide="ignore", invalid="ignore"):  # gaps and zeros are expected
                out[rows] = function(band, *place)

        with one_blas_thread():
            in_bands(fill, len(block), max(1, _BAND // max(1, block.shape[1])), entries=block.size)
        return out

    if isinstance(values, np.ndarray):
        return of_block(values)
    chunks = values.chunks[0], (width,) * values.numblocks[1] if width else values.chunks[1]
    return values.map_blocks(of_block, chunks=chunks, meta=np.empty((0, 0)))


def row_totals(
    function: Callable[..., Any], values: Any, *, sums: int, maxima: int = 0
) -> np.ndarray:
    """For each row, the `sums` and then the `maxima` that `function` finds in its parts."""
    width = sums + maxima
    parts = map_bands(function, values, width)
    parts = parts.reshape(len(parts), parts.shape[1] // width, width)
    totals = parts.sum(axis=1), parts.max(axis=1)
    if not isinstance(parts, np.ndarray):
        totals = compute(*totals, label="Preparing")
    return np.where(np.arange(width) < sums, *totals)


def row_statistics(function: Callable[..., Any], width: int, values: Any) -> np.ndarray:
    """The `width` vectors that `function(band)` finds in whole rows."""
    slabs = [values]
    if not isinstance(values, np.ndarray) and values.numblocks[1] > 1:
        # Joining chunks into rows holds them all, so a table beyond memory takes several passes.
        step = max(1, int(budget().spare() / (32 * values.shape[1])))
        slabs = [
            values[top : top + step].rechunk(("auto", -1)) for top in range(0, len(values), step)
        ]
    found = (
        row_totals(lambda band, *_: np.transpose(function(band)), s, sums=width) for s in slabs
    )
    return np.vstack([*found]).T
