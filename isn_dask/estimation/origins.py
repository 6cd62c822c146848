"""What lies behind untouched lazy weights. Any other array has no origin, and gives None."""

from dataclasses import replace
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
import xarray as xr

from isn_dask.blocks.lazy import from_blocks, from_window, window_of
from isn_dask.blocks.matrices import Blocks, Window, as_array, digest
from isn_dask.estimation.definition import Definition
from isn_dask.estimation.edges import AllPairs
from isn_dask.estimation.measurements import Values, snapshot
from isn_dask.estimation.methods import recipe_of, surveyed
from isn_dask.estimation.recipe import Recipe
from isn_dask.estimation.screening import screen
from isn_dask.kernels.pearson import Formula
from isn_dask.schema import FEATURE, SAMPLE


class Dense(NamedTuple):
    """Networks of all pairs, whose weights are gain·(e − shift) for the e of `kernels.pearson`."""

    values: Blocks  # the whole cohort, (N, p) float64 without gaps
    rows: np.ndarray  # the samples whose networks these are
    formula: Formula
    device: str
    gain: float
    shift: float


def dense_formula(weights: Any) -> Dense | None:
    """What closed forms need, if they hold for these weights."""
    window, recipe = _origin(weights)
    if not (window and recipe and window.has_all_columns and isinstance(recipe.edges, AllPairs)):
        return None
    metric, values = recipe.metric, Values(recipe.measurements)
    if metric.formula is None:
        return None
    rows = as_array(window.rows)
    return Dense(values, rows, metric.formula, recipe.device, metric.gain, metric.shift)


def definition_of(weights: Any) -> Definition | None:
    """None also for weights that were pickled."""
    recipe = _origin(weights)[1]
    return recipe.definition if recipe else None


def measurements_of(weights: Any) -> xr.DataArray | None:
    """The whole cohort as the networks see it. A reference has the first rows."""
    if (d := definition_of(weights)) is None:
        return None
    labels = {SAMPLE: d.samples, FEATURE: d.features}
    attrs = {"reference_size": d.measurements.reference_size}
    return xr.DataArray(from_blocks(Values(d.measurements)), labels, (SAMPLE, FEATURE), attrs=attrs)


def rebuilt(weights: Any, values: Any) -> da.Array:
    """The same samples' weights on the same edges, with `values` for their `measurements_of`."""
    (window, recipe), d = _origin(weights), definition_of(weights)
    assert window
    assert recipe
    assert d
    found = screen(snapshot([values], recipe.limit), d.samples, d.features)
    token = digest(d.measurements.token, found.token)
    new = replace(d.measurements, table=found.table, token=token, coded=False)
    # A feature that has become constant has no correlations, just like one that is missing.
    whole = (found.summary.observed == len(d.samples)) & (found.summary.low < found.summary.high)
    d = replace(d, measurements=new, gaps=not whole[new.columns(d.edges.used)].all())
    recipe = recipe_of(surveyed(d, new, recipe.limit), recipe.device, recipe.limit)
    return from_window(replace(window, blocks=recipe), (0, 1)[-weights.ndim :])


def _origin(weights: Any) -> tuple[Window | None, Recipe | None]:
    window = window_of(weights)
    untouched = window and window.attribute is None and isinstance(window.blocks, Recipe)
    return window, window.blocks if untouched else None  # type: ignore[union-attr,return-value]
