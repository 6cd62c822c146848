"""Fusion by diffusing each view through the neighbours of the others: SNF and SKF."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from isn_dask.blocks.threads import in_threads, thread_count
from isn_dask.fusion.graphs import Neighbors, at_least_kth, half_normalize, reciprocal, strongest
from isn_dask.fusion.options import neighbor_count
from isn_dask.kernels import diffusion
from isn_dask.kernels.diffusion import WIDTH, aligned_zeros
from isn_dask.notes import counted, note
from isn_dask.options import at_least, checked, fraction, positive
from isn_dask.patients.joining import Views
from isn_dask.patients.squares import join_matrices, symmetrize, unfused


@checked(neighbors=at_least(2), tolerance=positive)
def snf(
    affinities: Views,
    *,
    neighbors: int | None = None,
    iterations: int = 20,
    tolerance: float | None = None,
) -> xr.DataArray:
    """Similarity network fusion (Wang et al. 2014), as SNFtool computes it.

    H scales each row to ½ for self and ½ for the others, then symmetrises. P_v starts as H(W_v),
    and S_v keeps the `neighbors` largest entries of each of its rows, self included. Each of the
    `iterations` sets P_v ← H(S_v·(the mean of the other views' P)·S_vᵀ), and the result is H of the
    mean P_v. It takes O(neighbors·n²) a view and round.

    With a `tolerance`, such as 1e-6, it stops early once no P_v changes by more than that share of
    its Frobenius norm. `attrs` holds the `iterations` used, and then also the last `change`.

    >>> import isn_dask as isn
    >>> tables = isn.simulate.cohort(30, 10).tables.values()
    >>> isn.fusion.snf([isn.fusion.affinity(isn.distances(table)) for table in tables]).shape
    (30, 30)
    """
    cohort, views = join_matrices(affinities, copies_per_view=1.5 if tolerance is None else 2)
    count = neighbor_count(neighbors, len(cohort))
    if len(views) == 1:
        return unfused(cohort, *views.values())
    states = _Halves(len(cohort), len(views))
    graphs = [
        states.store(position, half_normalize(cohort.matrix(view)), count)
        for position, view in enumerate(views.values())
    ]
    progress = states.diffuse(graphs, iterations, tolerance)
    if tolerance is not None and progress["change"] >= tolerance:
        note(
            f"SNF had not converged after {counted(iterations, 'iteration')}: the last change was "
            f"{progress['change']:.2g}, and the tolerance is {tolerance:g}."
        )
    return cohort.square(half_normalize(states.total()), method="snf", neighbors=count, **progress)


@checked(neighbors=at_least(2), alpha=fraction)
def skf(
    affinities: Views, *, neighbors: int | None = None, iterations: int = 20, alpha: float = 0.9
) -> xr.DataArray:
    """Similarity kernel fusion (Jiang et al. 2019). Its authors' kernel is `skf_affinity`.

    P⁰_v is W_v with columns that sum to 1, and S_v keeps the `neighbors` largest entries of each
    of its rows. With Q the mean P of the other views, each of the `iterations` sets
    P_v ← alpha·S_v·Q·S_vᵀ + (1 − alpha)·Q⁰. The mean P_v then keeps an entry in full if it is among
    the `neighbors` largest of both its row and its column, halved if of one, and is symmetrised.
    """
    cohort, views = join_matrices(affinities, copies_per_view=3)
    n, m = len(cohort), len(views)
    count = neighbor_count(neighbors, n)
    if m == 1:
        return unfused(cohort, *views.values())
    size = _padded(n)
    anchors, graphs = np.zeros((m, size, size)), []
    for anchor, view in zip(anchors, views.values(), strict=True):
        first = cohort.matrix(view)
        first *= reciprocal(first.sum(axis=0))
        anchor[:n, :n] = first
        graphs.append(strongest(first, count, with_self=True).normalized())
    states, following, halfway = anchors.copy(), np.empty_like(anchors), np.empty((1, size, size))
    np.subtract(anchors.sum(axis=0), anchors, out=anchors)
    anchors *= (1 - alpha) / (m - 1)
    buffers = aligned_zeros(thread_count(n * n), 2, size, WIDTH)

    def add_product(
        graph: Neighbors, sources: np.ndarray, mix: np.ndarray, out: np.ndarray
    ) -> None:
        kernel = diffusion.add_transposed_product
        in_threads(kernel, *graph, sources, mix, out, buffers, entries=n * n)

    for _ in range(iterations):
        for graph, others, anchor, out in zip(
            graphs, 1 - np.eye(m), anchors, following, strict=True
        ):
            halfway[:], out[:] = 0, anchor
            add_product(graph, states, others / (m - 1), halfway[0])
            add_product(graph, halfway, np.array([alpha]), out)
        states, following = following, states
    del anchors, following, halfway
    fused = states[:, :n, :n].mean(axis=0)
    mask = np.triu(at_least_kth(fused, count).astype(np.int8) + at_least_kth(fused.T, count).T)
    fused *= np.maximum(mask, mask.T) / 2
    return cohort.square(
        symmetrize(fused), method="skf", neighbors=count, iterations=iterations, alpha=alpha
    )


def _padded(n: int) -> int:
    return -(-n // WIDTH) * WIDTH


class _Halves:
    """The views' symmetric matrices, laid out as `kernels.diffusion` describes."""

    def __init__(self, n: int, views: int) -> None:
        self.n, self.panels = n, _padded(n) // WIDTH
        self.starts = np.cumsum([0, *range(_padded(n), 0, -WIDTH)])
        self.lower = aligned_zeros(views, self.starts[-1], WIDTH)
        self.scales = np.full((views, _padded(n)), 0.5)

    def store(self, view: int, values: np.ndarray, neighbors: int) -> Neighbors:
        """Keep a normalised matrix, and return its neighbour graph."""
        graph = strongest(values, neighbors, with_self=True).normalized()
        np.fill_diagonal(values, 0)
        for rows, columns, stored in self._panels():
            stored[view] = values[rows, columns]
        return graph

    def diffuse(
        self, graphs: list[Neighbors], iterations: int, tolerance: float | None
    ) -> dict[str, float]:
        """Run the rounds; the result holds how many, and with a tolerance the last change."""
        views, size = self.scales.shape
        graph = [np.stack(part) for part in zip(*graphs, strict=True)]
        halfway = aligned_zeros(views, self.panels, size, WIDTH)
        sums = np.zeros((views, self.panels, size))
        entries = views * self.n**2
        buffers = aligned_zeros(thread_count(entries), views, size, WIDTH)
        spare = self.lower if tolerance is None else aligned_zeros(*self.lower.shape)
        progress: dict[str, float] = {}
        for done in range(1, iterations + 1):
            old, old_scales = self.lower, self.scales
            self.lower, spare = spare, old
            first = (old, old_scales, *graph, halfway, buffers)
            in_threads(diffusion.spread_rows, *first, entries=entries)
            second = (halfway, *graph, self.lower, sums, buffers)
            in_threads(diffusion.spread_columns, *second, entries=entries)
            self.scales = 0.25 * reciprocal(sums.sum(axis=1))
            progress["iterations"] = done
            if tolerance is not None:
                pairs = zip(old, old_scales, self.lower, self.scales, strict=True)
                progress["change"] = max(diffusion.relative_change(*pair, self.n) for pair in pairs)
                if progress["change"] < tolerance:
                    break
        return progress

    def total(self) -> np.ndarray:
        """The sum of the normalised matrices, apart from its diagonal."""
        out = np.empty((self.n, self.n))
        for rows, columns, stored in self._panels():
            factors = self.scales[:, rows, None] + self.scales[:, None, columns]
            panel = np.einsum("vij,vij->ij", stored, factors)
            out[rows, columns], out[columns, rows] = panel, panel.T
        return out

    def _panels(self) -> Iterator[tuple[slice, slice, np.ndarray]]:
        for top, start in zip(range(0, self.n, WIDTH), self.starts, strict=False):
            stored = self.lower[:, start : start + self.n - top, : self.n - top]
            yield slice(top, self.n), slice(top, min(top + WIDTH, self.n)), stored
