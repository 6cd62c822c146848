"""Signed strengths of dense Pearson networks, without their edges.

Let z_j be feature j centred and of length 1, and y_qj the same as sample q's network counts it:
y_qj = a_qj·P_q z_j, where P_q centres the other samples and multiplies q by √κ_q. Then

    strength[q, j] = (1−w)·z_j·S + w·y_qj·T_q − 1        S = Σ_k z_k      T_q = Σ_k y_qk

where the 1 is the node's pair with itself, and a, κ and w are those of `kernels.pearson`. So one
pass over the features sums T, and a second one takes y_qj·T_q = a_qj·z_j·P_q T_q: each is one
N × N × p product. Where q holds nearly all of a feature's variance, y is used as it is; where the
feature is constant without q, it leaves S and T for q.
"""

from functools import partial

import numpy as np
import xarray as xr

from isn_dask.blocks.lazy import from_blocks
from isn_dask.blocks.matrices import as_key
from isn_dask.blocks.reduce import Piece, Totals, reduce_columns
from isn_dask.blocks.resources import budget
from isn_dask.estimation.origins import dense_formula
from isn_dask.estimation.selection import is_dense
from isn_dask.kernels import pearson
from isn_dask.kernels.pearson import Formula
from isn_dask.schema import weights_of

_PRODUCTS_PER_WEIGHT = 16  # multiply-adds of BLAS that take about as long as one weight


def closed_form(nets: xr.Dataset) -> np.ndarray | None:
    """The strengths, or None where this form is invalid, slower than the edges or too large."""
    dense = dense_formula(weights_of(nets).data)
    if dense is None or not is_dense(nets):
        return None
    samples, back = np.unique(dense.rows, return_inverse=True)
    (n, p), limit = dense.values.shape, budget()
    task_bytes = 32 * len(samples) * n
    fits = task_bytes * limit.threads <= max(limit.spare(8 * len(samples) * p), 2**26)
    if n > _PRODUCTS_PER_WEIGHT * p or not fits:
        return None
    visit = partial(
        reduce_columns,
        from_blocks(dense.values),
        cost=1e-8 + 2e-11 * len(samples),
        task_bytes=task_bytes,
        label="Summing strengths",
    )
    totals = visit(partial(_add_sums, dense.formula, samples)).total
    # P_q leaves the other samples of a y as they are, and its own entry must stay too.
    own, root = (np.arange(len(samples)), samples), np.sqrt(dense.formula.kappa[samples])
    sums = totals["T"]
    kept = sums[own] * root + totals["own"]
    sums[own] = 0
    sums -= sums.sum(axis=1, keepdims=True) / (n - 1)
    sums[own] = kept * root
    strengths = np.empty((len(samples), p))
    add = partial(_add_strengths, dense.formula, samples, totals | {"own": kept})
    for columns, block in visit(add).total["blocks"]:
        strengths[:, as_key(columns)] = dense.gain * (block - dense.shift * (p - 1))
    if "lone" in totals:  # a node's last partner may be the one that left
        strengths[np.isnan(strengths).sum(axis=1) == p - 1] = np.nan
    return strengths if np.array_equal(back, own[0]) else strengths[back]


class _Panel:
    """Some features, as the chosen samples see them."""

    def __init__(self, formula: Formula, samples: np.ndarray, piece: Piece) -> None:
        statistics = pearson.prepare(np.ascontiguousarray(piece.values.T), formula)
        self.z, n = statistics.z, len(statistics.u)
        self.a = statistics.u if len(samples) == n else statistics.u[samples]
        self.a *= statistics.terms[samples, :1]
        self.a += 1
        # The (row, feature) pairs that need their own y, which is NaN for a lone sample.
        self.features = np.flatnonzero(np.isin(statistics.extreme, samples))
        self.rows = np.searchsorted(samples, statistics.extreme[self.features])
        self.y = statistics.z_without[statistics.slot[self.features]]
        self.a[self.rows, self.features] = 0
        at = np.arange(len(self.y)), samples[self.rows]
        self.own, self.y[at] = np.nan_to_num(self.y[at]), 0


def _add_sums(formula: Formula, samples: np.ndarray, totals: Totals, piece: Piece) -> None:
    panel = _Panel(formula, samples, piece)
    sums, lone = panel.a @ panel.z, np.isnan(panel.y).any(axis=1)
    np.add.at(sums, panel.rows[~lone], panel.y[~lone])
    totals["T"] = np.add(sums, totals.get("T", 0), out=sums)
    totals["S"] = totals.get("S", 0) + panel.z.sum(axis=0)
    totals["own"] = totals.get("own", 0) + np.bincount(panel.rows, panel.own, len(samples))
    if lone.any():
        if "lone" not in totals:
            totals["lone"] = np.zeros(sums.shape)
        np.add.at(totals["lone"], panel.rows[lone], panel.z[panel.features[lone]])


def _add_strengths(
    formula: Formula, samples: np.ndarray, sums: Totals, totals: Totals, piece: Piece
) -> None:
    panel = _Panel(formula, samples, piece)
    block = sums["T"] @ panel.z.T
    block *= panel.a
    direct = np.einsum("ij,ij->i", panel.y, sums["T"][panel.rows])
    block[panel.rows, panel.features] = direct + panel.own * sums["own"][panel.rows]
    block *= formula.w[samples, None]
    block += np.outer(formula.c[samples], panel.z @ sums["S"]) - 1
    if "lone" in sums:
        rows = np.flatnonzero(sums["lone"].any(axis=1))
        block[rows] -= formula.c[samples[rows], None] * (sums["lone"][rows] @ panel.z.T)
    totals.setdefault("blocks", []).append((piece.columns, block))
