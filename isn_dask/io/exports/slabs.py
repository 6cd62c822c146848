"""Networks a few edges at a time, so that exports of any size take little memory."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import xarray as xr

from isn_dask.blocks.matrices import as_key, cut
from isn_dask.estimation.selection import check_ends, features_of, fetch
from isn_dask.schema import POPULATION, SOURCE, TARGET, weights_of

SLAB_VALUES = 1_000_000


@dataclass
class Slab:
    """Consecutive edges, for all samples."""

    weight: np.ndarray  # sample × edge
    source: np.ndarray
    target: np.ndarray
    population: np.ndarray | None = None


def slabs(nets: xr.Dataset, values: int | None = None) -> Iterator[Slab]:
    """All the edges in order, about `values` weights at a time."""
    n_features, weight = len(features_of(nets)), weights_of(nets)
    along = [nets[name].data for name in (SOURCE, TARGET, POPULATION) if name in nets.variables]
    for part in cut(range(weight.shape[1]), max(1, (values or SLAB_VALUES) // (len(weight) + 3))):
        key = as_key(part)
        slab = Slab(*fetch(weight.data[:, key], *(array[key] for array in along)))
        check_ends(n_features, slab.source, slab.target)
        yield slab
