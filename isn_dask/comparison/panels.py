"""The matrix products of `comparison.closed_form`, as tasks over panels of features.

With z the cohort's unit columns, r = zᵀz and S = r∘r, a sample has α = a − 1 and b = a·z. Node
weights f enter as √f in z and b. Each task makes its panels anew, so workers keep nothing.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from isn_dask.blocks.devices import uses_gpu
from isn_dask.blocks.matrices import Window, as_index, as_key, cut, spans
from isn_dask.blocks.reduce import Reduced, Totals, reduce_groups, tasks_for
from isn_dask.comparison.sums import add_term, fetch, kernels_on
from isn_dask.estimation.origins import Dense
from isn_dask.kernels.gram import rescalings
from isn_dask.kernels.pearson import unit_rows

FLOP = 1e-11  # seconds, in float32 on one core
PANEL, TILE = 1024, 3072  # features
MOST_SUMS = 2**24  # numbers that a task sums for one batch of pairs


class Panel:
    """Some features, as columns on this task's device. Wild ones are all 0."""

    def __init__(self, of: "Nodes", part: range, dtype: Any) -> None:
        n, self._rows, self._dtype = of.samples, of.dense.rows, dtype
        values = of.dense.values.fresh(range(n), as_index(of.positions[as_key(part)]))
        z, root = unit_rows(np.ascontiguousarray(values.T)), np.sqrt(of.weights[as_key(part)])
        alpha = np.empty((len(part), len(self._rows)), dtype)
        # Where one sample holds nearly all the variance, the expansion would cancel its digits.
        least = min(1 / 16, n / 4 / of.count)
        rescalings(z, self._rows, of.dense.formula.gamma[self._rows], least, root, alpha)
        self.wild = (root == 0) & (of.weights[as_key(part)] > 0)
        self.kernels = kernels_on(uses_gpu(of.dense.device))
        self.z, self.alpha, self.root = map(self.here, (z.T, alpha.T, root[None]))

    @cached_property
    def b(self) -> Any:
        return self.z.T.take(self.kernels.arrays().asarray(self._rows), 1).T * (self.alpha + 1)

    def here(self, array: np.ndarray) -> Any:
        """A host array, on the panel's device and in its precision."""
        return self.kernels.arrays().asarray(array, self._dtype)

    def times(self, first: Any, second: Any = None) -> Any:
        """`first @ second.T`."""
        return self.kernels.products(first, second).astype(self._dtype, copy=False)

    def pairs(self, first: Any, second: Any, pairs: np.ndarray) -> Any:
        """first[q]·second[t] for each pair (q, t). Both should be C-ordered."""
        ends = self.kernels.arrays().asarray(pairs.T)
        vectors = first[ends[0]]
        vectors *= second[ends[1]]
        return vectors


Vectors = Callable[[Panel], Any]  # gives some rows with an entry for each of the panel's features


