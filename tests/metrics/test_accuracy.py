"""Every metric against the plain leave-one-out loop, on input that is meant to hurt."""

import pkgutil
import threading

import dask
import dask.array as da
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.stats import spearmanr

import isn_dask as isn
from tests.metrics import plain
from tests.oracle import assert_accurate

METRICS = list(plain.SCORES)
SETS = {"a": [0, 1, 2], "b": [2, 3], "c": [4]}
SEEDS = st.integers(0, 2**32)


def awkward(rng, n, p, *, gaps=False, scales=True):
    x = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    for column in x.T:
        kind = rng.integers(8)
        if kind == 0:
            column[:] = np.round(column)
        elif kind == 1:
            column[:] = np.maximum(column, np.median(column))
        elif kind == 2:
            column[:] = 0.1
            column[rng.integers(n, size=rng.integers(1, 3))] = 1
        elif kind == 3:
            column[rng.integers(2)] = 10.0 ** rng.integers(2, 16)
        elif kind == 4:
            column += 10.0 ** rng.integers(3, 13)
        elif kind == 5 and scales:
            column *= 10.0 ** rng.choice([-200, 200])
        if gaps and rng.random() < 0.7:
            column[rng.random(n) < rng.choice([0.1, 0.4])] = np.nan
    x[:, [0, -1]] += np.arange(n)[:, None] * (np.ptp(x[:, [0, -1]], axis=0) == 0)
    return x


def calls(rng, n, p):
    x = rng.binomial(2, rng.choice([0.05, 0.3, 0.5], p), (n, p)).astype(float)
    x[rng.integers(n, size=p), np.arange(p)] = 1
    x[-1] = 2 * (np.ptp(x[:-1], axis=0) == 0) + x[-1] * (np.ptp(x[:-1], axis=0) > 0)
    return x


def usable(x):
    seen = ~np.isnan(x)
    return [j for j in range(x.shape[1]) if seen[:, j].sum() > 3 and np.ptp(x[seen[:, j], j])]


def usable_sets(x):
    kept = {name: [j for j in members if j in usable(x)] for name, members in SETS.items()}
    return {name: members for name, members in kept.items() if members}


def check(nets, expected, metric, x):
    """A dot product is accurate relative to the size of its terms."""
    if metric != "dot":
        return assert_accurate(nets.weight.values, expected)
    size = np.fmax.reduce(np.abs(x))
    if nets.attrs["nodes"] == "sets":
        size = np.array([size[usable_sets(x)[name]].max() for name in nets.feature.values])
    else:
        size = size[nets.feature.values.astype(int)]
    terms = size[nets.source.values] * size[nets.target.values]
    return assert_accurate((nets.weight.values / terms).astype(nets.weight.dtype), expected / terms)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("metric", METRICS)
@given(seed=SEEDS, n=st.integers(4, 30), dtype=st.sampled_from(["float32", "float64"]))
def test_single_features(metric, gaps, seed, n, dtype):
    x = awkward(np.random.default_rng(seed), n, 5, gaps=gaps, scales=metric != "dot")
    if len(usable(x)) > 1:
        nets = isn.networks(x, metric=metric, dtype=dtype)
        assert nets.feature.values.tolist() == list(map(str, usable(x)))
        check(nets, plain.lioness(x, nets, metric), metric, x)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("n", [64, 129])
def test_larger_cohorts(metric, n):
    rng = np.random.default_rng(n)
    x = rng.normal(size=(n, 4))
    x[:, 1], x[:, 2] = np.round(x[:, 1] + x[:, 0], 1), np.round(x[:, 2])
    x[rng.random(n) < 0.2, 3] = np.nan
    nets = isn.networks(x, [(0, 1), (1, 2), (0, 3)], metric=metric, dtype="float64")
    check(nets, plain.lioness(x, nets, metric), metric, x)


