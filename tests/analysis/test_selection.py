import tracemalloc

import dask
import numpy as np
import pandas as pd
import pytest

import isn_dask as isn
from isn_dask.estimation import selection
from tests.analysis.forms import table, tensor

GENES = ["g20", "g3", "g4", "g11", "g5", "g17", "g1", "g9"]


@pytest.fixture(params=["at once", "in slabs"])
def slabs(request, monkeypatch):
    if request.param == "in slabs":
        monkeypatch.setattr(selection, "SLAB", 100)
        monkeypatch.setattr(selection, "LISTED_EDGES", 5)


def assert_same(part, expected):
    pd.testing.assert_frame_equal(tensor(part), expected, rtol=1e-6, atol=1e-12)


def test_sub_network_holds_the_edges_among_the_features(nets, slabs):
    whole = tensor(nets)
    inside = [a in GENES and b in GENES for a, b in whole.columns]
    part = isn.select(nets, samples=["s09", "s05"], features=GENES)
    assert_same(part, whole.loc[["s09", "s05"], inside])
    assert list(part.feature.values) == sorted(GENES, key=lambda gene: int(gene[1:]))
    population = nets.population.isel(edge=np.flatnonzero(inside))
    if population.ndim == 1:
        np.testing.assert_allclose(part.population, population, rtol=1e-6)


def test_named_edges_are_found_in_either_order(nets, slabs):
    whole = tensor(nets)
    first, second, third = whole.columns[[3, 40, 110]]
    part = isn.select(nets, edges=[third, first[::-1], second, first, ("g1", "nobody")])
    assert_same(part, whole[[first, second, third]])
    assert "1 pair that the networks lack: 'g1 – nobody'" in part.attrs["notes"][-1]
    assert_same(isn.select(nets, edges=second[::-1]), whole[[second]])


def test_selections_chain(slabs):
    nets = isn.networks(table())
    part = isn.select(isn.select(nets, features=GENES), features=GENES[:5], edges=("g20", "g4"))
    assert_same(part, tensor(nets)[[("g4", "g20")]])


def test_frame_is_tidy(nets):
    whole, frame = tensor(nets), isn.to_frame(nets)
    assert list(frame.columns) == ["sample", "source", "target", "weight"]
    rows = [(sample, *edge) for sample in whole.index for edge in whole.columns]
    assert list(frame.iloc[:, :3].itertuples(index=False, name=None)) == rows
    np.testing.assert_array_equal(frame.weight, whole.to_numpy().ravel())


def test_adjacency_is_symmetric_and_filled(nets, slabs):
    ids = list(nets.feature.values)
    expected = np.full((len(ids),) * 2, -7.0)
    for (a, b), weight in tensor(nets).loc["s05"].items():
        expected[ids.index(a), ids.index(b)] = expected[ids.index(b), ids.index(a)] = weight
    matrix = isn.adjacency(nets, "s05", fill=-7)
    np.testing.assert_allclose(matrix, expected, rtol=1e-6, atol=1e-12)
    assert list(matrix.index) == list(matrix.columns) == ids


def test_a_large_dense_selection_lists_no_edges(no_compute):
    nets = isn.networks(table(6, 8000))
    tracemalloc.start()
    with no_compute():
        part = isn.select(nets, features=nets.feature[10:])
        one = isn.select(part, edges=("g7999", "g12"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert part.sizes["edge"] == 7990 * 7989 // 2
    assert peak < part.sizes["edge"]
    alone = isn.networks(table(6, 8000)[["g12", "g7999"]])
    np.testing.assert_allclose(one.weight, alone.weight, rtol=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda n: isn.select(n, samples=["s01", "x"]), "no sample 'x'.*'s00'"),
        (lambda n: isn.select(n, features=["g1", "x"]), "have 1 of the 2 named"),
        (lambda n: isn.select(n, edges=("g1", "g1")), "no edge 'g1 – g1'"),
        (lambda n: isn.select(n.weight, samples="s01"), "Expected a networks Dataset"),
        (lambda n: isn.to_frame(n.isel(feature=[1, 2])), "which has been cut"),
        (lambda n: isn.adjacency(n.compute().isel(feature=[1, 2]), "s01"), "which has been cut"),
        (lambda n: isn.adjacency(n), "Name one sample"),
    ],
)
def test_bad_names_are_explained(call, message):
    with pytest.raises(isn.InputError, match=message):
        call(isn.networks(table()))


def test_results_too_large_for_memory_are_refused():
    nets = isn.networks(table(6, 20_000))
    with dask.config.set({"isn_dask.memory": "1GB"}):
        with pytest.raises(isn.ResourceError, match=r"1,199,940,000 rows.*select"):
            isn.to_frame(nets)
        with pytest.raises(isn.ResourceError, match=r"20,000 features takes 1\.6 GB"):
            isn.adjacency(nets, "s00")
