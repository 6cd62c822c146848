"""SNF on distances that weight each feature by its importance and its spread: WSNF."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.blocks.matrices import as_key
from isn_dask.blocks.reduce import Piece, Totals, reduce_columns
from isn_dask.comparison.distances import distances
from isn_dask.comparison.weights import Weighting
from isn_dask.errors import InputError
from isn_dask.estimation.selection import features_of
from isn_dask.fusion.affinities import affinity
from isn_dask.fusion.diffusion import snf
from isn_dask.notes import counted, note, some
from isn_dask.options import at_least, checked, fraction, switch
from isn_dask.patients.joining import Views, named
from isn_dask.patients.tables import join_views, restricted
from isn_dask.schema import FEATURE, SOURCE, TARGET, as_samples, is_networks, text_ids, weights_of


@checked(beta=fraction, neighbors=at_least(2), squared=switch)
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
        apart = wsnf_distances(restricted(table, cohort), each[name], beta, squared=squared)
        affinities[name] = affinity(apart, neighbors=neighbors, sigma=sigma)
    fused = snf(affinities, neighbors=neighbors, iterations=iterations)
    return fused if len(tables) == 1 else fused.assign_attrs(method="wsnf", beta=beta)


def wsnf_weights(view: Any, ranks: Any, *, beta: float = 0.8) -> pd.Series:
    """Each feature's weight beta·R/ΣR + (1 − beta)·MAD/ΣMAD, for `distances(weights=...)`.

    `ranks` gives R by feature id; a feature without one gets the least in the view. MAD is the
    median absolute deviation over the samples. For networks there is a weight for each edge, in
    their order, and an edge's R is the mean of its two features'.
    """
    weighting = _weighting(view, ranks, beta)
    index = None if is_networks(view) else as_samples(view).get_index(FEATURE)
    found = _reduced(view, partial(_add_weights, weighting), weighting.along)["weights"]
    weights = np.empty(sum(len(own) for _, own in found))
    for columns, own in found:
        weights[as_key(columns)] = own
    return pd.Series(weights, index, name="weight")


def wsnf_distances(
    view: Any,
    ranks: Any,
    beta: float,
    *,
    metric: str | None = None,
    standardize: bool | None = None,
    squared: bool = False,
) -> xr.DataArray:
    """`distances` with `wsnf_weights`, which for networks are made block by block, never held."""
    lazy = is_networks(view)
    weights = _weighting(view, ranks, beta) if lazy else wsnf_weights(view, ranks, beta=beta)
    standardize = lazy if standardize is None else standardize
    return distances(view, metric=metric, standardize=standardize, weights=weights, squared=squared)


def _weighting(view: Any, ranks: Any, beta: float) -> Weighting:
    """One pass finds ΣR and ΣMAD; with those, any piece can be weighted on its own."""
    fraction("beta", beta)
    if isinstance(view, xr.Dataset):
        nodes, ends = _ranks_of(features_of(view), ranks), [view[SOURCE].data, view[TARGET].data]
    elif is_networks(view):
        raise InputError("To weight edges, pass the whole networks Dataset, not its `weight`.")
    else:
        nodes = _ranks_of(as_samples(view).get_index(FEATURE), ranks)
        ends = [np.arange(len(nodes))]
    totals = _reduced(view, partial(_add_sums, nodes), ends)
    return Weighting(partial(_weights, nodes, beta, totals), ends)


def _reduced(view: Any, add: Callable[[Totals, Piece], None], along: Sequence[Any]) -> Totals:
    table = weights_of(view) if is_networks(view) else as_samples(view)
    return reduce_columns(table.data, add, along=along, cost=2e-8, label="Weighting").total


def _terms(nodes: np.ndarray, piece: Piece) -> np.ndarray:
    """R and MAD of each column."""
    return np.stack([sum(nodes[end] for end in piece.along), _median_deviations(piece.values)])


def _add_sums(nodes: np.ndarray, totals: Totals, piece: Piece) -> None:
    totals["sums"] = totals.get("sums", 0) + _terms(nodes, piece).sum(axis=1, keepdims=True)
    totals["count"] = totals.get("count", 0) + piece.values.shape[1]


def _weights(nodes: np.ndarray, beta: float, totals: Totals, piece: Piece) -> np.ndarray:
    terms, sums = _terms(nodes, piece), totals["sums"]
    shares = np.divide(terms, sums, out=np.full_like(terms, 1 / totals["count"]), where=sums > 0)
    return beta * shares[0] + (1 - beta) * shares[1]


def _add_weights(weighting: Weighting, totals: Totals, piece: Piece) -> None:
    totals.setdefault("weights", []).append((piece.columns, weighting.of(piece)))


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
