"""Which device a task uses. Each worker decides for itself, so clusters may be mixed."""

from functools import cache

from isn_dask.errors import ResourceError

DEVICES = ("auto", "cpu", "gpu")


@cache
def gpu_problem() -> str | None:
    """Why this process cannot use a GPU, or None if it can."""
    try:
        import cupy
    except ImportError as error:
        cause = "is not installed" if error.name == "cupy" else "cannot be imported"
        return f"CuPy {cause}; install the [cuda12] or [cuda13] extra, to match the driver"
    try:
        return None if cupy.cuda.runtime.getDeviceCount() else "CUDA shows no device"
    except RuntimeError as error:
        return (
            f"CUDA shows no usable device ({error}); check the driver, CUDA_VISIBLE_DEVICES, and "
            "that the extra, [cuda12] or [cuda13], matches the driver"
        )


def gpu_count() -> int:
    """How many GPUs this process sees."""
    if gpu_problem():
        return 0
    import cupy

    return cupy.cuda.runtime.getDeviceCount()


def uses_gpu(device: str) -> bool:
    """Whether a task that asks for `device` runs on a GPU in this process."""
    if device == "gpu" and gpu_problem():
        raise ResourceError(f"A GPU was asked for, but {gpu_problem()}.")
    return device != "cpu" and not gpu_problem()
