import numpy as np
import pandas as pd
import pytest

import isn_dask as isn
from isn_dask.pipeline.outputs import OutputFolder, write_square
from isn_dask.schema import square


def test_a_matrix_comes_back_exactly_and_its_ids_are_no_formulas(tmp_path):
    ids = ["=1+1", 'say "a"', "tab\there", "007", "日本", "a\rb", *map("s{}".format, range(794))]
    values = np.random.default_rng(0).lognormal(0, 30, (800, 800))
    write_square(square(values, ids), tmp_path / "m.tsv")
    back = pd.read_csv(tmp_path / "m.tsv", sep="\t", index_col=0, dtype=object)
    assert back.index.tolist() == back.columns.tolist() == ["'=1+1", *ids[1:]]
    np.testing.assert_array_equal(back.to_numpy().astype(float), values)


def test_a_failed_write_leaves_the_earlier_results(tmp_path):
    (tmp_path / "a").write_text("old")
    writers = {"a": lambda path: path.write_text("new"), "b": lambda path: 1 / 0}
    with pytest.raises(ZeroDivisionError):
        OutputFolder(tmp_path, writers, overwrite=True).write(writers)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old"}


def test_a_file_that_appears_during_the_work_is_kept(tmp_path):
    output = OutputFolder(tmp_path, ["a"])
    (tmp_path / "a").write_text("another run's")
    with pytest.raises(isn.StoreError, match="already holds 'a'"):
        output.write({"a": lambda path: path.write_text("new")})
    assert (tmp_path / "a").read_text() == "another run's"


def test_overwriting_a_link_leaves_its_target(tmp_path):
    (tmp_path / "precious").write_text("data")
    (tmp_path / "a").symlink_to(tmp_path / "precious")
    OutputFolder(tmp_path, ["a"], overwrite=True).write({"a": lambda path: path.write_text("new")})
    assert (tmp_path / "precious").read_text() == "data"


def test_places_that_cannot_take_results_are_refused(tmp_path):
    (tmp_path / "a").write_text("input")
    with pytest.raises(isn.StoreError, match="is not one"):
        OutputFolder(tmp_path / "a" / "deeper", ["b"])
    with pytest.raises(isn.StoreError, match="an input of this run"):
        OutputFolder(tmp_path, ["a"], overwrite=True, inputs=[tmp_path / "a"])
    with pytest.raises(isn.InputError, match="local folder"):
        OutputFolder("memory://results", ["a"])
