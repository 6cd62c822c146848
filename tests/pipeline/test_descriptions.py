"""What marks the subtypes, how they relate to the clinic, and what the report makes of it."""

import html
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure
from scipy import stats

import isn_dask as isn
from isn_dask.cli import main
from isn_dask.io.text import write_table
from isn_dask.pipeline import marking
from isn_dask.pipeline.journal import Journal
from isn_dask.report import figures

QUICK = {"stability": False, "permutations": 0}


def text_of(result, part=""):
    page = result.report().split("</style>")[1]
    page = page.split(f"</{part}>")[0] if part else page
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())


def run(line):
    return CliRunner().invoke(main, ["subtype", *line.split()])


@pytest.fixture(scope="module")
def clinical(cohort):
    rng, planted = np.random.default_rng(0), cohort.subtypes
    stage = np.array(["I", "II", "III", "IV"])[planted - rng.integers(2, size=60)]
    return cohort.survival.assign(
        age=rng.normal(60, 9, 60), stage=stage, known="c" + planted.map(str)
    )


@pytest.fixture(scope="module")
def sets(shifted):
    return {f"=set{i}": list(shifted["rna"].columns[i::3][:20]) for i in range(3)}


@pytest.fixture(scope="module")
def result(shifted, clinical, sets):
    noise = pd.DataFrame(np.random.default_rng(2).normal(size=(60, 200)), clinical.index)
    views = {"noise": noise, "rna": shifted["rna"].mask(np.eye(60, 120, dtype=bool))}
    return isn.subtype(views, clinical=clinical, covariates=["age"], gene_sets=sets, permutations=0)


def test_features_match_a_plain_loop_and_the_view_that_carried_comes_first(result, shifted):
    table, found = shifted["rna"].mask(np.eye(60, 120, dtype=bool)), result.marker_features
    assert found["view"].unique().tolist() == ["rna", "noise"]
    assert found[found["view"] == "noise"]["weak"].all()
    assert not found[found["effect"] > 2]["weak"].any()
    for subtype, rows in found[found["view"] == "rna"].groupby("subtype"):
        own, rest = table[result.labels == subtype], table[result.labels != subtype]
        effect = (own.mean() - rest.mean()) / np.sqrt((own.var() + rest.var()) / 2)
        expected = pd.concat([effect.nlargest(5), effect.nsmallest(5)])
        assert rows["feature"].tolist() == expected.index.tolist()
        np.testing.assert_allclose(rows["effect"], expected)
        np.testing.assert_allclose(rows["mean"], own.mean()[expected.index])
    assert not any("pvalue" in own for own in (found, result.pathways))
    assert result.markers.empty


def test_each_subtype_has_its_planted_pathway(result, cohort):
    planted = cohort.subtypes.groupby(result.labels).agg(lambda own: own.mode()[0])
    best = result.pathways.loc[result.pathways.groupby("subtype")["effect"].idxmax()]
    assert best["set"].tolist() == [f"=set{own - 1}" for own in planted]


def test_clinical_columns_and_hazards(result, clinical):
    tested = result.associations.table
    assert set(tested.index) == {"age", "stage", "known"}
    assert tested.loc["known", "ari"] > 0.9
    ages = [own for _, own in clinical["age"].groupby(result.labels)]
    assert tested.loc["age", "pvalue"] == pytest.approx(stats.kruskal(*ages).pvalue)
    outcome = result.labels, clinical["time"], clinical["event"]
    expected = isn.survival.cox(*outcome, covariates=clinical[["age"]])
    pd.testing.assert_frame_equal(result.hazards.table, expected.table)
    first = text_of(result, "header")
    assert "3 subtypes among 60 patients Well supported." in first
    assert f"{expected.table['hazard_ratio'].iloc[1]:.2f} (" in first
    assert "differ: known, stage" in first


