"""Subtypes by a fusion or a clustering as it was published, on patient × patient matrices."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import pandas as pd

import isn_dask.clustering
from isn_dask.clustering.labels import SUBTYPE
from isn_dask.clustering.spectrum import CANDIDATES
from isn_dask.errors import InputError
from isn_dask.fusion.options import neighbor_count
from isn_dask.notes import note
from isn_dask.pipeline import describing, steps
from isn_dask.pipeline.journal import Journal, withheld
from isn_dask.pipeline.methods import CLUSTERINGS, Method, choose
from isn_dask.pipeline.views import distances_of, facts_of
from isn_dask.schema import SAMPLE

SWEEP_UP_TO = 1_000  # patients; the sweep repeats fusion nine times
_MOST_CLUSTERS = 15  # in the spectral diagnostics, whose cost grows fast; MCL can find hundreds


def plan(
    views: steps.Views,
    samples: pd.Index,
    name: str,
    journal: Journal,
    stability: bool | None,
    *,
    fusion: str | None,
    clustering: str,
    clustering_options: Mapping[str, Any] | None,
    n_clusters: int | None,
    seed: int,
    **settings: Any,
) -> partial[dict[str, Any]]:
    """Check the fusion `name` with its `settings`, and the clustering. Return `_find` for them."""
    fusing = steps.plan_fusion(views, name, journal, **settings)
    method = choose(CLUSTERINGS, clustering, "clustering")
    offered = {"n_clusters": n_clusters, "neighbors": fusing.neighbors, "seed": seed}
    if method.is_model:  # which has a kernel and iterations of its own
        offered |= {key: settings[key] for key in ("sigma", "iterations")}
    # `partial` alone borrows a fusion, but not its authors' choice of the cluster count.
    if fusion and clustering == "spectral":
        offered |= fusing.method.spectral
    cluster = steps.bind(method, clustering_options, views, samples, **offered)
    no_sweep = _reason_against_sweep(views, len(samples), fusing, method, stability)
    if clustering != "sccan":  # whose network covers only a sample
        more = 0 if no_sweep else 2 * len(views)
        steps.plan_memory(views, len(samples), fusing, method, more=more)
    return partial(_find, fusing, clustering, cluster, no_sweep)


def _find(
    fusing: steps.Fusing,
    clustering: str,
    cluster: partial[Any],
    no_sweep: str | None,
    views: steps.Views,
    beside: steps.Views,
    samples: pd.Index,
    journal: Journal,
) -> dict[str, Any]:
    """The fields of `Subtypes` that depend on the method."""
    method, details = CLUSTERINGS[clustering], None
    if method.takes == "views":
        details = steps.run(cluster, journal, steps.data_of(views))
    if (fused := getattr(details, "network_", None)) is not None:
        # A model's own network covers a sample, since all pairs may not fit. Compare only that.
        views, beside = (steps.restricted(own, fused.indexes[SAMPLE]) for own in (views, beside))
    distances = steps.compare(views, fusing, journal)
    affinities = steps.link(views, distances, fusing, journal)
    if fused is None:
        fused = steps.fuse(views, affinities, fusing, journal)
    if details is None:
        details = steps.run(cluster, journal, fused if method.takes == "network" else affinities)
    labels, settings = _labels(details), steps.settings_of(method, cluster, details)
    labels = labels.reindex(samples).rename(SUBTYPE)

    no_sweep = no_sweep or ("there is only one subtype" if labels.nunique() == 1 else None)
    own, rows, k = {}, {}, min(labels.nunique(), _MOST_CLUSTERS)
    for key, view in (views | beside).items():
        with journal.step(key):
            apart = distances[key] if key in views else distances_of(view)
            alike = affinities[key] if key in views else fusing.kernel(view)(apart)
        with withheld():
            own[key] = isn_dask.clustering.spectral(alike, n_clusters=min(k, len(alike)))
        rows[key] = facts_of(view, apart, alike) | {"fused": key in views}
    with journal.step():
        _note_what_the_network_serves(details, labels, method)
        tried = [*settings.get("candidates", CANDIDATES), *range(2, k + 1)]
        return {
            "labels": labels,
            "partitions": labels.to_frame(labels.nunique()).rename_axis(columns="k"),
            "fused": fused,
            **describing.views_alone(rows, own, labels),
            "cluster_counts": isn_dask.clustering.cluster_counts(fused, candidates=tried),
            "silhouettes": isn_dask.clustering.silhouette(fused, labels[fused.indexes[SAMPLE]]),
            "coordinates": isn_dask.clustering.mds(fused),
            "stability": None if no_sweep else _sweep(distances, fusing, cluster, labels),
            "details": None if isinstance(details, pd.Series) else details,
            "parameters": {
                "fusion": fusing.settings(fused, len(views)),
                "clustering": {**settings, **labels.attrs, "method": clustering},
                "stability": no_sweep or "swept",
            },
        }


def _labels(details: Any) -> pd.Series:
    if isinstance(details, pd.Series):
        return details
    return details.labels_ if hasattr(details, "labels_") else details.labels


def _note_what_the_network_serves(details: Any, labels: pd.Series, method: Method) -> None:
    if hasattr(details, "network_"):
        if (shown := len(details.network_)) < len(labels):
            note(f"The network, figures and silhouettes cover the {shown:,} sampled cells only.")
    elif method.takes != "network":
        note(
            f"The subtypes come from {method.title} of the views themselves. The fused network "
            "only serves the figures and the silhouettes."
        )


def _reason_against_sweep(
    views: steps.Views, n_samples: int, fusing: steps.Fusing, method: Method, asked: bool | None
) -> str | None:
    if asked is False:
        return "it was turned off"
    kernels = {view.kernel or fusing.method.kernel for view in views.values()}
    if method.takes != "network" or fusing.method.takes != "affinities":
        reason = "these methods do not depend on neighbours and sigma"
    elif kernels != {"scaled"} or any(view.sigma for view in views.values()):
        reason = "it needs the scaled kernel, with one sigma for all views"
    elif "partial" in fusing.method.uses:
        reason = "it does not cover partial views"
    elif not asked and (n_samples > SWEEP_UP_TO or not method.quick):
        return "it takes nine times the fusion and clustering; ask for it with --stability"
    else:
        return None
    if asked:
        raise InputError(f"The stability sweep cannot be run, since {reason}.")
    return reason


def _sweep(
    distances: steps.Matrices, fusing: steps.Fusing, cluster: Callable[..., Any], labels: pd.Series
) -> Any:
    n = len(labels)
    usual = neighbor_count(fusing.neighbors, n)
    with withheld():
        return isn_dask.clustering.stability(
            distances,
            labels,
            neighbors={min(max(2, usual * halves // 2), n - 1) for halves in (1, 2, 3)},
            sigma=[round(factor * (fusing.sigma or 0.5), 12) for factor in (0.6, 1, 1.6)],
            fuse=fusing.function,
            cluster=cluster,
        )
