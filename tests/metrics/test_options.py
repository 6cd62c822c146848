"""What `networks` decides, refuses and records, and that stores and clusters keep it."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import isn_dask as isn
from isn_dask.blocks.lazy import window_of
from tests.metrics import plain
from tests.oracle import assert_accurate

SETS = {"a": [0, 1], "b": [2, 3, 4], "c": [1, 5]}


@pytest.fixture
def x():
    return np.random.default_rng(0).normal(size=(12, 6))


@pytest.fixture
def calls():
    return np.random.default_rng(0).integers(0, 3, (12, 6))


def weights(*arguments, **options):
    return isn.networks(*arguments, dtype="float64", **options).weight.values


@pytest.mark.parametrize("rule", ["mean", "median", "mode"])
def test_imputation_fills_before_leaving_out(x, rule):
    frame = pd.DataFrame(np.round(x, 0 if rule == "mode" else 9)).mask(x > 0.9)
    fill = frame.mode().iloc[0] if rule == "mode" else frame.agg(rule)
    nets = isn.networks(frame, impute=rule, dtype="float64")
    assert_accurate(nets.weight.values, plain.lioness(frame.fillna(fill), nets, "pearson"))
    assert f"{(x > 0.9).sum()} missing values" in nets.attrs["notes"][0]
    assert frame.isna().to_numpy().sum() == (x > 0.9).sum()


def test_new_samples_are_filled_from_the_reference(x):
    new, filled = x[:3].copy(), x[:3].copy()
    new[0, 1], filled[0, 1] = np.nan, np.median(x[3:, 1])
    assert_accurate(
        weights(new, reference=x[3:], impute="median"), weights(filled, reference=x[3:])
    )


def test_features_that_are_seldom_observed_are_left_out(x):
    x[3:, 0] = x[:3, 1] = x[:4, 2] = x[:, 3] = np.nan
    assert isn.networks(x).feature.values.tolist() == ["1", "2", "4", "5"]
    nets = isn.networks(x, min_observed=0.75)
    assert nets.feature.values.tolist() == ["1", "4", "5"]
    assert "3 features observed in fewer than 9 of 12" in nets.attrs["notes"][0]


@pytest.mark.parametrize("sets", [SETS, None])
@pytest.mark.parametrize("dtype", [np.int8, np.float32])
def test_minus_nine_is_never_a_dosage(calls, sets, dtype):
    calls[:, 0] = [0, 0, -9, 1] * 3
    filled, gappy = np.where(calls < 0, 0, calls), np.where(calls < 0, np.nan, calls)
    assert_accurate(weights(calls.astype(dtype), sets=sets), weights(filled, sets=sets))
    unfilled = weights(calls.astype(dtype), sets=sets, impute="none")
    assert_accurate(unfilled, weights(gappy, sets=sets, impute="none"))
    declared = xr.DataArray(gappy, attrs={"kind": "genotypes"})
    assert_accurate(
        weights(declared if sets is None else gappy, sets=sets), weights(filled, sets=sets)
    )


def test_minus_nine_among_dosages_is_a_gap_and_among_measurements_a_value(x, calls):
    dosages = np.where(x > 1, np.nan, calls * 0.9)
    assert_accurate(weights(np.nan_to_num(dosages, nan=-9), sets=SETS), weights(dosages, sets=SETS))
    x[0, 0] = -9
    assert_accurate(weights(x), weights(x + 20))


@pytest.mark.parametrize("odd", [[9, 0], [9, -9], [3, -9]])
def test_other_codes_among_genotypes_are_refused(calls, odd):
    calls[4, 2], calls[5, 3] = odd
    with pytest.raises(isn.InputError, match=rf"has {odd[0]} .*\('2'\).*sample '4'"):
        isn.networks(calls, sets=SETS)


def test_sets_are_matched_and_reported(x):
    x[:, 5] = 1
    sets = pd.DataFrame(
        {"feature": [5, 2, 0, 0, 1, 77, None], "set": list("zbaabaa")}, dtype=object
    )
    nets = isn.networks(x, [("a", "b"), ("a", "z")], sets=sets, dtype="float64")
    assert nets.feature.values.tolist() == ["b", "a"]
    assert_accurate(nets.weight.values, plain.lioness(x, nets, "pearson", {"a": [0], "b": [1, 2]}))
    for expected in ("1 row", "4 of 6 features", "1 member of the sets: '77'", "1 set with no"):
        assert expected in " ".join(nets.attrs["notes"])


def test_the_reference_is_matched_by_id_and_other_new_samples_do_not_matter(x):
    reference = pd.DataFrame(x[3:], columns=list("abcdef"))
    new = pd.DataFrame(x[:3], columns=list("abcdez")).iloc[:, ::-1]
    nets = isn.networks(new, reference=reference, dtype="float64")
    assert nets.feature.values.tolist() == list("abcde")
    assert nets.attrs["cohort_size"] == 9
    assert_accurate(nets.weight.values[2], weights(x[2:, :5])[0])


def test_a_member_of_the_reference_is_not_new():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(8, 10)))
    with pytest.raises(isn.InputError, match="same id and values: '6', '7'"):
        isn.networks(frame[6:], reference=frame)
    assert isn.networks(frame[6:] + 1, reference=frame).sizes["sample"] == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "kendall"}, "'pearson', 'spearman', 'bicor', 'dot'"),
        ({"metric": None}, "`metric` must be one of"),
        ({"pool": "max"}, "needs `sets`"),
        ({"sets": SETS, "pool": "sum"}, "'mean', 'max', 'max_abs'"),
        ({"sets": "genes.gmt"}, "read_sets"),
        ({"sets": {"a": ["x"]}}, "No member"),
        ({"sets": [(0, "a"), (1, "b")]}, "first column"),
        ({"sets": {"a": [0, 1]}}, "2 sets"),
        ({"impute": "zero"}, "'none', 'mean', 'median', 'mode'"),
        ({"min_observed": 80}, "at least 0 and at most 1"),
        ({"samples": ["nobody"]}, "lacks 1 chosen sample: 'nobody'"),
        ({"samples": []}, "empty"),
        ({"samples": [1, 1]}, "Repeated"),
        ({"score": "ssn"}, "--reference"),
        ({"score": "ssn", "metric": "dot", "reference": np.eye(6)}, "Pearson"),
        ({"reference": np.eye(6)[:3]}, "reference has 3"),
        ({"reference": pd.DataFrame(np.eye(4), columns=list("abcd"))}, "share no feature"),
    ],
)
def test_refusals(x, options, message):
    with pytest.raises(isn.InputError, match=message):
        isn.networks(x, **options)


def test_dot_products_that_would_overflow_are_refused(x):
    with pytest.raises(isn.InputError, match="overflow float32"):
        isn.networks(x * 1e20, metric="dot")
    assert np.isfinite(weights(x * 1e20, metric="dot")).all()


def variations(x, calls):
    gappy, coded = np.where(x > 1, np.nan, x), np.where(x > 1, -9, calls)
    flat = np.column_stack([np.ones(12), x])
    return [
        (flat, {"metric": "spearman", "scaffold": [(1, 2), (2, 5)]}),
        (x, {"metric": "dot", "samples": [7, 2]}),
        (x, {"metric": "bicor"}),
        (gappy, {}),
        (gappy, {"impute": "mean"}),
        (gappy, {"impute": "median"}),
        (coded, {"sets": SETS}),
        (coded, {"sets": SETS, "pool": "max", "impute": "none"}),
        (coded, {"sets": SETS | {"c": [0, 5]}}),
        (x[:3], {"reference": gappy[3:]}),
        (x[:3], {"reference": gappy[3:], "score": "ssn"}),
        (coded[:3], {"reference": coded[3:], "sets": SETS, "scaffold": [("c", "a")]}),
    ]


def test_every_option_is_recorded_and_survives_a_compact_store(x, calls, tmp_path):
    tokens = set()
    for i, (data, options) in enumerate(variations(x, calls)):
        nets = isn.networks(data, dtype="float64", **options)
        assert "null" not in json.dumps(nets.attrs, allow_nan=False)
        for name in {"metric", "pool", "impute", "score"} & set(options):
            assert nets.attrs[name] == options[name]
        tokens.add(window_of(nets.weight.data).token)
        isn.save(nets, tmp_path / str(i), compact=True)
        xr.testing.assert_identical(isn.load(tmp_path / str(i)).compute(), nets.compute())
    assert len(tokens) == i + 1


def test_a_cluster_gives_the_same_weights(x, calls, client):
    scale = 3
    own = {"metric": lambda a, b: scale * a.T @ b, "pool": lambda block: block.min(), "sets": SETS}
    made = [
        isn.networks(d, **options).weight.data for d, options in [*variations(x, calls), (x, own)]
    ]
    expected = [array.compute() for array in made]
    with client.as_current():
        for actual, wanted in zip(client.compute(made, sync=True), expected, strict=True):
            np.testing.assert_array_equal(actual, wanted)
