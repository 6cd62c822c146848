"""What a run will take, before it starts."""

import math
from dataclasses import dataclass

import xarray as xr

from isn_dask.blocks.lazy import sources_of
from isn_dask.blocks.resources import LIBRARY_BYTES, budget, task_count
from isn_dask.blocks.tasks import as_window, band_width
from isn_dask.notes import counted, size_text
from isn_dask.schema import weights_of

BUFFER_BYTES = 40_000_000  # for each thread: BLAS's work space and the chunk being written


@dataclass(frozen=True)
class Plan:
    """The size of some networks, and of the work to save them."""

    samples: int
    edges: int
    nbytes: int
    """Of the weights and the three arrays that describe the edges; a store is about as large."""
    tasks: int
    block_shape: tuple[int, int]
    peak_bytes: int
    """An upper estimate for each process."""

    def describe(self) -> str:
        """One line for a person."""
        return (
            f"{counted(self.samples, 'sample')} × {counted(self.edges, 'edge')}: "
            f"{size_text(self.nbytes)} in {counted(self.tasks, 'task')}, with at most "
            f"{size_text(self.peak_bytes)} of memory a process"
        )


def plan(nets: xr.Dataset) -> Plan:
    """Edges, bytes, tasks and peak memory. Nothing is computed.

    Block sizes follow the `memory` limit that `networks` or `load` was given.
    """
    weight = weights_of(nets)
    (n, n_edges), item = weight.shape, weight.dtype.itemsize
    window = as_window(weight.data)
    if window is None:
        block_shape = n, band_width(weight.data)
        tasks = math.ceil(n_edges / block_shape[1])
    else:
        block_shape, tasks = window.block_shape(), task_count(n * n_edges * window.blocks.cost)
    sources = list(sources_of(weight.data))
    held = sum(source.held_bytes for source in sources) if sources else weight.nbytes
    each = 2 * item * math.prod(block_shape) + sum(source.task_bytes for source in sources)
    peak = LIBRARY_BYTES + held + min(tasks, budget().threads) * (each + BUFFER_BYTES)
    return Plan(n, n_edges, n_edges * (item * (n + 1) + 8), tasks, block_shape, int(peak))
