"""Moving a metric to the GPU."""

from dataclasses import replace
from typing import Any

import numpy as np


def factored_on_gpu(metric: Any) -> Any:
    """The GPU form of a metric that is `pearson.edge_weight` of its statistics' `u` and `b`.

    The first of its statistics holds the rows whose products are the population edges.
    """
    from isn_dask.kernels.gpu import device, factored

    def population(statistics: Any, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        return factored.row_products(statistics[0], source, target)

    return replace(
        metric,
        prepare=lambda values: device.upload(metric.prepare(values)),
        population=population,
        weights=factored.weights,
    )
