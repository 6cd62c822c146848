"""The built-in association measures. A new one is a new record in `MEASURES`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from isn_dask.blocks.threads import in_threads
from isn_dask.estimation.gpu import with_gpu
from isn_dask.estimation.metrics.record import Metric
from isn_dask.kernels import dot, newcomers, pearson, ranks, scores
from isn_dask.kernels.variants import Variants


@dataclass(frozen=True)
class Measure:
    """A measure that is the product of two features' scores.

    Each function takes (features, samples) float64, with NaN at gaps.
    """

    name: str
    scores: Callable[[np.ndarray], np.ndarray]
    """Rows whose products are the measure: 0 at gaps, and NaN where it is undefined."""
    factors: Callable[[np.ndarray], Any]
    """Makes something with `left_out(source, target, samples)`, for pairs with the same gaps."""
    variants: Callable[[np.ndarray], Variants | None]
    """The form that pools quickly, if these features have one."""
    statistics_bytes: float
    """The peak size of scores and factors for each measurement."""
    pooled_bytes: float
    """And of scores and variants."""
    cost: float
    """Rough seconds for a pair and a sample."""
    is_correlation: bool = True
    """If not, each score is that of one value alone, whatever the other samples hold."""
    direct: Metric | None = None
    """A formula for the weights themselves, for features with no gaps."""
    newcomers: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]] | None = None
    """(reference, new samples) -> the factors of `kernels.newcomers.weights`, if it has them."""


MEASURES = {
    measure.name: measure
    for measure in [
        Measure(
            "pearson",
            scores.pearson,
            scores.pearson_variants,
            scores.pearson_variants,
            statistics_bytes=44,
            pooled_bytes=104,
            cost=2e-9,
            direct=with_gpu(
                Metric(
                    "pearson",
                    partial(pearson.prepare, run=in_threads),
                    pearson.population,
                    pearson.weights,
                    statistics_bytes=24,
                    cost=1e-9,
                    by_sample=True,
                )
            ),
            newcomers=newcomers.pearson_factors,
        ),
        Measure(
            "spearman",
            ranks.scores,
            ranks.factors,
            scores.rank_variants,
            statistics_bytes=44,
            pooled_bytes=192,
            cost=6e-9,
        ),
        Measure(
            "bicor",
            scores.biweight,
            scores.biweight_variants,
            scores.biweight_variants,
            statistics_bytes=108,
            pooled_bytes=200,
            cost=5e-9,
        ),
        Measure(
            "dot",
            scores.dot,
            scores.dot_variants,
            scores.dot_variants,
            statistics_bytes=28,
            pooled_bytes=72,
            cost=2e-9,
            is_correlation=False,
            direct=with_gpu(
                Metric(
                    "dot",
                    dot.prepare,
                    dot.population,
                    dot.weights,
                    statistics_bytes=24,
                    cost=1e-9,
                    by_sample=True,
                )
            ),
            newcomers=newcomers.dot_factors,
        ),
    ]
}
