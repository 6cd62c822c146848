"""From the user's options to an active Dask scheduler."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from numbers import Integral
from typing import TYPE_CHECKING, Any

import dask.config
import dask.threaded
from dask.utils import parse_bytes

from isn_dask.blocks.resources import LIBRARY_BYTES, machine_memory
from isn_dask.errors import InputError, ResourceError
from isn_dask.notes import counted, size_text
from isn_dask.runtime.gpus import choose_gpus

if TYPE_CHECKING:
    from distributed import Client


@contextmanager
def cluster(
    *,
    workers: int | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    scheduler_file: str | os.PathLike[str] | None = None,
    gpus: int | str | None = None,
    memory: int | str | None = None,
) -> Iterator[Client | None]:
    """Choose where everything inside a `with` block is computed.

    With no option that is this process's threads: nothing starts and no port opens. Workers that
    are started here listen on loopback only, require a TLS key made for this run, and stop when
    the block ends. A script that starts them needs an `if __name__ == "__main__":` guard.

    Args:
        workers: Start this many worker processes on this machine.
        threads: Threads of each local worker, or of this process when there are none. By default
            the cores are shared out.
        scheduler, scheduler_file: Join a running cluster by its address, or by the file that `dask
            scheduler` wrote. TLS comes from Dask's configuration (`distributed.comm.tls`). The
            cluster is left running.
        gpus: Start one worker for each GPU: `"all"`, or how many. Respects `CUDA_VISIBLE_DEVICES`.
        memory: The limit for the run on this machine, in bytes or as text (`"8GB"`). Local workers
            share what this process leaves. A joined cluster needs none, as its workers have their
            own limits; one given here caps each of them.

    Yields:
        The `distributed.Client`, or None for threads.

    >>> import isn_dask as isn
    >>> nets = isn.networks(isn.simulate.cohort(30, 10).tables["rna"])
    >>> with isn.cluster(threads=2):
    ...     isn.distances(nets).shape
    (30, 30)
    """
    _refuse_contradictions(workers, threads, scheduler, scheduler_file, gpus)
    workers, threads = _positive("workers", workers), _positive("threads", threads)
    limit = None if memory is None else _bytes(memory)
    gpu_ids = [] if gpus is None else choose_gpus(gpus)
    workers = workers or len(gpu_ids)

    settings: dict[str, Any] = {}
    if workers:
        _refuse_crowding(workers, limit or machine_memory())
    if limit is not None:
        settings["isn_dask.memory"] = (limit - LIBRARY_BYTES) // workers if workers else limit

    place: AbstractContextManager[Client | None]
    if scheduler is not None or scheduler_file is not None:
        from isn_dask.runtime.remote import join

        place = join(scheduler, scheduler_file)
    elif workers:
        from isn_dask.runtime.local import start

        place = start(workers, threads=threads, gpu_ids=gpu_ids)
    else:
        place = nullcontext()
        settings["scheduler"] = dask.threaded.get  # given by name, it would import distributed
        if threads:
            settings["num_workers"] = threads

    with dask.config.set(settings), place as client:
        yield client


def _refuse_contradictions(
    workers: object, threads: object, scheduler: object, scheduler_file: object, gpus: object
) -> None:
    places = {
        "--workers": workers,
        "--gpus": gpus,
        "--scheduler": scheduler,
        "--scheduler-file": scheduler_file,
    }
    given = [name for name, value in places.items() if value is not None]
    if len(given) > 1:
        raise InputError(f"{' and '.join(given)} each say where to run. Give only one of them.")
    if threads is not None and (scheduler is not None or scheduler_file is not None):
        raise InputError(
            f"--threads cannot be combined with {given[0]}: a running cluster's workers already "
            "have their threads. Set them there, with `dask worker --nthreads`."
        )


def _refuse_crowding(workers: int, memory: int) -> None:
    needed = (workers + 1) * LIBRARY_BYTES
    if needed >= memory:
        raise ResourceError(
            f"This process and {counted(workers, 'worker')} need {size_text(needed)} before any "
            f"work, but the memory limit is {size_text(memory)}. Start fewer workers, or none: "
            "threads share one process."
        )


def _positive(name: str, count: int | None) -> int | None:
    if count is None:
        return None
    if not isinstance(count, Integral) or count < 1:
        raise InputError(f"--{name} must be a whole number from 1 up, not {count!r}.")
    return int(count)


def _bytes(memory: int | str) -> int:
    try:
        limit = parse_bytes(memory)
    except (ValueError, OverflowError):
        limit = 0
    if limit < 1e6:
        raise InputError(f"--memory must be a size with its unit, such as 8GB, not {memory!r}.")
    return limit
