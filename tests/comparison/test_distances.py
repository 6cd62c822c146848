import itertools

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform

import isn_dask as isn
from isn_dask.comparison.weights import Weighting
from tests.oracle import leave_one_out


def pair_by_pair(x, metric, standardize=True, weights=None):
    w = np.ones(x.shape[1]) if weights is None else weights
    if standardize and metric in ("euclidean", "correlation"):
        sd = np.nanstd(x, axis=0, ddof=1)
        x = (x - np.nanmean(x, axis=0)) / np.where(sd > 1e-12, sd, np.inf)  # rounding is no spread
    if metric == "correspondence":
        x = x / np.nansum(x, axis=1, keepdims=True) / np.sqrt(np.nansum(x, axis=0) / np.nansum(x))
    d = np.zeros((len(x), len(x)))
    for i, j in itertools.permutations(range(len(x)), 2):
        both = ~np.isnan(x[i] + x[j])
        a, b, v = x[i, both], x[j, both], w[both]
        scale = w.sum() / v.sum()
        if metric == "correlation":
            c = np.cov(a, b, aweights=v)
            d[i, j] = np.sqrt(2 - 2 * c[0, 1] / np.sqrt(c[0, 0] * c[1, 1]))
        elif metric == "chi2":
            d[i, j] = scale * sum(
                k * (p - q) ** 2 / (p + q) for p, q, k in zip(a, b, v, strict=True) if p + q
            )
        elif metric in ("jaccard", "hamming"):
            among = v[(a + b > 0) | (metric == "hamming")].sum()
            d[i, j] = v[a != b].sum() / among if among else 0
        else:
            d[i, j] = np.sqrt(scale * (v * (a - b) ** 2).sum())
    return d


@pytest.mark.parametrize(
    "metric", ["euclidean", "correlation", "chi2", "correspondence", "jaccard", "hamming"]
)
@given(st.integers(0, 999), st.booleans(), st.booleans(), st.booleans(), st.integers(0, 40))
@example(seed=26, standardize=True, weighted=False, gaps=True, chunk=0)  # gaps leave a feature flat
@example(seed=26, standardize=False, weighted=False, gaps=True, chunk=0)
def test_tables_match_a_loop_over_pairs(metric, seed, standardize, weighted, gaps, chunk):
    rng = np.random.default_rng(seed)
    x = rng.poisson(2, (9, 40)).astype(float)
    x = (x > 1) * 1.0 if metric in ("jaccard", "hamming") else x
    x[:, 5] = 1
    if gaps:
        x[:6][rng.random((6, 40)) < 0.15] = np.nan
    options = {"standardize": standardize, "weights": rng.random(40) if weighted else None}
    view = da.from_array(x, chunks=(4, chunk)) if chunk else x
    actual = isn.distances(view, metric=metric, **options)
    if metric == "euclidean" or (metric == "correlation" and standardize):
        varies = np.nanstd(x, axis=0) > 0
        x, options["weights"] = x[:, varies], options["weights"][varies] if weighted else None
    np.testing.assert_allclose(actual, pair_by_pair(x, metric, **options), atol=1e-9)
    np.testing.assert_allclose(actual, actual.values.T, atol=1e-12)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float64", 1e-9)])
@pytest.mark.parametrize("metric", ["euclidean", "correlation"])
@pytest.mark.parametrize("standardize", [True, False])
def test_networks_in_every_form(tmp_path, dtype, tolerance, metric, standardize):
    x = np.random.default_rng(1).normal(size=(10, 60))
    x[:, 3], x[4, 3], x[:, 20], x[6, 20], x[2, 9] = 0, 1, 5, 6, 1e4
    with dask.config.set({"isn_dask.block_bytes": 20_000}):
        nets = isn.networks(x, dtype=dtype)
    isn.save(nets, tmp_path)
    weights = leave_one_out(x)
    forms = [
        (nets, weights),
        (nets.compute(), weights),
        (isn.load(tmp_path), weights),
        (abs(nets.weight).T, abs(weights)),
        (nets.isel(sample=[8, 4, 1, 0], edge=slice(5, None, 3)), weights[[8, 4, 1, 0], 5::3]),
    ]
    for view, values in forms:
        actual = isn.distances(view, metric=metric, standardize=standardize)
        expected = pair_by_pair(values, metric, standardize)
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def test_many_tasks_and_tiles_give_the_plain_result():
    nets = isn.networks(np.random.default_rng(2).normal(size=(24, 900)))
    w = nets.weight.values.astype(float)
    expected = np.sqrt(2 * squareform(pdist((w - w.mean(axis=0)) / w.std(axis=0), "correlation")))
    actual = isn.distances(nets)
    assert actual.attrs["metric"] == "correlation"
    np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize("view", ["gene", "mirna"])
def test_reference_distances(shared, view):
    data = pd.read_csv(shared / f"data/gbm/{view}_expression.tsv.gz", sep="\t", index_col=0).T
    expected = pd.read_csv(
        shared / f"reference/snf/gbm_distance_{view}.tsv.gz", sep="\t", index_col=0
    )
    actual = isn.distances(data)
    assert actual.sample.values.tolist() == expected.index.tolist()
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-9)
    np.testing.assert_allclose(isn.distances(data, squared=True), expected**2, rtol=1e-12)


