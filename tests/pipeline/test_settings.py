"""The records of options, and that a job is checked whole before any work."""

import inspect
import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import isn_dask as isn
from isn_dask.cli import main
from isn_dask.estimation.methods import NETWORK_METHODS
from isn_dask.io.text import write_table
from isn_dask.pipeline import settings
from isn_dask.pipeline.jobs import KINDS
from isn_dask.pipeline.settings import JOB_RECORDS, VIEW_RECORDS, by_key, declared

RELEASED_KEYS = """
    samples_in id_column encoding decimal sheet layer excel_dates genotypes sample_titles barcodes
    feature_map merge_features merge_samples features log top_variable scaffold id_map map_to
    min_score scaffold_columns organism genetic complexes scaffold_encoding scaffold_sheet survival
    time event event_value clinical_id clinical_samples clinical_encoding clinical_decimal
    clinical_sheet metric impute min_observed dtype device distance standardize squared
    feature_weights kernel sigma weight ranks clusters fusion clustering neighbors iterations
    partial regulation stability markers permutations seed fusion_options clustering_options labels
    outcome method method_options label_column
"""
CALLS = []


def counting(x, y):
    CALLS.append(1)
    return (x * y).mean()


def test_no_two_options_share_a_key_but_the_sigmas_of_the_job_and_of_a_view():
    records = (*VIEW_RECORDS, *JOB_RECORDS, settings.SetOptions)
    keys = [option.key for record in records for option in declared(record).values()]
    counts = Counter([*keys, *KINDS, "new", "views"])
    assert [key for key, count in counts.items() if count > 1] == ["sigma"]


@pytest.mark.parametrize("name", ["subtype", "predict", "networks", "import"])
def test_no_two_flags_of_a_command_share_a_name(name):
    parameters = main.get_command(None, name).params
    for names in ([p.name for p in parameters], [flag for p in parameters for flag in p.opts]):
        assert len(names) == len(set(names))


def test_every_network_method_is_a_choice():
    assert set(declared(settings.NetworkOptions)["method"].takes) == set(NETWORK_METHODS)


def test_released_keys_remain():
    assert set(RELEASED_KEYS.split()) <= set(by_key(*VIEW_RECORDS, *JOB_RECORDS))


@pytest.mark.parametrize(
    ("record", "function"),
    [
        (settings.TableOptions, isn.read_samples),
        (settings.ScaffoldOptions, isn.read_scaffold),
        (settings.NetworkOptions, isn.networks),
        (settings.ViewOptions, isn.View),
        (settings.SurvivalOptions, isn.read_clinical),
        (settings.FusionOptions, isn.subtype),
        (settings.FusionOptions, isn.predict),
        (settings.SubtypeOptions, isn.subtype),
        (settings.PredictOptions, isn.predict),
    ],
)
def test_a_record_holds_keywords_of_its_function(record, function):
    assert set(declared(record)) <= set(inspect.signature(function).parameters)


def test_the_scaffolds_decimal_mark_is_not_the_tables(cohort, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table, edges = cohort.tables["rna"], cohort.scaffold
    write_table(table, "rna.tsv")
    scores = np.resize([0.25, 0.75], len(edges))
    edges[["source", "target"]].assign(score=scores).to_csv(
        "edges.tsv", sep="\t", decimal=",", index=False
    )
    line = "subtype --networks rna.tsv --scaffold edges.tsv --scaffold-decimal , --min-score 0.5"
    result = CliRunner().invoke(main, [*line.split(), "--fusion", "snf", "-o", "out"])
    assert result.exit_code == 0, result.output
    expected = isn.fusion.affinity(isn.distances(isn.networks(table, edges[scores > 0.5])))
    found = pd.read_csv("out/fused.tsv", sep="\t", index_col=0)
    np.testing.assert_allclose(found, expected, rtol=1e-3)
    inputs = json.loads((tmp_path / "out/summary.json").read_text())["inputs"]["views"]["rna"]
    assert (inputs["scaffold_decimal"], inputs.get("decimal")) == (",", None)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("subtype --clustering consensus --clustering-option resamples=0", "`resamples` must"),
        ("subtype --clustering-option criterion=gap", "`criterion` must be one of"),
        ("subtype --clustering neighbors --clustering-option mutual=False", "true or false"),
        ("subtype --fusion anf --fusion-option steps=3", "`steps` must be 1 or 2"),
        ("subtype --fusion wsnf --fusion-option beta=2", "`beta` must"),
        ("subtype --distance absent=manhattan", "absent: `distance` must be one of"),
        ("predict --labels none.tsv --method-option alpha=1", "`alpha` must"),
    ],
)
def test_a_wrong_value_is_refused_before_any_file_is_read(tmp_path, line, cause):
    words = [*line.split(), "--strengths", "absent.tsv", "-o", str(tmp_path)]
    result = CliRunner().invoke(main, words)
    assert result.exit_code == 1
    assert cause in result.output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"clustering": "mcl", "clustering_options": {"inflation": 1}}, "above 1"),
        ({"clustering": "mcl", "clustering_options": {"neighbors": 60}}, "only 60"),
        ({"clustering_options": {"candidates": [60, 61]}}, "below the 60"),
        ({"fusion_options": {"tolerance": -1}}, "`tolerance` must"),
        ({"fusion": "anf", "fusion_options": {"weights": [1]}}, "must be 2 numbers"),
        ({"fusion": "csprv", "regulation": [["a", "b"]]}, "no networks"),
        ({"fusion": "snf", "neighbors": 1}, "at least 2"),
    ],
)
def test_a_wrong_value_is_refused_before_any_network_is_computed(cohort, options, message):
    nets = isn.networks(cohort.tables["rna"], cohort.scaffold[:5], metric=counting)
    CALLS.clear()
    with pytest.raises(isn.InputError, match=message):
        isn.subtype([nets, nets], **options)
    assert not CALLS
    isn.distances(nets)
    assert CALLS
