"""Each summary against plain NumPy on the whole tensor."""

import dask
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import isn_dask as isn
from isn_dask.estimation.recipe import Recipe
from isn_dask.kernels.filtration import even_thresholds
from tests.analysis.forms import labels_of, table, tensor, with_weights
from tests.oracle import leave_one_out

pytestmark = pytest.mark.filterwarnings("ignore:Mean of empty slice")


def summed(weights, features):
    """Each node's sum: NaN if all its weights are, and 0 if it has none."""
    source, target = (weights.columns.get_level_values(side) for side in (0, 1))
    own = (weights.loc[:, (source == node) | (target == node)] for node in features)
    return np.column_stack([w.sum(axis=1, min_count=min(1, w.shape[1])) for w in own])


def zscores(weights):
    """An edge that varies only by rounding, as between two lone features, scores 0."""
    spread = weights.std()
    return (weights - weights.mean()) / spread.where(spread > 1e-9, np.inf)


@pytest.mark.parametrize("absolute", [False, True])
def test_strength(nets, absolute, small_pieces):
    weights, found = tensor(nets), isn.strength(nets, absolute=absolute)
    expected = summed(abs(weights) if absolute else weights, nets.feature.values)
    tolerance = 1e-5 if nets.weight.dtype == np.float32 else 1e-9
    np.testing.assert_allclose(found, expected, atol=tolerance, rtol=0)
    np.testing.assert_array_equal(
        found.degree, summed(weights.isna() * 0 + 1, found.feature.values)[0]
    )
    assert found.dims == ("sample", "feature")
    assert list(found.sample.values) == list(weights.index)


@given(st.integers(0, 10**6), st.integers(4, 12), st.integers(2, 9))
def test_closed_form_equals_leaving_each_sample_out(seed, n, p):
    rng, data = np.random.default_rng(seed), table(n, p, seed)
    for j, kind in enumerate(rng.integers(5, size=p)):
        if kind < 2:
            data.iloc[:, j] *= kind  # 0 leaves the feature constant without the sample below
            data.iloc[rng.integers(3), j] = rng.choice([40, 1e6])
        data.iloc[:, j] += rng.choice([0, 1e6])
    nets, rows = isn.networks(data), rng.integers(n, size=rng.integers(1, n + 3))
    expected = pd.DataFrame(leave_one_out(data.to_numpy()), columns=tensor(nets).columns)
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(Recipe, "band")  # no edge may be computed
        patch.setattr(Recipe, "fill", None)
        for chosen in (slice(None), rows):
            found = isn.strength(nets.isel(sample=chosen))
            np.testing.assert_allclose(found, summed(expected, data)[chosen], rtol=1e-9, atol=1e-9)


def test_closed_form_gives_way_to_tall_inputs_and_memory_limits():
    from isn_dask.analysis.pearson_strengths import closed_form

    assert closed_form(isn.networks(table(200, 5))) is None
    nets = isn.networks(table(3000, 200))
    with dask.config.set({"isn_dask.memory": "600MB"}):
        assert closed_form(nets) is None
        few = closed_form(nets.isel(sample=[5, 2]))
        np.testing.assert_allclose(isn.strength(nets)[[5, 2]], few, atol=1e-4)


@pytest.mark.parametrize("standardize", [False, True])
def test_pca(nets, standardize, small_pieces):
    centred = tensor(nets) - tensor(nets).mean()
    centred = (zscores(tensor(nets)) if standardize else centred).fillna(0)
    u, s, _ = np.linalg.svd(centred, full_matrices=False)
    found = isn.pca(nets, n_components=3, standardize=standardize)
    scores = (u * s * np.sign(u[abs(u).argmax(axis=0), range(len(s))]))[:, :3]
    np.testing.assert_allclose(found.scores, scores, atol=1e-4 * s[0])
    np.testing.assert_allclose(found.explained, (s**2 / (s**2).sum())[:3], rtol=1e-5)
    np.testing.assert_allclose(found.variance, found.scores.var(), rtol=1e-9)
    assert list(found.scores.index) == list(centred.index)


