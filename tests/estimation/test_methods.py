"""SWEET and BONOBO, against their papers' steps and their authors' programs."""

import pickle

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import assume, given
from hypothesis import strategies as st

import isn_dask as isn
from isn_dask.estimation.recipe import Recipe
from tests.estimation.test_networks import awkward_tables, normal
from tests.oracle import assert_accurate, correlations

CHOICES = [
    {"method": "sweet"},
    {"method": "sweet", "score": "z"},
    {"method": "bonobo"},
    {"method": "bonobo", "score": "z"},
    {"method": "bonobo", "delta": 1e-12},
    {"method": "bonobo", "delta": 0.3, "score": "z"},
]
each_choice = pytest.mark.parametrize("choice", CHOICES, ids=lambda c: str([*c.values()]))


def published(x, method, score="weight", delta=None, pairs=None):
    j, k = np.triu_indices(x.shape[1], 1) if pairs is None else np.transpose(pairs)
    x, n, rows = x.astype(np.longdouble), len(x), []
    if method == "sweet":
        m, r = (correlations(x.T).sum(axis=0) - 1) / (n - 1), correlations(x)
        w = 0.1 * n * (m - m.min() + 0.01) / (m.max() - m.min() + 0.01)
        e = np.array([r + w[q] * (correlations(np.vstack([x, x[q]])) - r) for q in range(n)])
        e = e[:, j, k]
        return ((e - e.mean()) / e.std() if score == "z" else e).astype(float)
    for q in range(n):
        others = np.delete(x, q, axis=0)
        own, prior = (x[q] - x).mean(axis=0), np.cov((others - others[0]).T, dtype=x.dtype)
        v = prior.diagonal()
        share = np.longdouble(delta or 1 / (3 + 2 * np.sqrt(v).mean() / v.var()))
        s, d = share * np.outer(own, own) + (1 - share) * prior, 1 / share
        scale = s[j, j] * s[k, k]
        if score == "z":
            scale = ((d + 1) * s[j, k] ** 2 + (d - 1) * scale) / (d * (d - 3))
        rows.append(s[j, k] / np.sqrt(scale))
    return np.array(rows, float)


def with_extremes(n, p):
    x = normal(n, p) * np.linspace(0.5, 1.5, p)
    x[2, [1, 5]], x[3, 6], x[:, 8], x[0, 8] = 30, -40, 0, 1
    return x


@pytest.mark.parametrize("name", ["sweet_authors", "bonobo_netzoopy"])
def test_the_authors_weights(shared, name):
    expected = pd.read_csv(shared / f"reference/isn/gbm14_{name}.tsv.gz", sep="\t").iloc[:, 2:]
    data = pd.read_csv(shared / "data/gbm/gene_expression.tsv.gz", sep="\t", index_col=0)
    nets = isn.networks(data.iloc[200:214, :30].T, method=name.split("_")[0], dtype="float64")
    np.testing.assert_allclose(nets.weight.T, expected, rtol=0, atol=1e-9)


@given(awkward_tables(), st.sampled_from([None, "sweet", 1e-30, 1e-6, 0.9]), st.integers(200, 9999))
def test_awkward_tables(x, kind, block_bytes):
    choice = {"method": "sweet"} if kind == "sweet" else {"method": "bonobo", "delta": kind}
    if kind in (None, "sweet"):  # their passes square the values
        x = x[:, (abs(x).max(axis=0) < 1e40) & (abs(x).max(axis=0) > 1e-40)]
        assume(x.shape[1] > 2 and (x.std(axis=1) > 1e-3).all())
    with dask.config.set({"isn_dask.block_bytes": block_bytes}):
        weight = isn.networks(x, dtype="float64", **choice).weight
    assert_accurate(weight, published(x, **choice))


