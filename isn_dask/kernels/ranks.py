"""Spearman's correlation without each sample in turn, in O(N log N) for all of them.

Take twice the centred average ranks, a_i = Σ_l sign(x_i − x_l), and b_i likewise. Without q, a_i
falls by s_i = sign(x_i − x_q) and b_i by t_i = sign(y_i − y_q), so the others' products sum to

    Σ a·b − a_q·b_q − Σ b_i·s_i − Σ a_i·t_i + Σ s_i·t_i

The middle sums are running totals. The last is counted in a tree, one level for each digit of a
rank in base 16. All are integers.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from isn_dask.kernels.jit import kernel

FEW_SAMPLES = 20  # up to which a plain sum for each beats the tree
_DIGITS = 16  # counters in a node of the tree


class Ranks(NamedTuple):
    """Of m features and N samples. Two features pair only if their gaps are the same."""

    count: Any  # (m,) observed values
    order: Any  # (m, N) starts with the observed samples, by value
    low: Any  # (m, N) where each sample's ties start there; 0 at a gap
    high: Any  # (m, N) and end
    scale: Any = None  # (m, N) one over the length of the others' a; NaN if undefined

    def left_out(self, source: np.ndarray, target: np.ndarray, samples: np.ndarray) -> np.ndarray:
        """The correlation of each pair without each of `samples`, (pairs, samples)."""
        out = np.empty((len(source), len(samples)))
        pairs = source.view(np.uint32), target.view(np.uint32), samples.view(np.uint64)
        (_few if len(samples) <= FEW_SAMPLES else _all)(self, *pairs, out)
        return out

    def scores(self) -> np.ndarray:
        """Centred ranks of length 1: 0 at gaps, and NaN for a feature with no spread."""
        out = np.empty(self.low.shape)
        _scores(self.count, self.low, self.high, out)
        return out

    def shared(self, source: np.ndarray, target: np.ndarray) -> "Ranks":
        """The sources and then the targets, each among the samples that its pair shares.

        Nothing is sorted again. They are not yet `scaled`.
        """
        own, other = np.append(source, target), np.append(target, source)
        shape = 3, len(own), self.low.shape[1]
        ranks = Ranks(np.empty(len(own), np.int64), *np.empty(shape, np.uint32))
        _restrict(self._replace(scale=None), own.view(np.uint32), other.view(np.uint32), ranks)
        return ranks

    def scaled(self) -> "Ranks":
        """With the `scale` that `left_out` needs."""
        scale = np.empty(self.low.shape)
        _scale(self.count, self.low, self.high, scale)
        return self._replace(scale=scale)


def rank(values: np.ndarray) -> Ranks:
    """The ranks in each row of `values`, which has NaN at gaps. They are not yet `scaled`."""
    # NumPy's vectorised sort gives up on NaN, and no measurement is infinite.
    order = np.argsort(np.fmin(values, np.inf)).astype(np.uint32)
    count = np.count_nonzero(values == values, axis=1)
    ranks = Ranks(count, order, *np.zeros((2, *values.shape), np.uint32))
    _rank(values, ranks)
    return ranks


def factors(values: np.ndarray) -> Ranks:
    """The ranks, ready to leave samples out."""
    return rank(values).scaled()


def scores(values: np.ndarray) -> np.ndarray:
    """The scores whose products are Spearman's correlation."""
    return rank(values).scores()


@kernel
def _rank(values: np.ndarray, ranks: Ranks) -> None:
    count, order, low, high, _ = ranks
    for j in range(len(values)):
        start, end, last = 0, count[j], np.nan
        for i in range(count[j]):
            q = order[j, i]
            start, last = i if values[j, q] != last else start, values[j, q]
            low[j, q] = start
        for i in range(count[j] - 1, -1, -1):
            q = order[j, np.uint32(i)]
            high[j, q] = end
            end = i if low[j, q] == i else end


@kernel
def _restrict(ranks: Ranks, own: np.ndarray, other: np.ndarray, new: Ranks) -> None:
    (count, order, low, high, _), (new_count, new_order, new_low, new_high, _) = ranks, new
    before = np.zeros(low.shape[1] + 1, np.uint32)  # how many of the first in `order` are kept
    for row in range(len(own)):
        j, k, kept = own[row], other[row], np.uint64(0)
        for i in range(count[j]):
            q = order[j, i]
            new_order[row, kept] = q
            kept += np.uint64(high[k, q] > 0)
            before[i + 1] = kept
        new_count[row] = kept
        for q in range(low.shape[1]):
            new_low[row, q], new_high[row, q] = before[low[j, q]], before[high[j, q]]
        for q in range(low.shape[1]):
            mask = -np.int32(high[k, q] > 0)
            new_low[row, q] &= mask
            new_high[row, q] &= mask


