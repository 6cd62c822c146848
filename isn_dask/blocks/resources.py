"""How much memory and how many threads a run may use, and how finely to cut its work."""

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import dask
import psutil
from dask.utils import parse_bytes

from isn_dask.blocks.execute import active_client, local_threads, workers_of
from isn_dask.errors import InputError, ResourceError
from isn_dask.notes import counted, size_text

LIBRARY_BYTES = 350_000_000  # Python, NumPy, numba, Dask and xarray, before any data


@dataclass(frozen=True)
class Budget:
    """What one process has: the tightest worker of a cluster, or this one."""

    memory: int
    threads: int

    def spare(self, held: float = 0) -> float:
        """What is left for tasks once the libraries and `held` bytes are in."""
        return self.memory - LIBRARY_BYTES - held

    def refuse(self, what: str, needed: float) -> ResourceError:
        """The error for work that needs `needed` bytes in all."""
        return ResourceError(
            f"{what} needs at least {size_text(needed)} with {counted(self.threads, 'thread')}, "
            f"but the memory limit is {size_text(self.memory)} a process. Raise the limit "
            "(--memory) or use fewer threads and workers; a large table takes no memory once "
            "`isn-dask import` has made it a store."
        )


def budget(memory: int | str | None = None) -> Budget:
    """The limit given, else the Dask setting `isn_dask.memory`, else what the machines have."""
    memory = dask.config.get("isn_dask.memory", None) if memory is None else memory
    try:
        limit = None if memory is None else parse_bytes(memory)
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"Cannot read {memory!r} as an amount of memory; try '8GB'.") from error
    client = active_client()
    workers = workers_of(client) if client else ()
    # Dask starts to spill at 70% of a worker's limit and pauses it at 80%.
    choices = [
        Budget(int(0.7 * (w["memory_limit"] or machine_memory())), w["nthreads"]) for w in workers
    ] or [Budget(int(0.8 * machine_memory()), local_threads())]
    tightest = min(choices, key=lambda choice: choice.spare() / choice.threads)
    if limit is None:
        return tightest
    return Budget(min(limit, tightest.memory) if workers else limit, tightest.threads)


def client_memory() -> int:
    """What the calling process may hold once the workers have done their part."""
    if dask.config.get("isn_dask.memory", None) is None:
        return machine_memory()
    workers = workers_of(client) if (client := active_client()) else ()
    each = parse_bytes(dask.config.get("isn_dask.memory"))
    return min(machine_memory(), each * len(workers) + LIBRARY_BYTES if workers else each)


def task_count(seconds: float) -> int:
    """How many tasks suit work that takes one core this long.

    Both their number and their length grow with the square root, so small jobs pay little overhead
    and large ones leave the scheduler time for hundreds of workers. Tasks stop growing at a few
    seconds, which is then all that a lost worker costs.
    """
    if seconds < 0.002:
        return 1
    return 2 * math.ceil(max(12 * math.sqrt(seconds), min(seconds / 10, 25_000)))


@cache
def machine_memory(root: Path = Path("/")) -> int:
    """Physical memory, or less inside a container or a Slurm job.

    Dask's own reader sees only the top cgroup, and Slurm sets a job's limit further down.
    """
    limits = [psutil.virtual_memory().total]
    groups = root / "proc/self/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controller, group = line.split(":", 2)
        name = {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller)
        for folder in (Path(group), *Path(group).parents) if name else ():
            with suppress(OSError, ValueError):  # no such limit, or "max"
                path = root / f"sys/fs/cgroup/{controller}{folder}/{name}"
                limits.append(int(path.read_text()))
    return min(limits)
