"""From views to one patient network: the steps that `subtype` and `predict` share."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import xarray as xr

import isn_dask.fusion
from isn_dask.comparison.distances import distances
from isn_dask.errors import InputError
from isn_dask.fusion.options import neighbor_count, shares
from isn_dask.notes import note, some
from isn_dask.options import positive, whole_number
from isn_dask.pipeline.journal import Journal
from isn_dask.pipeline.methods import FUSIONS, KERNELS, Method, choose
from isn_dask.pipeline.views import View, as_views, patients_of
from isn_dask.schema import FEATURE, NOTES, SAMPLE, is_networks, weights_of


class Similarity:
    """Joined views, and their distances, affinities and fusion, each computed when first needed.

    Making one checks the settings, so that a mistake shows before the long steps.
    """

    def __init__(
        self,
        views: Any,
        *,
        fusion: str | None,
        partial: bool,
        neighbors: int | None,
        sigma: float | None,
        iterations: int | None,
        regulation: Any,
        options: Mapping[str, Any] | None,
    ) -> None:
        self.journal = Journal()
        self.name = fusion or ("nemo" if partial else "snf")
        self.method = choose(FUSIONS, self.name, "fusion")
        if partial and self.name != "nemo":
            raise InputError(
                f"Only NEMO can fuse partial views, not {self.method.title}. Leave out either "
                "`partial` or `fusion`."
            )
        self.partial = self.name == "nemo"
        given = as_views(views, self.journal)
        with self.journal.step():
            self.samples = patients_of(given, partial=self.partial)
        self.views = {name: view.restricted(self.samples) for name, view in given.items()}
        for name, view in self.views.items():
            with self.journal.step(name if self.partial else None):
                neighbor_count(neighbors, len(view.samples))
        self.neighbors, self.sigma = neighbors, sigma
        if sigma is not None:
            positive("sigma", sigma)
        self.regulation = regulation
        self.kernels = {name: self._kernel(name, view) for name, view in self.views.items()}
        self.fuse = self.method.bind(self._fusion_options(iterations, options), neighbors=neighbors)
        self._check_ranks()

    @functools.cached_property
    def distances(self) -> dict[str, xr.DataArray]:
        """Each view's distances between patients."""
        return {name: self.distances_of(name, view) for name, view in self.views.items()}

    @functools.cached_property
    def affinities(self) -> dict[str, xr.DataArray]:
        """Each view's affinities between patients."""
        found = {}
        for name, apart in self.distances.items():
            with self.journal.step(name):
                found[name] = self.kernels[name](apart)
        return found

    @functools.cached_property
    def network(self) -> xr.DataArray:
        """The fused network."""
        return self.run(self.method, self.fuse)

    def settings(self) -> dict[str, Any]:
        """The fusion method and its parameters. A single view has the method "none"."""
        found = {key: value for key, value in self.network.attrs.items() if key != NOTES}
        return {**found, **self._beta, "method": self.name if len(self.views) > 1 else "none"}

    def run(self, method: Method, function: Callable[..., Any], *more: Any) -> Any:
        """Call a method's bound `function` on what it takes."""
        if method.takes == "views":
            first: Any = {name: view.data for name, view in self.views.items()}
        else:
            first = self.network if method.takes == "network" else self.affinities
        with self.journal.step():
            return function(first, *more)

    def bind(
        self, method: Method, options: Mapping[str, Any] | None, **offered: Any
    ) -> functools.partial[Any]:
        """A clustering or a predictor with its own `options`, and with those of the job."""
        has_gaps = any(len(view.samples) < len(self.samples) for view in self.views.values())
        if method.takes != "network" and has_gaps:
            raise InputError(
                f"Every view must have every patient for {method.title}. Leave out `partial` "
                "and NEMO, or choose a method that works on the fused network."
            )
        if method.takes == "views":
            for name, view in self.views.items():
                if view.distance is not None or view.feature_weights is not None:
                    raise InputError(
                        f"{name}: `distance` and `feature_weights` do not apply to {method.title}, "
                        "which compares the patients itself. Leave them out."
                    )
        if method.takes == "views" and "standardize" in method.parameters():
            tables = (view for view in self.views.values() if not is_networks(view.data))
            wishes = {view.standardize for view in tables}
            if True in wishes and len(wishes) > 1:
                raise InputError(f"For {method.title}, set `standardize` for all tables or none.")
            offered["standardize"] = next(iter(wishes - {None}), None)
        return method.bind(options, neighbors=self.neighbors, **offered)

    def distances_of(self, name: str, view: View) -> xr.DataArray:
        """The distances between the patients of one view."""
        weights, ranked = view.feature_weights, self.method.ranked and name in self.views
        with self.journal.step(name):
            if ranked:
                ranks = self._pagerank if view.ranks is None else view.ranks
                weights = isn_dask.fusion.wsnf_weights(view.data, ranks, **self._beta).to_numpy()
            return distances(
                view.data,
                metric=view.distance,
                standardize=not ranked if view.standardize is None else view.standardize,
                weights=weights,
                squared=view.squared,
            )

    def affinity_of(self, name: str, view: View) -> tuple[xr.DataArray, xr.DataArray]:
        """The distances and the affinities of a view that takes no part in the fusion."""
        kernel, apart = self._kernel(name, view), self.distances_of(name, view)
        with self.journal.step(name):
            return apart, kernel(apart)

    def _kernel(self, name: str, view: View) -> Callable[..., xr.DataArray]:
        kind = view.kernel or self.method.kernel
        if kind == "nemo" and view.squared:
            raise InputError(
                f"{name}: NEMO's kernel squares distances itself. Leave out `squared`."
            )
        # The job's sigma is a share of the local distances; a Gaussian's is itself a distance.
        sigma = view.sigma or (None if kind == "gaussian" else self.sigma)
        with self.journal.step(name):
            return KERNELS[kind].bind(
                {} if sigma is None else {"sigma": sigma}, neighbors=self.neighbors
            )

    def _fusion_options(self, iterations: int | None, given: Mapping[str, Any] | None) -> dict:
        options = dict(given or {})
        self._beta = (
            {"beta": options.pop("beta")} if self.method.ranked and "beta" in options else {}
        )
        if iterations is not None:
            options["iterations"] = whole_number("iterations", iterations, least=1)
        if any(view.weight is not None for view in self.views.values()):
            if "weights" not in self.method.parameters():
                raise InputError(
                    f"A view's `weight` does not apply to {self.method.title}. Use the fusion "
                    "'anf' or 'average'."
                )
            options["weights"] = [view.weight or 1.0 for view in self.views.values()]
        if options.get("weights") is not None:
            options["weights"] = shares("weights", options["weights"], list(self.views))
        if "regulation" in self.method.parameters():
            if self.regulation is None:
                raise InputError(
                    f"{self.method.title} needs a table of regulators and their targets, as "
                    "`regulation` (--regulation)."
                )
            options["regulation"] = self.regulation
        elif self.regulation is not None and not self.method.ranked:
            raise InputError(f"`regulation` is for WSNF and CSPRV, not for {self.method.title}.")
        return options

    def _check_ranks(self) -> None:
        ranked = [name for name, view in self.views.items() if view.ranks is not None]
        if not self.method.ranked:
            if ranked:
                raise InputError(f"{some(ranked)} has `ranks`, which only the fusion 'wsnf' uses.")
        elif self.regulation is None and len(ranked) < len(self.views):
            unranked = [name for name in self.views if name not in ranked]
            raise InputError(
                f"WSNF needs `ranks` (--ranks) for {some(unranked)}, or a table of regulators and "
                "their targets as `regulation` (--regulation)."
            )
        elif any(view.feature_weights is not None for view in self.views.values()):
            raise InputError("WSNF weights the features itself. Leave out `feature_weights`.")

    @functools.cached_property
    def _pagerank(self) -> Any:
        return isn_dask.fusion.pagerank(self.regulation)


