"""LIONESS weights of the Pearson correlation, e = N·r(all) − (N−1)·r(all but q).

With z a centred feature of length 1, once for each sample q and feature j:

    h = z²·N/(N−1)      s = √(1−h)      u = (N−1)·h / (s·(1+s))      b = √N·z / s

and then every weight is `edge_weight` of r and the two features' u and b. No sum is ever
subtracted from, so offsets cost no digits. Only a sample that holds nearly all of a feature's
variance (s near 0) does: its weights on that feature's edges are recomputed directly.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from isn_dask.kernels.jit import kernel, summing_kernel

LEAST_REMAINDER = 0.05  # of 1−h. Below 1/3, at most one sample of a feature can fall short of it.
SHORTEST_RUN = 8  # the mean run of consecutive targets from which vector loops beat gathers


class Statistics(NamedTuple):
    """Everything that the weights need from m features of N samples."""

    z: Any  # (m, N)
    u: Any  # (N, m)
    b: Any  # (N, m)
    extreme: Any  # (m,) the sample that needs direct care, or -1
    slot: Any  # (m,) where such a feature is in `z_without`
    z_without: Any  # z of the other samples alone, 0 at the extreme one; NaN if they are all equal


def edge_weight(r: float, uj: float, uk: float, bj: float, bk: float, inverse: float) -> float:
    """One sample's weight on one edge, where `inverse` is 1/(N−1). CPU and GPU compile this."""
    return r * ((1.0 - uj) - (1.0 + uj * inverse) * uk) + bj * bk


def extreme_weight(
    r: float, j: int, k: int, n: int, z: Any, u: Any, extreme: Any, slot: Any, z_without: Any
) -> float:
    """The weight on (j, k) of feature j's extreme sample, summed directly, on either device."""
    q = extreme[j]
    without = r - r
    if extreme[k] == q:
        for i in range(n):
            without += z_without[slot[j], i] * z_without[slot[k], i]
    else:
        for i in range(n):
            without += z_without[slot[j], i] * z[k, i]
        without *= 1.0 + u[q, k] / (n - 1)  # that is 1/s, which rescales z to the other samples
    return n * r - (n - 1) * without


_edge_weight, _extreme_weight = kernel(edge_weight), summing_kernel(extreme_weight)


def prepare(values: np.ndarray, run: Callable[..., None] | None = None) -> Statistics:
    """Statistics of the rows of `values`, (m, N) float64, none of them constant.

    `run(kernel, *arguments, entries=size)` may share the work among threads.
    """
    m, n = values.shape
    z, u, b = np.empty((m, n)), np.empty((n, m)), np.empty((n, m))
    extreme = np.empty(m, np.int32)
    if run:
        run(_factor, values, z, u, b, extreme, entries=values.size)
    else:
        _factor(values, z, u, b, extreme, 0, 1)
    flagged = np.flatnonzero(extreme >= 0)
    slot = np.zeros(m, np.int32)
    slot[flagged] = np.arange(len(flagged))
    z_without = np.zeros((len(flagged), n))
    if len(flagged):
        others = np.arange(n) != extreme[flagged, None]
        z_without[others] = unit_rows(values[flagged][others].reshape(-1, n - 1)).ravel()
    return Statistics(z, u, b, extreme, slot, z_without)


def unit_rows(values: np.ndarray) -> np.ndarray:
    """Each row centred and scaled to length 1; NaN if its values are all equal."""
    z = np.empty_like(values)
    _unit_rows(values, z)
    return z


