"""The records of an association measure, and of a way to compute weights."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from isn_dask.kernels.pearson import Formula
from isn_dask.kernels.variants import Variants


@dataclass(frozen=True)
class Metric:
    """How measurements become weights.

    `source` and `target` are contiguous int32 positions among the prepared nodes, never empty and
    in any order. `samples` are int64 positions, in any order and possibly repeated.
    """

    name: str
    """Equal for metrics that give equal weights. Fingerprints of stores depend on it."""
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
    formula: Formula | None = None
    """If all weights are gain·(e − shift), for the e of `kernels.pearson` with this formula."""
    gain: float = 1
    shift: float = 0


@dataclass(frozen=True)
class Measure:
    """A measure that is the product of two features' scores.

    Each function takes (features, samples) float64, with NaN at gaps.
    """

    scores: Callable[[np.ndarray], np.ndarray]
    """Rows whose products are the measure: 0 at gaps, and NaN where it is undefined."""
    factors: Callable[[np.ndarray], Any]
    """Makes something with `left_out(source, target, samples)`, for pairs with the same gaps."""
    variants: Callable[[np.ndarray], Variants | None]
    """The form that pools quickly, if these features have one."""
    pairs: Callable[["Measure", np.ndarray, bool], Any]
    """`pairs.Pairs`, or a quicker kind of it."""
    statistics_bytes: float
    """The peak size of scores and factors for each measurement."""
    pooled_bytes: float
    """And of scores and variants."""
    cost: float
    """Rough seconds for a pair and a sample."""
    is_correlation: bool = True
    """If not, each score is that of one value alone, whatever the other samples hold."""
    direct: Callable[[int], Metric] | None = None
    """A formula for the LIONESS weights of so many samples, for features with no gaps."""
    newcomers: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]] | None = None
    """(reference, new samples) -> the factors of `kernels.newcomers.weights`, if it has them."""
