"""Individual-specific networks."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import DTypeLike

from isn_dask._version import __version__
from isn_dask.engine.blocks import View
from isn_dask.engine.cohort import screen
from isn_dask.engine.dataset import FORMAT_VERSION, networks_dataset
from isn_dask.engine.definition import Definition
from isn_dask.engine.devices import DEVICES
from isn_dask.engine.edges import AllPairs
from isn_dask.engine.lazy import from_blocks, from_view
from isn_dask.engine.metrics import metric_named
from isn_dask.engine.recipe import Recipe
from isn_dask.engine.resources import budget
from isn_dask.engine.scaffold import match
from isn_dask.errors import InputError
from isn_dask.notes import recording
from isn_dask.schema import (
    FEATURE,
    NOTES,
    POPULATION,
    SAMPLE,
    SOURCE,
    TARGET,
    WEIGHT,
    Table,
    as_samples,
)


def networks(
    data: Table,
    scaffold: Any = None,
    *,
    metric: str = "pearson",
    dtype: DTypeLike = "float32",
    device: str = "auto",
    memory: int | str | None = None,
) -> xr.Dataset:
    """One network for each sample, by LIONESS: e = N·m(all samples) − (N−1)·m(all but this one).

    The table is checked now; the weights are computed when, and as far as, they are asked for.

    Parameters
    ----------
    data
        Samples × features.
    scaffold
        A table of pairs of feature ids. Without it, every pair is an edge.
    metric
        The association measure m.
    dtype
        `float32` or `float64`, for the weights. The arithmetic is always float64.
    device
        `auto`, `cpu` or `gpu`. Each worker decides for itself.
    memory
        The limit for each process, such as `"8GB"`. By default, most of what there is.

    Returns
    -------
    A lazy Dataset of `weight` (sample, edge) and `population` (edge). `source` and `target` are
    each edge's positions in `feature`.

    References
    ----------
    Kuijjer et al. 2019, iScience 14:226.
    """
    if dtype not in ("float32", "float64", np.float32, np.float64, float):
        raise InputError(f"dtype is float32 or float64, not {dtype!r}.")
    if device not in DEVICES:
        raise InputError(f"Unknown device {device!r}. Choose from {', '.join(DEVICES)}.")
    measure, limit, data = metric_named(metric), budget(memory), as_samples(data)
    with recording() as notes:
        screened = screen(data, limit)
        kept = screened.varying()
        if len(kept) < 2:
            raise InputError(f"Networks need 2 features that vary, but the table has {len(kept)}.")
        nodes = screened.features[kept]
        edges = AllPairs(len(nodes)) if scaffold is None else match(scaffold, nodes)
        screened.check(kept[edges.used])
    recipe = Recipe(screened.cohort(kept), edges, measure, np.dtype(dtype), device, limit)
    table = xr.DataArray(
        from_view(recipe.cohort.table),
        {SAMPLE: screened.samples, FEATURE: nodes},
        (SAMPLE, FEATURE),
    )
    options = {"metric": metric, "dtype": recipe.dtype.name, "fingerprint": recipe.cohort.token}
    recipe.definition = Definition({"data": table}, None, options)
    attrs = {
        "format_version": FORMAT_VERSION,
        "isn_dask_version": __version__,
        "metric": measure.name,
        "edges": "all pairs" if scaffold is None else "scaffold",
        "cohort_size": len(screened.samples),
        "dtype": recipe.dtype.name,
        NOTES: [*data.attrs.get(NOTES, ()), *getattr(scaffold, "attrs", {}).get(NOTES, ()), *notes],
    }
    return networks_dataset(lazy_arrays(recipe), screened.samples, nodes, attrs)


def lazy_arrays(recipe: Recipe) -> dict[str, Any]:
    """The Dataset's four arrays."""
    everything = range(len(recipe.edges))
    return {
        WEIGHT: from_blocks(recipe),
        POPULATION: from_view(View(recipe, range(1), everything, POPULATION), axes=(1,)),
        SOURCE: from_view(View(recipe.edges, range(1), everything), axes=(1,)),
        TARGET: from_view(View(recipe.edges, range(1, 2), everything), axes=(1,)),
    }
