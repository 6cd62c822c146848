"""Agreement with SNFtool, ANF, mcl, ConsensusClusterPlus and PINSPlus on public cohorts."""

import numpy as np
import pytest

import isn_dask as isn
from isn_dask import clustering, fusion
from isn_dask.clustering.spectrum import normalized_eigenpairs
from isn_dask.fusion.graphs import neighbor_graph
from tests.fusion import reference as ref
from tests.fusion.reference import read, result, same_partition

STORED = {
    "gbm": {
        "snf": "snf/gbm_fused",
        "anf": "anf/gbm_two_step",
        "wsnf": "wsnf/gbm_fused",
        "wsnf_sqdist": "wsnf/gbm_fused_sqdist",
    },
    "kirc": {
        "snf": "snf/kirc_fused",
        "snf_pc10_scaled": "snf/kirc_pc10_scaled_fused",
        "anf": "anf/kirc_two_step",
        "anf_weighted": "anf/kirc_two_step_weighted",
    },
}


def gbm_unscaled(shared):
    views = ref.gbm(shared).values()
    squares = [isn.distances(view, standardize=False, squared=True) for view in views]
    return fusion.snf([fusion.affinity(view) for view in squares])


@pytest.mark.parametrize("cohort", STORED)
def test_spectral_labels(shared, cohort):
    expected = read(shared, f"reference/clusters/{cohort}_labels.tsv").filter(like="_k")
    assert expected.shape[1] >= 10
    for column, theirs in expected.items():
        name, _, k = column.rpartition("_k")
        stored = name in STORED[cohort]
        network = result(shared, STORED[cohort][name]) if stored else gbm_unscaled(shared)
        laplacian = "random_walk" if name.startswith("anf") else "symmetric"
        ours = clustering.spectral(network, n_clusters=int(k), laplacian=laplacian, start="snftool")
        assert same_partition(ours, theirs), column


def test_digits_labels_and_scores(shared):
    expected = read(shared, "reference/clusters/digits_labels.tsv")
    scores = read(shared, "reference/clusters/digits_nmi.tsv")
    digit = read(shared, "data/digits/labels.csv")["digit"]
    networks = {**ref.digits_affinities(shared), "fused": ref.digits_fused(shared)}
    for name, network in networks.items():
        ours = clustering.spectral(network, n_clusters=3, start="snftool")
        assert same_partition(ours, expected[name]), name
        assert clustering.nmi(ours, digit) == pytest.approx(scores.loc[name, "nmi"], abs=1e-12)
        assert clustering.ari(ours, digit) == pytest.approx(scores.loc[name, "ari"], abs=1e-12)
    agreement = clustering.concordance(networks, n_clusters=3, start="snftool")
    pair = clustering.nmi(expected["pixel"], expected["fused"])
    assert agreement.loc["pixel", "fused"] == pytest.approx(pair)


@pytest.mark.parametrize("name", ["gbm", "kirc", "kirc_pc10_scaled", "digits"])
def test_eigenvalues_and_number_of_clusters(shared, name):
    network = ref.digits_fused(shared) if name == "digits" else result(shared, f"snf/{name}_fused")
    expected = read(shared, "reference/snf/laplacian_eigenvalues.tsv").loc[f"{name}_fused"]
    ours = clustering.cluster_counts(network, candidates=range(2, 9))["eigenvalue"]
    np.testing.assert_allclose(ours, expected["diagonal_zeroed"][1:], rtol=0, atol=1e-9)
    ours = 1 - normalized_eigenpairs(network.values, 8, tolerance=1e-9)[0]
    np.testing.assert_allclose(ours, expected["diagonal_kept"], rtol=0, atol=1e-9)
    best = clustering.cluster_counts(network).attrs["best"]
    expected = read(shared, "reference/snf/number_of_clusters.tsv").loc[f"{name}_fused"]
    assert best["eigengap"][:2] + best["rotation"][:2] == expected.tolist()


