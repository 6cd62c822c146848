"""Networks that are defined but not computed: measurements, their edges and a metric."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import dask
import numpy as np
from dask.utils import parse_bytes

from isn_dask.blocks import devices
from isn_dask.blocks.execute import active_client
from isn_dask.blocks.matrices import ArrayBlocks, Blocks, Group, Index, as_array, digest
from isn_dask.blocks.resources import Budget, task_count
from isn_dask.errors import InputError
from isn_dask.estimation.definition import Definition
from isn_dask.estimation.edges import AllPairs
from isn_dask.estimation.metrics.record import Metric
from isn_dask.estimation.statistics import NodeStatistics, Prepared, bytes_to_prepare
from isn_dask.notes import size_text

EDGE_BYTES = 64  # beside the weights: an edge's position, ends, population value and scratch
LEAST_TASK_BYTES = 32_000_000
MOST_BANDS = 2_000_000  # about 250 TB with blocks of the usual size
GPU_PIECE_BYTES = 2**28
LEAST_GPU_BYTES = 2**26  # for each thread: its slabs, and a fair number of edges
GPU_SPEEDUP = 50  # a guess at a card against one core, which only sets the size of tasks


@dataclass(frozen=True)
class Band:
    """What all samples share of some edges."""

    source: np.ndarray
    target: np.ndarray
    population: np.ndarray


class Recipe(Blocks):
    """The (sample, edge) weights, computed on demand."""

    definition: Definition | None = None  # it stays on the client
    _node_statistics: NodeStatistics | None = None

    def __init__(self, definition: Definition, metric: Metric, device: str, limit: Budget) -> None:
        self.definition, self.metric, self._threads = definition, metric, limit.threads
        self.device = device if metric.gpu else "cpu"
        self.pinned = device if metric.gpu and device != "auto" else ""
        self.measurements, self.edges = definition.measurements, definition.edges
        self.shape, self.dtype = (self.measurements.n_samples, len(self.edges)), definition.dtype
        self.token = digest(self.measurements.token, self.edges.token, metric.name, self.dtype.name)
        self.cost, self.locations = metric.cost, self.measurements.table.blocks.locations
        if device == "gpu" and metric.gpu is None:
            raise InputError(
                f"There is no GPU kernel for {metric.name} with these options or this data. "
                "Use device `auto` or `cpu`."
            )
        self._fit_into(limit)
        self._lock = threading.Lock()

    def band(self, columns: Index) -> Band:
        source, target = self.edges.band(columns)
        population = np.empty(len(source))
        for metric, p in self._parts(source, target):
            population[p.part] = metric.population(p.statistics, p.source, p.target)
        return Band(source, target, population)

    def fill(self, band: Band, rows: Index, out: np.ndarray) -> None:
        samples = as_array(rows)
        for metric, p in self._parts(band.source, band.target):
            metric.weights(
                p.statistics, p.source, p.target, band.population[p.part], samples, out[:, p.part]
            )

    def groups(self, count: int) -> Sequence[Group]:
        return self.edges.groups(count)

    @property
    def by_row(self) -> bool:  # type: ignore[override]
        # A GPU takes a block whole, and cuts it up itself to overlap its copies.
        return self._splits_samples and not self._on_gpu()

    def fresh(self, rows: Index, columns: Index, on_device: bool = False) -> Any:
        if not (on_device and self._gpu_width(len(rows))):
            return self.read(rows, columns)
        out = devices.gpu_module("gram").arrays().empty((len(rows), len(columns)), self.dtype)
        self.fill(self.band(columns), rows, out)
        return out

    def piece_width(self, n_rows: int, on_device: bool = False) -> int:
        if on_device and (width := self._gpu_width(n_rows)):
            return width
        width = super().piece_width(n_rows)
        if isinstance(self.edges, AllPairs) or not self._splits_samples:
            return width
        # Each piece of a scaffold reads nearly all the statistics, so it must be about as large.
        fitting = self.block_shape[0] * self.block_shape[1] // max(1, n_rows)
        return max(width, min(2 * len(self.edges.used), fitting))

    def speedup(self, on_device: bool) -> float:
        # What the workers of a cluster have is known only if the user has said so.
        expected = self.device == "gpu" or (active_client() is None and self._on_gpu())
        return GPU_SPEEDUP if on_device and expected else 1

    def device_name(self) -> str:
        return devices.device_name(self.device, LEAST_GPU_BYTES * self._threads)

    def _on_gpu(self) -> bool:
        return devices.uses_gpu(self.device, LEAST_GPU_BYTES * self._threads)

    def _gpu_share(self) -> int:
        """The bytes of the card that one task may use."""
        return devices.checked().room // self._threads if self._on_gpu() else 0

    def _gpu_width(self, n_rows: int) -> int:
        """Of a piece that is reduced on the card, or 0 if its rows × rows sums do not fit there."""
        room = self._gpu_share() - 64 * n_rows**2
        copies = 8 + n_rows / 2048  # of a piece, and the products of its batches
        column_bytes = n_rows * self.dtype.itemsize + EDGE_BYTES
        fits = 2 * room > LEAST_GPU_BYTES
        return int(min(room / copies, GPU_PIECE_BYTES) // column_bytes) if fits else 0

    def _parts(self, source: np.ndarray, target: np.ndarray) -> Iterator[tuple[Metric, Prepared]]:
        statistics = self._statistics()
        most = self._gpu_share() // (4 * EDGE_BYTES) or len(source) or 1
        for at in range(0, len(source), most):
            for part in statistics.for_pairs(source[at : at + most], target[at : at + most], at):
                yield statistics.metric, part

    def _statistics(self) -> NodeStatistics:
        with self._lock:
            if self._node_statistics is None:
                metric, keep_all, working = self.metric, self._may_keep_all, self._working_bytes
                if metric.gpu is not None and self._on_gpu():
                    metric = metric.gpu()
                    room = devices.gpu_module("device").free_bytes() - devices.checked().room
                    keep_all = keep_all and self._statistics_bytes <= room
                    working = min(working, max(room / self._threads, LEAST_GPU_BYTES / 8))
                self._node_statistics = NodeStatistics(
                    self.measurements, self.edges, metric, keep_all, working
                )
            return self._node_statistics

    def _fit_into(self, limit: Budget) -> None:
        """Choose what to keep in memory and the size of blocks, or refuse."""
        (n, n_edges), table = self.shape, self.measurements.table.blocks
        dense = isinstance(self.edges, AllPairs)
        self.held_bytes = (table.array.nbytes if isinstance(table, ArrayBlocks) else 0) + (
            0 if dense else 8 * n_edges
        )
        node_bytes = self.measurements.sizes(self.edges.used) * bytes_to_prepare(self.metric)
        least = LEAST_TASK_BYTES + 4 * node_bytes.max()
        spare = limit.spare(self.held_bytes)
        if spare < least * limit.threads:
            needed = limit.memory - spare + least * limit.threads
            raise limit.refuse(f"Computing networks of {n:,} samples", needed)

        self._may_keep_all = node_bytes.sum() <= min(0.75 * spare, spare - least * limit.threads)
        if self._may_keep_all:
            self.held_bytes += node_bytes.sum()
        for_task = limit.spare(self.held_bytes) / limit.threads
        self._working_bytes = min(for_task / 2, 2**29, node_bytes.sum())
        self._splits_samples = self.metric.by_sample and self._may_keep_all
        self._statistics_bytes = node_bytes.sum()

        wanted = parse_bytes(dask.config.get("isn_dask.block_bytes", "128MiB"))
        column_bytes = n * self.dtype.itemsize + EDGE_BYTES
        width = min(wanted, for_task / 4) // column_bytes
        block_values = width * n
        if self._splits_samples and dense:
            # Span several rows of the triangle, or each block reads more input than it writes.
            whole_band = min(4 * wanted, for_task / 3) // column_bytes
            width = max(width, min(8 * self.edges.n_nodes, whole_band))
        width = max(1, int(min(width, -(-n_edges // task_count(n * n_edges * self.cost)))))
        if n_edges > MOST_BANDS * width:
            raise InputError(
                f"{n:,} samples × {n_edges:,} edges would be "
                f"{size_text(n * n_edges * self.dtype.itemsize)}, in over {MOST_BANDS:,} tasks. "
                "Use a scaffold, sets of features, or fewer features."
            )
        slabs = -(-n * width // max(1, int(block_values))) if self._splits_samples else 1
        self.block_shape = (-(-n // slabs), width)
        self.task_bytes = EDGE_BYTES * width + (0 if self._may_keep_all else self._working_bytes)

    def __getstate__(self) -> dict[str, Any]:
        local = "_lock", "_node_statistics", "definition"
        return {k: v for k, v in vars(self).items() if k not in local}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())
