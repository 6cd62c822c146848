"""Tables of measurements and genotypes.

`formats` picks the reader, which gives a `Grid`: the table as it lies in the file. For a sheet,
`columns` finds the ids and values by one of the `layouts`, and `cleaning` reads them. `reading`
then orients it, settles its ids and hands it to `preparation`.
"""

from isn_dask.io.tables.orientation import OrientationError
from isn_dask.io.tables.preparation import prepare
from isn_dask.io.tables.reading import read_genotypes, read_samples

__all__ = ["OrientationError", "prepare", "read_genotypes", "read_samples"]
