"""Filtration curves: how many edges of each network outlast a rising threshold."""

from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.analysis.inputs import floats, labels_for, table_of
from isn_dask.blocks.reduce import Piece, Totals, reduce_columns
from isn_dask.errors import InputError
from isn_dask.estimation.selection import check_fits, fetch
from isn_dask.kernels.filtration import count_bins, even_thresholds
from isn_dask.notes import recording
from isn_dask.options import whole_number
from isn_dask.schema import NOTES, SAMPLE

THRESHOLD = "threshold"
GROUP = "group"

_TAIL = 0.005  # the share of the weights that lies beyond each end of the default thresholds
_RUNS, _RUN_LENGTH = 32, 64  # of the edges that set them; runs touch few chunks of a store


def filtration_curves(
    nets: Any, labels: Any = None, *, thresholds: Any = 200, absolute: bool = False
) -> xr.Dataset:
    """For each sample and threshold τ, the number of edges whose weight exceeds τ and is not 0.

    Args:
        labels: A group for each sample. They do not influence the thresholds.
        thresholds: The thresholds, or how many to space evenly over the middle 99% of the weights.
            That range comes from up to 2,048 edges, spread over the networks.
        absolute: Compare the weights' absolute values.

    Returns:
        `edges` (sample, threshold). With `labels`, also:

        - `label` (sample), missing for a sample without one, and `group_size` (group);
        - `group_mean` and `group_sd` (group, threshold), where the divisor is the group's size;
        - `lower` and `upper` (group, threshold), the band of one standard deviation round the mean;
        - `overlap` (threshold), whether the bands of any two groups meet. This is no test.

    References:
        Lalli et al. 2024, Scientific Reports 14:18243.
    """
    table = table_of(nets)
    with recording() as notes:
        groups = None if labels is None else labels_for(table, labels)
    levels = _thresholds(table, thresholds, absolute)
    add = partial(_add, levels, absolute)
    task_bytes = 8 * len(table) * len(levels)
    bins = reduce_columns(table.data, add, task_bytes=task_bytes, label="Counting edges").total
    above = bins["counts"][:, :0:-1].cumsum(axis=1)[:, ::-1]
    curves = xr.Dataset(
        {"edges": ((SAMPLE, THRESHOLD), above)},
        {SAMPLE: table.get_index(SAMPLE), THRESHOLD: levels},
        {"absolute": int(absolute), "n_edges": table.shape[1], NOTES: notes},
    )
    return curves if groups is None else _with_groups(curves, groups)


def _add(levels: np.ndarray, absolute: bool, totals: Totals, piece: Piece) -> None:
    values = floats(piece.values)
    if "counts" not in totals:
        totals["counts"] = np.zeros((len(values), len(levels) + 1), np.int64)
    count_bins(np.abs(values, out=values) if absolute else values, levels, totals["counts"])


def _thresholds(table: xr.DataArray, thresholds: Any, absolute: bool) -> np.ndarray:
    if isinstance(thresholds, Integral):
        count = whole_number("thresholds", thresholds, least=2)
        check_fits(f"Curves of {count:,} thresholds", 16 * count * len(table))
        return np.unique(even_thresholds(*_range(table.data, absolute), count))
    levels = pd.to_numeric(np.ravel(thresholds), errors="coerce").astype(np.float64)
    if not (levels.size and np.isfinite(levels).all()):
        raise InputError("`thresholds` must be a count, or a list of finite numbers.")
    return np.unique(levels)


def _range(array: Any, absolute: bool) -> tuple[float, float]:
    n_edges = array.shape[1]
    starts = np.linspace(0, max(0, n_edges - _RUN_LENGTH), _RUNS).astype(np.int64)
    chosen = np.unique(starts[:, None] + np.arange(min(_RUN_LENGTH, n_edges)))
    weights = _proper(fetch(array[:, chosen])[0], absolute)
    if weights.size >= 1 / _TAIL:
        low, high = np.quantile(weights, [_TAIL, 1 - _TAIL])
    else:  # small, or so sparse that those edges say too little
        add = partial(_add_extremes, absolute)
        ends = reduce_columns(array, add, label="Finding thresholds").total["ends"]
        if not ends:
            raise InputError("Every weight is 0 or missing, so there are no edges to count.")
        low, high = min(ends), max(ends)
    return (low, high) if low < high else (low - abs(low) / 2, high + abs(high) / 2)


def _add_extremes(absolute: bool, totals: Totals, piece: Piece) -> None:
    weights = np.append(_proper(piece.values, absolute), totals.get("ends", []))
    totals["ends"] = [weights.min(), weights.max()] if weights.size else []


def _proper(values: np.ndarray, absolute: bool) -> np.ndarray:
    weights = values[np.isfinite(values) & (values != 0)].astype(np.float64)
    return abs(weights) if absolute else weights


def _with_groups(curves: xr.Dataset, labels: pd.Series) -> xr.Dataset:
    samples = curves.get_index(SAMPLE).astype(str)
    edges = pd.DataFrame(curves["edges"].values, samples).loc[labels.index]
    grouped = edges.groupby(labels, observed=True)
    sizes, mean, sd = grouped.size(), grouped.mean().to_numpy(), grouped.std(ddof=0).to_numpy()
    lower, upper = mean - sd, mean + sd
    # Bands are all apart exactly when, with both ends sorted, each starts after the last one ends.
    overlap = (np.sort(lower, axis=0)[1:] <= np.sort(upper, axis=0)[:-1]).any(axis=0)
    bands = {"group_mean": mean, "group_sd": sd, "lower": lower, "upper": upper}
    curves = curves.assign_coords({GROUP: np.asarray(sizes.index)})
    return curves.assign({name: ((GROUP, THRESHOLD), band) for name, band in bands.items()}).assign(
        overlap=(THRESHOLD, overlap),
        group_size=(GROUP, sizes.to_numpy()),
        label=(SAMPLE, labels.astype(object).reindex(samples).to_numpy()),
    )
