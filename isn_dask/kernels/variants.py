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
        _left_out(*self, source, target, samples.view(np.uint64), out)
        return out

    def part(self, features: np.ndarray, samples: np.ndarray) -> "Variants":
        """The same rows, with only `samples` to leave out. It is filled in only for `features`."""
        parts = []
        for array in self[2:]:
            parts.append(np.empty((len(array), len(samples)), array.dtype))
            if len(array):
                parts[-1][features] = array[features[:, None], samples]
        return Variants(self.rows, self.first, *parts)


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
    if pool != "mean":
        _largest(*variants, left, right, pool == "max_abs", out)
        return out
    a, b = (np.diff(variants.first[ends])[:, 0] for ends in (left, right))
    large = (a * b > 1024) & (4 * a * b > out.shape[1] * (a + b))
    _average(*variants, left, right, np.flatnonzero(~large), out)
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
    for i in range(0, a_end - a, 4):
        for j in range(0, b_end - b, 4):
            s00 = s01 = s02 = s03 = s10 = s11 = s12 = s13 = 0.0
            s20 = s21 = s22 = s23 = s30 = s31 = s32 = s33 = 0.0
            p, r = np.uint32(a + i), np.uint32(b + j)
            for q in range(rows.shape[1]):
                x0, x1, x2, x3 = rows[p, q], rows[p + 1, q], rows[p + 2, q], rows[p + 3, q]
                y0, y1, y2, y3 = rows[r, q], rows[r + 1, q], rows[r + 2, q], rows[r + 3, q]
                s00, s01, s02, s03 = s00 + x0 * y0, s01 + x0 * y1, s02 + x0 * y2, s03 + x0 * y3
                s10, s11, s12, s13 = s10 + x1 * y0, s11 + x1 * y1, s12 + x1 * y2, s13 + x1 * y3
                s20, s21, s22, s23 = s20 + x2 * y0, s21 + x2 * y1, s22 + x2 * y2, s23 + x2 * y3
                s30, s31, s32, s33 = s30 + x3 * y0, s31 + x3 * y1, s32 + x3 * y2, s33 + x3 * y3
            out[i, j], out[i, j + 1], out[i, j + 2], out[i, j + 3] = s00, s01, s02, s03
            at = i + 1
            out[at, j], out[at, j + 1], out[at, j + 2], out[at, j + 3] = s10, s11, s12, s13
            at = i + 2
            out[at, j], out[at, j + 1], out[at, j + 2], out[at, j + 3] = s20, s21, s22, s23
            at = i + 3
            out[at, j], out[at, j + 1], out[at, j + 2], out[at, j + 3] = s30, s31, s32, s33


@summing_kernel
def _product(rows: np.ndarray, a: int, b: int) -> float:
    total = 0.0
    for q in range(rows.shape[1]):
        total += rows[a, q] * rows[b, q]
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
    out: np.ndarray,
) -> None:
    products = np.empty((MOST_VARIANTS, MOST_VARIANTS))
    for e in range(len(source)):
        j, k = np.uint32(source[e]), np.uint32(target[e])
        a, a_end, b, b_end = first[j], first[j + 1], first[k], first[k + 1]
        if a_end - a == b_end - b == 1:
            products[0, 0] = _product(rows, a, b)
        elif len(samples) <= 4:
            for q in samples:
                v, w = choice[j, q], choice[k, q]
                products[v, w] = _product(rows, a + v, b + w)
        else:
            _products(rows, a, a_end, b, b_end, products)
        for i in range(len(samples)):
            q = samples[i]
            value = products[choice[j, q], choice[k, q]] * scale[j, q] * scale[k, q]
            value -= own[j, q] * own[k, q]
            out[e, i] = value + mean[j, q] * mean[k, q] if len(mean) else value


