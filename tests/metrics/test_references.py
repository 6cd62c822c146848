"""The results of R, WGCNA and ISN-tractor on public data, and input that breaks other packages."""

import numpy as np
import pandas as pd
import pytest

import isn_dask as isn


def by_pair(nets):
    names = nets.feature.values
    ends = zip(names[nets.source.values], names[nets.target.values], strict=True)
    return dict(zip(map(frozenset, ends), nets.weight.values.T, strict=True))


def assert_matches(nets, expected, atol=1e-9):
    """`expected` starts with two columns of ids, and has a column for each sample."""
    ours, ends = by_pair(nets), expected.iloc[:, :2].to_numpy()
    actual = [ours[frozenset(pair)] for pair in ends]
    np.testing.assert_allclose(actual, expected[nets.sample.values], rtol=0, atol=atol)


def table(path):
    return pd.read_csv(path, sep="\t")


@pytest.mark.parametrize(
    ("name", "metric", "atol"),
    [
        ("gbm12_spearman_r", "spearman", 1e-9),
        ("aml12_spearman_r", "spearman", 1e-9),
        ("gbm30_spearman_isntractor_sparse_tiefree", "spearman", 1e-9),
        ("gbm12_bicor_wgcna", "bicor", 1e-9),
        ("aml12_bicor_wgcna", "bicor", 1e-9),
        ("gbm12_dot_r", "dot", 1e-7),
        ("gbm30_dot_isntractor_sparse", "dot", 0.1),
        ("gbm30_pearson_isntractor_sparse", "pearson", 1e-9),
    ],
)
def test_single_features(shared, name, metric, atol):
    if name.startswith("gbm"):
        data = pd.read_csv(
            shared / "data/gbm/gene_expression.tsv.gz", sep="\t", index_col=0, nrows=30
        ).T
    else:
        data = pd.read_csv(
            shared / "data/aml/expression.tsv.gz", sep="\t", index_col=0, usecols=range(13)
        )
    expected = table(shared / f"reference/isn/{name}.tsv.gz")
    scaffold = expected.iloc[:, :2] if "sparse" in name else None
    assert_matches(isn.networks(data, scaffold, metric=metric, dtype="float64"), expected, atol)


@pytest.mark.parametrize("folder", ["hapmap_chr22", "hapgen_chr10"])
def test_pooled_snp_sets(shared, folder):
    name = folder[-5:]
    genotypes = isn.read_genotypes(shared / f"data/{folder}/{name}.bed")
    sets = isn.snp_sets(genotypes, shared / f"data/{folder}/genes_hg18.tsv")
    weights = table(shared / f"reference/snp/{name}_pooled_isn.tsv.gz")
    population = table(shared / f"reference/snp/{name}_pooled_population.tsv")
    sets = sets[sets["set"].isin([*weights.gene_a, *weights.gene_b])]
    for (metric, pool), expected in weights.groupby(["metric", "pool"]):
        options = {"sets": sets, "metric": metric, "pool": pool, "dtype": "float64"}
        nets = isn.networks(genotypes, expected.iloc[:, :2], **options)
        assert_matches(nets, expected)
        whole = population.query("metric == @metric and pool == @pool").population_edge
        np.testing.assert_allclose(np.sort(nets.population), np.sort(whole), rtol=0, atol=1e-9)
        assert nets.attrs["impute"] == "mode"


@pytest.fixture
def formats(shared):
    return shared / "formats"


def read(path, **options):
    return isn.read_samples(path, samples_in="columns", **options)


def notes(nets):
    return "\n".join(nets.attrs["notes"])


def test_awkward_genes(formats):
    nets = isn.networks(read(formats / "pitfalls/awkward_genes.tsv"), dtype="float64")
    expected = table(formats / "pitfalls/awkward_genes_expected.tsv")
    assert_matches(nets, expected[expected.gene_b != "FLAT"], 1e-8)
    assert "FLAT" not in nets.feature
    assert "1 missing value in 1 feature ('GAP'); in the first, at sample 's2'" in notes(nets)
    assert "constant feature: 'FLAT'" in notes(nets)
    assert "'ONCE' without 's3', 'FLOOR' without 's3'" in notes(nets)
    assert nets.weight.max() > 1.79


