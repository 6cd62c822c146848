"""The kernels as code: they compile for an H100, and their offsets hold past 2³¹."""

import re
from pathlib import Path

import numpy as np
import pytest

import isn_dask as isn
from isn_dask.kernels import pearson
from tests.gpu.conftest import KERNELS
from tests.gpu.test_accuracy import with_extremes
from tests.oracle import assert_accurate, leave_one_out


def compile_for_sm_90(body, signature):
    """CuPy's own route asks for a device, so this takes its steps one by one."""
    import cupy
    from cuda.pathfinder import find_nvidia_header_directory
    from cupy.cuda import nvrtc
    from cupyx.jit import _compile, _cuda_types

    small = (np.dtype("float32"), 1) in signature  # so that both kinds of index are compiled
    types = tuple(
        _cuda_types.CArray(dtype, ndim, True, small) if ndim else _cuda_types.Scalar(dtype)
        for dtype, ndim in signature
    )
    source = _compile.transpile(
        body, ['extern "C"', "__global__"], "numpy", types, _cuda_types.void
    )
    include = Path(cupy.__file__).parent / "_core/include"
    folders = [include, *(include / "cupy/_cccl").iterdir(), find_nvidia_header_directory("cudart")]
    program = nvrtc.createProgram(f"#include <cupy/carray.cuh>\n{source.code}", "k.cu", [], [])
    options = [*source.options, "-arch=sm_90", "-default-device", *(f"-I{f}" for f in folders)]
    try:
        nvrtc.compileProgram(program, options)
    except nvrtc.NVRTCError:
        pytest.fail(nvrtc.getProgramLog(program))
    ptx = nvrtc.getPTX(program)
    return nvrtc.getCUBIN(program), ptx if isinstance(ptx, str) else ptx.decode()


@pytest.mark.usefixtures("emulated")
@pytest.mark.parametrize("name", KERNELS)
def test_compiles_for_the_types_that_it_is_launched_with(kernels, name):
    for dtype in ("float32", "float64"):
        for scaffold in (None, [(1, 5), (2, 9), (3, 4)]):
            isn.distances(isn.networks(with_extremes(5, 20), scaffold, dtype=dtype, device="gpu"))
    assert len(kernels[name].signatures) == 2
    for signature in kernels[name].signatures:
        cubin, ptx = compile_for_sm_90(kernels[name].body, signature)
        assert cubin.startswith(b"\x7fELF")
        assert ".target sm_90" in ptx
        assert re.search(r"\b(fma|mul)\.(rn\.)?f64", ptx)
        assert not re.search(r"\b(fma|mul|add|sub|div)\.[a-z.]*f32", ptx)


@pytest.mark.parametrize("name", ["sweep", "gather"])
def test_offsets_past_32_bits(kernels, name):
    """The block is a dictionary, and its rows lie 2³¹ + 5 values apart."""
    n, m, stride = map(np.int64, (6, 11, 2**31 + 5))
    x, out = with_extremes(n, m), {}
    statistics, samples = pearson.prepare(x.T.copy()), np.arange(n)
    source, target = np.array(np.triu_indices(m, 1), np.int32)
    r, n_edges = pearson.population(statistics, source, target), np.int64(len(source))
    starts = np.flatnonzero(target == source + 1)
    runs = np.stack([source[starts], target[starts], np.full(m - 1, m), starts], axis=1).ravel()
    edges = (runs, m - 1, np.int64(1)) if name == "sweep" else (source, target, n_edges)
    factors = statistics.u.ravel(), statistics.b.ravel(), statistics.terms, m, samples, n
    grid = (2, 2, 3) if name == "sweep" else (7, 2, 1)
    kernels[name].run(grid, (8, 1, 1), [*factors, *edges, r, out, stride])
    z, u, _, *extremes = statistics
    rest = n, source, target, n_edges, r, *pearson.rows_of(samples, n), out, stride
    kernels["repair"].run((7, 1, 1), (8, 1, 1), [z, u, *extremes, *rest])
    assert len(out) == n * n_edges
    assert_accurate(
        [[out[i * stride + e] for e in range(n_edges)] for i in samples], leave_one_out(x)
    )


@pytest.mark.usefixtures("emulated")
@pytest.mark.parametrize("case", ["dense_on_card", "dense_kernel", "saved", "lazy_distances"])
def test_the_benchmark_runs(case):
    from tests.benchmarks import bench_gpu

    assert getattr(bench_gpu, case)(5, 20)() is not None


def test_columns_past_32_bits(kernels):
    n, width, block = np.int64(3), np.int64(2**32 + 3), 2**29
    values = {i * width + 2**32 + e: float(i * i + e) for i in range(n) for e in range(3)}
    gappy = {}
    arguments = [values, n, width, True, 0.0, gappy]
    kernels["centre"].run((block + 1, 1, 1), (8, 1, 1), arguments, blocks=[(block, 0, 0)])
    expected = (np.array([0, 1, 4]) - 5 / 3) / np.std([0, 1, 4], ddof=1)
    np.testing.assert_allclose(list(values.values()), np.repeat(expected, 3))
    assert gappy == dict.fromkeys(range(2**32, 2**32 + 3), False)
