"""The models through `subtype` and `predict`, in Python and on the command line."""

import json

import pandas as pd
import pytest
from click.testing import CliRunner

import isn_dask as isn
from isn_dask.cli import main
from tests.models import planted
from tests.models.quick import OPTIONS, each, model, needs_torch

METHODS = {
    "ICluster": "icluster",
    "RMKLLPP": "rmkl-lpp",
    "INF": "inf",
    "MoGCN": "mogcn",
    "FewShot": "few-shot",
}


def run(*arguments):
    result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output


def flags(flag, name):
    return [f"{flag}={key}={json.dumps(value)}" for key, value in OPTIONS[name].items()]


def table(path):
    return pd.read_csv(path, sep="\t", index_col=0)


@pytest.fixture
def files(cohort, tmp_path):
    for name, view in cohort[0].items():
        view.to_csv(tmp_path / f"{name}.tsv", sep="\t")
    return [*(f"--values={tmp_path / name}.tsv" for name in cohort[0]), "--samples-in=rows"]


@pytest.mark.parametrize(
    ("name", "learnt"), [("ICluster", "selected"), ("RMKLLPP", "kernel_weights")]
)
def test_subtype_runs_a_model(name, learnt, cohort, files, tmp_path):
    out = tmp_path / "out"
    run("subtype", *files, "--clustering", METHODS[name], "-k", 3, "--seed", 4, "-o", out)
    assert isn.clustering.ari(table(out / "subtypes.tsv")["subtype"], cohort[1]) > 0.95
    summary = json.loads((out / "summary.json").read_text())
    assert set(summary["model"][learnt]) == {"rna", "protein"}
    assert summary["parameters"]["clustering"]["seed"] == 4


@needs_torch
def test_subtype_compares_only_the_cells_that_sccan_sampled(tmp_path):
    counts, types = planted.counts(600, 100, depth=3)
    pd.DataFrame(counts.toarray()).rename("c{}".format).to_csv(tmp_path / "cells.tsv", sep="\t")
    options = [*flags("--clustering-option", "ScCAN"), "--clustering-option=max_cells=150", "-k", 4]
    out = tmp_path / "out"
    view = "--values", tmp_path / "cells.tsv", "--samples-in=rows"
    run("subtype", *view, "--clustering=sccan", *options, "-o", out)
    patients = table(out / "patients.tsv")
    assert isn.clustering.ari(patients["subtype"].to_numpy(), types) > 0.9
    assert table(out / "fused.tsv").shape == (150, 150)
    assert patients["silhouette"].count() == 150
    assert "150 sampled cells" in (out / "report.html").read_text(encoding="utf-8")


@each("INF", "MoGCN", "FewShot")
def test_predict_gives_the_estimators_own_result(name, cohort, files, tmp_path):
    views, groups = cohort
    groups[:60].rename("subtype").to_csv(tmp_path / "known.tsv", sep="\t", index_label="sample")
    options = ["--method", METHODS[name], *flags("--method-option", name), "--neighbors=12"]
    run("predict", *files, "--labels", tmp_path / "known.tsv", *options, "-o", tmp_path / "out")
    found = table(tmp_path / "out" / "predictions.tsv")
    assert list(found) == ["subtype", "confidence", "score_A", "score_B", "score_C"]
    assert (found["subtype"] == groups[60:]).mean() > 0.85
    direct = model(name, neighbors=12).fit(views, groups[:60])
    assert found.iloc[:, 2:].to_numpy() == pytest.approx(direct.probabilities_[60:], abs=1e-3)
    summary = json.loads((tmp_path / "out" / "predictions.json").read_text())
    assert summary["model"].keys() == direct.summary().keys()


def test_settings_that_a_model_would_ignore_are_refused(cohort):
    views, groups = cohort
    with pytest.raises(isn.InputError, match="'fusion' does not apply"):
        isn.predict(views, groups[:60], method="inf", fusion="anf")
    with pytest.raises(isn.InputError, match="'distance' does not apply"):
        isn.predict(isn.View(views["rna"], distance="correlation"), groups[:60], method="inf")
    with pytest.raises(isn.InputError, match="classes, not numbers"):
        isn.predict(views, outcome=views["rna"]["rna0"][:60], method="inf")
    with pytest.raises(isn.InputError, match="'depth' does not apply to iCluster"):
        isn.subtype(views, clustering="icluster", clustering_options={"depth": 2})
