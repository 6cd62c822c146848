"""The counterpart of `kernels.gram` for pieces that stay on the GPU."""

import os
from typing import Any

import cupy
import numpy as np

from isn_dask.kernels.gpu import bodies, device

BATCH = 4096  # columns summed in the piece's own precision


def centre(values: Any, scale: bool, noise: float) -> Any:
    """Centre, and perhaps scale, each column in place; returns which have a NaN."""
    (n, width), gappy = values.shape, cupy.empty(values.shape[1], bool)
    settings = np.bool_(scale), np.float64(noise)
    device.launch(bodies.centre, (width, 1, 1), values.ravel(), n, width, *settings, gappy)
    return gappy


def products(first: Any, second: Any = None) -> Any:
    """`first @ second.T` in float64.

    Batches of columns keep float32 sums short, and give a small result enough work to fill a card.
    """
    whole = first.shape[1] // BATCH * BATCH
    left = _batches(first, whole)
    right = left if second is None else _batches(second, whole)
    total = (left[1] @ right[1].T).astype(np.float64)
    if whole:
        total += (left[0] @ right[0].transpose(0, 2, 1)).sum(axis=0, dtype=np.float64)
    return total


def clear_gaps(values: Any) -> Any:
    """Turn NaN into 0, and count them in each row."""
    gaps = np.isnan(values)
    values[gaps] = 0
    return gaps.sum(axis=1)


def arrays() -> Any:
    """The library of the arrays that these kernels take."""
    return cupy


def _batches(values: Any, whole: int) -> tuple[Any, Any]:
    """The first `whole` columns as (batch, row, column), and the others."""
    if os.environ.get("CUPY_TF32", "0") != "0":  # float32 products would keep only three digits
        values = values.astype(np.float64)
    head = values[:, :whole].reshape(len(values), whole // BATCH, BATCH)
    return cupy.ascontiguousarray(head.transpose(1, 0, 2)), values[:, whole:]
