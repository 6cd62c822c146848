"""Neighbour graphs and normalisations, on plain arrays whose samples are sorted by id."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from isn_dask.blocks.threads import in_bands, in_threads
from isn_dask.kernels import squares
from isn_dask.patients.squares import symmetrize

if TYPE_CHECKING:
    from scipy.sparse import csr_array

TINY = 1e-290  # a sum below this has underflowed, and its reciprocal could overflow


class Neighbors(NamedTuple):
    """A sparse matrix with equally many entries in every row."""

    columns: np.ndarray
    weights: np.ndarray

    def normalized(self) -> "Neighbors":
        """With rows that sum to 1."""
        return Neighbors(self.columns, row_normalized(self.weights))

    def sparse(self) -> "csr_array":
        """As a SciPy matrix, without the entries that are 0."""
        from scipy.sparse import csr_array

        n, count = self.columns.shape
        starts = np.arange(n + 1) * count
        matrix = csr_array((self.weights.flatten(), self.columns.flatten(), starts), shape=(n, n))
        matrix.eliminate_zeros()
        return matrix


def strongest(values: np.ndarray, count: int, *, with_self: bool) -> Neighbors:
    """The `count` largest entries of each row; `with_self` lets the diagonal be one of them.

    Entries that agree to nine digits are tied. Self then stays first, and later ids next.
    """
    columns = np.empty((len(values), count), np.int32)
    values = np.ascontiguousarray(values)
    in_threads(squares.strongest, values, with_self, columns, entries=values.size)
    return Neighbors(columns, np.take_along_axis(values, columns, axis=1))


def at_least_kth(values: np.ndarray, count: int) -> np.ndarray:
    """Which entries reach the `count`-th largest of their row. All ties stay."""
    reached = np.empty(values.shape, bool)

    def fill(rows: slice) -> None:
        band = np.ascontiguousarray(values[rows])
        kth = np.partition(band, -count, axis=1)[:, -count, None]
        np.greater_equal(band, kth * (1 - squares.TIE), out=reached[rows])

    in_bands(fill, len(values), max(1, 2**16 // len(values)), entries=values.size)
    return reached


def neighbor_graph(values: np.ndarray, count: int, *, mutual: bool) -> "csr_array":
    """Symmetric weighted links to each sample's `count` most similar others.

    Two samples are linked if either is among the other's neighbours, or with `mutual` if both are.
    """
    chosen = strongest(values, count, with_self=False).sparse()
    return (chosen.minimum(chosen.T) if mutual else chosen.maximum(chosen.T)).tocsr()


def reachable(values: np.ndarray, start: np.ndarray, *, least: float = TINY) -> np.ndarray:
    """The samples that entries above `least` lead to, row to column, from those in `start`."""
    reached, waiting = start.copy(), list(np.flatnonzero(start))
    while waiting and not reached.all():
        found = np.flatnonzero((values[waiting.pop()] > least) & ~reached)
        reached[found] = True
        waiting.extend(found)
    return reached


def reciprocal(sums: np.ndarray) -> np.ndarray:
    """1 / sums, and 0 where there is nothing to scale."""
    return np.divide(1.0, sums, out=np.zeros(sums.shape), where=sums > TINY)


def row_normalized(values: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Rows scaled to sum 1. An empty row stays empty."""
    return np.multiply(values, reciprocal(values.sum(axis=1, keepdims=True)), out=out)


def half_normalize(values: np.ndarray) -> np.ndarray:
    """SNF's normalisation, in place: ½ for self, ½ shared by the others, then symmetrised."""
    np.fill_diagonal(values, 0)
    values *= 0.5 * reciprocal(values.sum(axis=1, keepdims=True))
    np.fill_diagonal(values, 0.5)
    return symmetrize(values)
