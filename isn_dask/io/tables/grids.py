"""A file of measurements as it lies: ids across, and rows that arrive in pieces."""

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
        ids: list[np.ndarray] = []

        def parts() -> Iterator[Any]:
            for names, values in self.pieces:
                ids.append(np.asarray(names, dtype=object))
                if values.size:
                    yield values

        if (first := next(rest := parts(), None)) is None:
            raise InputError(f"{self.name} holds no values. Export it again.")
        if spill is not None and isinstance(first, np.ndarray):
            whole: Any = Spilled(spill, chain([first], rest))
        else:
            second = next(rest, None)  # which also lets the reader finish
            whole = first if second is None else self._stacked(first, chain([second], rest))
        return pd.Index(np.concatenate(ids), dtype=object, copy=False), whole

    def _stacked(self, first: np.ndarray, rest: Iterator[np.ndarray]) -> Any:
        # Resized in place, which the system does without a copy, so the peak stays near one table.
        check_room(self.name, self.height * first[0].nbytes)
        width, filled = first.shape[1], 0
        whole = np.empty((self.height or _RESERVED_VALUES // width, width), first.dtype)
        for part in chain([first], rest):
            start, filled = filled, filled + len(part)
            check_room(self.name, filled * first[0].nbytes)
            if filled > len(whole):
                whole.resize((filled * 9 // 8, width), refcheck=False)
            whole[start:filled] = part
        whole.resize((filled, width), refcheck=False)
        return whole


def check_room(name: str, needed: int) -> None:
    """Refuse a table of more bytes than the machine has."""
    if needed > 1e8 and needed > (room := machine_memory()):
        raise ResourceError(
            f"{name} needs at least {size_text(needed)}, but this machine has {size_text(room)}. "
            "Write it to a store first, with `import_samples` (isn-dask import)."
        )
