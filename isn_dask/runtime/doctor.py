"""What a machine has, and whether it computes correctly."""

import platform
from importlib import metadata
from typing import Any

import numpy as np
from threadpoolctl import threadpool_info

from isn_dask._version import __version__
from isn_dask.blocks.devices import checked
from isn_dask.blocks.execute import active_client, check_workers, local_threads
from isn_dask.blocks.lazy import window_of
from isn_dask.errors import ResourceError
from isn_dask.estimation.networks import networks
from isn_dask.notes import size_text

LIBRARIES = ("numpy", "numba", "scipy", "pandas", "xarray", "dask", "distributed", "zarr")
TOLERANCE = 1e-9


def examine_all() -> dict[str, dict[str, Any]]:
    """`examine` for this process and for each worker of the active cluster."""
    found, client = {"This machine": examine()}, active_client()
    if client is not None:
        check_workers(client)
        workers = client.run(examine, on_error="return")
        for address, one in workers.items():
            if isinstance(one, Exception):
                raise ResourceError(f"Worker {address} could not be examined: {one!r}") from one
            found[f"Worker {address}"] = one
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
    cards = checked()
    return {
        "versions": versions,
        "cores": local_threads(),
        "blas": blas,
        "gpus": [_gpu(number) for number in range(cards.number)],
        "gpu_problem": cards.problem,
        "gpu_fails": bool(cards.problem and cards.is_fault),
        "errors": dict(map(_check, ("cpu",) if cards.problem else ("cpu", "gpu"))),
    }


def _gpu(number: int) -> str:
    import cupy

    card = cupy.cuda.runtime.getDeviceProperties(number)
    return f"{card['name'].decode()}, {size_text(card['totalGlobalMem'])}, CuPy {cupy.__version__}"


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
