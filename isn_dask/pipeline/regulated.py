"""WSNF and CSPRV, which take prior knowledge, on the views of a job."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import xarray as xr

from isn_dask.errors import InputError
from isn_dask.fusion.multiview import csprv
from isn_dask.fusion.regulation import pagerank
from isn_dask.fusion.weighted import wsnf_distances
from isn_dask.notes import note, some
from isn_dask.options import checked, fraction
from isn_dask.pipeline.views import View, distances_of, is_table

_Distances = Callable[[View], xr.DataArray]
_REGULATION = "a table of regulators and their targets, as `regulation` (--regulation)"


@checked(beta=fraction)
def wsnf_comparison(views: Mapping[str, View], regulation: Any, *, beta: float = 0.8) -> _Distances:
    """WSNF's distances, by a view's own ranks or else by the PageRank of `regulation`."""
    unranked = [name for name, view in views.items() if view.ranks is None]
    if unranked and regulation is None:
        raise InputError(f"WSNF needs `ranks` (--ranks) for {some(unranked)}, or {_REGULATION}.")
    if any(view.feature_weights is not None for view in views.values()):
        raise InputError("WSNF weights the features itself. Leave out `feature_weights`.")
    ranks = pagerank(regulation) if unranked else None
    return lambda view: wsnf_distances(
        view.data,
        ranks if view.ranks is None else view.ranks,
        beta,
        metric=view.distance,
        standardize=view.standardize,
        squared=view.squared,
    )


@checked()
def csprv_comparison(views: Mapping[str, View], regulation: Any) -> _Distances:
    """The usual distances, which only describe the views: CSPRV fuses the tables themselves."""
    if regulation is None:
        raise InputError(f"CSPRV needs {_REGULATION}.")
    if len(views) not in (2, 3) or not all(map(is_table, views.values())):
        raise InputError(
            "CSPRV takes two or three tables of values (mRNA, miRNA and perhaps transcription "
            f"factors) and no networks, but got {some(views)}."
        )
    return distances_of


@checked(regulation=lambda _, table: table, variance=partial(fraction, zero=False), weight=fraction)
def csprv_of_views(
    views: Mapping[str, Any], *, regulation: Any = None, variance: float = 0.95, weight: float = 0.3
) -> xr.DataArray:
    """`fusion.csprv` of the views `mrna`, `mirna` and perhaps `tf`; unless so named, in order."""
    roles = ("mrna", "mirna", "tf")[: len(views)]
    names = roles if set(views) == set(roles) else list(views)
    note(f"CSPRV takes {', '.join(f'{n!r} as {r}' for n, r in zip(names, roles, strict=True))}.")
    tables = {role: views[name] for role, name in zip(roles, names, strict=True)}
    return csprv(regulation=regulation, variance=variance, weight=weight, **tables)
