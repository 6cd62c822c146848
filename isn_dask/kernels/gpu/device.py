"""Moving data to and from the GPU, and launching on it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import cupy
import cupyx
import numpy as np

THREADS = 256
SLAB_BYTES = 2**24

_own = threading.local()


def name() -> str:
    """The card that this process uses."""
    return cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())["name"].decode()


def free_bytes() -> int:
    """What is free on the card or in CuPy's pool, within CUPY_GPU_MEMORY_LIMIT."""
    pool = cupy.get_default_memory_pool()
    free = cupy.cuda.runtime.memGetInfo()[0] + pool.free_bytes()
    return min(free, pool.get_limit() - pool.used_bytes()) if pool.get_limit() else free


@contextmanager
def own_stream() -> Iterator[Any]:
    """This thread's stream, so that one task's copies overlap another's kernels and writes.

    It is drained on the way out, so whatever was made inside may be used from any thread.
    """
    if not hasattr(_own, "stream"):
        _own.stream = cupy.cuda.Stream()
    with _own.stream:
        try:
            yield _own.stream
        finally:
            _own.stream.synchronize()


def upload(statistics: Any) -> Any:
    """A named tuple of arrays, on the device."""
    with own_stream():
        return type(statistics)(*(cupy.asarray(array, order="C") for array in statistics))


def launch(kernel: Any, grid: tuple[int, int, int], *arguments: Any) -> None:
    """Run `grid[0]` threads for each of `grid[1]` × `grid[2]` blocks; Python ints go as int64."""
    typed = tuple(np.int64(a) if type(a) is int else a for a in arguments)
    kernel((-(-grid[0] // THREADS), grid[1], grid[2]), (THREADS, 1, 1), typed)


def fill_host(fill: Callable[[slice, Any], None], out: np.ndarray) -> None:
    """Fill a host array a slab of rows at a time: `fill(rows, slab)` writes on the device.

    Slabs come back through two pinned buffers, so the card makes one while the host takes the last.
    """
    n, width = out.shape
    height = max(1, min(n, SLAB_BYTES // (width * out.itemsize)))
    slab = cupy.empty((height, width), out.dtype)
    pinned = [cupyx.empty_pinned(slab.shape, out.dtype) for _ in range(1 + (n > height))]
    on_the_way = []
    for number, start in enumerate(range(0, n, height)):
        rows = slice(start, min(n, start + height))
        count = rows.stop - start
        fill(rows, slab[:count])
        landing = slab[:count].get(out=pinned[number % 2][:count], blocking=False)
        on_the_way.append((cupy.cuda.get_current_stream().record(), rows, landing))
        while len(on_the_way) > (rows.stop < n):
            arrived, place, values = on_the_way.pop(0)
            arrived.synchronize()
            out[place] = values
