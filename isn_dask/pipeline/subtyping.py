"""The main job: views of a cohort in, subtypes and the evidence about them out."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd
import xarray as xr

import isn_dask.clustering
from isn_dask.analysis.markers import marker_edges
from isn_dask.analysis.samples import extreme_samples
from isn_dask.analysis.survival import durations, logrank
from isn_dask.clustering.labels import SUBTYPE, cluster_count
from isn_dask.clustering.spectrum import CANDIDATES
from isn_dask.errors import InputError
from isn_dask.fusion.options import neighbor_count
from isn_dask.io.ids import explain_mismatch
from isn_dask.notes import counted, note, some
from isn_dask.options import whole_number
from isn_dask.patients.joining import LEAST_SAMPLES
from isn_dask.pipeline.journal import Journal, withheld
from isn_dask.pipeline.methods import CLUSTERINGS, Method, choose
from isn_dask.pipeline.similarity import Similarity, describe
from isn_dask.pipeline.subtypes import Subtypes
from isn_dask.pipeline.views import View, as_views
from isn_dask.schema import NOTES, SAMPLE, is_networks, text_ids

SWEEP_UP_TO = 1_000  # patients; the sweep repeats fusion nine times
SMALL_SUBTYPE = 5
MOST_CLUSTERS = 15  # in the spectral diagnostics, whose cost grows fast; MCL can find hundreds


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
    similarity = Similarity(
        views,
        fusion=fusion,
        partial=partial,
        neighbors=neighbors,
        sigma=sigma,
        iterations=iterations,
        regulation=regulation,
        options=fusion_options,
    )
    journal, samples = similarity.journal, similarity.samples
    for name, count in (("markers", markers), ("permutations", permutations), ("seed", seed)):
        whole_number(name, count, least=0)
    if n_clusters is not None:
        cluster_count(n_clusters, len(samples))
    method = choose(CLUSTERINGS, clustering, "clustering")
    # `partial` alone borrows NEMO's fusion, but not its taste for many clusters.
    presets = similarity.method.spectral if clustering == "spectral" and fusion else {}
    if method.is_model:
        presets = {"sigma": sigma, "iterations": iterations}
    cluster = similarity.bind(
        method, clustering_options, n_clusters=n_clusters, seed=seed, **presets
    )
    no_sweep = _reason_against_sweep(similarity, method, stability)
    beside = _comparisons(compare, similarity)
    followed = None if survival is None else _followed(survival, samples, journal)

    details = similarity.run(method, cluster)
    if method.is_model:
        labels, settings = details.labels_, details.get_params()
    else:
        labels = details if isinstance(details, pd.Series) else details.labels
        settings = cluster.keywords
    labels = labels.reindex(samples).rename(SUBTYPE)
    if hasattr(details, "network_"):
        beside = _narrow_to(details.network_, similarity, beside)
    no_sweep = no_sweep or ("there is only one subtype" if labels.nunique() == 1 else None)
    fused = similarity.network
    view_labels, view_table = _each_view(similarity, beside, labels)
    with journal.step():
        _remark(labels, method, details)
        counts = isn_dask.clustering.cluster_counts(fused, candidates=_candidates(settings, labels))
        silhouettes = isn_dask.clustering.silhouette(fused, labels[fused.indexes[SAMPLE]])
        coordinates = isn_dask.clustering.mds(fused)
        test = None
        if followed is not None:
            times = (followed["time"], followed["event"])
            test = logrank(labels[followed.index], *times, permutations=permutations, seed=seed)
    nets = {name: view.data for name, view in similarity.views.items() if is_networks(view.data)}
    return Subtypes(
        labels=labels,
        fused=fused,
        views=view_table,
        view_labels=view_labels,
        cluster_counts=counts,
        silhouettes=silhouettes,
        coordinates=coordinates,
        stability=None if no_sweep else _sweep(similarity, cluster, labels),
        survival=followed,
        logrank=test,
        markers=_markers(nets, labels, markers, journal),
        extreme=_extreme(nets, labels, journal),
        details=None if isinstance(details, pd.Series) else details,
        parameters={
            "fusion": similarity.settings(),
            "clustering": {**settings, **labels.attrs, "method": clustering},
            "n_clusters": n_clusters,
            "stability": no_sweep or "swept",
            "markers": markers,
            "permutations": permutations,
            "seed": seed,
        },
        notes=journal.notes,
    )


def _comparisons(compare: Mapping[str, Any] | None, similarity: Similarity) -> dict[str, View]:
    views = as_views(compare, similarity.journal) if compare is not None and len(compare) else {}
    for name, view in views.items():
        if name in similarity.views:
            raise InputError(f"{name!r} names both a view and a comparison. Rename one.")
        if view.samples.isin(similarity.samples).sum() < LEAST_SAMPLES:
            sides = {name: view.samples, "the cohort": similarity.samples}
            raise InputError(f"{name} has too few of the patients: {explain_mismatch(sides)}")
    return {name: view.restricted(similarity.samples) for name, view in views.items()}


def _narrow_to(
    network: xr.DataArray, similarity: Similarity, beside: Mapping[str, View]
) -> dict[str, View]:
    """Show a model's own `network`, and compare only its samples: all pairs may not fit."""
    ids, similarity.network = network.indexes[SAMPLE], network
    similarity.views = {name: view.restricted(ids) for name, view in similarity.views.items()}
    return {name: view.restricted(ids) for name, view in beside.items()}


