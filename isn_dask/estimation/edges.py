"""The edges of a run, sorted by (source, target): all pairs, or a list.

Each is a `Blocks` whose two rows are `source` and `target`.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from isn_dask.blocks.matrices import Blocks, Group, Index, as_array, as_key, cut, digest, round_up
from isn_dask.errors import InputError
from isn_dask.kernels import triangle

NODE = np.dtype(np.int32)


class Edges(Blocks):
    """Pairs of positions among `n_nodes` nodes."""

    n_nodes: int
    dtype = NODE
    block_shape = (1, 2**22)

    def __len__(self) -> int:
        return self.shape[1]

    @property
    def used(self) -> np.ndarray:
        """The nodes that have an edge, in order."""
        return np.arange(self.n_nodes)

    def fill(self, band: np.ndarray, rows: Index, out: np.ndarray) -> None:
        out[...] = band[as_key(rows)]


class AllPairs(Edges):
    """Every pair. Nothing is stored: a position gives its pair by arithmetic."""

    def __init__(self, n_nodes: int) -> None:
        self.n_nodes = n_nodes
        self.shape = (2, n_nodes * (n_nodes - 1) // 2)
        self.token = digest("all pairs", n_nodes)

    def band(self, columns: Index) -> np.ndarray:
        pairs = np.empty((2, len(columns)), NODE)
        triangle.pairs_at(as_array(columns), self.n_nodes, pairs[0], pairs[1])
        return pairs

    def groups(self, count: int) -> Sequence[Group]:
        # A tile needs few features for its edges, where a span needs nearly all of them.
        n, size = self.n_nodes, -(-len(self) // count)
        if n <= 2 * _Tile.LEAST_WIDTH:
            return super().groups(count)
        width = min(n, round_up(math.isqrt(size), min(size, _Tile.LEAST_WIDTH)))
        return [
            _Tile(n, sources, targets)
            for targets in cut(range(1, n), width)
            for sources in cut(range(targets[-1]), max(1, size // len(targets)))
        ]


@dataclass(frozen=True)
class _Tile:
    """The pairs that join some sources to some targets."""

    n_nodes: int
    sources: range
    targets: range
    LEAST_WIDTH = 256  # runs of this many targets vectorise well

    def pieces(self, width: int) -> Iterator[Index]:
        across = min(width, len(self.targets), max(self.LEAST_WIDTH, min(width // 16, 2048)))
        for targets in cut(self.targets, across):
            sources = range(self.sources.start, min(self.sources.stop, targets[-1]))
            for part in cut(sources, width // len(targets)):
                source, target = as_array(part)[:, None], as_array(targets)
                positions = triangle.positions_of(source, target, self.n_nodes)
                yield positions.ravel() if part[-1] < targets[0] else positions[source < target]


class EdgeList(Edges):
    """Listed pairs. With `remake`, workers rebuild the list and are not sent it."""

    def __init__(
        self, pairs: np.ndarray, n_nodes: int, remake: Callable[[], np.ndarray] | None = None
    ) -> None:
        self.pairs, self.n_nodes, self._remake = pairs, n_nodes, remake
        self.shape = (2, pairs.shape[1])
        self.token = digest(pairs, n_nodes)

    @cached_property
    def pairs(self) -> np.ndarray:
        assert self._remake is not None
        pairs = self._remake()
        if digest(pairs, self.n_nodes) != self.token:
            raise InputError("The scaffold's store changed after these networks were defined.")
        return pairs

    @cached_property
    def used(self) -> np.ndarray:
        has_edge = np.zeros(self.n_nodes, bool)
        for ends in self.pairs:
            has_edge[ends] = True
        return np.flatnonzero(has_edge)

    def band(self, columns: Index) -> np.ndarray:
        return np.ascontiguousarray(self.pairs[:, as_key(columns)])

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k != "pairs" or self._remake is None}
