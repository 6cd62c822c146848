"""A table too large for memory, kept in a scratch file while its ids are settled."""

import uuid
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from isn_dask.blocks.matrices import Blocks, Index, as_array
from isn_dask.io.tables.axes import Axis

_BLOCK_VALUES = 4_000_000
_FEW_ROWS = 1_024


class Spilled(Blocks):
    """Rows of values in a plain file. Once `arrange`d, it shows them under their final ids."""

    def __init__(self, path: Path, parts: Iterable[np.ndarray]) -> None:
        self.path, self.token, height = path, uuid.uuid4().hex, 0
        with path.open("wb") as file:
            for part in parts:
                if not height:
                    self.dtype = np.dtype(np.float32 if part.dtype == np.float32 else np.float64)
                file.write(np.ascontiguousarray(part, self.dtype).reshape(-1).data)
                height += len(part)
                self._stored = height, part.shape[1]

    def arrange(self, rows: Axis, columns: Axis) -> "Spilled":
        self._axes = rows, columns
        self.shape = height, width = len(rows.firsts.ids), len(columns.firsts.ids)
        # Blocks follow one another along one axis: of a few long rows, a strip of each.
        if height <= _FEW_ROWS:
            self.block_shape = height, _BLOCK_VALUES // height
        else:
            self.block_shape = max(1, _BLOCK_VALUES // self._stored[1]), width
        return self

    def fill(self, band: Index, rows: Index, out: np.ndarray) -> None:
        (down, row_order), (across, column_order) = (
            axis.part(as_array(index)) for axis, index in zip(self._axes, (rows, band), strict=True)
        )
        low, high = across.positions.min(), across.positions.max() + 1
        values: Any = np.empty((len(down.positions), high - low), self.dtype)
        # Whole rows that follow one another are one read. Mapped pages would count as memory.
        follows = (np.diff(down.positions) == 1) & (high - low == self._stored[1])
        with self.path.open("rb") as file:
            for start, stop in pairwise([0, *(np.flatnonzero(~follows) + 1), len(values)]):
                file.seek((down.positions[start] * self._stored[1] + low) * self.dtype.itemsize)
                file.readinto(values[start:stop].reshape(-1).data)
        values = down.moved(np.arange(len(values))).apply(values, 0)
        values = across.moved(across.positions - low).apply(values, 1)
        out[...] = values[row_order][:, column_order]
