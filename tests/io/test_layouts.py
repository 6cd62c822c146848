"""Each layout of measurements, against the clean table that it holds."""

import re
import zipfile

import numpy as np
import pandas as pd
import pytest

import isn_dask as isn
from isn_dask.io.sheets import workbooks
from isn_dask.io.tables import OrientationError

LAYOUTS = {
    "xena.tsv": {"samples_in": "columns"},
    "cbioportal_mrna.txt": {},
    "gtex.gct": {"id_column": "Description"},
    "geo_series_matrix.txt": {"sample_titles": True, "feature_map": "expression/geo_platform.txt"},
    "r_write_table.txt": {"samples_in": "columns"},
    "r_write_csv_dotted.csv": {"samples_in": "columns", "barcodes": "sample"},
    "featurecounts.txt": {"feature_map": "gene_ids.tsv"},
    "maxquant_proteinGroups.txt": {},
    "excel_dates.xlsx": {"excel_dates": "restore"},
    "samples_in_rows.csv": {"samples_in": "rows"},
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_layout_reads_as_the_clean_table(
    name, formats, clean, assert_table, command, tmp_path, monkeypatch
):
    monkeypatch.chdir(formats)
    assert_table(isn.read_samples(f"expression/{name}", **LAYOUTS[name]), clean)
    flags = [
        f"--{k.replace('_', '-')}{'' if v is True else f'={v}'}" for k, v in LAYOUTS[name].items()
    ]
    command("import", f"expression/{name}", "-o", tmp_path / "store", *flags)
    assert_table(isn.read_samples(tmp_path / "store"), clean)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("expression/xena.tsv", "which way round.*--samples-in"),
        ("expression/excel_dates.xlsx", "cell A6 and cell A7.*SEPT2.*--excel-dates"),
        ("pitfalls/duplicate_gene.tsv", "repeated feature id: 'A'.*1 and 3.*--merge-features"),
        ("pitfalls/duplicate_sample.tsv", "repeated sample id: 's1'.*1 and 8"),
        ("absent.tsv", "does not exist"),
        ("expression", "is a folder"),
    ],
)
def test_refusals_name_the_file_and_the_way_out(name, message, formats, command, tmp_path):
    with pytest.raises(isn.InputError, match=f"{name}.*{message}"):
        isn.read_samples(formats / name)
    output = command("import", formats / name, "-o", tmp_path / "store", code=1)
    assert re.search(f"Error: .*{name}.*{message}", output)
    assert not list(tmp_path.iterdir())


def test_ids_stay_as_written(formats):
    data = isn.read_samples(formats / "pitfalls/awkward_names.tsv")
    assert list(data.indexes["sample"]) == [*(f"00{n}" for n in range(1, 8)), "1e3"]
    assert list(data.indexes["feature"]) == ["A_B", "C", "A", "B_C", "NA", "HLA-DRA"]
    assert isn.read_samples(formats / "pitfalls/trailing_tab.tsv").shape == (8, 2)
    dotted = isn.read_samples(formats / "expression/r_write_csv_dotted.csv", samples_in="columns")
    assert dotted.indexes["sample"][0] == "TCGA.ZZ.0001.01"
    gct = isn.read_samples(formats / "expression/gtex.gct")
    assert gct.indexes["feature"][0] == "ENSG00000141510.18"


@pytest.mark.parametrize(
    "hints",
    [
        {"sample_hints": ["TCGA-ZZ-0002-01", "other"]},
        {"sample_hints": ["TCGA.ZZ.0002"]},
        {"feature_hints": pd.Series(["TP53", "ACTB"], dtype="category")},
    ],
)
@pytest.mark.parametrize("name", ["xena.tsv", "samples_in_rows.csv"])
def test_shared_ids_decide_the_orientation(name, hints, formats, clean, assert_table):
    data = isn.read_samples(formats / "expression" / name, **hints)
    assert_table(data, clean)
    assert "by the ids that it shares" in data.attrs["notes"][-1]


