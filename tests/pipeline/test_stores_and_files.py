"""Jobs on stores, and on files with awkward names or batches, through the command line."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import isn_dask as isn
from isn_dask.io.text import write_table
from tests.classifier.test_classifier import read, run


@pytest.fixture(autouse=True)
def folder(cohort, shifted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rna, batch = shifted["rna"], np.r_[["a", "b"] * 25, ["c"] * 10]
    tables = {"all": rna, "tcga.rna": 2 ** rna[:50], "new": 2 ** rna[50:]}
    tables |= {"labels": cohort.subtypes[:50], "batch": pd.Series(batch, rna.index, name="batch")}
    for name, table in tables.items():
        write_table(table, f"{name}.tsv")
    nets = isn.networks(rna, cohort.scaffold)
    isn.save(nets, "full.zarr")
    isn.save(nets, "compact.zarr", compact=True)


def summary(name="summary"):
    return json.loads(Path(f"out/{name}.json").read_text())


@pytest.mark.parametrize(
    "view", ["--networks compact.zarr", "--strengths full.zarr --table all.tsv"]
)
def test_a_store_with_measurements_gives_a_classifier_and_its_accuracy(view):
    run(f"subtype {view} --samples-in rows -k 3 --no-stability --save-classifier out/m.npz -o out")
    accuracy = isn.load_classifier("out/m.npz").accuracy
    assert summary()["classifier"]["accuracy"] == accuracy > 0.5  # chance is a third
    assert f"<dt>Classifier</dt><dd>{accuracy:.0%}" in Path("out/report.html").read_text("utf-8")


def test_a_classifier_without_measurements_is_refused_before_any_work():
    assert "--table" in run("subtype --networks full.zarr --save-classifier m.npz -o out", 1)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "views",
    [
        "--strengths full.zarr",
        "--networks full.zarr --networks all.tsv",
        "--networks full.zarr --values all.tsv --set all.batch=batch.tsv",
    ],
)
def test_a_full_store_makes_predict_use_propagation_on_every_view(views):
    run(f"predict {views} --labels labels.tsv -o out")
    assert summary("predictions")["parameters"]["prediction"]["method"] == "propagation"


def test_a_view_with_a_dot_in_its_name_gets_its_new_patients():
    views = "--values tcga.rna.tsv --values all.tsv --samples-in rows"
    run(f"subtype {views} --no-stability --save-classifier m.npz -o out")
    run("predict --classifier m.npz --new tcga.rna new.tsv -o out")
    assert list(summary("predictions")["views"]) == ["tcga.rna"]


def test_a_new_batch_of_a_logged_table_can_be_centred(cohort):
    job = "predict --values tcga.rna.tsv --new tcga.rna new.tsv --log --batch batch.tsv"
    run(f"{job} --labels labels.tsv --centre -o out")
    assert read("out/predictions.tsv")["subtype"].tolist() == cohort.subtypes[50:].tolist()


def test_batches_leave_counts_after_their_log_also_where_log_is_false(shifted):
    write_table((2 ** (shifted["rna"] - 7)).round(), "counts.tsv")
    job = "subtype --networks counts.tsv --samples-in rows --batch batch.tsv --no-stability"
    run(f"{job} --log --set counts.log=false -o out")
    assert summary()["views"]["counts"]["scale"] == "counts"
    assert sum("Removed the differences" in text for text in summary()["notes"]) == 1


def test_a_store_says_that_its_edges_keep_their_batches():
    said = run("subtype --networks full.zarr --batch batch.tsv --no-stability -o out")
    assert "the batches stay in their edges" in said
