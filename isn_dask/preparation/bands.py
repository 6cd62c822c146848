"""One way to go through a table, whether it is in memory or lazy."""

from collections.abc import Callable
from typing import Any

import numpy as np

from isn_dask.blocks.execute import compute
from isn_dask.blocks.threads import in_bands

_BAND = 2**18  # values, so that a function's temporary arrays stay in the cache


def map_rows(function: Callable[..., Any], width: int, values: Any, *beside: np.ndarray) -> Any:
    """`function` of bands of whole rows, which gives `width` numbers for each. Lazy stays lazy.

    It gets a float64 copy that it may overwrite, and the same rows of the matrices `beside`.
    """

    def of_block(block: np.ndarray, *others: np.ndarray) -> np.ndarray:
        out = np.empty((len(block), width))

        def fill(rows: slice) -> None:
            band = np.array(block[rows], np.float64, order="C")
            with np.errstate(divide="ignore", invalid="ignore"):  # gaps and zeros are expected
                out[rows] = function(band, *(other[rows] for other in others))

        in_bands(fill, len(block), max(1, _BAND // max(1, block.shape[1])), entries=block.size)
        return out

    if isinstance(values, np.ndarray):
        return of_block(values, *beside)
    import dask.array as da

    if values.numblocks[1] > 1:
        values = values.rechunk(("auto", -1))
    others = (da.from_array(other, (values.chunks[0], -1)) for other in beside)
    chunks = values.chunks[0], (width,)
    return da.map_blocks(of_block, values, *others, chunks=chunks, meta=np.empty((0, 0)))


def row_statistics(function: Callable[..., Any], width: int, values: Any) -> np.ndarray:
    """Computed (width, rows) statistics, from a `function` that returns `width` vectors."""
    found = map_rows(lambda band: np.transpose(function(band)), width, values)
    return (found if isinstance(found, np.ndarray) else compute(found, label="Preparing")[0]).T
