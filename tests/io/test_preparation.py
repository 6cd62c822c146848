import numpy as np
import pandas as pd
import pytest
import xarray as xr

import isn_dask as isn
from isn_dask.io.ids import explain_mismatch
from isn_dask.io.lists import read_ids
from isn_dask.io.text import write_table


@pytest.mark.parametrize("lazy", [False, True])
def test_list_then_log_then_variance(lazy, assert_table):
    random = np.random.default_rng(1)
    frame = pd.DataFrame(random.gamma(1, 50, (12, 30))).add_prefix("g").rename(index=str)
    frame.iloc[3, 4], frame["g7"] = np.nan, np.nan
    data = xr.DataArray(frame, dims=("sample", "feature"))
    wanted, before = [f"g{n}" for n in range(40, 2, -1)], frame.copy()
    result = isn.prepare(data.chunk(7) if lazy else data, features=wanted, log=True, top_variable=9)
    logged = np.log2(frame.iloc[:, 3:] + 1)
    expected = logged.loc[:, logged.var().rank(ascending=False) <= 9]
    assert bool(result.chunks) == lazy
    assert list(result.indexes["feature"]) == list(expected)
    np.testing.assert_allclose(result, expected, rtol=1e-14)
    assert "lacks 'g40'" in result.attrs["notes"][0]
    assert_table(data, before)


def test_refusals(clean):
    with pytest.raises(isn.InputError, match=r"'MDM2' go down to -3.*log scale already"):
        isn.prepare(clean - 50, log=True)
    with pytest.raises(isn.InputError, match="upper and lower case"):
        isn.prepare(clean, features=["tp53"])
    with pytest.raises(isn.InputError, match="at least 1"):
        isn.prepare(clean, top_variable=0)


@pytest.mark.parametrize("text", ["EGFR\nTP53\n", "gene\tp\r\nEGFR\t0.1\r\nTP53\t0.2\r\n"])
def test_preparation_on_the_command_line(text, formats, clean, write, command, tmp_path):
    options = "--features", write(text), "--log", "--top-variable", 1
    command("import", formats / "clean.tsv", "-o", tmp_path / "store", *options)
    np.testing.assert_allclose(isn.read_samples(tmp_path / "store"), np.log2(clean[["EGFR"]] + 1))


@pytest.mark.parametrize(
    ("rule", "merged"),
    [
        ("mean", [4, 5]),
        ("median", [2, 5]),
        ("sum", [12, 5]),
        ("max", [9, 5]),
        ("first", [1, np.nan]),
    ],
)
def test_merging_skips_gaps(rule, merged, write):
    path = write("gene,a,b,c\nX,1,,\nY,7,7,7\nX,2,5,\nX,9,,\n")
    expected = np.transpose([[*merged, np.nan], [7, 7, 7]])
    np.testing.assert_array_equal(isn.read_samples(path, merge_features=rule), expected)


def test_probes_become_genes(write):
    path = write("probe,a\np1,1\np2,3\np3,5\np4,7\np5,9\n")
    platform = write("#x\nID\tGene Symbol\np1\tA\np2\tA\np3\tB /// C\np4\np5\tC\n", "gpl.txt")
    with pytest.raises(isn.InputError, match=r"'A'.*'p1', 'p2'"):
        isn.read_samples(path, feature_map=platform)
    data = isn.read_samples(path, feature_map=platform, merge_features="mean")
    assert data.to_pandas().to_dict("list") == {"A": [2], "C": [9]}


def test_barcodes(formats, assert_table):
    path = formats / "clinical/tcga_second_view.tsv"
    expected = pd.read_csv(formats / "clinical/clean_second_view.tsv", sep="\t", index_col=0).T
    data = isn.read_samples(path, barcodes="sample")
    assert_table(data.sel(sample=list(expected.index)), expected)
    assert set(data.indexes["sample"]) - {*expected.index} == {"TCGA-ZZ-0001-11", "TCGA-ZZ-0009-01"}
    assert len(isn.read_samples(path, barcodes="patient")) == len(data) - 1


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ("TCGA-ZZ-0001-01", "TCGA.ZZ.0001.01", "dots against dashes"),
        ("12", "X12", "X before a digit"),
        ("TCGA-ZZ-0001", "TCGA-ZZ-0001-01A-11R", "different lengths"),
        ("ENSG00000141510.18", "ENSG00000141510", "version"),
        ("ENSG00000141510", "TP53", "--id-map"),
        ("007", "7", "zeros"),
        ("P_1", "P1", "punctuation"),
        ("é", "e\u0301", "accents"),
        ("TP53", "patient1", "wrong way round"),
    ],
)
def test_mismatch_names_its_likely_cause(first, second, cause):
    text = explain_mismatch({"rna": [first], "same": [first], "mirna": [second]})
    assert all(part in text for part in (f"rna has {first!r}", f"mirna has {second!r}", cause))


def test_written_ids_are_no_formulas(tmp_path):
    ids = pd.Index(["=1+1", "@x", "-2", "+A", "a\tb"], name="sample")
    write_table(
        pd.DataFrame({"=c": [-1.5, 2, np.nan, 4, 5], "t": [None, *"a=cd"]}, ids), tmp_path / "a.tsv"
    )
    assert (tmp_path / "a.tsv").read_text().splitlines() == [
        "sample\t'=c\tt",
        "'=1+1\t-1.5\tNA",
        "'@x\t2.0\ta",
        "-2\tNA\t'=",
        "'+A\t4.0\tc",
        '"a\tb"\t5.0\td',
    ]


@pytest.mark.parametrize(
    "text",
    [
        "NA\nB 1\n",
        "NA, B 1\n",
        "My list\n\ngene\nNA\nB 1\n",
        '"","x"\n"1","NA"\n"2","B 1"\n',
        "logFC\tsymbol\n1.5\tNA\n2\tB 1\n",
        "NA\tgene\nB 1\tgene\n",
    ],
)
def test_lists_of_ids(text, write):
    assert list(read_ids(write(text))) == ["NA", "B 1"]
