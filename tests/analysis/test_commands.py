import io
import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import isn_dask as isn
from isn_dask.cli import main
from tests.analysis.forms import labels_of, table

VALUES = table().rename(columns={"g0": "=1+1"})
NETS = isn.networks(VALUES)
SCORES = pd.DataFrame({"t": VALUES.iloc[0], "other": VALUES.iloc[1], "samples": 24})
SETS = {"a": ["g1", "g2", "g3", "g4"], "b": ["g4", "g7", "g8"]}
SHEET = pd.DataFrame({"group": labels_of(NETS), "site": labels_of(NETS, 3)}).rename_axis("sample")
SHEET["age"], SHEET["couple"] = np.arange(24) ** 2 % 17, np.arange(24) // 2
SHEET["time"], SHEET["event"] = np.arange(24) * 7 % 11 + 1, np.arange(24) % 4 // 2
LABELS = "--labels sheet.tsv --label-column group"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    isn.save(NETS, folder / "nets", compact=True)
    isn.save(NETS, folder / "full")
    VALUES.T.to_csv(folder / "values.tsv", sep="\t")
    SCORES.rename_axis("feature").to_csv(folder / "scores.tsv", sep="\t")
    (folder / "sets.gmt").write_text(
        "".join("\t".join([k, "", *v]) + "\n" for k, v in SETS.items())
    )
    SHEET.to_csv(folder / "sheet.tsv", sep="\t")
    (folder / "genes.txt").write_text("g4\ng2\n")
    return folder


@pytest.fixture
def run(folder, monkeypatch):
    monkeypatch.chdir(folder)
    return lambda line: CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)


def among():
    return isn.select(NETS, features=["g2", "g4", "g9"])


def bands():
    curves = isn.filtration_curves(NETS, SHEET.group, thresholds=5)
    return curves.drop_dims("sample").to_dataframe(["group", "threshold"])


CASES = {
    "lookup edge nets g5 g2": lambda: isn.edge_weights(NETS, "g2", "g5"),
    "lookup subnetwork nets --features genes.txt --feature g9": lambda: isn.to_frame(among()),
    "lookup adjacency nets --sample s03 --features genes.txt --feature g9": lambda: isn.adjacency(
        among(), "s03"
    ),
    "lookup top nets --sample s03 --by zscore --top 4": lambda: isn.top_edges(
        NETS, "s03", by="zscore", top=4
    ),
    "strength nets --absolute": lambda: isn.strength(NETS, absolute=True).to_pandas().T,
    "pca nets --components 2": lambda: isn.pca(NETS, n_components=2).scores,
    "extremes nets": lambda: isn.extreme_samples(NETS),
    f"markers nets {LABELS} --top 2": lambda: isn.marker_edges(NETS, SHEET.group, top=2),
    "filtration nets --thresholds 5": lambda: isn.filtration_curves(
        NETS, thresholds=5
    ).to_dataframe(),
    f"filtration nets --thresholds 5 {LABELS}": bands,
    f"differential nets {LABELS} --groups a b --covariate age --factor site": lambda: (
        isn.differential_edges(
            NETS, SHEET.group, groups=("a", "b"), covariates=SHEET[["age", "site"]]
        )
    ),
    f"differential nets {LABELS} --nodes --pairs couple --significance limma": lambda: (
        isn.differential_nodes(NETS, SHEET.group, pairs=SHEET.couple, significance="limma")
    ),
    "differential nets --labels sheet.tsv --label-column site --group c --group a --group b": (
        lambda: isn.differential_edges(NETS, SHEET.site, groups=list("cab"))
    ),
    "differential full --data values.tsv --labels sheet.tsv --trait age": lambda: (
        isn.differential_edges(NETS, trait=SHEET.age)
    ),
    "differential nets --survival sheet.tsv --covariate age --factor site --top 9": lambda: (
        isn.differential_edges(NETS, survival=SHEET, covariates=SHEET[["age", "site"]], top=9)
    ),
    f"differential nets {LABELS} --levels keep --gene-sets sets.gmt": lambda: (
        isn.differential_nodes(isn.set_scores(NETS, SETS), SHEET.group)
    ),
    f"differential values.tsv {LABELS}": lambda: isn.differential_nodes(VALUES, SHEET.group),
    f"markers full --data values.tsv {LABELS}": lambda: isn.marker_edges(NETS, SHEET.group),
    "unusual nets --sample s03 --top 5": lambda: isn.unusual_edges(NETS, "s03", top=5),
    "set-scores full --gene-sets sets.gmt": lambda: isn.set_scores(NETS, SETS).to_pandas().T,
    "enrichment scores.tsv --gene-sets sets.gmt": lambda: isn.enrichment(SCORES.t, SETS),
    "enrichment scores.tsv --gene-sets sets.gmt --column other --at-most 9": lambda: isn.enrichment(
        SCORES.other <= 9, SETS
    ),
}