@pytest.mark.parametrize(("view", "count"), [("gene", 20), ("mirna", 10)])
def test_feature_ranking(shared, view, count):
    expected = read(shared, "reference/snf/gbm_feature_nmi.tsv").loc[view].set_index("feature")
    labels = clustering.spectral(result(shared, "snf/gbm_fused"), start="snftool")
    table = ref.gbm(shared)[view].iloc[:, :count]
    ours = clustering.rank_features(table, labels, squared=True, start="snftool").loc[table.columns]
    np.testing.assert_allclose(ours["nmi"], expected["nmi_sqdist"], rtol=0, atol=1e-9)
    assert ours["rank"].tolist() == expected["rank_in_view_sqdist"].tolist()
    ours = clustering.rank_features(table, labels, start="snftool").loc[table.columns]
    np.testing.assert_allclose(ours["nmi"], expected["nmi_euclid"], rtol=0, atol=1e-9)


def test_neighbor_graph_and_mcl(shared):
    network, edges = result(shared, "snf/gbm_fused"), result(shared, "mcl/gbm_knn10_edges")
    graph = neighbor_graph(network.to_numpy(copy=True), 10, mutual=False).toarray()
    ends = tuple(network.index.get_indexer(end) for end in (edges.index, edges["sample_b"]))
    assert np.count_nonzero(graph) == 2 * len(edges)
    np.testing.assert_allclose(graph[ends], edges["weight"], rtol=1e-9)
    expected = read(shared, "reference/clusters/gbm_labels.tsv")
    for inflation in (1.4, 2.0, 3.0):
        ours = clustering.mcl(network, neighbors=10, inflation=inflation)
        assert same_partition(ours, expected[f"mcl_I{inflation}"])


@pytest.mark.parametrize(
    ("algorithm", "name", "largest", "mean"),
    [
        # How far ConsensusClusterPlus's own seeds are from its first, for k = 2, 3 and 4.
        ("pam", "pam", (0.076, 0.073, 0.077), (0.013, 0.009, 0.008)),
        ("average", "hc", (0.064, 0.104, 0.090), (0.009, 0.017, 0.012)),
    ],
)
def test_consensus(shared, algorithm, name, largest, mean):
    table = read(shared, "data/aml/expression.tsv.gz")
    ours = clustering.consensus(
        table, given="values", algorithm=algorithm, candidates=range(2, 6), resamples=1_000
    )
    for k in (2, 3, 4):
        gap = np.abs(ours.matrix(k).values - result(shared, f"consensus/aml_{name}_k{k}").values)
        assert gap.max() <= largest[k - 2]
        assert gap.mean() <= mean[k - 2]
    expected = read(shared, "reference/consensus/aml_labels.tsv")
    assert all(
        same_partition(ours.partitions[k], expected[f"{name}_k{k}_seed1"]) for k in range(2, 6)
    )
    pac = read(shared, "reference/consensus/aml_summary.tsv").loc[name].groupby("k")["pac"].mean()
    assert ours.labels.max() == pac.idxmin()


def test_pins_on_one_view(shared):
    ours = clustering.pins(read(shared, "data/aml/expression.tsv.gz"))
    assert same_partition(ours.labels, read(shared, "reference/pins/aml_labels.tsv")["seed1"])
    assert ours.auc.iloc[:, 0].idxmax() == 4
    assert ours.auc.iloc[:, 0][4] >= 0.9968


def test_pins_on_three_views(shared):
    ours = clustering.pins(ref.kirc(shared))
    expected = read(shared, "reference/pins/kirc_labels.tsv")
    assert ours.views.max().tolist() == [2, 3, 2]
    assert same_partition(ours.groups, expected["stage1_seed1"])
    assert same_partition(ours.labels, expected["stage2_seed1"])
    survival = read(shared, "data/kirc/survival.tsv")
    test = isn.survival.logrank(ours.labels, survival["time"], survival["status"], permutations=0)
    assert test.pvalue == pytest.approx(1.2989914541550735e-4)
