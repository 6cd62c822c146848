"""What each piece of a view adds to the sums behind its distances.

With x a row whose gaps are 0, m its mask of gaps and w the columns' weights:

    products[i, j] = Σ w·x_i·x_j       sums[i] = Σ w·x_i        count = Σ w
    lost_squares[i, j] = Σ w·x_i²·m_j  lost_sums[i, j] = Σ w·x_i·m_j   both_lost[i, j] = Σ w·m_i·m_j

The last three take out what two rows do not share, and exist only once a piece has had a gap.
"""

import importlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from isn_dask.blocks.reduce import Piece, Totals
from isn_dask.comparison.weights import Weighting, checked
from isn_dask.errors import InputError
from isn_dask.kernels import gram


@dataclass(frozen=True, eq=False)
class Sums:
    """The settings of one pass over a view."""

    metric: str
    standardize: bool
    dtype: np.dtype  # of the products within a piece; pieces are summed in float64
    noise: float  # the relative spread below which a column is constant
    weights: Weighting | None = None
    row_shift: np.ndarray | None = None

    def add(self, totals: Totals, piece: Piece) -> None:
        values, kernels = piece.values.astype(self.dtype, copy=False), kernels_for(piece.values)
        xp = kernels.arrays()
        weights = None if self.weights is None else checked(self.weights.of(piece))
        if self.standardize or self.metric == "euclidean":
            gappy = kernels.centre(values, self.standardize, self.noise)
        else:
            gappy = np.isnan(values).any(axis=0)
            self._check(values)
        if self.row_shift is not None:
            values -= xp.asarray(self.row_shift, self.dtype)[:, None]

        root = xp.ones(values.shape[1], self.dtype)
        if weights is not None:
            root = xp.asarray(np.sqrt(weights), self.dtype)
        _add(totals, "count", np.float64(values.shape[1] if weights is None else weights.sum()))
        if self.metric == "chi2":
            sums = totals.setdefault("chi2", np.zeros((len(values),) * 2))
            gram.chi_squared(values, root**2, sums)
        elif self.metric == "correspondence":
            _add(totals, "sums", np.nansum(values, axis=1))
            mass = np.nansum(values, axis=0)
            values /= np.sqrt(np.where(mass > 0, mass, 1))
        if weights is not None:
            values *= root
        if gappy.any():
            self._add_gaps(totals, values, np.flatnonzero(gappy), root)
        if self.metric == "correlation":
            _add(totals, "sums", values @ root)
        if self.metric != "chi2":
            _add(totals, "products", kernels.products(values))

    @staticmethod
    def fetch(totals: Totals) -> Totals:
        """Bring what a GPU summed to the host."""
        return {key: term.get() if hasattr(term, "get") else term for key, term in totals.items()}

    def _add_gaps(self, totals: Totals, values: Any, gappy: Any, root: Any) -> None:
        # Gaps are often in a few rows and columns, and only those need a product.
        kernels, few = kernels_for(values), 2 * len(gappy) < values.shape[1]
        columns = gappy if few else slice(None)
        part = values[:, columns]
        gaps = np.isnan(part)
        kernels.clear_gaps(part)
        if few:
            values[:, columns] = part
        rows = np.flatnonzero(gaps.any(axis=1))
        mask = weighted = gaps[rows].astype(self.dtype)
        if self.weights is not None:  # counts are exact in float32, and sums of weights are not
            weighted = mask * root[columns].astype(np.float64)
        lost = {"lost_squares": kernels.products(part * part, mask)}
        if self.metric == "correlation":
            lost["lost_sums"] = kernels.products(part.astype(weighted.dtype, copy=False), weighted)
        for key in (*lost, "both_lost"):
            if key not in totals:
                totals[key] = kernels.arrays().zeros((len(values),) * 2)
        for key, term in lost.items():
            totals[key][:, rows] += term
        totals["both_lost"][rows[:, None], rows] += kernels.products(weighted)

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


def kernels_for(values: Any) -> Any:
    """`kernels.gram` or its GPU counterpart, whichever takes `values`."""
    on_host = isinstance(values, np.ndarray)
    return gram if on_host else importlib.import_module("isn_dask.kernels.gpu.gram")


def _add(totals: Totals, key: str, term: Any) -> None:
    if key in totals:
        totals[key] += term
    else:
        totals[key] = term.astype(np.float64, copy=False)