@pytest.mark.parametrize("line", CASES)
def test_command_prints_what_the_function_returns(run, line):
    done, expected = run(line), pd.DataFrame(CASES[line]())
    assert done.exit_code == 0, done.stderr
    printed = pd.read_csv(io.StringIO(done.stdout), sep="\t")
    expected = expected.reset_index(drop=not any(expected.index.names))
    assert list(printed.columns) == list(expected.columns)
    for name, column in expected.items():
        if column.dtype.kind in "fi":
            np.testing.assert_allclose(printed[name], column, rtol=1e-6, atol=1e-7)
        else:
            safe = ["'=1+1" if x == "=1+1" else "" if pd.isna(x) else x for x in column]
            assert list(printed[name].fillna("")) == safe


@pytest.mark.parametrize(
    "line",
    [f"{name} nets {LABELS}" for name in ("pca", "filtration", "differential")]
    + [
        f"differential nets {LABELS} --figure {name}"
        for name in ("network", "best", "best --nodes")
    ]
    + ["lookup top nets --sample s01", "unusual nets --sample s01"],
)
def test_table_and_figure_go_to_files(run, line, tmp_path):
    table_file, figure = tmp_path / "table.tsv.gz", tmp_path / "figure.svg"
    done = run(f"{line} -o {table_file} --plot {figure}")
    assert (done.exit_code, done.stdout) == (0, "")
    printed = pd.read_csv(io.StringIO(run(line).stdout), sep="\t")
    pd.testing.assert_frame_equal(pd.read_csv(table_file, sep="\t"), printed)
    assert "<svg" in figure.read_text()


def test_an_output_is_replaced_only_on_request(run, tmp_path):
    (output := tmp_path / "kept.tsv").write_text("mine")
    assert "--overwrite" in run(f"extremes nets -o {output}").stderr
    assert run(f"lookup edge nets g1 nobody -o {output} --overwrite").exit_code == 1
    assert output.read_text() == "mine"
    assert run(f"extremes nets -o {output} --overwrite").exit_code == 0
    assert [path.name for path in tmp_path.iterdir()] == ["kept.tsv"]
    assert output.read_text().startswith("sample\tdistance")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"markers nets {LABELS} -o sheet.tsv --overwrite", "is an input"),
        ("strength nets -o out.csv", "tab-separated"),
        ("pca nets --plot out.doc", ".png, .pdf, .svg"),
        ("pca nets --label-column group", "needs --labels"),
        ("lookup subnetwork nets", "Name the features"),
        ("lookup top nets --sample nobody", "no sample 'nobody'"),
        (f"differential nets {LABELS} --covariate site", "use --factor"),
        (f"differential nets {LABELS} --absolute", "needs --nodes"),
        (f"differential full {LABELS}", "(--data), or test the weights as they are"),
        (f"differential nets {LABELS} --trait age", "or give --survival"),
        (f"differential nets {LABELS} --log", "need --data"),
        (f"differential values.tsv {LABELS} -o values.tsv --overwrite", "is an input"),
    ],
)
def test_mistakes_get_a_message(run, line, message):
    done = run(line)
    assert done.exit_code in (1, 2)
    assert message in done.stderr
