"""Matrices that are never held whole, but can produce any rectangle of themselves.

Computed networks, stored networks, stored tables and edge lists all take this one form. So graphs,
selections, reductions and saving are each written once, for all of them.
"""

import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeAlias

import numpy as np
import xxhash

Index: TypeAlias = range | np.ndarray
"""Positions along one axis. A range costs nothing, however long it is."""


class Group(Protocol):
    """Some columns that one task visits, in an order that suits the matrix."""

    def pieces(self, width: int) -> Iterator[Index]: ...


@dataclass(frozen=True)
class Span:
    """Consecutive columns."""

    columns: range

    def pieces(self, width: int) -> Iterator[Index]:
        return iter(cut(self.columns, width))


class Blocks(ABC):
    """A matrix that makes rectangles on demand, in any process.

    A subclass sets the attributes below and defines `fill`. It is pickled once for each worker.
    """

    shape: tuple[int, int]
    dtype: np.dtype
    token: str  # equal tokens promise equal values
    block_shape: tuple[int, int]  # the rectangle that one task should hold
    device: str = "cpu"  # what may make its values
    pinned: str = ""  # the device, if one was named. Graph keys hold it; tokens do not
    cost: float = 1e-9  # rough seconds a value, which sets the number of tasks
    stride: int = 1  # reads are cheapest when they start at multiples of this column
    by_row: bool = True  # whether half the rows cost half as much
    held_bytes: float = 0  # the memory that each process keeps for it between tasks
    task_bytes: float = 0  # and that each task needs beside its block
    locations: tuple[str, ...] = ()  # the paths that it reads, which must not be overwritten

    def band(self, columns: Index) -> Any:
        """Whatever all the rows of these columns share. `fill` receives it."""
        return columns

    @abstractmethod
    def fill(self, band: Any, rows: Index, out: np.ndarray) -> None:
        """Write the rectangle into `out`, whose rows are contiguous but may lie apart."""

    def read(self, rows: Index, columns: Index) -> np.ndarray:
        """The rectangle, which the caller must not change."""
        out = np.empty((len(rows), len(columns)), self.dtype)
        if out.size:
            self.fill(self.band(columns), rows, out)
        return out

    def fresh(self, rows: Index, columns: Index, on_device: bool = False) -> Any:
        """The rectangle as a new C-ordered array, which `on_device` leaves where it was made."""
        return self.read(rows, columns)

    def speedup(self, on_device: bool) -> float:
        """How much faster than `cost` its pieces are likely to be made and reduced."""
        return 1

    def device_name(self) -> str:
        """What makes the values in this process."""
        return "cpu"

    def piece_width(self, n_rows: int, on_device: bool = False) -> int:
        """How many columns a reduction should take at once: enough for BLAS, few for the cache."""
        width = max(4096, 2**20 // max(1, n_rows), 2 * n_rows)
        width = min(width, self.block_shape[0] * self.block_shape[1] // max(1, n_rows))
        return max(1, width // self.stride) * self.stride

    def groups(self, count: int) -> Sequence[Group]:
        """All the columns, in about `count` groups."""
        return spans(self.shape[1], count, self.stride)

    def __dask_tokenize__(self) -> str:
        return self.token + self.pinned


class ArrayBlocks(Blocks):
    """An array in memory, standing for the columns from `offset` on."""

    def __init__(self, array: np.ndarray, *, offset: int = 0, token: str | None = None) -> None:
        self.array, self.offset = np.atleast_2d(array), offset
        self.shape = (self.array.shape[0], offset + self.array.shape[1])
        self.dtype = array.dtype
        self.token = token or uuid.uuid4().hex
        self.block_shape = (self.shape[0], max(4096, 2**24 // max(1, self.shape[0])))

    def fill(self, band: Index, rows: Index, out: np.ndarray) -> None:
        out[...] = self.read(rows, band)

    def read(self, rows: Index, columns: Index) -> np.ndarray:
        return self.array[:, as_key(columns, -self.offset)][as_key(rows)]

    def fresh(self, rows: Index, columns: Index, on_device: bool = False) -> np.ndarray:
        return self.read(rows, columns).copy()


@dataclass(frozen=True, eq=False)
class Window:
    """Chosen rows and columns of a `Blocks`.

    With `attribute`, the single row is that attribute of each band, such as the population edges.
    """

    blocks: Blocks
    rows: Index
    columns: Index
    attribute: str | None = None

    @classmethod
    def whole(cls, blocks: Blocks) -> "Window":
        return cls(blocks, range(blocks.shape[0]), range(blocks.shape[1]))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    @property
    def has_all_columns(self) -> bool:
        return isinstance(self.columns, range) and self.columns == range(self.blocks.shape[1])

    @property
    def token(self) -> str:
        return digest(self.blocks.token, self.rows, self.columns, self.attribute)

    def take(self, rows: Index | None = None, columns: Index | None = None) -> "Window":
        """A part of this window."""
        return replace(
            self,
            rows=self.rows if rows is None else compose(self.rows, rows),
            columns=self.columns if columns is None else compose(self.columns, columns),
        )

    def read(self) -> np.ndarray:
        """The values, which the caller must not change."""
        if self.attribute is None:
            return self.blocks.read(self.rows, self.columns)
        return self.of_band(self.blocks.band(self.columns))

    def of_band(self, band: Any, out: np.ndarray | None = None) -> np.ndarray:
        """The values, given the band of this window's columns."""
        out = np.empty(self.shape, self.blocks.dtype) if out is None else out
        if self.attribute is not None:
            out[0] = getattr(band, self.attribute)
        elif out.size:
            self.blocks.fill(band, self.rows, out)
        return out

    def block_shape(self) -> tuple[int, int]:
        """The rectangle that one task should hold; narrow windows take more rows."""
        height, width = self.blocks.block_shape
        narrow = max(1, min(width, len(self.columns)))
        return max(1, min(len(self.rows), height * (width // narrow))), narrow

    def __dask_tokenize__(self) -> str:
        return self.token + self.blocks.pinned


def compose(outer: Index, inner: Index) -> Index:
    """`outer[inner]`, which stays a range where both are."""
    if isinstance(outer, range) and isinstance(inner, np.ndarray):
        return outer.start + outer.step * inner.astype(np.int64, copy=False)
    return outer[as_key(inner)]  # type: ignore[return-value]


def as_key(index: Index, shift: int = 0) -> slice | np.ndarray:
    """`index + shift` as something that NumPy indexes with, without a copy for a range."""
    if isinstance(index, np.ndarray):
        return index + shift if shift else index
    if not index:
        return slice(0, 0)
    stop = index[-1] + shift + (1 if index.step > 0 else -1)
    return slice(index.start + shift, stop if stop >= 0 else None, index.step)


def as_array(index: Index) -> np.ndarray:
    """The positions as int64."""
    if isinstance(index, range):
        return np.arange(index.start, index.stop, index.step, dtype=np.int64)
    return np.ascontiguousarray(index, dtype=np.int64)


def as_index(positions: np.ndarray) -> Index:
    """The positions, as a range if they are consecutive."""
    if len(positions) and positions[-1] - positions[0] == len(positions) - 1:
        consecutive = (positions[1:] > positions[:-1]).all()
        return range(int(positions[0]), int(positions[-1]) + 1) if consecutive else positions
    return positions


def cut(index: Any, size: int) -> list[Any]:
    """Consecutive parts of `size`; the last may be shorter."""
    return [index[start : start + size] for start in range(0, len(index), size)]


def spans(length: int, count: int, stride: int = 1) -> list[Span]:
    """`range(length)` in at most `count` spans that start at multiples of `stride`."""
    parts = cut(range(length), round_up(-(-length // count), stride))
    return [Span(part) for part in parts or [range(0)]]


def round_up(value: int, step: int) -> int:
    """The least positive multiple of `step` that is at least `value`."""
    return max(1, -(-value // step)) * step


def digest(*parts: Any) -> str:
    """A hash of arrays and plain values that is the same in every process and release."""
    state = xxhash.xxh3_128()
    for part in parts:
        if isinstance(part, np.ndarray) and part.dtype.kind in "biuf":
            state.update(f"{part.dtype.str}{part.shape}".encode())
            state.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            plain = part.tolist() if hasattr(part, "tolist") else part
            state.update(ascii(plain).encode())
    return state.hexdigest()
