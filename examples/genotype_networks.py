"""Gene networks from genotypes: do people's networks tell their populations apart?

    python examples/genotype_networks.py [DATA_FOLDER] [-o FIGURE]

DATA_FOLDER holds `hapmap_chr22` (180 people of the International HapMap Consortium, Nature 426:789)
and `hapgen_chr10` (1,000 people simulated from HapMap haplotypes), both from the R package
snpStats. Each has PLINK files, `genes_hg18.tsv`, and `samples.tsv` with a column `population`.
"""

import argparse
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from sklearn.cluster import KMeans
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import StratifiedKFold, cross_val_score

import isn_dask as isn

COHORTS = {"hapmap_chr22": "chr22.bed", "hapgen_chr10": "chr10.bed"}


def views(folder, bed, most_genes):
    """The genes' networks under two pooling rules, and their SNPs' allele counts to compare."""
    genotypes = isn.read_genotypes(folder / bed)
    sets = isn.snp_sets(genotypes, folder / "genes_hg18.tsv", window=2000)
    genes = sets["set"].unique()
    sets = sets[sets["set"].isin(genes[:: -(-len(genes) // most_genes)])]
    return {
        "networks, mean": isn.networks(genotypes, sets=sets, pool="mean"),
        "networks, max_abs": isn.networks(genotypes, sets=sets, pool="max_abs"),
        "allele counts": genotypes.sel(feature=sets["feature"].unique()),
    }


def separation(scores, population):
    """How well the components show the populations, unaided and when told the labels."""
    clusters = KMeans(population.nunique(), n_init=10, random_state=0).fit_predict(
        scores.iloc[:, :2]
    )
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    accuracy = cross_val_score(LinearDiscriminantAnalysis(), scores, population, cv=folds)
    return {
        "k-means on 2 PCs (adjusted Rand)": adjusted_rand_score(population, clusters),
        "LDA on 10 PCs (5-fold accuracy)": accuracy.mean(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("-o", "--output", type=Path, default=Path("genotype_networks.png"))
    parser.add_argument("--genes", type=int, default=300, help="use at most so many, evenly spread")
    options = parser.parse_args()

    figure, results = Figure(figsize=(13, 8), layout="constrained"), {}
    for axes, (cohort, bed) in zip(figure.subplots(2, 3), COHORTS.items(), strict=True):
        folder = options.data / cohort
        population = isn.read_labels(folder / "samples.tsv", column="population")
        for ax, (name, view) in zip(axes, views(folder, bed, options.genes).items(), strict=True):
            components = isn.pca(view, n_components=10)
            isn.plot.embedding(components, population, ax=ax).set_title(f"{cohort}: {name}")
            scores = components.scores
            results[cohort, name] = separation(scores, population[scores.index])
    figure.savefig(options.output, dpi=120)
    print(pd.DataFrame(results).T.to_string(float_format="{:z.2f}".format))
    print(f"The figure is in {options.output}.")


if __name__ == "__main__":
    main()
