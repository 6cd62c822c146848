"""Metrics whose weights are `pearson.edge_weight` of two factors, on a CPU or a GPU."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from isn_dask.blocks.threads import in_threads
from isn_dask.estimation.metrics.record import Metric
from isn_dask.kernels import dot, pearson
from isn_dask.kernels.pearson import Formula


def of_formula(name: str, formula: Formula) -> Metric:
    """The Pearson networks of any method."""
    prepare = partial(pearson.prepare, formula=formula, run=in_threads)
    return _metric(name, prepare, pearson.weights, formula)


def pearson_lioness(n: int) -> Metric:
    """For n samples."""
    return of_formula("pearson", Formula.lioness(n))


def dot_lioness(n: int) -> Metric:
    """For any number of samples."""
    return _metric("dot", dot.prepare, pearson.factored_weights, None)


def _metric(
    name: str, prepare: Callable[[Any], Any], weights: Callable[..., None], formula: Formula | None
) -> Metric:
    steps = prepare, pearson.population, weights
    metric = Metric(name, *steps, statistics_bytes=24, cost=1e-9, by_sample=True, formula=formula)
    return replace(metric, gpu=partial(_on_gpu, metric))


def _on_gpu(metric: Metric) -> Metric:
    from isn_dask.kernels.gpu import device, factored

    return replace(
        metric,
        prepare=lambda values: device.upload(metric.prepare(values)),
        population=factored.population,
        weights=factored.weights,
    )
