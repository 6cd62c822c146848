"""The compile options that all CPU kernels share.

A cached kernel goes stale when a callee in another file changes, so each kernel file holds its own
callees. Dask supplies the parallelism: kernels release the GIL and never start threads.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba

Kernel = Callable[..., Any]


def kernel(function: Kernel) -> Kernel:
    """Compile with exact IEEE ordering, apart from fused multiply-adds."""
    return _compiled(function, {"contract"})


def summing_kernel(function: Kernel) -> Kernel:
    """Compile with freedom to reorder sums, which lets them vectorise. NaN keeps its meaning."""
    return _compiled(function, {"contract", "reassoc"})


def _compiled(function: Kernel, fastmath: set[str]) -> Kernel:
    njit = partial(numba.njit, nogil=True, error_model="numpy", fastmath=fastmath)
    try:
        return njit(cache=True)(function)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written to
        return njit()(function)
