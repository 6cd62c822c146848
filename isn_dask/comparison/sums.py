"""What each piece of a view adds to the sums behind its distances.

With x a row whose gaps are 0, m its mask of gaps and w the columns' weights:

    products[i, j] = Σ w·x_i·x_j       sums[i] = Σ w·x_i        count = Σ w
    lost_squares[i, j] = Σ w·x_i²·m_j  lost_sums[i, j] = Σ w·x_i·m_j   both_lost[i, j] = Σ w·m_i·m_j

The last three take out what two rows do not share, and exist only once a piece has had a gap. The
metric `gram` centres the columns and only counts each row's `gaps`, which then stand at the mean;
`spread` does the same, with only the diagonal of the products, as `squares`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from isn_dask.blocks.devices import gpu_module
from isn_dask.blocks.reduce import Piece, Totals
from isn_dask.comparison.weights import checked_weights
from isn_dask.errors import InputError
from isn_dask.kernels import gram

CENTRED = ("euclidean", "gram", "spread")


@dataclass(frozen=True, eq=False)
class Sums:
    """The settings of one pass over a view."""

    metric: str
    standardize: bool
    dtype: np.dtype  # of the products within a piece; pieces are summed in float64
    noise: float  # the relative spread below which a column is constant
    weights_of: Callable[[Piece], np.ndarray] | None = None
    row_shift: np.ndarray | None = None

    def add(self, totals: Totals, piece: Piece) -> None:
        kernels = kernels_on(not isinstance(piece.values, np.ndarray))
        values, xp = piece.values.astype(self.dtype, copy=False), kernels.arrays()
        weights = None if self.weights_of is None else checked_weights(self.weights_of(piece))
        if self.standardize or self.metric in CENTRED:
            gappy = kernels.centre(values, self.standardize, self.noise)
        else:
            gappy = np.isnan(values).any(axis=0)
            self._check(values)
        if self.row_shift is not None:
            values -= xp.asarray(self.row_shift, self.dtype)[:, None]

        root = xp.ones(values.shape[1], self.dtype)
        if weights is not None:
            root = xp.asarray(np.sqrt(weights), self.dtype)
        add_term(totals, "count", np.float64(values.shape[1] if weights is None else weights.sum()))
        if self.metric == "chi2":
            sums = totals.setdefault("chi2", np.zeros((len(values),) * 2))
            gram.chi_squared(values, root**2, sums)
        elif self.metric == "correspondence":
            add_term(totals, "sums", np.nansum(values, axis=1))
            mass = np.nansum(values, axis=0)
            values /= np.sqrt(np.where(mass > 0, mass, 1))
        if weights is not None:
            values *= root
        if gappy.any() and self.metric in ("gram", "spread"):
            add_term(totals, "gaps", kernels.clear_gaps(values))
        elif gappy.any():
            self._add_gaps(totals, kernels, values, np.flatnonzero(gappy), root)
        if self.metric == "correlation":
            add_term(totals, "sums", values @ root)
        if self.metric == "spread":
            add_term(totals, "squares", np.einsum("ij,ij->i", values, values))
        elif self.metric != "chi2":
            add_term(totals, "products", kernels.products(values))

    def _add_gaps(self, totals: Totals, kernels: Any, values: Any, gappy: Any, root: Any) -> None:
        # Gaps are often in a few rows and columns, and only those need a product.
        xp, n, few = kernels.arrays(), len(values), 2 * len(gappy) < values.shape[1]
        columns = gappy if few else slice(None)
        part = values.take(gappy, 1) if few else values
        gaps = np.isnan(part)
        rows: Any = np.flatnonzero(kernels.clear_gaps(part))
        if few:
            values[:, columns] = part
        block: Any = rows[:, None], rows
        if 10 * len(rows) > 9 * n:
            rows, block = slice(None), ...
        mask = weighted = gaps[rows].astype(self.dtype)
        if self.weights_of:  # counts are exact in float32, and sums of weights are not
            weighted = mask * root[columns].astype(np.float64)
        lost = {"lost_squares": kernels.products(part * part, mask)}
        if self.metric == "correlation":
            lost["lost_sums"] = kernels.products(part.astype(weighted.dtype, copy=False), weighted)
        for key in (*lost, "both_lost"):
            if key not in totals:
                totals[key] = xp.zeros((n, n))
        for key, term in lost.items():
            totals[key][:, rows] += term
        totals["both_lost"][block] += kernels.products(weighted)

    def _check(self, values: Any) -> None:
        if self.metric in ("jaccard", "hamming"):
            bad, wanted = (values != 0) & (values != 1) & ~np.isnan(values), "only 0 and 1"
        elif self.metric in ("chi2", "correspondence"):
            bad, wanted = (values < 0) | np.isinf(values), "finite values of at least 0"
        else:
            return
        if bad.any():
            raise InputError(
                f"The {self.metric} distance takes {wanted}, but the view holds "
                f"{float(values[bad][0]):g}. Transform the view or choose another distance."
            )


def kernels_on(gpu: bool) -> Any:
    """`kernels.gram`, or its counterpart for a GPU."""
    return gpu_module("gram") if gpu else gram


def add_term(totals: Totals, key: Any, term: Any, dtype: Any = np.float64) -> None:
    """Add in place. The first term becomes the total, as `dtype` unless that is None."""
    if key in totals:
        totals[key] += term
    else:
        totals[key] = term if dtype is None else term.astype(dtype, copy=False)


def to_host(totals: Totals) -> Totals:
    """Bring what a GPU summed to the host."""
    return {key: term.get() if hasattr(term, "get") else term for key, term in totals.items()}
