"""From views to one patient network: the steps that `subtype` and `predict` share.

`join`, `plan_fusion` and `bind` only check. The work is `prepare`, `compare`, `link` and `fuse`.
"""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
import xarray as xr

from isn_dask.clustering.labels import candidate_counts, cluster_count
from isn_dask.errors import InputError
from isn_dask.fusion.options import neighbor_count, shares
from isn_dask.options import positive
from isn_dask.patients.squares import check_memory
from isn_dask.pipeline.journal import Journal, concerning
from isn_dask.pipeline.methods import FUSIONS, KERNELS, Fusion, Method, refuse_unless_used
from isn_dask.pipeline.views import Strengths, View, distances_of, is_table, patients_of
from isn_dask.schema import NOTES, is_networks

Views = dict[str, View]
Matrices = dict[str, xr.DataArray]

_WITHIN_COHORT: dict[str, Callable[[Any, int], object]] = {
    "neighbors": neighbor_count,
    "n_clusters": cluster_count,
    "candidates": candidate_counts,
}


@dataclass(frozen=True)
class Fusing:
    """The checked settings of `compare`, `link` and `fuse`."""

    name: str
    neighbors: int | None
    sigma: float | None
    distances: Callable[[View], xr.DataArray]
    distance_options: Mapping[str, Any]
    function: Callable[..., xr.DataArray]

    @property
    def method(self) -> Fusion:
        return FUSIONS[self.name]

    def kernel(self, view: View) -> Callable[[xr.DataArray], xr.DataArray]:
        """The function from a view's distances to its affinities."""
        kernel = KERNELS[view.kernel or self.method.kernel]
        if kernel.squares and view.squared:
            raise InputError(f"{kernel.title} squares distances itself. Leave out `squared`.")
        sigma = view.sigma or (self.sigma if kernel.local else None)
        return kernel.bind({} if sigma is None else {"sigma": sigma}, neighbors=self.neighbors)

    def settings(self, network: xr.DataArray, n_views: int) -> dict[str, Any]:
        """The method and the parameters that made `network`. A single view's method is "none"."""
        found = {key: value for key, value in network.attrs.items() if key != NOTES}
        return {**found, **self.distance_options, "method": self.name if n_views > 1 else "none"}


def join(
    views: Views, fusion: str | None, partial: bool, journal: Journal
) -> tuple[Views, pd.Index]:
    """The views cut to the job's patients, and the ids of those."""
    with journal.step():
        samples = patients_of(
            views, partial=partial or bool(fusion and "partial" in FUSIONS[fusion].uses)
        )
    return restricted(views, samples), samples


def plan_fusion(
    views: Views,
    name: str,
    journal: Journal,
    *,
    neighbors: int | None,
    sigma: float | None,
    iterations: int | None,
    regulation: Any,
    fusion_options: Mapping[str, Any] | None,
) -> Fusing:
    """Check a job's settings against the fusion `name` and the views."""
    method, distances = FUSIONS[name], distances_of
    own, options = method.split(fusion_options)
    for key in ("scale", "batch", "table"):
        if any(getattr(view, key) is not None for view in views.values()):
            raise InputError(
                f"Only the default method uses `{key}`: {method.title} takes views as they are. "
                "Leave it out, and prepare the tables with `prepare` (--log, --normalize)."
            )
    if sigma is not None:
        positive("sigma", sigma)
    if iterations is not None:
        options["iterations"] = iterations
    if regulation is not None:
        refuse_unless_used("regulation", method)
    if any(view.ranks is not None for view in views.values()):
        refuse_unless_used("ranks", method)
    if any(view.weight is not None for view in views.values()):
        refuse_unless_used("weight", method)
        options["weights"] = [view.weight or 1.0 for view in views.values()]
    if options.get("weights") is not None:
        options["weights"] = shares("weights", options["weights"], list(views))
    if method.comparison:
        distances = run(method.comparison.bind(own), journal, views, regulation)
    function = method.bind(options, neighbors=neighbors, regulation=regulation)
    fusing = Fusing(name, neighbors, sigma, distances, own, function)
    for key, view in views.items():
        with concerning(key if "partial" in method.uses else None):
            for count in (neighbors, options.get("neighbors")):
                neighbor_count(count, len(view.samples))
        with concerning(key):
            fusing.kernel(view)
    return fusing


