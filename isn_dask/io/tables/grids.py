"""A file of measurements as it lies: ids across, and rows that arrive in pieces."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from isn_dask.blocks.resources import machine_memory
from isn_dask.errors import InputError, ResourceError
from isn_dask.io.tables.spill import Spilled
from isn_dask.notes import size_text

PIECE_VALUES = 2_000_000
_RESERVED_VALUES = 64_000_000  # pages that are never filled cost nothing

Piece: TypeAlias = tuple[Iterable[str], Any]
"""The ids and the values of consecutive rows."""


@dataclass
class Grid:
    """A table before it is oriented. Its pieces can be read once."""

    name: str
    columns: pd.Index
    pieces: Iterator[Piece]
    format: str = ""
    samples_in: str | None = None  # where the format puts them, if it says
    corner: str = ""
    is_fixed: bool = False  # whether the format leaves no choice about that
    by_column: bool = False  # whether this grid's rows are the columns of the file
    height: int = 0  # the number of rows, where it is known beforehand
    # Name: (whether it describes the rows, its values). Both are complete once the pieces are read.
    coords: dict[str, tuple[bool, Any]] = field(default_factory=dict)
    attrs: dict[str, Any] = field(default_factory=dict)
    # Told whether the file's columns are the samples, it raises if some seem out of place.
    question: Callable[[bool], None] | None = None

    def gather(self, spill: Path | None = None) -> tuple[pd.Index, Any]:
        """The rows' ids and all the values: lazy if they came so, else in `spill` or memory."""
        ids: list[str] = []

        def parts() -> Iterator[Any]:
            for names, values in self.pieces:
                ids.extend(names)
                if spill is None and isinstance(values, np.ndarray):
                    check_room(self.name, max(self.height, len(ids)) * values[:1].nbytes)
                if values.size:
                    yield values

        rest = parts()
        if (first := next(rest, None)) is None:
            raise InputError(f"{self.name} holds no values. Export it again.")
        if spill is not None and isinstance(first, np.ndarray):
            spilled = Spilled(spill, chain([first], rest))
            return pd.Index(ids, dtype=object), spilled
        if not isinstance(first, np.ndarray) or (second := next(rest, None)) is None:
            deque(rest)  # lets the reader finish
            return pd.Index(ids, dtype=object), first
        # Resized in place, which the system does without a copy, so the peak stays near one table.
        height = self.height or _RESERVED_VALUES // len(self.columns)
        whole, filled = np.empty((height, len(self.columns)), first.dtype), 0
        for part in chain([first, second], rest):
            if filled + len(part) > len(whole):
                whole.resize(((filled + len(part)) * 9 // 8, whole.shape[1]), refcheck=False)
            whole[filled : filled + len(part)] = part
            filled += len(part)
        whole.resize((filled, whole.shape[1]), refcheck=False)
        return pd.Index(ids, dtype=object), whole


def check_room(name: str, needed: int) -> None:
    """Refuse a table of more bytes than the machine has."""
    if needed > 1e8 and needed > (room := machine_memory()):
        raise ResourceError(
            f"{name} needs at least {size_text(needed)}, but this machine has {size_text(room)}. "
            "Write it to a store first, with `import_samples` (isn-dask import)."
        )
