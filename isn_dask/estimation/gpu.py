"""Giving a metric its GPU form."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from isn_dask.estimation.metrics.record import Metric


def with_gpu(metric: Metric) -> Metric:
    """For a metric whose weights are `pearson.edge_weight` of its statistics' `u` and `b`.

    The first of its statistics must hold the rows whose products are the population edges.
    """
    return replace(metric, gpu=partial(_on_gpu, metric))


def _on_gpu(metric: Metric) -> Metric:
    from isn_dask.kernels.gpu import device, factored

    def population(statistics: Any, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        return factored.row_products(statistics[0], source, target)

    return replace(
        metric,
        prepare=lambda values: device.upload(metric.prepare(values)),
        population=population,
        weights=factored.weights,
    )
