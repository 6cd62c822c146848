import gzip
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import isn_dask as isn
from isn_dask.io.sets import sets_for
from isn_dask.io.sheets import lines
from isn_dask.io.tables import plink, vcf

HEADER = "##fileformat=VCFv4.2\n#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b c\n"


@pytest.fixture
def calls(formats, monkeypatch):
    monkeypatch.chdir(formats / "genotypes")
    monkeypatch.setattr(plink, "_BLOCK_VALUES", 24)
    monkeypatch.setattr(vcf, "PIECE_VALUES", 24)
    monkeypatch.setattr(lines, "BLOCK_BYTES", 100)
    return pd.read_csv("clean_genotypes.tsv", sep="\t", index_col=0).T


def members(sets):
    return sorted(sets[["set", "feature"]].values.tolist())


@pytest.mark.parametrize(
    "name",
    [
        "plink.bed",
        "plink.fam",
        "plink.raw",
        "genotypes.vcf",
        "isn_tractor_minus9.csv",
        "clean_genotypes.tsv",
    ],
)
def test_format_reads_as_the_clean_calls(name, calls, assert_table, command, tmp_path):
    command(
        "import",
        name,
        "-o",
        tmp_path / "store",
        "--samples-in",
        "rows" if "csv" in name else "columns",
    )
    hints = {"sample_hints": calls.index}
    for data in (
        isn.read_genotypes(name, **hints),
        isn.read_samples(name, **hints),
        isn.read_samples(tmp_path / "store"),
    ):
        assert (data.dtype, data.attrs["kind"]) == (np.float32, "genotypes")
        flipped = data["counted_allele"].values == "A" if name == "plink.raw" else False
        assert_table(data.copy(data=np.where(flipped, 2 - data, data)), calls)
        if name in ("plink.bed", "genotypes.vcf"):
            site = data.sel(feature="rs900000004")
            found = [
                site[key].values.tolist()
                for key in ("chrom", "position", "counted_allele", "other_allele")
            ]
            assert found == ["7" if name == "plink.bed" else "chr7", 5001, "G", "A"]


def test_bed_is_lazy_and_travels_as_its_path(calls, shared):
    data = isn.read_genotypes(shared / "data/hapmap_chr22/chr22.bed")
    assert (
        len(pickle.dumps(plink._Bed(str(shared / "data/hapmap_chr22/chr22.bed"), 180, 603))) < 999
    )
    part = {"sample": [5, 0], "feature": [600, 2, 3]}
    assert data[part].chunks
    assert data[part].equals(data.compute()[part])


@pytest.mark.parametrize("folder", ["hapmap_chr22", "hapgen_chr10"])
def test_real_counts_and_gene_sets(folder, shared):
    chrom = folder.split("_")[1]
    data = isn.read_genotypes(shared / "data" / folder / f"{chrom}.bed")
    counts = pd.read_csv(shared / f"reference/snp/{chrom}_allele_counts.tsv.gz", sep="\t")
    values = data.values
    ours = [
        data.feature,
        data.counted_allele,
        data.other_allele,
        np.nansum(values, 0),
        np.nansum(2 - values, 0),
        np.isnan(values).sum(0),
    ]
    for found, column in zip(ours, counts, strict=True):
        assert np.asarray(found).tolist() == counts[column].tolist()
    expected = pd.read_csv(shared / f"reference/snp/{chrom}_gene_sets.tsv.gz", sep="\t")
    genes = shared / "data" / folder / "genes_hg18.tsv"
    assert members(isn.snp_sets(data, genes)) == sorted(expected.values.tolist())
    assert isn.snp_sets(data, pd.read_csv(genes, sep="\t")).equals(isn.snp_sets(data, genes))


def test_bed_faults(calls, tmp_path):
    for suffix in ("bed", "bim"):
        shutil.copyfile(f"plink.{suffix}", tmp_path / f"a.{suffix}")
    with pytest.raises(isn.InputError, match=r"a.fam does not exist"):
        isn.read_genotypes(tmp_path / "a.bed")
    (tmp_path / "a.fam").write_text("".join(f"f{n // 2} {n % 2} 0 0 0 -9\n" for n in range(8)))
    assert list(isn.read_genotypes(tmp_path / "a.bed").indexes["sample"][:3]) == [
        "f0_0",
        "f0_1",
        "f1_0",
    ]
    (tmp_path / "a.bed").write_bytes((tmp_path / "a.bed").read_bytes()[:-1])
    with pytest.raises(isn.InputError, match=r"24 bytes.*need 25"):
        isn.read_genotypes(tmp_path / "a.bed")


