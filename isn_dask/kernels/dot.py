"""LIONESS weights of the dot product, e = A + (N−1)·x_j·x_k with A = XᵀX.

That is Pearson's `edge_weight` with u = 0 and b = √(N−1)·x.
"""

from typing import Any, NamedTuple

import numpy as np

from isn_dask.kernels import pearson


class Statistics(NamedTuple):
    """Everything that the weights need from m features of N samples."""

    x: Any  # (m, N)
    u: Any  # (N, m)
    b: Any  # (N, m)


def prepare(values: np.ndarray) -> Statistics:
    """Statistics of the rows of `values`, (m, N) float64."""
    b = np.multiply(values.T, np.sqrt(values.shape[1] - 1), order="C")
    return Statistics(values, np.zeros(b.shape), b)


def population(statistics: Statistics, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The product of each pair over all samples."""
    return pearson.row_products(statistics.x, source, target)


def weights(statistics: Statistics, *pairs_and_output: np.ndarray) -> None:
    """As `pearson.weights`."""
    pearson.factored_weights(statistics.u, statistics.b, *pairs_and_output)
