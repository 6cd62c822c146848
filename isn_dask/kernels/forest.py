"""A random forest that votes while it grows, for scoring many subsets of features.

No tree is kept: the test rows go down each tree with the training rows. Features come as bin
numbers below `BINS`, so a split needs no sorting.
"""

import numpy as np

from isn_dask.kernels.jit import kernel

BINS = 64
_SURE = 4.0  # standard errors by which a class must lead before a row leaves the vote


@kernel
def _draw(state: np.ndarray, count: int) -> np.int64:
    """An integer below `count`, from Knuth's MMIX generator. It beats a Generator's call."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(((state[0] >> np.uint64(32)) * np.uint64(count)) >> np.uint64(32))


@kernel
def _best_cut(
    column: np.ndarray,
    rows: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    totals: np.ndarray,
    counts: np.ndarray,
) -> tuple[float, int]:
    """The largest Σ n_class²/n over both sides, and the last bin of the left; -1 if constant.

    `counts` is all 0 before and after. Its last column is a bin's total, and its last row the left.
    """
    k, low, high, size = len(totals), BINS, 0, 0
    for row in rows:
        place, weight = column[row], weights[row]
        counts[place, codes[row]] += weight
        counts[place, k] += weight
        low, high, size = min(low, place), max(high, place), size + weight
    best, cut, previous, left = -1.0, -1, -1, 0
    for place in range(low, high + 1):
        if counts[place, k] == 0:
            continue
        left_squares = right_squares = 0
        for c in range(k):
            own = counts[BINS, c]
            left_squares += own * own
            right_squares += (totals[c] - own) * (totals[c] - own)
            counts[BINS, c] += counts[place, c]
            counts[place, c] = 0
        if left:
            purity = (left_squares * (size - left) + right_squares * left) / (left * (size - left))
            if purity > best:
                best, cut = purity, (previous + place - 1) // 2
        left += counts[place, k]
        counts[place, k], previous = 0, place
    for c in range(k):
        counts[BINS, c] = 0
    return best, cut


@kernel
def _partition(rows: np.ndarray, start: int, stop: int, column: np.ndarray, cut: int) -> int:
    for i in range(start, stop):
        row = rows[i]
        rows[i], rows[start] = rows[start], row
        start += column[row] <= cut
    return start


@kernel
def _lead(votes: np.ndarray) -> tuple[int, int]:
    first = second = 0
    for count in votes:
        first, second = max(first, count), max(second, min(first, count))
    return first - second, first + second


@kernel
def vote(
    bins: np.ndarray,
    codes: np.ndarray,
    trees: int,
    state: np.ndarray,
    votes: np.ndarray,
    importances: np.ndarray,
) -> None:
    """Grow Breiman's forest on the first `len(codes)` samples, and count votes for the others.

    `bins` is feature × sample, and `state` one uint64 seed. Trees are grown until pure on bootstrap
    samples, trying √features at a split. Each split's fall in Gini impurity is added to
    `importances`. If that is empty, only the branches that test rows take are grown, and a row gets
    no more votes once its winner is beyond doubt.
    """
    (width, _), n, k, whole = bins.shape, len(codes), votes.shape[1], len(importances) > 0
    features, tried = np.arange(width), max(1, int(np.sqrt(width)))
    weights, rows, tests = np.empty(n, np.int64), np.empty(n, np.int64), n + np.arange(len(votes))
    totals, counts = np.empty(k, np.int64), np.zeros((BINS + 1, k + 1), np.int64)
    stack, waiting = np.empty((n + 1, 4), np.int64), len(votes)
    for tree in range(trees):
        weights[:] = 0
        for _ in range(n):
            weights[_draw(state, n)] += 1
        drawn = 0
        for row in range(n):
            rows[drawn] = row
            drawn += weights[row] > 0
        stack[0], depth = (0, drawn, 0, waiting), 1
        while depth:
            depth -= 1
            start, stop, first, last = stack[depth]
            if first == last and not whole:
                continue
            totals[:] = 0
            for row in rows[start:stop]:
                totals[codes[row]] += weights[row]
            size, best, cut, chosen, usable = totals.sum(), -1.0, -1, -1, 0
            for i in range(width if totals.max() < size else 0):
                other = i + _draw(state, width - i)
                features[i], features[other] = features[other], features[i]
                column = bins[features[i]]
                purity, place = _best_cut(column, rows[start:stop], codes, weights, totals, counts)
                if purity > best:
                    best, cut, chosen = purity, place, features[i]
                usable += place >= 0
                if usable == tried:
                    break
            if chosen < 0:
                for row in tests[first:last]:
                    votes[row - n, totals.argmax()] += 1
                continue
            if whole:
                importances[chosen] += best
                for total in totals:
                    importances[chosen] -= total * total / size
            middle = _partition(rows, start, stop, bins[chosen], cut)
            between = _partition(tests, first, last, bins[chosen], cut)
            stack[depth] = start, middle, first, between
            stack[depth + 1] = middle, stop, between, last
            depth += 2
        kept = 0
        for row in tests[:waiting]:
            lead, cast = _lead(votes[row - n])
            tests[kept] = row
            kept += lead < trees - tree and lead * lead <= _SURE * _SURE * cast
        waiting = kept
        if not (waiting or whole):
            break
