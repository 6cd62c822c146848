"""A metric's per-node statistics, prepared on demand within a memory bound."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from isn_dask.blocks.threads import while_others_wait
from isn_dask.estimation.edges import NODE, Edges
from isn_dask.estimation.measurements import Measurements
from isn_dask.estimation.metrics.record import Metric

READ_BYTES = 16  # for each measurement on its way in: as stored, and as float64


@dataclass(frozen=True)
class Prepared:
    """Statistics for some consecutive pairs of a band, with those pairs numbered to match."""

    part: slice
    statistics: Any
    source: np.ndarray
    target: np.ndarray


@dataclass(eq=False)
class NodeStatistics:
    """Serves the statistics that pairs need. One process's threads share it.

    A few look-ups prepare only the nodes that they touch. Once those add up to a fair share of all
    nodes, and if all fit (`may_keep_all`), all are prepared and kept. Otherwise each thread holds
    at most `working_bytes` of them.
    """

    measurements: Measurements
    edges: Edges
    metric: Metric
    may_keep_all: bool
    working_bytes: float

    def __post_init__(self) -> None:
        self._lock, self._last = threading.Lock(), threading.local()
        self._all: tuple[Any, np.ndarray | None] | None = None
        self._requested = 0

    def for_pairs(self, source: np.ndarray, target: np.ndarray, at: int = 0) -> Iterator[Prepared]:
        """Statistics for the pairs, in as few parts as memory allows."""
        if not len(source):
            return
        part = slice(at, at + len(source))
        if self._all is None:
            touched = np.zeros(self.edges.n_nodes, bool)
            touched[source] = touched[target] = True
            nodes = np.flatnonzero(touched)
            self._requested += len(nodes)
            if not self.may_keep_all or 4 * self._requested < len(self.edges.used):
                size = self.measurements.sizes(nodes).sum()
                if len(source) > 1 and size * bytes_to_prepare(self.metric) > self.working_bytes:
                    half = len(source) // 2
                    yield from self.for_pairs(source[:half], target[:half], at)
                    yield from self.for_pairs(source[half:], target[half:], at + half)
                else:
                    number = self._numbers(nodes)
                    yield Prepared(part, self._some(nodes), number[source], number[target])
                return
        statistics, renumber = self._everything()
        if renumber is not None:
            source, target = renumber[source], renumber[target]
        yield Prepared(part, statistics, source, target)

    def _some(self, nodes: np.ndarray) -> Any:
        # A band's population edges and then its weights ask for the same nodes.
        last = self._last  # which another thread may replace meanwhile
        if not np.array_equal(getattr(last, "nodes", ()), nodes):
            vars(last).clear()
            last.statistics = self.metric.prepare(self.measurements.read(nodes))
            last.nodes = nodes
        return last.statistics

    def _everything(self) -> tuple[Any, np.ndarray | None]:
        with self._lock:
            if self._all is None:
                self._last = threading.local()
                used = self.edges.used
                renumber = None if len(used) == self.edges.n_nodes else self._numbers(used)
                with while_others_wait():
                    self._all = self.metric.prepare(self.measurements.read(used)), renumber
            return self._all

    def _numbers(self, nodes: np.ndarray) -> np.ndarray:
        number = np.zeros(self.edges.n_nodes, NODE)
        number[nodes] = np.arange(len(nodes))
        return number


def bytes_to_prepare(metric: Metric) -> float:
    """The peak memory for each measurement while its statistics are made."""
    return metric.statistics_bytes + READ_BYTES
