"""The compile options that all CPU kernels share.

A cached kernel goes stale when a callee in another file changes, so each kernel file holds its own
callees. Dask supplies the parallelism: kernels release the GIL and never start threads.
"""

from collections.abc import Callable
from typing import Any

import numba

Kernel = Callable[..., Any]

_OPTIONS: dict[str, Any] = {"nogil": True, "cache": True, "error_model": "numpy"}


def kernel(function: Kernel) -> Kernel:
    """Compile with exact IEEE ordering, apart from fused multiply-adds."""
    return numba.njit(fastmath={"contract"}, **_OPTIONS)(function)


def summing_kernel(function: Kernel) -> Kernel:
    """Compile with freedom to reorder sums, which lets them vectorise. NaN keeps its meaning."""
    return numba.njit(fastmath={"contract", "reassoc"}, **_OPTIONS)(function)
