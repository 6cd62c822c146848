"""The edges that mark each subtype."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.analysis.design import Outcome
from isn_dask.analysis.inputs import floats, infinite_weights, labels_for, rows_of, table_of
from isn_dask.analysis.levels import levelled, own_correlations
from isn_dask.analysis.ranking import Top, named_edges, top_size
from isn_dask.analysis.sources import Source, source_of
from isn_dask.blocks.matrices import Window
from isn_dask.blocks.reduce import Piece, Totals, reduce_columns
from isn_dask.clustering.labels import indicators
from isn_dask.errors import InputError
from isn_dask.estimation.rounding import weight_noise
from isn_dask.estimation.selection import features_of
from isn_dask.kernels.columns import group_sums, in_fours
from isn_dask.notes import recording
from isn_dask.schema import EDGE, NOTES


def marker_edges(
    nets: xr.Dataset, labels: Any, *, top: int | None = 10, data: Any = None
) -> pd.DataFrame:
    """For each subtype, the `top` edges that differ most from all the other samples.

    Edges are ranked by the size of the standardised difference

        effect = (mean − mean_others) / √((variance + variance_others) / 2)

    which weighs both sides alike, so that one extreme sample cannot mark a small subtype. There are
    no p-values: subtypes found in these data differ in them by construction. For groups that were
    known beforehand, use `differential_edges`.

    Args:
        data: The measurements, for a full store or changed weights, which do not hold them.

    Returns:
        `subtype`, `source`, `target`, `mean`, `mean_others`, `difference` and `effect`. Then the
        `correlation` within the subtype and `correlation_others` within the rest, and the `cause`:
        `wiring` if those account for at least half of the difference, `level` if the subtypes'
        levels and spreads do, and `unknown` without measurements or correlations.
    """
    features_of(nets)
    table = table_of(nets)
    with recording() as notes:
        labels = labels_for(table, labels)
    codes, names = pd.factorize(labels, sort=True)
    if len(names) < 2:
        raise InputError(f"Markers need at least 2 subtypes, but `labels` has {len(names)}.")
    add = partial(_add, in_fours(codes), top_size(top, table.shape[1], tables=len(names)))
    best = reduce_columns(rows_of(table, labels.index), add, label="Finding markers").total
    tables = [best[str(code)].table() for code in range(len(names))]
    markers, marked = pd.concat(tables), np.repeat(range(len(names)), [len(t) for t in tables])
    own, others, shifted = np.full((3, len(markers)), np.nan)
    if len(markers) and (source := source_of(nets.isel({EDGE: markers.index.to_numpy()}), data)):
        own, others, shifted = _wiring(source, labels.index, codes)[:, marked, range(len(marked))]
    markers["correlation"], markers["correlation_others"] = own, others
    wired = (own - others) * np.sign(shifted) - abs(shifted) / 2
    markers["cause"] = np.select([wired >= 0, wired < 0], ["wiring", "level"], "unknown")
    markers = named_edges(nets, markers)
    markers.insert(0, "subtype", names[marked])
    markers.attrs[NOTES] = notes
    return markers


def _wiring(source: Source, samples: pd.Index, codes: np.ndarray) -> np.ndarray:
    """By subtype and edge: its own correlation, the others', and their difference in weight."""
    values, members = source.values(samples), indicators(codes).T > 0
    weights = pd.DataFrame(Window.whole(source.recipe(values)).read())
    shifted = [weights[own].mean() - weights[~own].mean() for own in members]
    source, values = levelled(source, values, Outcome(members, np.ones((1, len(codes))), codes))
    within, outside = (own_correlations(source, values, own) for own in (members, ~members))
    return np.array([within, outside, shifted])


def _add(fours: np.ndarray, size: int, totals: Totals, piece: Piece) -> None:
    values = floats(piece.values)
    sums = np.zeros((3, fours[-1, 0] + 1, values.shape[1]))
    # Squares are summed about one of the column's own values, so that an offset costs no digits.
    level = values[0].astype(np.float64)
    level[np.isnan(level)] = np.fmax.reduce(values[:, np.isnan(level)], axis=0)
    group_sums(values, level, fours, sums)
    everyone = sums.sum(axis=1)
    if np.isinf(level).any() or not np.isfinite(everyone).all():
        raise infinite_weights()
    # An edge that is constant but for rounding would get the ratio of two rounding errors.
    flat = everyone[2] <= everyone[0] * (weight_noise(values.dtype) * level) ** 2
    for code in range(sums.shape[1]):
        with np.errstate(divide="ignore", invalid="ignore"):
            mean, variance = _moments(*sums[:, code])
            others, variance_others = _moments(*(everyone - sums[:, code]))
            effect = (mean - others) / np.sqrt((variance + variance_others) / 2)
        effect[flat] = np.nan
        means = {"mean": level + mean, "mean_others": level + others}
        details = means | {"difference": mean - others, "effect": effect}
        totals.setdefault(str(code), Top(size)).offer(abs(effect), piece.columns, details)


def _moments(count: np.ndarray, total: np.ndarray, squares: np.ndarray) -> tuple[np.ndarray, ...]:
    mean = total / np.where(count > 0, count, np.nan)
    return mean, np.maximum(squares - total * mean, 0) / np.maximum(count - 1, 1)
