"""Coordinates for plotting samples: classical multidimensional scaling."""

import numpy as np
import pandas as pd

from isn_dask.blocks.eigen import leading_eigenpairs, times
from isn_dask.errors import InputError
from isn_dask.options import one_of, whole_number
from isn_dask.patients.squares import one_distance_matrix, one_network, symmetrize
from isn_dask.schema import Table


def mds(matrix: Table, *, n_components: int = 2, given: str = "affinities") -> pd.DataFrame:
    """Classical MDS coordinates, in columns `mds1`, `mds2` and so on.

    `given` says whether `matrix` holds "distances" or "affinities". For affinities,
    d²_ij = W_ii + W_jj − 2·W_ij, with every W_ii set to the largest row sum of the other entries:
    that makes the distances Euclidean, and keeps the kernel's self-affinities out of the picture.
    An axis with no positive eigenvalue is 0. The largest coordinate on each axis is positive.
    """
    if one_of("given", given, ("affinities", "distances")) == "distances":
        cohort, inner = one_distance_matrix(matrix)
        inner *= -inner / 2
    else:
        cohort, inner = one_network(matrix)
        np.fill_diagonal(symmetrize(inner), 0)
        np.fill_diagonal(inner, inner.sum(axis=1).max())
    if whole_number("n_components", n_components, least=1) >= len(cohort):
        raise InputError(
            f"{len(cohort):,} samples span at most {len(cohort) - 1:,} dimensions, but "
            f"{n_components:,} were asked for."
        )
    return cohort.frame(
        coordinates(inner, n_components), [f"mds{a + 1}" for a in range(n_components)]
    )


def coordinates(inner: np.ndarray, n_components: int) -> np.ndarray:
    """V·√Λ for the leading eigenpairs of a symmetric matrix with its rows and columns centred."""

    def multiply(rows: np.ndarray) -> np.ndarray:
        product = times(rows - rows.mean(axis=1, keepdims=True), inner)
        return product - product.mean(axis=1, keepdims=True)

    values, vectors = leading_eigenpairs(multiply, len(inner), n_components)
    signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(n_components)])
    return vectors * signs * np.sqrt(np.where(values > 1e-13 * values[0], values, 0))
