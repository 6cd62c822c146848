"""Networks as TSV, CSV and Parquet, streamed."""

import csv
import gzip
import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import xarray as xr

from isn_dask.errors import InputError
from isn_dask.estimation.selection import features_of
from isn_dask.io.exports.slabs import Slab, slabs
from isn_dask.io.files import option
from isn_dask.io.ids import as_index
from isn_dask.io.text import spreadsheet_safe
from isn_dask.io.threads import map_ahead
from isn_dask.notes import some
from isn_dask.schema import POPULATION, SAMPLE, SOURCE, TARGET, WEIGHT

_ROW_GROUP_VALUES = 8_000_000


def write_text(nets: xr.Dataset, path: Path, *, long: bool, separator: str, gzipped: bool) -> None:
    """Numbers keep every digit, and an undefined weight is an empty cell."""
    samples, features = (
        spreadsheet_safe(ids) for ids in (nets.get_index(SAMPLE), features_of(nets))
    )
    is_plain = not samples.append(features).str.contains(f'["\r\n{separator}]').any()
    options = pyarrow.csv.WriteOptions(
        include_header=False, delimiter=separator, quoting_style="none" if is_plain else "needed"
    )
    # Gzip files may be joined, so each thread compresses its own part.
    pack = partial(gzip.compress, compresslevel=1) if gzipped else memoryview

    def text(table: pa.Table) -> bytes | memoryview:
        pyarrow.csv.write_csv(table, sink := pa.BufferOutputStream(), options)
        return pack(sink.getvalue())

    header = io.StringIO()
    csv.writer(header, delimiter=separator).writerow(_names(nets, samples, long))
    with path.open("wb") as file:
        # Only with its own line end, "\r\n", does the csv module quote a carriage return.
        file.write(pack(header.getvalue().encode()[:-2] + b"\n"))
        file.writelines(map_ahead(text, _tables(nets, samples, features, long, None)))


def write_parquet(nets: xr.Dataset, path: Path, *, long: bool) -> None:
    """Ids are exactly as in the networks, and an undefined weight is null."""
    import pyarrow.parquet

    samples, features = as_index(nets.get_index(SAMPLE)), as_index(features_of(nets))
    tables = _tables(nets, samples, features, long, _ROW_GROUP_VALUES // (4 if long else 1))
    first = next(tables)
    # Weights neither repeat nor compress, so only the ids are worth the time.
    ids = first.column_names[: 3 if long else 2]
    codecs = {name: "snappy" if name in ids else "none" for name in first.column_names}
    with pyarrow.parquet.ParquetWriter(
        path, first.schema, use_dictionary=ids, write_statistics=ids, compression=codecs
    ) as writer:
        writer.write_table(first)
        del first
        for table in tables:
            writer.write_table(table)


def _names(nets: xr.Dataset, samples: pd.Index, long: bool) -> list[str]:
    if long:
        return [SAMPLE, SOURCE, TARGET, WEIGHT]
    fixed = [name for name in (SOURCE, TARGET, POPULATION) if name in nets.variables]
    if len(clash := samples.intersection(fixed)):
        raise InputError(
            f"The sample {some(clash)} has the name of a column. Use {option('long')}."
        )
    return [*fixed, *samples]


def _tables(
    nets: xr.Dataset, samples: pd.Index, features: pd.Index, long: bool, values: int | None
) -> Iterator[pa.Table]:
    names = _names(nets, samples, long)
    sample_ids, feature_ids = (pa.array(ids, pa.string()) for ids in (samples, features))

    def columns(slab: Slab) -> list[pa.Array]:
        ends, n = (slab.source, slab.target), len(samples)
        if long:
            ids = [sample_ids.take(np.tile(np.arange(n, dtype=np.int32), len(slab.source)))]
            ids += [feature_ids.take(np.repeat(end, n)) for end in ends]
            numbers = [slab.weight.T.ravel()]
        else:
            ids = [feature_ids.take(end) for end in ends]
            numbers = [*([] if slab.population is None else [slab.population]), *slab.weight]
        return ids + [
            pa.array(column, from_pandas=bool(np.isnan(column).any())) for column in numbers
        ]

    return (pa.table(columns(slab), names=names) for slab in slabs(nets, values))
