"""Signed strengths of dense Pearson networks, without their edges.

Let z_j be feature j centred and of length 1, and y_qj the same without sample q (0 at q). Then

    strength[q, j] = N·z_j·S − (N−1)·y_qj·T_q − 1        S = Σ_k z_k      T_q = Σ_k y_qk

where the 1 is the node's pair with itself. Off sample q, y_qj is a_qj·z_j plus a constant, with
a = 1/√(1−h) of `kernels.pearson`. So one pass over the features sums T, and a second one takes
y_qj·T_q = a_qj·z_j·T_q: each is one N × N × p product. Where q holds nearly all of a feature's
variance, y is used as it is; where the feature is constant without q, it leaves S and T for q.
"""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from isn_dask.blocks.lazy import from_blocks, window_of
from isn_dask.blocks.matrices import Blocks, Index, as_array, as_key, digest
from isn_dask.blocks.reduce import Piece, Totals, reduce_columns
from isn_dask.blocks.resources import budget
from isn_dask.estimation.edges import AllPairs
from isn_dask.estimation.recipe import Recipe
from isn_dask.estimation.selection import is_dense
from isn_dask.kernels import pearson
from isn_dask.schema import weights_of

_PRODUCTS_PER_WEIGHT = 16  # multiply-adds of BLAS that take about as long as one weight


def closed_form(nets: xr.Dataset) -> np.ndarray | None:
    """The strengths, or None where this form is invalid, slower than the edges or too large."""
    window = window_of(weights_of(nets).data)
    if window is None or not (window.has_all_columns and is_dense(nets)):
        return None
    recipe = window.blocks
    if not isinstance(recipe, Recipe) or not isinstance(recipe.edges, AllPairs):
        return None
    if recipe.metric.token != "pearson":
        return None
    samples, back = np.unique(as_array(window.rows), return_inverse=True)
    n, p, limit = recipe.shape[0], recipe.edges.n_nodes, budget()
    task_bytes = 32 * len(samples) * n
    fits = task_bytes * limit.threads <= max(limit.spare(8 * len(samples) * p), 2**26)
    if n > _PRODUCTS_PER_WEIGHT * p or not fits:
        return None
    visit = partial(
        reduce_columns,
        from_blocks(_Measurements(recipe)),
        cost=1e-8 + 2e-11 * len(samples),
        task_bytes=task_bytes,
        label="Summing strengths",
    )
    totals = visit(partial(_add_sums, samples)).total
    # Centring T_q over the other samples adds the constants that turn a·z into y.
    sums, own = totals["T"], (np.arange(len(samples)), samples)
    sums[own] = 0
    sums -= sums.sum(axis=1, keepdims=True) / (n - 1)
    sums[own] = 0
    strengths = np.empty((len(samples), p))
    add = partial(_add_strengths, samples, totals["S"], sums, totals.get("lone"))
    for columns, block in visit(add).total["blocks"]:
        strengths[:, as_key(columns)] = block
    if "lone" in totals:  # a node's last partner may be the one that left
        strengths[np.isnan(strengths).sum(axis=1) == p - 1] = np.nan
    return strengths if np.array_equal(back, own[0]) else strengths[back]


class _Measurements(Blocks):
    """The samples × nodes that the networks are made of. Pieces come transposed in memory."""

    def __init__(self, recipe: Recipe) -> None:
        self.cohort, self.locations = recipe.cohort, recipe.locations
        self.shape, self.dtype = (recipe.shape[0], recipe.edges.n_nodes), np.dtype(np.float64)
        self.token = digest("measurements", self.cohort.token)
        self.block_shape = (self.shape[0], max(64, 2**18 // self.shape[0]))

    def fill(self, band: Index, rows: Index, out: np.ndarray) -> None:
        out[...] = self.fresh(rows, band)

    def fresh(self, rows: Index, columns: Index, on_device: bool = False) -> Any:
        return self.cohort.read(as_array(columns)).T[as_key(rows)]


class _Panel:
    """Some features, as the chosen samples see them."""

    def __init__(self, samples: np.ndarray, piece: Piece) -> None:
        statistics = pearson.prepare(np.ascontiguousarray(piece.values.T))
        self.z, n = statistics.z, len(statistics.u)
        self.a = statistics.u if len(samples) == n else statistics.u[samples]
        self.a *= 1 / (n - 1)
        self.a += 1
        # The (row, feature) pairs that need their own y, which is NaN for a lone sample.
        self.features = np.flatnonzero(np.isin(statistics.extreme, samples))
        self.rows = np.searchsorted(samples, statistics.extreme[self.features])
        self.y = statistics.z_without[statistics.slot[self.features]]
        self.a[self.rows, self.features] = 0


def _add_sums(samples: np.ndarray, totals: Totals, piece: Piece) -> None:
    panel = _Panel(samples, piece)
    sums, lone = panel.a @ panel.z, np.isnan(panel.y).any(axis=1)
    np.add.at(sums, panel.rows[~lone], panel.y[~lone])
    totals["T"] = np.add(sums, totals.get("T", 0), out=sums)
    totals["S"] = totals.get("S", 0) + panel.z.sum(axis=0)
    if lone.any():
        if "lone" not in totals:
            totals["lone"] = np.zeros(sums.shape)
        np.add.at(totals["lone"], panel.rows[lone], panel.z[panel.features[lone]])


def _add_strengths(
    samples: np.ndarray,
    everyone: np.ndarray,
    without: np.ndarray,
    lone: np.ndarray | None,
    totals: Totals,
    piece: Piece,
) -> None:
    panel, n = _Panel(samples, piece), len(everyone)
    block = without @ panel.z.T
    block *= panel.a
    block[panel.rows, panel.features] = np.einsum("ij,ij->i", panel.y, without[panel.rows])
    block *= 1 - n
    block += n * (panel.z @ everyone) - 1
    if lone is not None:
        rows = np.flatnonzero(lone.any(axis=1))
        block[rows] -= n * (lone[rows] @ panel.z.T)
    totals.setdefault("blocks", []).append((piece.columns, block))
