"""Worker processes on this machine."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import dask.config
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster, Security
from distributed.system import MEMORY_LIMIT

from isn_dask.blocks import shared
from isn_dask.errors import ResourceError
from isn_dask.runtime.gpus import nanny_for, visible_ids

LOOPBACK = "127.0.0.1"
GPU_WORKER_THREADS = 4  # enough to write some blocks while the card computes the next
QUIET = logging.CRITICAL  # a task's error is raised here, so workers need not print it too
# Ctrl-C reaches every process of the terminal. This one takes it, and then stops the workers.
IGNORE_CTRL_C = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\n"

SETTINGS: dict[str, Any] = {
    # Dask's HTTP ports cannot be closed and ask for no key, so they get nothing to serve.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # Nannies put these variables in this process too, which would leave one BLAS thread for the
    # fusion that runs here. The workers get theirs once they have started.
    "distributed.nanny.pre-spawn-environ": {},
    # Only the dashboard reads the profiler's samples.
    "distributed.worker.profile.enabled": False,
    shared.SETTING: True,
}
ONE_BLAS_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


@contextmanager
def start(
    workers: int, *, threads: int | None = None, gpu_ids: Sequence[str] = ()
) -> Iterator[Client]:
    """Run `workers` processes, on loopback and behind TLS. With `gpu_ids`, each sees one GPU."""
    if threads is None:
        threads = max(1, CPU_COUNT // workers)
        if gpu_ids:
            threads = min(max(threads, 2), GPU_WORKER_THREADS)

    with ExitStack() as stack:
        stack.enter_context(dask.config.set(SETTINGS))
        if "PYTHONHASHSEED" not in os.environ:  # the one variable that nannies always set here
            stack.callback(os.environ.pop, "PYTHONHASHSEED", None)
        try:
            running = stack.enter_context(_launch(workers, threads, gpu_ids))
        except RuntimeError as error:
            raise ResourceError(
                f"The local workers did not start ({error}). A script that starts workers must do "
                'so under `if __name__ == "__main__":`.'
            ) from error
        shared.register()
        options = {
            "serializers": shared.SERIALIZERS,
            "deserializers": [*shared.SERIALIZERS, "msgpack", "error"],
        }
        yield stack.enter_context(Client(running, direct_to_workers=True, **options))


def _launch(workers: int, threads: int, gpu_ids: Sequence[str]) -> LocalCluster:
    # Loopback is not enough on a shared node: whoever can talk to a Dask port can run code.
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=threads,
        worker_class=nanny_for(workers, gpu_ids or visible_ids()),
        host=LOOPBACK,
        dashboard_address=f"{LOOPBACK}:0",
        scheduler_kwargs={"dashboard": False},
        protocol="tls://",
        security=Security.temporary(),
        memory_limit=MEMORY_LIMIT // workers,
        env=ONE_BLAS_THREAD,
        preload=[IGNORE_CTRL_C, shared.__name__, *dask.config.get("distributed.worker.preload")],
        silence_logs=QUIET,
        serializers=shared.SERIALIZERS,
    )
