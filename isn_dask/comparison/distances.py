"""Distances between samples, from their networks or their values, in one block-wise pass."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from isn_dask.blocks.matrices import as_key
from isn_dask.blocks.reduce import Piece, Totals, reduce_columns
from isn_dask.comparison.products import sample_sums
from isn_dask.comparison.weights import weighting
from isn_dask.errors import InputError
from isn_dask.estimation.screening import is_flat
from isn_dask.notes import counted, note, recording, some
from isn_dask.options import one_of
from isn_dask.schema import FEATURE, NOTES, SAMPLE, as_samples, is_networks, square, weights_of

DISTANCES = ("euclidean", "correlation", "chi2", "correspondence", "jaccard", "hamming")
_CLOSE = 3e-3  # 1 − cosine, below which float32 products leave a distance fewer than 5 digits


def distances(
    view: Any,
    *,
    metric: str | None = None,
    standardize: bool = True,
    weights: Any = None,
    squared: bool = False,
) -> xr.DataArray:
    """Distances between the samples of a view. Networks are never held or written for this.

    Where there are NaNs, two samples are compared on the entries that both have: sums are rescaled
    to the full count, and correlations are taken over the shared entries.

    With `standardize=False`, large dense float32 Pearson networks are compared by a closed form
    that visits no edge, and is within 1e-4 of each distance.

    Args:
        view: Networks, lazy or stored, or a table of samples × features.
        metric: `euclidean`, the default for values; `correlation`, √(2(1−ρ)), the default for
            networks; `chi2`, Σ (x−y)²/(x+y), and `correspondence`, that of correspondence analysis,
            for counts; `jaccard` and `hamming` (the share that differs), for 0 and 1.
        standardize: Give each edge or feature mean 0 and standard deviation 1 first. It applies to
            `euclidean` and `correlation`; the others take the values as they are.
        weights: One for each edge or feature, multiplying its term in every sum. A Series or
            DataArray is matched to features by id; given for the features of networks, edge (j, k)
            weighs f_j·f_k. A Dask array is never gathered.
        squared: Return the squares.

    Returns:
        A (sample, other) array.

    >>> import isn_dask as isn
    >>> nets = isn.networks(isn.simulate.cohort(30, 10).tables["rna"])
    >>> isn.distances(nets).shape
    (30, 30)
    """
    table = weights_of(view) if is_networks(view) else as_samples(view)
    metric = metric or ("correlation" if is_networks(view) else "euclidean")
    one_of("metric", metric, DISTANCES)
    standardize = standardize and metric in ("euclidean", "correlation")
    with recording() as notes:
        weights = weighting(weights, view, table)
        if not is_networks(view) and table.size:
            kept = _informative(table, drop_flat=standardize or metric == "euclidean")
            if not kept.all():
                table = table[:, kept]
                weights = weights and replace(weights, along=[a[kept] for a in weights.along])
        reduced = sample_sums(table, metric, standardize, weights)
        shared = _shared_count(reduced.total, table)
        matrix, too_close = _finish(metric, reduced.total, shared, table)
        if too_close and reduced.total["rounding"] > 1e-7:
            reduced = sample_sums(table, metric, standardize, weights, wide=True)
            matrix, _ = _finish(metric, reduced.total, shared, table)
    np.fill_diagonal(matrix, 0)
    if metric in ("euclidean", "correlation", "correspondence"):  # found as their squares
        np.maximum(matrix, 0, out=matrix)
        matrix = matrix if squared else np.sqrt(matrix, out=matrix)
    elif squared:
        matrix *= matrix
    attrs = {"metric": metric, "standardized": standardize, "squared": squared, NOTES: notes}
    return square(matrix, table.get_index(SAMPLE), devices=reduced.devices, **attrs)


def _informative(table: xr.DataArray, drop_flat: bool) -> np.ndarray:
    """Which features of a table to compare by. The others are reported.

    A constant one adds nothing to a Euclidean distance and cannot be standardised, but it is part
    of the other distances' definitions.
    """
    features = table.get_index(FEATURE)
    found = reduce_columns(table.data, _add_ranges, label="Checking the table").total["ranges"]
    low, high = np.empty((2, len(features)))
    for columns, ends in found:
        low[as_key(columns)], high[as_key(columns)] = ends
    empty, flat = np.isnan(low), is_flat(low, high, table.dtype) & ~np.isinf(low) & ~np.isinf(high)
    if flat.all():
        raise InputError(
            f"None of the view's {counted(len(features), FEATURE)} varies, so it cannot tell "
            "samples apart. Leave the view out."
        )
    flat &= ~empty & drop_flat
    for dropped, kind in ((empty, "empty feature"), (flat, "constant feature")):
        if dropped.any():
            note(f"Left out {counted(dropped.sum(), kind)}: {some(features[dropped])}.")
    return ~empty & ~flat


def _add_ranges(totals: Totals, piece: Piece) -> None:
    ends = np.fmin.reduce(piece.values, axis=0), np.fmax.reduce(piece.values, axis=0)
    totals.setdefault("ranges", []).append((piece.columns, ends))


def _finish(metric: str, totals: Totals, shared: Any, table: xr.DataArray) -> tuple[Any, bool]:
    """The distances (squared if they are roots), and whether any is too small for float32 products.

    What is within rounding of the products is 0, so that equal samples are not left apart by the
    root of a rounding error.
    """
    full, rounding = totals["count"], totals["rounding"]
    if metric == "chi2":
        return totals["chi2"] * (full / shared), False
    products, samples = totals["products"], table.get_index(SAMPLE)
    squares = products.diagonal()[:, None] - totals.get("lost_squares", 0)
    if metric == "correlation":
        sums = totals["sums"][:, None] - totals.get("lost_sums", 0)
        spread = squares - sums * sums / shared
        flat = ~(spread > 1e-6 * squares)
        if flat.any():
            raise InputError(
                f"The correlation distance is undefined for {some(samples[flat.any(axis=1)])}: "
                f"their {counted(table.shape[1], str(table.dims[1]))} do not vary. Use more, or "
                "the euclidean distance."
            )
        apart = 1 - (products - sums * sums.T / shared) / np.sqrt(spread * spread.T)
        return np.where(apart > rounding, 2 * apart, 0), _off_diagonal(apart < _CLOSE)
    if metric == "correspondence":
        mass = totals["sums"][:, None]
        if not mass.all():
            raise InputError(f"The samples {some(samples[mass[:, 0] == 0])} have no counts.")
        products, squares = products / (mass * mass.T), squares / mass**2
        full = full * mass.sum()
    differences = squares + squares.T
    differences -= products
    differences -= products
    differences[differences <= 2 * rounding * products] = 0
    if metric == "jaccard":
        either = products + differences
        return differences / np.where(either > 0, either, 1), False
    too_close = _off_diagonal(differences < 2 * _CLOSE * products)
    differences *= (1 if metric == "hamming" else full) / shared
    return differences, too_close


def _off_diagonal(marks: np.ndarray) -> bool:
    return bool(np.count_nonzero(marks) > np.count_nonzero(marks.diagonal()))


def _shared_count(totals: Totals, table: xr.DataArray) -> Any:
    """How many entries each pair of samples shares. Gaps are reported."""
    if "both_lost" not in totals:
        return totals["count"]
    samples, kind, lost = table.get_index(SAMPLE), table.dims[1], totals["both_lost"].diagonal()
    shared = totals["count"] - (lost[:, None] + lost) + totals["both_lost"]
    apart = shared <= 1e-6 * totals["count"] / table.shape[1]
    if apart.diagonal().any():
        raise InputError(
            f"Every {kind} of {some(samples[apart.diagonal()])} is missing. Leave such samples out."
        )
    if apart.any():
        raise InputError(
            f"The samples {some(samples[np.argwhere(apart)[0]])} have no {kind} in common, so they "
            "have no distance. Leave one out, or impute."
        )
    where = ""
    if isinstance(table.data, np.ndarray) and kind == FEATURE:
        where = f" in {some(table.get_index(FEATURE)[np.isnan(table.data).any(axis=0)], 3)}"
    note(
        f"Missing {kind}s{where} for {counted(int((lost > 0).sum()), SAMPLE)} "
        f"({some(samples[lost > 0], 3)}); two samples are compared on the {kind}s that both have."
    )
    return shared
