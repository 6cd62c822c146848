"""Least squares for every column of a piece, with the true labels and with shuffled ones.

With r what the nuisance leaves of a column, and x a contrast of length 1 that is clear of the
nuisance, the group term explains c = x·r and leaves |r|² − c². Only c depends on the labels, so
all relabellings of all columns are one matrix product.
"""

from dataclasses import dataclass

import numpy as np

from isn_dask.analysis.design import DEPENDENT, Design
from isn_dask.analysis.inputs import infinite_weights
from isn_dask.analysis.moderation import Prior
from isn_dask.engine.blocks import as_key, cut
from isn_dask.kernels.columns import project, scaled_residuals, tally

_ROUNDING = 1e-13  # the share of a sum of squares that subtracting from it can leave
_TIE = 1e-5  # above the error of a float32 product, so that a tie always counts against a finding
_BATCH_VALUES = 2**20  # null statistics held at a time


class Fit:
    """The model on each column. A column with gaps has the model of its own samples."""

    def __init__(self, design: Design, values: np.ndarray) -> None:
        self.design, self.values = design, design.units(values)
        n, width = self.values.shape
        # With an intercept, any of a column's values can stand for its level.
        self.shift = self.values[0].astype(np.float64) if design.pairs is None else np.zeros(width)
        basis = np.vstack([design.nuisance, design.contrast])
        projections, squares = project(self.values, self.shift, basis)
        self.on_nuisance, self.explained = projections[:-1], projections[-1]
        self.gappy = np.flatnonzero(~np.isfinite(squares))
        with np.errstate(invalid="ignore", over="ignore"):
            self.total = squares - np.einsum("ae,ae->e", self.on_nuisance, self.on_nuisance)
        self.length = np.full(width, design.length)  # NaN where the groups cannot be compared
        self.df = np.full(width, n - len(basis))
        if len(self.gappy):
            self.gaps = _Gaps(design, self.values.take(self.gappy, axis=1))
            explained, length = (row[0] for row in self.gaps.along(design.contrast[None]))
            self.explained[self.gappy], self.total[self.gappy] = explained, self.gaps.total
            self.length[self.gappy] *= np.where(length > 0, length, np.nan)
            self.df[self.gappy] = self.gaps.free - (length > 0)
            squares[self.gappy] = self.gaps.squares
        left = self.total - self.explained**2
        self.residual = np.where((left > _ROUNDING * squares) & (self.df > 0), left, 0)

    def t(self, prior: Prior) -> np.ndarray:
        """The moderated t, or NaN."""
        with np.errstate(divide="ignore", invalid="ignore"):
            t = self.explained / np.sqrt(prior.moderated(self.residual, self.df))
        return np.where(np.isnan(self.length), np.nan, t)

    def null(self, prior: Prior, contrasts: "Contrasts") -> tuple[np.ndarray, np.ndarray]:
        """Each contrast's largest |t| over the columns, and how many reach each column's own."""
        largest, reached = np.zeros(len(contrasts.exact)), np.zeros(len(self.df), np.int32)
        if len(self.gappy) < len(self.df):
            largest = self._complete_null(prior, contrasts.rough, reached)
        if len(self.gappy):
            among_gappy, reached[self.gappy] = self._gappy_null(prior, contrasts.exact)
            largest = np.maximum(largest, among_gappy)
        return largest, reached

    def _complete_null(
        self, prior: Prior, contrasts: np.ndarray, reached: np.ndarray
    ) -> np.ndarray:
        # With ρ = c/√(moderated variance at c = 0) and D all degrees of freedom, t² = ρ²/(1−ρ²/D).
        # That rises with ρ alike in all these columns, so only the largest ρ is converted.
        n, width = self.values.shape
        df = n - len(self.design.nuisance) - 1
        with np.errstate(divide="ignore", invalid="ignore"):
            scale = 1 / np.sqrt(prior.moderated(np.maximum(self.total, 0), df))
            scale[~np.isfinite(scale) | ~np.isfinite(self.shift)] = 0
            scale[self.gappy] = 0
            sizes = np.where(scale > 0, np.sqrt(np.maximum(self.total, 0)) * scale, 0)
            observed = np.where(scale > 0, abs(self.explained) * scale - _TIE * sizes, 0)
        scaled = np.empty((n, width), np.float32)
        scaled_residuals(
            self.values, self.shift, self.design.nuisance, self.on_nuisance, scale, scaled
        )
        least = np.maximum(observed, 0).astype(np.float32)
        batches = cut(contrasts, max(256, _BATCH_VALUES // width))
        null = np.empty((len(batches[0]), width), np.float32)
        largest = [
            tally(np.matmul(batch, scaled, out=null[: len(batch)]), least, reached)
            for batch in batches
        ]
        rho = np.concatenate(largest).astype(np.float64) + _TIE * sizes.max()
        with np.errstate(divide="ignore"):
            return rho / np.sqrt(np.maximum(1 - rho * rho / (prior.df + df), 0))

    def _gappy_null(self, prior: Prior, contrasts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gaps, width = self.gaps, len(self.gappy)
        least = np.nan_to_num(abs(self.t(prior)[self.gappy]) * (1 - _TIE)).astype(np.float32)
        largest, reached = np.empty(len(contrasts)), np.zeros(width, np.int32)
        size = max(16, _BATCH_VALUES // 4 // (width * (1 + len(self.design.nuisance))))
        for batch in cut(range(len(contrasts)), size):
            explained, _ = gaps.along(contrasts[as_key(batch)])
            left = np.maximum(gaps.total - explained * explained, 0)
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                t = explained / np.sqrt(prior.moderated(left, np.maximum(gaps.free - 1, 0)))
                t = np.fmax(abs(t), 0).astype(np.float32)
            largest[as_key(batch)] = tally(t, least, reached)
        return largest * (1 + _TIE), reached


@dataclass(frozen=True, eq=False)
class Contrasts:
    """Relabellings, (count, units), in float64 and in float32."""

    exact: np.ndarray
    rough: np.ndarray


class _Gaps:
    """Columns with NaN. On each column's own samples the nuisance is made orthonormal again.

    A product over those samples is the one over all, known to be 0 or 1, less that over the gaps.
    """

    def __init__(self, design: Design, values: np.ndarray) -> None:
        lost = np.isnan(values)
        seen = len(values) - lost.sum(axis=0)
        self.y = np.where(lost, 0, values).astype(np.float64)
        with np.errstate(invalid="ignore", over="ignore"):
            if design.pairs is None:
                self.y -= self.y.sum(axis=0) / np.maximum(seen, 1)
                self.y[lost] = 0
            self.squares = np.einsum("ie,ie->e", self.y, self.y)
        if not np.isfinite(self.squares).all():
            raise infinite_weights()
        self.rows = np.flatnonzero(lost.any(axis=1))
        self.lost, self.nuisance = lost[self.rows].astype(np.float64), design.nuisance[:, self.rows]
        # A Cholesky factor for each column, without the terms that its samples cannot tell apart.
        self.factor: list[list[np.ndarray]] = []
        self.inverse_pivot: list[np.ndarray] = []
        for term in self.nuisance:
            row = self._solve(
                [-self._over_gaps(term * q) for q in self.nuisance[: len(self.factor)]]
            )
            pivot = 1 - self._over_gaps(term * term) - sum(entry * entry for entry in row)
            self.factor.append(row)
            self.inverse_pivot.append(1 / np.sqrt(np.where(pivot > DEPENDENT, pivot, np.inf)))
        self.on_nuisance = self._solve(list(design.nuisance @ self.y))
        self.total = self.squares - sum(part * part for part in self.on_nuisance)
        self.free = seen - sum(inverse > 0 for inverse in self.inverse_pivot)

    def along(self, contrasts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each contrast and column: c, and the length left of the contrast. Both may be 0."""
        part = contrasts[:, self.rows]
        product, squares = contrasts @ self.y, 1 - self._over_gaps(part * part)
        overlaps = self._solve([self._over_gaps(part * -term) for term in self.nuisance])
        for overlap, on_term in zip(overlaps, self.on_nuisance, strict=True):
            product -= overlap * on_term
            squares -= overlap * overlap
        usable = squares > DEPENDENT
        length = np.sqrt(np.maximum(squares, DEPENDENT))
        return product / length * usable, length * usable

    def _over_gaps(self, terms: np.ndarray) -> np.ndarray:
        return terms @ self.lost

    def _solve(self, sides: list[np.ndarray]) -> list[np.ndarray]:
        solved: list[np.ndarray] = []
        for side, row, inverse in zip(sides, self.factor, self.inverse_pivot, strict=True):
            for entry, known in zip(row, solved, strict=True):
                side = side - entry * known
            solved.append(side * inverse)
        return solved
