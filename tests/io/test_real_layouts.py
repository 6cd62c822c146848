"""Made-up files in the layouts of real tools, as they come and as spreadsheets save them again."""

import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest

import isn_dask as isn
from isn_dask.io.clinical import once_per_patient

NAN = np.nan
COLUMNS = {"samples_in": "columns"}
DIA_NN = {"X1": [900, 1100, 1000, 1300, 700], "X2": [650, 420, 510, 300, 800]}
PARTS = {"GA": [10, 20, 30, 40], "GB": [5, 6, 7, 8]}
NPX = {"GA": [1.5, 2.5, 3.5, 0.5], "GB": [4.25, 3.5, 1.25, 2.75]}
GENES = {"GA": [1, 2, 3, 5], "GB": [4, 2, 3, 1]}
RUNS = ["r1", "r2", "r3", "r4", "r5"]

TABLES = {
    "diann-count-columns/new.pg_matrix.tsv": ({}, RUNS, DIA_NN),
    "diann-count-columns/blank.pg_matrix.tsv": ({}, RUNS, DIA_NN),
    "fragpipe-combined-protein/combined_protein.tsv": (
        {},
        "abcd",
        {"GA": [500, 600, NAN, 800], "GB": [300, 100, 200, 400]},
    ),
    "maxquant-totals-as-samples/silac.txt": ({}, ["L e1", "H e1", "L e2", "H e2"], PARTS),
    "maxquant-totals-as-samples/tmt.txt": ({}, ["1 setA", "2 setA", "1 setB", "2 setB"], PARTS),
    "maxquant-decoy-column/proteinGroups.txt": (
        {},
        "abcd",
        {"GA": [10, 20, 30, 45], "GB": [8, 5, 7, 6]},
    ),
    "maxquant-old-reporter/proteinGroups.txt": (
        {},
        "0123",
        {"GA": [10, 20, NAN, 45], "GB": [8, 5, 7, 6]},
    ),
    "first-row-lost/merged.txt": (
        COLUMNS,
        "abcd",
        {"k__One": [60, 55, 70, 20], "k__Two": [30, 25, 10, 50], "k__Three": [10, 20, 20, 30]},
    ),
    "per-sample-and-statistic-columns/lesions.txt": (
        {},
        "abcd",
        {"Peak 1": [0, 1, 2, 0], "Peak 2": [1, 0, 0, 2]},
    ),
    "per-sample-and-statistic-columns/fractions.txt": (
        {},
        "abcd",
        {"CellA": [0.3, 0.6, 0.5, 0.1], "CellB": [0.7, 0.4, 0.5, 0.9]},
    ),
    "mixed-annotation-column/metaphlan3.txt": (
        COLUMNS,
        "abcd",
        {
            "k__One": [100] * 4,
            "k__One|p__Two": [60, 55, 70, 20],
            "k__One|p__Three": [40, 45, 30, 80],
        },
    ),
    "mixed-annotation-column/pg_matrix.tsv": (
        {},
        "abcd",
        {"X1": [1, 2, 3, 5], "X2": [4, 2, 3, 1], "X3": [7, 9, 8, 6]},
    ),
    "blank-gene-name/pg_matrix.tsv": (
        {"id_column": "Genes"},
        "abcd",
        {"GA": [1, 2, 3, 5], "X2": [4, 2, 3, 1], "GC": [7, 9, 8, 6]},
    ),
    "olink-wide/npx.csv": ({}, "abcd", NPX),
    "long-tables/npx_long.csv": ({}, "abcd", NPX),
    "compound-ids/firehose.txt": (
        {"feature_hints": ["GA", "GB"]},
        "abcd",
        {"?|9001": [7, 9, 8, 6]} | GENES,
    ),
    "gct-with-row-numbers/tissue.gct": (
        {},
        ["s1", "s2", "s3"],
        {"ENSG00000000001.5": [1, 2, 3], "ENSG00000000002.5": [4, 5, 6]},
    ),
    "plink-traw/calls.traw": (
        {},
        ["f_a", "f_b", "f_c"],
        {"rs1": [0, 1, 2], "rs2": [0, 2, 2], "rs3": [1, 0, 2]},
    ),
}
GDC = {"c1": [800, 0], "c2": [300, 1], "c3": [450, 0]}
SURVIVAL = [
    ("gdc-clinical-2025/clinical.tsv", {}, GDC),
    ("gdc-clinical-2025/living_first.tsv", {}, GDC),
    ("gdc-clinical-2025/living_first.tsv", {"time": "demographic.days_to_death"}, GDC),
    ("gdc-clinical-2025/living_first.tsv", {"time": "diagnoses.days_to_last_follow_up"}, GDC),
    (
        "survival-contradictions/clinical.tsv",
        {},
        {"p1": [500, 0], "p2": [300, 1], "p3": [NAN, 0], "p4": [NAN, 1]},
    ),
    (
        "clinical-header-jumps/clinical.tsv",
        {"time": "length_of_study", "event": "outcome"},
        {"p1": [500, 0], "p2": [300, 1], "p3": [410, 0], "p4": [150, 1]},
    ),
    ("old-xena-survival/survival.tsv", {}, {"s1": [40, 1], "s2": [110, 0], "s3": [75, 1]}),
]


