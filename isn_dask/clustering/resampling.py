"""Repeating a random step as Dask tasks, and tallying the partitions that come back."""

from collections.abc import Callable
from typing import Any

import dask
import numpy as np

from isn_dask.blocks.execute import compute
from isn_dask.blocks.resources import task_count
from isn_dask.blocks.threads import in_threads
from isn_dask.kernels import partitions

Step = Callable[[np.random.Generator], Any]


def repeat(step: Step, times: int, *, seed: int, seconds_each: float, label: str) -> list[Any]:
    """The results of `times` calls of `step(rng)`.

    Call i draws from its own stream (seed, i), so neither the scheduler nor the batching matters.
    `step` travels to a cluster once, with the data that it holds.
    """
    shared = dask.delayed(_Parcel(step), traverse=False)
    batches = np.array_split(np.arange(times), min(times, task_count(times * seconds_each)))
    tasks = [dask.delayed(_run)(shared, seed, int(batch[0]), len(batch)) for batch in batches]
    return [result for batch in compute(*tasks, label=label) for result in batch]


def connectivity(runs: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """For each pair, the share of the runs holding both that put them together; 0 if none does.

    `runs` has one row of codes a run, negative for a sample that it left out. `weights` are counts.
    """
    labels = np.ascontiguousarray(runs.T, dtype=np.int16)
    counts = np.ones(len(runs), np.float32) if weights is None else weights.astype(np.float32)
    out = np.empty((len(labels), len(labels)))
    in_threads(partitions.share_together, labels, counts, out, entries=out.size)
    return out


class _Parcel:
    """Keeps Dask from looking inside a step, which would copy its arrays into every task."""

    def __init__(self, step: Step) -> None:
        self.step = step


def _run(parcel: _Parcel, seed: int, first: int, count: int) -> list[Any]:
    return [parcel.step(np.random.default_rng([seed, i])) for i in range(first, first + count)]
