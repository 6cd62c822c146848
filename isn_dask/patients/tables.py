"""Tables of values for the methods that need the measurements, not only their distances."""

from typing import Any

import numpy as np
import xarray as xr

from isn_dask.blocks.execute import compute
from isn_dask.errors import InputError
from isn_dask.notes import counted, note, some
from isn_dask.patients.joining import Roster, Views, named, shared_samples
from isn_dask.schema import FEATURE, SAMPLE, as_samples, is_networks


def join_views(views: Views) -> tuple[Roster, dict[str, Any]]:
    """Tables or networks by name, and the samples that they share. Nothing is computed."""
    labelled = {name: v if is_networks(v) else as_samples(v) for name, v in named(views).items()}
    ids = {name: view.get_index(SAMPLE) for name, view in labelled.items()}
    return Roster(shared_samples(ids)), labelled


def restricted(view: Any, cohort: Roster) -> Any:
    """A view with only the cohort's samples. If that is all of them it is left as it is."""
    return view if view.sizes[SAMPLE] == len(cohort) else view.sel({SAMPLE: cohort.ids})


def gathered(table: xr.DataArray) -> np.ndarray:
    """A table's values in memory, as float64."""
    values = table.data if isinstance(table.data, np.ndarray) else compute(table.data)[0]
    return np.asarray(values, dtype=np.float64)


def finite_values(table: xr.DataArray) -> np.ndarray:
    """A table's values in memory, which may have gaps but must not be infinite."""
    values = table.values if table.chunks is None else gathered(table)
    if (infinite := np.isinf(values)).any():
        row, column = np.argwhere(infinite)[0]
        raise InputError(
            f"The view has infinite values, such as at sample {table.indexes[SAMPLE][row]!r}, "
            f"feature {table.indexes[FEATURE][column]!r}. Make them NaN or finite."
        )
    return values


def complete_values(table: xr.DataArray, cohort: Roster, name: str) -> np.ndarray:
    """A copy of the cohort's rows in its working order. Gaps get their feature's mean."""
    if is_networks(table):
        raise InputError(f"This method needs measured features, but {name} holds networks.")
    values, features = gathered(table)[cohort.positions(table)], table.get_index(FEATURE)
    if not len(features):
        raise InputError(f"There are no features in {name}.")
    if (infinite := np.isinf(values).any(axis=0)).any():
        raise InputError(
            f"There are infinite values in {name}, for {some(features[infinite])}. Make them NaN "
            "or finite."
        )
    if (gaps := np.isnan(values)).any():
        if (empty := gaps.all(axis=1)).any():
            raise InputError(
                f"Every value of {some(cohort.sorted_ids[empty])} in {name} is missing."
            )
        means = np.nansum(values, axis=0) / np.maximum((~gaps).sum(axis=0), 1)
        np.copyto(values, means, where=gaps)
        note(
            f"Filled {counted(int(gaps.sum()), 'missing value')} in {name} with the feature's "
            f"mean: {some(features[gaps.any(axis=0)], 3)} for "
            f"{some(cohort.sorted_ids[gaps.any(axis=1)], 3)}."
        )
    return values


def standardized(values: np.ndarray, *, ddof: int = 1) -> np.ndarray:
    """Columns with mean 0 and standard deviation 1; those that do not vary become 0."""
    centred = values - values.mean(axis=0)
    spread = centred.std(axis=0, ddof=ddof)
    return centred / np.where(spread > 1e-15 * np.abs(values).max(axis=0), spread, np.inf)


def principal_scores(values: np.ndarray) -> np.ndarray:
    """Centred PCA scores, by falling variance. Each component's largest loading is positive."""
    centred = values - values.mean(axis=0)
    wide = centred.shape[1] > len(centred)
    variances, vectors = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    real = np.flatnonzero(variances > 1e-13 * variances[-1])[::-1]
    vectors = vectors[:, real]
    loadings = centred.T @ vectors if wide else vectors
    scores = vectors * np.sqrt(variances[real]) if wide else centred @ vectors
    return scores * np.sign(loadings[np.abs(loadings).argmax(axis=0), np.arange(len(real))])
