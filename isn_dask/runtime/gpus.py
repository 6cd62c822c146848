"""Which GPUs get a worker."""

import asyncio
import os
from collections.abc import Sequence
from typing import Any

from isn_dask.blocks import devices
from isn_dask.errors import InputError, ResourceError
from isn_dask.notes import counted

CARDS, LIMIT = "CUDA_VISIBLE_DEVICES", "CUPY_GPU_MEMORY_LIMIT"


def choose_gpus(gpus: int | str) -> list[str]:
    """The `CUDA_VISIBLE_DEVICES` value of each worker, for `"all"` or a number of GPUs."""
    if gpus != "all" and not (str(gpus).isdecimal() and int(gpus) > 0):
        raise InputError(f"--gpus must be 'all' or a whole number from 1 up, not {gpus!r}.")
    if not (ids := visible_ids()):
        raise ResourceError(f"--gpus needs a GPU, but {devices.visible().problem}.")
    if gpus == "all":
        return ids
    if int(gpus) > len(ids):
        raise ResourceError(
            f"--gpus asks for {int(gpus)}, but this process sees {counted(len(ids), 'GPU')} "
            f"({', '.join(ids)}). Ask for 'all', or check CUDA_VISIBLE_DEVICES."
        )
    return ids[: int(gpus)]


def visible_ids() -> list[str]:
    """What a child process must call the GPUs that this process sees."""
    count, listed = devices.visible().number, os.environ.get(CARDS)
    if listed is None:
        return [str(index) for index in range(count)]
    # CUDA ignores everything from the first entry that names no device.
    return [entry.strip() for entry in listed.split(",")][:count]


def nanny_for(workers: int, ids: Sequence[str]) -> Any:
    """The `worker_class` of a `LocalCluster` whose workers take these GPUs in turn."""
    from distributed import Nanny

    spawning = asyncio.Lock()

    class GpuNanny(Nanny):
        async def instantiate(self) -> Any:
            turn = int(self.name) % len(ids)
            sharing = len(range(turn, workers, len(ids)))
            if sharing > 1 and LIMIT not in os.environ:
                self.env[LIMIT] = f"{max(1, 80 // sharing)}%"  # the rest is for their CUDA contexts
            # A worker imports the user's script, which may start CUDA, before Dask sets `env`. So
            # it must inherit its card, and this process shows that card until the worker exists.
            async with spawning:
                before = os.environ.get(CARDS)
                os.environ[CARDS] = self.env[CARDS] = ids[turn]
                starting = asyncio.ensure_future(super().instantiate())
                try:
                    while not (self.pid or starting.done()):
                        await asyncio.sleep(0.005)
                finally:
                    os.environ.pop(CARDS) if before is None else os.environ.update({CARDS: before})
            return await starting

    return GpuNanny if ids else Nanny
