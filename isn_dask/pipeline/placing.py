"""The default method's first steps: prepare a view, and give its patients coordinates."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.analysis.sources import source_of
from isn_dask.comparison.products import centred_gram
from isn_dask.comparison.weights import weighting
from isn_dask.errors import InputError
from isn_dask.estimation.origins import definition_of, measurements_of
from isn_dask.io.ids import explain_mismatch
from isn_dask.neighborhoods.coordinates import from_products, learn_projection
from isn_dask.neighborhoods.oddities import tame_odd, twins
from isn_dask.neighborhoods.search import Aspect
from isn_dask.notes import counted, note, some
from isn_dask.patients.tables import finite_values, gathered
from isn_dask.pipeline.views import View, distances_of, facts_of
from isn_dask.preparation.scales import SCALES, learn_scale
from isn_dask.preparation.steps import learn
from isn_dask.report.findings import Doubt
from isn_dask.schema import FEATURE, SAMPLE, as_samples, is_networks, weights_of

_TOLERANCE = 1e-2  # of the distances between networks, which only choose neighbours
_NO_TABLE = Doubt(
    "These networks do not hold their measurements, so patients are compared on edges alone. That "
    "shows rewiring, but misses most differences in level. Give the measurements as `table` "
    "(--table)."
)
_REBUILT = (
    "So that the odd patients do not set every correlation, the networks were rebuilt (by LIONESS) "
    "with their values shrunk to a usual size."
)


@dataclass(eq=False)
class Placed:
    """What one view shows of its patients, in the view's own order."""

    facts: dict[str, Any]
    points: dict[Aspect, np.ndarray] = field(default_factory=dict)
    plain: dict[Aspect, np.ndarray] = field(default_factory=dict)
    """As in `Part`, where that differs from the `points`."""
    unusual: list[str] = field(default_factory=list)
    """Odd patients, and one of each two duplicates. They take no part in the test."""
    technical: dict[str, np.ndarray] = field(default_factory=dict)
    """What subtypes should not merely follow, by name."""
    step: float = 0.0
    """As in `Space`, for the values."""
    spread: pd.Series | None = None
    """How far each patient's network is from the mean one."""


def place(view: View) -> Placed:
    """Coordinates from a view's values and, for networks, from its edges too."""
    placed = Placed(facts_of(view))
    if (table := table_behind(view)) is None:
        note(_NO_TABLE)
    else:
        _add_values(placed, view, table)
    if is_networks(view.data):
        _add_edges(placed, view)
    return placed


def table_behind(view: View) -> xr.DataArray | None:
    """A view's measurements, in the order of its patients, unless it has none."""
    if not is_networks(view.data):
        if view.table is not None:
            raise InputError("`table` (--table) is for networks, but this view is a table itself.")
        return view.data
    if (table := _held(view.data) if view.table is None else as_samples(view.table)) is None:
        return None
    table = table[table.attrs.get("reference_size", 0) :]
    if len(absent := view.samples.difference(table.indexes[SAMPLE])):
        if view.table is None:  # the networks' patients were renamed
            return None
        sides = {"the networks": view.samples, "`table`": table.indexes[SAMPLE]}
        raise InputError(f"`table` lacks {some(absent)}: {explain_mismatch(sides)}")
    return table.sel({SAMPLE: view.samples})


def _held(nets: Any) -> xr.DataArray | None:
    """The measurements that networks hold, but for those of nodes that `select` left out."""
    weights, nodes = weights_of(nets).data, nets.indexes.get(FEATURE)
    table, definition = measurements_of(weights), definition_of(weights)
    if table is None or definition is None or definition.sets is not None or nodes is None:
        return table
    kept = table.indexes[FEATURE].isin(nodes)
    return table[:, kept] if kept.sum() == len(nodes) < len(kept) else table


def prepared(view: View, table: xr.DataArray) -> tuple[xr.DataArray, str, np.ndarray]:
    """A view's table on an additive scale, the scale that it was on, and its odd patients."""
    if not (values := finite_values(table)).size:
        raise InputError(f"The view is empty: {len(values):,} × {values.shape[1]:,}.")
    scale = learn_scale(values, view.scale)
    values = scale.apply(values)
    odd = np.zeros(len(values), bool) if scale.kind == "binary" else tame_odd(values)
    table = table.copy(deep=False, data=values)
    return table if view.batch is None else learn(table, batch=view.batch)[1], scale.kind, odd


