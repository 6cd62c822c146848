"""The closed forms for left-out patients, against fitting again without each one."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from isn_dask.classifier import rules


def cohort(n, p):
    rng = np.random.default_rng(0)
    targets = np.eye(3)[np.arange(n) % 3]
    return rng.normal(size=(n, p)) + targets @ rng.normal(size=(3, p)), targets - targets.mean(0)


@pytest.mark.parametrize("p", [5, 40])
def test_values_are_scored_by_ridge_regression(p, monkeypatch):
    monkeypatch.setattr(rules, "_PENALTIES", np.ones(1))
    (z, targets), factors = cohort(14, p), np.linspace(1, 2, p)
    rule, left_out = rules.on_values(z, np.arange(p), factors, targets)
    x = z * factors
    ridge = Ridge(14 * x.var(axis=0).sum() / min(13, p))
    np.testing.assert_allclose(rule.scores(z), ridge.fit(x, targets).predict(x), atol=1e-9)
    for i, others in enumerate(~np.eye(14, dtype=bool)):
        expected = ridge.fit(x[others], targets[others]).predict(x[[i]])[0]
        np.testing.assert_allclose(left_out[i], expected - targets[others].mean(0), atol=1e-9)


@pytest.mark.parametrize("dense", [True, False])
def test_edges_are_weighed_by_their_covariance_with_the_targets(dense):
    z, targets = cohort(14, 6)
    pairs = np.array(np.triu_indices(6, 1))[:, :: 1 if dense else 2]
    rule, left_out = rules.on_edges(z, np.arange(6), None if dense else pairs, targets)
    products = z[:, pairs[0]] * z[:, pairs[1]]

    def scores(known):
        centred = products - products[known].mean(axis=0)
        return centred @ centred[known].T @ targets[known] / known.sum()

    np.testing.assert_allclose(rule.scores(z), scores(np.ones(14, bool)), atol=1e-5)
    expected = [scores(others)[i] for i, others in enumerate(~np.eye(14, dtype=bool))]
    np.testing.assert_allclose(left_out, expected, atol=1e-5)
