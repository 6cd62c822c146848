"""Missing values: Pearson's correlation on the samples that a pair shares, and filling gaps."""

from typing import Any

import numpy as np

from isn_dask.kernels.jit import kernel, summing_kernel
from isn_dask.kernels.scores import LEAST_REMAINDER
from isn_dask.kernels.variants import is_everyone


@kernel
def pearson_whole(z: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Each pair's correlation, or infinity if it needs the raw values to be accurate.

    `z` holds rows of length 1 that are centred on their own observed values, with NaN at gaps.
    """
    out = np.empty(len(source))
    for e in range(len(out)):
        out[e] = _moments(z, np.uint32(source[e]), np.uint32(target[e]))[5]
    return out


def pearson_left_out(
    z: np.ndarray, source: np.ndarray, target: np.ndarray, samples: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The correlations without each of `samples`, and which pairs need the raw values instead."""
    out, unsafe = np.empty((len(source), len(samples))), np.empty(len(source), bool)
    ends = source.view(np.uint32), target.view(np.uint32)
    _left_out(z, ends, samples.view(np.uint64), is_everyone(samples, z), out, unsafe)
    return out, unsafe


def shared_rows(values: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The rows of the sources and then of the targets, each with the gaps of both."""
    out = np.empty((2, len(source), values.shape[1]))
    _share(values, source, target, out[0], out[1])
    return out.reshape(-1, values.shape[1])


def typical(values: np.ndarray, rule: str) -> np.ndarray:
    """The mean, median or mode of each row's observed values. The lowest of tied modes wins."""
    if rule == "mean":
        return np.nanmean(values, axis=1)
    ordered, count = np.sort(values), np.count_nonzero(values == values, axis=1)
    if rule == "mode":
        return _modes(ordered, count)
    rows = np.arange(len(values))
    return ordered[rows, (count - 1) // 2] / 2 + ordered[rows, count // 2] / 2


@kernel
def keep_whole(shared: np.ndarray, whole: np.ndarray, without: np.ndarray) -> None:
    """Leaving out a sample that a pair does not share leaves its measure as it is."""
    for e in range(len(whole)):
        same = whole[e]
        for q in range(without.shape[1]):
            value = without[e, q]
            without[e, q] = value if shared[e, q] else same


@kernel
def _share(
    values: np.ndarray, source: np.ndarray, target: np.ndarray, left: np.ndarray, right: np.ndarray
) -> None:
    for e in range(len(source)):
        x, y = values[source[e]], values[target[e]]
        for q in range(len(x)):
            left[e, q], right[e, q] = x[q] + 0.0 * y[q], y[q] + 0.0 * x[q]


@kernel
def _modes(ordered: np.ndarray, count: np.ndarray) -> np.ndarray:
    out = np.full(len(ordered), np.nan)
    for j in range(len(ordered)):
        start, longest = 0, 0
        for i in range(1, count[j] + 1):
            if i == count[j] or ordered[j, i] != ordered[j, i - 1]:
                if i - start > longest:
                    out[j], longest = ordered[j, start], i - start
                start = i
    return out


@summing_kernel
def _moments(z: np.ndarray, j: int, k: int) -> tuple[float, float, float, float, float, float]:
    """The shared count, both means, one over both lengths, and r, which is infinite if unsafe."""
    n = sx = sy = sxx = syy = sxy = 0.0
    for q in range(z.shape[1]):
        shared = (z[j, q] == z[j, q]) & (z[k, q] == z[k, q])
        x, y = z[j, q] if shared else 0.0, z[k, q] if shared else 0.0
        n, sx, sy = n + (1.0 if shared else 0.0), sx + x, sy + y
        sxx, syy, sxy = sxx + x * x, syy + y * y, sxy + x * y
    mx, my = sx / n, sy / n
    vx, vy = sxx - sx * mx, syy - sy * my
    ix, iy = 1.0 / np.sqrt(vx), 1.0 / np.sqrt(vy)
    # The rounding of z is relative to the whole row, so the shared part must be a fair share of it.
    safe = (4 * vx > sxx) & (4 * vy > syy) & (min(vx, vy) * z.shape[1] > 0.01 * n)
    return n, mx, my, ix, iy, (sxy - sx * my) * ix * iy if safe else np.inf


@kernel
def pearson_runs(
    layouts: Any, edges: Any, samples: np.ndarray, out: np.ndarray, stride: int
) -> np.ndarray:
    """Write the LIONESS weights of `pearson.long_runs`; return the pairs that need raw values.

    `by_sample` is z transposed, `reach` each row's largest size, and `least` the fewest shared
    samples. Products of masked rows would give the sums no sooner than `_moments` does.
    """
    (z, by_sample, reach, least), (source, target, runs) = layouts, edges
    unsafe, terms = np.empty(len(source), np.bool_), np.empty((6, 512))  # these stay in the cache
    n, mx, my, ix, iy, r = terms[0], terms[1], terms[2], terms[3], terms[4], terms[5]
    for run in range(len(runs) - 1):
        for e in range(runs[run], runs[run + 1], len(r)):
            j, k, width = source[e], target[e], min(len(r), runs[run + 1] - e)
            for t in range(width):
                n[t], mx[t], my[t], ix[t], iy[t], r[t] = _moments(z, j, k + t)
                root = np.sqrt(n[t] / (n[t] - 1))
                ix[t], iy[t] = ix[t] * root, iy[t] * root
                a, b = (reach[j] + abs(mx[t])) * ix[t], (reach[k + t] + abs(my[t])) * iy[t]
                unsafe[e + t] = _without(a, b, 0.0)[1] or n[t] < least or not np.isfinite(r[t])
            for i, q in enumerate(samples):
                x, y, row = by_sample[q, j], by_sample[q, k:], out[i * stride + e :]
                for t in range(width if x == x else 0):
                    without = _without((x - mx[t]) * ix[t], (y[t] - my[t]) * iy[t], r[t])[0]
                    row[t] = r[t] + (n[t] - 1.0) * (r[t] - without)
                for t in range(0 if x == x else width):
                    row[t] = np.nan
    return np.flatnonzero(unsafe)


@kernel
def _without(a: float, b: float, r: float) -> tuple[float, bool]:
    rest_a, rest_b = 1.0 - a * a, 1.0 - b * b
    extreme = (rest_a < LEAST_REMAINDER) | (rest_b < LEAST_REMAINDER)
    return (r - a * b) / np.sqrt(rest_a * rest_b), extreme & (a == a) & (b == b)


@kernel
def _left_out(
    z: np.ndarray,
    ends: Any,
    samples: np.ndarray,
    everyone: bool,
    out: np.ndarray,
    unsafe: np.ndarray,
) -> None:
    for e in range(len(out)):
        j, k = ends[0][e], ends[1][e]
        n, mx, my, ix, iy, r = _moments(z, j, k)
        root, flagged = np.sqrt(n / (n - 1)), r == np.inf
        ix, iy = ix * root, iy * root
        if everyone:
            for q in range(len(samples)):
                out[e, q], extreme = _without((z[j, q] - mx) * ix, (z[k, q] - my) * iy, r)
                flagged |= extreme
        else:
            for i in range(len(samples)):
                x, y = z[j, samples[i]], z[k, samples[i]]
                out[e, i], extreme = _without((x - mx) * ix, (y - my) * iy, r)
                flagged |= extreme
        unsafe[e] = flagged
