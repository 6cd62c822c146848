"""Spearman's correlation without each sample in turn, in O(N log N) for all of them.

Take twice the centred average ranks, a_i = Σ_l sign(x_i − x_l), and b_i likewise. Without q, a_i
falls by s_i = sign(x_i − x_q) and b_i by t_i = sign(y_i − y_q), so the others' products sum to

    Σ a·b − a_q·b_q − Σ b_i·s_i − Σ a_i·t_i + Σ s_i·t_i

The middle sums are running totals. The last is counted with a tree of bit sets. All are integers.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from isn_dask.kernels.jit import kernel

FEW_SAMPLES = 24  # up to which a plain sum for each beats the tree


class Ranks(NamedTuple):
    """Of m features and N samples. Two features pair only if their gaps are the same."""

    count: Any  # (m,) observed values
    order: Any  # (m, N) the samples by value, gaps last
    place: Any  # (m, N) where each sample is in `order`
    low: Any  # (m, N) where its ties start there; 0 at a gap
    high: Any  # (m, N) and end
    scale: Any  # (m, N) one over the length of the others' a; NaN if undefined

    def left_out(self, source: np.ndarray, target: np.ndarray, samples: np.ndarray) -> np.ndarray:
        """The correlation of each pair without each of `samples`, (pairs, samples)."""
        out = np.empty((len(source), len(samples)))
        pairs = source.view(np.uint32), target.view(np.uint32), samples.view(np.uint64)
        (_few if len(samples) <= FEW_SAMPLES else _all)(*self, *pairs, out)
        return out

    def scores(self) -> np.ndarray:
        """Centred ranks of length 1: 0 at gaps, and NaN for a feature with no spread."""
        out = np.empty(self.low.shape)
        _scores(self.count, self.low, self.high, out)
        return out


def rank(values: np.ndarray) -> Ranks:
    """The ranks in each row of `values`, which has NaN at gaps."""
    # NumPy's vectorised sort gives up on NaN, and no measurement is infinite.
    order = np.argsort(np.fmin(values, np.inf)).astype(np.uint32)
    place, low, high = np.zeros((3, *values.shape), np.uint32)
    scale = np.full(values.shape, np.nan)
    ranks = Ranks(np.empty(len(values), np.int64), order, place, low, high, scale)
    _rank(values, *ranks)
    return ranks


def scores(values: np.ndarray) -> np.ndarray:
    """The scores whose products are Spearman's correlation."""
    return rank(values).scores()


@kernel
def _rank(
    values: np.ndarray,
    count: np.ndarray,
    order: np.ndarray,
    place: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    scale: np.ndarray,
) -> None:
    for j in range(len(values)):
        n = 0
        for q in range(values.shape[1]):
            n += values[j, q] == values[j, q]
        count[j], start, end, tied = n, 0, n, 0
        for i in range(n):
            q = order[j, i]
            start = i if values[j, q] != values[j, order[j, np.uint32(max(i - 1, 0))]] else start
            place[j, q], low[j, q] = i, start
            tied += (i - start) * (i - start + 1)  # adds up to (t³ − t)/3 over t ties
        for i in range(n - 1, -1, -1):
            q = order[j, np.uint32(i)]
            high[j, q] = end
            end = i if low[j, q] == i else end
        squares = n * (n - 1) * (n - 2) // 3 - tied
        for q in range(values.shape[1]):
            ties = np.int64(high[j, q]) - low[j, q]
            rest = squares + ties * (ties - 1)
            scale[j, q] = 1.0 / np.sqrt(rest) if (ties > 0) & (rest > 0) else np.nan


@kernel
def _scores(count: np.ndarray, low: np.ndarray, high: np.ndarray, out: np.ndarray) -> None:
    for j in range(len(out)):
        n, squares = count[j], 0
        for q in range(out.shape[1]):
            a = np.int64(low[j, q]) + high[j, q] - n if high[j, q] else 0
            out[j, q] = a
            squares += a * a
        inverse = 1.0 / np.sqrt(squares)
        for q in range(out.shape[1]):
            out[j, q] *= inverse


