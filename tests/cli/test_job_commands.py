"""`subtype`, `predict` and `demo`, from files to files."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import isn_dask as isn
from isn_dask.cli import main
from isn_dask.io.text import write_table

HURI = "--scaffold data/huri/HuRI.tsv --id-map data/huri/ensembl_to_symbol.tsv"
GENES, MIRNAS = "data/gbm/gene_expression.tsv.gz", "data/gbm/mirna_expression.tsv.gz"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def data(shared):
    Path("data").symlink_to(shared / "data")


@pytest.fixture
def cohort():
    cohort = isn.simulate.cohort(60, 120, correlation=0.7)
    for name, table in (cohort.tables | {"edges": cohort.scaffold, "os": cohort.survival}).items():
        write_table(table, f"{name}.tsv")
    return cohort


def run(line, status=0):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def table(path):
    return pd.read_csv(path, sep="\t", index_col=0)


def summary(path="out/summary.json"):
    return json.loads(Path(path).read_text(encoding="utf-8"))


@pytest.mark.parametrize(("scaffold", "edges"), [(HURI, 232), ("", 1_124_250)], ids=["huri", "all"])
def test_gbm_networks_with_mirna_values(data, scaffold, edges):
    survival = "--survival data/gbm/survival.tsv"
    result = run(f"subtype --networks {GENES} --values {MIRNAS} {scaffold} {survival} -o out")
    assert f"100 patients × {edges:,} edges" in result.stderr
    assert Path("out/subtypes.tsv").read_text().startswith("sample\tsubtype\nTCGA-02-0001\t")
    views = summary()["views"]
    assert views["gene_expression"]["edges"] == edges
    assert not views["gene_expression (values)"]["fused"]
    assert sum(group["observed"] for group in summary()["logrank"]["groups"]) == 96
    assert all(text in result.stderr for text in summary()["notes"])
    assert table("out/fused.tsv").shape == (100, 100)


def test_gbm_values_give_the_numbers_of_snftool_and_survdiff(data, shared):
    exact = "-k 3 --clustering-option start=snftool --survival data/gbm/survival.tsv"
    run(f"subtype --values {GENES} --values {MIRNAS} {exact} -o out")
    reference = shared / "reference"
    expected = table(reference / "snf/gbm_fused.tsv.gz")
    np.testing.assert_allclose(table("out/fused.tsv"), expected, rtol=1e-9, atol=1e-14)
    labels = table(reference / "clusters/gbm_labels.tsv")["snf_k3"]
    assert isn.clustering.ari(table("out/subtypes.tsv")["subtype"], labels) == 1
    pvalue = table(reference / "clusters/gbm_logrank.tsv").loc["snf_k3", "p"]
    assert summary()["logrank"]["pvalue"] == pytest.approx(pvalue, rel=1e-8)


def test_wsnf_with_files_of_ranks(data, shared):
    ranks = [f"--ranks {kind}_expression=data/gbm/{kind}_ranking.tsv" for kind in ("gene", "mirna")]
    run(f"subtype --values {GENES} --values {MIRNAS} --fusion wsnf {' '.join(ranks)} -o out")
    expected = table(shared / "reference/wsnf/gbm_fused.tsv.gz")
    np.testing.assert_allclose(table("out/fused.tsv"), expected, rtol=1e-9, atol=1e-14)


def test_snf_of_kirc_components_needs_no_more_options(data, shared):
    views = " ".join(f"--values data/kirc/{name}.tsv.gz" for name in ("GE", "ME", "MI"))
    run(f"subtype {views} --fusion snf --survival data/kirc/survival.tsv -o out")
    expected = table(shared / "reference/snf/kirc_fused.tsv.gz")
    np.testing.assert_allclose(table("out/fused.tsv"), expected, rtol=1e-9, atol=1e-14)


def test_dense_aml_networks_with_undefined_edges(data):
    run("subtype --networks data/aml/expression.tsv.gz --samples-in rows -o out")
    assert np.isfinite(table("out/fused.tsv")).all(axis=None)
    assert summary()["views"]["expression"]["edges"] == 4812 * 4811 // 2
    notes = " ".join(summary()["notes"])
    assert "188 constant" in notes
    assert "201 features" in notes


def test_a_store_a_job_file_and_options_agree(cohort):
    run("networks rna.tsv --scaffold edges.tsv -o rna.zarr")
    Path("jobs").mkdir()
    Path("jobs/job.toml").write_text("""
        fusion = "anf"
        scaffold = "../edges.tsv"
        fusion_options = { steps = 1 }
        [views.rna]
        networks = "../rna.tsv"
        [views.protein]
        strengths = "../protein.tsv"
        distance = "correlation"
        kernel = "gaussian"
        weight = 2
    """)
    run("subtype --config jobs/job.toml -o first")
    run(
        "subtype --networks rna.zarr --strengths protein.tsv --scaffold edges.tsv --fusion anf "
        "--fusion-option steps=1 --distance protein=correlation --kernel protein=gaussian "
        "--set protein.weight=2 -o second"
    )
    rna, protein = (isn.networks(own, cohort.scaffold) for own in cohort.tables.values())
    strengths = isn.distances(isn.strength(protein), metric="correlation")
    affinities = [isn.fusion.affinity(isn.distances(rna)), isn.fusion.gaussian_affinity(strengths)]
    expected = isn.fusion.anf(affinities, weights=[1, 2], steps=1)
    for folder in ("first", "second"):
        np.testing.assert_allclose(table(f"{folder}/fused.tsv"), expected, rtol=1e-4)
        assert summary(f"{folder}/summary.json")["views"]["protein"]["kind"] == "strengths"


def test_results_are_replaced_only_on_request_and_nothing_else_is(cohort):
    run("subtype --values rna.tsv --survival os.tsv -k 2 -o out")
    Path("out/notes.txt").write_text("mine")
    before = {path.name: path.read_bytes() for path in Path("out").iterdir()}
    # The refusal comes before any input is opened.
    assert "--overwrite" in run("subtype --values absent.tsv -o out", status=1).stderr
    run("subtype --values rna.tsv --survival os.tsv -k 99 -o out --overwrite", status=1)
    assert {path.name: path.read_bytes() for path in Path("out").iterdir()} == before
    run("subtype --values rna.tsv --survival os.tsv -k 3 -o out --overwrite")
    assert {path.name for path in Path("out").iterdir()} == set(before)
    assert summary()["n_clusters"] == 3
    assert Path("out/notes.txt").read_text() == "mine"


def test_predict_assigns_patients_from_separate_files(cohort):
    for name, own in cohort.tables.items():
        write_table(own[:45], f"{name}.tsv")
        write_table(own.iloc[45:, :0:-1].T, f"new_{name}.tsv")  # transposed, and one gene short
    views = "--networks rna.tsv --networks protein.tsv --scaffold edges.tsv"
    run(f"subtype {views} -k 3 -o out")
    new = "--new rna.tsv new_rna.tsv --new protein new_protein.tsv"
    assert (
        "15 new patients" in run(f"predict {views} {new} --labels out/subtypes.tsv -o out").stdout
    )
    labels = pd.concat(table(f"out/{name}.tsv")["subtype"] for name in ("subtypes", "predictions"))
    assert isn.clustering.ari(labels, cohort.subtypes) == 1
    assert any("'G001'" in text for text in summary("out/predictions.json")["notes"])

    write_table(pd.DataFrame({"age": 50, "dose": 1.5 * cohort.subtypes[:45]}), "doses.tsv")
    run(f"predict {views} {new} --outcome doses.tsv --label-column dose -o doses")
    assert table("doses/predictions.tsv")["outcome"].corr(cohort.subtypes) > 0.9


def test_the_demo_recovers_its_subtypes_and_can_be_run_again():
    printed = (demo := run("demo")).stdout
    assert "arbitrary cuts" not in demo.output
    assert "simulated" in printed
    assert "simulated" in Path("isn-dask-demo/report.html").read_text(encoding="utf-8")
    found, planted = (
        table(f"isn-dask-demo/{p}subtypes.tsv")["subtype"] for p in ("", "simulated_")
    )
    assert isn.clustering.ari(found, planted) > 0.95
    assert f"from networks  {isn.clustering.ari(found, planted):.2f}" in printed
    run(printed.rpartition("isn-dask ")[2])  # the command that it suggests
    pd.testing.assert_series_equal(table("out/subtypes.tsv")["subtype"], found)
    assert "isn-dask-demo-2" in run("demo").stdout
    run("demo -o isn-dask-demo --seed 1", status=1)
    run("demo -o isn-dask-demo --seed 1 --overwrite")
