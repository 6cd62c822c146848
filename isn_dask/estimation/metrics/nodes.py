"""What all measures share: the measurements of some nodes, and which samples have them."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

LEAST_BACKGROUND = 4  # with 3, every leave-one-out correlation is 1 or -1
TILE_VALUES = 2**17  # measures held at a time, which suits a core's cache


class Associations(Protocol):
    """A measure on the edges between some nodes. NaN means undefined."""

    def counts(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """How many samples each edge rests on."""

    def whole(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """The measure on those samples."""

    def left_out(self, source: np.ndarray, target: np.ndarray, samples: np.ndarray) -> np.ndarray:
        """The measure without each of `samples`, (edges, samples); NaN if it is not among them."""


Estimator: TypeAlias = Callable[[Any, bool], Associations]
"""(what `Measurements.read` gives, whether `left_out` will be called) -> their associations."""


class Members(NamedTuple):
    """The measurements of some sets: set i is the rows `bounds[i]:bounds[i + 1]` of `values`."""

    values: np.ndarray
    bounds: np.ndarray

    @classmethod
    def of(cls, nodes: "np.ndarray | Members") -> "Members":
        """Single features count as sets of one."""
        return nodes if isinstance(nodes, Members) else cls(nodes, np.arange(len(nodes) + 1))

    def take(self, sets: np.ndarray) -> "Members":
        """Some of the sets."""
        rows, bounds = rows_of(self.bounds, sets)
        return Members(self.values[rows], bounds)


def rows_of(bounds: np.ndarray, sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The members of `sets`, one set after the other, and their new bounds."""
    sizes = bounds[sets + 1] - bounds[sets]
    new = np.append(0, np.cumsum(sizes))
    return np.arange(new[-1]) + np.repeat(bounds[sets] - new[:-1], sizes), new


class Presence:
    """Which samples each node has, as bits."""

    def __init__(self, seen: np.ndarray) -> None:
        self.n_samples, self.observed = seen.shape[1], np.count_nonzero(seen, axis=1)
        self.gappy = self.observed < self.n_samples
        self.has_gaps = bool(self.gappy.any())
        if self.has_gaps:
            packed = np.packbits(seen, axis=1)
            self._bits = np.zeros((len(seen), -(-packed.shape[1] // 8)), np.uint64)
            self._bits.view(np.uint8)[:, : packed.shape[1]] = packed

    def counts(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """How many samples have both nodes."""
        if not self.has_gaps:
            return np.full(len(source), float(self.n_samples))
        shared = self._bits.take(source, axis=0) & self._bits.take(target, axis=0)
        return np.bitwise_count(shared) @ np.ones(shared.shape[1])


def tiles(count: int, each: int, values: int = TILE_VALUES) -> Iterator[slice]:
    """`range(count)` in slices of about `values` values, at `each` an entry."""
    step = max(1, values // each)
    return (slice(start, min(start + step, count)) for start in range(0, count, step))
