"""The default way to subtypes, which holds neighbour graphs and no patient × patient matrix."""

from dataclasses import replace
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from isn_dask.clustering.labels import SUBTYPE, numbered
from isn_dask.clustering.quality import nmi, point_silhouettes, rank_share
from isn_dask.neighborhoods.graphs import MOST_CLUSTERS, Space, Spectrum, neighbor_number
from isn_dask.neighborhoods.resampling import Resampling, resample
from isn_dask.neighborhoods.search import (
    LEVEL,
    Part,
    cut,
    joined,
    spectrum_of,
    subtype_count,
    weigh,
)
from isn_dask.notes import note
from isn_dask.patients.squares import check_memory
from isn_dask.patients.tables import principal_scores
from isn_dask.pipeline import describing
from isn_dask.pipeline.journal import Journal, concerning, withheld
from isn_dask.pipeline.placing import Placed, place
from isn_dask.pipeline.steps import Views, run, table_bytes
from isn_dask.pipeline.views import View
from isn_dask.report.findings import Doubt
from isn_dask.schema import FEATURE, is_networks, square

HELD_UP_TO = 5_000  # patients, for whom the fused network is also given as a matrix in memory
_TABLE_COPIES = 3
_GRAPH_BYTES = 15_000  # for each patient: links, and the basis that finds the spectrum
_FOLLOWS = 0.5  # the share of a technical measure's variance that lies between the subtypes


def find(
    views: Views,
    beside: Views,
    samples: pd.Index,
    journal: Journal,
    *,
    n_clusters: int | None,
    neighbors: int | None,
    stability: bool | None,
    seed: int,
) -> dict[str, Any]:
    """The fields of `Subtypes` that depend on the method."""
    # Prepare and compare.
    every = views | beside
    _plan_memory(every, len(samples))
    placed = {name: run(place, journal, view, subject=name) for name, view in views.items()}
    for name, view in beside.items():
        with concerning(name), withheld():
            placed[name] = place(view)
    ids = _canonical_order(samples, views, placed)
    parts = {name: _parts(name, every[name], own, ids, neighbors) for name, own in placed.items()}

    # Test, link, fuse and cluster.
    usual = ~ids.isin([patient for name in views for patient in placed[name].unusual])
    rng = np.random.default_rng(seed)
    used, pvalue = weigh([p for name in views for p in parts[name]], usual, rng)
    spectrum = spectrum_of(used, max(n_clusters or 0, MOST_CLUSTERS))
    tried = range(2, len(spectrum.gaps) + 2)
    cuts = {k: numbered(cut(used, spectrum, k)) for k in sorted({1, *tried, n_clusters or 1})}
    partitions = pd.DataFrame(cuts, ids).rename_axis(columns="k")
    k = n_clusters or (subtype_count(used, spectrum, usual, rng) if pvalue < LEVEL else 1)
    labels = partitions[k].rename(SUBTYPE)

    # Describe what only this method knows.
    held, skipped = None, "there is only one subtype" if k == 1 else "it was turned off"
    if stability is not False and labels.nunique() > 1:
        held = resample(used, spectrum.graph, labels, rng)
    own, rows = {}, {}
    for name in every:
        weighed = [part for part in used if part.view == name] or parts[name][:1]
        own[name], row = _view_alone(weighed, labels, fused=name in views)
        rows[name] = placed[name].facts | row
    for name, view in views.items():
        with journal.step(name):
            _note_what_they_follow(labels[view.samples], placed[name].technical, view.batch)
    if pvalue >= LEVEL:
        outcome = f"the {k} subtypes may be arbitrary cuts" if k > 1 else "all are in subtype 1"
        journal.tell([f"The patients look like a single cloud (p = {pvalue:.2g}), so {outcome}."])
    return {
        "labels": labels[samples],
        "pvalue": pvalue,
        "partitions": partitions.loc[samples],
        **_geometry(joined(used), spectrum.graph, labels, samples),
        **describing.views_alone(rows, own, labels[samples]),
        "cluster_counts": _evidence(spectrum, held),
        "stability": held and replace(held, patients=held.patients[samples]),
        "spreads": {name: placed[name].spread for name in views},
        "details": None,
        "parameters": {
            "fusion": {"method": "default", "neighbors": neighbors or neighbor_number(len(ids))},
            "clustering": {"method": "spectral", "n_clusters": labels.nunique()},
            "stability": "resampled" if held else skipped,
        },
    }


