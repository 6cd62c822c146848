"""The main job: views of a cohort in, subtypes and the evidence about them out."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd

from isn_dask.clustering.labels import cluster_count
from isn_dask.errors import InputError
from isn_dask.fusion.options import neighbor_count
from isn_dask.io.ids import explain_mismatch
from isn_dask.notes import some
from isn_dask.options import whole_number
from isn_dask.patients.joining import LEAST_SAMPLES
from isn_dask.pipeline import (
    default_method,
    describing,
    marking,
    outcomes,
    published_methods,
    steps,
)
from isn_dask.pipeline.classifying import train
from isn_dask.pipeline.journal import Journal
from isn_dask.pipeline.methods import fusion_name, published_settings
from isn_dask.pipeline.subtypes import Subtypes
from isn_dask.pipeline.views import View, as_views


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
    clinical: pd.DataFrame | None = None,
    covariates: Sequence[str] | pd.DataFrame | None = None,
    gene_sets: Any = None,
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

    By default each view is brought to an additive scale, its patients are linked to their nearest
    neighbours, and the fused graph is cut where its eigengap is largest. A cohort that cannot be
    told from a single cloud gets one subtype.

    Args:
        views: A dict by name of tables (patients × features), networks Datasets, or `View`s of
            either with their own settings. They are joined by patient id.
        n_clusters: The number of subtypes. By default the data decide it.
        fusion: A method as it was published, on the tables as they are: "snf", "average", "anf",
            "wsnf", "skf", "nemo" or "csprv". Settings that only these have imply "snf".
        clustering: For a `fusion`: "spectral", "neighbors", "mcl", "consensus", "snf-cc" or "pins";
            or one of `isn.models`: "icluster", "rmkl-lpp" or "sccan".
        neighbors: How many each patient has. By default, the root of the number of patients, up to
            50; for a `fusion`, as in `fusion.affinity`.
        sigma, iterations: As in `fusion.affinity` and `fusion.snf`.
        partial: Keep the patients who lack some views.
        survival: `time` and `event` by patient, as from `read_clinical`. It is only used to test
            the subtypes once they are found.
        clinical: A table by patient, whose columns are tested against the subtypes. Its `time` and
            `event` stand in for `survival`.
        covariates: Columns of those tables, or a table by patient, to adjust the hazard ratios for.
        gene_sets: Pathways to describe the subtypes by: a dict of lists, or as from `read_sets`.
        compare: More views, which are clustered alone and shown beside the result, but not fused.
        regulation: A table of regulators and their targets, for "wsnf" and "csprv".
        stability: Whether to find the subtypes again in resamples of the patients. For a `fusion`
            it is a grid of `neighbors` and `sigma` instead, by default for up to 1,000 patients.
        markers: How many edges, higher features and lower features to list for each subtype.
        permutations: For the log-rank test's permutation p-value.
        fusion_options, clustering_options: Further arguments of the method's own function.

    >>> import isn_dask as isn
    >>> cohort = isn.simulate.cohort()
    >>> result = isn.subtype(isn.networks(cohort.tables["rna"], cohort.scaffold))
    >>> result.sizes.tolist(), result.pvalue < 0.05
    ([50, 50, 50], True)
    """
    # Check everything, so that a mistake shows before the long steps.
    journal = Journal()
    views = as_views(views, journal)
    given: dict[str, Any] = {"fusion": fusion, "fusion_options": fusion_options}
    given |= {"clustering": clustering, "clustering_options": clustering_options}
    given |= {"sigma": sigma, "iterations": iterations, "regulation": regulation}
    published = published_settings(given, *map(vars, views.values()))
    name = fusion_name(fusion, partial) if published else None
    views, samples = steps.join(views, name, partial, journal)
    for key, count in (("markers", markers), ("permutations", permutations), ("seed", seed)):
        whole_number(key, count, least=0)
    if n_clusters is not None:
        cluster_count(n_clusters, len(samples))
    common: dict[str, Any] = {"n_clusters": n_clusters, "neighbors": neighbors, "seed": seed}
    find: Callable[..., dict[str, Any]]
    if name is None:
        neighbor_count(neighbors, len(samples))
        find = functools.partial(default_method.find, stability=stability, **common)
    else:
        if fusion is None:
            journal.tell([f"Used the fusion {name!r} as published, because of {some(published)}."])
        find = published_methods.plan(views, samples, name, journal, stability, **given, **common)
    beside = _comparisons(compare, views, samples, journal)
    known = outcomes.check(samples, survival, clinical, covariates, journal)
    sets = None if gene_sets is None else marking.checked_sets(gene_sets, views)

    # Prepare, compare, fuse and cluster.
    unprepared, views = views, steps.prepare(views, journal)
    found = find(views, beside, samples, journal)

    # Describe the subtypes.
    labels, spreads = found["labels"], found.pop("spreads", {})
    found["parameters"] |= {"n_clusters": n_clusters, "markers": markers}
    found["parameters"] |= {"permutations": permutations, "seed": seed}
    with journal.step():
        describing.note_small_subtypes(labels)
    tests = outcomes.relate(labels, known, journal, permutations=permutations, seed=seed)
    carried = found["views"].loc[list(views)].filter(["weight", "ari"])
    ranked = {key: views[key] for key in carried.sort_values([*carried], ascending=False).index}
    return Subtypes(
        **found,
        **tests,
        **marking.describe(ranked, labels, markers, sets, journal),
        extreme=describing.extreme(views, spreads, labels, journal),
        notes=journal.notes,
        _train=functools.partial(train, unprepared, labels),
    )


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
