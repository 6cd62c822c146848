"""Running graphs on whichever scheduler is active, with progress."""

import os
import sys
import threading
from collections.abc import Iterator, Set
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, Any

import dask
from dask.callbacks import Callback
from dask.system import CPU_COUNT
from dask.utils import parse_timedelta
from threadpoolctl import ThreadpoolController

from isn_dask._version import __version__
from isn_dask.errors import ResourceError
from isn_dask.notes import log

if TYPE_CHECKING:
    from distributed import Client

_show_progress = ContextVar("show_progress", default=False)


@contextmanager
def progress() -> Iterator[None]:
    """Draw progress bars for computations inside the block, on a terminal or in a notebook."""
    token = _show_progress.set(True)
    try:
        yield
    finally:
        _show_progress.reset(token)


def active_client() -> "Client | None":
    """The `distributed.Client` that Dask would use now, if any."""
    if "distributed" not in sys.modules:  # then there is none, and importing it takes a second
        return None
    owner = None
    with suppress(RuntimeError):  # in the event loop, where a local scheduler unpickles graphs
        owner = getattr(dask.base.get_scheduler(), "__self__", None)
    return owner if isinstance(owner, sys.modules["distributed"].Client) else None


def local_threads() -> int:
    """How many tasks Dask's threaded scheduler runs at once."""
    return dask.config.get("num_workers", None) or CPU_COUNT


def compute(*collections: Any, label: str = "Computing") -> tuple[Any, ...]:
    """`dask.compute`, with one BLAS thread a task, a check of the workers, and progress."""
    # As one collection, since Dask returns a mix of arrays and delayed values out of order.
    together = dask.delayed(tuple)(collections)
    client = active_client()
    if client is None:
        with one_blas_thread(), _bar(label) as bar, _following(bar):
            return together.compute()
    checked = check_workers(client)
    # An input in memory travels once, inside the graph, so that a lost worker loses nothing.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "2 GB"}):
        future = client.compute(together)
    try:
        return _result(client, future, label, checked)
    except BaseException:
        future.cancel()
        raise


def workers_of(client: "Client", timeout: str | None = None) -> list[dict[str, Any]]:
    """The scheduler's record of each worker, once there is one. `timeout` is a default."""
    seconds = parse_timedelta(dask.config.get("isn_dask.worker_timeout", timeout))
    while not (workers := client.scheduler_info(n_workers=-1)["workers"]):
        address = client.scheduler.address
        log.warning(f"Waiting for a worker to join {address}.")
        task = client.submit(int, pure=False)  # an adaptive cluster starts workers only for tasks
        try:
            task.result(seconds)
        except TimeoutError as error:
            task.cancel()
            raise ResourceError(
                f"The scheduler at {address} has no workers after {seconds:g} s. Start some with "
                f"`dask worker {address}`, or wait longer with DASK_ISN_DASK__WORKER_TIMEOUT=1h."
            ) from error
    return list(workers.values())


def check_workers(client: "Client", checked: Set[str] | None = None) -> Set[str]:
    """Refuse a cluster that lacks this package or runs another version of it.

    Returns the workers that have passed, which `checked` skips. A lost one is left to Dask.
    """

    def version() -> str | None:  # nested, so that it is sent by value
        try:
            import isn_dask
        except ImportError:
            return None
        return isn_dask.__version__

    if checked is None:
        check_version("The scheduler", client.run_on_scheduler(version))
        checked, found = set(), client.run(version, on_error="ignore")
    else:
        late = [address for address in client.nthreads() if address not in checked]
        found = client.run(version, workers=late, on_error="ignore") if late else {}
    for address, theirs in found.items():
        check_version(f"Worker {address}", theirs)
    return {*checked, *found}


def check_version(who: str, theirs: str | None, ours: str = __version__) -> None:
    if theirs != ours:
        has = f"runs isn_dask {theirs}" if theirs else "cannot import isn_dask"
        raise ResourceError(
            f"{who} {has}, but this program runs {ours}. "
            "Install the same version on the whole cluster."
        )


class _BlasLimit:
    """Holds BLAS to one thread while any task runs; the setting belongs to the whole process."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._limit = _blas("scipy.linalg" in sys.modules).limit(limits=1)
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._limit.restore_original_limits()


_BLAS_LIMIT = _BlasLimit()


def one_blas_thread() -> _BlasLimit:
    """Context for work whose parallelism comes from Dask."""
    return _BLAS_LIMIT


@cache
def _blas(with_scipy: bool) -> ThreadpoolController:
    # The search takes milliseconds, so repeat it only once SciPy has loaded its own BLAS.
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def _bar(label: str) -> Iterator[Any]:
    if not (_show_progress.get() and (sys.stderr.isatty() or "JPY_PARENT_PID" in os.environ)):
        yield None
        return
    from tqdm import tqdm

    with tqdm(desc=label, unit="task", leave=False, dynamic_ncols=True) as bar:
        yield bar


def _following(bar: Any) -> AbstractContextManager[Any]:
    """Has Dask's local schedulers move the bar."""
    if bar is None:
        return nullcontext()
    return Callback(
        start_state=lambda _, state: bar.reset(len(state["ready"]) + len(state["waiting"])),
        posttask=lambda *_: bar.update(),
    )


def _result(client: "Client", future: Any, label: str, checked: Set[str]) -> Any:
    from distributed import KilledWorker, wait

    try:
        with _bar(label) as bar:
            while True:
                with suppress(TimeoutError):
                    wait(future, timeout=0.25)
                done = future.done()
                with suppress(OSError):  # a lost scheduler fails the future
                    checked = check_workers(client, checked)
                    if bar is not None:
                        left = client.run_on_scheduler(_unfinished_tasks)
                        bar.total = max(bar.total or 1, left)
                        bar.n = bar.total - left
                        bar.refresh()
                if done:
                    return future.result()
    except KilledWorker as error:
        raise ResourceError(
            "Workers died repeatedly on one task, which usually means too little memory. "
            "Give them more, or set a lower memory limit so that blocks are smaller."
        ) from error


def _unfinished_tasks(dask_scheduler: Any) -> int:
    states = ("waiting", "queued", "processing", "no-worker")
    return sum(g.states[state] for g in dask_scheduler.task_groups.values() for state in states)
