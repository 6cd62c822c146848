"""Small cohorts and count matrices with known groups."""

import numpy as np
import pandas as pd
from scipy import sparse

SIGNAL = 12  # the first features of each view carry the groups


def cohort(n=120, widths=(40, 30), k=3, shift=2.0, seed=0):
    """Views in which each group raises its own share of the first features, and the groups."""
    rng = np.random.default_rng(seed)
    ids, groups = [f"p{i:04}" for i in range(n)], rng.permutation(n) % k
    views = {}
    for name, width in zip(("rna", "protein"), widths, strict=False):
        values = rng.standard_normal((n, width))
        values[:, :SIGNAL] += shift * (groups[:, None] == np.arange(SIGNAL) % k)
        views[name] = pd.DataFrame(5 + values, ids, [f"{name}{j}" for j in range(width)])
    return views, pd.Series(np.array(list("ABCDEFG"))[groups], ids)


def is_signal(features):
    """Which (view, feature) pairs of `cohort` carry the groups."""
    return np.array([int(feature.removeprefix(view)) < SIGNAL for view, feature in features])


def counts(n, genes, k=4, depth=0.5, seed=0):
    """Sparse Poisson counts in which each type raises a tenth of the genes, and the types."""
    rng = np.random.default_rng(seed)
    rates = rng.gamma(1.0, depth, genes) * np.where(rng.random((k, genes)) < 0.1, 8, 1)
    types = rng.integers(k, size=n)
    parts = [
        sparse.csr_array(
            rng.poisson(rates[own] * rng.uniform(0.7, 1.3, (len(own), 1))).astype(np.float32)
        )
        for own in np.array_split(types, -(-n // 2_000))
    ]
    return sparse.vstack(parts, format="csr"), types
