"""Patient networks of the plain matrices that the models work on, by the package's own methods."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.comparison.distances import distances
from isn_dask.fusion.affinities import affinity
from isn_dask.fusion.diffusion import snf


def apart(values: np.ndarray, *, squared: bool = False) -> xr.DataArray:
    """Euclidean distances between rows, under ids that sort as the rows do."""
    ids = pd.Index([f"{row:09}" for row in range(len(values))], dtype=object)
    return distances(pd.DataFrame(values, ids, copy=False), standardize=False, squared=squared)


def fused(
    views: Iterable[xr.DataArray],
    *,
    neighbors: int | None,
    sigma: float,
    iterations: int = 20,
    fusion_neighbors: int | None = None,
) -> xr.DataArray:
    """SNF of the views' distances, or the affinities of a single view."""
    alike = [affinity(view, neighbors=neighbors, sigma=sigma) for view in views]
    if len(alike) == 1:
        return alike[0]
    return snf(alike, neighbors=fusion_neighbors or neighbors, iterations=iterations)
