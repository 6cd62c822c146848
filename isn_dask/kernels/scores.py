"""The scores whose products are each measure, on all samples and as leave-one-out `Variants`.

Input is (features, samples) float64 with NaN at gaps. Scores are 0 at gaps, and a feature with no
spread has a row of NaN.
"""

import numpy as np

from isn_dask.kernels.jit import kernel, summing_kernel
from isn_dask.kernels.variants import MOST_VARIANTS, SPARE_ROWS, SUM_LENGTH, Variants

LEAST_REMAINDER = 0.05  # of the variance, without a sample. Below it, that sample gets a variant.
MOST_LEVELS = MOST_VARIANTS - 1
GAP = 255


def pearson(values: np.ndarray) -> np.ndarray:
    """Centred scores of length 1."""
    out = np.empty_like(values)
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
    _pearson_variants(values, *variants)
    return _trimmed(variants)


def dot_variants(values: np.ndarray) -> Variants:
    """One for each feature."""
    (m, n), gaps = values.shape, np.isnan(values)
    rows = np.zeros((m + SPARE_ROWS, n))
    np.copyto(rows[:m], values, where=~gaps)
    choice, scale = np.zeros((m, n), np.uint8), np.where(gaps, np.nan, 1.0)
    return Variants(rows, np.arange(m + 1), choice, scale, rows[:m], np.empty((0, 0)))


def biweight_variants(values: np.ndarray) -> Variants:
    """One for each (median, MAD) that leaving a sample out can give."""
    variants = _empty(values, MOST_VARIANTS)._replace(mean=np.zeros(values.shape))
    _biweight_variants(values, np.sort(values), *variants)
    return _trimmed(variants)


def rank_variants(values: np.ndarray) -> Variants | None:
    """One for each level, or None if a feature has more than a few."""
    ordered = np.sort(values)
    most = 1 + (ordered[:, 1:] > ordered[:, :-1]).sum(axis=1).max()
    if most > MOST_LEVELS:
        return None
    variants = _empty(values, most + 1)
    _rank_variants(values, ordered, *variants)
    return _trimmed(variants)


def _empty(values: np.ndarray, most: int) -> Variants:
    m, n = values.shape
    rows, first = np.empty((m * most + SPARE_ROWS, n)), np.zeros(m + 1, np.int64)
    choice, scale = np.zeros((m, n), np.uint8), np.full((m, n), np.nan)
    return Variants(rows, first, choice, scale, np.zeros((m, n)), np.empty((0, 0)))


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
def _unit(x: np.ndarray, z: np.ndarray) -> tuple[int, float]:
    """Centre x and scale it to length 1. Returns its count, and its mean at that scale."""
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
        return 0, np.nan
    # Differences from one of the values lose no digits to an offset. Squares that leave float64's
    # range are redone at an exactly rescaled size.
    scale, count, shift, squares = 1.0, 0, 0.0, 0.0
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
    return count, (origin * scale + shift) * inverse


@kernel
def _unit_rows(values: np.ndarray, out: np.ndarray) -> None:
    for j in range(len(values)):
        if not _unit(values[j], out[j])[0]:
            out[j] = np.nan


@kernel
def _add_centred(
    scores: np.ndarray,
    members: np.ndarray,
    rows: np.ndarray,
    first: np.ndarray,
    j: int,
    choice: np.ndarray,
    scale: np.ndarray,
    own: np.ndarray,
) -> None:
    """Give feature j a variant that is centred anew without each of `members`."""
    z, number, extreme = rows[first[j + 1]], first[j + 1] - first[j], -1
    count, _ = _unit(scores, z)
    first[j + 1] += 1
    if not count:
        return
    root = np.sqrt(count / (count - 1))
    for q in range(len(z)):
        rest = 1.0 - (root * z[q]) ** 2
        inverse = 1.0 / np.sqrt(rest)
        choice[j, q] = number if members[q] else choice[j, q]
        scale[j, q] = inverse if members[q] else scale[j, q]
        own[j, q] = root * z[q] * inverse if members[q] else own[j, q]
        extreme = max(extreme, q if members[q] & (rest < LEAST_REMAINDER) else -1)
    if extreme >= 0:
        kept, scores[extreme] = scores[extreme], np.nan
        count, _ = _unit(scores, rows[first[j + 1]])
        scores[extreme] = kept
        first[j + 1] += 1
        choice[j, extreme], own[j, extreme] = number + 1, 0.0
        scale[j, extreme] = 1.0 if count else np.nan


@kernel
def _pearson_variants(
    values: np.ndarray,
    rows: np.ndarray,
    first: np.ndarray,
    choice: np.ndarray,
    scale: np.ndarray,
    own: np.ndarray,
    mean: np.ndarray,
) -> None:
    scores, members = np.empty(values.shape[1]), np.empty(values.shape[1], np.bool_)
    for j in range(len(values)):
        first[j + 1] = first[j]
        for q in range(len(scores)):
            scores[q], members[q] = values[j, q], values[j, q] == values[j, q]
        _add_centred(scores, members, rows, first, j, choice, scale, own)


