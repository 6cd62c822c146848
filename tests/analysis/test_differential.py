import itertools
from functools import partial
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
    for name in ("samples", "weights", "answers", "other_designs")
}
SAMPLES = LIMMA["samples"].set_index("sample")
MODELS = {
    "groups": {},
    "covariates": {"covariates": SAMPLES[["age", "batch"]]},
    "pairs": {"pairs": SAMPLES.pair},
    "both": {"pairs": SAMPLES.pair, "covariates": SAMPLES.age},
}
weights_test = partial(isn.differential_edges, levels="keep")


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
    found = weights_test(nets, SAMPLES.group, significance="limma", **MODELS[model])
    columns = ["difference", "t", "pvalue", "adjusted"]
    actual = in_edge_order(found, nets)[columns]
    np.testing.assert_allclose(actual, expected[columns], rtol=1e-7, atol=1e-12)
    for key in ("prior_df", "prior_variance"):
        assert found.attrs[key] == pytest.approx(expected[key].iloc[0], rel=1e-7)
    assert found.attrs["n_tested"] == expected.t.count() == len(found)
    assert found.t.abs().is_monotonic_decreasing


@pytest.mark.parametrize("given", ["1", "age"])
@pytest.mark.parametrize("name", ["plain", "gaps", "even"])
def test_groups_traits_and_survival_match_r(name, given, small_pieces):
    nets = stored_input(name)
    expected = LIMMA["other_designs"].query("input == @name & given == @given")
    test = partial(weights_test, nets, covariates=SAMPLES.age if given == "age" else None)
    for by, ours, theirs in (
        ({"labels": SAMPLES.batch}, ["F", "pvalue"], ["F", "F_pvalue"]),
        ({"trait": SAMPLES.dose}, ["slope", "t", "pvalue"], ["slope", "t", "t_pvalue"]),
    ):
        found = in_edge_order(test(**by, significance="limma"), nets)
        np.testing.assert_allclose(found[ours], expected[theirs], rtol=1e-7)
    known = expected.cox.notna().to_numpy()
    for significance in ("permutation", "limma"):
        found = in_edge_order(test(survival=SAMPLES, significance=significance), nets)[known]
        np.testing.assert_allclose(found.z**2, expected.cox[known], rtol=1e-4, atol=1e-8)
    np.testing.assert_allclose(found.pvalue, stats.chi2.sf(expected.cox[known], 1), rtol=1e-4)


@pytest.mark.parametrize("name", ["plain", "gaps"])
def test_shuffled_f_and_its_false_discovery_rate_equal_a_plain_loop(name, small_pieces):
    nets, model = stored_input(name), {"labels": SAMPLES.batch, "covariates": SAMPLES.age}
    found = in_edge_order(tests := weights_test(nets, **model, permutations=29), nets)
    plan = design.study_of(table_of(nets), **model).design
    d0, s0 = tests.attrs["prior_df"], tests.attrs["prior_variance"]

    def f(y, contrasts):
        seen = ~np.isnan(y)
        models = plan.nuisance.T[seen], np.vstack([plan.nuisance, contrasts]).T[seen]
        total, left = (((y[seen] - x @ np.linalg.lstsq(x, y[seen])[0]) ** 2).sum() for x in models)
        return (total - left) / 2 / ((d0 * s0 + left) / (d0 + seen.sum() - 4))

    tested = found.F.notna().to_numpy()
    columns, own = nets.weight.values.T[tested], found.F.to_numpy()[tested]
    null = np.array([[f(y, x) for y in columns] for x in plan.relabelled(29, 0)])
    np.testing.assert_allclose(found.pvalue[tested], (1 + (null >= own).sum(axis=0)) / 30)
    if name == "plain":  # with gaps, edges that cannot be tested still count among the shuffles
        family = (1 + (null.max(axis=1)[:, None] >= own).sum(axis=0)) / 30
        pooled = (1 + (null.reshape(-1, 1) >= own).sum(axis=0)) / (1 + null.size)
        np.testing.assert_allclose(found.adjusted, family)
        rate = np.minimum(stats.false_discovery_control(pooled), family)
        np.testing.assert_allclose(found.fdr, rate, rtol=0.02)


@pytest.mark.parametrize("significance", ["permutation", "limma"])
def test_the_default_top_keeps_every_finding_and_a_base(significance, monkeypatch, small_pieces):
    values, labels = np.random.default_rng(0).standard_normal((30, 400)), np.arange(30) % 2
    values[:, ::4] += 2 * labels[:, None]
    values[:3, ::7] = np.nan
    test = partial(weights_test, with_weights(values), labels, significance=significance)
    everything = test(top=None)
    monkeypatch.setattr("isn_dask.analysis.differential.USUAL_TOP", 10)
    found, significant = test(), everything.get("fdr", everything.adjusted) <= 0.05
    assert 90 < significant.sum() <= len(found) < 130
    pd.testing.assert_frame_equal(found, everything[: len(found)])
    assert not significant[len(found) :].any()
    differences, heights = found.attrs["base"]
    assert len(heights) > 100
    rest = everything[len(found) :].set_index("t").difference
    np.testing.assert_allclose(rest[list(heights)], differences)


