import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import isn_dask as isn
from isn_dask.pipeline.methods import CLUSTERINGS, FUSIONS

QUICK = {"stability": False, "markers": 0}
SNF = {"fusion": "snf", **QUICK}


def by_hand(views, kernel=isn.fusion.affinity, fuse=isn.fusion.snf):
    return fuse([kernel(isn.distances(view)) for view in views.values()])


def assert_same(first, second, rtol=1e-9):
    aligned = second.sel(sample=first["sample"], other=first["other"])
    np.testing.assert_allclose(first, aligned, rtol=rtol)


def test_finds_subtypes_that_differ_only_in_wiring(cohort, nets):
    result = isn.subtype(
        nets, fusion="snf", survival=cohort.survival, compare={"level": cohort.tables["rna"]}
    )
    assert isn.clustering.ari(result.labels, cohort.subtypes) == 1
    assert_same(result.fused, by_hand(nets))
    expected = isn.survival.logrank(cohort.subtypes, *(c for _, c in cohort.survival.items()))
    assert result.logrank.statistic == pytest.approx(expected.statistic)
    assert result.views["fused"].to_dict() == {"rna": True, "protein": True, "level": False}
    assert result.views.loc["rna", "ari"] > 0.8 > result.views.loc["level", "ari"]
    assert len(result.stability.table) == 9
    assert result.markers.groupby(["view", "subtype"]).size().tolist() == [5] * 6
    assert not {"pvalue", "adjusted"} & set(result.markers)
    assert json.loads(json.dumps(result.summary(), allow_nan=False))["sizes"]["3"] == 20


def test_the_simulated_subtypes_have_equal_levels():
    large = isn.simulate.cohort(3000, 20)
    table = large.tables["rna"]
    gaps = (table.groupby(large.subtypes).mean() - table.mean()) / table.std()
    assert gaps.abs().max(axis=None) < 4 / np.sqrt(1000)
    pd.testing.assert_frame_equal(table, isn.simulate.cohort(3000, 20).tables["rna"])


@pytest.mark.parametrize(
    ("name", "kernel"),
    [
        ("average", "affinity"),
        ("anf", "affinity"),
        ("skf", "skf_affinity"),
        ("nemo", "nemo_affinity"),
    ],
)
def test_each_fusion_gets_its_own_kernel(shifted, name, kernel):
    expected = by_hand(shifted, getattr(isn.fusion, kernel), getattr(isn.fusion, name))
    assert_same(isn.subtype(shifted, fusion=name, **QUICK).fused, expected)


def test_methods_that_take_a_regulatory_network(cohort, shifted):
    tables = {"mirna": shifted["protein"].add_prefix("m"), "mrna": shifted["rna"]}
    links = pd.concat(
        [cohort.scaffold, cohort.scaffold.assign(source="m" + cohort.scaffold["source"])]
    )
    weighted = isn.subtype(tables, fusion="wsnf", regulation=links, fusion_options={"beta": 0.5})
    assert_same(weighted.fused, isn.fusion.wsnf(tables, isn.fusion.pagerank(links), beta=0.5))
    contexts = isn.subtype(tables, fusion="csprv", regulation=links)
    assert_same(contexts.fused, isn.fusion.csprv(tables["mrna"], tables["mirna"], links))
    assert "CSPRV" in contexts.report()
    assert {"snf", "average", "anf", "skf", "nemo", "wsnf", "csprv"} == set(FUSIONS)


@pytest.mark.parametrize("name", ["neighbors", "mcl", "consensus", "snf-cc", "pins"])
def test_each_clustering_finds_clear_subtypes(cohort, shifted, name):
    few = {"resamples": 20, "perturbations": 5}
    options = {key: few[key] for key in CLUSTERINGS[name].parameters() if key in few}
    result = isn.subtype(shifted, n_clusters=3, clustering=name, clustering_options=options)
    assert isn.clustering.ari(result.labels, cohort.subtypes) == 1
    assert CLUSTERINGS[name].title in result.report()


