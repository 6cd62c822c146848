"""Simulated cohorts whose answer is known: single clouds, and clear groups."""

import numpy as np
import pandas as pd

GAUSSIAN = ("independent", "one factor")
SKEWED = ("lognormal", "exponential", "one skewed factor", "five skewed factors")
HEAVY = ("t features", "t factors", "multivariate t")


def labelled(values):
    ids = [f"P{i:05}" for i in range(len(values))]
    return pd.DataFrame(values, ids, [f"G{j}" for j in range(values.shape[1])])


def cloud(kind, rng, n=120, p=400, n_views=1):
    """Views of one cloud, with shared factors. `kind` may be tables whose covariance to take."""
    normal = rng.standard_normal
    if not isinstance(kind, str):
        mixes = normal((n, len(kind[0]))) / np.sqrt(len(kind[0]))
        return [labelled(x.mean(axis=0) + mixes @ (x - x.mean(axis=0))) for x in kind]
    factors = {
        "one factor": 2.5 * normal((n, 1)),
        "lognormal": normal((n, 5)),
        "multivariate t": normal((n, 5)),
        "one skewed factor": 2.5 * rng.exponential(size=(n, 1)),
        "five skewed factors": rng.exponential(size=(n, 5)),
        "t factors": rng.standard_t(3, (n, 5)),
    }.get(kind, np.zeros((n, 1)))
    radii = np.sqrt(3 / rng.chisquare(3, (n, 1))) if kind == "multivariate t" else 1
    noise = {
        "exponential": lambda shape: rng.exponential(size=shape),
        "t features": lambda shape: rng.standard_t(3, shape),
    }.get(kind, normal)
    centred = factors - factors.mean(axis=0)
    views = [
        radii * (0.4 * centred @ normal((factors.shape[1], p)) + noise((n, p)))
        for _ in range(n_views)
    ]
    return [labelled(np.exp(x / 2) if kind == "lognormal" else x) for x in views]


def groups(rng, n=120, p=300, k=3, apart=0.5, n_views=1):
    """Views on a log scale with `k` groups that differ in level, and the groups."""
    truth = rng.permutation(n) % k
    views = [
        labelled(
            rng.uniform(6, 12, p)
            + apart * rng.standard_normal((k, p))[truth]
            + rng.standard_normal((n, p))
        )
        for _ in range(n_views)
    ]
    return views, pd.Series(truth, views[0].index)
