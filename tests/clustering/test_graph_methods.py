"""Spectral, neighbour-graph and Markov clustering."""

import numpy as np
import pytest
from scipy.linalg import block_diag

import isn_dask as isn
from isn_dask import clustering, fusion, notes
from isn_dask.blocks.eigen import leading_eigenpairs, times
from tests.fusion import transcriptions as dense
from tests.fusion.cohorts import labelled, planted_affinities, planted_network, shuffled
from tests.fusion.reference import same_partition

each_method = pytest.mark.parametrize(
    "cluster", [clustering.spectral, clustering.neighbor_clusters, clustering.mcl]
)


@pytest.mark.parametrize(
    "spectrum",
    [
        np.linspace(1, -1, 260),
        np.r_[np.ones(5), np.linspace(0.99, 0, 255)],
        np.r_[3, 2, np.zeros(258)],
        np.r_[1, 0.5, np.linspace(-1e-3, -50, 258)],
        np.ones(260),
        np.zeros(260),
    ],
    ids=["even", "repeated", "low rank", "mostly negative", "identity", "zero"],
)
def test_partial_eigensolver(spectrum):
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(260, 260)))[0]
    matrix = dense.sym(axes * spectrum @ axes.T)
    values, vectors = leading_eigenpairs(lambda rows: rows @ matrix, 260, 6)
    np.testing.assert_allclose(values, spectrum[:6], atol=1e-9)
    np.testing.assert_allclose(matrix @ vectors, vectors * values, atol=1e-7)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(6), atol=1e-9)


def test_banded_product():
    matrix = np.random.default_rng(0).random((1_100, 1_100))
    np.testing.assert_allclose(times(matrix[:3], matrix), matrix[:3] @ matrix)


@each_method
@pytest.mark.parametrize("n", [60, 330])
def test_planted_groups_are_found_and_numbered_by_size(cluster, n):
    truth, network = planted_network(n + 2, gap=1.5)
    labels = cluster(shuffled(network), n_clusters=3)
    assert list(labels.index) == list(shuffled(network).index)
    assert same_partition(labels, truth)
    assert labels.value_counts().sort_index().is_monotonic_decreasing
    assert (labels.name, labels.min(), labels.attrs["n_clusters"]) == ("subtype", 1, 3)


@each_method
@pytest.mark.parametrize("n_clusters", [None, 4])
def test_the_order_changes_nothing_even_without_structure(cluster, n_clusters):
    network = planted_network(70, gap=0)[1]
    labels = cluster(network, n_clusters=n_clusters)
    for seed in range(3):
        assert cluster(shuffled(network, seed), n_clusters=n_clusters).sort_index().equals(labels)


@pytest.mark.parametrize(("n", "k"), [(80, 3), (80, 6), (210, 3)])
def test_the_default_fits_as_well_as_any_single_start(n, k):
    network = planted_network(n, gap=0.2)[1]
    vectors = dense.eigenvectors(network.to_numpy())[:, :k]

    def fit(codes):
        return np.linalg.svd(np.eye(k)[codes].T @ dense.unit_rows(vectors), compute_uv=False).sum()

    ours = fit(clustering.spectral(network, n_clusters=k).to_numpy() - 1)
    assert ours >= max(fit(dense.rotate(vectors, start)) for start in range(n)) - 1e-6
    mixed = shuffled(network)
    theirs = dense.spectral(mixed.to_numpy(), k)
    assert same_partition(clustering.spectral(mixed, n_clusters=k, start="snftool").values, theirs)


@pytest.mark.parametrize("n", [60, 330])
@pytest.mark.parametrize("laplacian", ["unnormalized", "random_walk"])
def test_other_laplacians(laplacian, n):
    views = planted_affinities(n, gap=0.4)[1]
    network = (fusion.anf if laplacian == "random_walk" else fusion.snf)(views).values
    values, vectors = np.linalg.eig(np.diag(network.sum(axis=1)) - network)
    expected = dense.rotate(vectors[:, np.abs(values).argsort()[:3]].real)
    ours = clustering.spectral(network, n_clusters=3, laplacian=laplacian, start="snftool")
    assert same_partition(ours.values, expected)


@pytest.mark.parametrize("size", [6, 70])
@pytest.mark.parametrize("laplacian", ["symmetric", "random_walk", "unnormalized"])
def test_a_network_in_pieces(size, laplacian):
    rng = np.random.default_rng(0)
    network = labelled(block_diag(*(dense.sym(rng.random((size, size))) + 1 for _ in range(5))))
    pieces = np.repeat(range(5), size)
    assert same_partition(clustering.spectral(network, laplacian=laplacian).values, pieces)
    assert same_partition(clustering.mcl(network, inflation=1.3).values, pieces)
    assert same_partition(clustering.neighbor_clusters(network, mutual=False).values, pieces)
    with notes.recording() as told:
        fewer = clustering.spectral(network, n_clusters=2, laplacian=laplacian)
    assert fewer.groupby(pieces).nunique().max() == 1
    assert "5 unconnected parts" in told[0]


@each_method
@pytest.mark.parametrize("network", [np.ones((9, 9)), np.eye(9), np.zeros((9, 9))], ids=range(3))
def test_networks_without_structure_give_labels_for_everyone(cluster, network):
    labels = cluster(network)
    assert set(labels) == set(range(1, labels.max() + 1))
    assert len(labels) == 9


@pytest.mark.parametrize("share", [0, 1e-30])
def test_an_isolated_sample_does_not_hide_the_groups(share):
    truth, network = planted_network(60, gap=1.5)
    network = network.copy()
    network.iloc[0, 1:] *= share
    network.iloc[1:, 0] *= share
    with notes.recording() as told:
        labels = clustering.spectral(network)
    assert same_partition(labels, truth if share else truth.where(truth.index != "p0000", 9))
    assert "'p0000'" in told[0]


def test_a_sample_with_no_mutual_neighbour_joins_the_nearest_cluster():
    places = np.array([0, 1, 2, 10, 11, 12, 17.0])
    with notes.recording() as told:
        network = labelled(np.exp(-np.abs(places - places[:, None])))
        labels = clustering.neighbor_clusters(network, neighbors=2)
    assert labels.tolist() == [2, 2, 2, 1, 1, 1, 1]
    assert "'p0006'" in told[0]


@pytest.mark.parametrize(("inflation", "expansion"), [(1.4, 2), (2, 2), (3, 3)])
def test_mcl_matches_dense_iteration(inflation, expansion):
    network = planted_network(300, gap=0.5)[1]
    for prune in (0, 1e-3):
        expected = dense.mcl(network.to_numpy(), 20, inflation, prune, expansion)
        ours = clustering.mcl(network, inflation=inflation, expansion=expansion, prune=prune)
        assert same_partition(ours.values, expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_clusters": 11}, "11 clusters of 10 samples"),
        ({"n_clusters": 0}, "at least 1"),
        ({"candidates": [12]}, "below the 10 samples"),
        ({"laplacian": "3"}, "'symmetric'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(isn.InputError, match=message):
        clustering.spectral(planted_network(10)[1], **options)