@kernel
def _few(
    count: np.ndarray,
    order: np.ndarray,
    place: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    scale: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    samples: np.ndarray,
    out: np.ndarray,
) -> None:
    a, b = np.empty(low.shape[1], np.int32), np.empty(low.shape[1], np.int32)
    for e in range(len(source)):
        j, k = source[e], target[e]
        n, gaps = count[j], len(a) - count[j]
        for i in range(len(a)):
            a[i] = low[j, i] + high[j, i] - n if high[j, i] else 0
            b[i] = low[k, i] + high[k, i] - n if high[k, i] else 0
        for column in range(len(samples)):
            q = samples[column]
            aq, bq = a[q], b[q]
            total = -np.int64(aq) * bq - gaps * np.sign(aq) * np.sign(bq)
            for i in range(len(a)):
                x, y = a[i] - (a[i] > aq) + (a[i] < aq), b[i] - (b[i] > bq) + (b[i] < bq)
                total += np.int64(np.int32(x)) * np.int32(y)
            out[e, column] = total * scale[j, q] * scale[k, q]


def _population_count(context: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda _c, builder, _s, words: builder.ctpop(words[0])


_ones: Any = intrinsic(_population_count)


@kernel
def _below(tree: np.ndarray, depth: int, place: int, add: int) -> int:
    """How many places before this one are marked. If `add` is 1, it is then marked too.

    Leaves are 64 bits, and each inner node counts the marks in its left half.
    """
    node, bit = (1 << depth) + (place >> 6), 1 << (place & 63)
    total = _ones(tree[np.uint64(node)] & (bit - 1))
    if add:
        tree[np.uint64(node)] |= bit
    for _ in range(depth):
        right, node = node & 1, node >> 1
        total += tree[np.uint64(node)] & -right
        if add:
            tree[np.uint64(node)] += 1 - right
    return total


@kernel
def _all(
    count: np.ndarray,
    order: np.ndarray,
    place: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    scale: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    samples: np.ndarray,
    out: np.ndarray,
) -> None:
    size, depth = low.shape[1], 0
    while 64 << depth <= size:
        depth += 1
    tree, signs = np.empty(2 << depth, np.int64), np.zeros(size, np.int64)
    b_before, a_before = np.zeros(size + 1, np.int64), np.zeros(size + 1, np.int64)
    for e in range(len(source)):
        j, k = source[e], target[e]
        n, products, a_total, b_total = count[j], 0, 0, 0
        for i in range(n):
            p, q = order[j, i], order[k, i]
            b_total += np.int64(low[k, p]) + high[k, p] - n
            a = np.int64(low[j, q]) + high[j, q] - n
            a_total += a
            products += a * (np.int64(low[k, q]) + high[k, q] - n)
            b_before[i + 1], a_before[i + 1] = b_total, a_total

        # Mark the samples in the order of x. `signs` gets Σ sign(y_i − y_q) over the x_i < x_q,
        # plus the same over the x_i ≤ x_q.
        tree[:] = 0
        start: Any = 0
        while start < n:
            q = order[j, np.uint64(start)]
            if high[j, q] == start + 1 and high[k, q] == low[k, q] + 1:
                signs[q] = 2 * (start - 2 * _below(tree, depth, np.int64(low[k, q]), 1))
                start += 1
                continue
            end = np.int64(high[j, q])
            for marked in (start, end):
                for i in range(np.uint64(start), np.uint64(end)):
                    q = order[j, i]
                    less = _below(tree, depth, np.int64(low[k, q]), 0)
                    more = marked - _below(tree, depth, np.int64(high[k, q]), 0)
                    signs[q] = more - less + (signs[q] if marked == end else 0)
                for i in range(np.uint64(marked), np.uint64(end)):
                    _below(tree, depth, np.int64(place[k, order[j, i]]), 1)
            start = end

        for column in range(len(samples)):
            q = samples[column]
            a, b = np.int64(low[j, q]) + high[j, q] - n, np.int64(low[k, q]) + high[k, q] - n
            total = products - a * b - b - signs[q]
            total += b_before[low[j, q]] + b_before[high[j, q]]
            total += a_before[low[k, q]] + a_before[high[k, q]]
            out[e, column] = total * scale[j, q] * scale[k, q]
