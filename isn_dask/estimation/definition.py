"""All that defines some networks, as data that a store can hold, and the recipe that it gives."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.blocks.lazy import from_window
from isn_dask.blocks.resources import Budget, budget
from isn_dask.estimation.edges import NODE, AllPairs, EdgeList, Edges
from isn_dask.estimation.measurements import Measurements, snapshot
from isn_dask.estimation.metrics.choice import Method
from isn_dask.estimation.recipe import Recipe
from isn_dask.estimation.sets import members
from isn_dask.schema import FEATURE, SAMPLE

DATA, REFERENCE = "data", "reference"


@dataclass(frozen=True, eq=False)
class Definition:
    """Checked input, and every decision that `networks` made about it."""

    tables: dict[str, xr.DataArray]
    """Samples × the features in use: `data`, and `reference` if there is one."""
    sets: pd.DataFrame | None
    """The text columns `set` and `feature`, if the nodes are sets."""
    options: dict[str, Any]
    """JSON values."""


def make_recipe(
    cohort: Measurements,
    edges: Edges,
    method: Method,
    gaps: bool,
    dtype: np.dtype,
    device: str,
    limit: Budget,
) -> Recipe:
    """`gaps` says whether any edge meets a gap in the background."""
    set_size = cohort.measurements(edges.used).mean() / cohort.table.shape[0]
    metric = method.as_metric(gaps=gaps, set_size=set_size, reference_size=cohort.reference_size)
    return Recipe(cohort, edges, metric, dtype, device, limit)


def define(
    recipe: Recipe,
    method: Method,
    gaps: bool,
    samples: pd.Index,
    features: pd.Index,
    sets: pd.DataFrame | None,
) -> Definition | None:
    """What `rebuild` needs, or None if that would include a user's function."""
    if method.functions:
        return None
    cohort = recipe.cohort
    rows = {REFERENCE: range(cohort.reference_size)}
    rows[DATA] = range(cohort.reference_size, len(samples))
    tables = {
        name: xr.DataArray(
            from_window(cohort.table.take(rows=part)),
            {SAMPLE: samples[part.start : part.stop], FEATURE: features},
            (SAMPLE, FEATURE),
        )
        for name, part in rows.items()
        if part
    }
    options = {
        **method.attributes,
        "impute": cohort.impute,
        "coded": cohort.coded,
        "gaps": gaps,
        "dtype": recipe.dtype.name,
        "fingerprint": cohort.token,
    }
    return Definition(tables, sets, options)


def rebuild(
    definition: Definition,
    edges: np.ndarray | None,
    *,
    device: str = "auto",
    memory: int | str | None = None,
) -> Recipe:
    """The recipe again, with no checks and no notes. A table in a store is not read.

    `edges` are (2, E) sorted positions of nodes, or None for all pairs: the edges that the
    definition was made for, or some of them.
    """
    tables, sets, options, limit = (
        definition.tables,
        definition.sets,
        definition.options,
        budget(memory),
    )
    cohort = Measurements(
        snapshot([tables[name].data for name in (REFERENCE, DATA) if name in tables], limit),
        options["fingerprint"],
        None if sets is None else members(sets, tables[DATA].indexes[FEATURE])[1],
        len(tables.get(REFERENCE, ())),
        options["coded"],
        options["impute"],
    )
    n = cohort.n_nodes
    pairs = AllPairs(n) if edges is None else EdgeList(np.ascontiguousarray(edges, NODE), n)
    method = Method(options["metric"], None if sets is None else options["pool"], options["score"])
    dtype = np.dtype(options["dtype"])
    recipe = make_recipe(cohort, pairs, method, options["gaps"], dtype, device, limit)
    recipe.definition = definition
    return recipe
