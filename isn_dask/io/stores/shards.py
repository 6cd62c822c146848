"""The large arrays of a store, in Zarr's sharded format.

A shard is one file that one task owns:

    chunk, CRC-32C, chunk, CRC-32C, ...   stamp   index, CRC-32C

Shards are streamed here and not through zarr-python, which holds a shard in memory several times
over, checks all of them on one thread, and reads a missing one as fill values. Readers skip the
stamp, as the format allows. It ties the shard to its run and its place, so that a stale or
misplaced one is refused like a damaged one.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

import google_crc32c
import numpy as np

from isn_dask.blocks.matrices import Blocks, Index, as_array, as_index, as_key, cut, digest
from isn_dask.errors import StoreError
from isn_dask.io.stores.folder import Folder

CHUNK_BYTES = 2**20
_STAMP_BYTES, _CRC_BYTES = 16, 4
_ABSENT = 2**64 - 1
_BATCH = 16  # chunks fetched at once


class DamagedShard(StoreError):
    """A shard is missing, or fails its checks."""


@dataclass(frozen=True)
class Layout:
    """How one array is cut. Shapes have two axes; an array with one dimension has one row."""

    dims: tuple[str, ...]
    dtype: str
    shape: tuple[int, int]
    shard: tuple[int, int]
    chunk: tuple[int, int]

    @property
    def grid(self) -> tuple[int, int]:
        """The number of shards along each axis."""
        return -(-self.shape[0] // self.shard[0]), -(-self.shape[1] // self.shard[1])

    @property
    def slots(self) -> tuple[int, int]:
        """The number of chunks along each axis of a shard."""
        return self.shard[0] // self.chunk[0], self.shard[1] // self.chunk[1]

    def nbytes(self) -> int:
        """The size on disk, chunks at the edges being whole."""
        chunks = -(-self.shape[0] // self.chunk[0]) * -(-self.shape[1] // self.chunk[1])
        index = _STAMP_BYTES + 16 * self.slots[0] * self.slots[1] + _CRC_BYTES
        chunk = self.chunk[0] * self.chunk[1] * np.dtype(self.dtype).itemsize + _CRC_BYTES
        return chunks * chunk + self.grid[0] * self.grid[1] * index


class ShardedArray(Blocks):
    """One array of a store. Every chunk that is read is checked."""

    by_row = False
    task_bytes = 2 * _BATCH * CHUNK_BYTES

    def __init__(
        self,
        folder: Folder,
        name: str,
        layout: Layout,
        fingerprint: str,
        block_bytes: float = 2**27,
    ) -> None:
        self.folder, self.name, self.layout, self.fingerprint = folder, name, layout, fingerprint
        self.shape, self.dtype = layout.shape, np.dtype(layout.dtype)
        self.token = digest(folder.address, name, fingerprint)
        self.locations, self.stride = (folder.root,), layout.chunk[1]
        chunks = int(block_bytes // (self.shape[0] * self.stride * self.dtype.itemsize or 1))
        self.block_shape = self.shape[0], self.stride * max(1, min(chunks, layout.slots[1]))

    def key(self, i: int, j: int) -> str:
        return f"{self.name}/c/{i}/{j}" if len(self.layout.dims) == 2 else f"{self.name}/c/{j}"

    def fill(self, band: Index, rows: Index, out: np.ndarray) -> None:
        (height, width), (tall, wide) = self.layout.chunk, self.layout.slots
        by_shard = defaultdict(list)
        down = _by_chunk(rows, height)
        for j, columns, across_out in _by_chunk(band, width):
            for i, chosen, down_out in down:
                copy = _outer(chosen, columns), _outer(down_out, across_out)
                by_shard[i // tall, j // wide].append(((i % tall, j % wide), copy))
        for shard, wanted in by_shard.items():
            chunks = self._chunks(*shard, [slot for slot, _ in wanted])
            for chunk, (_, (inside, place)) in zip(chunks, wanted, strict=True):
                out[place] = chunk[inside]

    def problem(self, i: int, j: int) -> str | None:
        """What is wrong with a shard, having read all of it."""
        tall, wide = self._extent(i, j)
        try:
            for _ in self._chunks(i, j, [slot[::-1] for slot in np.ndindex(wide, tall)]):
                pass
        except DamagedShard as error:
            return error.__notes__[0]
        return None

    @contextmanager
    def writing(self, i: int, j: int) -> Iterator["ShardWriter"]:
        """Write one whole shard."""
        with self.folder.writing(self.key(i, j)) as file:
            writer = ShardWriter(file, self.layout)
            yield writer
            file.write(self._stamp(i, j) + writer.index.tobytes() + _crc(writer.index))

    def _extent(self, i: int, j: int) -> list[int]:
        """How many chunks a shard holds along each axis."""
        axes = zip((i, j), self.shape, self.layout.shard, self.layout.chunk, strict=True)
        return [-(-min(shard, size - k * shard) // chunk) for k, size, shard, chunk in axes]

    def _stamp(self, i: int, j: int) -> bytes:
        layout = self.layout
        place = self.name, int(i), int(j), layout.dtype, layout.shard, layout.chunk
        return bytes.fromhex(digest(self.fingerprint, *place))

    def _chunks(self, i: int, j: int, slots: list[tuple[int, ...]]) -> Iterator[np.ndarray]:
        key, layout = self.key(i, j), self.layout
        tail_bytes = _STAMP_BYTES + 16 * layout.slots[0] * layout.slots[1] + _CRC_BYTES
        length = layout.chunk[0] * layout.chunk[1] * self.dtype.itemsize + _CRC_BYTES
        # Counted from the start, as not every file system can count from the end.
        end = length * math.prod(self._extent(i, j))
        found = self.folder.read(key, end)
        if found is None:
            raise self._damaged(key, "is missing")
        whole = len(found) == end + tail_bytes  # from a web server that ignores ranges
        tail = found[end:] if whole else found
        index = self._checked(key, tail[_STAMP_BYTES:], tail_bytes - _STAMP_BYTES)
        if tail[:_STAMP_BYTES] != self._stamp(i, j):
            raise self._damaged(key, "does not belong there")
        offsets = index.view("<u8").reshape(*layout.slots, 2)[..., 0]
        for batch in cut([int(offsets[slot]) for slot in slots], _BATCH):
            parts = (found[start : start + length] for start in batch)
            for raw in parts if whole else self.folder.read_ranges(key, batch, length):
                yield self._checked(key, raw, length).view(self.dtype).reshape(layout.chunk)

    def _checked(self, key: str, raw: bytes, length: int) -> np.ndarray:
        body = np.frombuffer(raw, np.uint8)[:-_CRC_BYTES]
        if len(raw) != length or _crc(body) != raw[-_CRC_BYTES:]:
            raise self._damaged(key, "fails its checksum")
        return body

    def _damaged(self, key: str, fault: str) -> DamagedShard:
        error = DamagedShard(
            f"{self.folder.name} is damaged or was replaced: {key} {fault}. Run the command that "
            "wrote it again; for networks, that computes only the damaged blocks."
        )
        error.add_note(f"{key} {fault}")
        return error


class ShardWriter:
    """Takes the values of one shard, in rectangles that start on chunk boundaries."""

    def __init__(self, file: IO[bytes], layout: Layout) -> None:
        self._file, self._offset = file, 0
        self.index = np.full((*layout.slots, 2), _ABSENT, "<u8")
        size = layout.chunk[0] * layout.chunk[1] * np.dtype(layout.dtype).itemsize
        self._buffer = np.empty(size + _CRC_BYTES, np.uint8)
        self._chunk = self._buffer[:size].view(layout.dtype).reshape(layout.chunk)

    def put(self, row: int, column: int, values: np.ndarray) -> None:
        """Write `values`, whose first cell is at (row, column) of the shard."""
        height, width = self._chunk.shape
        for left in range(0, values.shape[1], width):
            for top in range(0, values.shape[0], height):
                part = values[top : top + height, left : left + width]
                if part.shape != self._chunk.shape:
                    self._chunk[...] = 0
                self._chunk[: part.shape[0], : part.shape[1]] = part
                self._buffer.data[-_CRC_BYTES:] = _crc(self._chunk)
                self._file.write(self._buffer.data)
                slot = (row + top) // height, (column + left) // width
                self.index[slot] = self._offset, len(self._buffer)
                self._offset += len(self._buffer)


def _crc(array: np.ndarray) -> bytes:
    return google_crc32c.value(array).to_bytes(_CRC_BYTES, "little")


def _by_chunk(index: Index, size: int) -> list[tuple[int, Any, Any]]:
    """For each chunk that `index` touches: its number, and keys into it and into `index`."""
    if isinstance(index, range) and index.step == 1:
        found = []
        for number in range(index.start // size, -(-index.stop // size)):
            part = range(max(index.start, number * size), min(index.stop, (number + 1) * size))
            found.append((number, as_key(part, -number * size), as_key(part, -index.start)))
        return found
    numbers, inside = np.divmod(as_array(index), size)
    order = np.argsort(numbers, kind="stable")
    runs = np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)
    return [(int(numbers[r[0]]), as_key(as_index(inside[r])), as_key(as_index(r))) for r in runs]


def _outer(rows: Any, columns: Any) -> tuple[Any, Any]:
    both = isinstance(rows, np.ndarray) and isinstance(columns, np.ndarray)
    return (rows[:, None] if both else rows), columns
