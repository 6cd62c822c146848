import json

import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import isn_dask as isn
from isn_dask.cli import main
from isn_dask.pipeline.reading import _table
from isn_dask.preparation.steps import learn
from tests.preparation.test_steps import BATCH, stored

FEW = ["g001", "g020", "g030", "g040"]
OPTIONS = "--samples-in rows --normalize counts --batch about.csv --batch-column plate"


def run(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


@pytest.fixture(autouse=True)
def counts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    counts = stored("counts").rename_axis("sample")
    for name, rows in {"all": counts, "known": counts[:8], "new": counts[8:]}.items():
        rows.to_csv(f"{name}.csv")
    pd.DataFrame({"sex": list("fm" * 5), "plate": BATCH}, counts.index)[::-1].to_csv("about.csv")
    (tmp_path / "few.txt").write_text("\n".join(FEW))
    return counts


def test_import_normalises_before_it_chooses_features(counts):
    run(f"import all.csv -o store {OPTIONS} --features few.txt")
    expected = isn.prepare(counts, normalize="counts", batch=BATCH).sel(feature=FEW)
    assert_allclose(isn.read_samples("store"), expected, atol=1e-6)


def test_a_reference_alone_decides_the_preparation(counts):
    run(f"networks new.csv --reference known.csv -o nets.zarr {OPTIONS} --top-variable 5")
    learnt, known = learn(counts[:8], normalize="counts", batch=BATCH[:8], top_variable=5)
    expected = isn.networks(learnt.apply(counts[8:], batch=BATCH[8:]), reference=known)
    assert_allclose(isn.load("nets.zarr")["weight"], expected["weight"], atol=1e-6)


def test_new_patients_do_not_change_the_known(counts, monkeypatch):
    tables = []
    spy = lambda *args, **hints: tables.append(_table(*args, **hints)) or tables[-1]  # noqa: E731
    monkeypatch.setattr("isn_dask.pipeline.reading._table", spy)
    pd.Series(list("xy" * 4), counts.index[:8], name="class").to_csv("labels.csv")
    line = f"predict --values known.csv --new known new.csv --labels labels.csv -o out {OPTIONS}"
    assert run(f"{line} --top-variable 20").exit_code == 0
    expected = isn.prepare(counts[:8], normalize="counts", batch=BATCH[:8], top_variable=20)
    assert_allclose(tables[0][:8], expected)


def test_each_view_of_a_job_has_its_own(tmp_path):
    (tmp_path / "job.toml").write_text(
        """samples_in = "rows"
        [views.rna]
        values = "all.csv"
        normalize = "counts"
        batch = "about.csv"
        batch_column = "plate"
        [views.taxa]
        values = "all.csv"
        """
    )
    assert run("subtype --config job.toml --set taxa.normalize=clr -k 2 -o out").exit_code == 0
    notes = " ".join(json.loads((tmp_path / "out/summary.json").read_text())["notes"])
    assert all(step in notes for step in ("by TMM", "batches 'a', 'b', 'c'", "log ratios"))


def test_the_column_of_batches_must_be_clear():
    with pytest.raises(isn.InputError, match="2 columns"):
        isn.read_samples("all.csv", samples_in="rows", batch="about.csv")
    with pytest.raises(isn.InputError, match="needs a file"):
        isn.read_samples("all.csv", samples_in="rows", batch_column="plate")