def test_settings_of_one_view_reach_only_that_view(shifted):
    rna, protein = shifted.values()
    views = {
        "rna": isn.View(rna, distance="chi2", kernel="gaussian", weight=3),
        "protein": isn.View(protein, standardize=False, squared=True),
    }
    result = isn.subtype(views, fusion="anf", neighbors=7, sigma=0.4)
    affinities = [
        isn.fusion.gaussian_affinity(isn.distances(rna, metric="chi2")),
        isn.fusion.affinity(
            isn.distances(protein, standardize=False, squared=True), neighbors=7, sigma=0.4
        ),
    ]
    assert_same(result.fused, isn.fusion.anf(affinities, neighbors=7, weights=[3, 1]))
    recorded = result.summary()["views"]
    assert (recorded["rna"]["distance"], recorded["rna"]["squared"]) == ("chi2", False)
    assert (recorded["protein"]["distance"], recorded["protein"]["squared"]) == ("euclidean", True)


def test_the_sweep_includes_the_settings_of_the_job(cohort):
    views = {name: isn.View(t, weight=len(name)) for name, t in cohort.tables.items()}
    table = isn.subtype(views, fusion="anf", neighbors=8, sigma=0.6).stability.table
    scores = table.set_index(["neighbors", "sigma"])["ari"]
    assert scores[8, 0.6] == 1
    assert scores.min() < 1


def test_views_are_joined_by_id(shifted):
    rna, protein = shifted.values()
    mixed = {"rna": rna, "protein": protein.sample(frac=1, random_state=0)}
    assert_same(isn.subtype(mixed, **SNF).fused, by_hand(shifted))


def test_tied_distances_do_not_depend_on_order():
    rng = np.random.default_rng(0)
    views = [pd.DataFrame(rng.integers(2, size=(100, 3))).rename("s{}".format) for _ in range(2)]
    first = isn.subtype(views, **QUICK)
    second = isn.subtype([view.sample(frac=1, random_state=1) for view in views], **QUICK)
    assert_same(first.fused, second.fused, rtol=1e-6)
    pd.testing.assert_series_equal(first.labels, second.labels[first.labels.index])


def test_absent_patients_are_named_and_kept_on_request(cohort, nets, shifted):
    views = {"rna": nets["rna"], "protein": shifted["protein"].drop(["P05", "P06"])}
    shared = isn.subtype(views, **SNF)
    assert len(shared.labels) == 58
    assert "Left out 2 samples absent from protein: 'P05', 'P06'." in shared.notes
    kept = nets["rna"].sel(sample=shared.labels.index.tolist())  # against the whole cohort
    assert_same(shared.fused, by_hand(views | {"rna": kept}), rtol=1e-4)

    everyone = isn.subtype(views, fusion="nemo", n_clusters=3, survival=cohort.survival[5:])
    assert isn.clustering.ari(everyone.labels, cohort.subtypes) == 1
    assert everyone.view_labels["protein"].isna().sum() == 2
    assert everyone.logrank.groups["samples"].sum() == 55
    assert "NEMO" in everyone.report()


def test_a_gap_is_reported_with_its_view_feature_and_patient(cohort, shifted):
    gappy = shifted["protein"].copy()
    gappy.loc["P07", "G003"] = np.nan
    result = isn.subtype(shifted | {"protein": gappy}, **SNF)
    (text,) = result.notes
    assert all(word in text for word in ("protein: ", "G003", "P07"))
    assert isn.clustering.ari(result.labels, cohort.subtypes) == 1


def test_a_single_view_is_clustered_without_fusion(nets):
    result = isn.subtype(nets["rna"], **SNF)
    assert_same(result.fused, isn.fusion.affinity(isn.distances(nets["rna"])))
    assert any("nothing was fused" in text for text in result.notes)
    assert result.parameters["fusion"]["method"] == "none"