@pytest.mark.parametrize(
    "hints",
    [
        {"sample_hints": ["TP53"], "feature_hints": ["EGFR"]},
        {"sample_hints": ["TP53", "TCGA-ZZ-0002-01"]},
        {"feature_hints": ["ACTB"]},
    ],
)
def test_hints_that_conflict_or_miss_decide_nothing(hints, formats):
    with pytest.raises(OrientationError):
        isn.read_samples(formats / "expression/xena.tsv", **hints)


def test_numbered_samples_do_not_pass_for_entrez_ids(write):
    path = write("id,A,B\n1,1,5\n2,3,4\n3,5,3\n4,8,9\n")
    with pytest.raises(OrientationError):
        isn.read_samples(path, feature_hints=["1", "2", "7157"])


def test_the_option_outranks_hints_and_corner(formats, clean, assert_table):
    data = isn.read_samples(formats / "clean.tsv", samples_in="rows", feature_hints=["TP53"])
    assert_table(data, clean.T)


def test_cbioportal_falls_back_on_entrez(write):
    data = isn.read_samples(write("Hugo_Symbol\tEntrez_Gene_Id\ta\tb\nX\t1\t5\tNA\n\t22\t7\t8\n"))
    assert list(data.indexes["feature"]) == ["X", "22"]
    np.testing.assert_array_equal(data, [[5, 7], [np.nan, 8]])
    assert "blank id: '22'" in data.attrs["notes"][0]


def test_gct_13_skips_its_annotation(write):
    text = "#1.3\n2\t2\t2\t1\nid\tsymbol\tlength\ta\tb\nage\tna\tna\t50\t60\n"
    text += "g1\tX\t9\t1\t2\ng2\tY\t8\t3\t4\n"
    np.testing.assert_array_equal(isn.read_samples(write(text, "a.gct")), [[1, 3], [2, 4]])


@pytest.mark.parametrize(
    ("counts", "message"), [("7\t8", "7 rows but has 6"), ("6\t9", "9 samples but has 8")]
)
def test_gct_counts_are_checked(counts, message, formats, write):
    text = (formats / "expression/gtex.gct").read_text().replace("6\t8\n", f"{counts}\n", 1)
    with pytest.raises(isn.InputError, match=message):
        isn.read_samples(write(text, "a.gct"))


def test_geo_keeps_its_accessions_and_traits(formats, write):
    path = formats / "expression/geo_series_matrix.txt"
    data = isn.read_samples(path)
    assert data.indexes["sample"][0] == "GSM0000001"
    assert list(data["metastasis"].values[:2]) == ["yes", "no"]
    rest = isn.read_samples(path, columns="!GSM0000001", sample_titles=True)
    assert (rest["metastasis"][0], rest.indexes["sample"][0]) == ("no", "TCGA-ZZ-0002-01")
    assert isn.read_labels(path, column="metastasis")["GSM0000002"] == "no"
    empty = re.sub(r'"9000.*\n', "", path.read_text())
    with pytest.raises(isn.InputError, match="supplementary files"):
        isn.read_samples(write(empty))


def test_feature_counts_keeps_paths_that_would_collide(formats, write):
    text = (formats / "expression/featurecounts.txt").read_text()
    data = isn.read_samples(write(text.replace("bam/TCGA-ZZ-0002", "other/TCGA-ZZ-0001")))
    assert data.indexes["sample"][1] == "other/TCGA-ZZ-0001-01.bam"
    assert "raw counts" in data.attrs["notes"][0]


def test_maxquant_takes_zero_as_missing(formats, write):
    text = (formats / "expression/maxquant_proteinGroups.txt").read_text()
    data = isn.read_samples(write(text.replace("\t\t\t+\t6", "\t\t\t\t6").replace("CON__", "")))
    assert np.isnan(data.sel(feature="P02769")).values.tolist() == [n in (1, 4) for n in range(8)]


