"""A view of the patients, with the way in which it compares them."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.analysis.strengths import strength
from isn_dask.comparison.distances import DISTANCES, distances
from isn_dask.errors import InputError
from isn_dask.io.ids import explain_mismatch
from isn_dask.notes import counted, note, some
from isn_dask.options import one_of, positive
from isn_dask.patients.joining import LEAST_SAMPLES, by_sample, is_several, named, shared_samples
from isn_dask.pipeline.journal import Journal
from isn_dask.pipeline.methods import KERNELS
from isn_dask.preparation.scales import SCALES
from isn_dask.schema import (
    FEATURE,
    NOTES,
    OTHER,
    SAMPLE,
    as_samples,
    is_networks,
    text_ids,
    weights_of,
)

_WHITENING = (
    "The features are principal components, so they were not standardised: that would make all "
    "patients about equally far apart."
)


@dataclass(frozen=True, eq=False)
class View:
    """A table of values or a networks Dataset, with its own settings for `subtype` or `predict`.

    Attributes:
        scale: What the values are, if they should not decide that themselves: "counts",
            "intensities", "logs", "proportions" or "binary". Only the default method uses this,
            `batch` and `table`.
        batch: Each patient's batch. The batches' means are made equal once the values are logged.
        table: The measurements behind networks that do not hold them, such as a full store's.
        distance: A `metric` of `distances`. For a named `fusion` the default is Euclidean for
            values, and the correlation distance for networks.
        standardize: Whether to z-score each feature or edge first. For a named `fusion` the
            default is yes, except for tables in methods that work on unscaled values (WSNF, PINS),
            and for a table of more principal components than half its patients.
        squared: Whether the kernel gets the squared distances.
        feature_weights: The `weights` of `distances`.
        kernel: "scaled", "gaussian", "anf", "skf" or "nemo"; by default the fusion method's own.
        sigma: The kernel's width, in place of the job's.
        weight: The view's share in the default, "anf" and "average" fusions; 1 by default.
        ranks: For WSNF, a Series of importances by feature.
    """

    data: Any
    _: KW_ONLY
    scale: str | None = None
    batch: Any = None
    table: Any = None
    distance: str | None = None
    standardize: bool | None = None
    squared: bool = False
    feature_weights: Any = None
    kernel: str | None = None
    sigma: float | None = None
    weight: float | None = None
    ranks: Any = None

    def __post_init__(self) -> None:
        for name, choices in (("scale", SCALES), ("distance", DISTANCES), ("kernel", KERNELS)):
            if getattr(self, name) is not None:
                one_of(name, getattr(self, name), choices)
        for name in ("sigma", "weight"):
            if getattr(self, name) is not None:
                positive(name, getattr(self, name))

    @property
    def samples(self) -> pd.Index:
        """The ids of the patients."""
        return self.data.indexes[SAMPLE]

    def restricted(self, samples: pd.Index) -> "View":
        """The view of those of `samples` that it has. Networks keep their whole background."""
        kept = self.samples.isin(samples)
        return (
            self if kept.all() else replace(self, data=self.data.isel({SAMPLE: kept.nonzero()[0]}))
        )


class Strengths(View):
    """Networks whose node strengths are the view's table, once the job has been checked."""

    def as_table(self) -> View:
        strengths = strength(self.data)
        table = strengths[:, strengths["degree"].values > 0]
        # The scale, batches and table that were given are those of the measurements.
        return replace(View(**vars(self)), data=table, scale="logs", batch=None, table=None)


def is_table(view: View) -> bool:
    """Whether the patients are compared by features, and not by edges."""
    return isinstance(view, Strengths) or not is_networks(view.data)


def distances_of(view: View) -> xr.DataArray:
    """The distances between the patients, by the view's own settings."""
    return distances(
        view.data,
        metric=view.distance,
        standardize=True if view.standardize is None else view.standardize,
        weights=view.feature_weights,
        squared=view.squared,
    )


def facts_of(view: View, *matrices: xr.DataArray) -> dict[str, Any]:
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


def as_views(views: Any, journal: Journal) -> dict[str, View]:
    """One view, or a list or dict of them, by name and with text ids."""
    found = {}
    for name, given in named(views if is_several(views) else [views]).items():
        view = given if isinstance(given, View) else View(given)
        with journal.step(name):
            if OTHER in getattr(view.data, "dims", ()):
                raise InputError(
                    "This is a patient × patient matrix, not a table or networks. Give it to "
                    "`fusion.affinity` or `fusion.snf`, and the result to `clustering.spectral`."
                )
            data = (
                _labelled_networks(view.data) if is_networks(view.data) else as_samples(view.data)
            )
        journal.keep(data.attrs.get(NOTES, ()), name)
        with journal.step(name):
            if view.batch is not None:  # a plain list is in the order of all that were given
                view = replace(view, batch=by_sample(view.batch, "batch", data.indexes[SAMPLE]))
            data = measured(data)
        if view.standardize is None and _are_principal_components(data):
            view = replace(view, standardize=False)
            journal.tell([_WHITENING], name)
        found[name] = replace(view, data=data)
    return found


def measured(data: Any) -> Any:
    """A table in memory without the patients who have no value: they lack this view."""
    if is_networks(data) or data.chunks or data.dtype.kind != "f" or not data.size:
        return data
    empty = np.isnan(data.values[:, 0])
    empty[empty] = np.isnan(data.values[empty]).all(axis=1)
    if not empty.any():
        return data
    ids = data.indexes[SAMPLE][empty]
    note(f"{counted(len(ids), 'patient')} with no values count as absent: {some(ids)}.")
    return data[~empty]


def patients_of(views: Mapping[str, View], *, partial: bool) -> pd.Index:
    """The patients that all views have, or with `partial` that any has. Others are reported."""
    ids = {name: view.samples for name, view in views.items()}
    sets = [set(own) for own in ids.values()]
    if len(ids) > 1:
        # A view that shares nobody with the rest is a mistake, even if patients may lack views.
        links = [own & set().union(*(s for s in sets if s is not own)) for own in sets]
        fewest = min(map(len, links)) if partial else len(set.intersection(*sets))
        if fewest < LEAST_SAMPLES:
            raise InputError(
                f"The views have {counted(fewest, 'patient')} in common, which is too few: "
                f"{explain_mismatch(ids)}"
            )
    elif len(sets[0]) < LEAST_SAMPLES:
        raise InputError(f"This needs at least {LEAST_SAMPLES} patients, but got {len(sets[0])}.")
    return shared_samples(ids, partial=partial)


def _are_principal_components(data: Any) -> bool:
    """Whether a table has many columns, whose first are centred, uncorrelated and ever smaller."""
    if is_networks(data) or data.chunks or 2 * data.shape[1] <= len(data) or min(data.shape) < 8:
        return False
    first = data.values[:, :6].astype(np.float64)
    if not np.isfinite(first).all():
        return False
    lengths = np.linalg.norm(first, axis=0)
    if not (np.diff(np.r_[lengths, 0]) < 0).all():
        return False
    units = np.c_[first / lengths, np.full(len(first), len(first) ** -0.5)]
    return np.allclose(units.T @ units, np.eye(7), atol=1e-3)


def _labelled_networks(nets: Any) -> Any:
    ids = weights_of(nets).get_index(SAMPLE)
    if SAMPLE in nets.indexes and ids.inferred_type == "string" and ids.is_unique:
        return nets
    return nets.assign_coords({SAMPLE: text_ids(ids, SAMPLE)})
