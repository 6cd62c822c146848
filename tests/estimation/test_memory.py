import pickle

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest

import isn_dask as isn
from isn_dask.blocks.lazy import window_of
from isn_dask.blocks.resources import LIBRARY_BYTES
from isn_dask.io import stores
from isn_dask.schema import as_samples
from tests.oracle import assert_accurate

TIGHT = LIBRARY_BYTES + 40_000_000  # for one thread: less than the table below


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A 48 MB table, in memory and as a store."""
    x = np.random.default_rng(0).normal(size=(2000, 3000))
    path = tmp_path_factory.mktemp("large") / "table.zarr"
    stores.write_samples(path, [as_samples(x)])
    return x, stores.open_samples(path)


@pytest.mark.parametrize("form", ["store", "dask"])
def test_a_table_larger_than_memory_gives_the_same_weights(large, form):
    x, stored = large
    pairs = np.random.default_rng(1).integers(0, 3000, (700, 2))
    table = stored if form == "store" else da.from_array(x, chunks=(500, 500), name=False)
    with dask.config.set(num_workers=1):
        tight = [
            isn.networks(table, scaffold, dtype="float64", memory=TIGHT)
            for scaffold in (pairs, None)
        ]
    assert isn.plan(tight[0]).peak_bytes < isn.plan(isn.networks(x, pairs)).peak_bytes
    for nets, scaffold in zip(tight, (pairs, None), strict=True):
        part = {"edge": slice(0, 700) if scaffold is not None else slice(2500, 3500)}
        expected = isn.networks(x, scaffold, dtype="float64").weight.isel(part).values
        assert_accurate(nets.weight.isel(part).values, expected)
        assert window_of(nets.weight.data).blocks._statistics()._all is None


def test_graphs_on_stores_carry_no_arrays(large, tmp_path):
    pairs = pd.DataFrame(np.random.default_rng(2).integers(0, 3000, (300_000, 2)))
    stores.write_scaffold(tmp_path, pairs)
    scaffold = stores.open_scaffold(tmp_path)
    weight = isn.networks(large[1], scaffold).weight.data
    sent = pickle.dumps(weight)
    assert len(sent) < 200_000
    assert_accurate(pickle.loads(sent)[:, -5:], isn.networks(large[0], pairs).weight[:, -5:].values)

    scaffold.iloc[:1000, 0] = "7"  # no longer what its store holds
    edited = isn.networks(large[1], scaffold).source.data
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(edited)), edited)


def test_a_run_that_cannot_fit_is_refused_with_both_numbers(large):
    with pytest.raises(isn.ResourceError, match=r"at least .* MB.*limit is 360.0 MB.*import"):
        isn.networks(large[0], memory="360MB")
    with (
        dask.config.set({"isn_dask.memory": "1GB"}),
        pytest.raises(isn.ResourceError, match="20,000 samples"),
    ):
        isn.distances(np.eye(20_000, 3))


def test_the_plan_follows_the_limit():
    x = np.random.default_rng(3).normal(size=(100, 10_000))
    with dask.config.set(num_workers=2):
        roomy, tight = (isn.plan(isn.networks(x, memory=m)) for m in ("16GB", "600MB"))
    assert (tight.samples, tight.edges) == (100, 49_995_000)
    assert tight.nbytes == roomy.nbytes == 49_995_000 * (4 * 100 + 12)
    assert tight.peak_bytes <= 600e6 < roomy.peak_bytes
    assert "20.6 GB" in tight.describe()
