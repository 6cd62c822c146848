"""Agreement with SNFtool, ANF and CancerSubtypes on public cohorts."""

import numpy as np
import pandas as pd
import pytest

import isn_dask as isn
from isn_dask import fusion
from tests.fusion import reference as ref
from tests.fusion.reference import assert_matches, read, result

GBM = ("gene", "mirna")


def gbm_affinities(shared):
    return [result(shared, f"snf/gbm_affinity_{view}") for view in GBM]


def kirc_affinities(shared):
    return [result(shared, f"snf/kirc_affinity_{view}") for view in ("GE", "ME", "MI")]


def gbm_ranks(shared):
    return {view: read(shared, f"data/gbm/{view}_ranking.tsv")["ranking"] for view in GBM}


@pytest.mark.parametrize("view", GBM)
def test_distances_and_affinity_from_the_table(shared, view):
    distances = isn.distances(ref.gbm(shared)[view])
    assert_matches(distances, result(shared, f"snf/gbm_distance_{view}"), rtol=0, atol=1e-9)
    assert_matches(fusion.affinity(distances), result(shared, f"snf/gbm_affinity_{view}"))


def test_kirc_affinities(shared):
    for view, table in ref.kirc(shared).items():
        ours = fusion.affinity(isn.distances(table, standardize=False))
        assert_matches(ours, result(shared, f"snf/kirc_affinity_{view}"))


def test_anf_kernel(shared):
    gene, mirna = (result(shared, f"snf/gbm_distance_{view}") for view in GBM)
    assert_matches(fusion.anf_affinity(gene), result(shared, "anf/gbm_affinity_gene"))
    ours = fusion.anf_affinity(mirna, neighbors=10, alpha=0.25, beta=0.1)
    assert_matches(ours, result(shared, "anf/gbm_affinity_mirna_k10"))


def test_snf(shared):
    views = gbm_affinities(shared)
    assert_matches(fusion.snf(views), result(shared, "snf/gbm_fused"))
    assert_matches(fusion.snf(views, iterations=1), result(shared, "snf/gbm_fused_t1"))
    assert_matches(fusion.snf(kirc_affinities(shared)), result(shared, "snf/kirc_fused"))
    leading = [fusion.affinity(isn.distances(t.iloc[:, :10])) for t in ref.kirc(shared).values()]
    assert_matches(fusion.snf(leading), result(shared, "snf/kirc_pc10_scaled_fused"))
    assert_matches(ref.digits_fused(shared)[::50], result(shared, "snf/digits_fused_12rows"))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("gbm_two_step", {}),
        ("gbm_one_step_formula", {"steps": 1, "weights": [0.7, 0.3]}),
        ("kirc_two_step", {}),
        ("kirc_two_step_weighted", {"alpha": [2, 1, 0, 0, 1, 3, 0, 0]}),
        ("kirc_two_step_eight_terms_formula", {"alpha": [8, 7, 6, 5, 4, 3, 2, 1]}),
    ],
)
def test_anf(shared, name, options):
    views = gbm_affinities(shared) if name.startswith("gbm") else kirc_affinities(shared)
    if "alpha" in options:
        options = {**options, "neighbors": 15, "weights": [0.5, 0.3, 0.2]}
    assert_matches(fusion.anf(views, **options), result(shared, f"anf/{name}"))


@pytest.mark.parametrize("view", GBM)
def test_wsnf_weights_and_distances(shared, view):
    table = ref.gbm(shared)[view]
    weights = fusion.wsnf_weights(table, gbm_ranks(shared)[view])
    expected = result(shared, "wsnf/gbm_weights").loc[view]
    assert list(weights.index) == list(expected["feature"])
    np.testing.assert_allclose(weights, expected["weight"], rtol=1e-9, atol=1e-14)
    distances = isn.distances(table, standardize=False, weights=weights)
    assert_matches(distances, result(shared, f"wsnf/gbm_distance_{view}"), rtol=0, atol=1e-9)


def test_wsnf(shared):
    views, ranks = ref.gbm(shared), gbm_ranks(shared)
    assert_matches(fusion.wsnf(views, ranks), result(shared, "wsnf/gbm_fused"))
    ours = fusion.wsnf(views, pd.concat(ranks.values()), squared=True)
    assert_matches(ours, result(shared, "wsnf/gbm_fused_sqdist"))


@pytest.mark.parametrize(("number", "method"), [(0, "consistency"), (1, "propagation")])
def test_prediction(shared, number, method):
    expected = read(shared, "reference/snf/gbm_label_propagation.tsv")
    known = expected.loc[expected["is_train"] == 1, "snf_k3"]
    ours = fusion.predict_labels(result(shared, "snf/gbm_fused"), known, method=method, dense=True)
    assert ours.labels.tolist() == expected[f"euclid_method{number}"].tolist()
    scores = expected.filter(like=f"euclid_method{number}_score")
    np.testing.assert_allclose(ours.scores, scores, rtol=0, atol=1e-9)

    squares = [isn.distances(table, squared=True) for table in ref.gbm(shared).values()]
    fused = fusion.snf([fusion.affinity(view) for view in squares])
    ours = fusion.predict_labels(fused, known, method=method, dense=True)
    assert ours.labels.tolist() == expected[f"grouppredict_sqdist_method{number}"].tolist()
