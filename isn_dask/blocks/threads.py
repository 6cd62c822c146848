"""Running a kernel over the rows of an array in memory, on all of this process's cores.

These loops share one array in memory and take milliseconds, so they are threads in the way that a
BLAS call is, not Dask tasks that a cluster could move elsewhere.
"""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from dask.system import CPU_COUNT

from isn_dask.blocks.execute import local_threads

_LEAST_WORK = 100_000  # matrix entries that repay waking one more thread

_others_wait = ContextVar("others_wait", default=False)


@contextmanager
def while_others_wait() -> Iterator[None]:
    """For a step of one task that the others wait for, leaving their cores free."""
    token = _others_wait.set(True)
    try:
        yield
    finally:
        _others_wait.reset(token)


def thread_count(entries: int) -> int:
    """How many threads suit a job that touches `entries` values."""
    # Off the main thread this is a Dask task, whose neighbours already fill the cores.
    alone = _others_wait.get() or threading.current_thread() is threading.main_thread()
    return max(1, min(local_threads() if alone else 1, entries // _LEAST_WORK))


def in_threads(function: Callable[..., None], *args: Any, entries: int) -> None:
    """Call `function(*args, part, parts)` for every part of a job that touches `entries` values."""
    parts = thread_count(entries)
    others = [_pool(os.getpid()).submit(function, *args, part, parts) for part in range(1, parts)]
    function(*args, 0, parts)
    for other in others:
        other.result()


def in_bands(function: Callable[[slice], None], length: int, size: int, *, entries: int) -> None:
    """Call `function(band)` for consecutive bands of `size`, which the threads take in turn."""

    def run(part: int, parts: int) -> None:
        for start in range(part * size, length, parts * size):
            function(slice(start, start + size))

    in_threads(run, entries=entries)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process id, since threads do not survive a fork."""
    return ThreadPoolExecutor(CPU_COUNT, thread_name_prefix="isn-dask-rows")