def test_an_extreme_patient_is_named(cohort):
    table = cohort.tables["rna"].copy()
    table.loc["P09"] = table.mean() + 4 * (table.loc["P09"] - table.mean())
    result = isn.subtype({"rna": isn.networks(table, cohort.scaffold)}, **QUICK)
    assert result.extreme.loc[0, ["view", "sample"]].tolist() == ["rna", "P09"]
    assert "P09" in result.report()


def test_a_full_set_of_principal_components_is_not_standardised(cohort, shifted):
    scores = isn.pca(shifted["rna"], n_components=59).scores
    result = isn.subtype(scores, **QUICK)
    assert isn.clustering.ari(result.labels, cohort.subtypes) == 1
    assert any("principal components" in text for text in result.notes)
    for other in (scores.iloc[:, :10], shifted["rna"], isn.View(scores, standardize=True)):
        assert isn.subtype(other, **SNF).views["standardize"].all()


@pytest.mark.parametrize("n", [3, 4, 7])
def test_tiny_cohorts_get_a_report(shifted, n):
    result = isn.subtype({name: table[:n] for name, table in shifted.items()}, n_clusters=n // 2)
    assert f"among {n} patients" in result.report()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"neighbors": 80}, "80 neighbours .* only 60"),
        ({"n_clusters": 61}, "61 clusters of 60"),
        ({"fusion": "SNF"}, "`fusion` must be one of 'snf'"),
        ({"fusion": "snf", "partial": True}, "Only NEMO"),
        ({"fusion": "anf", "iterations": 3}, "'iterations' does not apply"),
        ({"fusion": "wsnf"}, "needs `ranks`"),
        ({"fusion": "csprv"}, "regulators and their targets"),
        ({"fusion": "skf", "stability": True}, "needs the scaled kernel"),
        ({"clustering_options": {"inflation": 2}}, "'inflation' does not apply"),
        ({"sigma": 0}, "`sigma` must be"),
        ({"survival": pd.DataFrame({"time": [1], "event": [1]}, ["p01"])}, "known for 0 of the 60"),
        (
            {"survival": pd.DataFrame({"time": 1, "event": 2}, ["P01", "P02", "P03"])},
            "`event` must",
        ),
    ],
)
def test_mistakes_show_before_any_distance_is_computed(shifted, options, message):
    unusable = {name: table * np.inf for name, table in shifted.items()}
    with pytest.raises(isn.InputError, match=message):
        isn.subtype(unusable, **options)


@pytest.mark.parametrize("partial", [False, True])
def test_views_without_common_patients_show_the_cause(shifted, partial):
    with pytest.raises(isn.InputError, match=r"0 patients in common.*upper and lower case"):
        isn.subtype(shifted | {"protein": shifted["protein"].rename(str.lower)}, partial=partial)


def test_a_cluster_gives_the_same_result(client, nets):
    with client.as_current():
        remote = isn.subtype(nets, stability=False)
    local = isn.subtype(nets, stability=False)
    assert_same(remote.fused, local.fused, rtol=1e-4)
    pd.testing.assert_frame_equal(remote.markers, local.markers)


def test_wsnf_of_networks_is_the_same_through_subtype(cohort, nets):
    ranks = pd.Series(np.arange(1.0, 121), cohort.tables["rna"].columns)
    views = {name: isn.View(own, ranks=ranks) for name, own in nets.items()}
    result = isn.subtype(views, fusion="wsnf", fusion_options={"beta": 0.4}, **QUICK)
    assert_same(result.fused, isn.fusion.wsnf(nets, ranks, beta=0.4))
    assert result.views["standardize"].all()


def test_wsnf_holds_no_weight_for_every_edge():
    def peak(features):
        table = pd.DataFrame(np.random.default_rng(0).normal(size=(6, features)))
        tracemalloc.start()
        isn.fusion.wsnf([isn.networks(table)], pd.Series(1.0, table.columns))
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    with isn.cluster(threads=1):
        peak(9)  # compiling takes memory too
        assert peak(2_450) - peak(1_415) < 4 * 2e6  # for 2 million more edges