def saved(rows, **style):
    csv.writer(text := io.StringIO(), **style).writerows(rows)
    return text.getvalue()


def padded(rows):
    return [row + [""] * (max(map(len, rows)) + 1 - len(row)) for row in rows]


@pytest.fixture
def reported(formats):
    return formats.with_name("reported")


@pytest.fixture
def resaved(reported, write):
    """A file as it is, then in the forms that spreadsheets and R give it."""

    def resaved(name):
        text, suffix = (reported / name).read_text(), (reported / name).suffix
        rows = list(csv.reader(io.StringIO(text), delimiter=max("\t;, ", key=text.count)))
        yield reported / name
        for content in (
            "\ufeff" + saved(padded(rows)),
            saved(rows, delimiter=";", quoting=csv.QUOTE_ALL),
            "\n" + saved(rows, delimiter="\t", lineterminator="\r") + "\r",
        ):
            yield write(content, f"a{suffix}")
        yield write(gzip.compress(text.rstrip("\n").encode()), f"a{suffix}.gz")

    return resaved


def table(text):
    """Tab-separated text from lines whose cells are parted by bars."""
    return "".join(line.strip().replace("|", "\t") + "\n" for line in text.strip().splitlines())


def told(result):
    return " ".join(result.attrs["notes"])


@pytest.mark.parametrize("name", TABLES)
def test_tables(name, resaved, assert_table):
    options, samples, features = TABLES[name]
    for path in resaved(name):
        data = isn.read_samples(path, **options)
        assert_table(data, pd.DataFrame(features, list(samples)))
        assert f"from {samples[0]!r} to {samples[-1]!r}" in told(data)


@pytest.mark.parametrize(("name", "options", "expected"), SURVIVAL)
def test_survival(name, options, expected, resaved):
    for path in resaved(name):
        found = isn.read_clinical(path, **options)
        assert list(found.index) == list(expected)
        np.testing.assert_array_equal(found[["time", "event"]], list(expected.values()))


def test_what_is_dropped_or_contradictory_is_named(reported):
    proteins = isn.read_samples(reported / "maxquant-decoy-column/proteinGroups.txt")
    assert "'REV__X3', 'GK'" in told(proteins)
    clinical = isn.read_clinical(reported / "survival-contradictions/clinical.tsv")
    assert "dead without one: 'p3', 'p4'" in told(clinical)


