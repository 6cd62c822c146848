"""Consensus clustering, SNF-CC and PINS, and the base clusterings that they repeat."""

from itertools import product

import dask
import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

import isn_dask as isn
from isn_dask import clustering, notes
from isn_dask.clustering.partitioners import from_distances, kmeans
from tests.fusion import transcriptions as dense
from tests.fusion.cohorts import ids, planted_network, planted_tables, shuffled
from tests.fusion.reference import same_partition


def subsets(n, count, seed=0):
    streams = (np.random.default_rng([seed, draw]) for draw in range(count))
    return [np.sort(rng.permutation(n)[: n * 4 // 5]) for rng in streams]


def slow_pam(d, k):
    def cost(medoids):
        return d[medoids].min(axis=0).sum()

    medoids = []
    for _ in range(k):
        medoids = min(([*medoids, j] for j in range(len(d))), key=cost)
    while True:
        swaps = ([*medoids[:c], j, *medoids[c + 1 :]] for c in range(k) for j in range(len(d)))
        best = min(swaps, key=cost)
        if cost(best) >= cost(medoids) - 1e-12:
            return d[medoids].argmin(axis=0)
        medoids = best


@pytest.mark.parametrize("seed", range(3))
def test_pam_and_tree_cuts(seed):
    d = dense.euclid(np.random.default_rng(seed).normal(size=(45, 4)))
    counts = [2, 3, 6]
    for k, ours in zip(counts, from_distances(d, counts, "pam"), strict=True):
        assert same_partition(ours, slow_pam(d, k))
    for k, ours in zip(counts, from_distances(d, counts, "complete"), strict=True):
        assert same_partition(ours, fcluster(linkage(squareform(d), "complete"), k, "maxclust"))


def test_kmeans_finds_the_optimum_of_a_small_problem():
    points = np.random.default_rng(0).normal(size=(8, 30))

    def loss(labels):
        return sum(points[labels == c].var(axis=0).sum() * (labels == c).sum() for c in set(labels))

    best = min(loss(np.array((0, *rest))) for rest in product(range(3), repeat=7))
    assert loss(kmeans(points, [3], np.random.default_rng(0))[0]) == pytest.approx(best)


def test_identical_samples_still_give_k_groups():
    for algorithm in ("pam", "average"):
        assert len(set(from_distances(np.zeros((8, 8)), [3], algorithm)[0])) == 3
    assert len(set(kmeans(np.zeros((8, 2)), [3], np.random.default_rng(0))[0])) == 3


def test_consensus_follows_its_definition():
    table = planted_tables(30, gap=0.5)[1][0]
    d = 1 - np.corrcoef(table)
    both, together = np.zeros((30, 30)), np.zeros((2, 30, 30))
    for chosen in subsets(30, 40, seed=3):
        block = np.ix_(chosen, chosen)
        tree = linkage(squareform(d[block], checks=False), "average")
        both[block] += 1
        for votes, k in zip(together, (2, 3), strict=True):
            labels = fcluster(tree, k, "maxclust")
            votes[block] += labels[:, None] == labels
    ours = clustering.consensus(table, given="values", candidates=[2, 3], resamples=40, seed=3)
    areas = []
    for k, matrix in zip((2, 3), together / both, strict=True):
        np.testing.assert_allclose(ours.matrix(k), matrix)
        pairs = matrix[np.tril_indices(30, -1)]
        areas.append(np.mean([(pairs <= b / 100).mean() for b in range(1, 101)]))
        assert ours.table.loc[k, "pac"] == pytest.approx(((pairs > 0.1) & (pairs < 0.9)).mean())
        assert ours.cdf[k].iloc[50] == pytest.approx((pairs <= 0.5).mean())
    np.testing.assert_allclose(ours.table["area"], areas)
    np.testing.assert_allclose(ours.table["delta_area"], [areas[0], areas[1] / areas[0] - 1])
    same = clustering.consensus(d.clip(0), given="distances", candidates=[3], resamples=1)
    assert same.labels.max() == 3


@pytest.mark.parametrize("n", [60, 300], ids=["dense", "lanczos"])
def test_snf_cc_follows_its_definition(n):
    network = planted_network(n, gap=0.5)[1]
    expected = dense.snf_cc(network.to_numpy(), [2, 3, 4], subsets(n, 12))
    ours = clustering.snf_cc(network, candidates=[2, 3, 4], resamples=12)
    for k, matrix in expected.items():
        np.testing.assert_allclose(ours.matrix(k), matrix)


def runs():
    (truth, network), tables = planted_network(48, gap=1.5), planted_tables(48, gap=1.5)[1]
    few = {"resamples": 30, "candidates": range(2, 6)}
    return truth, {
        "affinities": lambda f: clustering.consensus(f(network), **few),
        "pam": lambda f: clustering.consensus(f(network), algorithm="pam", **few),
        "features": lambda f: clustering.consensus(
            f(tables[0]), given="values", feature_fraction=0.8, **few
        ),
        "snf_cc": lambda f: clustering.snf_cc(f(network), **few),
        "pins": lambda f: clustering.pins([f(t) for t in tables], perturbations=10),
    }


@pytest.mark.parametrize("name", ["affinities", "pam", "features", "snf_cc", "pins"])
def test_planted_groups_are_found_alike_in_any_order_and_under_any_scheduler(name, client):
    truth, jobs = runs()
    first = jobs[name](lambda data: data)
    assert same_partition(first.labels, truth)
    with dask.config.set(scheduler="synchronous"):
        second = jobs[name](shuffled)
    with client.as_current():
        third = jobs[name](lambda data: data)
    for other in (second, third):
        assert other.labels.sort_index().equals(first.labels)
        scores = "auc" if name == "pins" else "cdf"
        assert getattr(other, scores).equals(getattr(first, scores))


@pytest.mark.parametrize("n", [4, 6, 10])
def test_tiny_cohorts(n):
    truth, network = planted_network(n, groups=2, gap=5)
    for result in (
        clustering.consensus(network, resamples=40),
        clustering.snf_cc(network, resamples=40),
        clustering.pins(planted_tables(n, groups=2, gap=5)[1], perturbations=5),
    ):
        assert same_partition(result.labels, truth)


def test_a_given_number_of_clusters_is_kept():
    network, tables = planted_network(40)[1], planted_tables(40, gap=0.3)[1]
    assert clustering.consensus(network, n_clusters=12, resamples=5).labels.max() == 12
    assert clustering.pins(tables[0], n_clusters=6, perturbations=5).labels.max() == 6
    assert clustering.pins(tables, n_clusters=6, perturbations=5).labels.max() == 6


@pytest.mark.parametrize("algorithm", ["kmeans", "pam", "average"])
def test_pins_fills_gaps_and_says_so(algorithm):
    truth, (table, *_) = planted_tables(40, groups=2, gap=3)
    table.iloc[3, 4] = np.nan
    with notes.recording() as told:
        ours = clustering.pins(table, algorithm=algorithm, perturbations=10)
    assert same_partition(ours.labels, truth)
    assert "Filled 1 missing value" in told[0]
    assert "'p0003'" in told[0]


def test_pins_follows_the_majority_when_views_disagree():
    rng, n = np.random.default_rng(0), 48
    first, crossing, third = np.arange(n) % 2, np.arange(n) // 2 % 2, np.arange(n) // 4 % 2
    views = [
        pd.DataFrame(8 * groups[:, None] + rng.normal(size=(n, 10)), ids(n))
        for groups in (first, first, first, crossing, third)
    ]
    ours = clustering.pins(views, perturbations=5)
    assert ours.agreement == pytest.approx((n * 5 + n * 6) / (n * (n - 1)))
    assert pd.Series(first).groupby(ours.labels.to_numpy()).nunique().max() == 1


def test_pins_on_networks_finds_wiring():
    rng, signs = np.random.default_rng(0), np.repeat([1, -1], 30)
    activity = rng.choice([-2, 2], size=(60, 1))
    table = np.hstack([activity * np.ones(8), activity * signs[:, None] * np.ones(8)])
    nets = isn.networks(table + rng.normal(size=table.shape))
    assert same_partition(clustering.pins(nets, perturbations=5).labels.values, signs)


def test_edges_are_ranked_on_a_cluster(client):
    rng, signs = np.random.default_rng(0), np.repeat([1, -1], 20)
    activity = rng.choice([-5, 5], size=40)
    table = pd.DataFrame(rng.normal(size=(40, 4)), columns=list("abcd"))
    table = table.assign(b=table["b"] / 3 + activity, d=table["d"] / 3 + activity * signs)
    nets = isn.networks(table)
    with client.as_current():
        ours = clustering.rank_features(nets, signs)
    assert ours.iloc[0].tolist() == ["b", "d", pytest.approx(1), 1]
    as_values = clustering.rank_features(nets["weight"].values, signs)
    assert ours["nmi"].tolist() == as_values["nmi"].tolist()
