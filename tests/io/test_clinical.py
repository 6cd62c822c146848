import re

import numpy as np
import pandas as pd
import pytest

import isn_dask as isn


@pytest.mark.parametrize("name", ["clean_clinical.tsv", "cbioportal_clinical_patient.txt"])
def test_sample_files(name, formats):
    expected = pd.read_csv(formats / "clinical/clean_clinical.tsv", sep="\t", index_col=0)
    table = isn.read_clinical(formats / "clinical" / name).rename(columns=str.lower)
    assert list(table.index) == list(expected.index)
    np.testing.assert_array_equal(
        table[["time", "event", "age"]], expected[["os_months", "os_event", "age"]]
    )
    assert list(table["metastasis"]) == list(expected["metastasis"])
    assert table.dropna(subset="time")["event"].agg(["size", "sum"]).tolist() == [7, 5]


@pytest.mark.parametrize("name", ["clean_clinical.tsv", "cbioportal_clinical_patient.txt"])
@pytest.mark.parametrize("options", [{"sample_hints": ["TCGA-ZZ-0003"]}, {"barcodes": "patient"}])
def test_patients_in_place_of_samples(name, options, formats):
    table = isn.read_clinical(formats / "clinical" / name, **options)
    assert table.loc["TCGA-ZZ-0003", "time"] == 7.25


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("id,time,status\r01,5.5,1\r02,7,0\r03,NA,", {}),
        (
            "Cohort\n\nStatus;Survival (months);Patient ID\nDead;5,5;01\nalive;7;02\nUnknown;;03\n",
            {},
        ),
        ("\tgroup\toutcome\nid\ttime\tevent\n01\t5.5\tTRUE\n02\t7\tFALSE\n03\t\t\n", {}),
        ("sample,PFI,OS,PFI.time,OS.time\n01,0,1,1,5.5\n02,1,0,1,7\n03,1,,1,\n", {}),
        (
            "case_id,vital_status,days_to_death,days_to_last_follow_up\n"
            "01,Dead,5.5,2\n02,Alive,'--,7\n03,Not Reported,'--,'--\n",
            {},
        ),
        ("id,time,status\n01,5.5,2\n02,7,1\n03,-1,\n", {"event_value": 2}),
        (
            "id,t,censored\n01,5.5,0\n02,7,1\n03,,\n",
            {"time": "t", "event": "censored", "event_value": "0"},
        ),
        ("id,time,event\n01,5.5,1.0\n02,7,0.0\n01,5.5,1\n03,,\n", {}),
    ],
)
def test_usual_names_and_spellings(text, options, write):
    table = isn.read_clinical(write(text), **options)
    assert list(table.index) == ["01", "02", "03"]
    np.testing.assert_array_equal(table[["time", "event"]], [[5.5, 1], [7, 0], [np.nan, np.nan]])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("id,time,status\na,5,1\nb,7,2\n", {}, "two ways.*line 3.*--event-value"),
        ("id,time,censored\na,5,1\nb,7,0\n", {"event": "censored"}, "two ways"),
        ("id,time,censor\na,5,1\nb,7,0\n", {}, "no usual name for the event.*--event"),
        ("id,time,status\na,5,1\nb,7,0\n", {"event_value": "3"}, "no '3'"),
        ("id,days,months,event\na,30,1,1\n", {}, "several columns.*'days', 'months'.*--time"),
        ("id,OS,OS.time,PFI,PFI.time\na,1,5,0,2\n", {"time": "PFI.time"}, "Name both"),
        ("id,time,event\na,5,1\nb,>60,0\n", {}, "line 3, column 'time': '>60'"),
        ("id,time,event\na,5,1\na,6,1\n", {}, "disagree about 'a'"),
        ("id,time,event\na,5,1\n,6,1\n", {}, "line 3: the row has no id"),
        ("time,event\n5,1\n6,0\n", {}, "no column of sample ids"),
        ("id,time,event\na,5,1\n", {"time": "t"}, "no columns named 't'"),
    ],
)
def test_nothing_ambiguous_is_guessed(text, options, message, write):
    with pytest.raises(isn.InputError, match=f"table.tsv.*{message}"):
        isn.read_clinical(write(text), **options)


def test_command_joins_views_and_survival(formats, command, tmp_path, monkeypatch):
    monkeypatch.chdir(formats / "clinical")
    run = "subtype", "--values", "../clean.tsv", "--values", "tcga_second_view.tsv", "-o", tmp_path
    run += "--samples-in", "columns", "--clusters", 2
    assert "barcodes of different lengths" in command(*run, code=1)
    assert "dropped 'TCGA-ZZ-0001-11A-01R-A000-13'" in command(*run, "--barcodes", "patient")
    tests = []
    for name in ("clean_clinical.tsv", "cbioportal_clinical_patient.txt"):
        output = command(*run, "--barcodes", "sample", "--survival", name, "--overwrite")
        tests += re.findall(r"log-rank p = .*", output)
    assert len(tests) == 2
    assert tests[0] == tests[1]
    assert len(pd.read_csv(tmp_path / "subtypes.tsv", sep="\t")) == 7


def test_labels(formats, write):
    labels = isn.read_labels(write(",drug\n001,None\n002,NA\n003,01\n"))
    assert labels.to_dict() == {"001": "None", "003": "01"}
    assert list(isn.read_labels(write("a\tx\nb\ty\nc\tx\n")).index) == ["a", "b", "c"]
    assert list(isn.read_labels(write("a\tx\nb\ty\n"), sample_hints=["a"])) == ["x", "y"]
    path = formats / "clinical/clean_clinical.tsv"
    assert list(isn.read_labels(path, column="Metastasis")[:2]) == ["yes", "no"]
    with pytest.raises(isn.InputError, match="5 columns"):
        isn.read_labels(path)


def test_real_survival(shared):
    table = isn.read_clinical(shared / "data/gbm/survival.tsv")
    assert (len(table), table["event"].sum(), table.loc["TCGA-02-0001", "time"]) == (100, 96, 358)