WRITTEN = {
    "DIA-NN report": """
        File.Name|Run|Protein.Group|Genes|PG.Quantity|PG.MaxLFQ|Q.Value|Global.PG.Q.Value
        C:\\a.d|a|GA|A|9|1|0.001|0.001
        C:\\a.d|a|GA|A|9|1|0.002|0.001
        C:\\a.d|a|||9|7|0.002|0.001
        C:\\a.d|a|GB|B|9|0|0.001|0.001
        C:\\a.d|a|GC|C|9|5|0.001|0.04
        C:\\b.d|b|Cont_P1|K|9|8|0.001|0.001
        C:\\b.d|b|GB|B|9|4|0.001|0.001
        C:\\b.d|b|GA|A|9|2|0.001|0.001""",
    "DIA-NN genes": "Genes|D:\\x\\a.mzML.dia|D:\\x\\b.mzML.dia\nGA|1|2\nGB||4",
    "DIA-NN precursors": """
        Protein.Group|Genes|Proteotypic|Stripped.Sequence|Precursor.Charge|Precursor.Id|a.d|b.d
        P1|A|1|AAK|2|GA|1|2
        P1|A|0|AAK|3|GB|0|4""",
    "FragPipe, no MaxLFQ": """
        Protein|Protein ID|Gene|a Intensity|b Intensity|a Unique Intensity|b Total Intensity
        P1|P1|GA|1|2|7|7
        contam_P3|P3|KRT1|1|2|7|7
        GB|GB||0|4|7|7""",
    "FragPipe, one plex": """
        Protein|Protein ID|Gene|Length|Is Decoy|Total Peptides|Razor Intensity|a|b
        P1|P1|GA|300|false|5|70|1|2
        P3|P3|GC|300|true|5|70|1|2
        P2|P2|GB|200|false|6|80|0|4""",
    "TMT-Integrator": """
        Index|NumberPSM|ProteinID|MaxPepProb|ReferenceIntensity|a|b|RefInt_pool1
        GA|5|P1|1|20.5|1|2|20
        GB|6|P2|0.99|21.5|NA|4|21""",
    "MaxQuant through R": """
        Protein.IDs|Gene.names|Intensity|Intensity.a|Intensity.b|Contaminant
        P1|GA;GX|3|1|2|
        P3|KRT1|3|1|2|+
        GB;P9||4|0|4|""",
    "MaxQuant peptides": """
        Sequence|Leading razor protein|Gene names|Mass|Intensity|Intensity a|Intensity b|Reverse
        GA|P1|A|900.5|3|1|2|
        GC|P3|A|900.5|3|1|2|+
        GB|P1|A|800.5|4|0|4|""",
    "FragPipe before MaxLFQ": """
        Protein Group|Protein ID|Gene Names|a Total Intensity|a Razor Intensity|b Razor Intensity
        1|P1|GA|9|1|2
        2|P2|GB|9|0|4""",
    "Spectronaut pivot": """
        PG.ProteinGroups|PG.Qvalue|[1] a.raw.PG.IBAQ|[1] a.raw.PG.Quantity|[2] b.raw.PG.Quantity
        GA|0.001|8|1|2
        GB|0.002|8|Filtered|4""",
    "Spectronaut report": """
        R.Condition|R.FileName|PG.ProteinGroups|PG.Quantity|EG.IsDecoy|FG.Quantity
        x|a|GA|1|False|5
        x|a|GA|1|False|6
        x|a|GB|3|True|6
        y|b|GA|2|False|5
        y|b|GB|4|False|5""",
    "Olink Explore": """
        SampleID|SampleType|OlinkID|Assay|AssayType|Count|ExtNPX|NPX
        a|SAMPLE|OID1|GA|assay|50|7|1
        a|SAMPLE|OID2|GB|assay|50|7|NA
        a|SAMPLE|OID3|Extension control 1|ext_ctrl|50|7|0
        PC1|PLATE_CONTROL|OID1|GA|assay|50|7|9
        b|SAMPLE|OID1|GA|assay|50|7|2
        b|SAMPLE|OID2|GB|assay|50|7|4""",
    "long": "gene|sample|value\nGA|a|1\nGA|b|2\nGB|b|4",
}
EXPECTED = pd.DataFrame({"GA": [1, 2], "GB": [NAN, 4]}, ["a", "b"])