@kernel
def _largest(
    rows: np.ndarray,
    first: np.ndarray,
    choice: np.ndarray,
    scale: np.ndarray,
    own: np.ndarray,
    mean: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    absolute: bool,
    out: np.ndarray,
) -> None:
    n = out.shape[1]
    products, best = np.empty((TILE * MOST_VARIANTS, TILE * MOST_VARIANTS + 8)), np.empty(n)
    for e in range(len(out)):
        best[:] = -np.inf
        for top in range(left[e, 0], left[e, 1], TILE):
            for side in range(right[e, 0], right[e, 1], TILE):
                bottom, end = min(top + TILE, left[e, 1]), min(side + TILE, right[e, 1])
                _products(rows, first[top], first[bottom], first[side], first[end], products)
                for j in range(np.uint32(top), np.uint32(bottom)):
                    for k in range(np.uint32(side), np.uint32(end)):
                        a, b = np.uint32(first[j] - first[top]), np.uint32(first[k] - first[side])
                        if first[j + 1] - first[j] == first[k + 1] - first[k] == 1 > len(mean):
                            product = products[a, b]
                            for q in range(n):
                                value = product * scale[j, q] * scale[k, q] - own[j, q] * own[k, q]
                                value = abs(value) if absolute else value
                                best[q] = value if value > best[q] else best[q]  # skips NaN
                            continue
                        for q in range(n):
                            value = products[a + choice[j, q], b + choice[k, q]]
                            value = value * scale[j, q] * scale[k, q] - own[j, q] * own[k, q]
                            value = value + mean[j, q] * mean[k, q] if len(mean) else value
                            value = abs(value) if absolute else value
                            best[q] = value if value > best[q] else best[q]
        for q in range(n):
            out[e, q] = best[q] if best[q] > -np.inf else np.nan


@kernel
def _average(
    rows: np.ndarray,
    first: np.ndarray,
    choice: np.ndarray,
    scale: np.ndarray,
    own: np.ndarray,
    mean: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    edges: np.ndarray,
    out: np.ndarray,
) -> None:
    n = out.shape[1]
    products = np.empty((TILE * MOST_VARIANTS, TILE * MOST_VARIANTS + 8))
    total, x, y = np.empty(n), np.empty((3, n)), np.empty((3, n))
    for e in edges:
        total[:] = 0
        for top in range(left[e, 0], left[e, 1], TILE):
            for side in range(right[e, 0], right[e, 1], TILE):
                bottom, end = min(top + TILE, left[e, 1]), min(side + TILE, right[e, 1])
                _products(rows, first[top], first[bottom], first[side], first[end], products)
                for j in range(np.uint32(top), np.uint32(bottom)):
                    for k in range(np.uint32(side), np.uint32(end)):
                        a, b = np.uint32(first[j] - first[top]), np.uint32(first[k] - first[side])
                        if first[j + 1] - first[j] == first[k + 1] - first[k] == 1:
                            product = products[a, b]
                            for q in range(n):
                                value = product * scale[j, q] * scale[k, q]
                                total[q] += value if value == value else 0.0
                            continue
                        for q in range(n):
                            value = products[a + choice[j, q], b + choice[k, q]]
                            value *= scale[j, q] * scale[k, q]
                            total[q] += value if value == value else 0.0
        _set_sums(scale, own, mean, left[e, 0], left[e, 1], x)
        _set_sums(scale, own, mean, right[e, 0], right[e, 1], y)
        for q in range(n):
            out[e, q] = (total[q] - x[1, q] * y[1, q] + x[2, q] * y[2, q]) / (x[0, q] * y[0, q])


@kernel
def _set_sums(
    scale: np.ndarray, own: np.ndarray, mean: np.ndarray, start: int, stop: int, out: np.ndarray
) -> None:
    """The number of defined features and their sums of `own` and `mean`, which are 0 for others."""
    out[:] = 0
    for j in range(np.uint32(start), np.uint32(stop)):
        for q in range(out.shape[1]):
            out[0, q] += 1.0 if scale[j, q] == scale[j, q] else 0.0
            out[1, q] += own[j, q]
            out[2, q] += mean[j, q] if len(mean) else 0.0
