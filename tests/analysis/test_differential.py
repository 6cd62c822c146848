import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import isn_dask as isn
from isn_dask.analysis import design, false_discoveries, moderation
from isn_dask.analysis.inputs import table_of
from tests.analysis.forms import labels_of, table, tensor, with_weights

LIMMA = {
    name: pd.read_csv(Path(__file__).parent / "limma" / f"{name}.tsv", sep="\t")
    for name in ("samples", "weights", "answers")
}
SAMPLES = LIMMA["samples"].set_index("sample")
MODELS = {
    "groups": {},
    "covariates": {"covariates": SAMPLES[["age", "batch"]]},
    "pairs": {"pairs": SAMPLES.pair},
    "both": {"pairs": SAMPLES.pair, "covariates": SAMPLES.age},
}


def stored_input(name):
    weights = LIMMA["weights"].query("input == @name").drop(columns="input").T
    return with_weights(weights.to_numpy(), weights.index)


def in_edge_order(found, nets):
    return found.set_index(["source", "target"]).reindex(tensor(nets).columns)


def plain_t(values, x, nuisance, prior):
    """The moderated t of each column, by least squares on the rows that it has."""
    d0, s0 = prior["prior_df"], prior["prior_variance"]
    t = np.full(values.shape[1], np.nan)
    for e, y in enumerate(values.T):
        seen = ~np.isnan(y)
        z, both = nuisance[seen], np.column_stack([x, y])[seen]
        x_left, y_left = (both - z @ np.linalg.lstsq(z, both)[0]).T
        if x_left @ x_left > 1e-9:
            slope = x_left @ y_left / (x_left @ x_left)
            squares = ((y_left - slope * x_left) ** 2).sum()
            df = seen.sum() - np.linalg.matrix_rank(z) - 1
            variance = s0 if np.isinf(d0) else (d0 * s0 + squares) / (d0 + df)
            t[e] = slope * np.sqrt(x_left @ x_left / variance)
    return t


@pytest.mark.parametrize(
    ("name", "model"), LIMMA["answers"][["input", "model"]].drop_duplicates().to_numpy().tolist()
)
def test_matches_limma(name, model, small_pieces):
    nets, expected = stored_input(name), LIMMA["answers"].query("input == @name & model == @model")
    found = isn.differential_edges(nets, SAMPLES.group, significance="limma", **MODELS[model])
    columns = ["difference", "t", "pvalue", "adjusted"]
    actual = in_edge_order(found, nets)[columns]
    np.testing.assert_allclose(actual, expected[columns], rtol=1e-7, atol=1e-12)
    for key in ("prior_df", "prior_variance"):
        assert found.attrs[key] == pytest.approx(expected[key].iloc[0], rel=1e-7)
    assert found.attrs["n_tested"] == expected.t.count() == len(found)
    assert found.t.abs().is_monotonic_decreasing


def test_equals_least_squares_on_the_tensor(nets, small_pieces):
    labels, weights = labels_of(nets, 3), tensor(nets)
    found = isn.differential_edges(nets, labels, groups=("a", "c"), top=25, permutations=19)
    weights, labels = weights[labels != "b"], labels[labels != "b"]
    t = plain_t(weights.to_numpy(), labels == "a", np.ones((len(labels), 1)), found.attrs)
    best = weights.iloc[:, np.argsort(-abs(t))[:25]]
    assert list(zip(found.source, found.target, strict=True)) == list(best.columns)
    np.testing.assert_allclose(found.t, t[np.argsort(-abs(t))[:25]], rtol=1e-5)
    means = best.groupby(labels).mean()
    np.testing.assert_allclose(found[["mean_case", "mean_reference"]].T, means, atol=1e-6)
    np.testing.assert_allclose(found.difference, means.loc["a"] - means.loc["c"], rtol=1e-5)
    np.testing.assert_array_equal(found.samples, best.count())
    whole = isn.differential_edges(nets.compute(), labels, top=1, significance="limma")
    assert found.attrs["prior_df"] == pytest.approx(whole.attrs["prior_df"], rel=1e-5)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("name", ["plain", "gaps"])
