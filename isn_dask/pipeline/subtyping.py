"""The main job: views of a cohort in, subtypes and the evidence about them out."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

import isn_dask.clustering
from isn_dask.clustering.labels import SUBTYPE, cluster_count
from isn_dask.errors import InputError
from isn_dask.fusion.options import neighbor_count
from isn_dask.io.ids import explain_mismatch
from isn_dask.notes import note
from isn_dask.options import whole_number
from isn_dask.patients.joining import LEAST_SAMPLES
from isn_dask.pipeline import describing, steps
from isn_dask.pipeline.journal import Journal, withheld
from isn_dask.pipeline.methods import CLUSTERINGS, Method, choose, fusion_name
from isn_dask.pipeline.subtypes import Subtypes
from isn_dask.pipeline.views import View, as_views, distances_of
from isn_dask.schema import SAMPLE

SWEEP_UP_TO = 1_000  # patients; the sweep repeats fusion nine times


def subtype(
    views: Any,
    *,
    n_clusters: int | None = None,
    fusion: str | None = None,
    clustering: str = "spectral",
    neighbors: int | None = None,
    sigma: float | None = None,
    iterations: int | None = None,
    partial: bool = False,
    survival: pd.DataFrame | None = None,
    compare: Mapping[str, Any] | None = None,
    regulation: Any = None,
    stability: bool | None = None,
    markers: int = 5,
    permutations: int = 9_999,
    seed: int = 0,
    fusion_options: Mapping[str, Any] | None = None,
    clustering_options: Mapping[str, Any] | None = None,
) -> Subtypes:
    """Find subtypes: compare the patients in each view, fuse the views, and cluster the result.

    Args:
        views: A dict by name of tables (patients × features), networks Datasets, or `View`s of
            either with their own settings. They are joined by patient id. A single view is
            clustered without fusion.
        n_clusters: The number of subtypes. By default the clustering method chooses it.
        fusion: "snf" (the default), "average", "anf", "wsnf", "skf", "nemo" or "csprv".
        clustering: "spectral", "neighbors", "mcl", "consensus", "snf-cc" or "pins"; or one of
            `isn.models`: "icluster", "rmkl-lpp" or "sccan".
        neighbors, sigma, iterations: As in `fusion.affinity` and `fusion.snf`.
        partial: Keep the patients who lack some views, and fuse by NEMO's rule.
        survival: `time` and `event` by patient, as from `read_clinical`. It is only used to test
            the subtypes once they are found.
        compare: More views, which are clustered alone and shown beside the result, but not fused.
        regulation: A table of regulators and their targets, for "wsnf" and "csprv".
        stability: Whether to repeat fusion and clustering over a grid of `neighbors` and `sigma`.
            By default that is done for up to 1,000 patients, with spectral clustering.
        markers: How many marker edges to find for each subtype in each view of networks.
        permutations: For the log-rank test's permutation p-value.
        fusion_options, clustering_options: Further arguments of the method's own function.
    """
    # Check everything, so that a mistake shows before the long steps.
    journal, name = Journal(), fusion_name(fusion, partial)
    views, samples = steps.join(views, name, journal)
    fusing = steps.plan_fusion(
        views,
        name,
        neighbors=neighbors,
        sigma=sigma,
        iterations=iterations,
        regulation=regulation,
        options=fusion_options,
        journal=journal,
    )
    for key, count in (("markers", markers), ("permutations", permutations), ("seed", seed)):
        whole_number(key, count, least=0)
    if n_clusters is not None:
        cluster_count(n_clusters, len(samples))
    method = choose(CLUSTERINGS, clustering, "clustering")
    # `partial` alone borrows a fusion, but not its authors' way to choose the number of clusters.
    offered = dict(fusing.method.spectral) if clustering == "spectral" and fusion else {}
    offered |= {"sigma": sigma, "iterations": iterations} if method.is_model else {}
    offered |= {"n_clusters": n_clusters, "neighbors": neighbors, "seed": seed}
    cluster = steps.bind(method, clustering_options, views, samples, **offered)
    no_sweep = _reason_against_sweep(views, len(samples), fusing, method, stability)
    beside = _comparisons(compare, views, samples, journal)
    followed = None if survival is None else describing.followed(survival, samples, journal)

    # Find the labels.
    views, details = steps.prepare(views, journal), None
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

    # Describe them.
    no_sweep = no_sweep or ("there is only one subtype" if labels.nunique() == 1 else None)
    own, rows = {}, {}
    for key, view in (views | beside).items():
        with journal.step(key):
            apart = distances[key] if key in views else distances_of(view)
            alike = affinities[key] if key in views else fusing.kernel(view)(apart)
        own[key], rows[key] = describing.view_alone(view, labels, apart, alike, fused=key in views)
    with journal.step():
        _note_what_the_network_serves(details, labels, method)
        describing.note_small_subtypes(labels)
        counts = describing.cluster_counts(fused, labels, settings)
        silhouettes = isn_dask.clustering.silhouette(fused, labels[fused.indexes[SAMPLE]])
        coordinates = isn_dask.clustering.mds(fused)
        test = describing.survival_test(labels, followed, permutations=permutations, seed=seed)
    return Subtypes(
        labels=labels,
        fused=fused,
        views=pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="view"), dtype=object),
        view_labels=pd.DataFrame(own, labels.index, dtype="Int64"),
        cluster_counts=counts,
        silhouettes=silhouettes,
        coordinates=coordinates,
        stability=None if no_sweep else _sweep(distances, fusing, cluster, labels),
        survival=followed,
        logrank=test,
        markers=describing.markers(views, labels, markers, journal),
        extreme=describing.extreme(views, labels, journal),
        details=None if isinstance(details, pd.Series) else details,
        parameters={
            "fusion": fusing.settings(fused, len(views)),
            "clustering": {**settings, **labels.attrs, "method": clustering},
            "n_clusters": n_clusters,
            "stability": no_sweep or "swept",
            "markers": markers,
            "permutations": permutations,
            "seed": seed,
        },
        notes=journal.notes,
    )


def _labels(details: Any) -> pd.Series:
    if isinstance(details, pd.Series):
        return details
    return details.labels_ if hasattr(details, "labels_") else details.labels


def _comparisons(
    compare: Mapping[str, Any] | None, fused: steps.Views, samples: pd.Index, journal: Journal
) -> dict[str, View]:
    views = as_views(compare, journal) if compare is not None and len(compare) else {}
    for name, view in views.items():
        if name in fused:
            raise InputError(f"{name!r} names both a view and a comparison. Rename one.")
        if view.samples.isin(samples).sum() < LEAST_SAMPLES:
            sides = {name: view.samples, "the cohort": samples}
            raise InputError(f"{name} has too few of the patients: {explain_mismatch(sides)}")
    return steps.restricted(views, samples)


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
