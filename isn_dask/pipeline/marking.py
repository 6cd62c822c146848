"""What marks each subtype in each view: features, edges and gene sets.

None of it has p-values, since subtypes differ by construction in the data that they came from.
"""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.analysis.gene_sets import set_scores
from isn_dask.analysis.markers import marker_edges
from isn_dask.analysis.sources import source_of
from isn_dask.blocks.execute import one_blas_thread
from isn_dask.clustering.labels import SUBTYPE, indicators
from isn_dask.errors import InputError
from isn_dask.estimation.selection import check_fits, is_dense, select, to_frame
from isn_dask.estimation.sets import SET, as_sets
from isn_dask.notes import note, some
from isn_dask.pipeline.describing import by_view
from isn_dask.pipeline.journal import Journal
from isn_dask.pipeline.placing import prepared, table_behind
from isn_dask.pipeline.views import View
from isn_dask.preparation.bands import map_bands, row_statistics
from isn_dask.schema import EDGE, FEATURE, SAMPLE, SOURCE, TARGET, WEIGHT

_MOST_NODES = 1_000  # of dense networks, whose edges grow with the square of it
_MOST_CHOOSING = 1_000  # patients who choose those nodes
_LEAST_MEMBERS = 3


def checked_sets(gene_sets: Any, views: Mapping[str, View]) -> pd.DataFrame:
    """The sets as a table, unless no view has enough members of any."""
    sets = as_sets(gene_sets)
    ids = [view.data.indexes.get(FEATURE, pd.Index([])) for view in views.values()]
    known = (sets[SET][sets[FEATURE].isin(own.astype(str))].value_counts() for own in ids)
    if not any((sizes >= _LEAST_MEMBERS).any() for sizes in known):
        raise InputError(
            f"No gene set has {_LEAST_MEMBERS} members in any view. The sets hold "
            f"{some(sets[FEATURE].unique(), 3) or 'nothing'}; the features are {some(ids[0], 3)}."
        )
    return sets


def describe(
    views: Mapping[str, View], labels: pd.Series, top: int, sets: Any, journal: Journal
) -> dict[str, pd.DataFrame]:
    """The fields of `Subtypes` about markers, with the views in the order given."""
    tables: dict[str, dict[str, pd.DataFrame]] = defaultdict(dict)
    for name, view in views.items():
        if (known := labels[view.samples]).nunique() > 1 and (top or sets is not None):
            with journal.step(name):
                for field, table in _of_view(view, known, top, sets).items():
                    tables[field][name] = table
    values = tables["marker_values"]
    return {
        **{field: by_view(tables[field]) for field in ("markers", "marker_features", "pathways")},
        "marker_values": pd.concat(values, axis=1) if values else pd.DataFrame(),
    }


def _of_view(view: View, labels: pd.Series, top: int, sets: Any) -> dict[str, pd.DataFrame]:
    table, found, values = _prepared(view), {}, []
    if top and table is not None:
        effects = _effects(table, labels, FEATURE)
        ends = (effects[sign * effects["effect"] > 0] for sign in (1, -1))
        best = pd.concat(end.groupby(SUBTYPE).head(top) for end in ends)
        found["marker_features"] = best.sort_values(SUBTYPE, kind="stable")
        values.append(table[best[FEATURE].unique()])
    if top and isinstance(nets := view.data, xr.Dataset):
        data = None
        with suppress(InputError):  # a table that cannot rebuild the networks tells no cause
            if view.table is not None and not source_of(nets) and source_of(nets, view.table):
                data = view.table
        nets = nets if table is None else _narrowed(nets, table, labels)
        found["markers"] = edges = marker_edges(nets, labels, top=top, data=data)
        if len(edges):
            weights = to_frame(select(nets, edges=edges[[SOURCE, TARGET]].drop_duplicates()))
            weights[EDGE] = weights[SOURCE].astype(str) + " – " + weights[TARGET].astype(str)
            values.append(weights.astype({SAMPLE: str}).pivot(index=SAMPLE, columns=EDGE)[WEIGHT])
    if sets is not None and (scores := _set_scores(view.data, table, sets)):
        each = (_effects(own, labels, SET).assign(of=kind) for kind, own in scores.items())
        found["pathways"] = pd.concat(each).sort_values(SUBTYPE, kind="stable")
    return found | ({"marker_values": pd.concat(values, axis=1)} if values else {})


def _prepared(view: View) -> pd.DataFrame | None:
    """The measurements on the default method's scale, if there are any."""
    if (table := table_behind(view)) is None:
        return None
    try:
        if table.chunks:  # which a published method only streams
            check_fits("Holding the table", 24 * table.size)
        own = replace(view, scale="logs") if "degree" in table.coords else view
        return pd.DataFrame(prepared(own, table)[0].to_pandas())
    except InputError as error:
        note(f"Looked for no marker features. {error}")
        return None


