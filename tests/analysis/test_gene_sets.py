from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import isn_dask as isn
from isn_dask.estimation.recipe import Recipe
from tests.analysis.forms import table, tensor

SETS = {
    "first": [f"g{j}" for j in range(12)],
    "overlapping": [f"g{j}" for j in range(8, 26)] + ["unknown"],
    "others": [f"g{j}" for j in (1, 2, 4, 5, 6, 7, 13, 17, 19)],
}
R = Path(__file__).parent / "limma"


def mean_weights(nets):
    weights = tensor(nets)
    ends = [weights.columns.get_level_values(side) for side in (0, 1)]
    within = {name: ends[0].isin(genes) & ends[1].isin(genes) for name, genes in SETS.items()}
    return pd.DataFrame({name: weights.loc[:, own].mean(axis=1) for name, own in within.items()})


def test_scores_are_the_mean_weights_within_each_set(nets, small_pieces):
    found = isn.set_scores(nets, SETS)
    assert found.dims == ("sample", "feature")
    assert found["size"].values.tolist() == [12, 18, 9]
    np.testing.assert_allclose(found, mean_weights(nets), rtol=1e-9, atol=1e-6)


@pytest.mark.parametrize("method", ["lioness", "sweet", "bonobo"])
def test_dense_scores_visit_no_edge(method, monkeypatch):
    nets = isn.networks(table(), method=method, dtype="float64").isel(sample=[9, 2, 17])
    expected = mean_weights(nets)
    monkeypatch.delattr(Recipe, "band")
    np.testing.assert_allclose(isn.set_scores(nets, SETS), expected, atol=1e-11)


def test_other_networks_compute_only_the_edges_within_the_sets(monkeypatch):
    nets, band, asked = isn.networks(table(), metric="spearman"), Recipe.band, []
    monkeypatch.setattr(Recipe, "band", lambda r, at: asked.append(len(at)) or band(r, at))
    isn.set_scores(nets, {"a": ["g1", "g5", "g9"], "b": ["g5", "g9", "g20"]})
    assert sum(asked) == 5


def test_a_gap_in_a_table_does_not_move_the_score():
    data = table() + 100 * np.arange(30)
    whole = isn.set_scores(data, SETS).to_pandas()
    np.testing.assert_allclose(whole["first"], data[SETS["first"]].mean(axis=1))
    data.loc["s03", "g0"] = data.loc["s04", SETS["others"]] = np.nan
    found = isn.set_scores(data, SETS).to_pandas()
    assert abs(found["first"] - whole["first"]).max() < 1
    assert found["others"].isna().tolist() == [name == "s04" for name in data.index]


def test_sets_that_are_left_out_are_reported():
    nets = isn.networks(table(), [("g1", "g2"), ("g2", "g3")])
    found = isn.set_scores(nets, {"apart": ["g1", "g3"], "lone": ["g1"], "kept": ["g1", "g2"]})
    assert found.feature.values.tolist() == ["kept"]
    assert "'lone'" in found.notes[-2]
    assert "'apart'" in found.notes[-1]
    for sets, message in (({"a": ["g1", "g3"]}, "no edge"), ({"a": ["TP53"]}, "hold 'TP53'")):
        with pytest.raises(isn.InputError, match=message):
            isn.set_scores(nets, sets)


@pytest.mark.parametrize("correlation", [0, 0.01, 0.2])
def test_ranked_enrichment_matches_camera(correlation):
    scores = pd.read_csv(R / "weights.tsv", sep="\t").query("input == 'plain'").s02.round(1)
    expected = pd.read_csv(R / "camera.tsv", sep="\t").query("correlation == @correlation")
    sets = {row.set: range(row.start - 1, row.end) for row in expected.itertuples()}
    found = isn.enrichment(scores, sets, correlation=correlation).set_index("set").loc[list(sets)]
    np.testing.assert_allclose(found[["pvalue", "adjusted"]], expected[["PValue", "FDR"]], 1e-8)
    assert (found.z > 0).tolist() == (expected.Direction == "Up").tolist()
    assert found.leading.iloc[0].startswith(f"{scores[:6].idxmax()}, ")


def test_over_representation_is_fishers_test():
    chosen = pd.Series(np.arange(30) < 9, table().columns)
    found = isn.enrichment(chosen, SETS)
    assert found.set.tolist() == ["first", "others", "overlapping"]
    assert found.leading[2] == "g8"
    for row in found.itertuples():
        counts = pd.crosstab(chosen, chosen.index.isin(SETS[row.set]))
        assert row.pvalue == pytest.approx(stats.fisher_exact(counts, "greater").pvalue)
    with pytest.raises(isn.InputError, match="not chosen too"):
        isn.enrichment(["g1", "g2"], SETS)