def test_distance_from_the_mean_network(nets, small_pieces):
    expected = ((tensor(nets) - tensor(nets).mean()) ** 2).mean(axis=1) ** 0.5
    found = isn.extreme_samples(nets)
    assert list(found.index) == list(expected.sort_values(ascending=False).index)
    np.testing.assert_allclose(found.distance, expected[found.index], rtol=1e-6)


def test_only_the_extreme_sample_is_named():
    data = isn.simulate.cohort(60, 200).tables["rna"]
    assert not isn.extreme_samples(isn.networks(data)).extreme.any()
    data.loc["P07"] = data.mean() + 2.5 * (data.loc["P07"] - data.mean())
    assert list(isn.extreme_samples(isn.networks(data)).query("extreme").index) == ["P07"]


def test_markers(nets, small_pieces):
    weights, labels = tensor(nets), labels_of(nets, 3)
    found = isn.marker_edges(nets, labels[::-1], top=4)
    assert list(found.subtype) == [*"aaaabbbbcccc"]
    weights = weights.loc[:, weights.std() > 1e-9]  # a constant edge marks nothing
    for subtype, own in found.groupby("subtype"):
        inside, others = weights[labels == subtype], weights[labels != subtype]
        spread = np.sqrt((inside.var().fillna(0) + others.var().fillna(0)) / 2)
        difference = inside.mean() - others.mean()
        expected = pd.concat(
            [inside.mean(), others.mean(), difference, difference / spread], axis=1
        )
        expected = expected.loc[expected[3].abs().nlargest(4).index]
        assert list(zip(own.source, own.target, strict=True)) == list(expected.index)
        np.testing.assert_allclose(own.iloc[:, 3:7], expected, rtol=1e-5)


@pytest.mark.parametrize("absolute", [False, True])
def test_filtration_curves(nets, absolute, small_pieces):
    weights, labels = tensor(nets), labels_of(nets, 3)[1:]
    curves = isn.filtration_curves(nets, labels, absolute=absolute)
    values = (abs(weights) if absolute else weights).to_numpy()[:, :, None]
    counts = pd.DataFrame((values > curves.threshold.values).sum(axis=1), weights.index)
    np.testing.assert_array_equal(curves.edges, counts)
    ends = np.nanquantile(values, [0.005, 0.995])
    np.testing.assert_allclose(curves.threshold[[0, -1]], ends, rtol=1e-5)
    own = [counts.loc[labels.index[labels == group]].to_numpy() for group in curves.group.values]
    bands = [(c.mean(axis=0) - c.std(axis=0), c.mean(axis=0) + c.std(axis=0)) for c in own]
    np.testing.assert_allclose(np.stack([curves.lower, curves.upper], axis=1), bands, atol=1e-9)
    np.testing.assert_allclose(curves.group_mean, [c.mean(axis=0) for c in own])
    assert curves.group_size.sum() == curves.label.count() == len(labels)


def test_overlap_marks_where_any_two_bands_meet():
    values = np.array([[1, 1], [1, 3], [3, 3], [3, 3], [-1, 5], [-1, 5.0]])
    curves = isn.filtration_curves(with_weights(values), list("aabbcc"), thresholds=[-2, 0, 2, 4])
    np.testing.assert_array_equal(curves.group_mean, [[2, 2, 0.5, 0], [2, 2, 2, 0], [2, 1, 1, 1]])
    assert curves.overlap.values.all()
    two = isn.filtration_curves(with_weights(values[:4]), list("aabb"), thresholds=[-2, 0, 2, 4])
    assert list(two.overlap.values) == [True, True, False, True]


@given(
    st.lists(st.floats(-1e30, 1e30) | st.floats(-1, 1), min_size=1, max_size=12)
    | st.builds(even_thresholds, st.floats(-9, 1), st.floats(1.5, 9), st.integers(2, 300)),
    st.sampled_from([np.float32, np.float64]),
)
def test_counts_are_exact_at_any_thresholds(thresholds, dtype):
    at = np.array(thresholds, dtype)
    near = [np.nextafter(at, dtype(way)) for way in (np.inf, -np.inf)]
    values = np.concatenate([at, *near, [0, np.nan, np.inf, -np.inf]]).astype(dtype)[None]
    curves = isn.filtration_curves(with_weights(values), thresholds=thresholds)
    above = (values[..., None] > np.unique(thresholds)) & (values != 0)[..., None]
    np.testing.assert_array_equal(curves.edges, above.sum(axis=1))


