"""Choosing the reader for a table of measurements."""

import os
from typing import Any

from isn_dask.io import files, stores
from isn_dask.io.locations import shown
from isn_dask.io.sheets import Sheet
from isn_dask.io.tables import arrays, calls, grids, layouts, plink, vcf
from isn_dask.io.tables.grids import Grid


def open_grid(
    path: Any,
    *,
    id_column: str | None,
    layer: str | None,
    sample_titles: bool,
    excel_dates: str | None,
    genotypes: bool | None,
    **text: Any,
) -> Grid:
    """The grid of any table. The options are those of `read_samples`."""
    if not isinstance(path, str | os.PathLike):
        grid = arrays.from_object(path, layer)
    elif files.is_folder(path):
        if stores.store_kind(path) is None:
            grid = arrays.from_zarr(path, layer)
        else:
            grid = arrays.from_labelled(stores.open_samples(path), shown(path), "store")
            grid.is_fixed = True
    elif (suffix := files.suffix(path)) in (".bed", ".bim", ".fam"):
        return plink.from_bed(path)
    elif suffix in (".vcf", ".bcf"):
        return vcf.from_vcf(path)
    elif suffix == ".h5ad":
        grid = arrays.from_h5ad(path, layer)
    elif suffix in files.PARQUET:
        grid = arrays.from_parquet(path, id_column)
    else:
        sheet = Sheet(path, **text)
        if raw := plink.from_raw(sheet):
            return raw
        layout = layouts.recognise(sheet, id_column, sample_titles)
        grid = grids.from_sheet(sheet, layout, excel_dates)
    return calls.as_calls(grid, genotypes)
