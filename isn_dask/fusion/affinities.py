"""Kernels that turn a distance matrix into an affinity matrix."""

import numpy as np
import xarray as xr

from isn_dask.blocks.threads import in_bands, in_threads
from isn_dask.fusion.graphs import TINY, reciprocal
from isn_dask.fusion.options import neighbor_count
from isn_dask.kernels import squares
from isn_dask.notes import counted, note, some
from isn_dask.options import at_least, checked, positive
from isn_dask.patients.joining import Roster
from isn_dask.patients.squares import one_distance_matrix, symmetrize
from isn_dask.schema import Table

_EPSILON = float(np.finfo(np.float64).eps)
_BAND = 32_768  # entries worked on at a time, so that temporaries stay in the cache


@checked()
def affinity(distances: Table, *, neighbors: int | None = None, sigma: float = 0.5) -> xr.DataArray:
    """The scaled exponential kernel of SNF (Wang et al. 2014), as SNFtool computes it.

    W_ij is the normal density of d_ij with standard deviation sigma·(μ_i + μ_j + d_ij)/3, where
    μ_i is the mean distance from i to its `neighbors` nearest others. `neighbors` defaults to
    min(20, max(3, n // 4)). Distances are used as given, whether squared or not.
    """
    cohort, values = one_distance_matrix(distances)
    count = neighbor_count(neighbors, len(cohort))
    scaled_kernel(values, count, sigma)
    return _labelled(distances, cohort, values, kernel="scaled", neighbors=count, sigma=sigma)


@checked(alpha=positive, beta=positive)
def anf_affinity(
    distances: Table, *, neighbors: int | None = None, alpha: float = 1 / 6, beta: float = 1 / 6
) -> xr.DataArray:
    """ANF's kernel: `affinity` with standard deviation alpha·(μ_i + μ_j) + beta·d_ij.

    The defaults equal `affinity` at sigma = 0.5.
    """
    cohort, values = one_distance_matrix(distances)
    count = neighbor_count(neighbors, len(cohort))
    _density_kernel(values, count, alpha, beta)
    return _labelled(
        distances, cohort, values, kernel="anf", neighbors=count, alpha=alpha, beta=beta
    )


@checked(neighbors=at_least(2))
def nemo_affinity(
    distances: Table, *, neighbors: int | None = None, sigma: float = 0.5
) -> xr.DataArray:
    """NEMO's kernel: `affinity` of the squares of plain `distances`, with n/6 neighbours."""
    cohort, values = one_distance_matrix(distances)
    count = nemo_neighbors(neighbors, len(cohort))
    if not getattr(distances, "attrs", {}).get("squared"):
        np.square(values, out=values)
    scaled_kernel(values, count, sigma)
    return _labelled(distances, cohort, values, kernel="nemo", neighbors=count, sigma=sigma)


@checked()
def gaussian_affinity(distances: Table, *, sigma: float | None = None) -> xr.DataArray:
    """exp(−d²/(2·sigma²)), with one width for all: by default the median distance above 0."""
    cohort, values = one_distance_matrix(distances)
    if sigma is None:
        apart = values[np.triu(values > 0, 1)]
        sigma = float(np.median(apart, overwrite_input=True)) if apart.size else 1.0
    values /= sigma
    values *= values
    values *= -0.5
    return _labelled(distances, cohort, np.exp(values, out=values), kernel="gaussian", sigma=sigma)


@checked()
def skf_affinity(distances: Table) -> xr.DataArray:
    """SKF's kernel (Jiang et al. 2019): 1 − d/(the row's largest d), symmetrised."""
    cohort, values = one_distance_matrix(distances)
    values *= -reciprocal(values.max(axis=1, keepdims=True))
    values += 1
    return _labelled(distances, cohort, symmetrize(values.clip(min=0, out=values)), kernel="skf")


def nemo_neighbors(neighbors: int | None, n_samples: int) -> int:
    """NEMO's number of neighbours: a sixth of the view's samples, and at least 3, unless given."""
    default = min(max(3, round(n_samples / 6)), n_samples - 1)
    return neighbor_count(default if neighbors is None else neighbors, n_samples, least=2)


def scaled_kernel(distances: np.ndarray, neighbors: int, sigma: float) -> np.ndarray:
    """`affinity` in place, on a plain symmetric array with a zero diagonal."""
    return _density_kernel(distances, neighbors, sigma / 3, sigma / 3)


def _density_kernel(values: np.ndarray, neighbors: int, alpha: float, beta: float) -> np.ndarray:
    n = len(values)
    local = np.empty(n)
    in_threads(squares.mean_nearest, values, neighbors, local, entries=values.size)
    local = alpha * (local + 2.5 * _EPSILON)  # SNFtool's guards against a width of 0, gathered

    def fill(rows: slice) -> None:
        band = values[rows]
        precision = local[rows, None] + local
        precision += beta * band
        np.divide(np.sqrt(0.5), precision, out=precision)
        band *= precision
        band *= band
        np.exp(np.subtract(-0.5 * np.log(np.pi), band, out=band), out=band)
        band *= precision

    in_bands(fill, n, max(1, _BAND // n), entries=values.size)
    return values


def _labelled(
    distances: Table, cohort: Roster, values: np.ndarray, **attrs: object
) -> xr.DataArray:
    own = values.diagonal().copy()
    np.fill_diagonal(values, 0)
    alone = cohort.sorted_ids[values.max(axis=1) <= TINY]
    np.fill_diagonal(values, own)
    if len(alone):
        note(
            f"The kernel leaves {counted(len(alone), 'sample')} with no affinity to any other: "
            f"{some(alone)}. Remove such outliers, or use a wider kernel."
        )
    if "squared" in (given := getattr(distances, "attrs", {})):
        attrs["squared_distances"] = given["squared"]
    return cohort.square(values, **attrs)