def _add_values(placed: Placed, view: View, raw: xr.DataArray) -> None:
    raw = raw if raw.chunks is None else raw.copy(data=gathered(raw))
    table, kind, odd = prepared(view, raw)
    values, ids, is_table = table.values, table.indexes[SAMPLE], not is_networks(view.data)
    placed.facts["scale"] = kind
    if view.scale is None:
        note(f"The values look like {SCALES[kind]}. If they are not, set `scale` (--scale).")
    if odd.any():
        placed.unusual += list(ids[odd])
        found = f"Found {counted(int(odd.sum()), 'odd patient')}, far from all others"
        fate = "They get a subtype, but shape none. Check their scale and quality."
        note(Doubt(f"{found}: {some(ids[odd])}. {fate}"))
    if (gaps := np.isnan(values)).any():
        placed.technical["share of missing values"] = gaps.mean(axis=1)
        patients, features = ids[gaps.any(axis=1)], table.indexes[FEATURE][gaps.any(axis=0)]
        note(
            f"Missing values ({gaps.mean():.1%}) count as their feature's mean, for "
            f"{counted(len(patients), 'patient')} ({some(patients, 3)}) in "
            f"{counted(len(features), 'feature')} ({some(features, 3)})."
        )
    if kind == "counts":
        placed.technical["depth"] = np.log1p(np.nansum(raw.values, axis=1))
    if is_table and view.distance:
        own = table if view.distance in ("euclidean", "correlation") else raw
        placed.points["values"] = _from_distances(placed, replace(view, data=own))
        return
    weights = weighting(view.feature_weights, table, table) if is_table else None
    projection = learn_projection(
        values[~odd] if odd.any() else values,
        levelled=kind not in ("binary", "proportions") and view.standardize is not False,
        clipped=kind != "binary",
        standardize=view.standardize,
        weights=None if weights is None else np.asarray(weights.along[0]),
    )
    placed.points["values"] = points = projection.apply(values)
    if (levels := projection.levels(values)).size:
        placed.technical["overall level"] = levels[:, 0]
    plain = replace(projection, limits=np.full(1, np.inf), longest=np.inf).apply(values)
    placed.points["levels"] = np.c_[points, levels]
    placed.plain = {"values": plain, "levels": np.c_[plain, levels]}
    if kind == "binary":
        placed.step = np.linalg.norm(projection.factors[:, None] * projection.axes, axis=0).mean()
    elif len(pairs := twins(values, points)):
        placed.unusual += list(ids[pairs[:, 1]])
        found = f"Found {counted(len(pairs), 'pair')} of likely duplicates"
        named = some([f"{first} = {second}" for first, second in ids.to_numpy()[pairs]])
        note(Doubt(f"{found}, with nearly equal values: {named}."))


def _add_edges(placed: Placed, view: View) -> None:
    nets = view.data
    # One odd patient sets every correlation of the cohort, and so everyone's weights.
    if placed.unusual and isinstance(nets, xr.Dataset) and (source := source_of(nets)):
        values = np.array(source.values(view.samples))
        if tame_odd(values).any() and view.feature_weights is None:
            note(_REBUILT)
            nets = source.networks(values, view.samples)
    if view.distance:
        placed.points["edges"] = _from_distances(placed, replace(view, data=nets))
        return
    gram = centred_gram(
        nets, standardize=bool(view.standardize), weights=view.feature_weights, tolerance=_TOLERANCE
    )
    placed.facts["devices"] = gram.devices
    placed.spread = gram.spread if nets is view.data else None
    if gram.products.diagonal().any():
        placed.points["edges"] = points = from_products(gram.products, noisy=True)
        placed.plain["edges"] = points * np.sqrt(gram.products.diagonal().clip(0))[:, None]
    elif not placed.points:
        raise InputError("No edge varies, so the view cannot tell samples apart. Leave it out.")


def _from_distances(placed: Placed, view: View) -> np.ndarray:
    apart = distances_of(view)
    placed.facts |= facts_of(view, apart)
    return from_products(-0.5 * apart.values**2)
