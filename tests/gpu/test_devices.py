import os
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

import isn_dask as isn
from isn_dask.cli import main
from tests.estimation.test_networks import normal
from tests.oracle import assert_accurate, leave_one_out

WITHOUT_GPU = """
import sys
if sys.argv[1] == "no cupy":
    sys.modules["cupy"] = None
import numpy as np, isn_dask as isn
x = np.random.default_rng(0).normal(size=(6, 4))
print(isn.distances(isn.networks(x)).attrs["devices"])
nets = isn.networks(x, device="gpu")  # the client needs no GPU; its workers might have one
try:
    nets.compute()
except isn.ResourceError as error:
    print(error)
"""


@pytest.mark.parametrize("case", ["no cupy", "no card"])
def test_without_a_gpu_auto_uses_the_cpu_and_gpu_says_why_not(case):
    env = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, "-c", WITHOUT_GPU, case]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
    devices, error = done.stdout.splitlines()
    assert devices == "['cpu']"
    assert "[cuda12] or [cuda13]" in error


@pytest.mark.usefixtures("emulated")
def test_a_metric_with_no_kernel_runs_on_the_cpu_under_auto():
    x = normal(8, 5)
    assert isn.distances(isn.networks(x, metric="spearman")).attrs["devices"] == ["cpu"]
    with pytest.raises(isn.InputError, match="no GPU kernel for spearman"):
        isn.networks(x, metric="spearman", device="gpu")


def test_doctor_command():
    result = CliRunner().invoke(main, ["doctor"])
    assert result.exit_code == 0
    for word in ("isn_dask", "numba", "cores", "BLAS", "GPU", "leave-one-out"):
        assert word in result.output


@pytest.mark.gpu
@pytest.mark.usefixtures("real")
def test_a_real_gpu_worker(tmp_path):
    x = normal(60, 1500)
    x[3, :40] = 1e6
    on_cpu = isn.networks(x, device="cpu")
    expected = isn.distances(on_cpu)
    with isn.cluster(gpus=1):
        nets = isn.networks(x, device="gpu")
        saved, actual = isn.save(nets, tmp_path), isn.distances(nets)
    assert saved.devices == actual.attrs["devices"]
    assert saved.devices[0].startswith("gpu")
    np.testing.assert_allclose(actual, expected, atol=1e-5)
    assert_accurate(isn.load(tmp_path).weight.values, on_cpu.weight.values)
    assert_accurate(isn.load(tmp_path).weight[:, :59].values, leave_one_out(x[:, :60])[:, :59])
