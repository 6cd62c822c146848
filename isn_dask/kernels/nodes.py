"""From weights on edges to matrices and sums over nodes."""

import numpy as np

from isn_dask.kernels.jit import kernel, summing_kernel


@kernel
def scatter(weights: np.ndarray, source: np.ndarray, target: np.ndarray, out: np.ndarray) -> None:
    """Write each weight above the diagonal of `out`."""
    for e in range(len(weights)):
        out[min(source[e], target[e]), max(source[e], target[e])] = weights[e]


@kernel
def mirror(out: np.ndarray) -> None:
    """Copy what is above the diagonal below it, in tiles that fit the cache."""
    n, tile = len(out), 64
    for top in range(0, n, tile):
        for left in range(0, top + 1, tile):
            for i in range(top, min(top + tile, n)):
                for j in range(left, min(left + tile, i)):
                    out[i, j] = out[j, i]


@summing_kernel
def add_runs(
    values: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    runs: np.ndarray,
    absolute: bool,
    sums: np.ndarray,
) -> bool:
    """`add_pairs` for runs of one source and consecutive targets, which vectorise."""
    gappy = False
    for q in range(len(values)):
        row, out = values[q], sums[q]
        for run in range(len(runs) - 1):
            e, total = np.uint64(runs[run]), 0.0
            k = np.uint64(target[e])
            for t in range(np.uint64(runs[run + 1]) - e):
                w = row[e + t]
                gappy |= w != w
                w = (abs(w) if absolute else w) if w == w else np.float32(0)
                out[k + t] += w
                total += float(w)
            out[source[e]] += total
    return gappy


@kernel
def add_pairs(
    values: np.ndarray, source: np.ndarray, target: np.ndarray, absolute: bool, sums: np.ndarray
) -> bool:
    """Add each column of `values` to both its ends in `sums`. Says whether it skipped a NaN."""
    gappy = False
    for q in range(len(values)):
        row, out = values[q], sums[q]
        node, total = np.uint32(0), 0.0  # edges come by source, whose sum can stay in a register
        for e in range(len(row)):
            w = row[e]
            gappy |= w != w
            w = (abs(w) if absolute else w) if w == w else np.float32(0)
            if source[e] != node:
                out[node] += total
                node, total = np.uint32(source[e]), 0.0
            total += float(w)
            out[np.uint32(target[e])] += w
        out[node] += total
    return gappy


@kernel
def add_columns(values: np.ndarray, columns: np.ndarray, sums: np.ndarray) -> None:
    """`sums[:, columns] += values`, a row at a time; NumPy goes down the columns."""
    for q in range(len(values)):
        for j in range(len(columns)):
            sums[q, np.uint64(columns[j])] += values[q, j]
