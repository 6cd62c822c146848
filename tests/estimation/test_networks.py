import logging
import pickle

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import isn_dask as isn
from isn_dask.blocks.lazy import window_of
from isn_dask.estimation.edges import AllPairs
from tests.oracle import assert_accurate, leave_one_out


def normal(n, p, seed=0):
    return np.random.default_rng(seed).normal(size=(n, p))


@st.composite
def awkward_tables(draw):
    """Offsets, scales, outliers, and features that barely vary or vary in one sample only."""
    n, p = draw(st.integers(4, 40)), draw(st.integers(2, 30))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    x = rng.normal(size=(n, p))
    for column in x.T:
        sample = rng.integers(min(n, 3))  # so that features often share their outlier
        match rng.integers(8):
            case 0:
                column += 10.0 ** rng.integers(3, 11)
            case 1:
                column *= 10.0 ** rng.integers(-250, 250)
            case 2:
                column[sample] = rng.choice([-1, 1]) * 10.0 ** rng.uniform(0, 30)
            case 3:
                column[:] = 1 + 1e-12 * column
            case 4:
                column[:], column[sample] = 0.1, 7.0
            case 5:
                column[:] = np.arange(n) % 2
    return x


@given(awkward_tables(), st.sampled_from(["float32", "float64"]), st.integers(200, 20_000))
def test_dense_weights_match_the_loop(x, dtype, block_bytes):
    with dask.config.set({"isn_dask.block_bytes": block_bytes}):
        nets = isn.networks(x, dtype=dtype).compute()
    assert nets.weight.dtype == dtype
    assert_accurate(nets.weight, leave_one_out(x))
    np.testing.assert_array_equal([nets.source, nets.target], np.triu_indices(x.shape[1], 1))


@given(awkward_tables(), st.integers(200, 20_000), st.randoms())
def test_scaffold_weights_match_the_loop(x, block_bytes, random):
    pairs = np.transpose(np.triu_indices(x.shape[1], 1))
    chosen = random.sample(range(len(pairs)), random.randint(1, len(pairs)))
    with dask.config.set({"isn_dask.block_bytes": block_bytes}):
        nets = isn.networks(x, pairs[chosen, ::-1], dtype="float64")
    assert_accurate(nets.weight, leave_one_out(x)[:, sorted(chosen)])


@pytest.mark.parametrize("share", [0.9, 0.949, 0.951, 0.9989, 1 - 1e-9])
def test_a_large_cohort_is_accurate_on_both_sides_of_the_repair(share):
    x = normal(1500, 3)
    x[7, :2] = np.sqrt(1500 * share / (1 - share))
    assert_accurate(isn.networks(x, dtype="float64").weight, leave_one_out(x))


@pytest.mark.parametrize("peer", ["lionessr", "isntractor_dense", "isntractor_sparse"])
def test_reference_weights(shared, peer):
    expected = pd.read_csv(shared / f"reference/isn/gbm30_pearson_{peer}.tsv.gz", sep="\t")
    data = pd.read_csv(shared / "data/gbm/gene_expression.tsv.gz", sep="\t", index_col=0)[:30].T
    scaffold = expected[["node_a", "node_b"]] if "sparse" in peer else None
    nets = isn.networks(data, scaffold, dtype="float64").compute()
    names = zip(nets.feature.values[nets.source], nets.feature.values[nets.target], strict=True)
    expected = expected.set_index(["node_a", "node_b"]).loc[list(names), nets.sample.values]
    np.testing.assert_allclose(nets.weight.T, expected, rtol=0, atol=1e-9)


def test_population_is_the_correlation():
    x = normal(12, 40)
    expected = np.corrcoef(x.T)[np.triu_indices(40, 1)]
    assert_accurate(isn.networks(x, dtype="float64").population, expected)


@pytest.mark.parametrize(
    "convert",
    [
        pd.DataFrame,
        np.asfortranarray,
        lambda x: x.astype(np.float32),
        lambda x: x.astype(np.uint8),
        lambda x: pd.DataFrame(x).astype("Int64"),
        lambda x: da.from_array(x, chunks=(5, 3)),
        lambda x: xr.DataArray(x.T, dims=("feature", "sample")),
        lambda x: x.tolist(),
    ],
)
def test_any_kind_of_table(convert):
    x = np.random.default_rng(0).integers(0, 200, (12, 7)).astype(float)
    assert_accurate(isn.networks(convert(x), dtype="float64").weight, leave_one_out(x))


