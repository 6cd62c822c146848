"""Which device a task uses. Each worker decides for itself, so clusters may be mixed."""

import importlib
import threading
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, NamedTuple

from isn_dask.errors import ResourceError
from isn_dask.notes import log, size_text

DEVICES = ("auto", "cpu", "gpu")
NO_DEVICE = 100  # cudaErrorNoDevice

_checking = threading.Lock()


class Cards(NamedTuple):
    """The GPUs that this process sees. It uses the first."""

    number: int
    problem: str | None = None  # why it cannot
    is_fault: bool = True  # and whether a user would have expected it to
    room: int = 0  # bytes for all its tasks together; as many again are left for statistics


@cache
def visible() -> Cards:
    """Without starting CUDA on any of them."""
    advice = "the extra, [cuda12] or [cuda13], that matches the driver"
    try:
        import cupy
    except ImportError as error:
        absent = error.name == "cupy"
        cause = "is not installed" if absent else "cannot be imported"
        return Cards(0, f"CuPy {cause}; install {advice}", not absent)
    try:
        return Cards(cupy.cuda.runtime.getDeviceCount())
    except cupy.cuda.runtime.CUDARuntimeError as error:
        problem = f"CUDA shows no usable device ({error}); check CUDA_VISIBLE_DEVICES and {advice}"
        return Cards(0, problem, error.status != NO_DEVICE and cupy.cuda.runtime.driverGetVersion())


def checked() -> Cards:
    """Once the first card has given the same results as the CPU, or failed to."""
    with _checking:
        return _checked()


@cache
def _checked() -> Cards:
    if (cards := visible()).problem:
        return cards
    try:
        if wrong := gpu_module("check").wrong_results():
            return Cards(cards.number, f"the GPU computes wrong {', '.join(wrong)}")
        return Cards(cards.number, room=gpu_module("device").free_bytes() // 2)
    except Exception as error:  # from the driver, the compiler or a library that is missing
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        return Cards(cards.number, f"CUDA cannot run on the GPU ({cause})")


def gpu_problem(needs: float = 0) -> str | None:
    """Why this process cannot use a GPU for tasks that need so many bytes together, or None."""
    cards = checked()
    if cards.problem or needs <= cards.room:
        return cards.problem
    return (
        f"the GPU has {size_text(2 * cards.room)} free where {size_text(2 * needs)} are needed; "
        "use fewer threads and workers, or raise CUPY_GPU_MEMORY_LIMIT"
    )


def uses_gpu(device: str, needs: float = 0) -> bool:
    """Whether a task that asks for `device` runs on a GPU in this process. It never changes."""
    if device == "cpu":
        return False
    problem = gpu_problem(needs)
    if problem and device == "gpu":
        raise ResourceError(f"A GPU was asked for, but {problem}.")
    if problem and checked().is_fault:
        with _checking:
            _say_once(problem)
    return not problem


def device_name(device: str, needs: float = 0) -> str:
    """For results to report. A worker's log may be far away, so it says why a GPU went unused."""
    if uses_gpu(device, needs):
        return f"gpu ({gpu_module('device').name()})"
    return f"cpu ({gpu_problem(needs)})" if device != "cpu" and checked().is_fault else "cpu"


def one_stream(device: str) -> AbstractContextManager[Any]:
    """For a task that keeps arrays on a GPU: its steps run in order, beside other tasks."""
    return gpu_module("device").own_stream() if uses_gpu(device) else nullcontext()


def gpu_module(name: str) -> Any:
    """Of `kernels.gpu`, which need CuPy."""
    return importlib.import_module(f"isn_dask.kernels.gpu.{name}")


@cache
def _say_once(problem: str) -> None:
    log.warning("Using the CPU, since %s.", problem)