@each_choice
@pytest.mark.parametrize(("step", "dtype"), [(1, "float32"), (1, "float64"), (7, "float64")])
def test_scaffolds_and_chosen_samples(choice, step, dtype):
    x, pairs = with_extremes(11, 37), np.transpose(np.triu_indices(37, 1))[::step]
    nets = isn.networks(x, pairs, samples=[3, 2, 10], dtype=dtype, **choice)
    assert_accurate(nets.weight, published(x, pairs=pairs, **choice)[[3, 2, 10]])
    assert_accurate(nets.population, np.corrcoef(x.T)[tuple(pairs.T)])


@pytest.mark.parametrize("method", ["sweet", "bonobo"])
def test_the_pass_sees_constant_and_imputed_features_but_not_those_left_out(method):
    x = normal(9, 6)
    x[:, 5] = 7
    x[0, 0] = x[1:, 0].mean()
    gappy = np.column_stack([x, [1] + [np.nan] * 8])
    gappy[0, 0] = np.nan
    nets = isn.networks(gappy, [(0, 1)], method=method, impute="mean", dtype="float64")
    with np.errstate(invalid="ignore"):
        assert_accurate(nets.weight, published(x, method, pairs=[(0, 1)]))


@each_choice
def test_strengths(choice, monkeypatch):
    x = with_extremes(9, 20)
    nets, square = isn.networks(x, dtype="float64", **choice), np.zeros((9, 20, 20))
    square[:, *np.triu_indices(20, 1)] = published(x, **choice)
    if choice["method"] == "sweet" or "score" not in choice:
        monkeypatch.delattr(Recipe, "band")  # no edge may be computed
    expected = square.sum(axis=1) + square.sum(axis=2)
    assert_accurate(isn.strength(nets.isel(sample=[3, 0, 2, 5])), expected[[3, 0, 2, 5]])


@each_choice
def test_a_compact_store_keeps_what_the_pass_found(choice, tmp_path):
    x = np.column_stack([with_extremes(9, 12), np.full(9, 5.0)])  # the store lacks the last
    nets = isn.networks(x, [(0, 1), (1, 5), (6, 8)], **choice)
    isn.save(nets, tmp_path, compact=True)
    xr.testing.assert_identical(isn.load(tmp_path).compute(), nets.compute())
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(nets)).weight, nets.weight)


def test_every_choice_has_its_own_graph():
    names = {isn.networks(normal(8, 5), **choice).weight.data.name for choice in CHOICES}
    assert len(names) == len(CHOICES)


X = normal(8, 6)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (X, {"method": "ssn"}, "'lioness', 'sweet', 'bonobo'"),
        (X, {"method": "sweet", "metric": "spearman"}, "defined for Pearson"),
        (X, {"method": "bonobo", "sets": {"a": [0], "b": [1]}}, "defined for Pearson"),
        (X, {"method": "bonobo", "reference": X + 1}, "defined for Pearson"),
        (X, {"method": "sweet", "score": "delta"}, "'weight', 'z'"),
        (X, {"score": "z"}, "'lioness', 'delta', 'ssn'"),
        (X, {"method": "sweet", "delta": 0.1}, "belongs to the method 'bonobo'"),
        (X, {"method": "bonobo", "delta": 1}, "above 0 and below 1"),
        (X, {"method": "bonobo", "delta": 0.5, "score": "z"}, "below 1/3"),
        (np.where(X > 1.2, np.nan, X), {"method": "sweet"}, "complete table.*impute"),
        (np.vstack([X, np.full(6, 0.1)]), {"method": "sweet"}, "1 sample: '8'"),
        (X * 1e200, {"method": "sweet"}, "8 samples.*extreme"),
        (X * 1e200, {"method": "bonobo"}, "8 samples.*extreme"),
        (X[:, [0, 0, 1]], {"method": "sweet", "score": "z", "scaffold": [(0, 1)]}, "all equal"),
    ],
)
def test_what_is_undefined_is_refused(data, options, message):
    with pytest.raises(isn.InputError, match=message):
        isn.networks(data, **options)
