"""The closed form, against float64 arithmetic on every edge."""

from operator import attrgetter

import dask
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

import isn_dask as isn
from isn_dask.analysis.samples import extremes
from isn_dask.comparison.panels import Nodes
from isn_dask.comparison.products import centred_gram
from isn_dask.estimation.origins import dense_formula
from tests.comparison.forcing import watch
from tests.oracle import leave_one_out

METRICS = ["euclidean", "correlation"]
KINDS = ["normal", "heavy", "unlogged", "outliers", "nearly flat", "collinear", "twins", "niche"]


def table(kind, n, p, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p)) + rng.normal(size=(n, 3)) @ rng.normal(size=(3, p)) * rng.random()
    if kind == "heavy":
        x /= np.sqrt(rng.chisquare(2, x.shape))
    elif kind == "unlogged":
        x = np.exp(x * rng.uniform(0.2, 1.5, p))
    elif kind == "outliers":
        x[0] *= 4
        x[rng.integers(n, size=8), rng.integers(p, size=8)] = 10.0 ** rng.uniform(1, 7, 8)
    elif kind == "nearly flat":
        x[:, :4] = 1e3 + 1e-6 * x[:, :4]
        x[:, 4:8] = np.eye(n, 4) + x[:, 4:8] * [1e-1, 1e-2, 1e-4, 1e-9]
    elif kind == "collinear":
        x = rng.normal(size=(n, 1)) + 0.02 * x
    elif kind == "twins":
        x[1], x[3] = x[0] + 1e-3 * x[1], x[2] + 0.05 * x[3]
    elif kind == "niche":  # a few samples alone express some features
        x[:3, : p // 4] += 30
    return x


def every_edge(edges, metric):
    if metric == "correlation":
        edges = edges - edges.mean(axis=1, keepdims=True)
        edges = edges / np.linalg.norm(edges, axis=1, keepdims=True)
    return squareform(pdist(edges))


def assert_close(nets, edges, metric):
    actual = isn.distances(nets, metric=metric, standardize=False)
    expected = every_edge(edges, metric)
    np.testing.assert_allclose(actual, expected, rtol=1e-4)
    np.testing.assert_allclose(actual, actual.values.T, rtol=1e-9)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("n", "p"), [(8, 200), (40, 150), (100, 60)])
@pytest.mark.parametrize("kind", KINDS)
def test_awkward_tables(visited, kind, n, p, seed):
    x = table(kind, n, p, seed)
    edges = isn.networks(x, dtype="float64").weight.values
    for metric in METRICS:
        visited.clear()
        assert_close(isn.networks(x), edges, metric)
        assert sum(visited) < edges.shape[1] * 0.75


@pytest.mark.parametrize("seed", range(2))
def test_networks_that_are_nearly_equal_keep_their_digits(visited, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(24, 1)) * rng.normal(size=300) + 0.01 * rng.normal(size=(24, 300))
    edges = isn.networks(x, method="sweet", dtype="float64").weight.values
    assert_close(isn.networks(x, method="sweet"), edges, "correlation")
    assert sum(visited) < edges.shape[1] * 0.75


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("kind", ["normal", "unlogged"])
@pytest.mark.parametrize(
    "options", [{"method": "sweet"}, {"method": "sweet", "score": "z"}, {"method": "bonobo"}]
)
def test_other_methods(visited, options, kind, metric):
    x = table(kind, 25, 130)
    edges = isn.networks(x, dtype="float64", **options).weight.values
    assert_close(isn.networks(x, **options), edges, metric)
    assert sum(visited) < edges.shape[1] / 4


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("listed", [0, 2**20], ids=["by arithmetic", "listed"])
def test_some_samples_and_nodes_with_weights(visited, monkeypatch, listed, metric):
    monkeypatch.setattr("isn_dask.estimation.selection.LISTED_EDGES", listed)
    rng, x = np.random.default_rng(1), table("outliers", 20, 120)
    rows, nodes = [9, 2, 17, 5, 11, 0], np.sort(rng.permutation(120)[:90])
    f = pd.Series(rng.exponential(size=120) * (np.arange(120) % 9 > 0)).rename(str)
    edges = leave_one_out(x[:, nodes])[rows]
    w = np.outer(f.iloc[nodes], f.iloc[nodes])[np.triu_indices(90, 1)]
    if metric == "correlation":
        edges -= np.average(edges, 1, w)[:, None]
        edges /= np.sqrt(edges**2 @ w)[:, None]
    nets = isn.select(isn.networks(x), samples=rows, features=nodes)
    actual = isn.distances(nets, metric=metric, standardize=False, weights=f)
    np.testing.assert_allclose(actual, squareform(pdist(edges * np.sqrt(w))), rtol=1e-4)
    assert sum(visited) < len(w) / 4


