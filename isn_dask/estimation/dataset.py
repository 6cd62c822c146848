"""The networks Dataset."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.schema import EDGE, FEATURE, POPULATION, POSITION, SAMPLE, SOURCE, TARGET, WEIGHT

FORMAT_VERSION = 1


def positions(n_features: int) -> tuple[str, np.ndarray]:
    """The coordinate `position`."""
    return FEATURE, np.arange(n_features, dtype=np.int32)


def networks_dataset(
    arrays: dict[str, Any], samples: pd.Index, features: pd.Index, attrs: dict[str, Any]
) -> xr.Dataset:
    """Label the four arrays.

    `source` and `target` are coordinates, so that they survive arithmetic and masking. `edge` has
    none: xarray would load it whole. `position` travels with `feature`, and so shows whether that
    has been cut or sorted.
    """
    return xr.Dataset(
        {WEIGHT: ((SAMPLE, EDGE), arrays[WEIGHT]), POPULATION: (EDGE, arrays[POPULATION])},
        {
            SAMPLE: samples,
            FEATURE: features,
            POSITION: positions(len(features)),
            SOURCE: (EDGE, arrays[SOURCE]),
            TARGET: (EDGE, arrays[TARGET]),
        },
        attrs,
    )
