"""Networks combine when their edges are the same, and are refused when they are not."""

import shutil
import tracemalloc

import numpy as np
import pytest
import xarray as xr

import isn_dask as isn
from tests.runtime.tables import make_table

pytestmark = pytest.mark.filterwarnings("ignore:In a future version of xarray")
FIRST = make_table(samples=8, features=6)
SECOND = make_table(samples=8, features=6, seed=1)
CHAIN = [("gene0", "gene1"), ("gene1", "gene2"), ("gene2", "gene3")]


@pytest.fixture(autouse=True)
def _no_attributes():
    with xr.set_options(keep_attrs=False):
        yield


def constant(table, gene):
    return isn.networks(table.assign(**{gene: 1.0}))


UNLIKE = {
    "order": lambda: (isn.networks(FIRST), isn.networks(SECOND.iloc[:, ::-1])),
    "scaffold": lambda: (
        isn.networks(FIRST, CHAIN),
        isn.networks(SECOND, [*CHAIN[:2], ("gene4", "gene5")]),
    ),
    "constant gene": lambda: (constant(FIRST, "gene1"), constant(SECOND, "gene3")),
    "selection": lambda: (
        isn.networks(FIRST).isel(edge=[0, 1, 2]),
        isn.networks(SECOND).isel(edge=[0, 2, 1]),
    ),
    "named features": lambda: (
        isn.select(isn.networks(FIRST), features=["gene0", "gene1", "gene2"]),
        isn.select(isn.networks(SECOND), features=["gene0", "gene1", "gene3"]),
    ),
}


def stacked(x, y, **options):
    return xr.concat([x, y.assign_coords(sample=y["sample"].values + "b")], "sample", **options)


def stored(nets, path, opening=isn.load, **options):
    isn.save(nets, path, **options)
    return opening(path)


COMBINATIONS = [
    lambda x, y: x - y,
    lambda x, y: x.weight - y.weight,
    lambda x, y: x.weight - y.population,
    lambda x, y: np.subtract(x.weight.compute(), y.weight),
    lambda x, y: x.where(y.weight > 0),
    lambda x, y: x.assign(weight=y.weight),
    lambda x, y: stacked(x, y),
    lambda x, y: stacked(x.weight, y.weight),
    lambda x, y: stacked(x, y, data_vars="minimal", coords="minimal", compat="override"),
]


@pytest.mark.parametrize("unlike", UNLIKE)
def test_other_edges_do_not_combine(unlike, tmp_path):
    x, y = UNLIKE[unlike]()
    loaded = stored(x, tmp_path / "x"), stored(y, tmp_path / "y", compact=True)
    for pair in ((x, y), (x.compute(), y * 2), loaded):
        for combine in COMBINATIONS:
            with pytest.raises(ValueError, match=r"different edges|join='exact'"):
                combine(*pair)


@pytest.mark.parametrize("unlike", ["order", "scaffold", "constant gene"])
def test_what_plain_xarray_opened_and_combined_is_refused_by_every_entry_point(unlike, tmp_path):
    x, y = (stored(n, tmp_path / str(i), xr.open_zarr) for i, n in enumerate(UNLIKE[unlike]()))
    entries = [isn.distances, isn.pca, isn.plan, isn.to_frame, isn.strength, isn.subtype]
    for nets in (x - y, stacked(x, y)):
        for entry in (*entries, lambda nets: isn.save(nets, tmp_path / "out")):
            with pytest.raises(isn.InputError, match=r"`source`|`position`"):
                entry(nets)


@pytest.mark.parametrize("scaffold", [None, CHAIN])
def test_the_same_edges_combine_in_every_form(scaffold, tmp_path):
    x, y = isn.networks(FIRST, scaffold), isn.networks(SECOND, scaffold)
    expected = x.weight.values - y.weight.values
    outliving = stored(y, tmp_path / "gone").compute()
    shutil.rmtree(tmp_path / "gone")
    by_engine = stored(y, tmp_path / "y", lambda path: xr.open_dataset(path, engine="isn_dask"))
    pieces = xr.concat([y.isel(edge=[0]), y.isel(edge=slice(1, None))], "edge")
    for other in (y, outliving, by_engine, pieces, stored(y, tmp_path / "c", compact=True)):
        np.testing.assert_allclose(isn.to_frame(x - other).weight, expected.ravel(), atol=1e-6)
        both = np.vstack([x.weight, y.weight])
        np.testing.assert_allclose(
            isn.distances(stacked(x, other), metric="euclidean", standardize=False),
            np.linalg.norm(both[:, None] - both, axis=2),
            atol=1e-4,
        )


