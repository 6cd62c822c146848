"""Sparse neighbour graphs of patients: linking, fusing and cutting them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from isn_dask.blocks.eigen import leading_eigenpairs
from isn_dask.blocks.execute import one_blas_thread
from isn_dask.blocks.threads import in_threads
from isn_dask.clustering.rotation import discretize, spread_starts
from isn_dask.kernels.neighbors import AXES, nearest

MOST_CLUSTERS = 15
_DENSE_UP_TO = 500  # patients
_LEAK = 0.002  # of each patient's links, spread over everyone, which joins a graph's pieces
_STARTS = 12


@dataclass(frozen=True, eq=False)
class Space:
    """Coordinates of those patients of a cohort whom one view has."""

    present: np.ndarray
    """A mask over the cohort."""
    points: np.ndarray
    """A row for each patient of the cohort, which is 0 for the absent."""
    neighbors: int | None = None
    step: float = 0.0
    """For 0/1 values, about how far one changed value moves a patient."""

    def take(self, patients: np.ndarray) -> "Space":
        if patients.dtype == bool and patients.all():
            return self
        return replace(self, present=self.present[patients], points=self.points[patients])

    @cached_property
    def links(self) -> csr_array:
        return link(self)

    @cached_property
    def directions(self) -> "Space":
        """Drawn towards a sphere: the way in which a patient deviates says more than how far."""
        lengths = np.linalg.norm(self.points, axis=1, keepdims=True)
        points = self.points / np.where(lengths > 0, lengths, 1) ** 0.7
        return replace(self, points=points / (np.sqrt((points**2).sum() / len(points)) or 1))


def neighbor_number(n_samples: int) -> int:
    """How many neighbours a patient has by default."""
    return int(np.clip(round(np.sqrt(n_samples)), 3, 50))


def skew_signs(vectors: np.ndarray) -> np.ndarray:
    """Signs for eigenvectors that the data decide, where the order of the input otherwise would."""
    return np.where((vectors**3).sum(axis=0) < 0, -1, 1)


def neighbors_of(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The `count` nearest others of each point, nearest first, and their squared distances."""
    coordinates = np.zeros((-(-points.shape[1] // AXES) * AXES, len(points)), np.float32)
    coordinates[: points.shape[1]] = points.T / (np.abs(points).max() or 1)
    shape = len(points), min(count, len(points) - 1)
    columns, squares = np.zeros(shape, np.int32), np.full(shape, np.inf, np.float32)
    in_threads(nearest, coordinates, columns, squares, entries=len(points) ** 2 // 4)
    return columns, squares


def link(space: Space) -> csr_array:
    """Each patient's links to their neighbours, which sum to 1.

    The kernel is Gaussian, with a width from both patients' distances to their last neighbour.
    """
    members, n = np.flatnonzero(space.present), len(space.present)
    if len(members) < 2:
        return csr_array((n, n))
    columns, squares = neighbors_of(
        space.points[members], space.neighbors or neighbor_number(len(members))
    )
    widths = np.sqrt(squares[:, -1], dtype=np.float64) + 1e-4
    weights = np.exp(-(squares / widths[:, None] / widths[columns]).clip(max=20))
    weights /= weights.sum(axis=1, keepdims=True)
    starts = np.r_[0, space.present.cumsum()] * columns.shape[1]
    return csr_array((weights.ravel(), members[columns].ravel(), starts), shape=(n, n))


def fuse(links: Sequence[csr_array], weights: Sequence[float] | None = None) -> csr_array:
    """The symmetric graph in which, as in NEMO, a pair has its mean link in the views with both."""
    shares = np.ones(len(links)) if weights is None else np.array(weights)
    total = sum((share * own for share, own in zip(shares, links, strict=True)), 0 * links[0])
    present = np.array([np.diff(own.indptr) > 0 for own in links])
    if present.all():
        total.data /= shares.sum()
    else:
        rows, columns = total.tocoo().coords
        total.data /= shares @ (present[:, rows] & present[:, columns])
    return (total + total.T) / 2


class Spectrum:
    """The slowest modes of a random walk on a graph, of which k groups have k."""

    def __init__(self, graph: csr_array, count: int = MOST_CLUSTERS) -> None:
        self.graph, self.n = graph, graph.shape[0]
        self.count = min(count + 1, self.n)
        degrees = graph.sum(axis=1)
        self._leak = _LEAK * degrees.mean() / self.n or 1
        self._scale = (degrees + self._leak * self.n) ** -0.5

    @cached_property
    def values(self) -> np.ndarray:
        """The largest eigenvalues, from the first, which is 1. Negative ones count as 0."""
        if self.n > _DENSE_UP_TO or "_pairs" in vars(self):
            return self._pairs[0].clip(0)
        return np.linalg.eigvalsh(self._dense())[: -self.count - 1 : -1].clip(0)

    @property
    def gaps(self) -> np.ndarray:
        """For 2, 3, … clusters, of five patients each on average: the eigengap of two steps."""
        return -np.diff(self.values[1 : max(2, min(self.n // 5, MOST_CLUSTERS)) + 1] ** 2)

    @property
    def best_count(self) -> int:
        return int(self.gaps.round(9).argmax()) + 2

    def cut(self, k: int) -> np.ndarray:
        """Codes of up to k groups."""
        vectors = self._pairs[1][:, :k].round(7)  # or rounding would decide where a group is empty
        return discretize(vectors * skew_signs(vectors), spread_starts(self.n, k, _STARTS))

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, np.ndarray]:
        if self.n <= _DENSE_UP_TO:
            with one_blas_thread():
                values, vectors = np.linalg.eigh(self._dense())
            return values[: -self.count - 1 : -1], vectors[:, : -self.count - 1 : -1]

        def three_steps(rows: np.ndarray) -> np.ndarray:  # which need a far smaller basis than one
            columns, scale = np.ascontiguousarray(rows.T), self._scale[:, None]
            for _ in range(3):
                columns = columns * scale
                columns = (self.graph @ columns + self._leak * columns.sum(axis=0)) * scale
            return columns.T

        cubes, vectors = leading_eigenpairs(three_steps, self.n, self.count, tolerance=1e-3)
        return np.cbrt(cubes), vectors

    def _dense(self) -> np.ndarray:
        return (self.graph.toarray() + self._leak) * self._scale * self._scale[:, None]
