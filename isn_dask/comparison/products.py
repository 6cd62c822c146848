"""The sums over a view's columns, by the cheaper of the closed form and a visit to each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.blocks.execute import compute
from isn_dask.blocks.matrices import Group
from isn_dask.blocks.reduce import Reduced, Totals, add_totals, reduce_columns
from isn_dask.comparison.closed_form import ROUNDING, TOLERANCE, closed_form
from isn_dask.comparison.sums import CENTRED, Sums, to_host
from isn_dask.comparison.weights import Weighting, weighting
from isn_dask.errors import InputError
from isn_dask.estimation.rounding import rounding_of, weight_noise
from isn_dask.notes import counted
from isn_dask.schema import SAMPLE, as_samples, is_networks, weights_of

_OF_VALUES = (*CENTRED, "correlation")  # the others take counts


@dataclass(frozen=True)
class Gram:
    """The result of `centred_gram`."""

    products: np.ndarray
    spread: pd.Series  # by sample: the root mean square of its entries, less the columns' means
    gappy: pd.Index  # the samples with missing entries
    devices: list[str]


def centred_gram(
    view: Any, *, standardize: bool = False, weights: Any = None, tolerance: float | None = None
) -> Gram:
    """Σ w·(e_q − ē)·(e_t − ē) over a view's edges or features. A missing entry counts as the mean.

    `weights` are those of `distances`. `tolerance` is the relative error that the closed form may
    leave in the distances that follow from the products.
    """
    table = weights_of(view) if is_networks(view) else as_samples(view)
    found = sample_sums(table, "gram", standardize, weighting(weights, view, table), tolerance)
    gappy = table.get_index(SAMPLE)[np.flatnonzero(found.total.get("gaps", 0))]
    return Gram(found.total["products"], spread_of(table, found.total), gappy, found.devices)


def spread_of(table: xr.DataArray, totals: Totals) -> pd.Series:
    """`Gram.spread`, from the sums for `gram` or `spread`."""
    squares = totals["squares"] if "squares" in totals else totals["products"].diagonal()
    seen = totals["count"] * (1 - totals.get("gaps", 0) / table.shape[1])
    return pd.Series(np.sqrt(abs(squares) / np.where(seen, seen, np.nan)), table.get_index(SAMPLE))


def sample_sums(
    table: xr.DataArray,
    metric: str,
    standardize: bool = False,
    weights: Weighting | None = None,
    tolerance: float | None = None,
    wide: bool = False,
) -> Reduced[Totals]:
    """The sums of `comparison.sums`, and their relative `rounding`.

    The products of float32 networks are float32 within a piece, unless `wide`. Other networks take
    the closed form only if a `tolerance` is given.
    """
    n, kind = table.shape[0], table.dims[1]
    if not table.size:
        raise InputError(f"The view is empty: {counted(n, SAMPLE)} × {table.shape[1]} {kind}s.")
    rough = is_networks(table) and table.dtype == np.float32 and metric in _OF_VALUES
    dtype = np.dtype(np.float32 if rough and not wide else np.float64)
    others = 1 if metric == "spread" else n
    cost = others * (2e-10 if metric == "chi2" else 3e-12 * dtype.itemsize) + 5e-10
    # Computed weights carry the error of their arithmetic; values only that of their type.
    noise = weight_noise(table.dtype) if is_networks(table) else rounding_of(table.dtype)
    shift = _row_levels(table) if metric == "correlation" and not standardize else None
    found: Reduced[Totals] | None = None
    rest: Sequence[Group] = ()
    if metric in _OF_VALUES and not standardize and (tolerance or rough):
        found, rest = closed_form(table.data, weights, shift, tolerance or TOLERANCE, cost)
    if found and metric == "spread":
        found.total["squares"] = found.total.pop("products").diagonal()
    rounding = ROUNDING if found else 0
    if rest or not found:
        rounding += rounding_of(dtype)
        visited = reduce_columns(
            table.data,
            Sums(metric, standardize, dtype, noise, weights.of if weights else None, shift).add,
            finish=to_host,
            along=weights.along if weights else (),
            on_device=metric in _OF_VALUES and not (weights and weights.reads_values),
            groups=rest,
            cost=cost,
            task_bytes=24 * n * others,
            label="Comparing samples",
        )
        found = Reduced(add_totals(found.total if found else {}, visited.total), visited.devices)
    if not found.total["count"]:
        raise InputError("Weights must not all be 0.")
    main = {"chi2": "chi2", "spread": "squares"}.get(metric, "products")
    if not np.isfinite(found.total[main]).all():
        raise _infinite(table)
    return Reduced(found.total | {"rounding": rounding}, found.devices)


def _row_levels(table: xr.DataArray) -> np.ndarray:
    """Roughly each row's mean. Taking it off changes no correlation, and saves their digits."""
    head = table.data[:, :256]
    head = np.asarray(head if isinstance(head, np.ndarray) else compute(head)[0], np.float64)
    seen = np.isfinite(head)
    return np.where(seen, head, 0).sum(axis=1) / np.maximum(seen.sum(axis=1), 1)


def _infinite(table: xr.DataArray) -> InputError:
    where = ""
    if isinstance(table.data, np.ndarray) and np.isinf(table.data).any():
        i, j = np.argwhere(np.isinf(table.data))[0]
        ids = table.get_index(SAMPLE)[i], table.get_index(table.dims[1])[j]
        where = f", such as at sample {ids[0]!r}, {table.dims[1]} {ids[1]!r}"
    return InputError(
        f"The view has infinite or overflowing values{where}. Make them NaN or finite."
    )
