"""Writing chosen samples, features or edges to a file."""

import os
import shutil
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.errors import InputError, ResourceError, require
from isn_dask.estimation.selection import features_of, select
from isn_dask.io import files, stores
from isn_dask.io.exports import tables
from isn_dask.io.exports.graphml import write_graphml
from isn_dask.io.exports.objects import to_anndata, to_sparse
from isn_dask.io.files import option
from isn_dask.io.locations import Location, shown
from isn_dask.notes import counted, size_text
from isn_dask.schema import weights_of

_SEPARATORS = {".tsv": "\t", ".txt": "\t", ".csv": ","}
# The least that a weight takes in each format, in bytes.
_BYTES = (
    dict.fromkeys(_SEPARATORS, 9)
    | dict.fromkeys(files.PARQUET, 4)
    | {".graphml": 30, ".npz": 16, ".h5ad": 4}
)


def export(
    nets: xr.Dataset | Location,
    path: Location,
    *,
    samples: Any = None,
    features: Any = None,
    edges: Any = None,
    long: bool = False,
    overwrite: bool = False,
) -> xr.Dataset:
    """Write networks, or a part of them, in the format that the extension names. Return that part.

    Args:
        nets: Networks, or their store.
        path: `.tsv` or `.csv` (also with `.gz`), `.parquet` or `.graphml`, which are streamed; or
            `.h5ad`, or `.npz` for one sample's sparse matrix, which pass through memory.
        samples, features, edges: As in `select`.
        long: Tables have a row for each edge and a column for each sample. With `long`, they have
            the columns `sample`, `source`, `target` and `weight`.
        overwrite: Replace the file, once the new one is whole.

    >>> import isn_dask as isn
    >>> nets = isn.networks(isn.simulate.cohort(30, 10).tables["rna"])
    >>> isn.export(nets, "edges.tsv", features=["G01", "G02", "G05"]).sizes["edge"]
    3
    """
    suffix, codec = files.suffix(path), files.codec(path)
    if suffix not in _BYTES or codec not in (None, "gzip" if suffix in _SEPARATORS else None):
        raise InputError(
            f"{shown(path)} has no extension that names a format. Use .tsv, .csv, .tsv.gz, "
            ".csv.gz, .parquet, .graphml, .h5ad or .npz."
        )
    if long and suffix not in (*_SEPARATORS, *files.PARQUET):
        raise InputError(
            f"{option('long')} is for TSV, CSV and Parquet. Leave it out for {suffix}."
        )
    whole = stores.load(nets) if isinstance(nets, str | os.PathLike) else nets
    part = select(whole, samples=samples, features=features, edges=edges)
    if not (size := weights_of(part).size):
        raise InputError("The networks have no sample or no edge to export.")
    with files.writing(path, overwrite=overwrite) as draft:
        needed, free = size * (3 if codec else _BYTES[suffix]), shutil.disk_usage(draft.parent).free
        if needed > free:
            raise ResourceError(
                f"{counted(size, 'weight')} take at least {size_text(needed)} in {shown(path)}, "
                f"but the disk has {size_text(free)} free. Choose fewer samples, features or edges."
            )
        if suffix in _SEPARATORS:
            tables.write_text(
                part, draft, long=long, separator=_SEPARATORS[suffix], gzipped=bool(codec)
            )
        elif suffix in files.PARQUET:
            tables.write_parquet(part, draft, long=long)
        else:
            write = {".graphml": write_graphml, ".npz": _write_npz, ".h5ad": _write_h5ad}[suffix]
            write(part, draft)
    return part


def _write_npz(nets: xr.Dataset, path: Path) -> None:
    import scipy.sparse

    with path.open("wb") as file:
        scipy.sparse.save_npz(file, to_sparse(nets), compressed=False)
    with zipfile.ZipFile(path, "a") as archive, archive.open("features.npy", "w") as member:
        np.save(member, features_of(nets).to_numpy(str))


def _write_h5ad(nets: xr.Dataset, path: Path) -> None:
    with plain_strings():
        to_anndata(nets).write_h5ad(path)


@contextmanager
def plain_strings() -> Iterator[None]:
    """Keep pandas 3 from making its own strings, which AnnData before 0.13 cannot write."""
    require("anndata", extra="anndata")
    if not version("anndata").startswith("0.12."):
        yield
        return
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*future.infer_string")
        with pd.option_context("future.infer_string", False):
            yield
