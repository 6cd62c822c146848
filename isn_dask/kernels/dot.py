"""LIONESS weights of the dot product, e = A + (N−1)·x_j·x_k with A = XᵀX.

That is Pearson's `edge_weight` with u = 0 and b = √(N−1)·x.
"""

from typing import Any, NamedTuple

import numpy as np


class Statistics(NamedTuple):
    """Everything that the weights need from m features of N samples."""

    x: Any  # (m, N)
    u: Any  # (N, m)
    b: Any  # (N, m)
    terms: Any


def prepare(values: np.ndarray) -> Statistics:
    """Statistics of the rows of `values`, (m, N) float64."""
    b = np.multiply(values.T, np.sqrt(values.shape[1] - 1), order="C")
    return Statistics(values, np.zeros(b.shape), b, np.ones((len(b), 3)))
