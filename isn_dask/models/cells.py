"""A cells × genes matrix that stays sparse, and gives out scaled blocks of rows."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from isn_dask.blocks.execute import compute
from isn_dask.errors import InputError
from isn_dask.models.features import several
from isn_dask.notes import some
from isn_dask.schema import FEATURE, SAMPLE, as_samples, is_networks, text_ids

_BLOCK = 2**21  # values that are dense at a time


class Cells(NamedTuple):
    """An array or a SciPy matrix `X` with its ids, under AnnData's names."""

    X: Any
    obs_names: pd.Index
    var_names: pd.Index


def as_cells(data: Any) -> Cells:
    """An AnnData, a sparse matrix or a table, or a list or dict of one, as an array or CSR."""
    if not isinstance(data, Cells):
        data, *others = several(data).values()
        if others or is_networks(data):
            raise InputError(
                "scCAN takes one table of cells × genes (--values), and no networks or other views."
            )
    if sparse.issparse(data):
        data = Cells(data, *(pd.RangeIndex(size) for size in data.shape))
    elif not hasattr(data, "obs_names"):
        table = as_samples(data)
        data = Cells(table.data, table.get_index(SAMPLE), table.get_index(FEATURE))
    matrix = data.X
    if matrix is None or not (len(data.obs_names) and len(data.var_names)):
        raise InputError("There are no values to cluster. For an AnnData, put the counts in X.")
    if hasattr(matrix, "to_memory"):  # a backed AnnData's sparse matrix
        matrix = matrix.to_memory()
    elif hasattr(matrix, "__dask_graph__"):
        (matrix,) = compute(matrix)
    matrix = sparse.csr_array(matrix) if sparse.issparse(matrix) else np.asarray(matrix)
    ids = text_ids(data.obs_names, SAMPLE)
    for rows in blocks(*matrix.shape):
        if not np.isfinite(block.data if sparse.issparse(block := matrix[rows]) else block).all():
            bad = ids[rows][~np.isfinite(dense(block)).all(axis=1)]
            raise InputError(
                f"scCAN needs finite values, but {some(bad, 3)} has missing or infinite ones. If "
                "they mean that nothing was counted, make them 0."
            )
    return Cells(matrix, ids, pd.Index([str(gene) for gene in data.var_names], name=FEATURE))


def blocks(height: int, width: int) -> Iterator[slice]:
    """Ranges of rows that are small enough to make dense."""
    step = max(1, _BLOCK // width)
    return (slice(top, top + step) for top in range(0, height, step))


def dense(block: Any) -> np.ndarray:
    """A float32 copy of a block."""
    is_sparse = sparse.issparse(block)
    return block.astype(np.float32).toarray() if is_sparse else np.array(block, np.float32)


def extremes(matrix: Any, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """The least and the largest value along an axis, counting the zeros that are not stored."""
    ends = [
        [dense(end).ravel() for end in (block.min(axis), block.max(axis))]
        for block in (matrix[rows] for rows in blocks(*matrix.shape))
    ]
    low, high = zip(*ends, strict=True)
    return (np.min(low, 0), np.max(high, 0)) if axis == 0 else (np.hstack(low), np.hstack(high))


class Scaled:
    """The `genes` of a matrix, as log2(x + 1) if `log`, with each cell rescaled to [0, 1]."""

    def __init__(self, matrix: Any, genes: np.ndarray, *, log: bool) -> None:
        self.matrix, self.genes, self.log = matrix, genes, log

    def rows(self, rows: np.ndarray, kept: np.ndarray | None = None) -> np.ndarray:
        """Those cells as a dense array, with only the `kept` ones among the genes."""
        width = len(self.genes if kept is None else kept)
        out = np.empty((len(rows), width), np.float32)
        for part in blocks(len(rows), self.matrix.shape[1]):
            block = dense(self.matrix[rows[part]])
            if not np.array_equal(self.genes, np.arange(block.shape[1])):
                block = block.take(self.genes, axis=1)
            if self.log:  # its base cancels in the rescaling
                np.log1p(block, out=block)
            low, high = block.min(axis=1, keepdims=True), block.max(axis=1, keepdims=True)
            np.subtract(block if kept is None else block.take(kept, axis=1), low, out=out[part])
            out[part] /= np.where(high > low, high - low, 1)
        return out
