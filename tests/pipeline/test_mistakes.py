"""Natural ways to call the jobs that must not give a wrong answer in silence."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import isn_dask as isn
from isn_dask.cli import main


@pytest.fixture
def table():
    values = np.random.default_rng(0).normal(size=(40, 12)) + 4 * (np.arange(40) % 2)[:, None]
    return pd.DataFrame(values, ["-ctrl", "+dox", *(f"s{i}" for i in range(38))]).add_prefix("g")


def test_one_job_file_serves_subtype_and_then_predict(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table[:30].to_csv("known.csv")
    table[30:].to_csv("new.csv")
    job = '[views.rna]\nvalues = "known.csv"\nnew = "new.csv"\nsamples_in = "rows"\n'
    (tmp_path / "job.toml").write_text(job)
    for words in (["subtype"], ["predict", "--labels", "out/subtypes.tsv"]):
        result = CliRunner().invoke(main, [*words, "--config", "job.toml", "-o", "out"])
        assert result.exit_code == 0, result.output
    known, new = (pd.read_csv(f"out/{name}.tsv", sep="\t") for name in ("subtypes", "predictions"))
    assert new["sample"].tolist() == table.index[30:].tolist()
    assert new["subtype"].tolist() == known["subtype"][:10].tolist()


def test_partial_keeps_the_usual_choice_of_k(table):
    used = isn.subtype({"a": table, "b": table[5:]}, partial=True).parameters["clustering"]
    assert (used["n_clusters"], used.get("criterion")) == (2, None)


def test_time_spans_are_days_and_dates_are_refused(table):
    days = pd.Series(np.arange(1.0, 41), table.index)
    survival = pd.DataFrame({"time": pd.to_timedelta(days, unit="D"), "event": 1})
    result = isn.subtype(table, survival=survival, stability=False)
    assert result.survival["time"].tolist() == days.tolist()
    with pytest.raises(isn.InputError, match="dates"):
        isn.survival.logrank(result.labels, survival["time"] + pd.Timestamp(0), survival["event"])


def test_view_weights_in_a_series_go_by_name(table):
    views = {k: isn.fusion.affinity(isn.distances(table[[f"g{j}"]])) for j, k in enumerate("ab")}
    by_series = isn.fusion.average(views, weights=pd.Series({"b": 1, "a": 9}))
    np.testing.assert_array_equal(by_series, isn.fusion.average(views, weights=[9, 1]))


def test_settings_that_would_do_nothing_are_refused(table):
    with pytest.raises(isn.InputError, match="compares the patients itself"):
        isn.subtype(isn.View(table, distance="correlation"), clustering="pins")
    with pytest.raises(isn.InputError, match="patient × patient matrix"):
        isn.subtype({"a": isn.distances(table)})


@pytest.mark.parametrize("method", ["propagation", "consistency"])
@pytest.mark.parametrize(("names", "fusion"), [(["rna"], None), (["rna", "protein"], "average")])
def test_new_patients_do_not_all_join_the_largest_class(method, names, fusion):
    cohort = isn.simulate.cohort()
    views = {name: isn.networks(cohort.tables[name], cohort.scaffold) for name in names}
    found = isn.predict(views, cohort.subtypes[:120], fusion=fusion, method=method).labels
    assert (found == cohort.subtypes[120:]).mean() > 0.9


def test_a_patient_with_no_values_lacks_the_view(table):
    gappy = table.copy()
    gappy.loc["s3"] = np.nan
    for partial, count in ((False, 39), (True, 40)):
        result = isn.subtype({"a": table, "b": gappy}, partial=partial, stability=False)
        assert len(result.labels) == count
        assert any("'s3'" in text for text in result.notes)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("subtype --networks a.csv --scaffold x --networks b.csv --scaffold=y", "only once"),
        ("subtype --values a.csv --distance chi2 --values b.csv --distance hamming", "twice"),
        ("predict --values a.csv --labels x --new a b.csv --new a c.csv", "two tables"),
        ("lookup top a.zarr --sample s1 --sample s2", "only once"),
        ("subtype --networks a.csv --networks b.csv", "which way round"),
        ("subtype --networks c.csv --networks d.csv", "which way round"),
    ],
)
def test_commands_that_could_mean_two_things(table, tmp_path, monkeypatch, line, cause):
    monkeypatch.chdir(tmp_path)
    symbols = table.rename(columns={"g0": "TP53", "g1": "EGFR"})
    table.T.add_suffix("_rna").to_csv("a.csv")
    table.T.add_suffix("_protein").to_csv("b.csv")
    symbols.T.to_csv("c.csv")
    symbols.T.add_prefix("x").to_csv("d.csv")
    result = CliRunner().invoke(main, [*line.split(), "-o", "out"])
    assert result.exit_code
    assert cause in result.output
