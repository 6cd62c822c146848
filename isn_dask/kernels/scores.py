"""The scores whose products are each measure, on all samples and as leave-one-out `Variants`.

Input is (features, samples) float64 with NaN at gaps. Scores are 0 at gaps, and a feature with no
spread has a row of NaN.
"""

from collections.abc import Callable

import numpy as np

from isn_dask.kernels.jit import kernel, summing_kernel
from isn_dask.kernels.variants import MOST_VARIANTS, SPARE_ROWS, SUM_LENGTH, Variants

# Of a feature's variance, without a sample. With less, subtracting that sample costs digits.
LEAST_REMAINDER = 0.05  # below 1/3, at most one sample of a feature can fall short of it
MOST_LEVELS = MOST_VARIANTS - 1


def pearson(values: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Centred scores of length 1."""
    out = np.empty_like(values) if out is None else out
    _unit_rows(values, out)
    return out


def dot(values: np.ndarray) -> np.ndarray:
    """The values themselves."""
    return np.where(np.isnan(values), 0, values)


def biweight(values: np.ndarray) -> np.ndarray:
    """u·(1 − u²)² at length 1, with u = (x − median)/(9·MAD) and 0 beyond |u| = 1.

    Where the MAD is 0 these are Pearson's scores, as in WGCNA (Langfelder and Horvath 2012).
    """
    out = np.empty_like(values)
    _biweight_rows(values, np.sort(values), out)
    return out


def pearson_variants(values: np.ndarray) -> Variants:
    """One for each feature, and another for a sample that holds nearly all its variance."""
    variants = _empty(values, 2)
    _pearson_variants(values, variants)
    return _trimmed(variants)


def dot_variants(values: np.ndarray) -> Variants:
    """One for each feature."""
    (m, n), gaps = values.shape, np.isnan(values)
    rows = np.zeros((m + SPARE_ROWS, n))
    np.copyto(rows[:m], values, where=~gaps)
    choice, scale = np.zeros((m, n), np.uint8), np.where(gaps, np.nan, 1.0)
    return Variants(rows, np.arange(m + 1), choice, scale, rows[:m], np.empty((0, 0)))


def biweight_variants(values: np.ndarray, run: Callable[..., None] | None = None) -> Variants:
    """One for each (median, MAD) that leaving a sample out can give.

    `run` may share the work among threads. That leaves unused rows between their parts, which only
    `Variants.left_out` allows.
    """
    m, variants = len(values), _empty(values, MOST_VARIANTS)._replace(mean=np.empty(values.shape))

    def fill(part: int, parts: int) -> None:
        start, stop = part * m // parts, (part + 1) * m // parts
        own, first = values[start:stop], np.full(stop - start + 1, start * MOST_VARIANTS)
        factors = (array[start:stop] for array in variants[2:])
        _biweight_variants(own, np.sort(own), Variants(variants.rows, first, *factors))
        variants.first[start : stop + (stop == m)] = first[: None if stop == m else -1]

    run(fill, entries=values.size) if run else fill(0, 1)
    return _trimmed(variants)


def rank_variants(values: np.ndarray) -> Variants | None:
    """One for each level, or None if a feature has more than a few."""
    ordered = np.sort(values)
    most = 1 + (ordered[:, 1:] > ordered[:, :-1]).sum(axis=1).max()
    if most > MOST_LEVELS:
        return None
    variants = _empty(values, most + 1)
    _rank_variants(values, ordered, variants)
    return _trimmed(variants)


def _empty(values: np.ndarray, most: int) -> Variants:
    m, n = values.shape
    rows, first = np.empty((m * most + SPARE_ROWS, n)), np.zeros(m + 1, np.int64)
    choice, (scale, own) = np.zeros((m, n), np.uint8), np.empty((2, m, n))
    return Variants(rows, first, choice, scale, own, np.empty((0, 0)))


def _trimmed(variants: Variants) -> Variants:
    rows = variants.rows[: variants.first[-1] + SPARE_ROWS]
    rows[-SPARE_ROWS:] = 0
    return variants._replace(rows=rows)


@summing_kernel
def _sums(x: np.ndarray) -> tuple[int, float, float]:
    """The count, sum and sum of squares of what is not NaN."""
    count, total, squares = 0, 0.0, 0.0
    for start in range(0, len(x), SUM_LENGTH):
        part, part_squares = 0.0, 0.0
        for q in range(np.uint64(start), np.uint64(min(start + SUM_LENGTH, len(x)))):
            seen = x[q] == x[q]
            value = x[q] if seen else 0.0
            count, part, part_squares = count + seen, part + value, part_squares + value * value
        total, squares = total + part, squares + part_squares
    return count, total, squares


@kernel
def _unit(x: np.ndarray, z: np.ndarray) -> int:
    """Centre x and scale it to length 1. Returns its count, or 0 if it has no spread."""
    origin = np.nan
    for q in range(len(x)):
        origin = x[q]
        if origin == origin:
            break
    differs = False
    for q in range(len(x)):
        differs |= (x[q] < origin) | (x[q] > origin)
    if not differs:
        z[:] = 0
        return 0
    # Differences from one of the values lose no digits to an offset. Squares that leave float64's
    # range are redone at an exactly rescaled size.
    scale, count, total, squares = 1.0, 0, 0.0, 0.0
    for _ in range(3):
        for q in range(len(x)):
            z[q] = x[q] * scale - origin * scale
        count, total, squares = _sums(z)
        shift = total / count
        for q in range(len(x)):
            z[q] -= shift
        _, total, squares = _sums(z)
        if 1e-280 < squares < 1e280:
            break
        scale *= 2.0**500 if squares < 1.0 else 2.0**-500
    inverse, residue = 1.0 / np.sqrt(squares), total / count
    for q in range(len(x)):
        z[q] = (z[q] - residue) * inverse if z[q] == z[q] else 0.0
    return count


@kernel
def _unit_rows(values: np.ndarray, out: np.ndarray) -> None:
    for j in range(len(values)):
        if not _unit(values[j], out[j]):
            out[j] = np.nan


@kernel
def _add_centred(
    scores: np.ndarray,
    members: np.ndarray,
    rows: np.ndarray,
    number: int,
    choice: np.ndarray,
    means: np.ndarray,
) -> int:
    """Add variant `number`, which is centred anew without each of `members`; return the next."""
    z, far = rows[number], False
    count = _unit(scores, z)
    most = (1.0 - LEAST_REMAINDER) * (count - 1) / count
    means[number, 0], means[number, 1] = 0.0 if count else np.nan, 0.0
    for q in range(len(z)):
        choice[q] += number * members[q]
        far |= members[q] & (z[q] * z[q] > most)
    if not (far and count):
        return number + 1
    q = 0
    while not (members[q] & (z[q] * z[q] > most)):
        q += 1
    kept, scores[q] = scores[q], np.nan
    count = _unit(scores, rows[number + 1])
    means[number + 1, 0], means[number + 1, 1] = 0.0 if count else np.nan, 0.0
    scores[q], choice[q] = kept, number + 1
    return number + 2


@kernel
def _finish(x: np.ndarray, variants: Variants, j: int, means: np.ndarray, mean: np.ndarray) -> None:
    """Feature j's factors, from the rows of its variants.

    Without a sample whose score is z, variant v has lost a mean of `means[v, 0] − means[v, 1]·z`.
    That is 0 if it is meant to be centred, and NaN if it is undefined.
    """
    rows, choice = variants.rows[variants.first[j] :], variants.choice[j]
    scale, own = variants.scale[j], variants.own[j]
    count = _sums(x)[0]
    root = np.sqrt(count / (count - 1))
    for q in range(len(x)):
        v = choice[q]
        own[q], mean[q] = root * rows[v, q], means[v, 0] - means[v, 1] * rows[v, q]
    for q in range(len(x)):
        z, level = own[q], mean[q]
        inverse = 1.0 / np.sqrt(1.0 - z * z + level * level + 0.0 * x[q])
        defined = inverse == inverse
        scale[q] = inverse
        own[q], mean[q] = z * inverse if defined else 0.0, level * inverse if defined else 0.0


@kernel
def _pearson_variants(values: np.ndarray, variants: Variants) -> None:
    rows, first, choice = variants[:3]
    scores, members = np.empty(values.shape[1]), np.empty(values.shape[1], np.bool_)
    means = np.empty((MOST_VARIANTS, 2))
    for j in range(len(values)):
        x, its_rows, number = values[j], rows[first[j] :], np.int64(0)
        for q in range(len(x)):
            scores[q], members[q] = x[q], x[q] == x[q]
        first[j + 1] = first[j] + _add_centred(scores, members, its_rows, number, choice[j], means)
        _finish(x, variants, j, means, scores)


@kernel
def _rank_variants(values: np.ndarray, ordered: np.ndarray, variants: Variants) -> None:
    rows, first, choice = variants[:3]
    n = values.shape[1]
    ranks, scores, members = np.empty(n), np.empty(n), np.empty(n, np.bool_)
    starts, means = np.zeros(MOST_LEVELS + 1, np.int64), np.empty((MOST_VARIANTS, 2))
    for j in range(len(values)):
        x, levels, count = values[j], 1, _sums(ordered[j])[0]
        for i in range(1, count):
            if ordered[j, i] > ordered[j, i - 1]:
                starts[levels] = i
                levels += 1
        starts[levels] = count
        for q in range(n):
            ranks[q] = 0.0 * x[q]
        for v in range(levels):
            level, twice_rank = ordered[j, starts[v]], float(starts[v] + starts[v + 1])
            for q in range(n):
                ranks[q] += twice_rank if x[q] == level else 0.0
        its_rows, number = rows[first[j] :], np.int64(0)
        for v in range(levels):
            level = ordered[j, starts[v]]
            for q in range(n):
                scores[q] = ranks[q] - (x[q] > level) + (x[q] < level)
                members[q] = x[q] == level
            number = _add_centred(scores, members, its_rows, number, choice[j], means)
        first[j + 1] = first[j] + number
        _finish(x, variants, j, means, scores)


@kernel
def _deviation(ordered: np.ndarray, count: int, low: float, half: float, t: int) -> float:
    """The t-th smallest distance from `low + half`, which stays a sum to keep all its digits."""
    start, stop = 0, count - 1 - t
    while start < stop:  # the t + 1 nearest values are consecutive
        middle = (start + stop) // 2
        if half - (ordered[middle] - low) > (ordered[middle + t + 1] - low) - half:
            start = middle + 1
        else:
            stop = middle
    return max(abs((ordered[start] - low) - half), abs((ordered[start + t] - low) - half))


@kernel
def _biweights(x: np.ndarray, low: float, half: float, mad: float, out: np.ndarray) -> None:
    for q in range(len(x)):
        u = ((x[q] - low) - half) / (9.0 * mad)
        out[q] = 0.0 if abs(u) >= 1.0 else u * (1.0 - u * u) ** 2  # a gap stays NaN


@kernel
def _biweight_rows(values: np.ndarray, ordered: np.ndarray, out: np.ndarray) -> None:
    for j in range(len(values)):
        s, z = ordered[j], out[j]
        count = max(1, _sums(s)[0])
        below, above = (count - 1) // 2, count // 2
        low, half = s[below], (s[above] - s[below]) / 2
        mad = (_deviation(s, count, low, half, below) + _deviation(s, count, low, half, above)) / 2
        if mad > 0:
            _biweights(values[j], low, half, mad, z)
            inverse = 1.0 / np.sqrt(_sums(z)[2])
            for q in range(len(z)):
                z[q] = z[q] * inverse if z[q] == z[q] else 0.0
        elif not _unit(values[j], z):
            z[:] = np.nan


@kernel
def _biweight_variants(values: np.ndarray, ordered: np.ndarray, variants: Variants) -> None:
    rows, first, choice, _, _, mean = variants
    n = values.shape[1]
    scores, members, cases = np.empty(n), np.empty(n, np.bool_), np.empty(n, np.int32)
    found, means = np.empty((MOST_VARIANTS, 3)), np.empty((MOST_VARIANTS, 2))
    masks = np.empty(MOST_VARIANTS, np.int32)
    for j in range(len(values)):
        x, its_rows, its_choice, number = values[j], rows[first[j] :], choice[j], np.int64(0)
        for v in range(_centres(x, ordered[j], cases, found, masks)):
            mask, z = masks[v], its_rows[number]
            if found[v, 2] == 0:
                for q in range(n):
                    scores[q], members[q] = x[q], cases[q] & mask != 0
                number = _add_centred(scores, members, its_rows, number, its_choice, means)
                continue
            # Biweights are bounded, so no sample holds nearly all of their length. Their median is
            # 0, so their mean is small beside their spread.
            _biweights(x, found[v, 0], found[v, 1], found[v, 2], scores)
            count, total, squares = _sums(scores)
            centre, others = total / count, np.sqrt(count - 1)
            inverse = 1.0 / np.sqrt(squares - total * centre)
            for q in range(n):
                z[q] = (scores[q] - centre) * inverse if scores[q] == scores[q] else 0.0
            for q in range(n):
                its_choice[q] += number * (cases[q] & mask != 0)
            means[number, 0], means[number, 1] = others * centre * inverse, 1.0 / others
            number += 1
        first[j + 1] = first[j] + number
        _finish(x, variants, j, means, mean[j])


@kernel
def _centres(
    x: np.ndarray, s: np.ndarray, cases: np.ndarray, found: np.ndarray, masks: np.ndarray
) -> int:
    """List the distinct (low, half, MAD) without each sample in `found`. `s` is `x` in order.

    The middle of the others moves up by one place if what was left out lies at or below it. That
    gives three cases for the median, and within each three for the MAD. `cases` gets one of nine
    bits for each sample, and `masks` the bits that lead to each entry of `found`.
    """
    count, total = _sums(s)[0], 0
    for q in range(len(x)):
        cases[q] = 0
    if count < 3:
        found[0, 2], masks[0] = 0.0, 0
        return 1
    below, above = (count - 2) // 2, (count - 1) // 2
    lower, upper = s[below], s[above]
    for case in range(3):
        if case == 1 and lower == upper:
            continue
        low = s[below + case // 2]
        half = (s[above + (case + 1) // 2] - low) / 2
        near, far = _deviation(s, count, low, half, below), _deviation(s, count, low, half, above)
        start = upper if case == 0 else lower if case == 1 else -np.inf
        stop = np.inf if case == 0 else upper if case == 1 else lower
        bit, used = 1 << 3 * case, 0
        for q in range(len(x)):
            distance = abs((x[q] - low) - half)
            own = 4 * bit if distance <= near else 2 * bit if distance <= far else bit
            own *= (x[q] > start) & (x[q] <= stop)
            cases[q] += own
            used |= own
        beyond = _deviation(s, count, low, half, above + 1)
        between = far if below < above else beyond
        for spread in range(3):
            if not used & bit << spread:
                continue
            mad = (between if spread == 2 else near) / 2 + (beyond if spread else far) / 2
            key = (low, half, mad) if mad > 0 else (0.0, 0.0, 0.0)
            v = 0
            while v < total and (found[v, 0], found[v, 1], found[v, 2]) != key:
                v += 1
            if v == total:
                found[v, 0], found[v, 1], found[v, 2] = key
                masks[v], total = 0, total + 1
            masks[v] |= bit << spread
    return total