def test_nothing_is_computed_until_asked_and_later_edits_do_not_count():
    def refuse(*_, **__):
        raise AssertionError("computed")

    x = np.asfortranarray(normal(8, 6))
    expected = leave_one_out(x)
    with dask.config.set(scheduler=refuse):
        nets = isn.networks(x)
        repr(nets.isel(edge=[3, 1]))
        isn.plan(nets)
    x[:] = 0
    assert_accurate(nets.weight, expected)


def test_a_proteome_is_a_small_graph_and_answers_look_ups():
    x = normal(6, 70_000)  # more than 2³¹ edges
    nets = isn.networks(x, dtype="float64")
    assert nets.sizes["edge"] > 2**31
    assert len(nets.weight.data.__dask_graph__()) <= 2 * nets.weight.data.npartitions + 2
    last = nets.isel(edge=slice(-3, None)).compute()
    assert last.source.values.tolist() == [69_997, 69_997, 69_998]
    assert_accurate(last.weight, leave_one_out(x[:, -3:]))


KEYS = [
    {"sample": 3},
    {"edge": -1},
    {"sample": 2, "edge": 5},
    {"sample": [7, 1, 1, 2]},
    {"edge": [90, 3, 3, 40], "sample": slice(None, None, -2)},
    {"edge": [4, 2], "sample": [2, 1, 0]},
    {"edge": slice(100, 7, -3)},
    {"edge": np.arange(190) % 7 == 0},
    {"edge": slice(0, 0)},
    {"sample": []},
]


@pytest.mark.parametrize("key", KEYS)
def test_selections_equal_those_of_the_whole(key):
    x = normal(9, 20)
    x[1, 3] = 1e7
    with dask.config.set({"isn_dask.block_bytes": 2000}):
        nets = isn.networks(x, dtype="float64")
    xr.testing.assert_allclose(nets.isel(key).compute(), nets.compute().isel(key), atol=1e-12)


def test_a_selection_computes_only_what_it_touches(monkeypatch):
    nets = isn.networks(normal(30, 3000))
    recipe, shapes = window_of(nets.weight.data).blocks, []
    monkeypatch.setattr(recipe, "fill", lambda band, rows, out: shapes.append(out.shape))
    nets.weight.sel(sample=["4", "9"]).isel(edge=slice(10, 500)).isel(edge=[1, 2, 3]).compute()
    assert shapes == [(2, 3)]


def test_only_untouched_weights_count_as_untouched():
    weight = isn.networks(normal(6, 5)).weight
    assert window_of(weight.copy(deep=True).data)
    assert window_of(pickle.loads(pickle.dumps(weight)).data)
    edited = weight.copy()
    edited[0, 0] = 99
    for changed in (weight * 2, abs(weight), weight.where(weight > 0), weight.T, edited):
        assert window_of(changed.data) is None
    assert edited[0, 0] == 99
    assert edited.values[0, 0] == 99
    assert weight[0, 0] != 99


OPERATIONS = [
    lambda nets: nets * 2,
    lambda nets: nets.weight * 2 - nets.weight,
    lambda nets: np.maximum(abs(nets.weight), nets.weight) ** nets.source,
    lambda nets: nets.where(nets.weight > nets.population),
    lambda nets: nets.where((nets.source == 2).compute(), drop=True),
    lambda nets: nets.weight.T.std("sample"),
    lambda nets: nets.weight.dot(nets.population),
    lambda nets: nets.weight.groupby(xr.DataArray([0, 1] * 4, dims="sample", name="g")).mean(),
    lambda nets: nets.sortby(nets.population.compute()),
    lambda nets: nets.weight.isel(sample=xr.DataArray([1, 2]), edge=xr.DataArray([5, 4])),
    lambda nets: nets.weight.isel(sample=1).expand_dims("run"),
    lambda nets: nets.weight.argmax("edge"),
    lambda nets: nets.chunk(edge=7).astype("float32"),
    lambda nets: xr.concat([nets.weight[:2], -nets.weight[2:]], "sample"),
    lambda nets: nets.persist(),
    lambda nets: dask.optimize(nets)[0],
]


@pytest.mark.parametrize("operation", OPERATIONS)
def test_xarray_treats_lazy_networks_like_computed_ones(operation):
    with dask.config.set({"isn_dask.block_bytes": 2000}):
        nets = isn.networks(normal(8, 12), dtype="float64")
    xr.testing.assert_allclose(operation(nets).compute(), operation(nets.compute()))


def test_an_absurd_number_of_tasks_is_refused(monkeypatch):
    monkeypatch.setattr("isn_dask.estimation.recipe.MOST_BANDS", 10)
    with pytest.raises(isn.InputError, match=r"799,980,000 edges would be 12.8 GB.*scaffold"):
        isn.networks(normal(4, 40_000))


