"""Fusion by diffusing each view through the neighbours of the others."""

import numpy as np
import xarray as xr

from isn_dask.fusion.cohort import Views, join_matrices
from isn_dask.fusion.graphs import half_normalize, strongest
from isn_dask.fusion.options import neighbor_count, whole_number
from isn_dask.notes import note


def snf(
    affinities: Views,
    *,
    neighbors: int | None = None,
    iterations: int = 20,
    tolerance: float | None = None,
) -> xr.DataArray:
    """Similarity network fusion (Wang et al. 2014), as SNFtool computes it."""
    cohort, views = join_matrices(affinities)
    count = neighbor_count(neighbors, len(cohort), least=2)
    whole_number("iterations", iterations, least=1)
    if len(views) == 1:
        note("There is only one view, so nothing was fused.")
        return cohort.square(cohort.matrix(*views.values()), method="none")
    states = [half_normalize(cohort.matrix(view)) for view in views.values()]
    graphs = [strongest(state, count, with_self=True).normalized().sparse() for state in states]
    for _ in range(iterations):
        total = np.sum(states, axis=0)
        states = [
            half_normalize(graph @ (graph @ (total - state)).T)
            for graph, state in zip(graphs, states, strict=True)
        ]
    fused = half_normalize(np.sum(states, axis=0))
    return cohort.square(fused, method="snf", neighbors=count, iterations=iterations)
