"""Which scale a table is on, judged by its typical patient, and bringing it to an additive one."""

from dataclasses import dataclass, field, replace

import numpy as np

from isn_dask.errors import InputError
from isn_dask.preparation import sizes
from isn_dask.preparation.bands import map_bands, row_statistics

SCALES = {
    "counts": "counts or abundances, so they were brought to one depth and logged",
    "intensities": "intensities, so they were logged",
    "logs": "logs, or on a like scale, and were kept so",
    "proportions": "proportions, and were kept so",
    "binary": "0/1 or genotypes, and were kept so",
}
_LARGEST_LOG = 40  # 2**40 is beyond any instrument


@dataclass(frozen=True, eq=False)
class Scale:
    """A cohort's transformation, which treats each patient alone."""

    kind: str
    offset: float = 0.0
    """Values are logged as log2(1 + x/offset), which keeps the noise of small ones small."""
    reference: np.ndarray = field(default_factory=lambda: np.zeros(0))
    """The mean counts, to whose depth everyone is brought."""

    def apply(self, values: np.ndarray) -> np.ndarray:
        """A float64 copy of patients × features on the additive scale."""

        def of(band: np.ndarray, *_: slice) -> np.ndarray:
            if not self.offset:
                return band
            band = self._at_depth(band)
            return np.copysign(np.log2(1 + np.abs(band) / self.offset), band)

        return map_bands(of, values)

    def _at_depth(self, band: np.ndarray) -> np.ndarray:
        if not len(self.reference):
            return band
        depth = sizes.depth(band, self.reference)
        return band / np.where(depth > 0, depth, 1)[:, None]


def learn_scale(values: np.ndarray, kind: str | None = None) -> Scale:
    """The transformation of a table of that `kind`, which by default its values decide."""
    low, bottom, top, high, typical, total, whole = row_statistics(_profile, 7, values)
    if kind is None:
        usual = (np.nanmedian(own) if np.isfinite(own).any() else 0 for own in (typical, total))
        kind = _kind(*np.nanmedian([low, bottom, top, high, whole], axis=1), *usual)
    if kind not in ("counts", "intensities"):
        return Scale(kind)
    scale = Scale(kind)
    if kind == "counts":
        if np.nanmedian(low) < 0:
            raise InputError(f"Counts cannot be negative, but these reach {np.nanmin(low):.3g}.")
        # As shares of each patient's total, so that one deep patient does not set the depth.
        shares = np.divide(np.nanmedian(total), total, out=np.zeros(len(total)), where=total > 0)
        seen = np.isfinite(values)
        means = shares @ np.where(seen, values, 0) / seen.sum(axis=0).clip(1)
        scale, typical = replace(scale, reference=means), typical * shares
    return replace(
        scale, offset=float(np.median(typical[typical > 0])) if (typical > 0).any() else 1
    )


def _profile(band: np.ndarray) -> list[np.ndarray]:
    typical = sizes.quantile(np.where(band == 0, np.nan, np.abs(band)), 0.5)
    whole = ~(band > np.floor(band)).any(axis=1)
    return [
        *sizes.quantile(band, [[0.0], [0.01], [0.99], [1.0]]),
        typical,
        np.nansum(band, axis=1),
        whole,
    ]


def _kind(
    low: float, bottom: float, top: float, high: float, whole: float, typical: float, total: float
) -> str:
    if low < 0:  # intensities from which a background was taken still have one long tail
        return "intensities" if top > max(_LARGEST_LOG, 4 * typical, -3 * bottom) else "logs"
    if whole and high <= 2:
        return "binary"
    if whole and bottom < 5:  # arrays' whole numbers have a floor above that
        return "counts"
    if top > _LARGEST_LOG:
        return "intensities" if bottom else "counts"
    if top > 20 * typical and (high > 1 or total < 1.01):
        return "counts"
    return "proportions" if high <= 1 else "logs"
