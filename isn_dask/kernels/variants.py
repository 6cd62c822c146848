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
ABSOLUTE = {"mean": None, "max": False, "max_abs": True}  # None has the sum compiled on its own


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
        _left_out(
            *self, source, target, samples.view(np.uint64), is_everyone(samples, self.scale), out
        )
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


def pooled(variants: Variants, left: np.ndarray, right: np.ndarray, pool: str) -> np.ndarray:
    """Each block of measures pooled over its defined entries, (edges, columns of `variants`).

    `left` and `right` are (edges, 2): the ranges of features that each block joins.
    """
    out = np.empty((len(left), variants.scale.shape[1]))
    a, b = (np.diff(variants.first[ends])[:, 0] for ends in (left, right))
    large = (pool == "mean") & (a * b > 1024) & (4 * a * b > out.shape[1] * (a + b))
    _pool(*variants, left, right, np.flatnonzero(~large), ABSOLUTE[pool], out)
    for e in np.flatnonzero(large):
        out[e] = _average_by_set(variants, slice(*left[e]), slice(*right[e]))
    return out


def _average_by_set(variants: Variants, left: slice, right: slice) -> np.ndarray:
    """A mean of products is a product of means, so large sets need no block at all."""
    count, n = variants.scale.shape[1], variants.rows.shape[1]
    step = max(
        1, 2**18 // max(n, *(np.ptp(variants.first[[s.start, s.stop]]) for s in (left, right)))
    )
    out = np.empty(count)
    for start in range(0, count, step):
        columns = slice(start, start + step)
        (x, own_x, mean_x), (y, own_y, mean_y) = (
            _mean_scores(variants, features, columns) for features in (left, right)
        )
        out[columns] = np.einsum("qi,qi->q", x, y) - own_x * own_y + mean_x * mean_y
    return out


def _mean_scores(variants: Variants, features: slice, columns: slice) -> tuple[Any, Any, Any]:
    first = variants.first[features.start : features.stop + 1]
    scale = variants.scale[features, columns]
    defined = ~np.isnan(scale)
    share = 1 / np.where(defined.any(axis=0), defined.sum(axis=0), np.nan)
    weight = np.zeros((first[-1] - first[0], len(share)))
    chosen = (first[:-1, None] - first[0]) + variants.choice[features, columns]
    np.put_along_axis(weight, chosen, np.where(defined, scale, 0) * share, axis=0)
    own, mean = (part[features, columns].sum(axis=0) for part in (variants.own, variants.mean))
    scores = weight.T @ variants.rows[first[0] : first[-1]]
    return scores, own * share, mean * share if len(variants.mean) else 0


@summing_kernel
def _products(rows: np.ndarray, a: int, a_end: int, b: int, b_end: int, out: np.ndarray) -> None:
    """out[i, j] = rows[a + i]·rows[b + j]. Sixteen sums at a time stay in registers."""
    n = rows.shape[1]
    for i in range(0, a_end - a, 4):
        for j in range(0, b_end - b, 4):
            for t in range(16):
                out[i + t // 4, j + t % 4] = 0.0
            p, r = np.uint32(a + i), np.uint32(b + j)
            for start in range(0, n, SUM_LENGTH):
                s00 = s01 = s02 = s03 = s10 = s11 = s12 = s13 = 0.0
                s20 = s21 = s22 = s23 = s30 = s31 = s32 = s33 = 0.0
                for q in range(np.uint64(start), np.uint64(min(start + SUM_LENGTH, n))):
                    x0, x1, x2, x3 = rows[p, q], rows[p + 1, q], rows[p + 2, q], rows[p + 3, q]
                    y0, y1, y2, y3 = rows[r, q], rows[r + 1, q], rows[r + 2, q], rows[r + 3, q]
                    s00, s01, s02, s03 = s00 + x0 * y0, s01 + x0 * y1, s02 + x0 * y2, s03 + x0 * y3
                    s10, s11, s12, s13 = s10 + x1 * y0, s11 + x1 * y1, s12 + x1 * y2, s13 + x1 * y3
                    s20, s21, s22, s23 = s20 + x2 * y0, s21 + x2 * y1, s22 + x2 * y2, s23 + x2 * y3
                    s30, s31, s32, s33 = s30 + x3 * y0, s31 + x3 * y1, s32 + x3 * y2, s33 + x3 * y3
                upper = s00, s01, s02, s03, s10, s11, s12, s13
                sums = (*upper, s20, s21, s22, s23, s30, s31, s32, s33)
                for t in range(16):
                    out[i + t // 4, j + t % 4] += sums[t]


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
    rows: np.ndarray,
    first: np.ndarray,
    choice: np.ndarray,
    scale: np.ndarray,
    own: np.ndarray,
    mean: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    samples: np.ndarray,
    everyone: bool,
    out: np.ndarray,
) -> None:
    products = np.empty((MOST_VARIANTS, MOST_VARIANTS))
    for e in range(len(source)):
        j, k = np.uint32(source[e]), np.uint32(target[e])
        a, a_end, b, b_end = first[j], first[j + 1], first[k], first[k + 1]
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
            row[q] = (only if single else row[q]) * scale[j, q] * scale[k, q] - own[j, q] * own[
                k, q
            ]
        for q in range(len(row) if len(mean) else 0):
            row[q] += mean[j, q] * mean[k, q]


@kernel
def _fold(pooled: float, value: float, absolute: bool | None) -> float:
    """Take one more value into a sum or a maximum, unless it is NaN."""
    if absolute is None:
        return pooled + value if value == value else pooled
    value = abs(value) if absolute else value
    return value if value > pooled else pooled


@kernel
def fold_rows(
    values: np.ndarray,
    edge: np.ndarray,
    absolute: bool | None,
    out: np.ndarray,
    defined: np.ndarray,
) -> None:
    """Pool row i of `values` into row `edge[i]` of `out`, and count what is not NaN."""
    for i in range(len(values)):
        e = edge[i]
        for q in range(values.shape[1]):
            out[e, q] = _fold(out[e, q], values[i, q], absolute)
            defined[e, q] += values[i, q] == values[i, q]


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
    absolute: bool | None,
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
def _pool(
    rows: np.ndarray,
    first: np.ndarray,
    choice: np.ndarray,
    scale: np.ndarray,
    own: np.ndarray,
    mean: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    edges: np.ndarray,
    absolute: bool | None,
    out: np.ndarray,
) -> None:
    n = out.shape[1]
    g = np.zeros((TILE * MOST_VARIANTS + 2, TILE * MOST_VARIANTS + 8))
    single, defined = np.empty(TILE + 4, np.uint32), np.empty((2, n))
    for e in edges:
        pooled = out[e]
        for q in range(n):
            pooled[q], defined[0, q], defined[1, q] = 0.0 if absolute is None else -np.inf, 0.0, 0.0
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
        for side, ends in enumerate((left, right)):
            for j in range(np.uint32(ends[e, 0]), np.uint32(ends[e, 1])):
                for q in range(n):
                    defined[side, q] += 1.0 if scale[j, q] == scale[j, q] else 0.0
        for q in range(n):
            pairs = defined[0, q] * defined[1, q]
            pooled[q] = pooled[q] / (pairs if absolute is None else 1.0) if pairs else np.nan