def population(statistics: Statistics, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The correlation of each pair over all samples."""
    return row_products(statistics.z, source, target)


def row_products(rows: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The dot product of each pair of rows."""
    out = np.empty(len(source))
    box = filled_box(source, target)
    if box is None:
        _dots(rows, source, target, out)
    else:
        _pick(rows[box[0]] @ rows[box[1]].T, box[0].start, box[1].start, source, target, out)
    return out


def filled_box(source: np.ndarray, target: np.ndarray) -> tuple[slice, slice] | None:
    """The rectangle round the pairs, if they fill enough of it for a matrix product to pay."""
    first, last, low, high = (int(f(ends)) for ends in (source, target) for f in (np.min, np.max))
    if (last + 1 - first) * (high + 1 - low) > 4 * len(source):
        return None
    return slice(first, last + 1), slice(low, high + 1)


def long_runs(source: np.ndarray, target: np.ndarray) -> np.ndarray | None:
    """Where each run of one source and consecutive targets starts, then the end; None if short."""
    starts = np.empty(len(source) // SHORTEST_RUN + 2, np.int64)
    count = _find_runs(source, target, starts)
    return starts[: count + 1] if count else None


def weights(
    statistics: Statistics,
    source: np.ndarray,
    target: np.ndarray,
    r: np.ndarray,
    samples: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the weights of `samples` on the pairs into `out`, (samples, pairs)."""
    factored_weights(statistics.u, statistics.b, source, target, r, samples, out)
    if len(statistics.z_without):
        z, u, _, *extremes = statistics
        _repair(z, u, *extremes, source, target, r, *rows_of(samples, len(u)), *_flat(out))


def rows_of(samples: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Sample q is at `order[first[q]:first[q + 1]]` of `samples`: nowhere, once or more often."""
    order = np.argsort(samples)
    return order, np.searchsorted(samples[order], np.arange(n + 1))


def factored_weights(
    u: np.ndarray,
    b: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    r: np.ndarray,
    samples: np.ndarray,
    out: np.ndarray,
) -> None:
    """`edge_weight` for each of `samples` and each pair, from (N, m) factors."""
    runs = long_runs(source, target)
    if runs is None:  # unsigned indexes spare a sign check on every gather
        stops = np.append(np.flatnonzero(source[1:] != source[:-1]) + 1, len(r)).astype(np.uint64)
        ends = source.view(np.uint32), target.view(np.uint32)
        _gather(u, b, *ends, stops, r, samples, *_flat(out))
    else:
        _sweep(u, b, source, target, runs, r, samples, *_flat(out))


def _flat(out: np.ndarray) -> tuple[np.ndarray, int]:
    """The memory under `out` and its row stride: numba vectorises only what it knows is dense."""
    stride = out.strides[0] // out.itemsize
    length = (out.shape[0] - 1) * stride + out.shape[1]
    return np.lib.stride_tricks.as_strided(out, (length,), (out.itemsize,)), stride


@summing_kernel
def _sum(x: np.ndarray) -> float:
    total = 0.0
    for i in range(len(x)):
        total += x[i]
    return total


@summing_kernel
def _dot(x: np.ndarray, y: np.ndarray) -> float:
    total = 0.0
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


@kernel
def _unit(x: np.ndarray, z: np.ndarray) -> None:
    n = len(x)
    differs = False
    for i in range(n):
        differs |= x[i] != x[0]
    if not differs:
        z[:] = np.nan
        return
    # A second centring removes the rounding error of the first mean. The squares of very large or
    # very small values leave float64's range; those are redone at an exactly rescaled size.
    scale = 1.0
    for _ in range(3):
        for i in range(n):
            z[i] = x[i] * scale
        for _ in range(2):
            mean = _sum(z) / n
            for i in range(n):
                z[i] -= mean
        squares = _dot(z, z)
        if 1e-280 < squares < 1e280:
            break
        scale *= 2.0**500 if squares < 1.0 else 2.0**-500
    inverse = 1.0 / np.sqrt(squares)
    for i in range(n):
        z[i] *= inverse


@kernel
def _unit_rows(values: np.ndarray, z: np.ndarray) -> None:
    for j in range(len(values)):
        _unit(values[j], z[j])


@kernel
def _factor(
    values: np.ndarray,
    z: np.ndarray,
    u: np.ndarray,
    b: np.ndarray,
    extreme: np.ndarray,
    part: int,
    parts: int,
) -> None:
    m, n = values.shape
    ratio, root = n / (n - 1), np.sqrt(n)
    column = np.empty(256)  # as many features as stay in the cache while rows become columns
    start, stop = part * m // parts, (part + 1) * m // parts
    for first in range(start, stop, len(column)):
        found = extreme[first : min(stop, first + len(column))]
        found[:] = -1
        for j in range(first, first + len(found)):
            _unit(values[j], z[j])
        for q in range(n):
            uq, bq = u[q, first:], b[q, first:]
            for i in range(len(found)):
                column[i] = z[first + i, q]
            for i in range(len(found)):
                h = column[i] * column[i] * ratio
                plain = 1.0 - h >= LEAST_REMAINDER
                s = np.sqrt(1.0 - h if plain else 1.0)
                shared = 1.0 / (s * (1.0 + s))
                uq[i] = (n - 1) * h * shared
                bq[i] = root * column[i] * (1.0 + s) * shared
                found[i] = found[i] if plain else q


@kernel
def _dots(rows: np.ndarray, source: np.ndarray, target: np.ndarray, out: np.ndarray) -> None:
    for e in range(len(out)):
        out[e] = _dot(rows[source[e]], rows[target[e]])


@kernel
def _pick(
    box: np.ndarray, first: int, low: int, source: np.ndarray, target: np.ndarray, out: np.ndarray
) -> None:
    for e in range(len(out)):
        out[e] = box[np.uint32(source[e] - first), np.uint32(target[e] - low)]


@kernel
def _find_runs(source: np.ndarray, target: np.ndarray, starts: np.ndarray) -> int:
    starts[0], count = 0, 1
    for e in range(1, len(source)):
        if source[e] != source[e - 1] or target[e] != target[e - 1] + 1:
            if count == len(starts) - 1:
                return 0
            starts[count] = e
            count += 1
    starts[count] = len(source)
    return count


@kernel
def _sweep(
    u: np.ndarray,
    b: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    runs: np.ndarray,
    r: np.ndarray,
    samples: np.ndarray,
    out: np.ndarray,
    stride: int,
) -> None:
    inverse = 1.0 / (len(u) - 1)
    first = 0
    while first < len(runs) - 1:
        # Take runs while their correlations fit the cache, but enough to reuse each sample's row.
        last = first + 1
        while last < len(runs) - 1 and (last - first < 8 or runs[last] - runs[first] < 32768):
            last += 1
        for i in range(len(samples)):
            uq, bq = u[samples[i]], b[samples[i]]
            for run in range(first, last):
                e = np.uint64(runs[run])
                k, at = np.uint64(target[e]), np.uint64(i * stride) + e
                uj, bj = uq[source[e]], bq[source[e]]
                for t in range(np.uint64(runs[run + 1]) - e):
                    out[at + t] = _edge_weight(r[e + t], uj, uq[k + t], bj, bq[k + t], inverse)
        first = last


@kernel
def _gather(
    u: np.ndarray,
    b: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    stops: np.ndarray,
    r: np.ndarray,
    samples: np.ndarray,
    out: np.ndarray,
    stride: int,
) -> None:
    inverse = 1.0 / (len(u) - 1)
    factors = np.empty((u.shape[1], 2))
    for i in range(len(samples)):
        uq, bq, row = u[samples[i]], b[samples[i]], out[i * stride :]
        if len(uq) > 8 * len(r):
            for e in range(len(r)):
                j, k = source[e], target[e]
                row[e] = _edge_weight(r[e], uq[j], uq[k], bq[j], bq[k], inverse)
            continue
        # Read in order, the sample's factors reach the cache far faster than by gathers.
        for j in range(len(uq)):
            factors[j, 0], factors[j, 1] = uq[j], bq[j]
        start = np.uint64(0)
        for stop in stops:  # of the edges that share a source
            uj, bj = uq[source[start]], bq[source[start]]
            for e in range(start, stop):
                k = target[e]
                row[e] = _edge_weight(r[e], uj, factors[k, 0], bj, factors[k, 1], inverse)
            start = stop


@kernel
def _repair(
    z: np.ndarray,
    u: np.ndarray,
    extreme: np.ndarray,
    slot: np.ndarray,
    z_without: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    r: np.ndarray,
    order: np.ndarray,
    first: np.ndarray,
    out: np.ndarray,
    stride: int,
) -> None:
    for e in range(len(r)):
        for j, k in ((source[e], target[e]), (target[e], source[e])):
            q = extreme[j]
            if q >= 0 and first[q] < first[q + 1]:
                weight = _extreme_weight(r[e], j, k, len(u), z, u, extreme, slot, z_without)
                for i in range(first[q], first[q + 1]):
                    out[order[i] * stride + e] = weight