@pytest.mark.parametrize("name", WRITTEN)
def test_other_layouts_as_text_and_parquet(name, write, assert_table, tmp_path):
    assert_table(isn.read_samples(path := write(table(WRITTEN[name]))), EXPECTED)
    pd.read_csv(path, sep="\t", na_values="Filtered").to_parquet(tmp_path / "a.parquet")
    assert_table(isn.read_samples(tmp_path / "a.parquet"), EXPECTED)


def test_marked_rows_leave_any_table(write, assert_table):
    text = "gene|tax_id|a|b|Reverse\nGA|9|1|2|\nGC|9/1|1|2|+\nGB|9||4|"
    assert_table(isn.read_samples(write(table(text))), EXPECTED)
    assert len(isn.read_samples(write("gene,forward,reverse\nGA,1,2\n"))) == 2


def test_proteome_discoverer(write, assert_table):
    text = """
        Accession|Contaminant|# PSMs|Abundance Ratio: (x) / (y)|Abundance: F1: a|Abundance: F2: b
        GA|FALSE|9|0.5|1|2
        P3|TRUE|9|0.5|1|2
        GB|FALSE|8|0.7||4"""
    assert_table(isn.read_samples(write(table(text))), EXPECTED.set_axis(["F1: a", "F2: b"]))


def test_olink_controls_and_closing_lines(reported, write, assert_table):
    text = (reported / "olink-wide/npx.csv").read_text().replace("\nd;", "\nCONTROL_SAMPLE_AS 1;")
    text += "Missing Data freq.;5%;0%;;\nNormalization;Intensity;Intensity;;\n"
    assert_table(isn.read_samples(write(text)), pd.DataFrame(NPX, list("abcd"))[:3])


def test_long_tables_are_pivoted_by_named_columns(write, assert_table, command, tmp_path):
    text = table("patient|gene|reads|tpm\na|GA|9|1\nb|GA|9|2\nb|GB|9|4\na|GB|9|NA")
    with pytest.raises(isn.InputError, match=r"long form.*--pivot"):
        isn.read_samples(write(text), samples_in="rows", merge_samples="mean")
    command("import", write(text), "--pivot", "patient,gene,tpm", "-o", tmp_path / "store")
    assert_table(isn.read_samples(tmp_path / "store"), EXPECTED)
    twice, pivot = write(text + "b\tGB\t9\t4\n"), ["patient", "gene", "tpm"]
    with pytest.raises(isn.InputError, match="several values in 1 cell, as for 'GB' in 'b'"):
        isn.read_samples(twice, pivot=pivot)
    assert isn.read_samples(twice, pivot=pivot, merge_features="sum")[1, 1] == 8


def numbers(header, odd=()):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(20, 2, (12, len(header))), columns=header)
    return frame.assign(**dict(odd)).rename(index="G{}".format).to_csv(index_label="gene")


@pytest.mark.parametrize(
    ("text", "message", "columns"),
    [
        (numbers(["s1_count", "s1_tpm", "s2_count", "s2_tpm"]), "measures.*'s1_count'", "*_tpm"),
        (numbers(["s1 x", "s2 x"], {"s1 y": 0.01, "s2 y": 0.02}), "'s1 x', 's1 y'", "!* y"),
        (numbers(["s1 reads", "s1 rpm of all", "s2 reads"]), "several measures", "* reads"),
        (numbers(["s1", "s1FPKM", "s2", "s2FPKM"]), "several measures", "!*FPKM"),
        (numbers(["Area s1", "Area s2", "PSMs s1", "PSMs s2"]), "several measures", "Area *"),
        (numbers(["s1", "s1.Detection Pval", "s2", "s2.Detection Pval"]), "measures", "!*Pval"),
        (numbers(["s1", "s2", "logFC", "adj.P.Val"]), "'logFC', 'adj.P.Val' do not", ["s1", "s2"]),
        (numbers(["Mol. weight [kDa]", "s1", "s2"]), "weight.*do not look like", "!Mol*"),
        (numbers(["s1", "s2"], {"Exons": range(12)}), "'Exons' do not look", "!Exons"),
        (numbers(["s1", "s2"], {"Spare": NAN}), "'Spare' do not look", "s*"),
    ],
)
def test_doubtful_columns_lead_to_a_question(text, message, columns, write):
    with pytest.raises(isn.InputError, match=f"{message}.*--columns"):
        isn.read_samples(write(text))
    chosen = isn.read_samples(write(text), columns=columns).indexes["sample"]
    assert list(chosen.str.removesuffix(" x")) == ["s1", "s2"]
    assert isn.read_samples(write(text), columns="*").sizes["sample"] > 2


