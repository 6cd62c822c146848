"""The products of dense Pearson networks, without visiting their edges.

In the terms of `comparison.panels`, a network is r + D, where D = w·(a·r·a − r) + wγ·b·bᵀ has a
diagonal of 0. With y = α_q·α_t and v = α_q·b_t, the product of two D has the parts

    w_q·w_t    2·y·S1 + 2·α_qᵀSα_t + 2·yᵀS(α_q + α_t) + yᵀSy
    w_q·wγ_t   2·vᵀr·b_t + vᵀrv, and its transpose
    wγ_q·wγ_t  (b_q·b_t)²

Only yᵀSy and vᵀrv are dear. Each is taken as the middle of its bounds, and computed for the pairs
of samples whose distance would otherwise be in doubt.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from isn_dask.blocks.eigen import leading_eigenpairs, times
from isn_dask.blocks.lazy import from_window, window_of
from isn_dask.blocks.matrices import Index, Window, as_array, cut
from isn_dask.blocks.reduce import Reduced, Totals
from isn_dask.blocks.resources import Budget, budget
from isn_dask.comparison.panels import FLOP, Nodes, Panel, squares
from isn_dask.comparison.weights import Weighting
from isn_dask.estimation.edges import AllPairs
from isn_dask.estimation.origins import dense_formula
from isn_dask.estimation.selection import Among
from isn_dask.kernels.triangle import positions_of

TOLERANCE = 1e-4  # of each distance, relative to it
LEAST_SECONDS = 0.2  # edges that take less are visited, which is more exact
ROUNDING = 2e-11  # a squared distance below this share of the products is no distance


def closed_form(
    array: Any, weights: Weighting | None, shift: np.ndarray | None, tolerance: float, cost: float
) -> tuple[Reduced[Totals] | None, list["_Spokes"]]:
    """The totals of `comparison.sums`, and the groups of edges that they leave to be visited.

    There are none where the form does not hold, or where visiting is cheaper at `cost` seconds a
    weight. Without a `shift` for each row, the edges are centred.
    """
    window, limit = window_of(array), budget()
    if window is None or (nodes := _nodes_of(window, weights, limit)) is None:
        return None, []
    (m, n_edges), (n, p) = window.shape, nodes.shape
    visit = n_edges * (m * (window.blocks.cost + cost) / FLOP + 4 * n)
    least = min(nodes.flops(m + 1, True)) + p * ((30 * m + 20 * n) * m + 2 * n * n)
    least += 3e4 * m * m * limit.threads  # the bounds, on one thread of this process
    memory = 8 * (m * m * (20 + 6 * limit.threads) + 2 * n * n * limit.threads + m * p)
    if visit < max(2 * least, LEAST_SECONDS / FLOP) or memory > limit.spare() or m < 3:
        return None, []
    first = nodes.total(_first_terms, p * n * (2 * n + 14 * m), 10 * n * n)
    wild = np.concatenate(first.total["wild"])
    saved = visit * ((1 - len(wild) / p) ** 2 - 0.25)
    if saved < least or first.total["f"] ** 2 <= 3 * first.total["ff"]:  # few nodes are left
        return None, []
    for dtype in (np.float32, np.float64):
        form = _Form(replace(nodes, dtype=dtype), first.total, shift, tolerance)
        if (outcome := form.refine(saved)) == "too dear":
            break
        if outcome == "done":
            spokes = [_Spokes(p, wild, hubs) for hubs in cut(wild, 16)]
            return Reduced(form.totals(), first.devices), spokes
    return None, []


def _nodes_of(window: Window, weights: Weighting | None, limit: Budget) -> Nodes | None:
    """The nodes, if the weights are untouched and have all pairs of them."""
    if weights and weights.nodes is None:
        return None
    among = window.blocks if isinstance(window.blocks, Among) else None
    blocks = among.window.blocks if among else window.blocks
    dense = dense_formula(from_window(replace(Window.whole(blocks), rows=window.rows)))
    if dense is None or (among and not (among.window.has_all_columns and window.has_all_columns)):
        return None
    p = dense.values.shape[1]
    positions = among.nodes if among else np.arange(p)
    if not window.has_all_columns:
        if isinstance(window.columns, range) or (np.diff(window.columns) <= 0).any():
            return None
        positions = np.flatnonzero(np.bincount(AllPairs(p).band(window.columns).ravel()))
    f = np.ones(p) if weights is None else np.asarray(weights.nodes)
    f = f[positions] if len(f) == p else f
    if len(AllPairs(len(positions))) != len(window.columns) or len(f) != len(positions):
        return None
    return Nodes(dense, positions, f, limit.spare(blocks.held_bytes) / limit.threads)


@dataclass
class _Dear:
    """A term that lies within `doubt` of `middle`, and is multiplied by `scale`."""

    scale: np.ndarray
    middle: np.ndarray
    doubt: np.ndarray

    def settle(self, pairs: np.ndarray, exact: Iterator[np.ndarray]) -> None:
        self.middle[*pairs.T], self.doubt[*pairs.T] = np.concatenate([[], *exact]), 0

    def errors(self, of: np.ndarray) -> np.ndarray:
        return _both_ways(abs(self.scale) * of)


class _Form:
    """⟨D_q, D_t⟩ is the sum of `known`, `fourth` and `cross`, plus that sum's transpose."""

    def __init__(self, nodes: Nodes, first: Totals, shift: Any, tolerance: float) -> None:
        self.nodes, self.first, self.shift, self.tolerance = nodes, first, shift, tolerance
        (n, p), rows, formula = nodes.shape, nodes.dense.rows, nodes.dense.formula
        m, w, g = len(rows), formula.w[rows], formula.w[rows] * formula.gamma[rows]
        terms = partial(_second_terms, nodes.squared(_alphas_and_ones, m + 1, True), first["zb"])
        found = replace(nodes, dtype=np.float64).total(terms, m * p * (12 * m + 4 * n), 6 * m * m)
        own, rr, rb, schur, length = map(found.total.pop, ("own", "rr", "rb", "schur", "length"))
        ww, wg = np.outer(w, w), np.outer(w, g)
        self.rr = ww * rr
        self.known = self.rr + 2 * wg * rb + np.outer(g, g / 2) * first["bb"] ** 2
        self.with_r = w * own + g * squares(first["zb"])  # ⟨r, D⟩
        za = first["za"]
        self.sums = w * (za * (za + 2 * first["z1"])).sum(axis=1) + g * first["b1"] ** 2
        # S has no negative entry, so Schur's test bounds yᵀSy. One triangle holds the term.
        half = np.triu(np.minimum(schur, schur.T).astype(np.float64) / 2)
        np.fill_diagonal(ww, ww.diagonal() / 2)
        self.fourth = _Dear(ww, half.copy(), half)
        np.fill_diagonal(length, 0)
        self.cross = _Dear(wg, np.diag(squares(first["zv"])), length.astype(np.float64) / 2)
        self._bound_cross()

    def _bound_cross(self) -> None:
        """Sum vᵀrv along the axes of r that repay it. The next eigenvalue bounds the rest."""
        (n, p), m, cross = self.nodes.shape, len(self.sums), self.cross
        multiply, most = partial(times, matrix=self.first["zz"]), self.nodes.room // m**2
        values, axes = leading_eigenpairs(multiply, n, min(most, n // 8) + 1, tolerance=1e-6)
        values = values + 1e-6 * values[0]
        allowed, _, to_distance = self._allowed()
        errors = 1.3 * to_distance(cross.errors(cross.doubt))  # leaves some room for the rest
        missed = np.array([np.count_nonzero(errors * top > allowed) for top in values])
        kept = int(np.argmin(1.5 * m * m * np.arange(len(values)) + n * missed))
        cross.doubt *= values[kept]
        cross.middle += cross.doubt
        if size := kept * m * m:
            found = self.nodes.total(partial(_along, axes.T[:kept]), 2 * size * p, size).total
            for scores in found.values():
                np.fill_diagonal(scores, 0)
                cross.middle += np.square(scores, dtype=np.float64)

    def refine(self, flops: float) -> Literal["done", "too dear", "too rough"]:
        """Compute dear terms until no distance is in doubt, within `flops`."""
        # Sums of a few large terms and many tiny ones round one way, the more so in large cohorts.
        epsilon = np.finfo(self.nodes.dtype).eps * (8 + self.nodes.shape[0] / 24)
        terms = self.fourth, self.cross
        while True:
            allowed, floor, to_distance = self._allowed()
            fourth, cross = (term.errors(term.doubt) for term in terms)
            doubt = to_distance(fourth + cross)
            size = sum(term.errors(term.middle - term.doubt) for term in terms)
            rounding = to_distance(epsilon * (size + abs(_both_ways(self.rr))))
            if not (rounding <= 0.7 * (allowed + floor + 2 * self.tolerance * doubt)).all():
                return "too rough"
            allowed = np.maximum(allowed - rounding, 0.2 * allowed)
            if not (missed := doubt > allowed).any():
                return "done"
            # A yᵀSy costs as much as dozens of vᵀrv, so it gets most of what is allowed.
            own = np.diag(fourth.diagonal())
            dear = _both_ways(missed & (to_distance(fourth - own) > 0.6 * allowed))
            np.fill_diagonal(dear, (missed & (to_distance(own, 0) > 0.15 * allowed)).any(axis=1))
            missed = _both_ways(to_distance(fourth * ~dear + cross) > allowed)
            few, many = np.argwhere(np.triu(dear)), np.argwhere(missed)
            flops -= min(self.nodes.flops(len(few), False))
            flops -= 2 * len(many) * math.prod(self.nodes.shape)
            if flops < 0:
                return "too dear"
            self.fourth.settle(few, self.nodes.fourth_order(few))
            self.cross.settle(many, self.nodes.cross(many))

    def totals(self) -> Totals:
        """Sums over the edges, each of which the matrices hold twice."""
        first, dense = self.first, self.nodes.dense
        half = self.known + sum(term.scale * term.middle for term in (self.fourth, self.cross))
        count = (first["f"] ** 2 - first["ff"]) / 2
        if self.shift is None:
            half -= half.mean(axis=0)
            half -= half.mean(axis=1)[:, None]
            return {"count": count, "products": _both_ways(dense.gain**2 / 2 * half)}
        half += self.with_r + ((first["zz"] ** 2).sum() - first["ff"]) / 2
        sums = dense.gain * (self.sums + (first["z1"] ** 2).sum() - first["ff"]) / 2
        shift = self.shift + dense.gain * dense.shift
        half = dense.gain**2 / 2 * half - np.outer(shift, sums - count * shift / 2)
        return {"count": count, "products": _both_ways(half), "sums": sums - count * shift}

    def _allowed(self) -> tuple[np.ndarray, np.ndarray, Callable[..., Any]]:
        """Each squared distance's allowed error and rounding, and what errors of products add."""
        totals = self.totals()
        products, unit = totals["products"], np.ones(len(self.sums))
        if self.shift is not None:
            products = products - np.outer(totals["sums"], totals["sums"]) / totals["count"]
            unit = abs(products.diagonal()) ** -0.5
        scale = np.outer(unit, unit)
        products, scale = products * scale, scale * self.nodes.dense.gain**2 / 2
        lengths = abs(products.diagonal())
        apart = lengths[:, None] + lengths
        # An outlier's distances are long, but its errors must not swamp the others' products.
        squared = np.clip(apart - 2 * products, 0, 2 * np.sqrt(np.outer(lengths, lengths)))
        floor = ROUNDING / 2 * apart
        allowed = 1.8 * self.tolerance * squared + floor / 1000
        np.fill_diagonal(allowed, np.inf)

        def to_distance(errors: np.ndarray, other: float = 1) -> np.ndarray:
            errors = errors * scale
            return 2 * errors + errors.diagonal()[:, None] + other * errors.diagonal()

        return allowed, floor, to_distance


def _both_ways(half: np.ndarray) -> np.ndarray:
    return half + half.T


def _first_terms(panel: Panel, columns: slice) -> Iterator[tuple[str, Any]]:
    z, b, root, times = panel.z, panel.b, panel.root, panel.times
    yield "wild", [columns.start + np.flatnonzero(panel.wild)]
    yield from {"zz": times(z), "bb": times(b), "zb": times(b, z)}.items()
    yield from {"zv": times(panel.alpha * b, z), "za": times(panel.alpha * root, z)}.items()
    yield from {"z1": times(root, z), "b1": times(root, b)[0]}.items()
    yield from {"f": (root**2).sum(), "ff": (root**4).sum()}.items()


def _alphas_and_ones(panel: Panel) -> Any:
    return np.concatenate([panel.alpha, np.ones_like(panel.root)])


def _second_terms(
    spread: np.ndarray, zb: np.ndarray, panel: Panel, columns: slice
) -> Iterator[tuple[Any, Any]]:
    alpha, b, times, rough = panel.alpha, panel.b, panel.times, panel.kernels.products
    image, sums = panel.here(spread[:-1, columns]), panel.here(spread[-1, columns])
    weighted = alpha * image
    yield "own", 2 * alpha @ sums + weighted.sum(axis=1)
    yield "rr", times(alpha * sums + image + 2 * weighted, alpha)
    yield "rb", times(alpha, b * times(panel.here(zb), panel.z.T))
    alpha, b, weighted = (x.astype(spread.dtype, copy=False) for x in (alpha, b, weighted))
    yield "schur", rough(weighted, alpha * alpha)
    yield "length", rough(alpha * alpha, b * b)


def _along(axes: np.ndarray, panel: Panel, _: slice) -> Iterator[tuple[int, Any]]:
    scores = panel.times(panel.here(axes), panel.z.T)
    return ((i, panel.times(panel.alpha * scores[i], panel.b)) for i in range(len(axes)))


@dataclass(frozen=True, eq=False)
class _Spokes:
    """The edges of some wild nodes, the `hubs`. One between two wild nodes is the first one's."""

    n_nodes: int
    wild: np.ndarray
    hubs: np.ndarray

    def pieces(self, width: int) -> Iterator[Index]:
        hubs = self.hubs[:, None]
        for others in map(as_array, cut(range(self.n_nodes), max(1, width // len(hubs)))):
            low, high = np.minimum(hubs, others), np.maximum(hubs, others)
            own = (others > hubs) | ~np.isin(others, self.wild)
            if own.any():
                yield np.sort(positions_of(low[own], high[own], self.n_nodes))