@pytest.mark.parametrize("apart", [False, True])
def test_no_patient_counts_twice(shifted, clinical, apart):
    table = clinical.assign(PATIENT_ID=[f"X{i // 2}" for i in range(60)])
    tables = {"clinical": table}
    if apart:
        tables = {"survival": table[["time", "event"]], "clinical": table[["PATIENT_ID", "age"]]}
    found = isn.subtype(shifted, **tables, **QUICK)
    assert len(found.survival) == found.hazards.samples == found.logrank.groups.samples.sum() == 30
    assert found.associations.table.loc["age", "samples"] == 30


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda c: {"clinical": c, "covariates": ["agee"]}, "'agee', but .* are 'age', 'stage'"),
        (lambda c: {"clinical": c, "covariates": "time"}, "names 'time'"),
        (lambda c: {"clinical": c[["age"]], "covariates": ["age"]}, "need survival"),
        (lambda c: {"clinical": c.assign(x=c.index), "covariates": ["x"]}, "60 levels"),
        (lambda c: {"clinical": c.rename(index=str.lower)}, "known for 0 of the 60"),
        (lambda c: {"gene_sets": {"a": ["TP53", "MYC", "EGFR"]}}, "No gene set has 3"),
    ],
)
def test_mistakes_are_refused_before_any_work(shifted, clinical, change, message, monkeypatch):
    monkeypatch.setattr(
        "isn_dask.pipeline.default_method.find", lambda *_, **__: pytest.fail("worked")
    )
    with pytest.raises(isn.InputError, match=message):
        isn.subtype(shifted, **change(clinical))


def test_a_covariate_that_is_the_subtypes_costs_only_the_hazards(cohort, shifted, clinical):
    twin = cohort.subtypes.map(str).to_frame("twin")
    found = isn.subtype(shifted["rna"], survival=clinical, covariates=twin, fusion="snf", **QUICK)
    assert found.hazards is None
    text = text_of(found)
    assert all(part in text for part in ("no hazard ratios", "Not tested.", "Higher level"))
    assert "principal components" not in text


def test_wiring_is_marked_by_edges_and_not_by_features(cohort, sets):
    table = cohort.tables["rna"]
    full = isn.networks(table, cohort.scaffold).compute()
    found = isn.subtype({"rna": isn.View(full, table=table)}, gene_sets=sets, **QUICK)
    assert (found.markers["cause"] == "wiring").mean() > 0.8
    assert set(found.pathways["of"]) == {"levels", "edges"}
    assert "No feature sets a subtype apart" in text_of(found)
    edge = found.markers.iloc[0]
    weights = found.marker_values["rna", f"{edge.source} – {edge.target}"]
    assert weights[found.labels == edge.subtype].mean() == pytest.approx(edge["mean"], rel=1e-4)


def test_large_dense_networks_are_cut_to_the_rewired_features(monkeypatch):
    monkeypatch.setattr(marking, "_MOST_NODES", 120)
    wired = isn.simulate.cohort(150, 120, correlation=0.7)
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 240)), wired.subtypes.index)
    nets = isn.networks(pd.concat([noise.add_prefix("N"), wired.tables["rna"]], axis=1))
    journal, labels = Journal(), wired.subtypes
    cut = marking.describe({"rna": isn.View(nets)}, labels, 5, None, journal)["markers"]
    assert "among the 120 of 360 features" in journal.notes[0]
    both = cut.merge(isn.marker_edges(nets, labels, top=5), on=["subtype", "source", "target"])
    assert len(both) >= 12


def test_one_cloud_shows_nothing_about_subtypes(clinical, sets, tmp_path):
    cloud = isn.simulate.cohort(60, 120, correlation=0).tables
    found = isn.subtype(cloud, clinical=clinical, covariates=["age"], gene_sets=sets)
    found.save(tmp_path)
    text = text_of(found)
    assert text.startswith("No subtypes among 60 patients These patients cannot be told from")
    assert not re.search("Log-rank|What marks|Clinical columns|ilhouette|ARI|nan", text)
    assert not list(tmp_path.glob("report_*"))
    forced = isn.subtype(cloud, n_clusters=3, markers=0)
    assert "arbitrary cuts" in (first := text_of(forced, "header"))
    assert "Resampling dissolves" in first


def test_doubts_head_the_report(result, shifted, cohort):
    table = shifted["rna"].mask(np.outer(cohort.subtypes == 1, np.arange(120) < 30))
    table.iloc[0], table.iloc[1] = 2 ** table.iloc[0], table.iloc[2]
    first = text_of(isn.subtype(table, markers=0), "header")
    for part in ("Tentative.", "1 odd patient", "likely duplicates", "share of missing values"):
        assert part in first
    assert "Tentative." in text_of(replace(result, pvalue=0.03), "header")


