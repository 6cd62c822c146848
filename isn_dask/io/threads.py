"""Working on the parts of one stream in parallel."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from isn_dask.blocks.execute import local_threads

Part = TypeVar("Part")
Result = TypeVar("Result")

_MOST_THREADS = 8  # more only wait for the one that reads or writes


def map_ahead(work: Callable[[Part], Result], parts: Iterator[Part]) -> Iterator[Result]:
    """`map`, in order and only a few parts ahead, so that memory stays bounded."""
    threads = min(_MOST_THREADS, local_threads())
    with ThreadPoolExecutor(threads) as pool:
        ahead: deque[Future[Result]] = deque()
        while True:
            ahead.extend(pool.submit(work, p) for p in islice(parts, threads + 1 - len(ahead)))
            if not ahead:
                return
            yield ahead.popleft().result()
