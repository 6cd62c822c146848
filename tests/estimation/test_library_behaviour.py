"""What `blocks` relies on in other libraries. If one of these changes, a workaround can go."""

import builtins
import tracemalloc

import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr

import isn_dask as isn
from isn_dask.blocks.resources import machine_memory
from tests.estimation.test_networks import normal


def test_xarray_refuses_a_dask_array_beside_a_plain_subclass():
    class Subclass(da.Array):
        pass

    plain = da.ones(3)
    other = Subclass(plain.dask, plain.name, plain.chunks, plain.dtype)
    with pytest.raises(TypeError, match="Mixing chunked array types"):
        xr.Dataset({"a": ("x", plain), "b": ("x", other)}).compute()
    ours = isn.networks(normal(5, 3)).population.data
    assert np.isfinite(xr.Dataset({"a": ("x", plain), "b": ("x", ours)}).compute().b).all()


def test_dask_computes_from_the_attribute_and_derives_from_the_method():
    """So a result is filled in place, and an operation on it never allocates the whole."""

    def peak(array):
        tracemalloc.start()
        array.compute(scheduler="sync")
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found / weight.nbytes

    with dask.config.set({"isn_dask.block_bytes": 2**19}):
        weight = isn.networks(normal(40, 500)).weight.data
    weight.compute()
    assert peak(weight) < 1.5
    assert peak(weight.sum()) < 0.75


def test_dask_misses_the_memory_limit_of_a_nested_cgroup(monkeypatch, tmp_path):
    from distributed.system import memory_limit

    files = {
        "proc/self/cgroup": "0::/slurm/job_7/step_0\n",
        "sys/fs/cgroup/slurm/job_7/memory.max": "12345\n",
        "sys/fs/cgroup/slurm/job_7/step_0/memory.max": "max\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert machine_memory(tmp_path) == 12345

    def within(path, *rest, real=open, **options):
        return real(f"{tmp_path}{path}" if "cgroup" in str(path) else path, *rest, **options)

    monkeypatch.setattr(builtins, "open", within)
    assert memory_limit() > 12345
