"""The definition of LIONESS, with nothing clever: drop each sample and start again."""

import numpy as np


def correlations(x):
    """Pearson's r of the columns in extended precision; NaN for a constant one."""
    z = x.astype(np.longdouble)
    for _ in range(2):
        z = z - z.mean(axis=0)
    z[:, (x == x[0]).all(axis=0)] = np.nan
    z /= np.sqrt((z * z).sum(axis=0))
    return z.T @ z


def leave_one_out(x, network=correlations):
    """(sample, edge) weights over all pairs of columns."""
    x = np.asarray(x)
    n, whole = len(x), network(x)
    pairs = np.triu_indices(len(whole), 1)
    rows = [n * whole - (n - 1) * network(np.delete(x, q, axis=0)) for q in range(n)]
    return np.array([row[pairs] for row in rows], dtype=np.float64)


def assert_accurate(actual, expected):
    """The promised accuracy for the type of `actual`, relative to max(1, |expected|)."""
    actual = np.asarray(actual)
    assert actual.shape == np.shape(expected)
    np.testing.assert_array_equal(np.isnan(actual), np.isnan(expected))
    error = np.abs(actual - expected) / np.maximum(1, np.abs(expected))
    assert np.nanmax(error, initial=0) <= (1e-6 if actual.dtype == np.float32 else 1e-9)
