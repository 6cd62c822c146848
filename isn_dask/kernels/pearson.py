"""Weights that mix Pearson's correlation r with the one that counts sample q otherwise.

With z a centred feature of length 1, and a `Formula` that gives each sample its γ and w:

    a = 1/√(1 + γ·z²)        e = (1−w)·r + w·a_j·a_k·(r + γ·z_j·z_k)

Once for each sample q and feature j, that is rearranged so that no digits cancel:

    h = −γ·z²      s = √(1−h)      u = −w·h / (s·(1+s))      b = √|wγ|·z / s

and then every weight is `edge_weight` of r and the two features' u and b. No sum is ever
subtracted from, so offsets cost no digits. Only a sample that holds nearly all of a feature's
variance (s near 0) does: its weights on that feature's edges are recomputed directly.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from isn_dask.kernels import scores
from isn_dask.kernels.jit import kernel, summing_kernel
from isn_dask.kernels.scores import LEAST_REMAINDER

SHORTEST_RUN = 8  # the mean run of consecutive targets from which vector loops beat gathers


class Formula(NamedTuple):
    """What a network method decides, with one number for each sample."""

    kappa: np.ndarray  # the sample counts as the others' sums of squares plus κ·z·zᵀ, for κ ≥ 0
    w: np.ndarray  # the share of the correlation that this gives

    @classmethod
    def lioness(cls, n: int) -> "Formula":
        """e = N·r(all) − (N−1)·r(all but q)."""
        return cls(np.zeros(n), np.full(n, 1.0 - n))

    @property
    def gamma(self) -> np.ndarray:
        """The multiple of the sample's z·zᵀ that is added to r."""
        return self.kappa - len(self.w) / (len(self.w) - 1)

    @property
    def c(self) -> np.ndarray:
        """The share of r itself."""
        return 1 - self.w


class Statistics(NamedTuple):
    """Everything that the weights need from m features of N samples."""

    z: Any  # (m, N)
    u: Any  # (N, m)
    b: Any  # (N, m)
    terms: Any  # (N, 3): −1/w, the sign of wγ, and √κ
    extreme: Any  # (m,) the sample that needs direct care, or -1
    slot: Any  # (m,) where such a feature is in `z_without`
    z_without: Any  # its z with that sample counted as κ says; NaN if it is then constant


_Edges = tuple[np.ndarray, np.ndarray, np.ndarray]  # source, target and r


def edge_weight(r: float, uj: float, uk: float, bj: float, bk: float, inverse: float) -> float:
    """One sample's weight on one edge, on either device. `inverse` is −1/w; one b has the sign."""
    return r * ((1.0 - uj) - (1.0 + uj * inverse) * uk) + bj * bk


def extreme_weight(
    r: float, j: int, k: int, n: int, z: Any, u: Any, terms: Any, extreme: Any, slot: Any, y: Any
) -> float:
    """The weight on (j, k) of feature j's extreme sample, summed directly, on either device."""
    q = extreme[j]
    without = r - r
    if extreme[k] == q:
        for i in range(n):
            without += y[slot[j], i] * y[slot[k], i]
    else:
        for i in range(n):
            without += y[slot[j], i] * z[k, i]
        without += y[slot[j], q] * z[k, q] * (terms[q, 2] - 1.0)
        without *= 1.0 + u[q, k] * terms[q, 0]  # that is 1/s, which gives z the length 1 again
    return r + (r - without) / terms[q, 0]


def z_score(e: Any, shift: Any, gain: Any, a: Any, b: Any) -> Any:
    """The form of both SWEET's and BONOBO's, for numbers or for arrays on a GPU."""
    return gain * (e - shift) / np.sqrt(a * e * e + b)


_z_score = kernel(z_score)
_edge_weight, _extreme_weight = kernel(edge_weight), summing_kernel(extreme_weight)