def test_the_command_writes_safe_tables_and_spares_the_users_own(
    shifted, clinical, sets, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    write_table(shifted["rna"], "rna.tsv")
    write_table(clinical.rename(columns={"time": "os_months", "event": "gone"}), "clinical.tsv")
    write_table(clinical[["age", "stage"]], "markers.tsv")
    lines = ("\t".join([name, "", *members]) for name, members in sets.items())
    (tmp_path / "sets.gmt").write_text("\n".join(lines))
    (tmp_path / "job.toml").write_text(
        'clinical = "clinical.tsv"\ncovariates = ["age"]\ngene_sets = "sets.gmt"\n'
    )
    inputs = {path: path.read_bytes() for path in tmp_path.iterdir()}
    line = "--values rna.tsv --time os_months --event gone --no-stability -o . "
    assert (done := run(line + "--config job.toml")).exit_code == 0, done.output
    assert set(pd.read_csv("report_hazards.tsv", sep="\t")["term"]) == {"subtype", "age"}
    assert set(pd.read_csv("report_clinical.tsv", sep="\t")["column"]) == {"age", "stage", "known"}
    assert pd.read_csv("report_pathways.tsv", sep="\t")["set"].str.startswith("'=").all()
    line += "--overwrite --survival clinical.tsv --clinical markers.tsv --covariates age,stage"
    assert (done := run(line)).exit_code == 0, done.output
    assert "stage" in set(pd.read_csv("report_hazards.tsv", sep="\t")["term"])
    assert not (tmp_path / "report_pathways.tsv").exists()
    assert all(path.read_bytes() == content for path, content in inputs.items())
    assert "an input of this run" in run(line + " --gene-sets report_markers.tsv").output


def test_a_network_too_large_to_hold_is_drawn_from_pools(result, monkeypatch):
    monkeypatch.setattr(figures, "_POOLS", 12)
    ax = Figure().add_subplot()
    figures._network(replace(result, fused=result.fused.chunk()), ax)
    cells = ax.images[0].get_array().filled(np.nan)
    within = np.kron(np.eye(3), np.ones((4, 4))) > 0
    assert np.nanmean(cells[within]) > 5 * cells[~within].mean()
    assert ax.get_xlabel() == "60 patients"


def test_a_gap_is_named_and_an_id_cannot_pass_for_a_warning(shifted):
    rna = shifted["rna"].rename(index={"P01": "odd patient"})
    rna.iloc[0, 7] = np.nan
    result = isn.subtype(rna, stability=False, markers=0)
    assert any(f"('odd patient') in 1 feature ({rna.columns[7]!r})" in n for n in result.notes)
    assert not result.warnings
    assert "Unlike a single cloud: p < 0.001" in repr(result)
    assert result.summary()["classifier"] is None


def test_a_list_of_batches_follows_its_patients_when_some_are_left_out(shifted):
    rna = isn.View(shifted["rna"], batch=["a", "b"] * 30)
    result = isn.subtype({"rna": rna, "protein": shifted["protein"][5:]}, stability=False)
    assert result.classifier.n_known == 55
    assert sum("absent from" in text for text in result.notes) == 1


def test_features_that_were_not_selected_play_no_part(shifted):
    noise = shifted["rna"].iloc[:, :30] * 0 + np.random.default_rng(0).normal(size=(60, 30))
    nets = isn.networks(shifted["rna"].join(noise := noise.add_prefix("noise ")))
    assert isn.subtype(isn.select(nets, features=noise.columns)).is_one_cloud


@pytest.mark.filterwarnings("error:Glyph")
def test_the_report_leaves_unusual_letters_to_the_browser(shifted):
    assert "遺伝子" in isn.subtype(shifted["rna"].add_prefix("遺伝子"), stability=False).report()


def test_a_missing_covariate_leaves_a_patient_out_of_the_cox_model_only(shifted, cohort):
    ages = pd.Series(np.r_[np.nan, 41:100], cohort.survival.index, name="age")
    result = isn.subtype(shifted["rna"], survival=cohort.survival, covariates=ages, stability=False)
    assert (len(result.labels), result.hazards.samples) == (60, 59)
    assert [text[:19] for text in result.notes if "Left out" in text] == ["Cox model: Left out"]
