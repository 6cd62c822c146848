"""SNF on distances that weight each feature by its importance and its spread: WSNF."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.blocks.execute import compute
from isn_dask.comparison.distances import distances
from isn_dask.errors import InputError
from isn_dask.estimation.selection import features_of
from isn_dask.fusion.affinities import affinity
from isn_dask.fusion.diffusion import snf
from isn_dask.notes import counted, note, some
from isn_dask.options import fraction
from isn_dask.patients.joining import Views, named
from isn_dask.patients.tables import join_views, restricted
from isn_dask.schema import FEATURE, SOURCE, TARGET, as_samples, is_networks, text_ids, weights_of


def wsnf(
    views: Views,
    ranks: Any,
    *,
    beta: float = 0.8,
    neighbors: int | None = None,
    sigma: float = 0.5,
    iterations: int = 20,
    squared: bool = False,
) -> xr.DataArray:
    """Weighted SNF (Xu et al. 2016) of tables or networks; `views` are not affinities here.

    `ranks` is a Series of importances by feature, such as `pagerank`'s, or a list or dict with one
    such Series for each view. The steps are `wsnf_weights`, `distances` with those weights,
    `affinity` and `snf`. Tables are not standardised, and networks get their usual correlation
    distance. `squared=True` gives CancerSubtypes' numbers.
    """
    cohort, tables = join_views(views)
    each = dict.fromkeys(tables, ranks) if isinstance(ranks, pd.Series) else named(ranks)
    if not isinstance(ranks, pd.Series | Mapping) and len(each) == len(tables):
        each = dict(zip(tables, ranks, strict=True))
    if set(each) != set(tables):
        raise InputError(f"Give one Series of ranks, or one for each of {some(tables, 10)}.")
    affinities = {}
    for name, table in tables.items():
        view = restricted(table, cohort)
        weights = wsnf_weights(view, each[name], beta=beta).to_numpy()
        apart = distances(view, standardize=is_networks(view), weights=weights, squared=squared)
        affinities[name] = affinity(apart, neighbors=neighbors, sigma=sigma)
    fused = snf(affinities, neighbors=neighbors, iterations=iterations)
    return fused if len(tables) == 1 else fused.assign_attrs(method="wsnf", beta=beta)


def wsnf_weights(view: Any, ranks: Any, *, beta: float = 0.8) -> pd.Series:
    """Each feature's weight beta·R/ΣR + (1 − beta)·MAD/ΣMAD, for `distances(weights=...)`.

    `ranks` gives R by feature id; a feature without one gets the least in the view. MAD is the
    median absolute deviation over the samples. For networks there is a weight for each edge, in
    their order, and an edge's R is the mean of its two features'.
    """
    beta = fraction("beta", beta)
    if is_networks(view):
        table = weights_of(view)
        if not isinstance(view, xr.Dataset):
            raise InputError("To weight edges, pass the whole networks Dataset, not its `weight`.")
        nodes = _ranks_of(features_of(view), ranks)
        sources, targets = compute(view[SOURCE].data, view[TARGET].data)
        importance, index = nodes[sources] + nodes[targets], None
    else:
        table = as_samples(view)
        index = table.get_index(FEATURE)
        importance = _ranks_of(index, ranks)
    if isinstance(table.data, np.ndarray):
        spread = _median_deviations(table.data)
    else:
        bands = table.data.rechunk({0: -1, 1: "auto"})
        lazy = bands.map_blocks(_median_deviations, drop_axis=0, dtype=np.float64)
        (spread,) = compute(lazy, label="Weighting")
    weights = beta * _shares(importance) + (1 - beta) * _shares(spread)
    return pd.Series(weights, index, name="weight")


def _ranks_of(features: pd.Index, ranks: Any) -> np.ndarray:
    if not isinstance(ranks, pd.Series | Mapping):
        raise InputError("`ranks` must be a Series of importances by feature, as `pagerank` gives.")
    given = pd.Series(ranks).dropna()
    given = pd.to_numeric(given.set_axis(text_ids(given.index, FEATURE)), errors="coerce")
    if not (valid := given.between(0, np.inf, inclusive="left")).all():
        raise InputError(f"Ranks must be numbers of at least 0: see {some(given.index[~valid])}.")
    own = given.reindex(features)
    if own.isna().all():
        raise InputError(
            f"No feature has a rank: the view has {some(features, 3)}, and the ranks are for "
            f"{some(given.index, 3)}. Use the same kind of id in both."
        )
    if len(absent := features[own.isna()]):
        note(f"Gave the least rank to {counted(len(absent), 'unranked feature')}: {some(absent)}.")
    return own.fillna(own.min()).to_numpy(dtype=np.float64)


def _median_deviations(values: np.ndarray) -> np.ndarray:
    columns = np.array(values.T, dtype=np.float64, order="C")
    columns[np.isinf(columns)] = np.nan  # `distances` refuses these, and says where they are
    seen, rows = np.maximum((~np.isnan(columns)).sum(axis=1), 1), np.arange(len(columns))

    def medians() -> np.ndarray:
        columns.sort(axis=1)  # NaN goes last
        return (columns[rows, (seen - 1) // 2] + columns[rows, seen // 2]) / 2

    np.abs(columns - medians()[:, None], out=columns)
    return np.nan_to_num(medians())


def _shares(values: np.ndarray) -> np.ndarray:
    return values / values.sum() if values.any() else np.full(len(values), 1 / len(values))
