"""A text file, or a sheet of a workbook, as blocks of whole lines in UTF-8."""

import codecs
from collections.abc import Iterator
from typing import IO

import pyarrow as pa

from isn_dask.errors import InputError
from isn_dask.io import files
from isn_dask.io.files import option
from isn_dask.io.locations import Location, shown
from isn_dask.io.sheets import workbooks
from isn_dask.notes import size_text

BLOCK_BYTES = 1 << 20
HEAD_BYTES = 1 << 18
MAX_LINE_BYTES = 256_000_000


class Text:
    """Reads the file anew each time it is asked, so nothing stays open or in memory."""

    def __init__(
        self,
        path: Location,
        *,
        encoding: str | None = None,
        sheet: str | None = None,
        content: bytes | None = None,
        flags: str = "",
    ) -> None:
        """`content` is UTF-8 that stands in for the file. `flags` prefixes options in messages."""
        self.path, self.name, self.flags = path, shown(path), flags
        self._encoding, self._content, self._left = encoding or "utf-8", content, 0
        self.is_workbook = content is None and workbooks.is_workbook(path)
        if self.is_workbook:
            self._content, self._left = workbooks.as_text(path, sheet, flags)

    def lines(self) -> Iterator[str]:
        """All the lines of the file, for formats that are no table."""
        for block in self.blocks():
            yield from self.decode(block)[:-1].split("\n")

    def decode(self, block: bytes) -> str:
        """A block as text."""
        try:
            return block.decode()
        except UnicodeError:
            raise self._undecodable() from None

    def blocks(self, size: int | None = None) -> Iterator[bytes]:
        """The whole file as UTF-8, in pieces of about `size` that end with a line."""
        rest = b""
        for nth, data in enumerate(self._bytes(size or BLOCK_BYTES)):
            data = data if nth else data.removeprefix(codecs.BOM_UTF8)
            end = _last_line_end(data)
            if b'"' in rest or b'"' in data:
                data, rest = rest + data, b""
                end = _outside_quotes(data, _last_line_end(data))
            if end:
                yield _unix_lines(rest + data[:end])
            rest = data[end:] if end else rest + data
            if len(rest) > MAX_LINE_BYTES:
                raise InputError(
                    f"{self.name} has a line of more than {size_text(MAX_LINE_BYTES)}. If it is a "
                    "table, save it with the longer axis in rows."
                )
        if rest:
            yield _unix_lines(rest + b"\n")

    def _undecodable(self) -> InputError:
        return InputError(
            f"{self.name} is not {self._encoding} text. Save it as UTF-8 or, for a table or a "
            f"scaffold, give {option('encoding', self.flags)}, such as cp1252 or utf-16; if it is "
            "compressed or binary, give it the extension of its format."
        )

    def _bytes(self, size: int) -> Iterator[bytes]:
        if self._content is not None:
            yield from (self._content[at : at + size] for at in range(0, len(self._content), size))
            return
        is_plain = files.is_local(self.path) and not files.codec(self.path)
        is_plain &= self._encoding == "utf-8"
        with files.open_bytes(self.path) as stream, files.reading(self.path):
            try:
                if self._encoding != "utf-8":  # which would only be copied
                    stream = pa.transcoding_input_stream(
                        pa.input_stream(stream), self._encoding, "utf-8"
                    )
                while data := stream.read(_to_line_end(stream, size) if is_plain else size):
                    yield data
            except UnicodeError:
                raise self._undecodable() from None
            except LookupError:
                raise InputError(
                    f"{option('encoding', self.flags)} {self._encoding!r} is unknown. Try utf-8 or "
                    "cp1252."
                ) from None

    def blocks_after(self, skip: int, scale: int = 1) -> Iterator[bytes]:
        """The blocks, `scale` times the usual size, without the first lines."""
        for block in self.blocks(scale * BLOCK_BYTES):
            if skip:
                *skipped, block = block.split(b"\n", skip)
                skip -= len(skipped)
            if block:
                yield block


def _to_line_end(stream: IO[bytes], size: int) -> int:
    """`size`, or a little more, so that a block is whole as it is read and needs no copy."""
    start = stream.tell()
    stream.seek(start + size)
    size += len(stream.readline(size))
    stream.seek(start)
    return size


def _last_line_end(data: bytes) -> int:
    # A carriage return at the very end may be the first half of a line end.
    return (data.rfind(b"\n") + 1) or (data.rfind(b"\r", 0, -1) + 1)


def _unix_lines(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def _outside_quotes(data: bytes, end: int) -> int:
    """`end`, moved back a few lines if it falls within a quoted cell."""
    if data.count(b'"', 0, end) % 2 == 0:
        return end
    start = end
    for _ in range(100):
        start = data.rfind(b"\n", 0, max(start - 1, 0)) + 1
        if data.count(b'"', start, end) % 2:
            return start
    return end
