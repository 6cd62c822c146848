"""The matrix products of `comparison.closed_form`, as tasks over panels of features.

With z the cohort's unit columns, r = zᵀz and S = r∘r, a sample has α = a − 1 and b = a·z. Node
weights f enter as √f in z and b. Each task makes its panels anew, so workers keep nothing.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from isn_dask.blocks.devices import device_name, one_stream, uses_gpu
from isn_dask.blocks.matrices import as_key, cut, spans
from isn_dask.blocks.reduce import Reduced, Totals, reduce_groups, tasks_for
from isn_dask.blocks.resources import budget
from isn_dask.comparison.sums import add_term, kernels_on, to_host
from isn_dask.estimation.origins import Dense
from isn_dask.kernels import scores
from isn_dask.kernels.gram import rescalings

FLOP = 1e-11  # seconds, in float32 on one core
PANEL, TILE = 1024, 3072  # features


class Panel:
    """Some features, as columns on this task's device. Wild ones are all 0."""

    def __init__(self, of: "Nodes", part: range) -> None:
        (n, p), self._rows, self._dtype = of.shape, of.dense.rows, of.dtype
        values = of.dense.values.measurements.features(of.positions[as_key(part)])
        z, root = scores.pearson(values), np.sqrt(of.weights[as_key(part)])
        alpha = np.empty((len(part), len(self._rows)), of.dtype)
        # Where one sample holds nearly all the variance, the expansion would cancel its digits.
        least = min(1 / 16, n / 4 / p)
        rescalings(z, self._rows, of.dense.formula.gamma[self._rows], least, root, alpha)
        self.wild = (root == 0) & (of.weights[as_key(part)] > 0)
        self.kernels = kernels_on(uses_gpu(of.dense.device, of.card_bytes))
        self._z = z.astype(of.dtype, copy=False)
        self.z, self.alpha, self.root = map(self.here, (self._z.T, alpha.T, root[None]))

    def rotated(self) -> Any:
        """z in another basis, with the same r. Sums over many tied values would round one way."""
        from scipy.fft import dct

        return self.here(dct(self._z, norm="ortho").T)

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

    dense: Dense
    positions: np.ndarray
    weights: np.ndarray
    task_bytes: float  # the memory that one task may take
    dtype: Any = np.float64  # of the products
    card_bytes: float = 0  # what a process's tasks need on a GPU

    @property
    def shape(self) -> tuple[int, int]:
        """The samples of the whole cohort, and the nodes."""
        return self.dense.values.shape[0], len(self.positions)

    @property
    def room(self) -> int:
        """How many numbers a task's largest arrays should hold."""
        return int(np.clip(self.task_bytes / 32, 2**20, 2**24))

    def total(self, terms: Any, flops: float, size: int) -> Reduced[Totals]:
        """Sum each (key, term) of `terms(panel, columns)`, `size` numbers in all."""
        p = self.shape[1]
        width = min(PANEL, max(256, -(-p // budget().threads)))
        return self._run(partial(_of_panel, terms), cut(range(p), width), flops, size)

    def flops(self, count: int, whole: bool) -> tuple[float, float]:
        """For `squared` of `count` vectors, by tiles of S and by moments of z."""
        (n, p), sides = self.shape, 1 + whole
        fits = 8 * count * n * n <= max(self.task_bytes, 2**26)
        return p * p * (n + sides * count), sides * count * n * n * p if fits else np.inf

    def squared(self, vectors: Vectors, count: int, whole: bool) -> np.ndarray:
        """vᵀSv for each of `count` vectors, or with `whole` the rows vᵀS."""
        (by_tiles, by_moments), (n, p) = self.flops(count, whole), self.shape
        if by_tiles <= by_moments:
            width = min(TILE, math.isqrt(self.room), self.room // n)
            bands = [span.columns for span in spans(p, -(-p // width))]
            tiles, size = (
                list(combinations_with_replacement(bands, 2)),
                len(bands[0]) * (width + count),
            )
            found = self._run(partial(_tile, vectors, whole), tiles, by_tiles, size).total
        else:
            flops = by_moments / (1 + whole)
            found = self.total(partial(_moments, vectors), flops, count * n * n // 2).total
            repeats = [2 if 2 * d % n else 1 for d in range(len(found))]
            if not whole:
                return np.dot(repeats, [squares(found[d]) for d in range(len(found))])
            moments = [k * found.pop(d) for d, k in enumerate(repeats)]
            found = self.total(partial(_spread, moments), flops, 0).total
        return np.hstack([found[start] for start in sorted(found)]) if whole else found["forms"]

    def fourth_order(self, pairs: np.ndarray) -> Iterator[np.ndarray]:
        """yᵀSy of y = α_q·α_t, for batches of pairs (q, t)."""
        for batch in cut(pairs, self.room // TILE):
            yield self.squared(partial(_alphas, batch), len(batch), False)

    def cross(self, pairs: np.ndarray) -> Iterator[np.ndarray]:
        """vᵀrv of v = α_q·b_t, for batches of pairs (q, t)."""
        n, p = self.shape
        for batch in cut(pairs, self.room // n):
            images = self.total(partial(_images, batch), 2 * len(batch) * n * p, len(batch) * n)
            yield from (squares(images.total[i]) for i in range(len(images.total)))

    def _run(self, work: Any, parts: Sequence[Any], flops: float, size: int) -> Reduced[Totals]:
        groups = cut(parts, -(-len(parts) // tasks_for(flops * FLOP, 4 * size)))
        needs = budget().threads * 24 * (size + 4 * self.shape[0] * PANEL)
        fold = partial(_fold, work, replace(self, card_bytes=needs))
        return reduce_groups(fold, [], groups, "Comparing samples")


def _fold(work: Any, nodes: Nodes, parts: Sequence[Any]) -> Reduced[Totals]:
    totals: Totals = {}
    with one_stream(nodes.dense.device):
        for part in parts:
            for key, term in work(nodes, part):
                add_term(totals, key, term, None)
        return Reduced(to_host(totals), [device_name(nodes.dense.device, nodes.card_bytes)])


def _of_panel(terms: Any, nodes: Nodes, part: range) -> Any:
    return terms(Panel(nodes, part), as_key(part))


def _tile(vectors: Vectors, whole: bool, nodes: Nodes, bands: tuple[range, range]) -> Any:
    mirrored, left = bands[0] != bands[1], Panel(nodes, bands[0])
    right = Panel(nodes, bands[1]) if mirrored else left
    tile = left.times(left.rotated().T, right.rotated().T if mirrored else None)
    tile *= tile
    image = left.times(vectors(right), tile)
    if not whole:
        yield "forms", (1 + mirrored) * (image * vectors(left)).sum(axis=1, dtype=np.float64)
        return
    yield bands[0].start, image
    if mirrored:
        yield bands[1].start, left.times(vectors(left), tile.T)


def _shifted(panel: Panel) -> Any:
    """z_i·z_(i+d) for each shift d. S is the Gram matrix of these, most of them counted twice."""
    n, twice = len(panel.z), np.concatenate([panel.rotated()] * 2).copy("C")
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
