"""What the engine needs to know of a way to compute weights."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Metric:
    """How one measure turns measurements into LIONESS weights.

    `source` and `target` are contiguous int32 positions among the prepared nodes, never empty and
    in any order. `samples` are int64 positions, in any order and possibly repeated.
    """

    name: str
    """A measure's own name only for complete single features; other uses add to it."""
    prepare: Callable[[Any], Any]
    """What `Measurements.read` gives for some nodes -> their statistics."""
    population: Callable[[Any, np.ndarray, np.ndarray], np.ndarray]
    """(statistics, source, target) -> the float64 edges on all samples."""
    weights: Callable[[Any, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray], None]
    """(statistics, source, target, population, samples, out) fills `out`, (samples, edges)."""
    statistics_bytes: float
    """The size of the statistics for each measurement."""
    cost: float
    """Rough seconds a weight on one core, which sets the size of tasks."""
    by_sample: bool = False
    """Whether half the samples cost half as much, so that blocks may split them."""
    gpu: Callable[[], "Metric"] | None = None
    """Makes the same metric for a GPU, on the worker that has one."""

    @property
    def token(self) -> str:
        """Equal for metrics that give equal weights."""
        return self.name