@kernel
def _scale(count: np.ndarray, low: np.ndarray, high: np.ndarray, out: np.ndarray) -> None:
    for j in range(len(out)):
        n, cubes = count[j], np.int64(0)
        for q in range(out.shape[1]):
            ties = np.int64(np.int32(high[j, q] - low[j, q]))
            cubes += ties * ties  # adds up to t³ over t ties
        squares = float((n * (n - 1) * (n - 2) - cubes + n) // 3)
        for q in range(out.shape[1]):
            size = np.float64(np.int32(high[j, q] - low[j, q]))
            rest = squares + size * (size - 1.0)
            out[j, q] = 1.0 / np.sqrt(rest if (size > 0.0) & (rest > 0.0) else np.nan)


@kernel
def _scores(count: np.ndarray, low: np.ndarray, high: np.ndarray, out: np.ndarray) -> None:
    for j in range(len(out)):
        n, squares = count[j], 0
        for q in range(out.shape[1]):
            a = np.int32((low[j, q] + high[j, q] - n) * (high[j, q] > 0))
            out[j, q] = a
            squares += np.int64(a) * a
        inverse = 1.0 / np.sqrt(squares)
        for q in range(out.shape[1]):
            out[j, q] *= inverse


@kernel
def _few(
    ranks: Ranks, source: np.ndarray, target: np.ndarray, samples: np.ndarray, out: np.ndarray
) -> None:
    count, _, low, high, scale = ranks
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


def _add_signs_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    tree, node, digit = arguments
    counter = ir.IntType(32)
    vector = ir.VectorType(counter, _DIGITS)
    data = context.make_array(signature.args[0])(context, builder, tree).data
    address = builder.bitcast(builder.gep(data, [node]), vector.as_pointer())
    first = builder.insert_element(vector(None), builder.trunc(digit, counter), counter(0))
    digits, columns = builder.shuffle_vector(first, first, vector(None)), vector([*range(_DIGITS)])
    less, more = (builder.sext(builder.icmp_signed(op, digits, columns), vector) for op in "<>")
    signs = builder.sub(less, more)  # true is −1
    builder.store(builder.add(builder.load(address, align=4), signs), address, align=4)


def _add_signs_types(context: Any, tree: Any, node: Any, digit: Any) -> Any:
    return types.void(tree, types.int64, types.int64), _add_signs_code


# tree[node + d] += sign(digit − d) for every d, as one vector; numba would unroll so short a loop.
_add_signs: Any = intrinsic(_add_signs_types)


@kernel
def _visit(tree: np.ndarray, depth: int, rank: int, mark: bool) -> int:
    """Σ sign(marked rank − `rank`), which is the sign of the first digit that differs.

    A rank's counter lies at 16^depth + rank, and its parent's at a sixteenth of that.
    """
    total, at = 0, (1 << 4 * depth) + rank
    for _ in range(depth):
        total += tree[np.uint64(at)]
        if mark:
            _add_signs(tree, at & -_DIGITS, at & (_DIGITS - 1))
        at >>= 4
    return total


@kernel
def _all(
    ranks: Ranks, source: np.ndarray, target: np.ndarray, samples: np.ndarray, out: np.ndarray
) -> None:
    count, order, low, high, scale = ranks
    size, depth = low.shape[1], 1
    while _DIGITS**depth < size:
        depth += 1
    tree = np.empty(_DIGITS**depth + size + _DIGITS, np.int32)
    by_x, a_before = np.zeros(size, np.int64), np.zeros(size + 1, np.int64)
    a, b = np.empty(size, np.int32), np.empty(size, np.int32)
    for e in range(len(source)):
        j, k = source[e], target[e]
        x_order, x_high, y_order, y_low, y_high = order[j], high[j], order[k], low[k], high[k]
        n, products, a_total, b_total = count[j], 0, 0, 0
        for q in range(size):
            a[q] = (low[j, q] + x_high[q] - n) * (x_high[q] > 0)
            b[q] = y_low[q] + y_high[q] - n
            products += np.int64(a[q]) * b[q]
        for i in range(n):
            a_total += a[y_order[i]]
            a_before[i + 1] = a_total

        for level in range(depth):
            first, used = _DIGITS << 4 * level, (size >> 4 * (depth - 1 - level)) + _DIGITS
            for i in range(np.uint64(first), np.uint64(first + used)):
                tree[i] = 0
        # Mark the samples in the order of x. `by_x` gets Σ (b_i − t_i) over the x_i < x_q, plus
        # the same over the x_i ≤ x_q.
        start = np.int64(0)
        while start < n:
            q = x_order[np.uint64(start)]
            end = np.int64(x_high[q])
            if end == start + 1:
                by_x[q] = 2 * (b_total - _visit(tree, depth, np.int64(y_low[q]), True)) + b[q]
                b_total += b[q]
                start += 1  # and not `end`, which the next round would have to wait for
                continue
            ties = range(np.uint64(start), np.uint64(end))
            for i in ties:
                q = x_order[i]
                by_x[q] = b_total - _visit(tree, depth, np.int64(y_low[q]), False)
            for i in ties:
                q = x_order[i]
                b_total += b[q]
                _visit(tree, depth, np.int64(y_low[q]), True)
            for i in ties:
                q = x_order[i]
                by_x[q] += b_total - _visit(tree, depth, np.int64(y_low[q]), False)
            start = end

        x_scale, y_scale, row = scale[j], scale[k], out[e]
        for column in range(len(samples)):
            q = samples[column]
            total = products - (np.int64(a[q]) + 1) * b[q] + by_x[q]
            total += a_before[y_low[q]] + a_before[y_high[q]]
            row[column] = total * x_scale[q] * y_scale[q]