def test_permutation_pvalues_equal_a_plain_loop(name, model, small_pieces):
    nets, options = stored_input(name), {"covariates": None, "pairs": None, **MODELS[model]}
    found = isn.differential_edges(nets, SAMPLES.group, permutations=29, seed=3, **options)
    plan = design.compare(table_of(nets), SAMPLES.group, groups=None, **options).design
    units = plan.units(np.ascontiguousarray(nets.weight.values))
    observed, *null = (
        abs(plain_t(units, x, plan.nuisance.T, found.attrs))
        for x in [plan.contrast, *plan.relabelled(29, 3)]
    )
    null, least = np.nan_to_num(null), observed * (1 - 1e-9)
    expected = [(null >= least).sum(axis=0), (null.max(axis=1)[:, None] >= least).sum(axis=0)]
    actual = in_edge_order(found, nets)[["pvalue", "adjusted"]].T
    np.testing.assert_allclose(
        actual, np.where(observed >= 0, (1 + np.array(expected)) / 30, np.nan)
    )


def test_ties_count_against_a_finding():
    values = np.random.default_rng(0).standard_normal((6, 40)).astype(np.float32)
    values[:3, 0] += 50
    found = isn.differential_edges(with_weights(values), list("aaabbb"), permutations=4000)
    splits = [np.isin(range(6), case) for case in itertools.combinations(range(6), 3)]
    largest = [abs(plain_t(values, x, np.ones((6, 1)), found.attrs)).max() for x in splits]
    exact = (np.array(largest)[:, None] >= found.t.abs().to_numpy() * (1 - 1e-5)).mean(axis=0)
    np.testing.assert_allclose(found.adjusted, exact, atol=0.025)
    assert exact[0] == 0.1
    assert "No p-value can fall below 0." in found.attrs["notes"][-1]