@pytest.mark.parametrize("metric", ["euclidean", "correlation"])
def test_a_large_offset_costs_no_digits(metric):
    x = np.random.default_rng(3).integers(-99, 99, (7, 30)) / 8
    actual = isn.distances(x + 1e9, metric=metric, standardize=False)
    np.testing.assert_allclose(actual, pair_by_pair(x, metric, False), atol=1e-9)


@pytest.mark.parametrize("metric", ["euclidean", "correlation"])
@pytest.mark.parametrize("standardize", [False, True])
def test_close_samples_keep_their_digits_beside_outliers(metric, standardize):
    x = np.random.default_rng(6).normal(size=(12, 40))
    x[:9] = x[0] + 1e-4 * x[:9]
    nets = isn.networks(x)
    expected = pair_by_pair(nets.weight.values.astype(float), metric, standardize)
    actual = isn.distances(nets, metric=metric, standardize=standardize)
    np.testing.assert_allclose(actual, expected, rtol=1e-5)


def test_the_edge_of_twin_features_adds_no_noise():
    x = np.random.default_rng(4).normal(size=(30, 3))
    x[:, 1] = 3 * x[:, 0] + 1
    nets = isn.networks(x, dtype="float64")
    expected = pair_by_pair(leave_one_out(x)[:, 1:], "euclidean")
    np.testing.assert_allclose(isn.distances(nets, metric="euclidean"), expected, atol=1e-6)


@pytest.mark.parametrize("metric", ["euclidean", "correlation"])
def test_edge_weights_may_be_lazy_made_from_pieces_or_given_by_node(metric):
    rng = np.random.default_rng(5)
    x, f = rng.normal(size=(8, 12)), pd.Series(rng.random(12)).rename(str)
    nets, edges = isn.networks(x, dtype="float64"), leave_one_out(x)
    by_ends = np.outer(f, f)[np.triu_indices(12, 1)]
    for given_weights, plain in [
        (f[::-1], by_ends),
        (pd.Series(by_ends), by_ends),
        (nets.weight.std("sample"), edges.std(axis=0)),
        (Weighting(lambda piece: piece.values.std(axis=0)), edges.std(axis=0)),
    ]:
        actual = isn.distances(nets, metric=metric, weights=given_weights)
        np.testing.assert_allclose(actual, pair_by_pair(edges, metric, True, plain), atol=1e-9)


def test_weights_are_matched_by_id_and_gaps_are_reported():
    data = pd.DataFrame([[0, 0, 1], [1, 2, np.nan], [3, 1, 2]], list("stu"), list("abc"))
    weights = pd.Series({"c": 0.0, "extra": 9.0, "b": 4.0, "a": 1.0})
    d = isn.distances(data, standardize=False, weights=weights, squared=True)
    assert d.sel(sample="s", other="t") == pytest.approx(17)
    (text,) = isn.distances(data).attrs["notes"]
    assert "'c'" in text
    assert "'t'" in text


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([[1, np.nan], [np.nan, 2], [3, 4]], {}, "'0', '1' have no feature in common"),
        ([[np.nan, np.nan], [1, 2], [3, 4]], {}, "Every feature of '0'"),
        ([[1, 2], [3, np.inf], [0, 1]], {}, "infinite.*sample '1', feature '1'"),
        ([[1, np.nan], [3, np.inf], [0, 1]], {}, "infinite"),
        ([[1], [2], [4]], {"metric": "correlation"}, "undefined"),
        ([[1, -2], [3, 4]], {"metric": "chi2"}, "holds -2"),
        ([[1, 2], [0, 1]], {"metric": "jaccard"}, "only 0 and 1"),
        ([[1, 2], [0, 0]], {"metric": "correspondence"}, "'1' have no counts"),
        ([[1, 2], [3, 4]], {"metric": "cosine"}, "must be one of"),
        ([[1, 2], [3, 4]], {"weights": [1]}, "1 weights for 2"),
        ([[1, 2], [3, 4]], {"weights": [1, -1]}, "at least 0"),
        ([[1, 2], [3, 4]], {"weights": da.from_array([1, -1])}, "at least 0"),
        ([[1, 2], [3, 4]], {"weights": [0, 0]}, "not all be 0"),
    ],
)
def test_bad_views_name_their_cause(rows, options, message):
    with pytest.raises(isn.InputError, match=message):
        isn.distances(np.array(rows, float), **options)


@pytest.mark.parametrize("metric", ["euclidean", "correlation"])
@pytest.mark.parametrize("standardize", [False, True])
def test_equal_samples_are_at_distance_zero(metric, standardize):
    values = np.random.default_rng(1).normal(3, size=(37, 300))
    values[5] = values[-1]
    for view in (values, isn.networks(values)):
        apart = isn.distances(view, metric=metric, standardize=standardize).values
        assert np.argwhere(np.triu(apart == 0, 1)).tolist() == [[5, 36]]


@pytest.mark.parametrize("metric", ["euclidean", "correlation"])
def test_constant_and_empty_features_are_left_out_and_reported(metric):
    data = pd.DataFrame(np.random.default_rng(2).normal(size=(12, 6)))
    padded = isn.distances(data.assign(flat=0.1, empty=np.nan), metric=metric)
    np.testing.assert_allclose(padded, isn.distances(data, metric=metric), atol=1e-12)
    assert [text.split(": ")[1] for text in padded.attrs["notes"]] == ["'empty'.", "'flat'."]
    with pytest.raises(isn.InputError, match="None of the view's 6 features varies"):
        isn.distances(data * 0 + 1, metric=metric)