def test_the_error_names_the_features_and_its_advice_works():
    x, y = UNLIKE["constant gene"]()
    with pytest.raises(isn.InputError, match=r"only one has 'gene1'.* 'gene3'.*`select`"):
        x.weight - y.weight
    shared = ["gene0", "gene2", "gene4", "gene5"]
    difference = isn.select(x, features=shared).weight - isn.select(y, features=shared).weight
    expected = (
        isn.networks(FIRST[shared]).weight.values - isn.networks(SECOND[shared]).weight.values
    )
    np.testing.assert_allclose(difference, expected, atol=1e-6)


@pytest.mark.parametrize(
    "operation",
    [
        lambda n: n.sel(edge=slice(2, 9)).sel(edge=[3, 1]),
        lambda n: n.where((n.population > 0).compute(), drop=True),
        lambda n: n.sortby("population").rename(edge="pair").isel(pair=[1]).rename(pair="edge"),
        lambda n: n.compute().weight.groupby("target").map(lambda x: x - x.mean()),
        lambda n: n.compute().set_index(edge=["source", "target"]).unstack(),
        lambda n: n.chunk(edge=4).map_blocks(lambda block: block * 2),
        lambda n: n.weight.to_dataframe().reset_index().to_xarray().rename(edge="number"),
    ],
)
def test_xarray_works_as_if_the_edges_had_no_index(operation):
    nets = isn.networks(FIRST)
    results = operation(nets), operation(nets.drop_vars("edge"))
    xr.testing.assert_equal(*(result.drop_vars("edge", errors="ignore") for result in results))


def through_xarray(nets, path):
    nets.to_zarr(path, zarr_format=2, consolidated=True)
    return xr.open_zarr(path)


def test_networks_that_xarray_wrote_are_not_paired_up_by_their_edge_numbers(tmp_path):
    made = isn.networks(FIRST), constant(SECOND, "gene1"), constant(SECOND, "gene3")
    x, y, z = (through_xarray(nets, tmp_path / str(i)) for i, nets in enumerate(made))
    shared = ["gene0", "gene2", "gene4", "gene5"]
    difference = isn.select(x, features=shared).weight - isn.select(y, features=shared).weight
    expected = [isn.networks(table[shared]).weight.values for table in (FIRST, SECOND)]
    np.testing.assert_allclose(difference, expected[0] - expected[1], atol=1e-6)
    with pytest.raises(isn.InputError, match="different edges"):
        stored(y, tmp_path / "y").weight - stored(z, tmp_path / "z").weight


def test_a_users_own_edge_numbers_are_kept(tmp_path):
    nets = stored(isn.networks(FIRST).assign_coords(edge=np.arange(15)), tmp_path / "own")
    assert isn.select(nets, edges=("gene1", "gene2"))["edge"].values.tolist() == [5]


def test_networks_that_lost_neighbouring_genes_are_refused_once_combined(tmp_path):
    x, y = constant(FIRST, "gene1"), stored(constant(SECOND, "gene2"), tmp_path / "y", xr.open_zarr)
    for entry in (isn.distances, isn.pca):
        with pytest.raises(isn.InputError, match="features differ"):
            entry(x - y)


def test_the_index_takes_no_memory():
    nets = isn.networks(make_table(samples=4, features=6000))
    tracemalloc.start()
    repr(stacked(nets, nets, data_vars="minimal").copy(deep=True).isel(edge=slice(5, None)))
    repr(nets.where(nets.weight > nets.population).transpose().chunk(sample=2))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < nets.sizes["edge"]
