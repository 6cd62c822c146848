"""`isn-dask networks` gives what the same options give in Python."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner

import isn_dask as isn
from isn_dask.cli import main


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = np.random.default_rng(0).normal(size=(10, 5)).round(3)
    values[:3, 4] = values[0, 0] = np.nan
    frame = pd.DataFrame(values, [f"s{i}" for i in range(10)], list("ABCDE"))
    for name, part in (("all", frame), ("new", frame[:3]), ("old", frame[3:])):
        part.T.to_csv(f"{name}.tsv", sep="\t", index_label="gene")
    frame.to_csv("unclear.csv")
    files = {
        "edges.tsv": "A\tB\nC\tA\n",
        "sets.tsv": "set\tfeature\nP\tA\nP\tB\nQ\tC\nQ\tD\n",
        "two.txt": "s7\ns2\n",
        "old.txt": "\n".join(frame.index[3:]),
        "own.py": "SCALE = 2\ndef twice(x, y):\n    return SCALE * x.T @ y\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    return frame


def run(arguments, code=0):
    arguments = arguments.split() if isinstance(arguments, str) else map(str, arguments)
    result = CliRunner().invoke(main, ["networks", *arguments, "-o", "out"], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def assert_saved(expected):
    xr.testing.assert_allclose(isn.load("out").compute(), expected.compute())


SETS = {"P": ["A", "B"], "Q": ["C", "D"]}


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ("unclear.csv --scaffold edges.tsv", {"scaffold": [("A", "B"), ("A", "C")]}),
        ("unclear.csv --sets sets.tsv --pool max_abs", {"sets": SETS, "pool": "max_abs"}),
        ("unclear.csv --samples two.txt --compact", {"samples": ["s7", "s2"]}),
        ("all.tsv --metric bicor --dtype float64", {"metric": "bicor", "dtype": "float64"}),
        ("all.tsv --impute median --min-observed 0.8", {"impute": "median", "min_observed": 0.8}),
        (
            "all.tsv --sets sets.tsv --metric own.py:twice --pool numpy:median",
            {"sets": SETS, "metric": lambda x, y: 2 * x.T @ y, "pool": np.median},
        ),
    ],
)
def test_options(data, arguments, options):
    run(arguments)
    assert_saved(isn.networks(data, **options))
    run(arguments)  # the same run is recognised, and not refused


@pytest.mark.parametrize(
    "arguments", ["new.tsv --reference old.tsv", "all.tsv --reference-samples old.txt"]
)
def test_a_reference_alone_chooses_the_features(data, arguments):
    run(f"{arguments} --score ssn --top-variable 3")
    varied = data.columns.isin(data[3:].var().nlargest(3).index)
    assert_saved(isn.networks(data[:3], reference=data[3:].loc[:, varied], score="ssn"))


def test_genes_from_genotypes(data, shared):
    bed, genes = (shared / "data/hapmap_chr22" / name for name in ("chr22.bed", "genes_hg18.tsv"))
    output = run([bed, "--genes", genes, "--window", "500", "--metric", "spearman"])
    assert "filled with its feature's commonest value" in output
    genotypes = isn.read_genotypes(bed)
    sets = isn.snp_sets(genotypes, genes, window=500)
    assert_saved(isn.networks(genotypes, sets=sets, metric="spearman"))


def test_a_dry_run_states_the_size_and_other_networks_stay_without_overwrite(data, tmp_path):
    assert "10 samples × 10 edges" in run("all.tsv --dry-run")
    assert not (tmp_path / "out").exists()
    run("all.tsv")
    for extra in ("--dry-run", ""):
        assert "--overwrite" in run(f"all.tsv --metric dot {extra}", 1)
    assert_saved(isn.networks(data))
    run("all.tsv --metric dot --overwrite")
    assert_saved(isn.networks(data, metric="dot"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("unclear.csv", "--samples-in"),
        ("all.tsv --metric kendall", "`metric` must be one of"),
        ("all.tsv --metric own.py:SCALE", "no function 'SCALE'"),
        ("all.tsv --metric absent.py:f", "absent.py"),
        ("all.tsv --sets sets.tsv --pool numpy:absent", "no function 'absent'"),
        ("new.tsv --reference-samples old.txt", "lacks 7 reference samples"),
        ("old.tsv --reference-samples old.txt", "none is left"),
        ("all.tsv --reference old.tsv --reference-samples old.txt", "either"),
    ],
)
def test_errors_take_one_line(data, arguments, message):
    last = run(arguments, 1).splitlines()[-1]
    assert last.startswith("Error: ")
    assert message in last


def test_a_compact_store_is_not_described_as_a_full_one(data):
    said = run("all.tsv --compact")
    assert "are not stored" in said
    assert "no weights" in said
    assert "task" not in said
