"""Which GPUs get a worker."""

import os

from isn_dask.blocks import devices
from isn_dask.errors import InputError, ResourceError
from isn_dask.notes import counted


def choose_gpus(gpus: int | str) -> list[str]:
    """The `CUDA_VISIBLE_DEVICES` value of each worker, for `"all"` or a number of GPUs."""
    if gpus != "all" and not (str(gpus).isdecimal() and int(gpus) > 0):
        raise InputError(f"--gpus must be 'all' or a whole number from 1 up, not {gpus!r}.")
    if problem := devices.gpu_problem():
        raise ResourceError(f"--gpus needs a GPU, but {problem}.")
    ids = visible_ids(devices.gpu_count())
    if gpus == "all":
        return ids
    if int(gpus) > len(ids):
        raise ResourceError(
            f"--gpus asks for {int(gpus)}, but this process sees {counted(len(ids), 'GPU')} "
            f"({', '.join(ids)}). Ask for 'all', or check CUDA_VISIBLE_DEVICES."
        )
    return ids[: int(gpus)]


def visible_ids(count: int) -> list[str]:
    """What a child process must call the `count` GPUs that this process sees."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None:
        return [str(index) for index in range(count)]
    # CUDA ignores everything from the first entry that names no device.
    return [entry.strip() for entry in listed.split(",")][:count]