def test_annotation_and_totals_are_no_data(write):
    text = "gene_id,symbol,chr,start,end,length,a,b\ng1,X,1,5,9,4,1,2\ng2,Y,2,5,9,4,3,4\n"
    data = isn.read_samples(write(text + "__no_feature,Z,1,0,0,0,9,9\nTotal,,,,,,13,15\n"))
    np.testing.assert_array_equal(data, [[1, 3], [2, 4]])
    assert all(word in " ".join(data.attrs["notes"]) for word in ("symbol", "length", "Total"))


def test_row_numbers_give_way_to_the_ids(write):
    data = isn.read_samples(write('"","gene","a","b"\n"1","X",5,6\n"2","Y",7,8\n'))
    assert list(data.indexes["feature"]) == ["X", "Y"]
    assert data.shape == (2, 2)


def test_numbered_ids_under_any_name_are_no_values(write):
    data = isn.read_samples(write("Spot,Symbol,a,b\n101,X,5,6\n102,Y,7,8\n"))
    assert data.to_pandas().to_dict("index") == {"a": {"X": 5, "Y": 7}, "b": {"X": 6, "Y": 8}}
    path = write("PatID,site,a,b\n101,X,5,6\n102,Y,7,8\n")
    with pytest.raises(isn.InputError, match="'PatID', holds numbers, which could be ids"):
        isn.read_samples(path, samples_in="rows")
    assert isn.read_samples(path, samples_in="rows", id_column="PatID").shape == (2, 2)


def test_a_table_without_ids_or_header_is_not_guessed(write):
    path = write("A,B\n0.5,1\n0.7,2\n0.1,3\n")
    with pytest.raises(isn.InputError, match="could be ids or values"):
        isn.read_samples(path, samples_in="rows")
    data = isn.read_samples(path, samples_in="rows", id_column="none")
    assert (list(data.indexes["sample"]), data.shape) == (["1", "2", "3"], (3, 2))
    with pytest.raises(isn.InputError, match="no header"):
        isn.read_samples(write("TP53,1.5,2\nEGFR,3,4\n"), samples_in="columns")


@pytest.mark.parametrize(
    "date", ["2-Sep", "Sep-02", "44806", "2022-09-02", "2/9/22", "09.02.2022", "2 Sep 2022"]
)
def test_symbols_saved_as_dates(date, write):
    path = write(f"gene\ta\nTP53\t1\n{date}\t2\nEGFR\t3\n1-Mar\t4\n")
    with pytest.raises(isn.InputError, match=f"line 3.*{date}"):
        isn.read_samples(path)
    restored = isn.read_samples(path, excel_dates="restore")
    assert list(restored.indexes["feature"]) == ["TP53", "SEPTIN2", "EGFR", "1-Mar"]
    assert isn.read_samples(path, excel_dates="keep").indexes["feature"][1] == date


def test_a_series_of_dates_or_numbers_is_left_alone(write):
    assert (
        isn.read_samples(write("gene\t2022-09-01\t2022-09-02\n7157\t1\t2\n44806\t3\t4\n")).size == 4
    )


def test_workbook_limits(formats, tmp_path, monkeypatch):
    book = formats / "expression/excel_dates.xlsx"
    with zipfile.ZipFile(book) as old, zipfile.ZipFile(tmp_path / "far.xlsx", "w") as new:
        stray = b'<row r="1048576"><c r="XFD1048576"><v>1</v></c></row></sheetData>'
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"</sheetData>", stray))
    with pytest.raises(isn.InputError, match="1,048,576 × 16,384 cells"):
        isn.read_samples(tmp_path / "far.xlsx")
    with pytest.raises(isn.InputError, match="no sheet 'other'"):
        isn.read_samples(book, sheet="other")
    monkeypatch.setattr(workbooks, "MAX_BYTES", 10_000)
    with pytest.raises(isn.InputError, match=r"the limit is 10.0 kB"):
        isn.read_samples(book)


def test_real_table_equals_pandas(shared, assert_table):
    path = shared / "data/gbm/mirna_expression.tsv.gz"
    expected = pd.read_csv(path, sep="\t", index_col=0, dtype=str).map(float)
    assert_table(isn.read_samples(path), expected.T)