def describe(view: View, *matrices: xr.DataArray) -> dict[str, Any]:
    """What a view holds, and the settings recorded in its distance and affinity `matrices`."""
    if is_networks(view.data):
        samples, edges = weights_of(view.data).shape
        facts = {"kind": "networks", "samples": samples, "edges": edges}
        facts["metric"] = view.data.attrs.get("metric")
    else:
        kind = "strengths" if "degree" in view.data.coords else "values"
        sizes = view.data.sizes
        facts = {"kind": kind, "samples": sizes[SAMPLE], "features": sizes[FEATURE]}
    names = {"metric": "distance", "standardized": "standardize"}
    for key in ("metric", "standardized", "squared", "devices", "kernel", "neighbors", "sigma"):
        facts |= {names.get(key, key): m.attrs[key] for m in matrices if key in m.attrs}
    return facts


def csprv_of_views(
    views: Mapping[str, Any], *, regulation: Any, variance: float = 0.95, weight: float = 0.3
) -> xr.DataArray:
    """`fusion.csprv` of the views `mrna`, `mirna` and perhaps `tf`; unless so named, in order."""
    roles = ("mrna", "mirna", "tf")[: len(views)]
    if len(views) not in (2, 3):
        raise InputError(
            "CSPRV takes two or three tables of values (mRNA, miRNA and perhaps transcription "
            f"factors), but got {some(views)}."
        )
    names = roles if set(views) == set(roles) else list(views)
    note(f"CSPRV takes {', '.join(f'{n!r} as {r}' for n, r in zip(names, roles, strict=True))}.")
    tables = {role: views[name] for role, name in zip(roles, names, strict=True)}
    return isn_dask.fusion.csprv(regulation=regulation, variance=variance, weight=weight, **tables)
