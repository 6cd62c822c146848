"""Writing tables that people open in spreadsheets."""

import csv

import pandas as pd

from isn_dask.io import files
from isn_dask.io.locations import Location

_OPERATOR = r"\s*[=+\-@]"
_FORMULA = rf"^(?={_OPERATOR}|[\t\r])(?![-+]?\d+(\.\d+)?$)"


def spreadsheet_safe(texts: pd.Index) -> pd.Index:
    """Put an apostrophe before each text that a spreadsheet would run as a formula."""
    return pd.Index(texts.astype(str), dtype=object).str.replace(_FORMULA, "'", regex=True)


def without_apostrophes(texts: pd.Series) -> pd.Series:
    """Ids such as -ctrl as they were before `spreadsheet_safe`."""
    return texts.str.replace(rf"^'(?={_OPERATOR})", "", regex=True)


def write_table(
    frame: pd.DataFrame | pd.Series, path: Location, *, index: bool | None = None
) -> None:
    """Write a TSV in which text stays text. By default the index is written if it has a name."""
    frame = pd.DataFrame(frame)
    if any(frame.index.names) if index is None else index:
        frame = frame.reset_index(allow_duplicates=True)
    safe = pd.DataFrame(
        {i: _safe_column(c.reset_index(drop=True)) for i, (_, c) in enumerate(frame.items())}
    )
    header = list(spreadsheet_safe(frame.columns.to_flat_index()))
    # The csv module does not always quote a carriage return, which readers take for a line's end.
    texts = [header, *(c.dropna().unique() for _, c in safe.items() if c.dtype.kind == "O")]
    quoting = csv.QUOTE_NONNUMERIC if any("\r" in "".join(t) for t in texts) else csv.QUOTE_MINIMAL
    system, inner = files.filesystem(path)
    style = {"sep": "\t", "na_rep": "NA", "lineterminator": "\n", "quoting": quoting}
    with system.open(inner, "wb", compression=files.codec(path)) as out:
        safe.to_csv(out, mode="wb", index=False, header=header, **style)


def _safe_column(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "biufmM":
        return column
    codes, texts = pd.factorize(column)
    safe = pd.Series([*spreadsheet_safe(texts), None], dtype=object)
    return safe.take(codes).set_axis(column.index)