def prepare(
    values: np.ndarray, formula: Formula | None = None, run: Callable[..., None] | None = None
) -> Statistics:
    """Statistics of the rows of `values`, (m, N) float64, by default for LIONESS.

    `run(function, entries=size)` may share the work among threads.
    """
    m, n = values.shape
    formula = formula or Formula.lioness(n)
    gamma, w = formula.gamma, formula.w
    terms = np.stack([-1 / w, np.sign(w * gamma), np.sqrt(formula.kappa)], axis=1)
    z, u, b = np.empty((m, n)), np.empty((n, m)), np.empty((n, m))
    extreme = np.empty(m, np.int32)

    def fill(part: int, parts: int) -> None:
        end, step = (part + 1) * m // parts, max(256, 2**16 // n)  # z is still in the cache
        for start in range(part * m // parts, end, step):
            stop = min(start + step, end)
            scores.pearson(values[start:stop], z[start:stop])
            _factor(z, gamma, w, u, b, extreme, start, stop)

    run(fill, entries=values.size) if run else fill(0, 1)
    flagged = np.flatnonzero(extreme >= 0)
    slot = np.zeros(m, np.int32)
    slot[flagged] = np.arange(len(flagged))
    z_without = _recounted(values[flagged], extreme[flagged], terms[extreme[flagged], 2])
    return Statistics(z, u, b, terms, extreme, slot, z_without)


def prepare_dot(values: np.ndarray) -> Statistics:
    """For LIONESS of the dot product, e = XᵀX + (N−1)·x_j·x_k: u = 0, and b = √(N−1)·x."""
    b = np.multiply(values.T, np.sqrt(values.shape[1] - 1), order="C")
    extreme, slot = np.empty((2, 0), np.int32)
    return Statistics(values, np.zeros(b.shape), b, np.ones((len(b), 3)), extreme, slot, values[:0])


def _recounted(x: np.ndarray, sample: np.ndarray, root: np.ndarray) -> np.ndarray:
    """Unit rows of x, in which one sample of each counts only `root` times its deviation."""
    is_own = np.arange(x.shape[1]) == sample[:, None]
    y, some = scores.pearson(np.where(is_own, np.nan, x)), np.flatnonzero(root)
    # From one of the other samples, no digit of their spread is lost.
    x, is_own, others = (
        x[some] - x[some, sample[some] - 1, None],
        is_own[some],
        np.nan_to_num(y[some]),
    )
    length, own = (x * others).sum(axis=1), root[some] * (x[is_own] - x.mean(axis=1))
    y[some] = (
        np.where(is_own, own[:, None], others * length[:, None]) / np.hypot(length, own)[:, None]
    )
    return y


def population(statistics: Statistics, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Each pair's measure over all samples."""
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
    if (runs := long_runs(source, target)) is None:
        stops = np.append(np.flatnonzero(source[1:] != source[:-1]) + 1, len(r)).astype(np.uint64)
        ends = source.view(np.uint32), target.view(np.uint32)  # which spare gathers a sign check
        _gather(statistics, (*ends, r), stops, samples, *flat(out))
    else:
        _sweep(statistics, (source, target, r), runs, samples, *flat(out))
    if len(statistics.z_without):
        _repair(statistics, (source, target, r), *rows_of(samples, len(statistics.u)), *flat(out))


def rows_of(samples: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Sample q is at `order[first[q]:first[q + 1]]` of `samples`: nowhere, once or more often."""
    order = np.argsort(samples)
    return order, np.searchsorted(samples[order], np.arange(n + 1))


def z_scores(e: Any, terms: Any, out: Any) -> None:
    """Write `z_score` of each row of weights, with that row of `terms`, on either device."""
    if isinstance(e, np.ndarray):
        _z_scores(e, terms, *flat(out))
    else:
        out[...] = z_score(e, *(terms[:, i : i + 1] for i in range(4)))


def flat(out: np.ndarray) -> tuple[np.ndarray, int]:
    """The memory under `out` and its row stride: numba vectorises only what it knows is dense."""
    stride = out.strides[0] // out.itemsize
    length = (out.shape[0] - 1) * stride + out.shape[1]
    return np.lib.stride_tricks.as_strided(out, (length,), (out.itemsize,)), stride


@summing_kernel
def _dot(x: np.ndarray, y: np.ndarray) -> float:
    total = 0.0
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


@kernel
def _factor(
    z: np.ndarray,
    gamma: np.ndarray,
    w: np.ndarray,
    u: np.ndarray,
    b: np.ndarray,
    extreme: np.ndarray,
    start: int,
    stop: int,
) -> None:
    column = np.empty(256)  # as many features as stay in the cache while rows become columns
    for first in range(start, stop, len(column)):
        found = extreme[first : min(stop, first + len(column))]
        found[:] = -1
        for q in range(len(u)):
            uq, bq = u[q, first:], b[q, first:]
            ratio, gain, root = -gamma[q], -w[q], np.sqrt(abs(w[q] * gamma[q]))
            for i in range(len(found)):
                column[i] = z[first + i, q]
            for i in range(len(found)):
                h = column[i] * column[i] * ratio
                plain = 1.0 - h >= LEAST_REMAINDER
                s = np.sqrt(1.0 - h if plain else 1.0)
                shared = 1.0 / (s * (1.0 + s))
                uq[i] = gain * h * shared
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
    found: Statistics,
    edges: _Edges,
    runs: np.ndarray,
    samples: np.ndarray,
    out: np.ndarray,
    stride: int,
) -> None:
    (u, b, terms), (source, target, r) = found[1:4], edges
    first = 0
    while first < len(runs) - 1:
        # Take runs while their correlations fit the cache, but enough to reuse each sample's row.
        last = first + 1
        while last < len(runs) - 1 and (last - first < 8 or runs[last] - runs[first] < 32768):
            last += 1
        for i in range(len(samples)):
            q = samples[i]
            uq, bq, inverse, sign = u[q], b[q], terms[q, 0], terms[q, 1]
            for run in range(first, last):
                e = np.uint64(runs[run])
                k, at = np.uint64(target[e]), np.uint64(i * stride) + e
                uj, bj = uq[source[e]], sign * bq[source[e]]
                for t in range(np.uint64(runs[run + 1]) - e):
                    out[at + t] = _edge_weight(r[e + t], uj, uq[k + t], bj, bq[k + t], inverse)
        first = last


@kernel
def _gather(
    found: Statistics,
    edges: _Edges,
    stops: np.ndarray,
    samples: np.ndarray,
    out: np.ndarray,
    stride: int,
) -> None:
    (u, b, terms), (source, target, r) = found[1:4], edges
    factors = np.empty((u.shape[1], 2))
    for i in range(len(samples)):
        q, row = samples[i], out[i * stride :]
        uq, bq, inverse, sign = u[q], b[q], terms[q, 0], terms[q, 1]
        if len(uq) > 8 * len(r):
            for e in range(len(r)):
                j, k = source[e], target[e]
                row[e] = _edge_weight(r[e], uq[j], uq[k], sign * bq[j], bq[k], inverse)
            continue
        # Read in order, the sample's factors reach the cache far faster than by gathers.
        for j in range(len(uq)):
            factors[j, 0], factors[j, 1] = uq[j], bq[j]
        start = np.uint64(0)
        for stop in stops:  # of the edges that share a source
            uj, bj = uq[source[start]], sign * bq[source[start]]
            for e in range(start, stop):
                k = target[e]
                row[e] = _edge_weight(r[e], uj, factors[k, 0], bj, factors[k, 1], inverse)
            start = stop


@kernel
def _z_scores(e: np.ndarray, terms: np.ndarray, out: np.ndarray, stride: int) -> None:
    for i in range(len(e)):
        (shift, gain, a, b), row = terms[i], out[i * stride :]
        for t in range(e.shape[1]):
            row[t] = _z_score(e[i, t], shift, gain, a, b)


@kernel
def _repair(
    found: Statistics,
    edges: _Edges,
    order: np.ndarray,
    first: np.ndarray,
    out: np.ndarray,
    stride: int,
) -> None:
    (z, u, _, terms, extreme, slot, z_without), (source, target, r) = found, edges
    for e in range(len(r)):
        for j, k in ((source[e], target[e]), (target[e], source[e])):
            q = extreme[j]
            if q >= 0 and first[q] < first[q + 1]:
                weight = _extreme_weight(r[e], j, k, len(u), z, u, terms, extreme, slot, z_without)
                for i in range(first[q], first[q + 1]):
                    out[order[i] * stride + e] = weight
