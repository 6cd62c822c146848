"""SNFtool's and lionessR's answers on a simulated cohort, as stored by answers/answers.R."""

from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import isn_dask as isn

VIEWS = ("rna", "mirna", "protein")


def stored(name):
    return pd.read_csv(Path(__file__).parent / "answers" / f"{name}.tsv", sep="\t", index_col=0)


def edge_names(table):
    return table.source.astype(str) + "_" + table.target.astype(str)


def test_each_step_gives_snftools_matrix():
    affinities = [isn.fusion.affinity(isn.distances(stored(view)), neighbors=9) for view in VIEWS]
    assert_allclose(affinities[0], stored("snftool_affinity"), rtol=1e-9)
    assert_allclose(isn.fusion.snf(affinities, neighbors=9), stored("snftool_fused"), rtol=1e-9)


@pytest.mark.parametrize("k", [2, 3, 4, 5])
def test_the_whole_recipe_gives_snftools_subtypes(k):
    result = isn.subtype(
        {view: stored(view) for view in VIEWS},
        fusion="snf",
        n_clusters=k,
        neighbors=9,
        clustering_options={"start": "snftool"},
        stability=False,
    )
    assert_allclose(result.fused, stored("snftool_fused"), rtol=1e-9)
    assert isn.clustering.ari(result.labels, stored("snftool_labels")[str(k)]) == pytest.approx(1)


@pytest.mark.parametrize("metric", ["pearson", "spearman"])
def test_weights_are_lionessrs(metric):
    expected = stored(f"lionessr_{metric}")
    found = isn.to_frame(isn.networks(stored("rna"), metric=metric, dtype="float64"))
    found = found.assign(edge=edge_names(found)).pivot(index="edge", columns="sample").weight
    assert found.shape == expected.shape
    assert_allclose(found.loc[expected.index, expected.columns], expected, rtol=0, atol=1e-9)


def test_kept_levels_give_limma_on_lionessrs_weights():
    expected = stored("lionessr_limma")
    case = stored("snftool_labels").planted.eq(1).map({True: "yes", False: "no"})
    nets = isn.networks(stored("rna"), dtype="float64")
    tests = isn.differential_edges(nets, case, levels="keep", significance="limma")
    tests = tests.set_index(edge_names(tests)).loc[expected.index]
    assert_allclose(tests[["difference", "t", "pvalue"]], expected, rtol=1e-7)
