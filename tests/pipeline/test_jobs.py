from itertools import permutations

import pytest

import isn_dask as isn
from isn_dask.io.text import write_table
from isn_dask.pipeline.jobs import make_job
from isn_dask.pipeline.journal import Journal
from isn_dask.pipeline.reading import Reader


def job_of(folder, text, **more):
    (folder / "job.toml").write_text(text)
    return make_job(str(folder / "job.toml"), **more)


def test_a_view_wins_over_the_command_line_which_wins_over_the_file(tmp_path):
    text = """
        clusters = 3
        top_variable = 10
        scaffold = "edges.tsv"
        min_score = 700
        [views.rna]
        networks = "rna.tsv"
        [views.mirna]
        networks = "s3://bucket/mirna.tsv"
        scaffold = false
        top_variable = 30
    """
    more = {"tables": [("values", "a/rna.tsv.gz")], "overrides": [("rna", "log", True)]}
    job = job_of(tmp_path, text, settings={"top_variable": 20, "clusters": 4}, **more)
    assert job.subtype == {"n_clusters": 4}
    assert job.views["rna"].scaffold == {"path": str(tmp_path / "edges.tsv"), "min_score": 700}
    assert job.views["rna"].table == {"top_variable": 20, "log": True}
    assert job.inputs()["views"] == {
        "rna": {
            "networks": str(tmp_path / "rna.tsv"),
            "scaffold": str(tmp_path / "edges.tsv"),
            "min_score": 700,
            "top_variable": 20,
            "log": True,
        },
        "mirna": {"networks": "s3://bucket/mirna.tsv", "top_variable": 30},
        "rna_values": {"values": "a/rna.tsv.gz", "top_variable": 20},
    }


def test_files_of_one_name_stay_separate_views():
    job = make_job(tables=[("values", "a/x.tsv"), ("values", "b/x.tsv"), ("networks", "b/x.tsv")])
    assert list(job.views) == ["x_values", "x_values_2", "x_networks"]


def test_the_record_of_a_job_holds_no_credentials():
    job = make_job(tables=[("values", "https://me:secret@127.0.0.1/x.tsv?token=secret")])
    assert job.inputs() == {"views": {"x": {"values": "https://127.0.0.1/x.tsv"}}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fusion = snf", "not TOML"),
        ("neighbours = 5", "Did you mean 'neighbors'"),
        ('standardize = "false"', "standardize cannot be 'false'"),
        ("clusters = 2.5", "clusters cannot be 2.5"),
        ("survival = 1", "survival cannot be 1"),
        ('[[views]]\nvalues = "a"', r"such as \[views.rna\]"),
        ('[views.a]\nvalues = "a"\nclusters = 2', "belongs at the top"),
        ('[views.a]\nvalues = "a"\nnetworks = "a"', "exactly one of"),
        ('[views.a]\nvalues = "a"\nmetric = "dot"', "holds values"),
        ('[views.a]\nnetworks = "a"\nid_map = "b"', "has no `scaffold`"),
        ('scaffold = "b"\n[views.a]\nvalues = "a"', "No view can use 'scaffold'"),
        ('samples_in = "row"', "`samples_in` must be one of"),
        ('[views.a]\nvalues = "a"\ntop_variable = 0', "view 'a': `top_variable` must be"),
        ("", "at least one view"),
    ],
)
def test_mistakes_in_a_job_file_are_named(tmp_path, text, message):
    with pytest.raises(isn.InputError, match=message):
        job_of(tmp_path, text)


@pytest.fixture
def files(tmp_path, cohort):
    """Tables whose corner cells say nothing. All but `other` have the same genes."""
    rna, protein = cohort.tables.values()
    tables = {"rna": rna.T, "protein": protein, "other": protein.add_prefix("x").T}
    for name, table in tables.items():
        write_table(table.rename_axis("sample"), tmp_path / name)
    write_table(cohort.scaffold, tmp_path / "scaffold")
    write_table(cohort.survival, tmp_path / "survival")
    return {path.name: str(path) for path in tmp_path.iterdir()}


def shapes(tables, settings=None, clinical=None):
    journal = Journal()
    reader = Reader(make_job(tables=tables, settings=settings).views, clinical, journal)
    assert sum("samples in" in text for text in journal.notes) == len({p for _, p in tables})
    return {data.shape for data in reader.data.values()}


def test_orientation_comes_from_any_other_input_in_any_order(files):
    by_scaffold = [("values", files["other"]), ("networks", files["rna"]), ("values", files["rna"])]
    for tables in permutations(by_scaffold):
        assert shapes(tables, {"scaffold": files["scaffold"]}) == {(60, 120)}
    for tables in permutations([("values", files[name]) for name in ("protein", "other")]):
        assert shapes(tables) == {(60, 120)}

    def clinical(**hints):
        return isn.read_clinical(files["survival"], **hints)

    both = [("values", files["rna"]), ("values", files["protein"])]
    assert shapes(both, clinical=clinical) == {(60, 120)}
    with pytest.raises(isn.InputError, match="which way round"):
        shapes(both)


def test_two_tables_that_share_an_axis_orient_a_third(files):
    for tables in permutations([("values", files[name]) for name in ("rna", "protein", "other")]):
        assert shapes(tables) == {(60, 120)}