@pytest.mark.parametrize("n", [16, 17, 256, 257, 4100])
def test_spearman_at_each_depth_of_its_tree(n):
    rng = np.random.default_rng(n)
    x = rng.normal(size=(n, 4)) + rng.normal(size=(n, 1))
    x[:, 1], x[:, 2] = np.round(x[:, 1], 1), np.maximum(x[:, 2], 0)
    x[1::7, 2] = x[2::5, 3] = np.nan
    nets = isn.networks(x, metric="spearman", dtype="float64").compute()
    for e, ends in enumerate(zip(nets.source.values, nets.target.values, strict=True)):
        shared = np.flatnonzero(~np.isnan(x[:, ends]).any(axis=1))
        pair, m = x[np.ix_(shared, ends)], len(shared)
        chosen = [0, m // 2, *pair.argmax(axis=0), *pair.argmin(axis=0)]
        without = np.array([spearmanr(np.delete(pair, q, axis=0))[0] for q in chosen])
        expected = m * spearmanr(pair)[0] - (m - 1) * without
        assert_accurate(nets.weight.values[shared[chosen], e], expected)


@pytest.mark.parametrize("metric", METRICS)
@given(
    seed=SEEDS,
    n=st.integers(5, 14),
    pool=st.sampled_from([*plain.POOLS, np.median]),
    kind=st.sampled_from(["calls", "complete", "gaps"]),
)
def test_sets(metric, seed, n, pool, kind):
    rng = np.random.default_rng(seed)
    gaps = kind == "gaps"
    x = calls(rng, n, 5) if kind == "calls" else awkward(rng, n, 5, gaps=gaps, scales=False)
    if len(sets := usable_sets(x)) > 1:
        ours = np.nanmedian if pool is np.median else pool
        nets = isn.networks(x, sets=SETS, metric=metric, pool=ours, dtype="float64")
        check(nets, plain.lioness(x, nets, metric, sets, pool), metric, x)


@pytest.mark.parametrize("metric", ["pearson", "spearman", "bicor"])
@pytest.mark.parametrize("pool", list(plain.POOLS))
def test_sets_larger_than_a_tile(metric, pool):
    x = calls(np.random.default_rng(0), 13, 110)
    sets = {"a": list(range(70)), "b": list(range(70, 110)), "c": [3, 80]}
    nets = isn.networks(x, sets=sets, metric=metric, pool=pool, dtype="float64")

    def network(rows):
        scores = np.array([plain.SCORES[metric](column) for column in x[rows].T])
        blocks = [scores[sets[a]] @ scores[sets[b]].T for a, b in ("ab", "ac", "bc")]
        return np.array([plain.POOLS[pool](block[~np.isnan(block)]) for block in blocks])

    everyone = np.arange(13)
    expected = [13 * network(everyone) - 12 * network(everyone != q) for q in everyone]
    assert_accurate(nets.weight.values, expected)
    assert_accurate(nets.weight[[7, 2]].values, [expected[7], expected[2]])


@pytest.mark.parametrize("metric", METRICS)
@given(
    seed=SEEDS,
    gaps=st.booleans(),
    grouped=st.booleans(),
    score=st.sampled_from(["lioness", "delta"]),
)
def test_new_samples_against_a_reference(metric, seed, gaps, grouped, score):
    x = awkward(np.random.default_rng(seed), 14, 5, gaps=gaps, scales=metric != "dot")
    new, reference = x[:3], x[3:]
    sets = usable_sets(reference) if grouped else None
    if len(sets or usable(reference)) > 1:
        options = {"sets": sets, "metric": metric, "score": score}
        nets = isn.networks(new, reference=reference, dtype="float64", **options)
        size = np.where(np.isin(range(5), usable(reference)), x, 0)
        check(nets, plain.against(reference, new, nets, **options), metric, size)


@pytest.mark.parametrize("gaps", [False, True])
def test_ssn_z_score(gaps):
    x = np.random.default_rng(0).normal(size=(25, 4)) + 1e6
    x[0, 0], x[[1, 7], 2] = 1e9, np.nan if gaps else 1e6
    nets = isn.networks(x[:5], reference=x[5:], score="ssn", dtype="float64")
    assert_accurate(nets.weight.values, plain.against(x[5:], x[:5], nets, "pearson", score="ssn"))


def test_ssn_z_score_of_a_perfect_correlation_is_finite():
    reference = np.arange(6.0)[:, None] * [1, 3]
    nets = isn.networks([[2, 9]], reference=reference, score="ssn", dtype="float64")
    expected = plain.against(reference, [[2, 9]], nets, "pearson", score="ssn")
    np.testing.assert_allclose(nets.weight.values, expected, rtol=1e-7)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("mode", ["plain", "gaps", "sets", "gappy sets", "reference"])
def test_blocks_memory_and_selections_change_nothing(metric, mode, monkeypatch):
    x = awkward(np.random.default_rng(1), 40, 12, gaps="gap" in mode, scales=False)
    options = {"metric": metric, "dtype": "float64"}
    if "sets" in mode:
        options["sets"] = {f"s{i}": [i, i + 1, (5 * i) % 12] for i in range(11)}
    if mode == "reference":
        options["reference"] = awkward(np.random.default_rng(2), 9, 12, scales=False)
    expected = isn.networks(x, **options).weight.values
    size = np.nanmax(np.abs(expected), axis=0) if metric == "dot" else 1

    monkeypatch.setattr("isn_dask.estimation.recipe.bytes_to_prepare", lambda _metric: 1e5)
    monkeypatch.setattr("isn_dask.estimation.statistics.bytes_to_prepare", lambda _metric: 1e5)
    with dask.config.set({"isn_dask.block_bytes": 5000, "num_workers": 1}):
        memory = 350e6 + (100e6 if "sets" in mode else 54e6)
        nets = isn.networks(da.from_array(x, (7, 5)), memory=int(memory), **options)
        assert nets.weight.data.npartitions > 3
        assert_accurate(nets.weight.values / size, expected / size)
        for rows in ([3], [39, 0, 0, 17, 5, 6], list(range(39, 9, -1))):
            assert_accurate(nets.weight[rows].values / size, expected[rows] / size)


@pytest.mark.parametrize("metric", ["spearman", "bicor"])
def test_statistics_are_prepared_on_all_threads(metric, monkeypatch):
    x = np.random.default_rng(0).normal(size=(9, 40)).round(1)
    x[2, ::7] = np.nan
    expected, callers = isn.networks(x, metric=metric).weight.values, set()
    monkeypatch.setattr("isn_dask.blocks.threads._LEAST_WORK", 1)
    monkeypatch.setattr("isn_dask.estimation.metrics.pairs.TILE_VALUES", 30)
    for name in ("ranks._rank", "scores._biweight_variants"):
        inner = pkgutil.resolve_name(f"isn_dask.kernels.{name}")
        monkeypatch.setattr(
            f"isn_dask.kernels.{name}",
            lambda *given, inner=inner: (callers.add(threading.get_ident()), inner(*given)),
        )
    with dask.config.set(num_workers=3, scheduler="sync"):
        np.testing.assert_array_equal(isn.networks(x, metric=metric).weight, expected)
    assert len(callers) > 1


@settings(max_examples=15)
@given(SEEDS, st.integers(5, 30), st.sampled_from(["float32", "float64"]))
def test_runs_of_edges_with_gaps(seed, n, dtype):
    rng = np.random.default_rng(seed)
    x, samples = awkward(rng, n, 7, gaps=True), rng.integers(n, size=n)
    assume(len(usable(x)) > 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("isn_dask.kernels.pearson.SHORTEST_RUN", 1)
        nets = isn.networks(x, dtype=dtype)
        weights = nets.weight[samples].values
    assert_accurate(weights, plain.lioness(x, nets, "pearson")[samples])


def test_wide_tables_with_gaps_need_no_pair_by_pair_work(monkeypatch):
    rng = np.random.default_rng(0)
    x = np.where(rng.random((60, 600)) < 0.2, np.nan, rng.normal(size=(60, 600)))
    monkeypatch.delattr("isn_dask.kernels.gaps.pearson_left_out")
    nets, some = (
        isn.networks(x, dtype="float64").isel(edge=slice(700)).compute(),
        [0, 511, 512, 699],
    )
    assert_accurate(nets.weight[:, some], plain.lioness(x, nets.isel(edge=some), "pearson"))