def test_equals_least_squares_on_the_tensor(nets, small_pieces):
    labels, weights = labels_of(nets, 3), tensor(nets)
    found = weights_test(nets, labels, groups=("a", "c"), top=25, permutations=19)
    weights, labels = weights[labels != "b"], labels[labels != "b"]
    t = plain_t(weights.to_numpy(), labels == "a", np.ones((len(labels), 1)), found.attrs)
    best = weights.iloc[:, np.argsort(-abs(t))[:25]]
    assert list(zip(found.source, found.target, strict=True)) == list(best.columns)
    np.testing.assert_allclose(found.t, t[np.argsort(-abs(t))[:25]], rtol=1e-5)
    means = best.groupby(labels).mean()
    np.testing.assert_allclose(found[["mean_case", "mean_reference"]].T, means, atol=1e-6)
    np.testing.assert_allclose(found.difference, means.loc["a"] - means.loc["c"], rtol=1e-5)
    np.testing.assert_array_equal(found.samples, best.count())
    whole = weights_test(nets.compute(), labels, top=1, significance="limma")
    assert found.attrs["prior_df"] == pytest.approx(whole.attrs["prior_df"], rel=1e-5)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("name", ["plain", "gaps"])
def test_permutation_pvalues_equal_a_plain_loop(name, model, small_pieces):
    nets, options = stored_input(name), {"covariates": None, "pairs": None, **MODELS[model]}
    found = weights_test(nets, SAMPLES.group, permutations=29, seed=3, **options)
    plan = design.study_of(table_of(nets), labels=SAMPLES.group, **options).design
    units = plan.units(np.ascontiguousarray(nets.weight.values))
    observed, *null = (
        abs(plain_t(units, x, plan.nuisance.T, found.attrs))
        for x in [*plan.contrasts, *plan.relabelled(29, 3)[:, 0]]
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
    found = weights_test(with_weights(values), list("aaabbb"), permutations=4000)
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
    nets, rng = isn.networks(gbm), np.random.default_rng(small)
    shuffles = (rng.permutation(100) < small for _ in range(100))
    hits = [
        isn.differential_edges(nets, x, top=1, permutations=99).adjusted[0] <= 0.05
        for x in shuffles
    ]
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
    exact = weights_test(nets, labels, top=None, significance="limma")
    np.testing.assert_allclose(exact.adjusted, stats.false_discovery_control(exact.pvalue))
    monkeypatch.setattr(false_discoveries, "EXACT_TESTS", 10)
    monkeypatch.setattr(false_discoveries, "_PENDING", 100)
    monkeypatch.setattr(moderation, "MEDIAN_SAMPLE", 100)
    rounded = weights_test(nets, labels, top=200, significance="limma")
    ratio = rounded.adjusted / exact.adjusted[:200]
    assert 1 - 1e-9 <= ratio.min() <= ratio.max() < 1.002


def test_order_offset_and_scheduler_change_nothing(client):
    nets, labels = isn.networks(table(), dtype="float64"), labels_of(isn.networks(table()))
    options = {"covariates": labels_of(nets, 3), "top": 20, "permutations": 199}
    expected = weights_test(nets, labels, **options)
    turned = weights_test(nets.isel(sample=slice(None, None, -1)), labels, **options)
    pd.testing.assert_frame_equal(turned, expected)
    shifted = weights_test(nets + 1e7, labels, **options)
    pd.testing.assert_frame_equal(shifted.iloc[:, :6], expected.iloc[:, :6])
    with client.as_current():
        pd.testing.assert_frame_equal(weights_test(nets, labels, **options), expected)


def test_nodes_are_tested_on_their_strengths():
    nets = isn.networks(table(), [("g1", "g2"), ("g2", "g5"), ("g5", "g9"), ("g1", "g9")])
    labels, strengths = labels_of(nets), isn.strength(nets, absolute=True).to_pandas()
    found = isn.differential_nodes(nets, labels, absolute=True, levels="keep").set_index("feature")
    assert sorted(found.index) == ["g1", "g2", "g5", "g9"]
    t = plain_t(strengths[found.index].to_numpy(), labels == "b", np.ones((24, 1)), found.attrs)
    np.testing.assert_allclose(found.t, t)


def test_what_is_left_out_is_reported():
    age = SAMPLES.age.where(SAMPLES.index != "s03")
    covariates = pd.DataFrame({"age": age, "family": SAMPLES.pair})
    found = weights_test(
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
        ({"labels": SAMPLES.age}, "as `trait`"),
        ({"labels": None}, "one of `labels`"),
        ({"trait": SAMPLES.age}, "one of `labels`"),
        ({"labels": None, "trait": SAMPLES.batch}, "finite numbers, but has"),
        ({"labels": None, "trait": SAMPLES.age * 0}, "same for every sample"),
        ({"labels": None, "trait": SAMPLES.age, "pairs": SAMPLES.pair}, "need two groups"),
        ({"labels": None, "survival": SAMPLES.time}, "table with `time` and `event`"),
        ({"labels": None, "survival": SAMPLES.assign(event=0)}, "No sample has an event"),
        ({"levels": "remove"}, "as `data` .* `levels=.keep.`"),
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
        weights_test(**{"nets": stored_input("plain"), "labels": SAMPLES.group} | options)