def _followed(survival: Any, samples: pd.Index, journal: Journal) -> pd.DataFrame:
    """The checked `time` and `event` of the patients who have both."""
    if not isinstance(survival, pd.DataFrame) or not {"time", "event"} <= set(survival.columns):
        raise InputError(
            "`survival` must be a DataFrame indexed by patient, with the columns `time` and "
            "`event`, as `read_clinical` returns."
        )
    journal.keep(survival.attrs.get(NOTES, ()))
    survival = survival.assign(time=durations(survival["time"]))
    known = survival[["time", "event"]].set_axis(text_ids(survival.index, SAMPLE)).dropna()
    has = samples.isin(known.index)
    if has.sum() < LEAST_SAMPLES:
        sides = {"the survival table": known.index, "the cohort": samples}
        raise InputError(
            f"Survival is known for {has.sum()} of the {len(samples):,} patients: "
            f"{explain_mismatch(sides)}"
        )
    known = known.loc[samples[has]]
    with journal.step():
        # A wrong coding should stop the job now, not after the fusion.
        logrank(pd.Series(1, known.index), known["time"], known["event"], permutations=0)
        if not has.all():
            lacking = samples[~has]
            note(
                f"The survival analysis leaves out {counted(len(lacking), 'patient')} with no time "
                f"or no event status: {some(lacking)}."
            )
    return known.astype(float)


def _each_view(
    similarity: Similarity, beside: Mapping[str, View], labels: pd.Series
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each view's own spectral clusters, and a row about it."""
    own, rows, k = {}, {}, min(labels.nunique(), MOST_CLUSTERS)
    for name, view in (similarity.views | dict(beside)).items():
        if fused := name in similarity.views:
            apart, alike = similarity.distances[name], similarity.affinities[name]
        else:
            apart, alike = similarity.affinity_of(name, view)
        with withheld():
            own[name] = isn_dask.clustering.spectral(alike, n_clusters=min(k, len(alike)))
        pair = labels[own[name].index], own[name]
        scores = {"nmi": isn_dask.clustering.nmi(*pair), "ari": isn_dask.clustering.ari(*pair)}
        rows[name] = {**describe(view, apart, alike), "fused": fused, **scores}
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="view"), dtype=object)
    return pd.DataFrame(own, labels.index, dtype="Int64"), table


def _markers(
    nets: Mapping[str, Any], labels: pd.Series, top: int, journal: Journal
) -> pd.DataFrame:
    tables = {}
    for name, own in nets.items():
        known = labels[own.indexes[SAMPLE]]
        if top and isinstance(own, xr.Dataset) and known.nunique() > 1:
            with journal.step(name):
                tables[name] = marker_edges(own, known, top=top)
    return _by_view(tables)


def _extreme(nets: Mapping[str, Any], labels: pd.Series, journal: Journal) -> pd.DataFrame:
    tables = {}
    for name, own in nets.items():
        with journal.step(name):
            table = extreme_samples(own)
            table = table.loc[table["extreme"], ["ratio", "score"]]
            if len(table):
                note(
                    f"Found {counted(len(table), 'patient')} with a network far from everyone's: "
                    f"{some(table.index)}. They were kept."
                )
                tables[name] = pd.concat([labels[table.index], table], axis=1).reset_index()
    return _by_view(tables)


def _by_view(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    if not tables:
        return pd.DataFrame()
    return pd.concat(tables, names=["view"]).reset_index("view").reset_index(drop=True)


def _remark(labels: pd.Series, method: Method, details: Any) -> None:
    if hasattr(details, "network_"):
        if (shown := len(details.network_)) < len(labels):
            note(f"The network, figures and silhouettes cover the {shown:,} sampled cells only.")
    elif method.takes != "network":
        note(
            f"The subtypes come from {method.title} of the views themselves. The fused network "
            "only serves the figures and the silhouettes."
        )
    sizes = labels.value_counts()
    if len(small := sizes.index[sizes < SMALL_SUBTYPE].sort_values()):
        note(
            f"Found {counted(len(small), 'subtype')} of fewer than {SMALL_SUBTYPE} patients "
            f"({some(small)}), who may just be outliers."
        )


def _candidates(settings: Mapping[str, Any], labels: pd.Series) -> list[int]:
    """The numbers of clusters that were candidates, and the one that came out if it is near."""
    tried = list(settings.get("candidates", CANDIDATES))
    return [*tried, *range(2, min(labels.nunique(), MOST_CLUSTERS) + 1)]


def _reason_against_sweep(similarity: Similarity, method: Method, asked: bool | None) -> str | None:
    if asked is False:
        return "it was turned off"
    kernels = {view.kernel or similarity.method.kernel for view in similarity.views.values()}
    if method.takes != "network" or similarity.method.takes != "affinities":
        reason = "these methods do not depend on neighbours and sigma"
    elif kernels != {"scaled"} or any(view.sigma for view in similarity.views.values()):
        reason = "it needs the scaled kernel, with one sigma for all views"
    elif similarity.partial:
        reason = "it does not cover partial views"
    elif not asked and (len(similarity.samples) > SWEEP_UP_TO or not method.quick):
        return "it takes nine times the fusion and clustering; ask for it with --stability"
    else:
        return None
    if asked:
        raise InputError(f"The stability sweep cannot be run, since {reason}.")
    return reason


def _sweep(similarity: Similarity, cluster: Callable[..., Any], labels: pd.Series) -> Any:
    n = len(labels)
    usual = neighbor_count(similarity.neighbors, n)
    with withheld():
        return isn_dask.clustering.stability(
            similarity.distances,
            labels,
            neighbors={min(max(2, usual * halves // 2), n - 1) for halves in (1, 2, 3)},
            sigma=[round(factor * (similarity.sigma or 0.5), 12) for factor in (0.6, 1, 1.6)],
            fuse=similarity.fuse,
            cluster=cluster,
        )
