from itertools import combinations

import fsspec
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import isn_dask as isn
from isn_dask.io.exports import graphml, slabs, tables
from tests.oracle import leave_one_out

FEATURES = ["A", "NA", 'B<&">', "C,\tD", "ONCE"]
SAMPLES = [f"00{n}" for n in range(6)]
PAIRS = list(combinations(FEATURES, 2))
VALUES = np.column_stack([np.random.default_rng(0).normal(size=(6, 4)), [0, 0, 5, 0, 0, 0]])
WEIGHTS = leave_one_out(VALUES)  # the edges of ONCE are undefined in sample 002
POPULATION = np.corrcoef(VALUES.T)[np.triu_indices(5, 1)]


@pytest.fixture
def nets(monkeypatch):
    monkeypatch.setattr(slabs, "SLAB_VALUES", 30)
    monkeypatch.setattr(tables, "_ROW_GROUP_VALUES", 30)
    monkeypatch.setattr(graphml, "_SLAB_VALUES", 30)
    return isn.networks(pd.DataFrame(VALUES, SAMPLES, FEATURES), dtype="float64")


def read(path):
    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    separator = "," if ".csv" in path.name else "\t"
    return pd.read_csv(
        path, sep=separator, dtype={"sample": str}, keep_default_na=False, na_values=""
    )


def close(actual, expected):
    np.testing.assert_allclose(np.asarray(actual, float), expected, atol=1e-12)


@pytest.mark.parametrize("name", ["a.tsv", "a.csv.gz", "a.parquet"])
def test_tables(name, nets, tmp_path):
    isn.export(nets, tmp_path / name)
    wide = read(tmp_path / name)
    assert list(wide) == ["source", "target", "population", *SAMPLES]
    assert list(zip(wide["source"], wide["target"], strict=True)) == PAIRS
    close(wide.iloc[:, 2:], np.vstack([POPULATION, WEIGHTS]).T)
    isn.export(nets, tmp_path / name, long=True, overwrite=True)
    long = read(tmp_path / name)
    assert long.values[:, :3].tolist() == [[s, *pair] for pair in PAIRS for s in SAMPLES]
    close(long["weight"], WEIGHTS.T.ravel())


def test_graphml(nets, tmp_path):
    isn.export(nets, tmp_path / "all.graphml")
    graph = nx.read_graphml(tmp_path / "all.graphml")
    assert [name for _, name in graph.nodes(data="name")] == FEATURES
    close([[graph.edges[p].get(f"weight {s}", np.nan) for p in PAIRS] for s in SAMPLES], WEIGHTS)
    isn.export(nets, tmp_path / "one.graphml", samples="001", edges=[PAIRS[1]])
    ((*ends, data),) = nx.read_graphml(tmp_path / "one.graphml").edges(data=True)
    assert tuple(ends) == PAIRS[1]
    close([data["weight"], data["population"]], [WEIGHTS[1, 1], POPULATION[1]])


def test_sparse_and_networkx(nets, tmp_path):
    expected = np.zeros((5, 5))
    expected[np.triu_indices(5, 1)] = WEIGHTS[2]
    isn.export(nets, tmp_path / "a.npz", samples="002")
    for matrix in (isn.to_sparse(nets, "002"), scipy.sparse.load_npz(tmp_path / "a.npz")):
        close(matrix.toarray(), expected + expected.T)
    assert np.load(tmp_path / "a.npz")["features"].tolist() == FEATURES
    graph = isn.to_networkx(nets, "002")
    close(nx.to_numpy_array(graph, FEATURES), np.nan_to_num(expected + expected.T))
    close(graph.edges[PAIRS[0]]["population"], POPULATION[0])
    with pytest.raises(isn.InputError, match="Name one sample"):
        isn.export(nets, tmp_path / "b.npz")
    assert [path.name for path in tmp_path.iterdir()] == ["a.npz"]


def test_anndata(nets, tmp_path):
    import anndata

    isn.export(nets, tmp_path / "a.h5ad")
    for data in (isn.to_anndata(nets), anndata.read_h5ad(tmp_path / "a.h5ad")):
        close(data.X, WEIGHTS)
        assert list(data.obs_names) == SAMPLES
        assert list(zip(data.var["source"], data.var["target"], strict=True)) == PAIRS
        assert data.uns["isn_dask"]["metric"] == "pearson"


def test_formulas_stay_text_only_where_a_spreadsheet_would_run_them(tmp_path):
    nets = isn.networks(pd.DataFrame(VALUES[:, :2], ["=s", *SAMPLES[1:]], ["=A1", "@B"]))
    for name, mark in [("a.csv", "'"), ("a.parquet", "")]:
        isn.export(nets, tmp_path / name)
        table = read(tmp_path / name)
        assert [*table.iloc[0, :2], table.columns[3]] == [mark + t for t in ("=A1", "@B", "=s")]


def test_command(nets, command, write, tmp_path):
    isn.save(nets, store := tmp_path / "store")
    run = "export", store, "-o", tmp_path / "a.tsv"
    listed = write("sample\n004\n", "samples.txt")
    output = command(*run, "--sample", "001", "--samples", listed, "--edge", "NA", "A")
    assert "2 samples × 1 edge" in output
    assert "--overwrite" in command(*run, code=1)
    close(read(tmp_path / "a.tsv")[["001", "004"]], WEIGHTS[[1, 4], :1].T)
    for choice in (
        ("--features", write("A\nNA\n", "f.txt")),
        ("--edges", write("A\tNA\n", "e.txt")),
    ):
        command(*run, *choice, "--long", "--overwrite")
        close(read(tmp_path / "a.tsv")["weight"], WEIGHTS[:, 0])
    assert "no sample 'x'" in command(*run, "--sample", "x", "--overwrite", code=1)
    assert ".parquet" in command("export", store, "-o", tmp_path / "a.xlsx", code=1)
    assert "is an input" in command(
        "export", store, "-o", listed, "--samples", listed, "--overwrite", code=2
    )


def test_a_huge_run_is_refused_whole_and_served_in_part(tmp_path):
    values = np.random.default_rng(1).normal(size=(6, 1_000_000))
    nets = isn.networks(values, dtype="float64")
    with pytest.raises(isn.ResourceError, match=r"TB.*Choose fewer"):
        isn.export(nets, tmp_path / "a.tsv")
    isn.export(nets, tmp_path / "a.parquet", features=["7", "999999"])
    close(read(tmp_path / "a.parquet").iloc[:, 3:].T, leave_one_out(values[:, [7, -1]]))


def test_export_to_a_url(nets, bucket):
    isn.export(nets, f"{bucket}/a.parquet")
    with fsspec.open(f"{bucket}/a.parquet") as file:
        close(pd.read_parquet(file)[SAMPLES].T, WEIGHTS)
    with pytest.raises(isn.StoreError, match="exists"):
        isn.export(nets, f"{bucket}/a.parquet")