def bind(
    method: Method,
    options: Mapping[str, Any] | None,
    views: Views,
    samples: pd.Index,
    **offered: Any,
) -> functools.partial[Any]:
    """A clustering or a predictor with its checked `options`, and what the job `offered`."""
    if method.takes != "network" and any(len(v.samples) < len(samples) for v in views.values()):
        raise InputError(
            f"Every view must have every patient for {method.title}. Leave out the patients who "
            "lack a view, or choose a method that works on the fused network."
        )
    if method.takes == "views":
        for name, view in views.items():
            if view.distance is not None or view.feature_weights is not None:
                raise InputError(
                    f"{name}: `distance` and `feature_weights` do not apply to {method.title}, "
                    "which compares the patients itself. Leave them out."
                )
        wishes = {view.standardize for view in views.values() if is_table(view)}
        if True in wishes and len(wishes) > 1 and "standardize" in method.parameters():
            raise InputError(f"For {method.title}, set `standardize` for all tables or none.")
        offered["standardize"] = next(iter(wishes - {None}), None)
    function = method.bind(options, **offered)
    for key, check in _WITHIN_COHORT.items():
        if method.takes != "views" and (options or {}).get(key) is not None:
            check(function.keywords[key], len(samples))
    return function


def plan_memory(
    views: Views, n_samples: int, fusing: Fusing, method: Method, *, more: int = 0
) -> None:
    """Refuse a job whose matrices would not fit: two for each view and `more`, and the methods'."""
    working = max(3 + fusing.method.copies * len(views), 4 + method.copies)
    check_memory(
        n_samples, len(views), matrices=2 * len(views) + more + working, held=table_bytes(views)
    )


def table_bytes(views: Views) -> int:
    """The memory that the views' tables take already."""
    return sum(
        v.data.nbytes for v in views.values() if not is_networks(v.data) and not v.data.chunks
    )


def prepare(views: Views, journal: Journal) -> Views:
    """The views as they are compared."""
    prepared = {}
    for name, view in views.items():
        with journal.step(name):
            prepared[name] = view.as_table() if isinstance(view, Strengths) else view
    return prepared


def compare(views: Views, fusing: Fusing, journal: Journal) -> Matrices:
    """Each view's distances between patients."""
    return {k: run(fusing.distances, journal, view, subject=k) for k, view in views.items()}


def link(views: Views, distances: Matrices, fusing: Fusing, journal: Journal) -> Matrices:
    """Each view's affinities between patients."""
    return {k: run(fusing.kernel(v), journal, distances[k], subject=k) for k, v in views.items()}


def fuse(views: Views, affinities: Matrices, fusing: Fusing, journal: Journal) -> xr.DataArray:
    """One network of the patients."""
    first = data_of(views) if fusing.method.takes == "views" else affinities
    return run(fusing.function, journal, first)


def run(
    function: Callable[..., Any], journal: Journal, *data: Any, subject: str | None = None
) -> Any:
    """Call `function` as a step of the journal."""
    with journal.step(subject):
        return function(*data)


def settings_of(method: Method, function: functools.partial[Any], result: Any) -> dict[str, Any]:
    """The options with which `bind`'s function gave `result`."""
    return result.get_params() if method.is_model else function.keywords


def restricted(views: Views, samples: pd.Index) -> Views:
    """The views of those of `samples` that each has."""
    return {name: view.restricted(samples) for name, view in views.items()}


def data_of(views: Views) -> dict[str, Any]:
    """The tables and networks themselves."""
    return {name: view.data for name, view in views.items()}
