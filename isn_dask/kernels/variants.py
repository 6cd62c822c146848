"""Leave-one-out measures from a few variants of each feature's scores.

Every built-in measure is a product of two rows of scores. Leaving one sample out often changes a
feature's scores in one of only a few ways: one for Pearson and the dot product, one for each
(median, MAD) for bicor, one for each level for the ranks of a genotype. With G the products of
those variants, and v the variant that leaving out q selects:

    m(all but q) = G[v_j, v_k]·scale_j·scale_k − own_j·own_k + mean_j·mean_k

`own` takes q's term out of the product, and `mean` puts back what centring took from scores that
should not be centred. So no pair of features needs a loop over samples inside a loop over samples.
"""

from typing import Any, NamedTuple

import numpy as np

from isn_dask.kernels.jit import kernel, summing_kernel

MOST_VARIANTS = 8
SPARE_ROWS = 3  # products are taken four rows at a time
SUM_LENGTH = 2048  # longer sums go in parts, or tied values would all round the same way
TILE = 32  # features of a set whose products are held at once


class Variants(NamedTuple):
    """Of m features and N samples. Two features pair only if their gaps are the same."""

    rows: Any  # (V + SPARE_ROWS, N), 0 at gaps
    first: Any  # (m + 1,) where each feature's rows start
    choice: Any  # (m, N) uint8, which of its rows holds without each sample
    scale: Any  # (m, N), NaN where the measure is undefined
    own: Any  # (m, N)
    mean: Any  # (m, N), or (0, 0) if all are 0

    def left_out(self, source: np.ndarray, target: np.ndarray, samples: np.ndarray) -> np.ndarray:
        """The measure of each pair without each of `samples`, (pairs, samples)."""
        out = np.empty((len(source), len(samples)))
        everyone = is_everyone(samples, self.scale)
        _left_out(self, source, target, samples.view(np.uint64), everyone, out)
        return out

    def part(self, features: np.ndarray, samples: np.ndarray) -> "Variants":
        """The same rows, with only `samples` to leave out. It is filled in only for `features`."""
        parts = []
        for array in self[2:]:
            parts.append(np.empty((len(array), len(samples)), array.dtype))
            if len(array):
                parts[-1][features] = array[features[:, None], samples]
        return Variants(self.rows, self.first, *parts)


def is_everyone(samples: np.ndarray, rows: np.ndarray) -> bool:
    """Whether `samples` are the columns of `rows`, in order, so that loops need no gather."""
    return len(samples) == rows.shape[1] and bool((samples[1:] > samples[:-1]).all())


def plain(scores: np.ndarray) -> Variants:
    """Variants whose one column is the measure on all samples. Rows of NaN are undefined."""
    m, n = scores.shape
    defined = ~np.isnan(scores[:, :1])
    rows = np.zeros((m + SPARE_ROWS, n))
    np.copyto(rows[:m], scores, where=defined)
    zeros = np.zeros((m, 1))
    scale = np.where(defined, 1.0, np.nan)
    return Variants(rows, np.arange(m + 1), zeros.astype(np.uint8), scale, zeros, np.empty((0, 0)))


def largest(variants: Variants, left: np.ndarray, right: np.ndarray, absolute: bool) -> np.ndarray:
    """The largest defined measure of each block, (edges, columns of `variants`).

    `left` and `right` are (edges, 2): the ranges of features that each block joins.
    """
    out = np.empty((len(left), variants.scale.shape[1]))
    _largest(variants, left, right, absolute, out)
    return out


