"""A text file, or a sheet of a workbook, as blocks of whole lines in UTF-8."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from isn_dask.errors import InputError
from isn_dask.io import files
from isn_dask.io.files import option
from isn_dask.io.locations import Location, shown
from isn_dask.io.sheets import workbooks
from isn_dask.notes import size_text

BLOCK_BYTES = 1 << 20
MAX_LINE_BYTES = 256_000_000
_QUOTED_BYTES = 1 << 16  # how far a block grows to close a quote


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
        else:
            files.refuse_options(self.name, flags, sheet=sheet)

    def lines(self) -> Iterator[str]:
        """All the lines of the file, for formats that are no table."""
        for block in self.blocks():
            yield from self.decode(block)[:-1].split("\n")

    def decode(self, block: bytes) -> str:
        """A block as text."""
        with self._decoding():
            return block.decode()

    def blocks(self, scale: float = 1) -> Iterator[bytes]:
        """The whole file, in pieces of `scale` times the usual size that end with a line."""
        with self._open() as raw, files.reading(self.path), self._decoding():
            if self._content is None and self._encoding != "utf-8":  # which would only be copied
                raw = pa.transcoding_input_stream(pa.input_stream(raw), self._encoding, "utf-8")
            stream = io.BufferedReader(raw, 1 << 16)
            if stream.peek().startswith(codecs.BOM_UTF8):
                stream.read(3)
            size = 1 << 15  # which grows, since a block is cleared before it is filled
            while stream.peek():
                size = min(8 * size, int(scale * BLOCK_BYTES))
                block = bytearray(size + _QUOTED_BYTES)  # with room to finish the last line
                del block[stream.readinto(memoryview(block)[:size]) :]
                block += self._line(stream)
                quotes = block.count(b'"') if b'"' in block else 0
                most = len(block) + _QUOTED_BYTES
                while quotes % 2 and len(block) < most and (line := self._line(stream)):
                    block += line
                    quotes += line.count(b'"')
                yield _unix_lines(block)

    def _line(self, stream: io.BufferedReader) -> bytes:
        if len(line := stream.readline(MAX_LINE_BYTES)) == MAX_LINE_BYTES:
            raise InputError(
                f"{self.name} has a line of more than {size_text(MAX_LINE_BYTES)}. If it is a "
                "table, save it with the longer axis in rows and a line feed after each."
            )
        return line

    def _open(self) -> Any:
        return files.open_bytes(self.path) if self._content is None else io.BytesIO(self._content)

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except (UnicodeError, LookupError):
            raise InputError(
                f"{self.name} is not {self._encoding} text. Save it as UTF-8 or, for a table or a "
                f"scaffold, give {option('encoding', self.flags)}, such as cp1252 or utf-16; if it "
                "is compressed or binary, give it the extension of its format."
            ) from None


def _unix_lines(data: Any) -> bytes:
    """Every line ends with a line feed. A carriage return in quotes belongs to its cell."""
    if b"\r" in data and b"\r" in (data := data.replace(b"\r\n", b"\n")):
        parts = [data] if data.count(b'"') % 2 else data.split(b'"')
        parts[::2] = [part.replace(b"\r", b"\n") for part in parts[::2]]
        data = b'"'.join(parts)
    return data if data.endswith(b"\n") else data + b"\n"