@pytest.mark.parametrize(
    "header",
    [
        ["P1_T", "P1_N", "P2_T", "P2_N"],
        ["ctrl_1", "ctrl_2", "treated_1", "treated_2"],
        ["A549", "HeLa", "SUM159", "RAW264", "MCF7"],
        ["a_count", "b_count", "c_count"],
        ["Liver", "Brain", "Heart"],
        ["0min", "30min", "Norm1", "Tum1"],
    ],
)
def test_ordinary_names_lead_to_none(header, write):
    assert list(isn.read_samples(write(numbers(header))).indexes["sample"]) == header


def test_statistics_among_features_and_files_of_one_sample(reported, write):
    with pytest.raises(isn.InputError, match="hold one sample"):
        isn.read_samples(reported / "per-sample-and-statistic-columns/star.tsv")
    for header in (["A", "B", "p-value"], [*map("G{}".format, range(60)), "age"]):
        with pytest.raises(isn.InputError, match=f"'{header[-1]}' do not look like features"):
            isn.read_samples(write(numbers(header)), samples_in="rows")
    assert isn.read_samples(write(numbers(["age", "MAX", "weight"])), samples_in="rows").size == 36


def test_columns_choose_another_measure_or_some_samples(reported, command, tmp_path):
    path = reported / "fragpipe-combined-protein/combined_protein.tsv"
    command("import", path, "--columns", "* Intensity,!*MaxLFQ*", "-o", tmp_path / "store")
    plain = isn.read_samples(tmp_path / "store").to_pandas()["GA"]
    assert plain.to_dict() == {"a": 510, "b": 620, "c": 730, "d": 840}
    assert list(isn.read_samples(path, columns="!c").indexes["sample"]) == ["a", "b", "d"]
    with pytest.raises(isn.InputError, match="no column '!e'"):
        isn.read_samples(path, columns="!e")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *(("clean.tsv", {key: "x"}) for key in ("sheet", "layer", "sample_titles")),
        ("genotypes/genotypes.vcf", {"id_column": "ID"}),
        ("genotypes/plink.raw", {"columns": "rs*"}),
        ("../reported/anndata-symbols/cells.h5ad", {"decimal": ","}),
        ("../reported/long-tables/npx_long.csv", {"columns": "NPX"}),
        *(("clean_edges.tsv", {key: 1}) for key in ("organism", "genetic", "complexes")),
        ("scaffolds/kegg.kgml.xml", {"columns": ["a", "b"]}),
    ],
)
def test_an_option_that_does_not_apply_is_an_error(name, options, formats):
    read = isn.read_scaffold if "edges" in name or "scaffold" in name else isn.read_samples
    with pytest.raises(isn.InputError, match=f"`{next(iter(options))}`.*cannot apply"):
        read(formats / name, **options)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_anndata_symbols_raw_and_categories(reported, tmp_path):
    import anndata

    from isn_dask.io.exports.writing import plain_strings

    path = reported / "anndata-symbols/cells.h5ad"
    with plain_strings():
        data = anndata.read_h5ad(path)
        changed = data.copy()
        changed.var.index = pd.CategoricalIndex(["GA", "GB"])
        changed.write_h5ad(tmp_path / "a.h5ad")
    assert isn.read_samples(tmp_path / "a.h5ad").to_pandas().to_dict("list") == GENES
    for source in (path, data):
        named = isn.read_samples(source, id_column="feature_name")
        assert named.to_pandas().to_dict("list") == GENES
        np.testing.assert_array_equal(isn.read_samples(source, layer="raw"), 10 * named)
        with pytest.raises(isn.InputError, match=r"--id-column.*'feature_name'"):
            isn.read_samples(source, id_column="symbol")


