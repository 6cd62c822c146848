"""The networks Dataset."""

from typing import Any

import pandas as pd
import xarray as xr

from isn_dask.schema import EDGE, FEATURE, POPULATION, SAMPLE, SOURCE, TARGET, WEIGHT

FORMAT_VERSION = 1


def networks_dataset(
    arrays: dict[str, Any], samples: pd.Index, features: pd.Index, attrs: dict[str, Any]
) -> xr.Dataset:
    """Label the four arrays.

    `source` and `target` are coordinates, so that they survive arithmetic and masking. `edge` has
    none: xarray would load it whole.
    """
    return xr.Dataset(
        {WEIGHT: ((SAMPLE, EDGE), arrays[WEIGHT]), POPULATION: (EDGE, arrays[POPULATION])},
        {
            SAMPLE: samples,
            FEATURE: features,
            SOURCE: (EDGE, arrays[SOURCE]),
            TARGET: (EDGE, arrays[TARGET]),
        },
        attrs,
    )
