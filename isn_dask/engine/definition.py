"""All that defines some networks, as data that a store can hold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.engine.cohort import Cohort, snapshot
from isn_dask.engine.edges import NODE, AllPairs, EdgeList
from isn_dask.engine.metrics import metric_named
from isn_dask.engine.recipe import Recipe
from isn_dask.engine.resources import budget


@dataclass(frozen=True, eq=False)
class Definition:
    """Checked input, and every decision that `networks` made about it."""

    tables: dict[str, xr.DataArray]
    """Samples × the features in use: `data`, and `reference` if there is one."""
    sets: pd.DataFrame | None
    """The text columns `set` and `feature`, if the nodes are sets."""
    options: dict[str, Any]
    """JSON values."""


def rebuild(
    definition: Definition,
    edges: np.ndarray | None,
    *,
    device: str = "auto",
    memory: int | str | None = None,
) -> Recipe:
    """The recipe again, with no checks and no notes. A lazy table is not read.

    `edges` are (2, E) sorted positions of nodes, or None for all pairs.
    """
    options, limit = definition.options, budget(memory)
    table = snapshot(definition.tables["data"].data, limit)
    n = table.shape[1]
    pairs = AllPairs(n) if edges is None else EdgeList(np.ascontiguousarray(edges, NODE), n)
    cohort, metric = Cohort(table, options["fingerprint"]), metric_named(options["metric"])
    recipe = Recipe(cohort, pairs, metric, np.dtype(options["dtype"]), device, limit)
    recipe.definition = definition
    return recipe