def test_a_patient_keeps_the_tumour(reported, write):
    path = reported / "tumour-and-normal/rna.tsv"
    assert "6 of 18 samples are normal tissue" in told(isn.read_samples(path, **COLUMNS))
    for options, size, value in [
        ({}, 12, 8.6),
        ({"merge_samples": "mean"}, 12, 8.6),
        ({"sample_type": "normal"}, 6, 2.5),
        ({"sample_type": "11"}, 6, 2.5),
    ]:
        data = isn.read_samples(path, barcodes="patient", **COLUMNS, **options)
        assert (len(data), data.sel(sample="TCGA-ZZ-0001", feature="G1")) == (size, value)
    ends = ["0001-06A", "0001-01B", "0001-01A", "0002-11A", "0003-06A", "0003-10A"]
    path = write("gene," + ",".join(f"TCGA-ZZ-{end}" for end in ends) + "\nG,1,2,3,4,5,6\n")
    assert isn.read_samples(path, barcodes="patient").values.ravel().tolist() == [3, 5]
    merged = isn.read_samples(path, barcodes="patient", merge_samples="mean")
    assert merged.values.ravel().tolist() == [2.5, 5]
    with pytest.raises(isn.InputError, match="no TCGA barcode of the type 'recurrent'"):
        isn.read_samples(path, sample_type="recurrent")


def test_no_patient_counts_twice(reported, write):
    both = isn.read_clinical(reported / "tumour-and-normal/survival.tsv")[::-1]
    for frame in (both, both[["time", "event"]]):
        once = once_per_patient(frame)
        assert (len(once), once["event"].sum(), set(once.index.str[13:])) == (12, 8, {"01A"})
    linked = isn.read_clinical(write("sample,patient_id,time,event\na,p,5,1\nb,p,5,1\nc,q,7,0\n"))
    assert list(once_per_patient(linked).index) == ["a", "c"]
    kinds = write("id,kind\nTCGA-ZZ-0001-11,normal\nTCGA-ZZ-0001-01,basal\n")
    assert isn.read_labels(kinds, barcodes="patient").to_dict() == {"TCGA-ZZ-0001": "basal"}


def test_the_gdc_export_with_its_visits(write):
    text = """
        cases.case_id|cases.submitter_id|demographic.days_to_death|demographic.vital_status|\
diagnoses.days_to_last_follow_up|diagnoses.diagnosis_is_primary_disease|diagnoses.stage
        u1|c1|'--|Alive|100|false|IV
        u1|c1|'--|Alive|300|true|I
        u2|c2|'--|Alive|'--|true|Not Reported"""
    write("cases.submitter_id\tfollow_ups.days_to_follow_up\nc2\t50\nc2\t90\n", "follow_up.tsv")
    found = isn.read_clinical(write(table(text), "clinical.tsv"))
    assert found["time"].to_dict() == {"c1": 300, "c2": 90}
    assert found["diagnoses.stage"].fillna("").tolist() == ["I", ""]
    assert found.attrs["time_unit"] == "days"


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("id,died,seen,status\na,5,NA,1\nb,NA,7,0\n", {"time": "died,seen", "event": "status"}),
        ("id,OS,status\na,5,1\nb,7,0\n", {}),
        (
            "bcr_patient_barcode,vital_status,last_contact_days_to,death_days_to\n"
            "bcr_patient_barcode,vital_status,days_to_last_followup,days_to_death\n"
            "CDE_ID:1,CDE_ID:2,CDE_ID:3,CDE_ID:4\n"
            "a,Dead,[Not Available],5\nb,Alive,7,[Not Applicable]\n",
            {},
        ),
    ],
)
def test_other_layouts_of_survival(text, options, write):
    found = isn.read_clinical(write(text), **options)
    assert found[["time", "event"]].T.to_dict("list") == {"a": [5, 1], "b": [7, 0]}


