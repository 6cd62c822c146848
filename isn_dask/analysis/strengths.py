"""Node strengths: the sum of the weights at each node of each sample's network."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from isn_dask.analysis.inputs import floats, table_of
from isn_dask.analysis.pearson_strengths import closed_form
from isn_dask.blocks.reduce import Piece, reduce_columns
from isn_dask.estimation.edges import NODE
from isn_dask.estimation.selection import check_ends, check_fits, features_of
from isn_dask.kernels.nodes import add_columns, add_pairs, add_runs
from isn_dask.kernels.pearson import long_runs
from isn_dask.notes import counted, note, recording, some
from isn_dask.schema import FEATURE, NOTES, SAMPLE, SOURCE, TARGET


def strength(nets: xr.Dataset, *, absolute: bool = False) -> xr.DataArray:
    """The sum of the weights on each node's edges, as a (sample, feature) array.

    Missing weights are passed over. A node whose weights are all missing in a sample is NaN there,
    and a node without edges is 0. The coordinate `degree` counts each node's edges.

    Signed strengths of untouched dense Pearson networks come from a closed form that visits no
    edge. With `absolute`, the absolute weights are summed.

    >>> import isn_dask as isn
    >>> nets = isn.networks(isn.simulate.cohort(30, 10).tables["rna"])
    >>> isn.strength(nets).shape
    (30, 10)
    """
    features, table = features_of(nets), table_of(nets)
    samples = table.get_index(SAMPLE)
    what = f"Strengths of {counted(len(features), FEATURE)} in {counted(len(samples), SAMPLE)}"
    check_fits(what, 16 * len(samples) * len(features))
    found = None if absolute else closed_form(nets)
    if found is None:
        sums, degree, gappy = _summed(nets, table.data, absolute)
    else:
        sums, degree = found, np.full(len(features), len(features) - 1)
        gappy = np.isnan(sums).any(axis=1)
    with recording() as notes:
        if gappy.any():
            note(
                f"Strengths of {counted(int(gappy.sum()), SAMPLE)} ({some(samples[gappy], 3)}) "
                "leave out missing weights; a node with no other weight is NaN."
            )
    return xr.DataArray(
        sums,
        {SAMPLE: samples, FEATURE: features, "degree": (FEATURE, degree)},
        (SAMPLE, FEATURE),
        "strength",
        {"absolute": int(absolute), NOTES: [*nets.attrs.get(NOTES, ()), *notes]},
    )


@dataclass
class _Sums:
    """Sums for the `nodes` that some edges touch."""

    nodes: np.ndarray
    degree: np.ndarray
    weights: np.ndarray
    lost: np.ndarray | None = None  # how many weights were missing, once any was

    @classmethod
    def zeros(cls, n_samples: int, nodes: np.ndarray) -> "_Sums":
        return cls(nodes, np.zeros(len(nodes), np.int64), np.zeros((n_samples, len(nodes))))


def _summed(nets: xr.Dataset, array: Any, absolute: bool) -> tuple[np.ndarray, ...]:
    n_samples, n_nodes = len(array), nets.sizes[FEATURE]
    start = partial(_Sums.zeros, n_samples, np.arange(n_nodes))
    total = reduce_columns(
        array,
        partial(_add, absolute),
        start=start,
        finish=_touched,
        merge=_merged,
        along=[nets[SOURCE].data, nets[TARGET].data],
        task_bytes=16 * n_samples * n_nodes,
        label="Summing strengths",
    ).total
    if len(total.nodes) < n_nodes:
        total = _merged(start(), total)
    if total.lost is None:
        return total.weights, total.degree, np.zeros(n_samples, bool)
    total.weights[(total.lost == total.degree) & (total.degree > 0)] = np.nan
    return total.weights, total.degree, total.lost.sum(axis=1) > 0


def _add(absolute: bool, total: _Sums, piece: Piece) -> None:
    source, target = (np.array(ends, NODE) for ends in piece.along)
    check_ends(len(total.nodes), source, target)
    np.add.at(total.degree, source, 1)
    np.add.at(total.degree, target, 1)
    runs = long_runs(source, target)

    def add(values: np.ndarray, sums: np.ndarray) -> bool:
        if runs is None:
            return add_pairs(values, source, target, absolute, sums)
        return add_runs(values, source, target, runs, absolute, sums)

    values = floats(piece.values)
    if add(values, total.weights):
        total.lost = np.zeros(total.weights.shape) if total.lost is None else total.lost
        add(np.isnan(values, out=values), total.lost)


def _touched(total: _Sums) -> _Sums:
    nodes = np.flatnonzero(total.degree)
    lost = None if total.lost is None else total.lost.take(nodes, axis=1)
    return _Sums(nodes, total.degree[nodes], total.weights.take(nodes, axis=1), lost)


def _merged(*parts: _Sums) -> _Sums:
    both = _Sums.zeros(len(parts[0].weights), np.union1d(*(part.nodes for part in parts)))
    for part in parts:
        at = np.searchsorted(both.nodes, part.nodes)
        both.degree[at] += part.degree
        add_columns(part.weights, at, both.weights)
        if part.lost is not None:
            both.lost = np.zeros(both.weights.shape) if both.lost is None else both.lost
            add_columns(part.lost, at, both.lost)
    return both
