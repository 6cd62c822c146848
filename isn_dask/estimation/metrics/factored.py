"""Metrics whose weights are `pearson.edge_weight` of two factors, on a CPU or a GPU."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from isn_dask.blocks.threads import in_threads
from isn_dask.estimation.metrics.nodes import tiles
from isn_dask.estimation.metrics.record import Metric
from isn_dask.kernels import pearson
from isn_dask.kernels.pearson import Formula


def of_formula(name: str, formula: Formula) -> Metric:
    """The Pearson networks of any method."""
    return _metric(name, partial(pearson.prepare, formula=formula, run=in_threads), formula)


def pearson_lioness(n: int) -> Metric:
    """For n samples."""
    return of_formula("pearson", Formula.lioness(n))


def dot_lioness(n: int) -> Metric:
    """For any number of samples."""
    return _metric("dot", pearson.prepare_dot, None)


def z_scores(metric: Metric, terms: np.ndarray) -> Metric:
    """`pearson.z_score` of its float64 weights, with a row of `terms` for each sample."""
    gpu = metric.gpu and partial(_z_scores_on_gpu, metric.gpu, terms)
    weights = partial(_z_scores, metric.weights, terms, 2**18)
    return replace(metric, weights=weights, gpu=gpu, formula=None, cost=2 * metric.cost)


def _z_scores_on_gpu(on_gpu: Callable[[], Metric], terms: np.ndarray) -> Metric:
    metric = on_gpu()
    return replace(metric, weights=partial(_z_scores, metric.weights, terms, 2**22))


def _z_scores(
    weights: Callable[..., None], terms: np.ndarray, size: int, statistics: Any, *given: Any
) -> None:
    *edges, samples, out = given
    terms = np.asarray(terms[samples], like=out)
    for tile in tiles(out.shape[1], len(samples), size):
        raw = np.empty(out[:, tile].shape, like=out)
        weights(statistics, *(array[tile] for array in edges), samples, raw)
        pearson.z_scores(raw, terms, out[:, tile])


def _metric(name: str, prepare: Callable[[Any], Any], formula: Formula | None) -> Metric:
    steps = prepare, pearson.population, pearson.weights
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