@pytest.mark.parametrize("scheduler", ["threads", "sync"])
def test_results_share_no_memory_and_come_back_in_order(scheduler):
    x = normal(8, 20)
    with dask.config.set({"isn_dask.block_bytes": 2000, "scheduler": scheduler}):
        nets = isn.networks(x)
        kept = nets.weight.persist()
        nets.weight.values[:] = 0
        kept.values[:] = 0
        ones, weight, doubled = dask.compute(da.ones(2), nets.weight.data, nets.weight.data * 2)
    assert ones.tolist() == [1, 1]
    for values in (weight, doubled / 2, kept):
        assert_accurate(values, leave_one_out(x))


@pytest.mark.parametrize("n", [2, 3, 300, 1111])
@pytest.mark.parametrize(("count", "width"), [(1, 4096), (7, 50), (40, 70_000)])
def test_tiles_visit_every_pair_once(n, count, width):
    pieces = [piece for tile in AllPairs(n).groups(count) for piece in tile.pieces(width)]
    assert max(map(len, pieces)) <= width
    np.testing.assert_array_equal(np.sort(np.concatenate(pieces)), np.arange(n * (n - 1) // 2))


def test_constant_features_are_left_out_and_reported(caplog):
    data = pd.DataFrame(normal(8, 5), columns=["a", "flat", "noise", "once", "b"])
    data["flat"], data["noise"] = 0.1, [0.3, 0.1 + 0.2] * 4
    data["once"] = [2.0] * 7 + [3.0]
    with caplog.at_level(logging.WARNING, "isn_dask"):
        nets = isn.networks(data)
    assert nets.feature.values.tolist() == ["a", "once", "b"]
    assert nets.attrs["notes"] == caplog.messages
    assert "'flat', 'noise'" in caplog.messages[0]
    assert "'once' without '7'" in caplog.messages[1]
    assert np.argwhere(np.isnan(nets.weight.values)).tolist() == [[7, 0], [7, 2]]


def test_scaffolds_are_cleaned_and_counted():
    data = pd.DataFrame(normal(6, 4), columns=list("dcba"))
    pairs = [("a", "b"), ("b", "a"), ("a", "b"), ("c", "c"), ("a", "zz"), ("a", None), ("a", "d")]
    nets = isn.networks(data, pairs)
    assert (nets.source.values.tolist(), nets.target.values.tolist()) == ([0, 2], [3, 3])
    (text,) = nets.attrs["notes"]
    for part in ("Kept 2 of", "7 pairs", "2 with an id", "'zz'", "1 self-pair", "2 repeated"):
        assert part in text


def frame(**changes):
    data = pd.DataFrame(normal(5, 3), list("stuvw"), list("abc")).astype(object)
    for column, value in changes.items():
        data.loc["u", column] = value
    return data


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (frame()[:3], {}, "at least 4 samples"),
        (frame(b=np.inf), {}, "Infinite.*'b'.*'u'"),
        (frame(b="high"), {}, "'high' at sample 'u', feature 'b'"),
        (frame().rename(columns={"c": "a"}), {}, "Repeated feature ids: 'a'"),
        (frame().rename(index={"t": "s"}), {}, "Repeated sample ids: 's'"),
        (frame()[["a"]], {}, "2 features"),
        (frame(), {"scaffold": [("ENSG1", "ENSG2")]}, "'ENSG1'.*'a'.*id map"),
        (frame(), {"scaffold": [("a", "b", "c")]}, "two columns"),
        (frame(), {"scaffold": "HuRI.tsv"}, "read_scaffold"),
        (frame(), {"dtype": "int8"}, "float32"),
        (frame(), {"device": "tpu"}, "auto"),
        (frame(), {"memory": "lots"}, "8GB"),
        ("table.tsv", {}, "read_samples"),
    ],
)
def test_bad_input_names_its_cause(data, options, message):
    with pytest.raises(isn.InputError, match=message):
        isn.networks(data, **options)


@pytest.mark.parametrize("computed", [False, True])
def test_edges_never_take_the_names_of_other_features(computed):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(9, 12))).add_prefix("g")
    nets, mirrored = isn.networks(data), isn.networks(data.iloc[:, ::-1])
    nets = nets.compute() if computed else nets
    renamed = nets.assign_coords(feature=[name.upper() for name in data])
    assert isn.edge_weights(renamed, "G2", "G3").equals(isn.edge_weights(nets, "g2", "g3"))
    unguarded = nets.drop_vars("edge") - mirrored.drop_vars("edge")
    for wrong in (nets.sortby("feature"), renamed.sortby("feature"), unguarded):
        with pytest.raises(isn.InputError, match="order"):
            isn.top_edges(wrong, "0")
