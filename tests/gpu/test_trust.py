"""A card is checked before it is used, and then kept in order and within its memory."""

import functools
import logging

import numpy as np
import pytest
from click.testing import CliRunner

import isn_dask as isn
from isn_dask.blocks import devices
from isn_dask.cli import main
from tests.comparison.forcing import force
from tests.estimation.test_networks import normal
from tests.gpu.conftest import KERNELS
from tests.oracle import assert_accurate, leave_one_out

pytestmark = pytest.mark.usefixtures("emulated")
CHECKED, VISIBLE = devices._checked.__wrapped__, devices.visible.__wrapped__


@pytest.fixture
def untried(emulated, monkeypatch):
    monkeypatch.setattr(devices, "_checked", functools.cache(CHECKED))
    devices._say_once.cache_clear()


def break_kernel(monkeypatch, name, error=1.0):
    from isn_dask.kernels.gpu import bodies
    from tests.gpu.emulator import Checked

    sound, write = getattr(bodies, name), Checked.__setitem__

    def broken(*launch):
        with monkeypatch.context() as patch:
            patch.setattr(Checked, "__setitem__", lambda self, i, x: write(self, i, x + error))
            sound(*launch)

    monkeypatch.setattr(bodies, name, broken)


def test_a_sound_card_passes(untried):
    assert devices.gpu_problem() is None
    result = CliRunner().invoke(main, ["doctor"])
    assert result.exit_code == 0
    assert "all agree" in result.output


@pytest.mark.parametrize("name", KERNELS)
def test_a_slightly_wrong_kernel_is_found(untried, monkeypatch, name):
    break_kernel(monkeypatch, name, 1e-7)
    assert "computes wrong" in devices.gpu_problem()


def test_wrong_products_are_found(untried, monkeypatch):
    from isn_dask.kernels.gpu import gram

    monkeypatch.setattr(gram, "products", lambda x, sound=gram.products: sound(x) * 1.001)
    assert devices.gpu_problem() == "the GPU computes wrong products"


@pytest.mark.parametrize(
    ("fault", "cause"), [("kernel", "wrong dense weights"), ("start", "OSError: no libnvrtc")]
)
def test_auto_uses_the_cpu_and_says_why(untried, monkeypatch, tmp_path, caplog, fault, cause):
    def fail(*_):
        raise OSError("no libnvrtc\nand a long log")

    if fault == "kernel":
        break_kernel(monkeypatch, "sweep")
    else:
        monkeypatch.setattr("isn_dask.kernels.gpu.device.launch", fail)
    x = normal(6, 25)
    with caplog.at_level(logging.WARNING, "isn_dask"):
        (device,) = isn.save(isn.networks(x), tmp_path).devices
    assert_accurate(isn.load(tmp_path).weight, leave_one_out(x))
    (said,) = caplog.messages
    assert device.startswith("cpu")
    assert cause in device
    assert cause in said
    with pytest.raises(isn.ResourceError, match=f"^A GPU was asked for.*{cause}.*$"):
        isn.networks(x, device="gpu").compute()
    result = CliRunner().invoke(main, ["doctor"])
    assert result.exit_code
    assert cause in result.output


@pytest.mark.parametrize(
    ("status", "driver", "is_fault"), [(35, 0, False), (35, 11040, True), (100, 13000, False)]
)
def test_a_driver_that_is_too_old_is_a_fault_and_no_card_is_not(
    monkeypatch, status, driver, is_fault
):
    from cupy.cuda import runtime

    def count():
        raise runtime.CUDARuntimeError(status)

    monkeypatch.setattr(runtime, "getDeviceCount", count)
    monkeypatch.setattr(runtime, "driverGetVersion", lambda: driver)
    assert bool(VISIBLE().is_fault) == is_fault
    assert ("cudaErrorNoDevice" in VISIBLE().problem) == (status == 100)


def test_devices_have_their_own_keys_but_finish_each_others_stores(monkeypatch, tmp_path):
    gpu, cpu = (isn.networks(normal(6, 25), device=device) for device in ("gpu", "cpu"))
    isn.save(gpu, tmp_path)
    assert isn.save(cpu, tmp_path).devices == []  # nothing was left to write
    break_kernel(monkeypatch, "sweep")
    assert (gpu.weight - cpu.weight).compute().median() == pytest.approx(1)


@pytest.mark.parametrize("options", [{}, {"method": "sweet", "score": "z"}])
@pytest.mark.parametrize("closed_form", [False, True])
def test_nothing_runs_on_the_default_stream(monkeypatch, options, closed_form):
    from tests.gpu.emulator import Stream

    if closed_form:
        force(monkeypatch)
    nets = isn.networks(normal(8, 25), device="gpu", **options)
    found = isn.distances(nets, standardize=not closed_form)
    assert found.attrs["devices"][0].startswith("gpu")
    assert Stream.strays == 0


@pytest.mark.parametrize(("n", "p"), [(5, 90), (70, 12)], ids=["many edges", "many samples"])
def test_tasks_keep_to_the_pools_limit(monkeypatch, n, p):
    from isn_dask.kernels.gpu import device
    from tests.gpu.emulator import DeviceArray

    DeviceArray.pool.limit = 60_000
    monkeypatch.setattr(devices, "_checked", lambda: devices.Cards(1, room=30_000))
    assert device.free_bytes() == 60_000
    x = normal(n, p)
    with pytest.raises(isn.ResourceError, match=r"60.0 kB free.*CUPY_GPU_MEMORY_LIMIT"):
        isn.networks(x, device="gpu").compute()
    monkeypatch.setattr("isn_dask.estimation.recipe.LEAST_GPU_BYTES", 4000)
    monkeypatch.setattr(device, "SLAB_BYTES", 1000)
    with isn.cluster(threads=1):
        nets = isn.networks(x, device="gpu")
        weights, found = nets.weight.values, isn.distances(nets)
    assert_accurate(weights, leave_one_out(x))
    np.testing.assert_allclose(
        found, isn.distances(nets.assign(weight=nets.weight.copy(data=weights))), atol=1e-5
    )