@dataclass(frozen=True, eq=False)
class Nodes:
    """The nodes of dense networks, at `positions` among the cohort's features."""

    edges: Window
    dense: Dense
    positions: np.ndarray
    weights: np.ndarray
    dtype: Any = np.float32  # of the dear products

    @property
    def samples(self) -> int:
        """In the whole cohort."""
        return self.dense.values.shape[0]

    @property
    def count(self) -> int:
        return len(self.positions)

    def total(self, terms: Any, flops: float, size: int, dtype: Any = None) -> Reduced[Totals]:
        """Sum `terms(panel, columns)`, which are `size` numbers, over all panels."""
        work = partial(_of_panel, self, terms, dtype or self.dtype)
        return self._run(work, cut(range(self.count), PANEL), flops, size)

    def flops(self, count: int, whole: bool) -> tuple[float, float]:
        """For `squared` of `count` vectors, by tiles and by moments."""
        n, p, sides = self.samples, self.count, 1 + whole
        return p * p * (n + sides * count), sides * count * n * n * p

    def squared(self, vectors: Vectors, count: int, whole: bool) -> np.ndarray:
        """vᵀSv for each of `count` vectors, or with `whole` the rows vᵀS."""
        (by_tiles, by_moments), p = self.flops(count, whole), self.count
        if by_tiles <= by_moments or count * self.samples**2 > 16 * MOST_SUMS:
            bands = [span.columns for span in spans(p, -(-p // TILE))]
            work, tiles = (
                partial(_tile, self, vectors, whole),
                combinations_with_replacement(bands, 2),
            )
            found = self._run(work, list(tiles), by_tiles, 0).total
        else:
            size = count * self.samples**2 // 2
            found = self.total(partial(_moments, vectors), by_moments / (1 + whole), size).total
            repeats = np.where(2 * np.arange(len(found)) % self.samples, 2, 1).tolist()
            if not whole:
                return sum(k * squares(found[d]) for d, k in enumerate(repeats))
            moments = [k * found[d] for d, k in enumerate(repeats)]
            found = self.total(partial(_spread, moments), by_moments / 2, 0).total
        return np.hstack([found[start] for start in sorted(found)]) if whole else found["forms"]

    def exact(self, pairs: np.ndarray, fourth: bool) -> np.ndarray:
        """For pairs (q, t), yᵀSy of y = α_q·α_t if `fourth`, else vᵀrv of v = α_q·b_t."""
        n, found = self.samples, []
        for batch in cut(pairs, max(1, MOST_SUMS // (TILE if fourth else n))):
            if fourth:
                found.append(self.squared(partial(_alphas, batch), len(batch), False))
            else:
                size = len(batch) * n
                images = self.total(partial(_images, batch), 2 * size * self.count, size)
                found += map(squares, images.total.values())
        return np.concatenate(found) if found else np.empty(0)

    def _run(self, work: Any, parts: Sequence[Any], flops: float, size: int) -> Reduced[Totals]:
        count = tasks_for(flops * FLOP, 8 * size)
        groups = cut(parts, -(-len(parts) // count))
        return reduce_groups(partial(_fold, work, self.edges), [], groups, "Comparing samples")


def _fold(work: Any, edges: Window, parts: Sequence[Any]) -> Reduced[Totals]:
    totals: Totals = {}
    for part in parts:
        for key, term in work(part):
            add_term(totals, key, term, None)
    return Reduced(fetch(totals), [edges.blocks.device_name()])


def _of_panel(nodes: Nodes, terms: Any, dtype: Any, part: range) -> Any:
    return terms(Panel(nodes, part, dtype), as_key(part))


def _tile(nodes: Nodes, vectors: Vectors, whole: bool, bands: tuple[range, range]) -> Any:
    mirrored, left = bands[0] != bands[1], Panel(nodes, bands[0], nodes.dtype)
    right = Panel(nodes, bands[1], nodes.dtype) if mirrored else left
    squares = left.times(left.z.T, right.z.T if mirrored else None)
    squares *= squares
    image = left.times(vectors(right), squares)
    if not whole:
        yield "forms", (1 + mirrored) * (image * vectors(left)).sum(axis=1, dtype=np.float64)
        return
    yield bands[0].start, image
    if mirrored:
        yield bands[1].start, left.times(vectors(left), squares.T)


def _shifted(panel: Panel) -> Any:
    """z_i·z_(i+d) for each shift d. S is the Gram matrix of these, most of them counted twice."""
    n, twice = len(panel.z), np.concatenate([panel.z, panel.z]).copy("C")
    return (twice[:n] * twice[d : d + n] for d in range(n // 2 + 1))


def _moments(vectors: Vectors, panel: Panel, _: slice) -> Any:
    return enumerate(map(partial(panel.times, vectors(panel)), _shifted(panel)))


def _spread(moments: list[np.ndarray], panel: Panel, columns: slice) -> Any:
    for moment, shifted in zip(moments, _shifted(panel), strict=True):
        yield columns.start, panel.times(panel.here(moment), shifted.T)


def _alphas(pairs: np.ndarray, panel: Panel) -> Any:
    alpha = panel.alpha.copy("C")
    return panel.pairs(alpha, alpha, pairs)


def _images(pairs: np.ndarray, panel: Panel, _: slice) -> Any:
    alpha, b = panel.alpha.copy("C"), panel.b.copy("C")
    for i, some in enumerate(cut(pairs, PANEL)):
        yield i, panel.times(panel.pairs(alpha, b, some), panel.z)


def squares(rows: np.ndarray) -> np.ndarray:
    """Each row's sum of squares."""
    return np.einsum("ij,ij->i", rows, rows, dtype=np.float64)
