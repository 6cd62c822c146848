"""Input that other packages get wrong: other orders, absent samples, ties, outliers and gaps."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import isn_dask as isn
from isn_dask import clustering, fusion, notes
from tests.fusion import transcriptions as dense
from tests.fusion.cohorts import (
    ids,
    in_id_order,
    labelled,
    planted_affinities,
    planted_tables,
    shuffled,
)

each_method = pytest.mark.parametrize(
    "fuse", [fusion.snf, fusion.anf, fusion.skf, fusion.nemo, fusion.average]
)


@each_method
def test_views_are_joined_by_id_and_left_unchanged(fuse):
    truth, views = planted_affinities(45)
    mixed = [shuffled(view, seed) for seed, view in enumerate(views)]
    mixed[1] = mixed[1].iloc[:, ::-1]
    copies = [view.copy() for view in mixed]
    ours = fuse(mixed)
    assert list(ours.indexes["sample"]) == list(mixed[0].index)
    np.testing.assert_array_equal(in_id_order(ours), fuse(views))
    assert all(view.equals(copy) for view, copy in zip(mixed, copies, strict=True))
    assert clustering.ari(clustering.spectral(ours), truth) == 1


def test_absent_samples_are_named_and_left_out():
    a, b = planted_affinities(40, views=2)[1]
    with notes.recording() as told:
        ours = fusion.snf({"rna": a, "mirna": b.iloc[2:, 2:]})
    assert told == ["Left out 2 samples absent from mirna: 'p0000', 'p0001'."]
    np.testing.assert_allclose(ours, dense.snf([a.values[2:, 2:], b.values[2:, 2:]], 9))
    with pytest.raises(isn.InputError, match=r"0 samples in common.*'p0000'.*'P0000'"):
        fusion.snf([a, b.rename(index=str.upper, columns=str.upper)])


@each_method
def test_one_view_is_returned_and_said_to_be_unfused(fuse):
    (view,) = planted_affinities(20, views=1)[1]
    with notes.recording() as told:
        np.testing.assert_array_equal(fuse([view]), view)
    assert told == ["There is only one view, so nothing was fused."]


@each_method
@pytest.mark.parametrize("features", [3, 5])
def test_tied_distances_give_one_result_in_any_order(fuse, features):
    rng = np.random.default_rng(0)
    tables = [pd.DataFrame(rng.integers(2, size=(100, features)), ids(100)) for _ in range(2)]
    results = [
        fuse([fusion.affinity(isn.distances(shuffled(table, seed))) for table in tables])
        for seed in range(4)
    ]
    for other in results[1:]:
        np.testing.assert_allclose(in_id_order(other), in_id_order(results[0]), rtol=1e-6)
        assert clustering.ari(clustering.spectral(other), clustering.spectral(results[0])) == 1


@each_method
def test_many_copies_of_one_sample_give_one_result_in_any_order(fuse):
    tables = planted_tables(60, views=2)[1]
    for table in tables:
        table.iloc[:25] = table.iloc[0].to_numpy()
    first, second = (
        in_id_order(fuse([fusion.affinity(isn.distances(shuffled(t, seed))) for t in tables]))
        for seed in (0, 1)
    )
    assert np.isfinite(first).all()
    np.testing.assert_allclose(first, second, rtol=1e-6)


@each_method
@pytest.mark.parametrize("far", [10, 37.8, 1e6], ids=["small", "subnormal", "zero"])
def test_an_outlier_whose_affinities_underflow(fuse, far):
    distances = [dense.euclid(table) / 6 for table in dense.planted(30)[1]]
    for view in distances:
        view[0, 1:] = view[1:, 0] = far
    with notes.recording() as told:
        views = [fusion.gaussian_affinity(labelled(view), sigma=1) for view in distances]
    assert any("no affinity to any other: 'p0000'" in text for text in told) == (far > 10)
    ours = fuse(views)
    assert np.isfinite(ours).all()
    assert 0 <= ours.min() <= ours.max() <= 2


@each_method
@pytest.mark.parametrize("n", [4, 5, 7, 10])
def test_tiny_cohorts(fuse, n):
    truth, tables = planted_tables(n, groups=2, gap=5)
    ours = fuse([fusion.affinity(isn.distances(table)) for table in tables])
    # SKF's mask leaves each sample two links here, too few for the eigengap.
    labels = clustering.spectral(ours, n_clusters=2 if fuse is fusion.skf else None)
    assert clustering.ari(labels, truth) == 1


def test_a_gap_in_a_view_is_reported_and_never_reaches_fusion():
    truth, tables = planted_tables(30)
    tables[1].iloc[4, 2] = np.nan
    with notes.recording() as told:
        ours = fusion.wsnf(tables, pd.Series(1.0, range(20)))
    assert "p0004" in told[0]
    assert clustering.ari(clustering.spectral(ours), truth) == 1


@pytest.mark.parametrize(
    ("value", "problem"), [(np.nan, "missing or infinite"), (np.inf, "infinite"), (-1, "negative")]
)
def test_bad_entries_are_located(value, problem):
    a, b = planted_affinities(20, views=2)[1]
    b.iloc[3, 5] = value
    with pytest.raises(isn.InputError, match=f"{problem} value in mirna.*'p0003' and 'p0005'"):
        fusion.snf({"rna": a, "mirna": b})


def test_the_distance_convention_is_recorded():
    table = planted_tables(20)[1][0]
    plain, squares = isn.distances(table), isn.distances(table, squared=True)
    assert fusion.affinity(plain).attrs["squared_distances"] is False
    assert fusion.affinity(squares).attrs["squared_distances"] is True
    np.testing.assert_allclose(fusion.affinity(squares), dense.affinity(plain.values**2, 5))


def test_distances_and_affinities_are_not_mistaken_for_each_other():
    distances = isn.distances(planted_tables(20)[1][0])
    with pytest.raises(isn.InputError, match="not distances"):
        fusion.snf([distances, distances])
    with pytest.raises(isn.InputError, match="not distances"):
        clustering.spectral(distances)
    with pytest.raises(isn.InputError, match="Expected distances"):
        fusion.affinity(fusion.affinity(distances))


@pytest.mark.parametrize(
    ("fuse", "options", "message"),
    [
        (fusion.snf, {"neighbors": 20}, "20 neighbours .* only 15 samples"),
        (fusion.anf, {"neighbors": 20}, "20 neighbours .* only 15 samples"),
        (fusion.snf, {"neighbors": 1}, "at least 2"),
        (fusion.snf, {"iterations": 2.5}, "whole number"),
        (fusion.skf, {"alpha": 1.5}, "at most 1"),
        (fusion.anf, {"steps": 3}, "1 or 2"),
        (fusion.anf, {"weights": [1, -1, 1]}, "none negative"),
        (fusion.average, {"weights": [1, 1]}, "3 numbers"),
    ],
)
def test_bad_options(fuse, options, message):
    with pytest.raises(isn.InputError, match=message):
        fuse(planted_affinities(15)[1], **options)


def test_gene_by_gene_networks_can_be_fused():
    views = [table.add_prefix("gene").corr().abs() for table in planted_tables(30)[1]]
    ours = fusion.snf(views)
    assert list(ours.indexes["other"]) == list(views[0].columns)
    np.testing.assert_allclose(ours, dense.snf([view.to_numpy() for view in views], 5))


def test_the_default_job_imports_no_slow_library():
    job = """
import sys, numpy as np, isn_dask as isn
x = np.random.default_rng(0).random((2, 30, 30)) * (1 - np.eye(30))
fused = isn.fusion.snf([isn.fusion.affinity(d) for d in x])
labels = isn.clustering.spectral(fused)
isn.clustering.silhouette(fused, labels), isn.clustering.ari(labels, labels)
isn.survival.logrank(labels, np.arange(30), np.ones(30), permutations=9)
print([name for name in ("sklearn", "scipy.stats", "distributed") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", job], text=True).strip() == "[]"