def _effects(table: pd.DataFrame, labels: pd.Series, noun: str) -> pd.DataFrame:
    """Each subtype against the rest, as in `marker_edges`, with the largest effects first.

    An effect is `weak` if about one as large would turn up among random groups of these sizes.
    """
    codes, names = pd.factorize(labels, sort=True)
    level, own = _sums(table, indicators(codes).T)
    everyone = own.sum(axis=1, keepdims=True)
    count, total, squares = np.stack([own, everyone - own, everyone + 0 * own], axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        means = total / count
        variances = (squares - total * means).clip(0) / (count - 1).clip(1)
        difference = means[0] - means[1]
        # The floor keeps the effect of a perfect 0/1 marker finite.
        effect = difference / np.sqrt(np.maximum(variances[:2].mean(axis=0), variances[2] / 100))
        chance = 2 * np.log(2 * effect.size) * variances[2] * (1 / count[:2]).sum(axis=0)
    columns = {"mean": level + means[0], "mean_others": level + means[1], "effect": effect}
    columns |= {"weak": difference**2 < chance}
    rows, places = np.nonzero(np.isfinite(effect))
    found = {SUBTYPE: names[rows], noun: table.columns[places]}
    effects = pd.DataFrame(found | {key: cells[rows, places] for key, cells in columns.items()})
    return effects.sort_values("effect", key=abs, ascending=False, kind="stable")


def _standardized(table: pd.DataFrame) -> np.ndarray:
    """Z-scores, which are 0 for gaps and constants."""
    level, ((count,), (total,), (squares,)) = _sums(table, np.ones((1, len(table))))
    mean = total / count.clip(1)
    spread = np.sqrt((squares - total * mean).clip(1e-300) / count.clip(1))
    return map_bands(lambda band, *_: np.nan_to_num((band - level - mean) / spread), table.values)


def _sums(table: pd.DataFrame, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's first value, and each group's count, sum and sum of squares about that."""

    def of(band: np.ndarray) -> np.ndarray:
        seen = ~np.isnan(band)
        first = band[np.arange(len(band)), seen.argmax(axis=1)]
        band = np.where(seen, band - first[:, None], 0)  # so a constant is exactly 0
        return np.vstack([first, *(members @ part.T for part in (seen, band, band * band))])

    with one_blas_thread():
        found = row_statistics(of, 1 + 3 * len(members), table.values.T)
    return found[0], found[1:].reshape(3, len(members), -1)


def _narrowed(nets: xr.Dataset, table: pd.DataFrame, labels: pd.Series) -> xr.Dataset:
    """Large dense networks among the nodes whose edges differ most between the subtypes.

    A weight is about a product of z-scores, so a node's sum of squared differences over all its
    edges is a quadratic form in its z-scores, and needs no edge.
    """
    nodes = nets.get_index(FEATURE)
    if len(nodes) <= _MOST_NODES or not is_dense(nets) or not nodes.isin(table.columns).all():
        return nets
    labels = labels.sort_index().sort_values(kind="stable")[:: -(-len(labels) // _MOST_CHOOSING)]
    z = _standardized(table.loc[labels.index, nodes]).astype(np.float32)
    members = indicators(pd.factorize(labels)[0])
    contrasts = (members - members.mean(axis=0)) / np.sqrt(members.sum(axis=0))
    form = (contrasts @ contrasts.T * (1 - np.eye(len(z)))).astype(np.float32) * (z @ z.T)
    best = np.argsort(-(form @ z * z).sum(axis=0), kind="stable")[:_MOST_NODES]
    note(
        f"Marker edges are those among the {_MOST_NODES:,} of {len(nodes):,} features whose edges "
        "differ most between the subtypes in all. `marker_edges` searches every edge."
    )
    return select(nets, features=nodes[best])


def _set_scores(data: Any, table: pd.DataFrame | None, sets: Any) -> dict[str, pd.DataFrame]:
    """Each patient's mean z-score of a set's members, and mean weight of the edges among them."""
    given = {"edges": data} if isinstance(data, xr.Dataset) else {}
    if table is not None:
        if not (members := table.columns.isin(sets[FEATURE])).any() and not given:
            note("No feature is in the gene sets, so this view has no pathways.")
            return {}
        z = _standardized(table)  # a patient's overall level would lift every set alike
        z = z[:, members] - map_bands(lambda band, *_: np.median(band, axis=1, keepdims=True), z, 1)
        given = {"levels": pd.DataFrame(z, table.index, table.columns[members])} | given
    scores = {}
    for kind, own in given.items():
        try:
            found = set_scores(own, sets, min_size=_LEAST_MEMBERS)
            scores[kind] = pd.DataFrame(found.to_pandas())
        except InputError as error:
            note(f"Scored no gene set on the {kind}. {error}")
    return scores
