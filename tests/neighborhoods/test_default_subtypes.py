"""The default method: right where there are subtypes, and silent where there are none."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.spatial.distance import cdist

import isn_dask as isn
from isn_dask.cli import main
from isn_dask.neighborhoods.graphs import neighbors_of
from isn_dask.pipeline import default_method
from isn_dask.preparation.scales import learn_scale
from tests.clouds import GAUSSIAN, cloud, groups, labelled

ari = isn.clustering.ari


def subtype(views, **options):
    return isn.subtype(views, **{"stability": False, "markers": 0, **options})


def said(result, *words):
    return any(all(word in text for word in words) for text in result.notes)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_neighbours_are_those_of_a_full_sort(rng):
    points = rng.standard_normal((700, 7))
    apart = cdist(points, points) + np.diag(np.full(700, np.inf))
    np.testing.assert_array_equal(neighbors_of(points, 9)[0], apart.argsort(axis=1)[:, :9])


@pytest.mark.parametrize(
    ("kind", "draw"),
    [
        ("counts", lambda rng, s: rng.poisson(rng.lognormal(1, 2, s))),
        ("counts", lambda rng, s: rng.dirichlet(np.full(s[1], 0.1), s[0])),
        ("intensities", lambda rng, s: rng.lognormal(15, 2, s)),
        ("intensities", lambda rng, s: rng.lognormal(5, 2, s).round().clip(20, 16_000)),
        ("intensities", lambda rng, s: rng.lognormal(5, 2, s) + rng.normal(0, 80, s)),
        ("logs", lambda rng, s: rng.normal(25, 3, s)),
        ("logs", lambda rng, s: rng.normal(0, 100, s)),
        ("logs", lambda rng, s: np.log2(1 + rng.poisson(rng.lognormal(1, 2, s)))),
        ("proportions", lambda rng, s: rng.beta(0.3, 1, s)),
        ("binary", lambda rng, s: rng.random(s) < 0.02),
        ("binary", lambda rng, s: rng.binomial(2, 0.3, s)),
    ],
)
def test_the_scale_shows_in_the_values_despite_gaps_and_a_wild_patient(kind, draw, rng):
    values = draw(rng, (40, 300)).astype(float)
    values[rng.random(values.shape) < 0.1] = np.nan
    values[0] = rng.lognormal(8, 3, 300)
    assert learn_scale(values).kind == kind


@pytest.mark.parametrize("k", [2, 3, 8])
def test_clear_groups_and_their_number_are_found(k, rng):
    views, truth = groups(rng, k=k)
    result = isn.subtype(views)
    assert ari(result.labels, truth) == 1
    assert result.pvalue < 0.001
    assert result.partitions[k].equals(result.labels.rename(k))
    assert result.partitions.nunique().to_dict() == {count: count for count in range(1, 16)}
    assert result.stability.subtypes.min() == result.stability.patients.min() == 1


def test_single_clouds_seldom_get_subtypes(rng):
    results = [
        subtype(cloud(kind, rng, n=60, p=100, n_views=1 + run % 2))
        for kind in GAUSSIAN
        for run in range(15)
    ]
    assert sum(result.labels.nunique() > 1 for result in results) <= 3
    assert all((r.labels == 1).all() == (r.pvalue >= 0.05) for r in results)


def test_one_cloud_is_the_headline_and_can_be_cut_on_request(rng):
    views = cloud("independent", rng)
    result = isn.subtype(views)
    assert "<h1>No subtypes among 120 patients</h1>" in result.report()
    forced = isn.subtype(views, n_clusters=3)
    assert forced.labels.nunique() == 3
    assert said(forced, "arbitrary cuts")
    assert forced.stability.subtypes.mean() < 0.75


@pytest.mark.parametrize("on_scaffold", [False, True])
def test_subtypes_that_differ_only_in_wiring_are_carried_by_edges(on_scaffold):
    cohort = isn.simulate.cohort()
    scaffold = cohort.scaffold if on_scaffold else None
    result = subtype({name: isn.networks(x, scaffold) for name, x in cohort.tables.items()})
    assert ari(result.labels, cohort.subtypes) >= 0.95
    assert result.views["edge_share"].min() > 0.9


def test_opposite_groups_are_carried_by_nodes_and_a_full_store_takes_its_table(rng, tmp_path):
    (table,), truth = groups(rng, k=2, p=100)
    result = subtype(isn.networks(table))
    assert ari(result.labels, truth) == 1
    assert result.views["edge_share"].max() == 0
    isn.save(isn.networks(table), tmp_path / "full.zarr")
    stored = isn.load(tmp_path / "full.zarr")
    assert said(subtype(stored), "edges alone", "--table")
    assert ari(subtype(isn.View(stored, table=table[::-1])).labels, truth) == 1
    with pytest.raises(isn.InputError, match="`table` lacks 'P00000'"):
        subtype(isn.View(stored, table=table[1:]))


def test_an_unlogged_patient_is_named_and_moves_nobody(rng):
    cohort = isn.simulate.cohort()
    rna = cohort.tables["rna"].copy()
    rna.iloc[7] = 2 ** rna.iloc[7]
    result = subtype(isn.networks(rna, cohort.scaffold))
    assert said(result, "1 odd patient", "P008")
    assert ari(result.labels.drop("P008"), cohort.subtypes) > 0.95

    views, truth = groups(rng, k=2)
    views[0].iloc[:4] += 4 * rng.standard_normal(300)
    assert ari(subtype(views).labels[4:], truth) == 1


def test_duplicates_are_named_and_are_no_evidence(rng):
    (table,) = cloud("independent", rng, n=50)
    again = (table + 0.01 * rng.standard_normal(table.shape)).add_suffix("b", axis=0)
    result = subtype(pd.concat([table, again]))
    assert said(result, "50 pairs of likely duplicates", "P00000 = P00000b")
    assert (result.labels == 1).all()


def test_views_of_noise_count_for_little(rng):
    views, truth = groups(rng)
    result = subtype([*views, *cloud("independent", rng, n_views=2)])
    assert ari(result.labels, truth) == 1
    assert result.views["weight"].iloc[0] > 0.8

    (table,), truth = groups(rng, n=60, apart=1)
    lucky = labelled(np.random.default_rng(1).normal(size=(60, 50)))
    result = subtype([table, lucky])
    assert result.views["pvalue"].iloc[1] < 0.005
    assert ari(result.labels, truth) == 1


def test_a_long_group_is_not_cut_across(rng):
    (table,), truth = groups(rng, apart=1)
    table += 0.7 * rng.standard_normal((120, 1)) @ rng.standard_normal((1, 300))
    result = subtype(table)
    assert result.cluster_counts["eigengap"].idxmax() > 3
    assert ari(result.labels, truth) == 1


def test_counts_do_not_cluster_by_depth(rng):
    (logs,), truth = groups(rng)
    counts = labelled(rng.poisson(2 ** (logs - 7) * rng.choice([0.3, 10], (120, 1))))
    result = subtype({"rna": counts})
    assert ari(result.labels, truth) == 1
    assert said(result, "rna: The values look like counts")
    assert subtype(isn.View(counts, scale="logs")).views["scale"].tolist() == ["logs"]


def test_subtypes_that_follow_a_level_or_gaps_are_said_to(rng):
    truth = np.arange(90) % 3
    result = subtype(labelled(rng.standard_normal((90, 100)) + 2 * truth[:, None]))
    assert ari(result.labels, truth) == 1
    assert said(result, "follow the patients' overall level")
    (table,), truth = groups(rng, k=2)
    gappy = table.mask(rng.random(table.shape) < 0.3 * truth.to_numpy()[:, None])
    assert said(subtype(gappy), "follow the patients' share of missing values")


def test_patients_who_lack_a_view_or_share_no_feature_are_placed(rng):
    (first, second), truth = groups(rng, n_views=2)
    first.iloc[0, :150] = first.iloc[1, 150:] = np.nan
    result = subtype([first[:90], second[40:]], partial=True)
    assert len(result.labels) == 120
    assert ari(result.labels, truth) == 1


def test_no_name_or_order_changes_a_doubtful_result(rng):
    views, _ = groups(rng, apart=0.17, n_views=2)
    views.append(labelled(rng.random((120, 30)) < 0.03).astype(float))
    result = isn.subtype(views, n_clusters=4)
    names = pd.Series(rng.permutation(120).astype(str), views[0].index)
    others = [
        v.sample(frac=1, random_state=i).iloc[:, ::-1].rename(names) for i, v in enumerate(views)
    ]
    other = isn.subtype(others[::-1], n_clusters=4)
    pd.testing.assert_frame_equal(
        other.partitions.loc[names].set_axis(result.labels.index), result.partitions
    )
    assert other.pvalue == pytest.approx(result.pvalue)
    np.testing.assert_allclose(other.stability.patients[names], result.stability.patients)


def test_settings_of_the_published_methods_bring_snf(rng):
    views, _ = groups(rng, n_views=2)
    implied = subtype(views, sigma=0.5)
    assert implied.fused.equals(subtype(views, fusion="snf").fused)
    assert said(implied, "'snf'", "sigma")
    assert implied.pvalue is None
    with pytest.raises(isn.InputError, match="Only the default method uses `scale`"):
        subtype(isn.View(views[0], scale="logs"), fusion="snf")


def test_a_large_cohort_keeps_its_network_sparse(rng, tmp_path, monkeypatch):
    monkeypatch.setattr(default_method, "HELD_UP_TO", 500)
    views, truth = groups(rng, n=600, p=40, apart=1.5)
    result = subtype(views)
    assert ari(result.labels, truth) == 1
    result.save(tmp_path)
    assert not (tmp_path / "fused.tsv").exists()
    links = pd.read_csv(tmp_path / "neighbors.tsv", sep="\t")
    assert links["weight"].sum() == pytest.approx(300)
    first, second, weight = links.iloc[1234]
    assert result.fused.sel(sample=second, other=first).values == pytest.approx(weight)


def test_the_command_builds_networks_from_the_prepared_table_without_its_batches(tmp_path):
    cohort, rng = isn.simulate.cohort(), np.random.default_rng(0)
    batch = pd.Series(np.arange(150) % 2, cohort.subtypes.index, name="plate")
    logs = cohort.tables["rna"] + 2 * rng.standard_normal((2, 400))[batch]
    (2**logs).to_csv(tmp_path / "rna.csv")
    batch.to_csv(tmp_path / "batch.csv")
    cohort.scaffold.to_csv(tmp_path / "edges.csv", index=False)
    words = ["subtype", "--networks", tmp_path / "rna.csv", "--scaffold", tmp_path / "edges.csv"]
    words += ["--batch", tmp_path / "batch.csv", "-o", tmp_path / "out"]
    ran = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert ran.exit_code == 0, ran.output
    found = pd.read_csv(tmp_path / "out/partitions.tsv", sep="\t", index_col=0)
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert (summary["n_clusters"], summary["views"]["rna"]["scale"]) == (3, "intensities")
    assert ari(found["k3"], cohort.subtypes) > 0.9


@pytest.mark.parametrize(
    ("name", "least"), [("cellbench_counts", 0.8), ("cptac_coad_tumour_normal", 0.9)]
)
def test_real_cohorts(name, least, shared):
    folder = shared / "cohorts" / name
    table = pd.read_csv(next(folder.glob("*.tsv.gz")), sep="\t", index_col=0)
    classes = pd.read_csv(folder / "classes.tsv", sep="\t", index_col=0).iloc[:, 0]
    assert ari(subtype(table).labels, classes) >= least


def test_a_gene_that_excel_made_a_date_does_not_stop_the_job(rng, tmp_path):
    (table,), _ = groups(rng, n=30, p=40)
    table.rename(columns={"G3": "1-Mar"}).to_csv(tmp_path / "rna.csv")
    words = ["subtype", "--values", tmp_path / "rna.csv", "--samples-in", "rows", "-o", tmp_path]
    ran = CliRunner().invoke(main, list(map(str, words)))
    assert ran.exit_code == 0, ran.output
    assert "'1-Mar' are dates" in (tmp_path / "summary.json").read_text()


def test_rare_mutations_make_no_subtypes_unless_they_go_together(rng):
    tables = [labelled(rng.random((120, 80)) < 0.02) for _ in range(6)]
    assert sum(subtype(table).labels.nunique() > 1 for table in tables) <= 1
    truth = np.arange(120) % 3
    table = labelled(rng.random((120, 60)) < 0.02 + 0.5 * (np.arange(60) // 20 == truth[:, None]))
    assert ari(subtype(table).labels, truth) > 0.9


def test_the_edges_of_a_long_cloud_make_no_subtypes(rng):
    cohorts = (cloud("one factor", rng, p=150, n_views=3) for _ in range(5))
    results = [subtype([isn.networks(view) for view in views]) for views in cohorts]
    assert all(result.views["edge_share"].max() == 0 for result in results)
