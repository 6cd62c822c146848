"""Reading a table of measurements, whatever its format, as samples × features."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.blocks.lazy import from_blocks
from isn_dask.errors import InputError
from isn_dask.io.barcodes import cut_barcodes, of_one_type
from isn_dask.io.id_maps import IdMap, translate
from isn_dask.io.ids import as_index, report, respelled
from isn_dask.io.locations import Location
from isn_dask.io.tables.axes import MERGE_RULES, Axis
from isn_dask.io.tables.calls import GENOTYPES, KIND
from isn_dask.io.tables.formats import open_grid
from isn_dask.io.tables.grids import Grid
from isn_dask.io.tables.orientation import samples_are_rows
from isn_dask.io.tables.preparation import listed, prepare_alike
from isn_dask.io.tables.spill import Spilled
from isn_dask.notes import recording
from isn_dask.options import one_of
from isn_dask.schema import FEATURE, NOTES, SAMPLE


def read_samples(
    path: Any,
    *,
    samples_in: str | None = None,
    sample_hints: Iterable[str] = (),
    feature_hints: Iterable[str] = (),
    id_column: str | None = None,
    columns: Sequence[str] | None = None,
    pivot: Sequence[str] | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    layer: str | None = None,
    excel_dates: str | None = None,
    genotypes: bool | None = None,
    sample_titles: bool = False,
    barcodes: str | None = None,
    sample_type: str | None = None,
    feature_map: IdMap | None = None,
    merge_features: str | None = None,
    merge_samples: str | None = None,
    normalize: str | None = None,
    features: Iterable[str] | Location | None = None,
    log: bool = False,
    batch: Any = None,
    batch_column: str | None = None,
    top_variable: int | None = None,
    spill: Path | None = None,
) -> xr.DataArray:
    """Read a table of measurements or genotypes as a (sample, feature) array.

    Args:
        path: A file or fsspec URL (delimited text in the usual layouts, Excel, Parquet, h5ad,
            Zarr, PLINK, VCF), or an AnnData, a sparse matrix or any table in memory. Stores and
            PLINK .bed files stay lazy.
        samples_in: "rows" or "columns". Without it the format decides, then the hints, then a
            corner cell that names a kind of feature; else `OrientationError` is raised.
        sample_hints, feature_hints: Ids known from other inputs.
        id_column: The column that names the rows, or "none" to number them.
        columns: Names, or patterns with *, of the columns to keep or, after "!", to drop.
        pivot: The columns of samples, features and values in a table with a row for each value.
        encoding, decimal: Of a text file; UTF-8, and the mark that its numbers show.
        sheet, layer: The sheet of a workbook; the layer of an AnnData or variable of a Zarr group.
        excel_dates: "restore" or "keep" gene symbols that Excel has turned into dates.
        genotypes: Whether a plain table holds allele counts, with -9 for a missing call. By
            default its ids and values show it.
        sample_titles: Name the samples of a GEO series by their titles, not their GSM numbers.
        barcodes: "sample" or "patient" cuts TCGA barcodes to 15 or 12 characters. A patient keeps
            the primary tumour, or else another.
        sample_type: Keeps the TCGA samples that are "tumour", "primary", "recurrent",
            "metastatic" or "normal", or that have a code such as "01".
        feature_map: An id map that renames the features; those that it lacks are dropped.
        merge_features, merge_samples: "mean", "median", "sum", "max" or "first", for repeated ids.
        normalize, features, log, batch, top_variable: As in `prepare`, applied last.
        batch_column: The column of batches, if the file `batch` has several.
        spill: A scratch file in which to keep the values, which are then returned lazily.

    >>> import isn_dask as isn
    >>> table = isn.simulate.cohort(30, 10).tables["rna"]
    >>> table.T.to_csv("rna.csv")
    >>> isn.read_samples("rna.csv", samples_in="columns", top_variable=4).shape
    (30, 4)
    """
    one_of("samples_in", samples_in or "rows", ("rows", "columns"))
    one_of("merge_features", merge_features or "mean", MERGE_RULES)
    one_of("merge_samples", merge_samples or "mean", MERGE_RULES)
    one_of("excel_dates", excel_dates or "keep", ("restore", "keep"))
    sample_hints, feature_hints = as_index(sample_hints), as_index(feature_hints)
    with recording() as notes:
        grid = open_grid(
            path,
            genotypes,
            merge_features or merge_samples,
            id_column=id_column,
            columns=columns,
            pivot=pivot,
            layer=layer,
            sample_titles=sample_titles,
            excel_dates=excel_dates,
            encoding=encoding,
            decimal=decimal,
            sheet=sheet,
        )
        rows, values = grid.gather(spill)
        in_rows = samples_are_rows(grid, rows, samples_in, sample_hints, feature_hints)
        sample_ids, feature_ids = (rows, grid.columns) if in_rows else (grid.columns, rows)
        cut = cut_barcodes(sample_ids, barcodes, grid.name) if barcodes else sample_ids
        kept = of_one_type(sample_ids, grid.name, sample_type, barcodes, bool(merge_samples))
        samples = Axis.whole(cut, merge_samples).where(kept)
        chosen = _renamed(feature_ids, feature_map, feature_hints, merge_features, grid.name)
        if features is not None and not normalize:  # which needs them all
            chosen = chosen.where(listed(chosen.ids, features, grid.name))
        samples.check_repeats(sample_ids, SAMPLE, grid.name)
        chosen.check_repeats(feature_ids, FEATURE, grid.name)
        values = (
            _arranged(values, samples, chosen) if in_rows else _arranged(values, chosen, samples).T
        )
        data = _labelled(values, samples.firsts, chosen.firsts, grid, in_rows)
    data.attrs[NOTES] = [*data.attrs.get(NOTES, []), *notes]
    if not (normalize or log or batch_column) and batch is None and top_variable is None:
        return data
    steps = {"normalize": normalize, "log": log, "top_variable": top_variable}
    batches = {"batch": batch, "batch_column": batch_column, "barcodes": barcodes}
    return prepare_alike(data, features=features if normalize else None, **steps, **batches)[0]


def read_genotypes(path: Any, **options: Any) -> xr.DataArray:
    """Read genotypes as a float32 (sample, feature) array of allele counts, NaN where missing.

    `path` is PLINK's .bed (read lazily) or .raw, VCF or BCF, or a table of 0, 1, 2 and -9. As far
    as the format has them, `chrom`, `position`, `counted_allele` and `other_allele` describe each
    SNP. `attrs["kind"]` is "genotypes", by which `networks` knows to fill missing calls. `options`
    are those of `read_samples`.
    """
    return read_samples(path, **{"genotypes": True, **options})


def _renamed(
    ids: pd.Index, id_map: IdMap | None, hints: pd.Index, rule: str | None, where: str
) -> Axis:
    if id_map is None:
        return Axis.whole(respelled(ids, hints, where), rule)
    positions, names = translate(ids, id_map, where, target_hints=hints)
    report(f"{where}: dropped", ids.delete(positions), "feature", "not in the id map")
    # A probe of two genes measures neither: copying it would make them correlate perfectly.
    shared = pd.Index(positions).duplicated(keep=False)
    if shared.all():
        raise InputError(
            f"The id map gives each feature of {where} several names. Keep one for each."
        )
    report(f"{where}: dropped", ids[np.unique(positions[shared])], "feature", "with several names")
    return Axis(names, positions, rule).where(~shared)


def _arranged(values: Any, rows: Axis, columns: Axis) -> Any:
    if isinstance(values, Spilled):
        return from_blocks(values.arrange(rows, columns))
    return columns.apply(rows.apply(values, 0), 1)


def _labelled(
    values: Any, samples: Axis, features: Axis, grid: Grid, in_rows: bool
) -> xr.DataArray:
    coords: dict = {dim: a.ids.rename(dim) for dim, a in ((SAMPLE, samples), (FEATURE, features))}
    for name, (is_of_rows, known) in grid.coords.items():
        dim, axis = (SAMPLE, samples) if is_of_rows == in_rows else (FEATURE, features)
        # Not as fixed-width text, which one long allele would make wide for all.
        is_text = isinstance(known[0], str)
        coords[name] = (dim, np.asarray(known, object if is_text else None)[axis.positions])
    if grid.attrs.get(KIND) == GENOTYPES and values.dtype != np.float32:
        values = values.astype(np.float32)
    return xr.DataArray(values, dims=(SAMPLE, FEATURE), coords=coords, attrs=grid.attrs)
