"""Individual-specific networks."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import DTypeLike

from isn_dask._version import __version__
from isn_dask.blocks.devices import DEVICES
from isn_dask.blocks.lazy import from_window
from isn_dask.blocks.matrices import Index, Window, as_index, as_key
from isn_dask.blocks.resources import budget
from isn_dask.errors import InputError
from isn_dask.estimation.dataset import FORMAT_VERSION, lazy_ends, networks_dataset
from isn_dask.estimation.definition import Definition
from isn_dask.estimation.edges import AllPairs
from isn_dask.estimation.inputs import gather
from isn_dask.estimation.methods import NETWORK_METHODS, checked_choice, recipe_of, surveyed
from isn_dask.estimation.metrics.choice import Choice
from isn_dask.estimation.metrics.custom import Function
from isn_dask.estimation.metrics.pooling import Pool
from isn_dask.estimation.recipe import Recipe
from isn_dask.estimation.scaffold import match
from isn_dask.estimation.sets import as_sets
from isn_dask.notes import counted, note, recording, some
from isn_dask.options import one_of
from isn_dask.schema import NOTES, POPULATION, SAMPLE, WEIGHT, Table, as_samples, text_ids


def networks(
    data: Table,
    scaffold: Any = None,
    *,
    method: str = "lioness",
    metric: str | Function = "pearson",
    sets: Any = None,
    pool: Pool = "mean",
    impute: str | None = None,
    min_observed: float = 0,
    samples: Iterable[Any] | None = None,
    reference: Table | None = None,
    score: str | None = None,
    delta: float | None = None,
    dtype: DTypeLike = "float32",
    device: str = "auto",
    memory: int | str | None = None,
) -> xr.Dataset:
    """One network for each sample.

    The table is checked now; the weights are computed when, and as far as, they are asked for.

    Args:
        data: Samples × features. Where values are missing, each edge uses the samples that have
            both features, and is NaN for the others.
        scaffold: A table of pairs of node ids. Without it, every pair is an edge.
        method: `lioness`, whose weights are N·m(all samples) − (N−1)·m(all but this one); or
            `sweet` or `bonobo`, which take Pearson's correlation of a complete table.
        metric: The association measure m: `pearson`, `spearman`, `bicor` or `dot`. Or a function of
            two arrays, (samples, a) and (samples, b), that returns a number or an (a, b) block.
        sets: A table of `set` and `feature`, or a dict of lists. The nodes are then the sets.
        pool: How the block of measures between two sets becomes one: `mean`, `max`, `max_abs`, or a
            function of the block.
        impute: Fill gaps first with each feature's `mean`, `median` or `mode`, or `none`. By
            default only genotypes are filled, with the mode.
        min_observed: Leave out features that are observed in a smaller share of the samples.
        samples: The ids of the samples whose networks are wanted. The background stays the whole
            cohort.
        reference: Another table, as the background. Each sample of `data` is added to it alone.
        score: By default the method's weight. SWEET and BONOBO also have `z`. With a reference,
            there are `delta`, the change in m that the sample causes, and `ssn`, δ·(N−1)/(1−r²).
            That has far heavier tails than a normal variable; `unusual_edges` gives p-values.
        delta: BONOBO's share for the sample itself, between 0 and 1. By default it is tuned.
        dtype: `float32` or `float64`, for the weights. The arithmetic is always float64.
        device: `auto`, `cpu` or `gpu`. Each worker decides for itself.
        memory: The limit for each process, such as `"8GB"`. By default, most of what there is.

    Returns:
        A lazy Dataset of `weight` (sample, edge) and `population` (edge). `source` and `target` are
        each edge's positions in `feature`, which names the nodes.

    References:
        Kuijjer et al. 2019, iScience 14:226. Liu et al. 2016, Nucleic Acids Res 44:e164.
        Chen et al. 2023, Brief Bioinform 24:bbad032. Saha et al. 2024, Genome Res 34:1397.

    Examples:
        >>> import isn_dask as isn
        >>> data = isn.simulate.cohort(60, 20).tables["rna"]
        >>> isn.networks(data, method="bonobo").weight.shape
        (60, 190)
    """
    if dtype not in ("float32", "float64", np.float32, np.float64, float):
        raise InputError(f"dtype is float32 or float64, not {dtype!r}.")
    one_of("device", device, DEVICES)
    if sets is not None and pool is None:
        raise InputError("Sets need a `pool`: mean, max, max_abs or a function.")
    if sets is None and pool not in ("mean", None):
        raise InputError("`pool` (--pool) joins the features of two sets, so it needs `sets`.")
    choice = Choice(method, metric, None if sets is None else pool, score or "", delta)
    choice = checked_choice(choice, reference is not None).frozen()
    surveys = NETWORK_METHODS[method].survey is not None
    limit, data = budget(memory), as_samples(data)
    reference = None if reference is None else as_samples(reference)
    rows = _rows(data.indexes[SAMPLE], samples)
    earlier = [
        getattr(given, "attrs", {}).get(NOTES, ()) for given in (data, reference, sets, scaffold)
    ]
    with recording() as notes:
        grouping = None if sets is None else as_sets(sets)
        inputs = gather(data, reference, grouping, impute, min_observed, limit)
        edges = AllPairs(len(inputs.nodes)) if scaffold is None else match(scaffold, inputs.nodes)
        everything = inputs.everything(method) if surveys else inputs.measurements
        gaps = inputs.report(edges.used, choice, leaves_out=not surveys)
    if choice.measure and not choice.measure.is_correlation:
        inputs.check_products(edges.used, np.dtype(dtype))

    ids = inputs.everyone.samples, inputs.everyone.features[inputs.kept], inputs.sets
    definition = Definition(inputs.measurements, *ids, edges, gaps, choice, np.dtype(dtype))
    recipe = recipe_of(surveyed(definition, everything, limit), device, limit)
    attrs = {
        "format_version": FORMAT_VERSION,
        "isn_dask_version": __version__,
        **choice.attributes,
        "nodes": "features" if sets is None else "sets",
        "edges": "all pairs" if scaffold is None else "scaffold",
        "background": "cohort" if reference is None else "reference",
        "cohort_size": len(inputs.background.samples),
        "impute": inputs.measurements.impute,
        "min_observed": float(min_observed),
        "dtype": recipe.dtype.name,
        NOTES: [*(text for texts in earlier for text in texts), *notes],
    }
    # A function that cannot work fails here, not on a worker.
    if choice.functions and np.isnan(recipe.band(range(1)).population[0]) and not gaps:
        note("Your function gives NaN for the first edge. Its arrays are (samples, features).")
    chosen = data.indexes[SAMPLE][as_key(rows)]
    return networks_dataset(lazy_arrays(recipe, rows), chosen, inputs.nodes, attrs)


def lazy_arrays(
    recipe: Recipe, rows: Index | None = None, columns: Index | None = None
) -> dict[str, Any]:
    """The Dataset's four arrays, for some or all of the samples and edges."""
    weights = Window.whole(recipe).take(rows, columns)
    population = from_window(Window(recipe, range(1), weights.columns, POPULATION), axes=(1,))
    return {
        WEIGHT: from_window(weights),
        POPULATION: population,
        **lazy_ends(recipe.edges, columns),
    }


def _rows(ids: pd.Index, samples: Iterable[Any] | None) -> Index:
    if samples is None:
        return range(len(ids))
    wanted = text_ids([samples] if isinstance(samples, str | int) else list(samples), SAMPLE)
    rows = ids.get_indexer(wanted)
    if not len(rows):
        raise InputError("`samples` is empty. Leave it out to have the networks of all samples.")
    if len(unknown := wanted[rows < 0]):
        raise InputError(
            f"The table lacks {counted(len(unknown), 'chosen sample')}: {some(unknown)}. Its "
            f"samples are {some(ids, 3)}."
        )
    return as_index(rows)
