import importlib.util
import os

import dask
import pytest

from isn_dask.blocks.devices import gpu_problem

KERNELS = ("sweep", "gather", "repair", "centre")


@pytest.fixture(scope="session")
def kernels():
    """Every kernel, ready to run on the CPU."""
    if not importlib.util.find_spec("cupy"):
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("needs CuPy, but no GPU: install the [cuda-check] extra")
    from isn_dask.kernels.gpu import bodies
    from tests.gpu.emulator import Kernel

    launched = {k for k, v in vars(bodies).items() if getattr(v, "_device", None) is False}
    assert launched == set(KERNELS)
    return {name: Kernel(getattr(bodies, name)) for name in KERNELS}


@pytest.fixture
def emulated(kernels, monkeypatch):
    from tests.gpu.emulator import install

    install(monkeypatch, kernels)
    with dask.config.set(scheduler="sync"):
        yield


@pytest.fixture
def real():
    if problem := gpu_problem():
        pytest.skip(problem)


@pytest.fixture(params=["emulated", pytest.param("real", marks=pytest.mark.gpu)])
def gpu(request):
    """Runs a test on the emulator and, where there is one, on a real card."""
    request.getfixturevalue(request.param)
