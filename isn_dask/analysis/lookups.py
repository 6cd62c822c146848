"""One edge across the samples, and one sample's outstanding edges."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.analysis.inputs import floats, infinite_weights, table_of
from isn_dask.analysis.ranking import Top, named_edges, top_size
from isn_dask.blocks.reduce import Piece, Totals, reduce_columns
from isn_dask.errors import InputError
from isn_dask.estimation.rounding import weight_noise
from isn_dask.estimation.selection import fetch, one_sample, sample_positions, select
from isn_dask.kernels import gram
from isn_dask.options import one_of
from isn_dask.schema import EDGE, POPULATION, SAMPLE, WEIGHT, weights_of

RANKINGS = ("weight", "deviation", "zscore")


def edge_weights(nets: xr.Dataset, source: Any, target: Any) -> pd.Series:
    """The weight of one edge in every sample. Its ends may be named in either order."""
    weight = weights_of(select(nets, edges=[(source, target)]))
    (values,) = fetch(weight.data)
    return pd.Series(values[:, 0], weight.get_index(SAMPLE), name=WEIGHT, copy=True)


def top_edges(
    nets: xr.Dataset, sample: Any = None, *, top: int | None = 20, by: str = "weight"
) -> pd.DataFrame:
    """One sample's strongest or most deviating edges.

    Args:
        by: What is ranked, by its absolute value:

            - `weight`;
            - `deviation`, the weight less the population's edge;
            - `zscore`, the weight less the edge's mean over the samples, divided by its standard
              deviation. This one visits every sample's network.

    Returns:
        `source`, `target` and `weight`; with `deviation` also `population` and `deviation`; with
        `zscore` also `zscore`.

    >>> import isn_dask as isn
    >>> nets = isn.networks(isn.simulate.cohort(30, 10).tables["rna"])
    >>> isn.top_edges(nets, "P01", top=5, by="deviation").shape
    (5, 5)
    """
    one_of("by", by, RANKINGS)
    one = one_sample(nets, sample)
    array, row, along = table_of(one).data, 0, []
    if by == "zscore":
        array, row = weights_of(nets).data, sample_positions(nets, one[SAMPLE])[0]
    elif by == "deviation":
        if POPULATION not in one:
            raise InputError("These networks have no `population` to deviate from; use `zscore`.")
        along = [one[POPULATION].isel({SAMPLE: 0}, missing_dims="ignore").data]
    size = top_size(top, nets.sizes[EDGE])
    add = partial(_add, by, row, size)
    best = reduce_columns(array, add, along=along, cost=2e-9, label="Ranking edges").total["top"]
    return named_edges(nets, best.table())


def _add(by: str, row: int, size: int, totals: Totals, piece: Piece) -> None:
    values = floats(piece.values)
    found = {WEIGHT: values[row].copy()}
    if by == "deviation":
        found[POPULATION] = floats(piece.along[0])
        found[by] = found[WEIGHT] - found[POPULATION]
    elif by == "zscore":
        gappy = gram.centre(values, True, weight_noise(values.dtype))
        found[by] = values[row]
        if np.isnan(found[by][~gappy]).any():
            raise infinite_weights()
    totals.setdefault("top", Top(size)).offer(abs(found[by]), piece.columns, found)