@pytest.mark.parametrize("model", ["batch", "age", "pairs", "gaps"])
def test_confounders_give_no_findings(model):
    """Each confounder shifts and spreads the weights, and goes with the groups."""
    rng, hits, fooled = np.random.default_rng(0), 0, 0
    for seed in range(100):
        age = rng.standard_normal(40)
        labels = age + rng.standard_normal(40) > 0.5
        values, options = rng.standard_t(3, (40, 45)), {"covariates": age}
        if model == "batch":
            values, options = values * (1 + 2 * (age > 0))[:, None], {"covariates": age > 0}
            values += 9 * (age > 0)[:, None]
        elif model == "pairs":
            labels, options = np.arange(40) % 2, {"pairs": np.arange(40) // 2}
            values += 9 * rng.standard_normal((20, 45)).repeat(2, axis=0)
        else:
            values += 3 * age[:, None]
        if model == "gaps":
            values[rng.random(values.shape) < np.where(labels, 0.4, 0.1)[:, None]] = np.nan
        test = {"top": 1, "permutations": 99, "seed": seed}
        hits += isn.differential_nodes(values, labels, **test, **options).adjusted[0] <= 0.05
        if seed < 10:
            fooled += isn.differential_nodes(values, labels, **test).adjusted[0] <= 0.05
    assert hits <= 10
    assert fooled >= 5 or model == "pairs"


@pytest.fixture(scope="module")
def gbm(shared):
    data = pd.read_csv(shared / "data/gbm/gene_expression.tsv.gz", sep="\t", index_col=0).T
    return data[data.std().nlargest(100).index]


@pytest.mark.parametrize("small", [10, 20, 50])
def test_shuffled_labels_on_gbm_rarely_give_a_hit(gbm, small):
    nets, rng = isn.networks(gbm).compute(), np.random.default_rng(small)
    shuffles = (rng.permutation(100) < small for _ in range(100))
    hits = [isn.differential_edges(nets, x, top=1).adjusted[0] <= 0.05 for x in shuffles]
    assert sum(hits) <= 10


def test_planted_edges_are_found_in_gbm(gbm):
    rng = np.random.default_rng(0)
    labels, data = rng.permutation(100) < 50, gbm.copy()
    for gene in gbm.columns[:3]:
        wired = np.where(labels, 1, -1) * (gbm[gene] - gbm[gene].mean())
        data[f"{gene}'s partner"] = wired + 0.3 * gbm[gene].std() * rng.standard_normal(100)
    found = isn.differential_edges(isn.networks(data), labels).query("adjusted <= 0.05")
    planted = found[found.target == found.source + "'s partner"]
    assert set(planted.source) == set(gbm.columns[:3])
    assert (planted.difference > 1).all()
    assert found.target.str.endswith("partner").all()


def test_large_runs_are_corrected_from_a_census(monkeypatch, small_pieces):
    rng = np.random.default_rng(0)
    values, labels = rng.standard_normal((30, 3000)) * rng.gamma(4, size=3000), np.arange(30) % 2
    values[:, :600] += 3 * labels[:, None]
    values[:4, ::7] = np.nan
    nets = with_weights(values)
    exact = isn.differential_edges(nets, labels, top=None, significance="limma")
    np.testing.assert_allclose(exact.adjusted, stats.false_discovery_control(exact.pvalue))
    monkeypatch.setattr(false_discoveries, "EXACT_TESTS", 10)
    monkeypatch.setattr(false_discoveries, "_PENDING", 100)
    monkeypatch.setattr(moderation, "MEDIAN_SAMPLE", 100)
    rounded = isn.differential_edges(nets, labels, top=200, significance="limma")
    ratio = rounded.adjusted / exact.adjusted[:200]
    assert 1 - 1e-9 <= ratio.min() <= ratio.max() < 1.002


def test_order_offset_and_scheduler_change_nothing(client):
    nets, labels = isn.networks(table(), dtype="float64"), labels_of(isn.networks(table()))
    options = {"covariates": labels_of(nets, 3), "top": 20, "permutations": 199}
    expected = isn.differential_edges(nets, labels, **options)
    turned = isn.differential_edges(nets.isel(sample=slice(None, None, -1)), labels, **options)
    pd.testing.assert_frame_equal(turned, expected)
    shifted = isn.differential_edges(nets + 1e7, labels, **options)
    pd.testing.assert_frame_equal(shifted.iloc[:, :6], expected.iloc[:, :6])
    with client.as_current():
        pd.testing.assert_frame_equal(isn.differential_edges(nets, labels, **options), expected)


def test_nodes_are_tested_on_their_strengths():
    nets = isn.networks(table(), [("g1", "g2"), ("g2", "g5"), ("g5", "g9"), ("g1", "g9")])
    labels, strengths = labels_of(nets), isn.strength(nets, absolute=True).to_pandas()
    found = isn.differential_nodes(nets, labels, absolute=True).set_index("feature")
    assert sorted(found.index) == ["g1", "g2", "g5", "g9"]
    t = plain_t(strengths[found.index].to_numpy(), labels == "b", np.ones((24, 1)), found.attrs)
    np.testing.assert_allclose(found.t, t)


def test_what_is_left_out_is_reported():
    age = SAMPLES.age.where(SAMPLES.index != "s03")
    covariates = pd.DataFrame({"age": age, "family": SAMPLES.pair})
    found = isn.differential_edges(
        stored_input("gaps"), SAMPLES.group[1:], covariates=covariates, pairs=SAMPLES.pair
    )
    notes = " ".join(found.attrs["notes"])
    for part in (
        "absent from `labels`: 's01'",
        "'b' minus 'a'",
        "absent from `covariates`: 's03'",
        "without a partner: 's02', 's04'",
        "'family' adds nothing",
        "Could not test 3 edges",
    ):
        assert part in notes
    assert found.attrs["n_case"] == found.attrs["n_reference"] == 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": SAMPLES.batch}, "has 3: 'x', 'y', 'z'"),
        ({"labels": SAMPLES.group.add_prefix("x", axis=0)}, "0 samples in common"),
        ({"groups": ("a", "c")}, "two of the labels"),
        ({"covariates": SAMPLES.group}, "determine the groups"),
        ({"covariates": SAMPLES.index.to_series()}, "differs for every sample"),
        ({"covariates": SAMPLES.age / 0}, "infinite"),
        ({"covariates": np.random.default_rng(0).random((16, 14))}, "nothing is left to estimate"),
        ({"pairs": SAMPLES.batch}, "one sample of each group"),
        ({"significance": "fdr"}, "must be one of"),
        ({"top": 0}, "at least 1"),
        ({"nets": stored_input("plain") * np.inf}, "infinite"),
        ({"nets": stored_input("plain") * np.nan}, "Most are missing"),
    ],
)
def test_bad_input_is_explained(options, message):
    with pytest.raises(isn.InputError, match=message):
        isn.differential_edges(**{"nets": stored_input("plain"), "labels": SAMPLES.group} | options)