def test_thresholds_are_found_in_sparse_networks():
    values = np.zeros((4, 50_000))
    values[1, 700], values[2, 701] = 2, 6
    curves = isn.filtration_curves(with_weights(values), thresholds=3)
    assert list(curves.threshold.values) == [2, 4, 6]
    assert curves.edges.values.tolist() == [[0, 0, 0], [0, 0, 0], [1, 1, 0], [0, 0, 0]]


@pytest.mark.parametrize("by", ["weight", "deviation", "zscore"])
def test_top_edges(nets, by, small_pieces):
    weights = tensor(nets)
    population = nets.population.broadcast_like(nets.weight).sel(sample="s05").values
    expected = {
        "weight": weights,
        "deviation": weights - population,
        "zscore": zscores(weights),
    }[by].loc["s05"]
    found = isn.top_edges(nets, "s05", top=None, by=by).set_index(["source", "target"])
    assert len(found) == expected.count()
    assert found[by].abs().is_monotonic_decreasing
    np.testing.assert_allclose(found[by], expected[found.index], atol=1e-5)
    np.testing.assert_allclose(found.weight, weights.loc["s05"][found.index], atol=1e-6)
    few = isn.top_edges(nets, "s05", top=7, by=by)
    assert few.to_numpy().tolist() == found[:7].reset_index().to_numpy().tolist()


def test_ties_go_to_the_earlier_edge(small_pieces):
    nets = isn.networks(table())
    found = isn.top_edges(abs(nets) > -1, "s00", top=40)
    assert list(zip(found.source, found.target, strict=True)) == list(tensor(nets).columns[:40])


def test_one_edge_across_samples(nets):
    source, target = edge = tensor(nets).columns[50]
    found = isn.edge_weights(nets, target, source)
    np.testing.assert_allclose(found, tensor(nets)[edge], rtol=1e-6)
    assert list(found.index) == list(nets.sample.values)


def test_a_cluster_gives_the_same(client):
    nets = isn.networks(table(40, 400), dtype="float64")
    labels = labels_of(nets, 3)
    calls = [
        lambda: isn.strength(nets),
        lambda: isn.strength(nets.where(nets.weight > 0)),
        lambda: isn.filtration_curves(nets).edges,
        lambda: isn.marker_edges(nets, labels).effect,
        lambda: isn.extreme_samples(nets).distance,
        lambda: isn.top_edges(nets, "s03", by="deviation").deviation,
        lambda: isn.differential_edges(nets, labels == "a", significance="limma").adjusted,
    ]
    for call in calls:
        expected = call()
        with client.as_current():
            np.testing.assert_allclose(call(), expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda n: isn.marker_edges(n, ["a"] * 24), "at least 2 subtypes"),
        (lambda n: isn.marker_edges(n, ["a", "b"]), "2 values and no ids"),
        (lambda n: isn.marker_edges(n * np.inf, labels_of(n)), "infinite"),
        (lambda n: isn.extreme_samples(n * np.inf), "infinite"),
        (lambda n: isn.pca(n * 0), "do not differ"),
        (lambda n: isn.strength(n.isel(edge=slice(0))), "24 samples × 0 edges"),
        (lambda n: isn.strength(n.compute().isel(feature=slice(5))), "has been cut"),
        (lambda n: isn.filtration_curves(n * 0), "no edges to count"),
        (lambda n: isn.filtration_curves(n, thresholds=[0, np.nan]), "finite numbers"),
        (lambda n: isn.top_edges(n.drop_vars("population"), "s01", by="deviation"), "zscore"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(isn.InputError, match=message):
        call(isn.networks(table()))