def test_clinical_columns_with_and_without_survival(formats, write):
    text = "patient,age,outcome,time\np1,50,Dead,early\np2,[Not Available],Unknown,late\n"
    found = isn.read_clinical(write(text), require_survival=False)
    assert list(found) == ["age", "outcome", "time (2)"]
    assert found["age"].dtype == float
    assert found.isna().sum().tolist() == [1, 1, 0]
    assert found.attrs["survival_columns"] == []
    path = formats / "clinical/cbioportal_clinical_patient.txt"
    about = isn.read_clinical(path, require_survival=False).attrs
    assert (about["survival_columns"], about["time_unit"]) == (["OS_MONTHS", "OS_STATUS"], "months")


def test_labels_that_were_lost(reported, resaved, write):
    path = reported / "geo-repeated-key/series_matrix.txt"
    assert list(isn.read_labels(path, column="tissue")) == ["lesion", "margin"] * 2
    assert set(isn.read_samples(path)["tissue (2)"].values) == {"pool"}
    for path in resaved("plink-family-phenotypes/pheno.txt"):
        assert isn.read_labels(path).to_dict() == {"A_1": "1", "A_2": "2", "B_1": "1", "B_2": "1"}
    assert isn.read_labels(write("#FID IID PHENO1\nA x 1\nA y -9\n")).to_dict() == {"x": "1"}
    assert list(isn.read_labels(write("s1\tx\ns2\ty\ns3\tz\n"))) == ["x", "y", "z"]


def test_extended_sif(resaved):
    for path in resaved("extended-sif/pc.txt"):
        for columns in (None, ["PARTICIPANT_A", "PARTICIPANT_B"]):
            edges = isn.read_scaffold(path, columns=columns).values.tolist()
            assert edges == [["GA", "GB"], ["GB", "GC"], ["GA", "GC"]]


@pytest.mark.parametrize(
    ("values", "scaffold"),
    [("firehose.txt", "edges.tsv"), ("rna.tsv", "mitab.txt"), ("rna.tsv", "omnipath.tsv")],
)
def test_ids_that_hold_their_symbol(values, scaffold, reported, command, tmp_path):
    folder = reported / "compound-ids"
    command("networks", folder / values, "--scaffold", folder / scaffold, "-o", tmp_path / "n")
    nets = isn.load(tmp_path / "n")
    assert sorted(nets.feature.values[[nets.source[0], nets.target[0]]]) == ["GA", "GB"]
    np.testing.assert_allclose(nets.weight.sel(sample="a"), [-1.3621], atol=1e-4)


def test_a_scaffold_takes_the_ids_of_its_table(reported):
    folder = reported / "compound-ids"
    for name, hints in [
        ("mitab.txt", ["X1", "X2"]),
        ("omnipath.tsv", ["X1", "X2"]),
        ("edges.tsv", ["GA (9002)", "GB (9003)"]),
        ("edges.tsv", ["GA|9002", "ENSG00000000001_GB"]),
    ]:
        assert isn.read_scaffold(folder / name, feature_hints=hints).values.tolist() == [hints]
    assert len(isn.read_scaffold(folder / "mitab.txt", min_score=0.6)) == 1
    with pytest.raises(isn.InputError, match=r"run from 0.6"):
        isn.read_scaffold(folder / "mitab.txt", min_score=0.7)
    vague = isn.read_scaffold(folder / "edges.tsv", feature_hints=["GA|1", "GA|2", "GB|3"])
    assert vague.values.tolist() == [["GA", "GB|3"]]


