"""What a machine has, and whether it computes correctly."""

import platform
from importlib import metadata
from typing import Any

import numpy as np
from threadpoolctl import threadpool_info

from isn_dask._version import __version__
from isn_dask.blocks.devices import gpu_count, gpu_problem, uses_gpu
from isn_dask.blocks.execute import active_client, check_workers, local_threads
from isn_dask.blocks.lazy import window_of
from isn_dask.estimation.networks import networks
from isn_dask.notes import size_text

LIBRARIES = ("numpy", "numba", "scipy", "pandas", "xarray", "dask", "distributed", "zarr")
TOLERANCE = 1e-9


def examine_all() -> dict[str, dict[str, Any]]:
    """`examine` for this process and for each worker of the active cluster."""
    found, client = {"This machine": examine()}, active_client()
    if client is not None:
        check_workers(client)
        found |= {f"Worker {address}": one for address, one in client.run(examine).items()}
    return found


def examine() -> dict[str, Any]:
    """Versions, cores, BLAS and GPUs, and each device's error against a leave-one-out loop."""
    versions = {"isn_dask": __version__, "Python": platform.python_version()}
    versions |= {name: metadata.version(name) for name in LIBRARIES}
    blas = [
        " ".join(str(pool.get(key) or "") for key in ("internal_api", "version", "architecture"))
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    ]
    return {
        "versions": versions,
        "cores": local_threads(),
        "blas": blas,
        "gpus": _gpus(),
        "gpu_problem": gpu_problem(),
        "errors": dict(map(_check, ("cpu", "gpu") if uses_gpu("auto") else ("cpu",))),
    }


def _gpus() -> list[str]:
    if not gpu_count():
        return []
    import cupy

    cards = map(cupy.cuda.runtime.getDeviceProperties, range(gpu_count()))
    return [
        f"{card['name'].decode()}, {size_text(card['totalGlobalMem'])}, CuPy {cupy.__version__}"
        for card in cards
    ]


def _check(device: str) -> tuple[str, float]:
    """The device's name, and its largest error on a small block with one outlier."""
    x = np.random.default_rng(0).normal(size=(12, 20))
    x[3, 4] = 1e4

    def edges(samples: np.ndarray) -> np.ndarray:
        return np.asarray(np.corrcoef(samples.T))[np.triu_indices(x.shape[1], 1)]

    without = np.array([edges(np.delete(x, q, axis=0)) for q in range(len(x))])
    expected = len(x) * edges(x) - (len(x) - 1) * without
    window = window_of(networks(x, dtype="float64", device=device).weight.data)
    assert window is not None
    error = np.abs(window.read() - expected) / np.maximum(1, np.abs(expected))
    return window.blocks.device_name(), float(error.max())