@kernel
def _rank_variants(
    values: np.ndarray,
    ordered: np.ndarray,
    rows: np.ndarray,
    first: np.ndarray,
    choice: np.ndarray,
    scale: np.ndarray,
    own: np.ndarray,
    mean: np.ndarray,
) -> None:
    n = values.shape[1]
    ranks, scores, members = np.empty(n), np.empty(n), np.empty(n, np.bool_)
    starts = np.zeros(MOST_LEVELS + 1, np.int64)
    for j in range(len(values)):
        x, levels, count = values[j], 1, _sums(ordered[j])[0]
        for i in range(1, count):
            if ordered[j, i] > ordered[j, i - 1]:
                starts[levels] = i
                levels += 1
        starts[levels] = count
        ranks[:] = np.nan
        for v in range(levels):
            level, twice_rank = ordered[j, starts[v]], starts[v] + starts[v + 1]
            for q in range(n):
                ranks[q] = twice_rank if x[q] == level else ranks[q]
        first[j + 1] = first[j]
        for v in range(levels):
            level = ordered[j, starts[v]]
            for q in range(n):
                scores[q] = ranks[q] - (x[q] > level) + (x[q] < level)
                members[q] = x[q] == level
            _add_centred(scores, members, rows, first, j, choice, scale, own)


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
        elif not _unit(values[j], z)[0]:
            z[:] = np.nan


@kernel
def _biweight_variants(
    values: np.ndarray,
    ordered: np.ndarray,
    rows: np.ndarray,
    first: np.ndarray,
    choice: np.ndarray,
    scale: np.ndarray,
    own: np.ndarray,
    mean: np.ndarray,
) -> None:
    n = values.shape[1]
    scores, members, labels = np.empty(n), np.empty(n, np.bool_), np.empty(n, np.uint8)
    found = np.empty((MOST_VARIANTS, 3))
    for j in range(len(values)):
        first[j + 1] = first[j]
        for v in range(_label(values[j], ordered[j], labels, found)):
            for q in range(n):
                scores[q], members[q] = values[j, q], labels[q] == v
            if found[v, 2] == 0:
                _add_centred(scores, members, rows, first, j, choice, scale, own)
                continue
            # Biweights are bounded, so no sample holds nearly all of their length.
            _biweights(values[j], found[v, 0], found[v, 1], found[v, 2], scores)
            z, number = rows[first[j + 1]], first[j + 1] - first[j]
            count, centre = _unit(scores, z)
            first[j + 1] += 1
            root, others = np.sqrt(count / (count - 1)), np.sqrt(count - 1)
            for q in range(n):
                level = others * centre - z[q] * (1.0 / others)
                inverse = 1.0 / np.sqrt(1.0 - (root * z[q]) ** 2 + level * level)
                choice[j, q] = number if members[q] else choice[j, q]
                scale[j, q] = inverse if members[q] else scale[j, q]
                own[j, q] = root * z[q] * inverse if members[q] else own[j, q]
                mean[j, q] = level * inverse if members[q] else mean[j, q]


@kernel
def _label(x: np.ndarray, s: np.ndarray, labels: np.ndarray, found: np.ndarray) -> int:
    """List the distinct (low, half, MAD) without each sample, and label the samples by them.

    The middle of the others moves up by one place if what was left out lies at or below it. That
    gives three cases for the median, and within each three for the MAD. `s` is `x` in order.
    """
    count, total = _sums(s)[0], 0
    labels[:] = GAP
    if count < 3:
        found[0] = 0.0
        return 1
    below, above = (count - 2) // 2, (count - 1) // 2
    for case in range(3):
        low = s[below + case // 2]
        half = (s[above + (case + 1) // 2] - low) / 2
        near, far = _deviation(s, count, low, half, below), _deviation(s, count, low, half, above)
        for spread in range(3 if below < above or case != 1 else 0):
            mad = _deviation(s, count, low, half, below + spread // 2) / 2
            mad += _deviation(s, count, low, half, above + (spread + 1) // 2) / 2
            key = (low, half, mad) if mad > 0 else (0.0, 0.0, 0.0)
            v = 0
            while v < total and (found[v, 0], found[v, 1], found[v, 2]) != key:
                v += 1
            lower, upper, used = s[below], s[above], False
            for q in range(len(x)):
                distance = abs((x[q] - low) - half)
                member = (x[q] == x[q]) & ((x[q] <= lower) + (x[q] <= upper) == case)
                member &= (distance <= near) + (distance <= far) == spread
                labels[q] = v if member else labels[q]
                used |= member
            if used and v == total:
                found[v, 0], found[v, 1], found[v, 2] = key
                total += 1
    return total
