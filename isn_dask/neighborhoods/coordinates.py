"""A few dozen coordinates for each patient, from a table or from products between patients."""

from dataclasses import dataclass, replace

import numpy as np

from isn_dask.blocks.eigen import leading_eigenpairs, times
from isn_dask.errors import InputError
from isn_dask.notes import counted
from isn_dask.preparation.bands import map_bands, row_statistics

_FEATURES = 2_000
_CLIP = 2.5  # standard deviations
_LONGEST = 2  # times the median patient's distance from the centre
_FEW_FEATURES = 20  # up to here, a patient's mean says more about them than about their sample


@dataclass(frozen=True, eq=False)
class Projection:
    """From a table on an additive scale to coordinates. It treats each patient alone."""

    means: np.ndarray
    technical: np.ndarray
    """Profiles over all features, of which each patient's multiple is taken off."""
    kept: np.ndarray
    """The positions of the features that the remaining fields describe."""
    limits: np.ndarray
    factors: np.ndarray
    longest: float = np.inf
    axes: np.ndarray | None = None
    origin: np.ndarray | float = 0.0

    def deviations(self, values: np.ndarray) -> np.ndarray:
        """The patients' weighted differences from the mean, with 0 for gaps."""

        def of(band: np.ndarray, *_: slice) -> np.ndarray:
            band = _without(band - self.means, self.technical).take(self.kept, axis=1)
            band[band != band] = 0
            band = band.clip(-self.limits, self.limits) * self.factors
            return band / (np.linalg.norm(band, axis=1, keepdims=True) / self.longest).clip(1)

        return map_bands(of, values, len(self.kept))

    def apply(self, values: np.ndarray) -> np.ndarray:
        return self.deviations(values) @ self.axes - self.origin

    def levels(self, values: np.ndarray) -> np.ndarray:
        """What is taken off each patient, as further coordinates."""
        if not len(self.technical):
            return np.zeros((len(values), 0))
        units = np.linalg.norm(self.technical[:, self.kept] * self.factors, axis=1)
        multiples = map_bands(
            lambda b, *_: _fit(b - self.means, self.technical), values, len(units)
        )
        return multiples * units


def learn_projection(
    values: np.ndarray,
    *,
    levelled: bool,
    clipped: bool = True,
    standardize: bool | None = None,
    weights: np.ndarray | None = None,
) -> Projection:
    """The principal axes of a table, on the features that vary most.

    By default a feature counts by the root of its standard deviation: variable features say more,
    but a few should not decide. `levelled` takes off each patient's overall level and contrast.
    """
    means, spread = row_statistics(_moments, 2, values.T)
    if not spread.any():
        raise InputError(
            f"None of the view's {counted(len(means), 'feature')} varies, so it cannot tell "
            "samples apart. Leave the view out."
        )
    technical = np.zeros((0, len(means)))
    if levelled and np.count_nonzero(spread) > _FEW_FEATURES:
        technical = np.array([spread > 0], float)
        profile = (means - means[spread > 0].mean()) * technical
        # A profile that the patients' differences outweigh may itself come from the subtypes.
        if (profile**2).sum() > (spread**2).sum():
            technical = np.r_[technical, profile]
        left = row_statistics(
            _moments, 2, map_bands(lambda b, *_: _without(b - means, technical), values).T
        )[1]
        spread = np.where(spread > 0, np.maximum(left, 1e-6 * spread), 0)
    # Standardised features are all about as variable, and all stay.
    least = 0.99 * np.sort(spread)[-_FEATURES:][0] if weights is None else 0
    kept = np.flatnonzero(spread > least)
    factors = spread[kept] ** {None: -0.5, True: -1, False: 0}[standardize]
    factors *= 1 if weights is None else np.sqrt(weights[kept])
    found = Projection(
        means, technical, kept, spread[kept] * (_CLIP if clipped else np.inf), factors
    )
    rows = found.deviations(values)
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    longest = _LONGEST * np.median(lengths) or np.inf
    rows /= (lengths / longest).clip(1)[:, None]
    rows -= (centre := rows.mean(axis=0))
    wide = rows.shape[1] > len(rows)
    variances, vectors = _principal(rows @ rows.T if wide else rows.T @ rows, len(rows))
    axes = rows.T @ vectors / np.sqrt(variances) if wide else vectors
    return replace(found, longest=float(longest), axes=axes, origin=centre @ axes)


def from_products(products: np.ndarray, *, noisy: bool = False) -> np.ndarray:
    """The principal coordinates of patients with these inner products.

    `noisy` is for networks, whose length is mostly noise that swells every component alike.
    """
    if noisy:
        lengths = np.sqrt(products.diagonal().clip(1e-300))
        products = products / lengths / lengths[:, None]
    means = products.mean(axis=0)
    centred = products - means - means[:, None] + means.mean()
    variances, vectors = _principal(centred, len(means))
    floor = 0.99 * variances[-1] if noisy and len(variances) > 5 else 0
    return vectors * np.sqrt(variances - floor)


def _moments(band: np.ndarray) -> list[np.ndarray]:
    """Each row's mean, and its standard deviation with gaps at the mean, or 0 if only rounding."""
    means = np.nan_to_num(np.nansum(band, axis=1) / (band == band).sum(axis=1))
    spread = np.sqrt(np.nansum((band - means[:, None]) ** 2, axis=1) / band.shape[1])
    return [means, np.where(spread > 1e-12 * np.abs(means), spread, 0)]


def _fit(band: np.ndarray, profiles: np.ndarray) -> np.ndarray:
    """Each row's least-squares multiples of the `profiles`, on the features that it has."""
    seen, count = band == band, len(profiles)
    if seen.all():
        return band @ profiles.T @ np.linalg.pinv(profiles @ profiles.T)
    squares = seen @ (profiles[:, None] * profiles).reshape(count**2, -1).T
    products = np.where(seen, band, 0) @ profiles.T
    return (np.linalg.pinv(squares.reshape(-1, count, count)) @ products[..., None])[..., 0]


def _without(band: np.ndarray, profiles: np.ndarray) -> np.ndarray:
    return band - _fit(band, profiles) @ profiles if len(profiles) else band


def _principal(products: np.ndarray, n_samples: int) -> tuple[np.ndarray, np.ndarray]:
    """The leading eigenpairs that describe a cohort: as many as the root of its size."""
    n, count = len(products), min(int(np.clip(np.sqrt(n_samples), 10, 30)), max(1, n_samples - 2))
    variances, vectors = leading_eigenpairs(lambda rows: times(rows, products), n, min(count, n))
    real = variances > 1e-9 * variances[0]
    return variances[real], vectors[:, real]
