"""Scores, coordinates, feature ranks and the stability sweep."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import isn_dask as isn
from isn_dask import clustering, fusion, notes
from tests.fusion import transcriptions as dense
from tests.fusion.cohorts import labelled, planted_network, planted_tables, shuffled


@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from("abc")), min_size=3, max_size=40))
def test_agreement_scores_match_scikit_learn(pairs):
    first, second = (pd.Series(own) for own in zip(*pairs, strict=True))
    assert clustering.ari(first, shuffled(second)) == pytest.approx(
        metrics.adjusted_rand_score(first, second), abs=1e-12
    )
    varied = first.nunique() > 1 and second.nunique() > 1
    expected = metrics.normalized_mutual_info_score(first, second, average_method="geometric")
    assert clustering.nmi(first, shuffled(second)) == pytest.approx(varied * expected, abs=1e-12)


def test_silhouette():
    truth, network = planted_network(30, gap=0.4)
    truth.iloc[7] = 9
    a = dense.row(network.to_numpy() * (1 - np.eye(30)))
    expected = []
    for i, own in enumerate(truth):
        means = pd.Series(np.delete(a[:, i], i)).groupby(np.delete(truth.values, i)).mean()
        inside, outside = means.get(own), means.drop(own, errors="ignore").max()
        expected.append(0 if inside is None else (inside - outside) / max(inside, outside))
    np.testing.assert_allclose(clustering.silhouette(network, shuffled(truth)), expected)
    assert not clustering.silhouette(network, 0 * truth).any()


@pytest.mark.parametrize("n", [20, 250])
def test_mds_recovers_a_flat_layout(n):
    d = labelled(dense.euclid(np.random.default_rng(0).normal(size=(n, 2)) * [3, 1]))
    ours = clustering.mds(d, n_components=3, given="distances")
    np.testing.assert_allclose(dense.euclid(ours.to_numpy()), d, atol=1e-7)
    assert ours["mds1"].std() > ours["mds2"].std() > 1e6 * ours["mds3"].std()
    assert clustering.mds(shuffled(d), n_components=3, given="distances").sort_index().equals(ours)


def test_mds_of_a_network():
    network = planted_network(40)[1].to_numpy(copy=True)
    ours = clustering.mds(network)
    np.fill_diagonal(network, (network.sum(axis=1) - 0.5).max())
    centring = np.eye(40) - 1 / 40
    values, vectors = np.linalg.eigh(centring @ network @ centring)
    np.testing.assert_allclose(ours.abs(), np.abs(vectors * np.sqrt(values.clip(0)))[:, :-3:-1])


def test_ranking_features_with_gaps_and_constants():
    truth, (table, *_) = planted_tables(40, groups=2, features=3, gap=0)
    table = table.assign(marker=table[0] + 9 * truth, gappy=table[1] + 9 * truth, flat=1.0)
    table.loc["p0003", "gappy"] = np.nan
    with notes.recording() as told:
        ours = clustering.rank_features(table, shuffled(truth))
    assert set(ours.index[:2]) == {"marker", "gappy"}
    np.testing.assert_allclose(ours["nmi"].iloc[[0, 1, -1]], [1, 1, 0])
    assert ours["nmi"].iloc[2] < 0.3
    assert ours["rank"].tolist() == [1, 2, 3, 4, 5, 6]
    assert "'flat'" in told[0]
    assert clustering.rank_features(shuffled(table), truth).equals(ours)


def test_an_endless_ranking_is_refused():
    edges = isn.networks(np.random.default_rng(0).normal(size=(200, 20_000)))
    with pytest.raises(isn.ResourceError, match="Select fewer edges"):
        clustering.rank_features(edges, np.arange(200) % 2)


def test_stability_repeats_the_job():
    distances = [isn.distances(table) for table in planted_tables(48, gap=0.35)[1]]
    ours = clustering.stability(distances, n_clusters=3)
    assert ours.table["neighbors"].unique().tolist() == [6, 12, 18]
    assert ours.table.set_index(["neighbors", "sigma"]).loc[(12, 0.5), "ari"] == 1
    views = [fusion.affinity(view, neighbors=6, sigma=0.3) for view in distances]
    first = clustering.spectral(fusion.snf(views, neighbors=6), n_clusters=3)
    assert ours.partitions[0].tolist() == first.tolist()
    assert ours.table.loc[0, "ari"] == pytest.approx(clustering.ari(first, ours.labels))
    assert ours.samples.min() < 1


def test_clear_subtypes_are_stable():
    truth, tables = planted_tables(48, gap=2)
    distances = [isn.distances(table) for table in tables]
    ours = clustering.stability(distances, shuffled(truth), neighbors=[8, 12], fuse=fusion.anf)
    assert (ours.table["ari"] == 1).all()
    assert (ours.table["eigengap_clusters"] == 3).all()
    assert (ours.samples == 1).all()
