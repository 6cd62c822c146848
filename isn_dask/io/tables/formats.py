"""Choosing the reader for a table of measurements."""

import os
from typing import Any

from isn_dask.io import files, stores
from isn_dask.io.locations import shown
from isn_dask.io.sheets import Sheet
from isn_dask.io.tables import arrays, calls, plink, vcf
from isn_dask.io.tables.cleaning import from_sheet
from isn_dask.io.tables.columns import recognise
from isn_dask.io.tables.grids import Grid


def open_grid(path: Any, genotypes: bool | None, rule: str | None, **options: Any) -> Grid:
    """The grid of any table. The options are those of `read_samples`; `rule` merges repeats."""
    is_file = isinstance(path, str | os.PathLike)
    name, suffix = (shown(path), files.suffix(path)) if is_file else ("a table in memory", "")

    def only(*names: str) -> list[Any]:
        files.refuse_options(name, **{key: options[key] for key in options if key not in names})
        return [options[key] for key in names]

    if not is_file:
        grid = arrays.from_object(path, *only("layer", "id_column"))
    elif files.is_folder(path):
        if stores.store_kind(path) is None:
            grid = arrays.from_zarr(path, *only("layer", "id_column"))
        else:
            only()
            grid = arrays.from_labelled(stores.open_samples(path), name, "store")
            grid.is_fixed = True
    elif suffix in (".bed", ".bim", ".fam", ".vcf", ".bcf"):
        only()
        return vcf.from_vcf(path) if suffix in (".vcf", ".bcf") else plink.from_bed(path)
    elif suffix == ".h5ad":
        grid = arrays.from_h5ad(path, *only("layer", "id_column"))
    elif suffix in files.PARQUET:
        grid = arrays.from_parquet(path, rule, *only("id_column", "columns", "pivot"))
    else:
        sheet = Sheet(path, **{key: options.pop(key) for key in ("encoding", "decimal", "sheet")})
        if text_calls := plink.from_text(sheet):
            only()
            return text_calls
        found = recognise(sheet, *(options.pop(key) for key in ("id_column", "columns", "pivot")))
        if found.about and options.pop("sample_titles"):
            found.values = {column: found.about["title"][column] for column in found.values}
        grid = from_sheet(sheet, found, only("excel_dates")[0], rule)
    return calls.as_calls(grid, genotypes)