def test_awkward_vcf_sites(write):
    sites = "X 1 . A G . q10 . GT 1 0 ./1\nX 2 rs2 A G,T . . . GT 1/2 0/2 0/1\n"
    sites += "X 3 rs3 A C . . . GT 0/1 1|1 .\nX 3 rs3 A T . . . GT 0/0 0/0 1/0\n"
    text = (HEADER + sites).replace(" ", "\t")
    data = isn.read_genotypes(write(gzip.compress(text.encode()), "a.vcf.gz"))
    assert list(data.indexes["feature"]) == ["X:1:A:G", "rs3", "X:3:A:T"]
    np.testing.assert_array_equal(data.T, [[2, 0, np.nan], [1, 2, np.nan], [0, 0, 1]])
    assert all(word in " ".join(data.attrs["notes"]) for word in ("'rs2'", "FILTER", "X:3:A:T"))
    with pytest.raises(isn.InputError, match="site number 4 is damaged"):
        isn.read_genotypes(write(text[:-9], "a.vcf"))
    with pytest.raises(isn.InputError, match=r"a.vcf.gz"):
        isn.read_genotypes(write(gzip.compress(text.encode())[:-12], "a.vcf.gz"))


def test_a_missing_call_is_never_a_dosage(write):
    text = "id,p,q\na,0,1\nb,0,2\nc,-9,1\nd,1,0\n"
    np.testing.assert_array_equal(
        isn.read_samples(write(text), samples_in="rows")[:, 0], [0, 0, np.nan, 1]
    )
    with pytest.raises(isn.InputError, match="row 'c', column 'p': 9 is no genotype"):
        isn.read_samples(write(text.replace("-9", "9")), samples_in="rows")
    assert isn.read_samples(write(text), samples_in="rows", genotypes=False)[2, 0] == -9
    assert isn.read_samples(write(text.replace("2", "2.5")), samples_in="rows")[2, 0] == -9


def test_a_phenotype_column_is_named(write):
    path = write("rs1,rs2,Pheno\n0,1,0\n2,-9,4\n1,1,2\n")
    with pytest.raises(isn.InputError, match="column 'Pheno': 4"):
        isn.read_samples(path, samples_in="rows", id_column="none")


@pytest.mark.parametrize("name", ["genes.gtf", "genes.bed", "clean_positions.tsv"])
def test_positions_and_their_snps(name, calls, formats):
    path = formats / "positions" / name
    found = isn.read_positions(path)
    expected = pd.read_csv(
        formats / "positions/clean_positions.tsv", sep="\t", dtype={"chrom": str}
    )
    assert (
        found.assign(chrom=found["chrom"].str.removeprefix("chr")).values.tolist()
        == expected.values.tolist()
    )
    inside = members(isn.read_sets("clean_snp_to_gene.tsv"))
    assert inside == sorted(pd.read_csv("clean_snp_to_gene.tsv", sep="\t").values[:, ::-1].tolist())
    for genotypes in ("plink.bed", "genotypes.vcf"):
        assert members(isn.snp_sets(isn.read_genotypes(genotypes), path, window=0)) == inside
    wider = isn.snp_sets(calls, path, window=1, snp_positions="isn_tractor_snp_positions.csv")
    assert members(wider) == sorted([*inside, ["EGFR", "rs900000003"]])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.gtf", '1|x|gene|11|30|.|+|.|havana_gene_id "no"; gene_id "G";\n'),
        ("a.gtf", '1|x|exon|11|15|.|+|.|gene_id "G";\n1|x|exon|25|30|.|+|.|gene_id "G";\n'),
        ("a.gff3", "##gff-version 3\n1|x|gene|11|30|.|+|.|ID=gene:7;Name=G\n###\n"),
        ("a.bed", 'browser position 1:1-9\ntrack name=a description="b c"\n1 10 30 G\n'),
        ("a.txt", "#chrom|chromStart|chromEnd|name\n1|10|30|G\n"),
        (
            "a.txt",
            "Gene stable ID|Gene start (bp)|Gene end (bp)|Chromosome/scaffold name|Gene "
            "name\nE|11|30|1|G\n",
        ),
    ],
)
def test_other_spellings_of_positions(name, text, write):
    genes = isn.read_positions(write(text.replace("|", "\t"), name))
    assert genes.values.tolist() == [["G", "1", 11, 30]]


