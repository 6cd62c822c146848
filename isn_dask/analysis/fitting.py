"""Least squares for every column of a piece, with the true outcomes and with shuffled ones.

With r what the nuisance leaves of a column, and x orthonormal contrasts that are clear of the
nuisance, the tested terms explain S = Σ(x·r)² and leave |r|² − S. Only S depends on the outcomes,
so all relabellings of all columns are one matrix product.

Shuffles are compared as ρ = 1/√(1/(q·F) + 1/D), for q contrasts and the D degrees of freedom of a
column without gaps. That rises with F, and in such a column is just √S times a constant.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from isn_dask.analysis.design import DEPENDENT, Design
from isn_dask.analysis.inputs import infinite_weights
from isn_dask.analysis.moderation import Prior
from isn_dask.blocks.matrices import as_key, cut
from isn_dask.kernels.columns import (
    project,
    remove_terms,
    scaled_residuals,
    split_gaps,
    to_unit_length,
)

TIE = 1e-5  # above the error of a float32 product, so that a tie always counts against a finding
_ROUNDING = 1e-13  # the share of a sum of squares that subtracting from it can leave
_TILE = (1024, 384)  # contrasts × columns whose product is still in the cache when it is read
_GAPPY_TILE = (256, 256)  # the same with gaps, which need several products in float64


@dataclass(frozen=True, eq=False)
class Draws:
    """Relabellings, (count, contrasts, units), in float64 and in float32."""

    exact: np.ndarray
    rough: np.ndarray


Tiles = Iterator[tuple[Any, np.ndarray, np.ndarray]]


def rho_of(sizes: np.ndarray, design: Design, prior: Prior) -> np.ndarray:
    """ρ, from √F."""
    with np.errstate(divide="ignore"):
        return (1 / (len(design.contrasts) * sizes**2) + 1 / (prior.df + design.df)) ** -0.5


class Fit:
    """The model on each column. A column with gaps has the model of its own samples."""

    def __init__(self, design: Design, values: np.ndarray) -> None:
        self.design, self.values = design, design.units(values)
        width, k = values.shape[1], len(design.nuisance)
        # With an intercept, any of a column's values can stand for its level.
        found = project(self.values, design.pairs is None, design.basis, k, _ROUNDING)
        projections, (self.shift, squares, self.total, self.residual), finite = found
        self.on_nuisance, self.explained = projections[:k], projections[k:]
        self.gappy = np.empty(0, np.int64) if finite else np.flatnonzero(~np.isfinite(squares))
        self.length = np.full(width, design.length)  # NaN where a contrast cannot be estimated
        self.df = np.full(width, design.df)
        if len(self.gappy):
            gappy = self.values if len(self.gappy) == width else self.values.take(self.gappy, 1)
            self.gaps, own = _Gaps(design, gappy), design.contrasts[None]
            explained, inverse = np.array(self.gaps.along(own, self.gaps.terms(own)))[:, :, 0]
            self.explained[:, self.gappy], self.total[self.gappy] = explained, self.gaps.total
            self.length[self.gappy] /= np.where(inverse.all(axis=0), inverse[0], np.nan)
            self.df[self.gappy] = self.gaps.free - np.count_nonzero(inverse, axis=0)
            left = self.gaps.total - (explained**2).sum(axis=0)
            proper = (left > _ROUNDING * self.gaps.squares) & (self.df[self.gappy] > 0)
            self.residual[self.gappy] = np.where(proper, left, 0)

    def t(self, prior: Prior) -> np.ndarray:
        """The moderated t, for several contrasts the root of the moderated F, or NaN."""
        several = len(self.explained) > 1
        explained = np.sqrt((self.explained**2).mean(axis=0)) if several else self.explained[0]
        with np.errstate(divide="ignore", invalid="ignore"):
            t = explained / np.sqrt(prior.moderated(self.residual, self.df))
        return np.where(np.isnan(self.length), np.nan, t) if len(self.gappy) else t

    def ceiling(self, prior: Prior) -> np.ndarray:
        """The most that √S can be in the units of ρ, which sets the scale of rounding."""
        total = np.maximum(self.total, 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.nan_to_num(np.sqrt(total / prior.moderated(total, self.df)), posinf=0)

    def null(self, prior: Prior, draws: Draws) -> Tiles:
        """Some draws, some columns and their ±ρ in float32, until all have come."""
        if len(self.gappy) < len(self.df):
            yield from self._complete_null(prior, draws.rough)
        if len(self.gappy):
            yield from self._gappy_null(prior, draws.exact)

    def _complete_null(self, prior: Prior, draws: np.ndarray) -> Tiles:
        (n, width), q = self.values.shape, draws.shape[1]
        with np.errstate(divide="ignore", invalid="ignore"):
            scale = np.nan_to_num(self.ceiling(prior) / np.sqrt(self.total), posinf=0)
        scale[self.gappy] = 0
        scaled = np.empty((n, width), np.float32)
        scaled_residuals(
            self.values, self.shift, self.design.nuisance, self.on_nuisance, scale, scaled
        )
        whole = np.delete(np.arange(width), self.gappy)
        scaled = scaled.take(whole, axis=1) if len(self.gappy) else scaled
        for rows in map(as_key, cut(range(len(draws)), -(-_TILE[0] // q))):
            for columns in map(as_key, cut(range(len(whole)), _TILE[1])):
                null = draws[rows].reshape(-1, n) @ scaled[:, columns]
                if q > 1:
                    null = null.reshape(-1, q, null.shape[1])
                    null = np.sqrt(np.einsum("bqe,bqe->be", null, null))
                yield rows, whole[columns], null

    def _gappy_null(self, prior: Prior, draws: np.ndarray) -> Tiles:
        gaps, df = self.gaps, np.maximum(self.gaps.free - draws.shape[1], 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            # The moderated variance is variance − S/(d₀ + df).
            variance = prior.moderated(gaps.total, df)
            slope = 1 / (prior.df + df) - 1 / (prior.df + self.design.df)
        for rows in map(as_key, cut(range(len(draws)), _GAPPY_TILE[0])):
            terms = gaps.terms(draws[rows])
            for columns in map(as_key, cut(range(len(self.gappy)), _GAPPY_TILE[1])):
                explained = sum(c * c for c in gaps.along(draws[rows], terms, columns)[0])
                with np.errstate(divide="ignore", invalid="ignore"):
                    null = explained / (variance[columns] - slope[columns] * explained)
                yield rows, self.gappy[columns], np.sqrt(np.fmax(null, 0, dtype=np.float32))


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
            earlier = overlaps[:a].reshape(a, 1, width)
            remove_terms(earlier, self.factor, self.on_nuisance, 0, products, squares)
            self.factor[a, :a] = overlaps[:a]
            self.factor[a, a] = 1 / np.sqrt(np.where(squares[0] > DEPENDENT, squares[0], np.inf))
            self.on_nuisance[a] = products[0] * self.factor[a, a]
        self.total = self.squares - np.einsum("ae,ae->e", self.on_nuisance, self.on_nuisance)
        self.free = seen.astype(np.int64) - np.count_nonzero(self.factor.diagonal(), axis=1)

    def terms(self, draws: np.ndarray) -> list[np.ndarray]:
        """What each gap takes from a contrast's products with itself and the terms before it."""
        parts = list(draws[:, :, self.rows].swapaxes(0, 1))
        return [
            np.concatenate([part * -other for other in (part, *self.nuisance, *parts[:a])])
            for a, part in enumerate(parts)
        ]

    def along(
        self, draws: np.ndarray, terms: list[np.ndarray], columns: Any = slice(0, None)
    ) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """With x what a column's gaps and earlier terms leave of a contrast: x·y/|x|, 1/|x|."""
        explained: list[np.ndarray] = []
        rows: list[np.ndarray] = []  # of the Cholesky factor, each with its diagonal first
        k = len(self.nuisance) + 1
        for a, lost in enumerate(terms):
            products = draws[:, a] @ self.y[:, columns]
            row = (lost @ self.lost[:, columns]).reshape(-1, *products.shape)
            row[0] += 1
            remove_terms(row[1:k], self.factor, self.on_nuisance, columns.start, products, row[0])
            for b, earlier in enumerate(rows):
                row[k + b] -= np.einsum("tbe,tbe->be", row[1 : k + b], earlier[1:])
                row[k + b] *= earlier[0]
                products -= row[k + b] * explained[b]
                row[0] -= row[k + b] ** 2
            to_unit_length(products, row[0], DEPENDENT)
            explained.append(products)
            rows.append(row)
        return explained, [row[0] for row in rows]
