import dask
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import isn_dask as isn
from tests.estimation import test_methods as methods
from tests.estimation.test_networks import awkward_tables, normal
from tests.oracle import assert_accurate, leave_one_out

pytestmark = pytest.mark.usefixtures("gpu")


def with_extremes(n, p):
    x = normal(n, p)
    x[2, [1, 5]], x[3, 6], x[:, 8], x[0, 8] = 1e8, -1e5, 0, 1
    return x


@settings(max_examples=12, suppress_health_check=list(HealthCheck))
@given(awkward_tables(), st.sampled_from(["float32", "float64"]), st.integers(2000, 40_000))
def test_dense_weights_match_the_loop(x, dtype, block_bytes):
    with dask.config.set({"isn_dask.block_bytes": block_bytes}):
        weight = isn.networks(x, dtype=dtype, device="gpu").weight.values
    assert_accurate(weight, leave_one_out(x))


@pytest.mark.parametrize("step", [1, 7])
@pytest.mark.parametrize("samples", [list(range(11)), [2], [3, 2, 2, 10, 0]])
def test_scaffolds_and_chosen_samples_in_many_slabs(monkeypatch, step, samples):
    monkeypatch.setattr("isn_dask.kernels.gpu.device.SLAB_BYTES", 2000)
    x, pairs = with_extremes(11, 37), np.transpose(np.triu_indices(37, 1))[::step]
    nets = isn.networks(x, pairs, dtype="float64", device="gpu").isel(sample=samples).compute()
    assert_accurate(nets.weight, leave_one_out(x)[samples, ::step])
    assert_accurate(nets.population, np.corrcoef(x.T)[tuple(pairs.T)])


@pytest.mark.parametrize("metric", ["correlation", "euclidean", "hamming"])
@pytest.mark.parametrize("options", [{}, {"standardize": False, "weights": np.arange(435.0)}])
@pytest.mark.parametrize("piece_bytes", [2**28, 2000])
def test_distances_match_the_cpu(monkeypatch, metric, options, piece_bytes):
    monkeypatch.setattr("isn_dask.kernels.gpu.gram.BATCH", 100)
    monkeypatch.setattr("isn_dask.estimation.recipe.GPU_PIECE_BYTES", piece_bytes)
    x = with_extremes(9, 30)
    views = [isn.networks(x, device=device) for device in ("gpu", "cpu")]
    views = [nets.weight > 0.1 for nets in views] if metric == "hamming" else views
    actual, expected = (isn.distances(view, metric=metric, **options) for view in views)
    assert isinstance(actual.data, np.ndarray)
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
    assert metric == "hamming" or actual.attrs["devices"][0].startswith("gpu")


@pytest.mark.parametrize("step", [1, 7])
def test_the_dot_product(step):
    x, pairs = normal(7, 30), np.transpose(np.triu_indices(30, 1))[::step]
    nets = isn.networks(x, pairs, metric="dot", dtype="float64", device="gpu")
    assert_accurate(nets.weight.values, leave_one_out(x, lambda x: x.T @ x)[:, ::step])


@methods.each_choice
@pytest.mark.parametrize("step", [1, 7])
def test_sweet_and_bonobo(choice, step):
    x, pairs = methods.with_extremes(6, 21), np.transpose(np.triu_indices(21, 1))[::step]
    nets = isn.networks(x, pairs, dtype="float64", device="gpu", **choice)
    expected = methods.published(x, pairs=pairs, **choice)
    assert_accurate(nets.weight.values, expected)
    found = [isn.distances(view, metric="euclidean") for view in (nets, expected)]
    np.testing.assert_allclose(*found, atol=1e-7)


def test_a_store_is_the_same_whichever_device_wrote_it(tmp_path):
    x = with_extremes(9, 25)
    saved = isn.save(isn.networks(x), tmp_path / "gpu")
    isn.save(isn.networks(x, device="cpu"), tmp_path / "cpu")
    assert saved.devices[0].startswith("gpu")
    gpu, cpu = (isn.info(tmp_path / name) for name in ("gpu", "cpu"))
    assert (gpu["devices"], cpu["devices"]) == (saved.devices, ["cpu"])
    assert isn.save(isn.networks(x, device="cpu"), tmp_path / "gpu").computed == 0
    assert_accurate(isn.load(tmp_path / "gpu").weight, leave_one_out(x))


def test_doctor_checks_both_devices():
    from isn_dask.runtime.doctor import examine

    errors = examine()["errors"]
    assert len(errors) == 2
    assert max(errors.values()) < 1e-9