def test_every_type_of_gene_and_the_places_of_traw(reported, write):
    genes = isn.read_positions(reported / "ensembl-gff3/genes.gff3")
    assert list(genes["gene"]) == ["GA", "GB", "GC"]
    calls = isn.read_genotypes(reported / "plink-traw/calls.traw")
    assert calls["position"].values.tolist() == [100, 200, 300]
    uncalled = (reported / "plink-traw/calls.traw").read_text().replace("0\t2\t2", "NA\tNA\tNA")
    assert isn.read_genotypes(write(uncalled)).isnull().all("sample").values.tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    "header",
    [
        ["TCGA-A1-A0SB-01", "TCGA-A1-A0SD-01", "TCGA-A1-A0SE-01", "TCGA-A2-A1RT-01"],
        ["TCGA-CV-7101", "TCGA-GC-7101"],
        ["CV-7101", "GC-7101", *map("AA-35{}".format, range(10, 50))],
        ["SD1", "SE1", "NY1"],
        ["alpha", "beta", "delta"],
        ["MCF7", "SEM", "RT4", "K562"],
        ["Anna", "Max", "Bob"],
    ],
)
def test_codes_and_names_are_no_measures(header, write):
    assert list(isn.read_samples(write(numbers(header))).indexes["sample"]) == header


def test_a_name_that_is_also_a_statistic_is_judged_by_its_values(write):
    with pytest.raises(isn.InputError, match="'SEM' do not look like"):
        isn.read_samples(write(numbers(["s1", "s2", "s3"], {"SEM": 0.2})))


@pytest.mark.parametrize("header", ["protein_group,a,b", "Protein,a Intensity,b Intensity"])
def test_one_familiar_word_makes_no_layout(header, write):
    data = isn.read_samples(write(f"{header}\nGA,0,2\nGB,3,4\n"))
    assert data.to_pandas()["GA"].to_dict() == dict(zip(header.split(",")[1:], [0, 2], strict=True))


def test_a_row_called_mean_goes_only_if_it_is_the_mean(write):
    text = "feature,a,b\nEnergy,10,40\nSkewness,20,60\nMean,{}\n"
    assert isn.read_samples(write(text.format("15,50"))).shape == (2, 2)
    assert isn.read_samples(write(text.format("3,50"))).shape == (2, 3)


def test_a_total_is_no_patient(write):
    path = write("id,time,event\na,5,1\nb,7,0\nTotal,12,1\nMean,6,0.5\n")
    assert list((found := isn.read_clinical(path)).index) == ["a", "b"]
    assert "'Total'" in told(found)
    assert list(isn.read_labels(path, column="event").index) == ["a", "b"]
    assert "Mean" in isn.read_labels(path, column="event", sample_hints=["Mean"])
    assert len(isn.read_labels(write("resection,patient\nPartial,a\nTotal,b\n"))) == 2


@pytest.mark.parametrize("name", ["../reported/plink-traw/calls.traw", "genotypes/plink.raw"])
def test_plink_text_with_its_columns_in_another_order(name, formats, write):
    rows = [line.split() for line in (formats / name).read_text().splitlines()]
    moved = write(saved([[*row[6:], *row[5::-1]] for row in rows]))
    assert isn.read_genotypes(moved).equals(isn.read_genotypes(formats / name))


def test_mitab_with_its_columns_in_another_order(reported, write):
    row = (reported / "compound-ids/mitab.txt").read_text().strip().split("\t")
    names = ("ID(s)", "Alt. ID(s)", "Alias(es)", "Taxid")
    header = [f"{name} interactor {end}" for name in names for end in "AB"]
    header = [*header[:6], "Method", "Author", "Paper", *header[6:], "T", "S", "I", "Confidence"]
    moved = write(saved([header[::-1], row[::-1]], delimiter="\t"))
    assert isn.read_scaffold(moved, min_score=0.5).values.tolist() == [["GA", "GB"]]
    for cells in (row[::-1], [row[4], *row[1:4], row[0], *row[5:]]):
        with pytest.raises(isn.InputError, match="out of order"):
            isn.read_scaffold(write(saved([cells], delimiter="\t")))


def test_long_ids_that_differ_at_either_end(write):
    for ids in (["9606.ENSP00000000233", "9606.ENSP00010000412"], ["A" * 20, "B" + "A" * 19]):
        for pairs in ([ids, ids[::-1], ids], [ids] * 40 + [ids[::-1]] * 9 + [ids]):
            found = isn.read_scaffold(write(saved([["from", "to"], *pairs])))
            assert found.values.tolist() == pairs
