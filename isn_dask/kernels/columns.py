"""Sums down the columns of a (samples, edges) block, in float64: least squares and moments."""

import numpy as np

from isn_dask.kernels.jit import kernel


@kernel
def project(
    values: np.ndarray, centre: bool, basis: np.ndarray, first: int, rounding: float
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Each column's y on an orthonormal basis; y is the values, with `centre` less the first.

    Returns `basis @ y`; four rows of sums; and whether all of those are finite. The rows are the
    shift, Σy², and what the `first` terms and then all terms leave of that. The last is 0 unless it
    is over the share `rounding` of Σy².
    """
    count, width = len(basis), values.shape[1]
    projections, sums = np.empty((count + count % 2, width)), np.empty((4, width))
    shift, squares, total, residual = sums[0], sums[1], sums[2], sums[3]
    last, finite = len(basis) - 1, True
    for e in range(len(shift)):
        shift[e] = values[0, e] if centre else 0.0
    for a in range(0, len(basis), 2):
        on_u, on_v = projections[a], projections[a + 1]
        for e in range(len(shift)):
            on_u[e] = on_v[e] = squares[e] = 0.0
        _project(values, shift, basis[a], basis[min(a + 1, last)], on_u, on_v, squares)
    for e in range(len(shift)):
        left = squares[e]
        for a in range(first):
            left -= projections[a, e] ** 2
        total[e] = left
        for a in range(first, len(basis)):
            left -= projections[a, e] ** 2
        residual[e] = left if left > rounding * squares[e] else 0.0
        finite &= squares[e] < np.inf
    return projections[:count], sums, finite


@kernel
def _project(
    values: np.ndarray,
    shift: np.ndarray,
    u: np.ndarray,
    v: np.ndarray,
    on_u: np.ndarray,
    on_v: np.ndarray,
    squares: np.ndarray,
) -> None:
    n, width = values.shape
    for i in range(0, n - 3, 4):
        y0, y1, y2, y3 = values[i], values[i + 1], values[i + 2], values[i + 3]
        u0, u1, u2, u3 = u[i], u[i + 1], u[i + 2], u[i + 3]
        v0, v1, v2, v3 = v[i], v[i + 1], v[i + 2], v[i + 3]
        for e in range(width):
            d0, d1, d2, d3 = y0[e] - shift[e], y1[e] - shift[e], y2[e] - shift[e], y3[e] - shift[e]
            on_u[e] = on_u[e] + u0 * d0 + u1 * d1 + u2 * d2 + u3 * d3
            on_v[e] = on_v[e] + v0 * d0 + v1 * d1 + v2 * d2 + v3 * d3
            squares[e] = squares[e] + d0 * d0 + d1 * d1 + d2 * d2 + d3 * d3
    for i in range(n - n % 4, n):
        y0, u0, v0 = values[i], u[i], v[i]
        for e in range(width):
            d0 = y0[e] - shift[e]
            on_u[e] += u0 * d0
            on_v[e] += v0 * d0
            squares[e] += d0 * d0


@kernel
def split_gaps(
    values: np.ndarray, centre: bool, y: np.ndarray, lost: np.ndarray, sums: np.ndarray
) -> None:
    """`y` gets the values, centred if asked, with 0 at gaps, and `lost` 1 there and 0 elsewhere.

    The rows of `sums` start at 0 and get each column's count, what was subtracted, and Σy².
    """
    count, level, squares = sums[0], sums[1], sums[2]
    for i in range(len(values)):
        row, gaps = values[i], lost[i]
        for e in range(len(row)):
            seen = row[e] == row[e]
            gaps[e] = 0.0 if seen else 1.0
            count[e] += 1.0 if seen else 0.0
            level[e] += row[e] if seen else 0.0
    for e in range(len(level)):
        level[e] = level[e] / max(count[e], 1.0) if centre else 0.0
    for i in range(len(values)):
        row, result = values[i], y[i]
        for e in range(len(row)):
            rest = row[e] - level[e]
            rest = rest if row[e] == row[e] else 0.0
            result[e] = rest
            squares[e] += rest * rest


@kernel
def scaled_residuals(
    values: np.ndarray,
    shift: np.ndarray,
    basis: np.ndarray,
    projections: np.ndarray,
    scale: np.ndarray,
    out: np.ndarray,
) -> None:
    """`(values − shift − basis.T @ projections) · scale`, and 0 wherever `scale` is."""
    n, width = values.shape
    left = np.empty(width)
    for i in range(n):
        row, result = values[i], out[i]
        for e in range(width):
            left[e] = row[e] - shift[e]
        for a in range(len(basis)):
            factor, along = basis[a, i], projections[a]
            for e in range(width):
                left[e] -= factor * along[e]
        for e in range(width):
            result[e] = left[e] * scale[e] if scale[e] > 0.0 else 0.0


@kernel
def remove_terms(
    overlaps: np.ndarray,
    factor: np.ndarray,
    on_terms: np.ndarray,
    first: int,
    products: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Project terms out of x·y (`products`) and x·x (`squares`), for each vector x and column y.

    `overlaps` (terms, vectors, columns) holds x·term, and is left holding it for the terms made
    orthonormal. `factor` does that: a Cholesky factor with its diagonal inverted. It and
    `on_terms`, y on the orthonormal terms, are read from column `first` on.
    """
    for i in range(len(products)):
        product, square = products[i], squares[i]
        for a in range(len(overlaps)):
            own, inverse, on_term = overlaps[a, i], factor[a, a, first:], on_terms[a, first:]
            for b in range(a):
                known, entry = overlaps[b, i], factor[a, b, first:]
                for e in range(len(own)):
                    own[e] -= entry[e] * known[e]
            for e in range(len(own)):
                own[e] *= inverse[e]
                product[e] -= own[e] * on_term[e]
                square[e] -= own[e] * own[e]


@kernel
def to_unit_length(products: np.ndarray, squares: np.ndarray, least: float) -> None:
    """x·x becomes 1/|x|, or 0 if it is not above `least`, and x·y is multiplied by that."""
    for i in range(len(products)):
        product, square = products[i], squares[i]
        for e in range(len(product)):
            square[e] = 1.0 / np.sqrt(square[e]) if square[e] > least else 0.0
            product[e] *= square[e]


@kernel
def count_sizes(null: np.ndarray, steps: float, counts: np.ndarray) -> None:
    """Count each |value| in bins of 1/`steps`, of which the last has no end."""
    bins, last = np.empty(null.shape[1], np.uint32), np.float32(len(counts) - 1)
    for b in range(len(null)):
        for e in range(len(bins)):
            bins[e] = np.int32(min(abs(null[b, e]) * np.float32(steps), last))
        for at in bins:
            counts[at] += 1


@kernel
def temper(values: np.ndarray, contrasts: np.ndarray, limits: np.ndarray) -> None:
    """Turn each value w into (w − r)/(1 − r·(r + f)/(2·limit²)). NaN stays.

    r is its column's mean, and f its fitted value on the orthonormal `contrasts`. Bounds keep the
    divisor away from 0.
    """
    (n, width), one = values.shape, values.dtype.type(1)
    r, count, stretch = np.zeros((3, width), values.dtype)
    along = np.zeros((len(contrasts), width), values.dtype)
    for i in range(n):
        for e in range(width):
            seen = values[i, e] == values[i, e]
            r[e] += values[i, e] if seen else one - one
            count[e] += one if seen else one - one
    r /= count
    for i in range(n):
        for a in range(len(along)):
            x = values.dtype.type(contrasts[a, i])
            for e in range(width):
                away = values[i, e] - r[e]
                along[a, e] += x * away if away == away else one - one
    along *= -0.5 * r / limits**2 * n / count
    usual = np.maximum(1 - (r / limits) ** 2, 0.01).astype(values.dtype)
    for i in range(n):
        for e in range(width):
            stretch[e] = usual[e]
        for a in range(len(along)):
            x = values.dtype.type(contrasts[a, i])
            for e in range(width):
                stretch[e] += x * along[a, e]
        for e in range(width):
            values[i, e] = (values[i, e] - r[e]) / max(stretch[e], usual[e] / (one + one))


def tally(null: np.ndarray, observed: np.ndarray, reached: np.ndarray) -> np.ndarray:
    """Each row's largest |null|. Adds to `reached` how often each column's reaches `observed`.

    All are float32 without NaN. Their bits order as they do, and integer maxima vectorise.
    """
    largest = np.empty(len(null), np.int32)
    _tally(null.view(np.int32), observed.view(np.int32), largest, reached)
    return largest.view(np.float32)


@kernel
def _tally(
    null: np.ndarray, observed: np.ndarray, largest: np.ndarray, reached: np.ndarray
) -> None:
    for b in range(len(null)):
        row, most = null[b], np.int32(0)
        for e in range(len(row)):
            size = np.int32(row[e] & 0x7FFFFFFF)
            most = max(most, size)
            reached[e] += np.int32(size >= observed[e])
        largest[b] = most


def in_fours(groups: np.ndarray) -> np.ndarray:
    """For `group_sums`: each line has a group and four of its rows, or fewer and then −1."""
    lines = []
    for group in np.unique(groups):
        rows = np.flatnonzero(groups == group)
        fours = np.append(rows, np.full(-len(rows) % 4, -1)).reshape(-1, 4)
        lines.append(np.column_stack([np.full(len(fours), group), fours]))
    return np.vstack(lines)


@kernel
def group_sums(values: np.ndarray, shift: np.ndarray, fours: np.ndarray, sums: np.ndarray) -> None:
    """With y = values − shift, add each group's count, Σy and Σy² to `sums`, passing over NaN."""
    blank = np.empty(len(shift), values.dtype)
    for e in range(len(blank)):
        blank[e] = np.nan
    for line in fours:
        count, total, squares = sums[0, line[0]], sums[1, line[0]], sums[2, line[0]]
        y0, y1 = values[line[1]], values[line[2]] if line[2] >= 0 else blank
        y2 = values[line[3]] if line[3] >= 0 else blank
        y3 = values[line[4]] if line[4] >= 0 else blank
        for e in range(len(shift)):
            w0, w1, w2, w3 = y0[e], y1[e], y2[e], y3[e]
            d0, d1 = _less(w0, shift[e]), _less(w1, shift[e])
            d2, d3 = _less(w2, shift[e]), _less(w3, shift[e])
            count[e] += np.int32((w0 == w0) + (w1 == w1) + (w2 == w2) + (w3 == w3))
            total[e] += (d0 + d1) + (d2 + d3)
            squares[e] = squares[e] + d0 * d0 + d1 * d1 + d2 * d2 + d3 * d3


@kernel
def _less(value: float, shift: float) -> float:
    return value - shift if value == value else 0.0


@kernel
def bin_variances(
    squares: np.ndarray,
    df: np.ndarray,
    offsets: np.ndarray,
    step: float,
    table: np.ndarray,
    dfs: np.ndarray,
) -> None:
    """By bin of log(squares/df), whose middle is 0: add 1, offset, offset², y, y² and the variance.

    y is the log + `offsets[df]`. A variance of 0 goes to the first bin, without a y. `dfs` counts
    each df.
    """
    last = len(table) - 1
    for e in range(len(squares)):
        dfs[df[e]] += 1
        if not df[e]:
            continue
        variance, offset = squares[e] / df[e], offsets[df[e]]
        positive, log = variance > 0.0, np.log(variance)
        y = log + offset if positive else 0.0
        row = np.uint64(min(max(log * (1 / step) + len(table) // 2, 1), last) if positive else 0)
        table[row, 0] += 1.0
        table[row, 1] += offset
        table[row, 2] += offset * offset
        table[row, 3] += y
        table[row, 4] += y * y
        table[row, 5] += variance


@kernel
def pair_differences(
    values: np.ndarray, first: np.ndarray, second: np.ndarray, out: np.ndarray
) -> None:
    """`(values[first] − values[second]) / √2`."""
    for i in range(len(out)):
        x, y, result = values[first[i]], values[second[i]], out[i]
        for e in range(len(result)):
            result[e] = (np.float64(x[e]) - y[e]) * 0.5**0.5
