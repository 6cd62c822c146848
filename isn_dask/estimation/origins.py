"""What lies behind untouched lazy weights. Any other array has no origin, and gives None."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from isn_dask.blocks.lazy import from_blocks, window_of
from isn_dask.blocks.matrices import as_array
from isn_dask.estimation.definition import Definition
from isn_dask.estimation.edges import AllPairs
from isn_dask.estimation.measurements import Values
from isn_dask.estimation.recipe import Recipe
from isn_dask.kernels.pearson import Formula
from isn_dask.schema import FEATURE, SAMPLE


class Dense(NamedTuple):
    """Networks of all pairs, whose weights are gain·(e − shift) for the e of `kernels.pearson`."""

    values: Values  # the whole cohort, (N, p) float64 without gaps
    rows: np.ndarray  # the samples whose networks these are
    formula: Formula
    device: str
    gain: float
    shift: float


def dense_formula(weights: Any) -> Dense | None:
    """What closed forms need, if they hold for these weights."""
    window = window_of(weights)
    if not (window and window.attribute is None and isinstance(recipe := window.blocks, Recipe)):
        return None
    metric, values = recipe.metric, Values(recipe.measurements)
    if not (metric.formula and window.has_all_columns and isinstance(recipe.edges, AllPairs)):
        return None
    rows = as_array(window.rows)
    return Dense(values, rows, metric.formula, recipe.device, metric.gain, metric.shift)


def definition_of(weights: Any) -> Definition | None:
    """None also for weights that were pickled."""
    window = window_of(weights)
    while window and window.attribute is None:
        if isinstance(window.blocks, Recipe):
            return window.blocks.definition
        window = getattr(window.blocks, "window", None)  # a large selection of features wraps it
    return None


def measurements_of(weights: Any) -> xr.DataArray | None:
    """The whole cohort as the networks see it. A reference has the first rows."""
    if (d := definition_of(weights)) is None:
        return None
    labels = {SAMPLE: d.samples, FEATURE: d.features}
    attrs = {"reference_size": d.measurements.reference_size}
    return xr.DataArray(from_blocks(Values(d.measurements)), labels, (SAMPLE, FEATURE), attrs=attrs)