@pytest.mark.parametrize("n", [2, 3])
def test_too_few_samples(formats, n):
    with pytest.raises(isn.InputError, match="at least 4 samples"):
        isn.networks(read(formats / "clean.tsv")[:n])


@pytest.mark.parametrize(("name", "named"), [("gene", "'A'"), ("sample", "'s1'")])
def test_repeated_ids(formats, name, named):
    with pytest.raises(isn.InputError, match=named):
        isn.networks(read(formats / f"pitfalls/duplicate_{name}.tsv"))


def test_scaffolds(formats):
    data, edges = read(formats / "clean.tsv"), table(formats / "clean_edges.tsv")
    with pytest.raises(isn.InputError, match=r"ENSG.*id map"):
        isn.networks(data, isn.read_scaffold(formats / "scaffolds/huri.tsv"))
    nets = isn.networks(data, [*edges.to_numpy(), ("TP53", "ACTB")], dtype="float64")
    assert nets.sizes["edge"] == 5
    assert "Kept 5 of the scaffold's 6 pairs" in notes(nets)
    assert "'ACTB'" in notes(nets)
    for made in (nets, isn.networks(data, dtype="float64")):
        assert_matches(made, table(formats / "clean_lioness.tsv"))


def test_awkward_names_and_trailing_tabs(formats):
    nets = isn.networks(read(formats / "pitfalls/awkward_names.tsv"))
    assert len(by_pair(nets)) == 15
    assert {"NA", "A_B", "B_C"} <= set(nets.feature.values)
    assert "001" in nets.sample
    nets = isn.networks(read(formats / "pitfalls/trailing_tab.tsv"), dtype="float64")
    assert nets.sizes["sample"] == 8
    assert_matches(nets, table(formats / "pitfalls/awkward_genes_expected.tsv")[:1], 1e-8)


def test_chosen_samples_keep_the_background(formats):
    nets = isn.networks(data := read(formats / "clean.tsv"), samples=data.sample.values[[5, 1]])
    assert nets.sample.values.tolist() == data.sample.values[[5, 1]].tolist()
    assert_matches(nets, table(formats / "clean_lioness.tsv"), 1e-6)


@pytest.mark.parametrize("order", [1, -1])
def test_snp_sets_with_a_monomorphic_snp(formats, order):
    snps = table(formats / "pitfalls/snp_sets.tsv").set_index("snp")
    snps.loc["p3"] = ["P", *[0] * 8]
    sets, data = list(zip(snps.gene, snps.index, strict=True))[::order], snps.drop(columns="gene").T
    for metric, pool, *expected in table(formats / "pitfalls/snp_sets_expected.tsv").to_numpy():
        nets = isn.networks(data, sets=sets, metric=metric, pool=pool, dtype="float64")
        np.testing.assert_allclose(nets.weight.values[:, 0], expected, rtol=0, atol=1e-9)
        assert "1 constant feature: 'p3'" in notes(nets)


def test_chromosome_names(formats):
    genotypes = isn.read_genotypes(formats / "genotypes/genotypes.vcf")
    genes = isn.read_positions(formats / "positions/clean_positions.tsv")
    bare = genes.chrom.astype(str).str.removeprefix("chr")
    made = [
        isn.networks(genotypes, sets=isn.snp_sets(genotypes, genes.assign(chrom=names), window=0))
        for names in (bare, "chr" + bare)
    ]
    assert made[0].weight.identical(made[1].weight)
    with pytest.raises(isn.InputError, match="scaffold_7"):
        isn.snp_sets(genotypes, genes.assign(chrom="scaffold_7"))
