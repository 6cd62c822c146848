"""Least squares for every column of a piece, with the true labels and with shuffled ones.

With r what the nuisance leaves of a column, and x a contrast of length 1 that is clear of the
nuisance, the group term explains c = x·r and leaves |r|² − c². Only c depends on the labels, so
all relabellings of all columns are one matrix product.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from isn_dask.analysis.design import DEPENDENT, Design
from isn_dask.analysis.inputs import infinite_weights
from isn_dask.analysis.moderation import Prior
from isn_dask.blocks.matrices import as_key, cut
from isn_dask.kernels.columns import (
    group_sums,
    project,
    remove_terms,
    scaled_residuals,
    sizes_of_t,
    split_gaps,
    tally,
)

_ROUNDING = 1e-13  # the share of a sum of squares that subtracting from it can leave
_TIE = 1e-5  # above the error of a float32 product, so that a tie always counts against a finding
_TILE = (1024, 384)  # contrasts × columns whose product is still in the cache when it is read
_GAPPY_TILE = (256, 256)  # the same with gaps, which need several products in float64


class Fit:
    """The model on each column. A column with gaps has the model of its own samples."""

    def __init__(self, design: Design, values: np.ndarray) -> None:
        self.design, self.given, self.values = design, values, design.units(values)
        (n, width), basis = self.values.shape, design.basis
        # With an intercept, any of a column's values can stand for its level.
        projections, sums, finite = project(self.values, design.pairs is None, basis, _ROUNDING)
        self.shift, squares, self.total, self.residual = sums
        self.on_nuisance, self.explained = projections[:-1], projections[-1]
        self.gappy = np.empty(0, np.int64) if finite else np.flatnonzero(~np.isfinite(squares))
        self.length = np.full(width, design.length)  # NaN where the groups cannot be compared
        self.df = np.full(width, n - len(basis))
        if len(self.gappy):
            gappy = self.values if len(self.gappy) == width else self.values.take(self.gappy, 1)
            self.gaps = _Gaps(design, gappy)
            terms = self.gaps.terms(basis[-1:])
            (products,), (left,) = self.gaps.along(basis[-1:], terms, slice(0, None))
            length = np.sqrt(np.where(left > DEPENDENT, left, np.nan))
            explained = np.nan_to_num(products / length)
            self.explained[self.gappy], self.total[self.gappy] = explained, self.gaps.total
            self.length[self.gappy] *= length
            self.df[self.gappy] = self.gaps.free - (length > 0)
            left = self.gaps.total - explained**2
            proper = (left > _ROUNDING * self.gaps.squares) & (self.df[self.gappy] > 0)
            self.residual[self.gappy] = np.where(proper, left, 0)

    def t(self, prior: Prior) -> np.ndarray:
        """The moderated t, or NaN."""
        with np.errstate(divide="ignore", invalid="ignore"):
            t = self.explained / np.sqrt(prior.moderated(self.residual, self.df))
        return np.where(np.isnan(self.length), np.nan, t) if len(self.gappy) else t

    def means(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Some columns' plain means in the case and in the reference, and their sample counts."""
        design, n = self.design, len(self.given)
        if design.pairs is None and len(design.nuisance) == 1 and not len(self.gappy):
            mean = self.shift[chosen] + self.on_nuisance[0, chosen] * design.nuisance[0, 0]
            difference, share = self.explained[chosen] / design.length, design.is_case.mean()
            reference = mean - share * difference
            return reference + difference, reference, np.full(len(chosen), n)
        sums, part = np.zeros((3, 2, len(chosen))), self.given.take(chosen, axis=1)
        if design.pairs is not None and len(self.gappy):  # a gap takes its partner out too
            both = part[design.pairs]
            part[design.pairs] = np.where(np.isnan(both).any(axis=0), np.nan, both)
        group_sums(part, np.zeros(len(chosen)), design.fours, sums)
        reference, case = sums[1] / sums[0]
        return case, reference, sums[0].sum(axis=0).astype(np.int64)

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
        rho = np.zeros(len(contrasts))
        for rows in map(as_key, cut(range(len(contrasts)), _TILE[0])):
            for columns in map(as_key, cut(range(width), _TILE[1])):
                null = contrasts[rows] @ scaled[:, columns]
                rho[rows] = np.maximum(rho[rows], tally(null, least[columns], reached[columns]))
        rho += _TIE * sizes.max()
        with np.errstate(divide="ignore"):
            return rho / np.sqrt(np.maximum(1 - rho * rho / (prior.df + df), 0))

    def _gappy_null(self, prior: Prior, contrasts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gaps, width = self.gaps, len(self.gappy)
        least = np.nan_to_num(abs(self.t(prior)[self.gappy]) * (1 - _TIE)).astype(np.float32)
        largest, reached = np.zeros(len(contrasts)), np.zeros(width, np.int32)
        df = np.maximum(gaps.free - 1, 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            # The moderated variance is variance − slope·c².
            variance, slope = prior.moderated(gaps.total, df), 1 / (prior.df + df)
        for rows in map(as_key, cut(range(len(contrasts)), _GAPPY_TILE[0])):
            terms = gaps.terms(contrasts[rows])
            for columns in map(as_key, cut(range(width), _GAPPY_TILE[1])):
                products, squares = gaps.along(contrasts[rows], terms, columns)
                t = np.empty(products.shape, np.float32)
                sizes_of_t(products, squares, variance[columns], slope[columns], DEPENDENT, t)
                largest[rows] = np.maximum(
                    largest[rows], tally(t, least[columns], reached[columns])
                )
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
        self.y, lost = np.empty(values.shape), np.empty(values.shape)
        seen, _, self.squares = sums = np.zeros((3, values.shape[1]))
        split_gaps(values, design.pairs is None, self.y, lost, sums)
        if not np.isfinite(self.squares).all():
            raise infinite_weights()
        self.rows = np.flatnonzero(np.isnan(values).any(axis=1))
        self.lost = lost if len(self.rows) == len(lost) else lost[self.rows]
        self.nuisance = design.nuisance[:, self.rows]
        # Gram-Schmidt in each column, without the terms that its samples cannot tell apart.
        k, width = len(self.nuisance), values.shape[1]
        self.factor, self.on_nuisance = np.zeros((k, k, width)), np.zeros((k, width))
        for a, term in enumerate(self.nuisance):
            overlaps = (-term * self.nuisance[: a + 1]) @ self.lost
            products, squares = design.nuisance[a : a + 1] @ self.y, overlaps[a:] + 1
            remove_terms(
                overlaps[:a].reshape(a, 1, width),
                self.factor,
                self.on_nuisance,
                0,
                products,
                squares,
            )
            self.factor[a, :a] = overlaps[:a]
            self.factor[a, a] = 1 / np.sqrt(np.where(squares[0] > DEPENDENT, squares[0], np.inf))
            self.on_nuisance[a] = products[0] * self.factor[a, a]
        self.total = self.squares - np.einsum("ae,ae->e", self.on_nuisance, self.on_nuisance)
        self.free = seen.astype(np.int64) - np.count_nonzero(self.factor.diagonal(), axis=1)

    def terms(self, contrasts: np.ndarray) -> np.ndarray:
        """What each gap takes from the contrasts' products with themselves and the nuisance."""
        part = contrasts[:, self.rows]
        return np.concatenate([part * -other for other in (part, *self.nuisance)])

    def along(
        self, contrasts: np.ndarray, terms: np.ndarray, columns: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        """With x what a column's samples and nuisance leave of a contrast: x·y, and x·x."""
        products = contrasts @ self.y[:, columns]
        sums = (terms @ self.lost[:, columns]).reshape(-1, *products.shape)
        sums[0] += 1
        remove_terms(sums[1:], self.factor, self.on_nuisance, columns.start, products, sums[0])
        return products, sums[0]