class Means(NamedTuple):
    """Of S sets. A mean of products is a product of means, so with w the variants' weights

    mean(all but q) = Σ w[u, q]·G[u, v]·w[v, q] − own_i·own_j + mean_i·mean_j
    """

    rows: Any  # as in `Variants`
    first: Any  # (S + 1,) where each set's rows start
    weight: Any  # (V + SPARE_ROWS, N) a variant's scale where it holds, over the defined features
    own: Any  # (S, N) averaged over those; NaN if there is none
    mean: Any  # (S, N)

    @classmethod
    def of(cls, variants: Variants, bounds: np.ndarray) -> "Means":
        """Set i is the features `bounds[i]:bounds[i + 1]`."""
        own, mean = np.zeros((2, len(bounds) - 1, variants.rows.shape[1]))
        weight = np.zeros(variants.rows.shape)
        means = cls(variants.rows, variants.first[bounds], weight, own, mean)
        _weigh(variants, bounds, means)
        return means

    def part(self, variants: np.ndarray, samples: np.ndarray) -> "Means":
        """The same rows, with only `samples` to leave out. It is filled in only for `variants`."""
        weight = np.zeros((len(self.weight), len(samples)))
        weight[variants] = self.weight[variants[:, None], samples]
        own, mean = self.own.take(samples, axis=1), self.mean.take(samples, axis=1)
        return Means(self.rows, self.first, weight, own, mean)

    def left_out(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """The mean of each block, (edges, columns of `weight`)."""
        width, n = self.weight.shape[1], self.rows.shape[1]
        out = np.empty((len(source), width))
        a, b = (self.first[ends + 1] - self.first[ends] for ends in (source, target))
        large = (a * b > 1024) & (2 * a * b * (n + width) > n * width * (a + b))
        _average(self, source, target, ~large, out)
        for e in np.flatnonzero(large):  # for these, each sample's mean scores are less work
            sets = [slice(*self.first[i : i + 2]) for i in (source[e], target[e])]
            step = max(1, 2**18 // n)
            for columns in (slice(start, start + step) for start in range(0, width, step)):
                x, y = (self.weight[rows, columns].T @ self.rows[rows] for rows in sets)
                out[e, columns] += np.einsum("qi,qi->q", x, y)
        return out


@summing_kernel
def _products(rows: np.ndarray, a: int, a_end: int, b: int, b_end: int, out: np.ndarray) -> None:
    """out[i, j] = rows[a + i]·rows[b + j]. Eight sums at a time stay in registers."""
    n = rows.shape[1]
    for i in range(0, a_end - a, 4):
        for j in range(0, b_end - b, 2):
            for t in range(8):
                out[i + t // 2, j + t % 2] = 0.0
            p, r = np.uint32(a + i), np.uint32(b + j)
            for start in range(0, n, SUM_LENGTH):
                s00 = s01 = s10 = s11 = s20 = s21 = s30 = s31 = 0.0
                for q in range(np.uint64(start), np.uint64(min(start + SUM_LENGTH, n))):
                    x0, x1, x2, x3 = rows[p, q], rows[p + 1, q], rows[p + 2, q], rows[p + 3, q]
                    y0, y1 = rows[r, q], rows[r + 1, q]
                    s00, s01, s10, s11 = s00 + x0 * y0, s01 + x0 * y1, s10 + x1 * y0, s11 + x1 * y1
                    s20, s21, s30, s31 = s20 + x2 * y0, s21 + x2 * y1, s30 + x3 * y0, s31 + x3 * y1
                sums = s00, s01, s10, s11, s20, s21, s30, s31
                for t in range(8):
                    out[i + t // 2, j + t % 2] += sums[t]


@summing_kernel
def _product(rows: np.ndarray, a: int, b: int) -> float:
    total, n = 0.0, rows.shape[1]
    for start in range(0, n, SUM_LENGTH):
        part = 0.0
        for q in range(np.uint64(start), np.uint64(min(start + SUM_LENGTH, n))):
            part += rows[a, q] * rows[b, q]
        total += part
    return total


@kernel
def _left_out(
    variants: Variants,
    source: np.ndarray,
    target: np.ndarray,
    samples: np.ndarray,
    everyone: bool,
    out: np.ndarray,
) -> None:
    rows, first, choice, scale, own, mean = variants
    products = np.empty((MOST_VARIANTS, MOST_VARIANTS))
    for e in range(len(source)):
        j, k = np.uint32(source[e]), np.uint32(target[e])
        a, b = first[j], first[k]
        a_end, b_end = min(first[j + 1], a + MOST_VARIANTS), min(first[k + 1], b + MOST_VARIANTS)
        single = a_end - a == b_end - b == 1
        if single:
            products[0, 0] = _product(rows, a, b)
        elif len(samples) <= 4:
            for q in samples:
                v, w = choice[j, q], choice[k, q]
                products[v, w] = _product(rows, a + v, b + w)
        else:
            _products(rows, a, a_end, b, b_end, products)
        if not everyone:
            for i in range(len(samples)):
                q = samples[i]
                value = products[choice[j, q], choice[k, q]] * scale[j, q] * scale[k, q]
                value -= own[j, q] * own[k, q]
                out[e, i] = value + mean[j, q] * mean[k, q] if len(mean) else value
            continue
        row, only = out[e], products[0, 0]
        for q in range(0 if single else len(row)):
            row[q] = products[choice[j, q], choice[k, q]]
        for q in range(len(row)):
            product = only if single else row[q]
            row[q] = product * scale[j, q] * scale[k, q] - own[j, q] * own[k, q]
        for q in range(len(row) if len(mean) else 0):
            row[q] += mean[j, q] * mean[k, q]


@kernel
def _weigh(variants: Variants, bounds: np.ndarray, means: Means) -> None:
    (_, first, choice, scale, own, mean), (_, _, weight, set_own, set_mean) = variants, means
    n = scale.shape[1]
    for i in range(len(bounds) - 1):
        share = np.zeros(n)
        for j in range(np.uint32(bounds[i]), np.uint32(bounds[i + 1])):
            for q in range(n):
                share[q] += 1.0 if scale[j, q] == scale[j, q] else 0.0
        for q in range(n):
            share[q] = 1.0 / share[q]  # if that is infinite, 0·∞ makes the set undefined
        for j in range(np.uint32(bounds[i]), np.uint32(bounds[i + 1])):
            for q in range(n):
                defined = scale[j, q] == scale[j, q]
                weight[first[j] + choice[j, q], q] = scale[j, q] * share[q] if defined else 0.0
                set_own[i, q] += own[j, q] * share[q]
                set_mean[i, q] += mean[j, q] * share[q] if len(mean) else 0.0


@kernel
def _average(
    means: Means, source: np.ndarray, target: np.ndarray, with_block: np.ndarray, out: np.ndarray
) -> None:
    rows, first, weight, own, mean = means
    g = np.zeros((TILE + 4, TILE + 4))
    for e in range(len(out)):
        i, j, total = np.uint32(source[e]), np.uint32(target[e]), out[e]
        for q in range(len(total)):
            total[q] = mean[i, q] * mean[j, q] - own[i, q] * own[j, q]
        for top in range(first[i], first[i + 1] * with_block[e], TILE):
            for side in range(first[j], first[j + 1], TILE):
                height, width = min(TILE, first[i + 1] - top), min(TILE, first[j + 1] - side)
                _products(rows, top, top + height, side, side + width, g)
                for t in range(TILE + 4):  # what lies beyond the block must add nothing
                    g[t, width] = g[height, t] = g[height + 1, t] = g[height + 2, t] = 0.0
                for u in range(0, height, 4):
                    for v in range(0, width, 2):
                        g00, g10, g20, g30 = g[u, v], g[u + 1, v], g[u + 2, v], g[u + 3, v]
                        g01, g11 = g[u, v + 1], g[u + 1, v + 1]
                        g21, g31 = g[u + 2, v + 1], g[u + 3, v + 1]
                        p, r = np.uint32(top + u), np.uint32(side + v)
                        for q in range(len(total)):
                            x0, x1 = weight[p, q], weight[p + 1, q]
                            x2, x3 = weight[p + 2, q], weight[p + 3, q]
                            y0 = g00 * x0 + g10 * x1 + g20 * x2 + g30 * x3
                            y1 = g01 * x0 + g11 * x1 + g21 * x2 + g31 * x3
                            total[q] = total[q] + y0 * weight[r, q] + y1 * weight[r + 1, q]


@kernel
def _fold(pooled: float, value: float, absolute: bool) -> float:
    """Take one more value into a maximum, unless it is NaN."""
    value = abs(value) if absolute else value
    return value if value > pooled else pooled


@kernel
def fold_rows(
    values: np.ndarray,
    edge: np.ndarray,
    summed: bool,
    absolute: bool,
    out: np.ndarray,
    defined: np.ndarray,
) -> None:
    """Take row i of `values` into the sum or maximum `out[edge[i]]`, and count what is not NaN."""
    for i in range(len(values)):
        e = edge[i]
        for q in range(values.shape[1]):
            pooled, value = out[e, q], values[i, q]
            total = pooled + (value if value == value else 0.0)
            out[e, q] = total if summed else _fold(pooled, value, absolute)
            defined[e, q] += value == value


@kernel
def _among_three(choice: int, first: float, second: float, third: float) -> float:
    """A look-up that vectorises."""
    return first if choice == 0 else second if choice == 1 else third


@kernel
def _fold_four(
    g: np.ndarray,
    first: np.ndarray,
    scale: np.ndarray,
    own: np.ndarray,
    top: int,
    bottom: int,
    side: int,
    single: np.ndarray,
    i: int,
    absolute: bool,
    pooled: np.ndarray,
) -> None:
    """Four features of one variant against all such in `top:bottom`. The four stay in the cache."""
    k0, k1, k2, k3 = single[i], single[i + 1], single[i + 2], single[i + 3]
    for start in range(0, len(pooled), 256):
        for j in range(np.uint32(top), np.uint32(bottom)):
            if first[j + 1] - first[j] > 1:
                continue
            a = first[j] - first[top]
            g0, g1 = g[a, first[k0] - first[side]], g[a, first[k1] - first[side]]
            g2, g3 = g[a, first[k2] - first[side]], g[a, first[k3] - first[side]]
            for q in range(np.uint64(start), np.uint64(min(start + 256, len(pooled)))):
                s, o = scale[j, q], own[j, q]
                value = _fold(pooled[q], g0 * s * scale[k0, q] - o * own[k0, q], absolute)
                value = _fold(value, g1 * s * scale[k1, q] - o * own[k1, q], absolute)
                value = _fold(value, g2 * s * scale[k2, q] - o * own[k2, q], absolute)
                pooled[q] = _fold(value, g3 * s * scale[k3, q] - o * own[k3, q], absolute)


@kernel
def _largest(
    variants: Variants, left: np.ndarray, right: np.ndarray, absolute: bool, out: np.ndarray
) -> None:
    rows, first, choice, scale, own, mean = variants
    n = out.shape[1]
    g = np.zeros((TILE * MOST_VARIANTS + 2, TILE * MOST_VARIANTS + 8))
    single = np.empty(TILE + 4, np.uint32)
    for e in range(len(out)):
        pooled = out[e]
        for q in range(n):
            pooled[q] = -np.inf
        for top in range(left[e, 0], left[e, 1], TILE):
            for side in range(right[e, 0], right[e, 1], TILE):
                bottom, end = min(top + TILE, left[e, 1]), min(side + TILE, right[e, 1])
                _products(rows, first[top], first[bottom], first[side], first[end], g)
                count = 0
                for k in range(side, end):
                    single[count] = k
                    count += first[k + 1] - first[k] == 1 > len(mean)
                done = count // 4 * 4
                for i in range(0, done, 4):
                    _fold_four(g, first, scale, own, top, bottom, side, single, i, absolute, pooled)
                for j in range(np.uint32(top), np.uint32(bottom)):
                    a, height = np.uint32(first[j] - first[top]), first[j + 1] - first[j]
                    for k in range(np.uint32(side), np.uint32(end)):
                        b, width = np.uint32(first[k] - first[side]), first[k + 1] - first[k]
                        if done and height == width == 1 and k <= single[done - 1]:
                            continue
                        if max(height, width) > 3 or len(mean):
                            for q in range(n):
                                value = g[a + choice[j, q], b + choice[k, q]]
                                value = value * scale[j, q] * scale[k, q] - own[j, q] * own[k, q]
                                value = value + mean[j, q] * mean[k, q] if len(mean) else value
                                pooled[q] = _fold(pooled[q], value, absolute)
                            continue
                        g00, g01, g02 = g[a, b], g[a, b + 1], g[a, b + 2]
                        g10, g11, g12 = g[a + 1, b], g[a + 1, b + 1], g[a + 1, b + 2]
                        g20, g21, g22 = g[a + 2, b], g[a + 2, b + 1], g[a + 2, b + 2]
                        for q in range(n):
                            v, w = choice[j, q], choice[k, q]
                            g0, g1 = _among_three(w, g00, g01, g02), _among_three(w, g10, g11, g12)
                            value = _among_three(v, g0, g1, _among_three(w, g20, g21, g22))
                            value = value * scale[j, q] * scale[k, q] - own[j, q] * own[k, q]
                            pooled[q] = _fold(pooled[q], value, absolute)
        for q in range(n):
            pooled[q] = pooled[q] if pooled[q] > -np.inf else np.nan