@pytest.mark.parametrize("metric", METRICS)
def test_missing_weights_of_a_lone_sample_and_equal_samples(visited, metric):
    x = table("normal", 20, 100)
    x[:, [7, 50]], x[3, 7], x[4, 50], x[11] = 0, 1, 2, x[10]
    nets = isn.networks(x)
    actual = isn.distances(nets, metric=metric, standardize=False)
    assert set(visited) == {99 + 98}
    expected = isn.distances(nets.compute(), metric=metric, standardize=False)
    np.testing.assert_allclose(actual, expected, rtol=1e-4)
    assert actual[10, 11] == 0
    assert actual.attrs["notes"] == expected.attrs["notes"] != []


def test_tied_values_round_no_more_than_the_bound_assumes():
    rng = np.random.default_rng(0)
    x = rng.geometric(0.3, (450, 400)) * (rng.random((450, 400)) < 0.01)
    dense = dense_formula(isn.networks(x).weight.data)
    p = dense.values.shape[1]
    rough, fine = (
        Nodes(dense, np.arange(p), np.ones(p), 1e9, dtype).squared(attrgetter("alpha"), 450, False)
        for dtype in (np.float32, np.float64)
    )
    np.testing.assert_allclose(rough, fine, rtol=np.finfo(np.float32).eps * (8 + 450 / 24))


def test_components_and_extremes(visited):
    x = table("unlogged", 30, 100)
    x[:, 7], x[3, 7] = 0, 1
    nets, edges = isn.networks(x), leave_one_out(x)
    edges -= np.nanmean(edges, axis=0)
    spread = np.sqrt(np.nanmean(edges**2, axis=1))
    for found in (isn.extreme_samples(nets), extremes(centred_gram(nets).spread)):
        np.testing.assert_allclose(found["distance"], np.sort(spread)[::-1], rtol=1e-4)
    variance = np.linalg.svd(np.nan_to_num(edges), compute_uv=False)[:10] ** 2 / 29
    np.testing.assert_allclose(isn.pca(nets, standardize=False).variance, variance, rtol=2e-4)
    assert sum(visited) < edges.shape[1] / 2


def test_a_looser_tolerance_is_met_without_dear_terms(visited, monkeypatch):
    monkeypatch.delattr("isn_dask.comparison.panels.Nodes.cross")
    x = table("normal", 100, 80)
    products = centred_gram(isn.networks(x, dtype="float64"), tolerance=1e-2).products
    apart = np.sqrt(products.diagonal() + products.diagonal()[:, None] - 2 * products)
    np.testing.assert_allclose(apart, every_edge(leave_one_out(x), "euclidean"), rtol=1e-2)
    assert not visited


@pytest.mark.parametrize(
    "change",
    [
        lambda x: isn.networks(x) * 2,
        lambda x: isn.networks(x, dtype="float64"),
        lambda x: isn.networks(x, metric="spearman"),
        lambda x: isn.networks(x, method="bonobo", score="z"),
        lambda x: isn.networks(np.where(x > 2.5, np.nan, x)),
        lambda x: isn.networks(x).isel(edge=slice(1, None)),
        lambda x: isn.networks(x).isel(edge=[0, 1, 2]),
        lambda x: isn.networks(x).isel(edge=[0, 0, 1]),
    ],
)
def test_other_networks_are_visited(visited, change):
    nets = change(table("normal", 12, 30))
    isn.distances(nets, metric="euclidean", standardize=False)
    assert sum(visited) >= nets.sizes["edge"]


@pytest.mark.parametrize(
    ("n", "p", "closed"), [(60, 4000, True), (60, 200, False), (900, 9, False)]
)
def test_the_cheaper_route_is_taken(monkeypatch, n, p, closed):
    visited = watch(monkeypatch)
    isn.distances(isn.networks(table("normal", n, p)), standardize=False)
    assert (not visited) == closed


def test_a_cluster_gives_the_same(monkeypatch):
    from distributed import Client

    monkeypatch.setattr("isn_dask.comparison.closed_form.LEAST_SECONDS", 0)
    nets = isn.networks(table("unlogged", 30, 2500))
    with dask.config.set(scheduler="sync"):
        expected = isn.distances(nets, standardize=False)
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, n_workers=2, threads_per_worker=1, **options):
        np.testing.assert_allclose(isn.distances(nets, standardize=False), expected, rtol=1e-6)


@pytest.mark.parametrize("name", ["su/mrna", "tcga_crc_counts/mrna", "crc_sinha/metabolites"])
@pytest.mark.parametrize("logged", [False, True])
def test_real_tables(shared, visited, name, logged):
    x = pd.read_csv(shared / f"cohorts/{name}.tsv.gz", sep="\t", index_col=0).dropna(axis=1)
    x = x.iloc[:, :200]
    x = np.log1p(x - min(0, x.min(axis=None))) if logged else x
    for metric in METRICS:
        visited.clear()
        actual = isn.distances(isn.networks(x), metric=metric, standardize=False)
        assert sum(visited) < 10_000
        expected = isn.distances(isn.networks(x, dtype="float64"), metric=metric, standardize=False)
        np.testing.assert_allclose(actual, expected, rtol=1e-4)
