"""What the machine takes for the bare work under a function, in seconds, on all of its cores."""

import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np

_MOST_BYTES = 2**30  # floors of more are scaled from this much


def best_time(work, budget=1.0, most=7, tidy=lambda: None):
    """The least time of up to `most` runs. Slow work is run twice, and very slow work once."""
    times = []
    while len(times) < most and (
        sum(times) < budget or (len(times) == 1 and times[0] < 5 * budget)
    ):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
        tidy()
    return min(times)


def _on_all_cores(work):
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(work, range(os.cpu_count())))


@cache
def memory(nbytes):
    """Filling a new array."""
    size = min(nbytes, _MOST_BYTES)

    def work():
        parts = np.array_split(np.empty(size // 4, np.float32), os.cpu_count())
        _on_all_cores(lambda i: parts[i].fill(1))

    return best_time(work) * nbytes / size


@cache
def reading(nbytes):
    """Reading an array that no cache holds, unless it is small."""
    size = min(nbytes, _MOST_BYTES)
    parts = np.array_split(np.ones(max(size // 4, os.cpu_count()), np.int32), os.cpu_count())
    return best_time(lambda: _on_all_cores(lambda i: parts[i].max())) * nbytes / size


@cache
def gram(rows, columns, dtype="float32"):
    """`A @ A.T`."""
    width = min(columns, max(4096, 2**25 // rows))
    a = np.ones((rows, width), dtype)
    return best_time(lambda: a @ a.T) * columns / width


@cache
def product(rows, inner, columns, dtype="float32"):
    """`A @ B`."""
    width = min(columns, max(4096, 2**24 // max(rows, inner)))
    a, b = np.ones((rows, inner), dtype), np.ones((inner, width), dtype)
    return best_time(lambda: a @ b) * columns / width


@cache
def files(nbytes):
    """Writing new plain files, and reading them into new memory. Neither waits for the disk."""
    block, each = bytes(2**20), nbytes // os.cpu_count()
    with tempfile.TemporaryDirectory() as root:

        def write(i):
            with Path(root, str(i)).open("wb") as file:
                for start in range(0, each, len(block)):
                    file.write(memoryview(block)[: each - start])

        writing = best_time(lambda: _on_all_cores(write), most=1)
        loading = best_time(
            lambda: _on_all_cores(lambda i: np.fromfile(Path(root, str(i)), np.uint8))
        )
    return writing, loading
