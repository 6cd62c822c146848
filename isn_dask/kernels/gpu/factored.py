"""Weights that are `edge_weight` of per-sample factors, on the GPU.

The counterpart of `kernels.pearson`: statistics are on the device, and pairs come from the host.
"""

from collections.abc import Callable
from typing import Any

import cupy
import numpy as np

from isn_dask.kernels import pearson
from isn_dask.kernels.gpu import bodies, device

RUNS_PER_THREAD = 16
MOST_BLOCKS = 65_535  # CUDA's limit on the second and third axes of a grid


def population(statistics: Any, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """As `pearson.population`, by cuBLAS."""
    rows = statistics.z
    with device.own_stream():
        box = pearson.filled_box(source, target)
        j, k = cupy.asarray(source), cupy.asarray(target)
        if box is not None:
            return (rows[box[0]] @ rows[box[1]].T)[j - box[0].start, k - box[1].start].get()
        out, step = cupy.empty(len(source)), max(1, device.SLAB_BYTES // (8 * rows.shape[1]))
        for start in range(0, len(source), step):
            part = slice(start, start + step)
            out[part] = (rows[j[part]][:, None, :] @ rows[k[part]][:, :, None])[:, 0, 0]
        return out.get()


def weights(
    statistics: Any,
    source: np.ndarray,
    target: np.ndarray,
    r: np.ndarray,
    samples: np.ndarray,
    out: Any,
) -> None:
    """Write the weights into `out`, which is on the host or the device."""
    with device.own_stream():
        write = writer(statistics, source, target, r)
        if isinstance(out, np.ndarray):
            device.fill_host(lambda rows, slab: write(samples[rows], slab), out)
        elif out.flags.c_contiguous:
            write(samples, out)
        else:
            block = cupy.empty(out.shape, out.dtype)
            write(samples, block)
            out[...] = block


def writer(
    statistics: Any, source: np.ndarray, target: np.ndarray, population: np.ndarray
) -> Callable[[np.ndarray, Any], None]:
    """Put the pairs on the device; the result writes any samples' weights into a block there."""
    (n, m), n_edges, r = statistics.u.shape, len(source), cupy.asarray(population)
    factors = statistics.u.ravel(), statistics.b.ravel(), statistics.terms, m
    runs = _dense_runs(source, target) if n <= MOST_BLOCKS else None
    has_extremes = len(statistics.z_without) > 0
    if runs is None or has_extremes:
        pairs = cupy.asarray(source), cupy.asarray(target), n_edges
    if runs is not None:
        low, high = int(runs[:, 1].min()), int(runs[:, 2].max())
        table = cupy.asarray(runs.ravel()), len(runs), low
        depth = min(MOST_BLOCKS, -(-len(runs) // RUNS_PER_THREAD))

    def write(samples: np.ndarray, out: Any) -> None:
        rows, flat = (cupy.asarray(samples), len(samples)), (r, out.ravel(), n_edges)
        groups = -(-len(samples) // bodies.SAMPLES_PER_THREAD)
        if runs is None:
            grid = n_edges, min(groups, MOST_BLOCKS), 1
            device.launch(bodies.gather, grid, *factors, *rows, *pairs, *flat)
        else:
            device.launch(bodies.sweep, (high - low, groups, depth), *factors, *rows, *table, *flat)
        if has_extremes:
            z, u, _, *extremes = statistics
            where = map(cupy.asarray, pearson.rows_of(samples, n))
            device.launch(
                bodies.repair, (n_edges, 1, 1), z, u, *extremes, n, *pairs, r, *where, *flat[1:]
            )

    return write


def _dense_runs(source: np.ndarray, target: np.ndarray) -> np.ndarray | None:
    """The table that `sweep` takes, if most of its threads would have work in most runs."""
    starts = pearson.long_runs(source, target)
    if starts is None:
        return None
    first = target[starts[:-1]]
    runs = np.stack([source[starts[:-1]], first, first + np.diff(starts), starts[:-1]], axis=1)
    return runs if len(runs) * (runs[:, 2].max() - first.min()) <= 4 * len(source) else None