def _plan_memory(views: Views, n_samples: int) -> None:
    """Refuse a job that would not fit. Views are placed one at a time, and only networks need
    patient × patient matrices."""
    widest = max(view.data.sizes.get(FEATURE, 0) for view in views.values())
    has_networks = any(is_networks(view.data) for view in views.values())
    check_memory(
        n_samples,
        len(views),
        matrices=5 if has_networks else 1 if n_samples <= HELD_UP_TO else 0,
        held=table_bytes(views) + n_samples * (_TABLE_COPIES * 8 * widest + _GRAPH_BYTES),
    )


def _canonical_order(samples: pd.Index, views: Views, placed: dict[str, Placed]) -> pd.Index:
    """The patients in an order that their values decide, so that no id or input order matters."""
    keys = pd.Series(0.0, samples)
    for name, view in views.items():
        squares = (next(iter(placed[name].points.values())) ** 2).sum(axis=1)
        keys.iloc[samples.get_indexer(view.samples)] += squares / squares.mean()
    return keys.round(9).sort_index().sort_values(kind="stable").index


def _parts(
    name: str, view: View, placed: Placed, ids: pd.Index, neighbors: int | None
) -> list[Part]:
    rows = view.samples.get_indexer(ids)
    present, parts = rows >= 0, []
    for aspect, points in placed.points.items():
        step = 0 if aspect == "edges" else placed.step
        both = (points, placed.plain.get(aspect, points))
        space, plain = (
            Space(present, own[rows] * present[:, None], neighbors, step) for own in both
        )
        parts.append(Part(name, aspect, space, plain, view.weight or 1))
    return parts


def _view_alone(
    parts: list[Part], labels: pd.Series, *, fused: bool
) -> tuple[pd.Series, dict[str, Any]]:
    """A view's own clusters, and how much of the result it and its edges carried."""
    weight, present = sum(part.weight for part in parts), parts[0].space.present
    own = [replace(p.take(present), weight=p.weight if weight else 1) for p in parts]
    k = min(labels.nunique(), int(present.sum()))
    groups = pd.Series(numbered(cut(own, spectrum_of(own, k), k)), labels.index[present])
    row: dict[str, Any] = {"fused": fused}
    if fused:
        row |= {"weight": weight, "pvalue": min(1, len(parts) * min(p.pvalue for p in parts))}
        if edges := [part for part in own if part.aspect == "edges"]:
            row["edge_share"] = edges[0].weight / sum(part.weight for part in own)
    return groups, row


def _note_what_they_follow(labels: pd.Series, technical: dict[str, np.ndarray], batch: Any) -> None:
    if labels.nunique() == 1:
        return
    for name, values in technical.items():
        if (share := rank_share(values, labels.to_numpy())) > _FOLLOWS:
            what = f"the patients' {name} ({share:.0%} of its variation)"
            note(Doubt(f"The subtypes follow {what}, so they may be technical."))
    if batch is not None and (overlap := nmi(labels, batch.reindex(labels.index))) > _FOLLOWS / 2:
        what = f"the batches (NMI {overlap:.2f})"
        note(Doubt(f"The subtypes still follow {what}, and may be technical."))


def _evidence(spectrum: Spectrum, held: Resampling | None) -> pd.DataFrame:
    """A row for each number of clusters."""
    counts = pd.RangeIndex(2, len(spectrum.gaps) + 2, name="n_clusters")
    table = pd.DataFrame({"eigenvalue": 1 - spectrum.values[counts - 1]}, counts)
    table["eigengap"] = spectrum.gaps
    if held:
        chosen = held.table["eigengap_clusters"].value_counts(normalize=True)
        table["chosen"] = chosen.reindex(counts, fill_value=0)
    return table


def _geometry(
    points: np.ndarray, graph: csr_array, labels: pd.Series, samples: pd.Index
) -> dict[str, Any]:
    """The graph, the silhouettes and a plane, from the order of `labels` to that of `samples`."""
    places = labels.index.get_indexer(samples)
    graph = graph[places][:, places]
    if len(samples) <= HELD_UP_TO:
        fused = graph.toarray()
    else:
        bands = da.from_array(graph, (2**22 // len(samples) + 1, -1), asarray=False, name=False)
        fused = bands.map_blocks(csr_array.toarray, meta=np.empty((0, 0)))
    widths = point_silhouettes(points, labels.to_numpy() - 1)
    plane = np.pad(principal_scores(points)[:, :2], ((0, 0), (0, 1)))
    return {
        "graph": graph,
        "fused": square(fused, samples, method="default"),
        "silhouettes": pd.Series(widths[places], samples, name="silhouette"),
        "coordinates": pd.DataFrame(plane[places, :2], samples, ["mds1", "mds2"]),
    }
