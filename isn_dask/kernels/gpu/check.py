"""Every GPU kernel against the CPU's, on an input that takes each of their branches."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from isn_dask.kernels import gram, pearson
from isn_dask.kernels.gpu import device, factored
from isn_dask.kernels.gpu import gram as gpu_gram


def wrong_results() -> list[str]:
    """What this card computes wrongly."""
    wrong = []
    with device.own_stream():
        for dtype, tolerance in ((np.float32, 1e-5), (np.float64, 1e-10)):
            for name, found, expected in _results(dtype):
                found = found if isinstance(found, np.ndarray) else found.get()
                limit = tolerance * np.nanmax(abs(expected))
                if not np.allclose(found, expected, rtol=0, atol=limit, equal_nan=True):
                    wrong.append(name)
    return list(dict.fromkeys(wrong))


def _results(dtype: Any) -> Iterator[tuple[str, Any, np.ndarray]]:
    rng, xp, samples = np.random.default_rng(0), gpu_gram.arrays(), np.array([1, 0, 2, 4, 5, 1])
    x = rng.normal(size=(20, 6))
    x[[3, 7], 0], x[11, 1] = 1e4, -1e4  # extreme samples
    formula = pearson.Formula(np.array([0, 0.01, 3, 0, 0.5, 2]), np.array([-5, 1, 1, -5, 1, 0.5]))
    here = pearson.prepare(x, formula)
    there, pairs = device.upload(here), np.array(np.triu_indices(len(x), 1), np.int32)
    for kind, (j, k) in (("dense", pairs), ("scaffold", pairs[:, ::9].copy())):
        r = pearson.population(here, j, k)
        yield f"{kind} population edges", factored.population(there, j, k), r
        expected, found = np.full((2, len(samples), len(r)), np.inf, dtype)
        pearson.weights(here, j, k, r, samples, expected)
        factored.weights(there, j, k, r, samples, found)
        yield f"{kind} weights", found, expected
    expected[2, 1] = np.nan
    for scale in (False, True):
        found = xp.asarray(expected)
        yield "gaps", gpu_gram.centre(found, scale, 0), 1 * gram.centre(expected, scale, 0)
        yield "centred weights", found, expected
    long = rng.normal(size=(3, 2 * gpu_gram.BATCH + 5)).astype(dtype)
    yield "products", gpu_gram.products(xp.asarray(long)), gram.products(long)
