"""Patients who are far from everyone, or nearly the same as another. Neither makes a subtype."""

import numpy as np

from isn_dask.neighborhoods.graphs import neighbor_number, neighbors_of
from isn_dask.preparation import sizes
from isn_dask.preparation.bands import map_bands, row_statistics

_ODD, _WILD = 2.5, 10  # times the median patient's distance from the features' medians
_TWIN = 0.15  # of the distance to the third nearest patient
_LEAST_FEATURES = 20  # below this, patients may be near each other by chance


def tame_odd(values: np.ndarray) -> np.ndarray:
    """Draw the odd patients in to a usual distance, in place, and return a mask of them.

    Many far patients are a group or a long tail, and are left alone unless they are wild.
    """
    (medians,) = row_statistics(lambda band: [sizes.quantile(band, 0.5)], 1, values.T)

    def distances(band: np.ndarray) -> list[np.ndarray]:
        return [np.sqrt(np.nansum((band - medians) ** 2, axis=1) / (band == band).sum(axis=1))]

    (ratios,) = row_statistics(distances, 1, values)
    ratios /= np.nanmedian(ratios) or np.inf
    few = max(3, neighbor_number(len(values)) // 2)
    for least, most in ((_ODD, few), (_WILD, max(few, len(values) // 20))):
        if (odd := ratios > least).sum() <= min(most, len(values) // 4):
            values[odd] = medians + (values[odd] - medians) / ratios[odd, None]
            return odd
    return np.zeros(len(values), bool)


def twins(values: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Pairs of rows whose values are nearly the same, the earlier row first.

    Many patients who are all alike, such as those without any alteration, are not duplicates.
    """
    nearest = neighbors_of(points[:, :12], 3)[0]

    def squares(band: np.ndarray, rows: slice, _: slice) -> np.ndarray:
        apart = (band[:, None] - values[nearest[rows][:, [0, -1]]]) ** 2
        shared = (apart == apart).sum(axis=2)
        return np.where(shared < _LEAST_FEATURES, np.inf, np.nansum(apart, axis=2) / shared)

    first, third = map_bands(squares, values, 2).T
    close = np.flatnonzero(first < _TWIN**2 * np.minimum(third, np.median(third)))
    return np.unique(np.sort(np.c_[close, nearest[close, 0]]), axis=0)
