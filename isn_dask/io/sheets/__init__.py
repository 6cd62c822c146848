"""Delimited text and workbooks, which every text layout is read through.

From the bottom up: `lines` (bytes to blocks of lines), `cells` and `rows` (blocks to columns), and
`sheet` (where the table is in the file). `parquet` gives the same for Parquet.
"""

from isn_dask.io.sheets.rows import Rows
from isn_dask.io.sheets.sheet import Sheet

__all__ = ["Rows", "Sheet"]
