"""Fusion by averaging: plain, and NEMO's rule for samples that lack some views."""

import numpy as np
import xarray as xr

from isn_dask.fusion.affinities import nemo_neighbors
from isn_dask.fusion.graphs import at_least_kth, half_normalize, reciprocal
from isn_dask.fusion.options import ViewWeights, for_each_view, shares
from isn_dask.notes import counted, note
from isn_dask.options import at_least, checked, switch
from isn_dask.patients.joining import Roster, Views
from isn_dask.patients.squares import join_matrices, symmetrize, unfused
from isn_dask.schema import SAMPLE


@checked(weights=for_each_view, normalize=switch)
def average(
    affinities: Views, *, weights: ViewWeights = None, normalize: bool = True
) -> xr.DataArray:
    """The weighted mean of the views.

    An affinity's size depends on the units of its distances, so one view could drown the others.
    Each is therefore first normalised as in `snf`; `normalize=False` averages them as they are.
    """
    cohort, views = join_matrices(affinities)
    parts = shares("weights", weights, list(views))
    if len(views) == 1:
        return unfused(cohort, *views.values())
    fused = np.zeros((len(cohort), len(cohort)))
    for share, view in zip(parts, views.values(), strict=True):
        values = half_normalize(cohort.matrix(view)) if normalize else cohort.matrix(view)
        fused += np.multiply(values, share, out=values)
    return cohort.square(fused, method="average", weights=parts.tolist(), normalize=normalize)


@checked(neighbors=at_least(2))
def nemo(affinities: Views, *, neighbors: int | None = None) -> xr.DataArray:
    """NEMO (Rappoport and Shamir 2019): fusion that keeps the samples that lack some views.

    Each view keeps the `neighbors` largest entries of each row (by default a sixth of its own
    samples; self counts, and ties stay), scaled to sum 1, and adds its transpose. A pair gets the
    mean over the views that hold both, or the mean of all such pairs if no view does.

    NEMO's own kernel is `nemo_affinity`, and its number of clusters is that of
    `spectral(..., criterion="nemo", candidates=range(2, 16))`.
    """
    cohort, views = join_matrices(affinities, partial=True)
    n = len(cohort)
    if len(views) == 1:
        nemo_neighbors(neighbors, n)
        return unfused(cohort, *views.values())
    fused, present, counts = np.zeros((n, n)), np.zeros((n, len(views)), np.float32), []
    for position, view in enumerate(views.values()):
        own = Roster(view.indexes[SAMPLE])
        values, places = own.matrix(view), cohort.sorted_ids.get_indexer(own.sorted_ids)
        counts.append(nemo_neighbors(neighbors, len(own)))
        values *= at_least_kth(values, counts[-1])
        values *= 2 * reciprocal(values.sum(axis=1, keepdims=True))
        fused[np.ix_(places, places) if len(own) < n else ...] += values
        present[places, position] = 1
    together = present @ present.T
    symmetrize(np.divide(fused, together, out=fused, where=together > 0))
    if apart := int((together == 0).sum()):
        fused[together == 0] = (fused.sum() - fused.trace()) / (n * (n - 1) - apart)
        note(
            f"Gave the mean affinity to {counted(apart // 2, 'pair')} of samples in no shared view."
        )
    return cohort.square(fused, method="nemo", neighbors=counts)
