"""What one GPU thread does. The formulas themselves are the CPU kernels' own scalar functions.

Neighbouring threads take neighbouring edges, so writes coalesce. Offsets are int64 throughout,
since a block may hold more than 2³¹ values.
"""

import warnings
from collections.abc import Callable
from typing import Any

from cupy import float64, int64
from cupyx import jit

from isn_dask.kernels import gram, pearson

SAMPLES_PER_THREAD = 4  # `sweep` is unrolled to match


def _rawkernel(function: Callable[..., Any], device: bool = False) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*experimental", FutureWarning)
        # In the default mode a literal such as 1.0 would be a float32.
        return jit.rawkernel(mode="numpy", device=device)(function)


edge_weight = _rawkernel(pearson.edge_weight, device=True)
extreme_weight = _rawkernel(pearson.extreme_weight, device=True)
column_factor = _rawkernel(gram.column_factor, device=True)


@_rawkernel
def sweep(
    u: Any,
    b: Any,
    terms: Any,
    m: Any,
    samples: Any,
    n_samples: Any,
    runs: Any,
    n_runs: Any,
    low: Any,
    r: Any,
    out: Any,
    stride: Any,
) -> None:
    """Dense blocks. A thread keeps one target's factors for four samples, and walks down the runs.

    Each run is four numbers: its source, first target, end of targets, and first edge.
    """
    k = low + int64(jit.blockIdx.x) * jit.blockDim.x + jit.threadIdx.x
    if k < m:
        # Past the last sample, a thread repeats it, which is harmless and needs no branch.
        i0 = int64(jit.blockIdx.y) * 4
        i1, i2, i3 = (
            min(i0 + 1, n_samples - 1),
            min(i0 + 2, n_samples - 1),
            min(i0 + 3, n_samples - 1),
        )
        s0, s1, s2, s3 = samples[i0], samples[i1], samples[i2], samples[i3]
        q0, q1, q2, q3 = s0 * m, s1 * m, s2 * m, s3 * m
        v0, v1, v2, v3 = terms[s0, 0], terms[s1, 0], terms[s2, 0], terms[s3, 0]
        u0, u1, u2, u3 = u[q0 + k], u[q1 + k], u[q2 + k], u[q3 + k]
        b0, b1 = b[q0 + k] * terms[s0, 1], b[q1 + k] * terms[s1, 1]
        b2, b3 = b[q2 + k] * terms[s2, 1], b[q3 + k] * terms[s3, 1]
        for run in range(int64(jit.blockIdx.z), n_runs, int64(jit.gridDim.z)):
            j, first = runs[4 * run], runs[4 * run + 1]
            if first <= k and k < runs[4 * run + 2]:
                e = runs[4 * run + 3] + k - first
                c = r[e]
                out[i0 * stride + e] = edge_weight(c, u[q0 + j], u0, b[q0 + j], b0, v0)
                out[i1 * stride + e] = edge_weight(c, u[q1 + j], u1, b[q1 + j], b1, v1)
                out[i2 * stride + e] = edge_weight(c, u[q2 + j], u2, b[q2 + j], b2, v2)
                out[i3 * stride + e] = edge_weight(c, u[q3 + j], u3, b[q3 + j], b3, v3)


@_rawkernel
def gather(
    u: Any,
    b: Any,
    terms: Any,
    m: Any,
    samples: Any,
    n_samples: Any,
    source: Any,
    target: Any,
    n_edges: Any,
    r: Any,
    out: Any,
    stride: Any,
) -> None:
    """Scaffold blocks. A thread keeps one edge, and walks down some of the samples."""
    e = int64(jit.blockIdx.x) * jit.blockDim.x + jit.threadIdx.x
    if e < n_edges:
        j, k, c = source[e], target[e], r[e]
        for i in range(int64(jit.blockIdx.y), n_samples, int64(jit.gridDim.y)):
            s = samples[i]
            q = s * m
            bj = b[q + j] * terms[s, 1]
            out[i * stride + e] = edge_weight(c, u[q + j], u[q + k], bj, b[q + k], terms[s, 0])


@_rawkernel
def repair(
    z: Any,
    u: Any,
    terms: Any,
    extreme: Any,
    slot: Any,
    z_without: Any,
    n: Any,
    source: Any,
    target: Any,
    n_edges: Any,
    r: Any,
    order: Any,
    first: Any,
    out: Any,
    stride: Any,
) -> None:
    """The weights of extreme samples. A thread takes both ends of one edge."""
    e = int64(jit.blockIdx.x) * jit.blockDim.x + jit.threadIdx.x
    if e < n_edges:
        for side in range(2):
            j = target[e] if side else source[e]
            k = source[e] if side else target[e]
            q = extreme[j]
            if q >= 0 and first[q] < first[q + 1]:
                weight = extreme_weight(r[e], j, k, n, z, u, terms, extreme, slot, z_without)
                for i in range(first[q], first[q + 1]):
                    out[order[i] * stride + e] = weight


@_rawkernel
def centre(values: Any, n: Any, width: Any, scale: Any, noise: Any, gappy: Any) -> None:
    """As `gram.centre`. A thread takes one column."""
    e = int64(jit.blockIdx.x) * jit.blockDim.x + jit.threadIdx.x
    if e < width:
        shift, total, squares, count = 0.0, 0.0, 0.0, 0.0
        for i in range(n):
            x = float64(values[i * width + e])
            if x == x:
                shift = shift if count > 0.0 else x
                total += x - shift
                squares += (x - shift) * (x - shift)
                count += 1.0
        factor = column_factor(total, squares, count, shift, noise) if scale else 1.0
        gappy[e] = count < n
        mean = total / max(count, 1.0)
        for i in range(n):
            values[i * width + e] = (values[i * width + e] - shift - mean) * factor
