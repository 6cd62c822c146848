"""The passes over a cohort that SWEET and BONOBO make before any edge."""

from collections.abc import Callable
from functools import partial

import numpy as np

from isn_dask.blocks.lazy import from_blocks
from isn_dask.blocks.matrices import Blocks
from isn_dask.blocks.reduce import Piece, Totals, reduce_columns
from isn_dask.kernels.scores import LEAST_REMAINDER

Term = Callable[[np.ndarray], np.ndarray]


def mean_correlations(table: Blocks) -> np.ndarray:
    """Each sample's mean correlation with the others, with no samples × samples matrix."""
    mean = _means(table, lambda x: x)[:, None]
    spread = np.sqrt(_means(table, lambda x: (x - mean) ** 2))[:, None]
    # Rounding in the mean must not give a constant sample a spread.
    spread[~(spread > 1e-13 * abs(mean)) | np.isinf(spread)] = np.nan
    if np.isnan(spread).any():
        return spread[:, 0]

    def with_everyone(x: np.ndarray) -> np.ndarray:
        scores = (x - mean) / spread
        return scores * scores.sum(axis=0)

    return (_means(table, with_everyone) - 1) / (table.shape[0] - 1)


def tuned_deltas(table: Blocks) -> np.ndarray:
    """BONOBO's δ for each sample, from the features' variances without it."""
    root, mean = _means(table, lambda x: np.stack([np.sqrt(v := _variances_without(x)), v]))
    spread = _means(table, lambda x: (_variances_without(x) - mean[:, None]) ** 2)
    return spread / (3 * np.where(spread > 0, spread, np.nan) + 2 * root)


def mean_and_spread(weights: Blocks) -> np.ndarray:
    """Of all the entries together."""
    origin = weights.read(range(1), range(1))[0, 0]  # near the mean, so that no digits cancel
    total, squares = _sum(weights, partial(_moments, origin)) / np.prod(weights.shape)
    return np.array([origin + total, np.sqrt(max(0, squares - total**2))])


def _moments(origin: float, x: np.ndarray) -> np.ndarray:
    x -= origin
    return np.array([x.sum(), np.vdot(x, x)])


def _variances_without(x: np.ndarray) -> np.ndarray:
    n, centred = len(x), x - x[0]
    squares = (centred - centred.mean(axis=0)) ** 2
    whole = squares.sum(axis=0)
    rest = whole - squares * (n / (n - 1))
    for q, j in np.argwhere(rest < LEAST_REMAINDER * whole):
        others = np.delete(x[:, j], q)
        rest[q, j] = np.var(others - others[0]) * (n - 1)
    return rest / (n - 2)


def _means(table: Blocks, term: Term) -> np.ndarray:
    return _sum(table, lambda x: term(x).sum(axis=-1)) / table.shape[1]


def _sum(matrix: Blocks, term: Term) -> np.ndarray:
    def add(totals: Totals, piece: Piece) -> None:
        with np.errstate(all="ignore"):  # the caller refuses what is not finite
            totals["sum"] = totals.get("sum", 0) + term(piece.values)

    return reduce_columns(from_blocks(matrix), add, label="Surveying the cohort").total["sum"]