def test_snp_positions_from_plink_or_a_table(calls, formats, write):
    genes, raw = formats / "positions/genes.bed", isn.read_genotypes("plink.raw")
    sets = isn.snp_sets(raw, genes, window=0, snp_positions="plink.bim")
    assert members(sets) == members(isn.read_sets("clean_snp_to_gene.tsv"))
    for name, text in [
        ("a.map", "7 rs900000004 0 5001\n"),
        ("a.csv", "snp,chr,bp\nrs900000004,7.0,5001.0\n"),
    ]:
        sets = isn.snp_sets(raw, genes, snp_positions=write(text, name))
        assert members(sets) == [["EGFR", "rs900000004"]]
    with pytest.raises(isn.InputError, match=r"row 2: 5.001 is no position"):
        isn.snp_sets(raw, genes, snp_positions=write("snp;chr;bp\nrs900000004;7;5.001\n"))


def placed(chroms, positions):
    coords = {"chrom": ("feature", list(chroms)), "position": ("feature", positions)}
    return xr.DataArray(np.zeros((1, len(positions))), coords, ("sample", "feature"))


def genes_at(*rows):
    return pd.DataFrame(rows, columns=["gene", "chrom", "start", "end"])


@pytest.mark.parametrize("window", [0, 7, 10**9])
def test_sorted_search_equals_a_loop(window):
    random = np.random.default_rng(window)
    chroms, positions = random.integers(1, 4, 200), random.integers(1, 300, 200)
    genes = [
        (f"g{n}", random.integers(1, 5), *sorted(random.integers(1, 300, 2))) for n in range(40)
    ]
    expected = [
        [gene, str(snp)]
        for gene, chrom, start, end in genes
        for snp in range(200)
        if chroms[snp] == chrom and start - window <= positions[snp] <= end + window
    ]
    sets = isn.snp_sets(
        placed([f"chr{c}" for c in chroms], positions), genes_at(*genes), window=window
    )
    assert members(sets) == sorted(expected)


def test_chromosome_names():
    genes = genes_at(("A", "chrX", 1, 9), ("B", "chrM", 1, 9), ("C", "chr2", 1, 9))
    assert members(isn.snp_sets(placed(["23", "26", "02"], [5] * 3), genes)) == [
        ["A", "0"],
        ["B", "1"],
        ["C", "2"],
    ]
    cattle = genes_at(("A", "X", 1, 9), ("B", "23", 1, 9))
    assert members(isn.snp_sets(placed(["23"], [5]), cattle)) == [["B", "0"]]
    with pytest.raises(isn.InputError, match=r"'NC_000001'.*'chrX', 'chrM'"):
        isn.snp_sets(placed(["NC_000001"], [5]), genes)
    with pytest.raises(isn.InputError, match="genome build"):
        isn.snp_sets(placed("2", [9999]), genes)
    with pytest.raises(isn.InputError, match="row 1: 'A' runs from 9 to 1"):
        isn.snp_sets(placed("2", [5]), genes_at(("A", "2", 9, 1)))


def test_a_name_in_several_places():
    genes = genes_at(
        ("A", 1, 1, 20), ("A", 1, 5, 9), ("A", 1, 15, 30), ("B", 1, 1, 9), ("B", 1, 25, 30)
    )
    snps = placed("111", [7, 12, 28])
    assert members(isn.snp_sets(snps, genes, window=0)) == [["A", "0"], ["A", "1"], ["A", "2"]]
    assert members(isn.snp_sets(snps, genes, window=0, join_loci=True))[3:] == [
        ["B", "0"],
        ["B", "2"],
    ]


@pytest.mark.parametrize(
    ("text", "name", "options"),
    [
        ("set,feature\nP,a\nP,b\nP,a\n,c\n", "a.csv", {}),
        ("gene,pathway\na,P\nb,P\n", "a.csv", {}),
        ("a\tP\nb\tP\n", "a.tsv", {"feature_hints": ["b"]}),
        ("x,y,z\n1,a,P\n2,b,P\n", "a.csv", {"columns": ["z", "y"]}),
        ("P\tabout it\ta\tb\n", "a.gmt", {}),
    ],
)
def test_own_sets(text, name, options, write):
    assert members(isn.read_sets(write(text, name), **options)) == [["P", "a"], ["P", "b"]]


def test_set_faults(calls, write):
    with pytest.raises(isn.InputError, match="which column holds the sets"):
        isn.read_sets(write("a\tP\nb\tP\n"))
    data = isn.read_genotypes("plink.raw")
    with pytest.raises(isn.InputError, match="--snp-positions"):
        sets_for(data, genes="../positions/genes.bed")
    with pytest.raises(isn.InputError, match="either"):
        sets_for(data, table="clean_snp_to_gene.tsv", window=5)
    assert len(sets_for(data, table="clean_snp_to_gene.tsv")) == 9
