"""A Parquet file as a `Sheet`, so that it has the same layouts as text."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from isn_dask.errors import InputError
from isn_dask.io import files
from isn_dask.io.locations import Location
from isn_dask.io.sheets import Rows, Sheet, cells
from isn_dask.notes import some

_NUMERIC = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal


class Parquet(Sheet):
    """Its `head` is one row that shows which columns hold numbers."""

    _metadata = None  # kept, since a wide table's takes long to parse

    def __init__(self, path: Location) -> None:
        super().__init__(path, content=b"-")
        with self.open() as file:
            self.schema, self._metadata = file.schema_arrow, file.metadata
            self.height = file.metadata.num_rows
        self.header, self.keys = self.schema.names, cells.keys(self.schema.names)
        self.head = [["0.5" if any(f(t) for f in _NUMERIC) else "text" for t in self.schema.types]]
        index = (self.schema.pandas_metadata or {}).get("index_columns", [])
        self.index = [self.header.index(name) for name in index if isinstance(name, str)]
        if len(twice := pd.Index(self.header)[pd.Index(self.header).duplicated()]):
            raise InputError(f"{self.name} has several columns named {some(twice)}. Rename them.")

    @contextmanager
    def open(self) -> Iterator[Any]:
        """The file, as Arrow reads it."""
        damage = (pa.ArrowException, UnicodeError)
        with files.open_seekable(self.path) as stream, files.reading(self.path, damage=damage):
            yield pyarrow.parquet.ParquetFile(stream, metadata=self._metadata)

    def read(
        self, text: Sequence[int] = (), numbers: Sequence[int] = (), **_: Any
    ) -> Iterator[Rows]:
        names, first = [self.header[column] for column in (*text, *numbers)], 1
        with self.open() as file:
            for batch in file.iter_batches(1 << 18, columns=names):
                columns, lines = [batch[name] for name in names], first + np.arange(len(batch))
                ids = [c.cast("string").fill_null("") for c in columns[: len(text)]]
                values = [c.cast("float64", safe=False) for c in columns[len(text) :]]
                first += len(batch)
                shaped = np.array(values).reshape(len(numbers), len(batch)).T
                yield Rows(lines, [column.dictionary_encode() for column in ids], shaped)
