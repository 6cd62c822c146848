"""The steps, in their order: normalise, choose features, log, remove batches, keep the variable."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.errors import InputError
from isn_dask.notes import counted, note, recording, some
from isn_dask.options import one_of, whole_number
from isn_dask.patients.joining import by_sample
from isn_dask.preparation import sizes
from isn_dask.preparation.bands import map_bands, row_statistics, row_totals
from isn_dask.schema import FEATURE, NOTES, SAMPLE, Table, as_samples

NORMALIZATIONS = ("counts", "median", "clr")
_SCALINGS = {
    "tmm": "Scaled the counts to one depth, by TMM.",
    "depth": "Scaled the counts to one total, since they are too sparse for TMM.",
    "median": "Scaled each sample's positive values to one median.",
    "log median": "Shifted the samples to one median, since the values look like logs.",
    "clr": "Transformed the values to centred log ratios.",
}


@dataclass(frozen=True, eq=False)
class Preparation:
    """What `learn` found in a cohort. Every field is an array of floats or a JSON value."""

    features: list[str]  # those that are kept
    log: bool = False
    scaling: str | None = None  # a key of _SCALINGS
    measured: list[str] = field(default_factory=list)  # the features that sizes are taken from
    reference: np.ndarray = field(default_factory=lambda: np.zeros(0))  # counts of those
    target: float = 1.0  # the size that everyone is brought to
    floor: float = 0.0  # what stands for 0 in a log ratio
    batches: list[str] = field(default_factory=list)
    shifts: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))  # features × batches

    def apply(self, data: Table, *, batch: Any = None, fill: bool = True) -> xr.DataArray:
        """Prepare other patients, each as if alone. Absent features become gaps, with `fill`.

        `batch` puts them in the cohort's batches. Without it, none is taken off.
        """
        data = as_samples(data)
        ids = pd.Index(self.measured or self.features, dtype=object)
        if (absent := ~ids.isin(data.indexes[FEATURE])).all():
            raise InputError(
                f"The table has none of the cohort's features, such as {some(ids, 3)}. Its own "
                f"are {some(data.indexes[FEATURE], 3)}."
            )
        if fill and absent.any():
            note(f"Left {counted(int(absent.sum()), 'absent feature')} empty: {some(ids[absent])}.")
        data = data.reindex({FEATURE: ids})
        if self.log or self.scaling:
            _survey(data, self.scaling, needs_positive=self.log or self.scaling != "log median")
        codes = None if batch is None else _batches(batch, data.indexes[SAMPLE], self.batches)[0]
        data = self._applied(data, self._sizes(data), codes)
        return (
            data
            if fill or not absent.any()
            else data.drop_sel({FEATURE: ids[absent]}, errors="ignore")
        )

    def _sizes(self, data: xr.DataArray) -> np.ndarray:
        """Each patient's size, which is NaN for one with nothing measured."""

        def of(band: np.ndarray) -> np.ndarray:
            if self.scaling == "log median":
                return sizes.quantile(band, 0.5)
            if self.scaling == "clr":
                return np.exp(_means(np.log(np.where(band == 0, self.floor, band))))
            if self.scaling == "median":
                return sizes.quantile(np.where(band > 0, band, np.nan), 0.5)
            found = (sizes.tmm if self.scaling == "tmm" else sizes.depth)(band, self.reference)
            return np.where(found > 0, found, np.nan)

        if not self.scaling:
            return np.ones(data.sizes[SAMPLE])
        (found,) = row_statistics(lambda band: [of(band)], 1, data.data)
        if len(empty := data.indexes[SAMPLE][np.isnan(found)]):
            note(f"Found nothing to normalise in {counted(len(empty), 'sample')}: {some(empty)}.")
        return found

    def _scaled(self, band: np.ndarray, size: np.ndarray) -> np.ndarray:
        """Normalise and log a band of features × patients, in place."""
        if self.scaling == "log median":
            band += np.nan_to_num(self.target - size)
        elif self.scaling == "clr":
            band = np.log(np.where(band == 0, self.floor, band) / size)
        elif self.scaling:
            band *= np.nan_to_num(self.target / size, nan=1)
        if self.log:
            np.log1p(band, out=band)
            band /= np.log(2)
        return band

    def _applied(
        self, data: xr.DataArray, size: np.ndarray, codes: np.ndarray | None
    ) -> xr.DataArray:
        if len(self.features) < data.sizes[FEATURE]:
            data = data.isel({FEATURE: data.indexes[FEATURE].get_indexer(self.features)})
        if codes is None and not (self.log or self.scaling):
            return data

        def of(band: np.ndarray, features: slice, patients: slice) -> np.ndarray:
            band = self._scaled(band, size[patients])
            return band if codes is None else band - self.shifts[features, codes[patients]]

        prepared = data.copy(deep=False, data=map_bands(of, data.data.T).T)
        prepared.attrs.pop("kind", None)  # they are no longer genotypes
        return prepared


def learn(
    data: Table,
    *,
    normalize: str | None = None,
    keep: np.ndarray | None = None,
    log: bool = False,
    batch: Any = None,
    top_variable: int | None = None,
) -> tuple[Preparation, xr.DataArray]:
    """The preparation of a cohort, and the cohort prepared. `keep` is a mask of its features."""
    data = as_samples(data)
    if normalize is not None:
        one_of("normalize", normalize, NORMALIZATIONS)
    if top_variable is not None:
        whole_number("top_variable", top_variable, least=1)
    codes, batches = (None, []) if batch is None else _batches(batch, data.indexes[SAMPLE])
    # A log ratio is a log already, and the batch effects of counts are only additive in logs.
    log = normalize != "clr" and bool(log or (normalize == "counts" and batches))
    chosen = data if keep is None else data.isel({FEATURE: keep})
    with recording() as notes:
        found = Preparation(chosen.indexes[FEATURE].tolist(), log, batches=batches)
        found, size = _normalized(found, data if normalize else chosen, normalize)
        if log:
            note("Transformed the values to log2(x + 1).")
        found = _by_feature(found, chosen, size, codes, top_variable)
        prepared = found._applied(chosen, size, codes)
    return found, prepared.assign_attrs({NOTES: [*data.attrs.get(NOTES, []), *notes]})


def _normalized(
    found: Preparation, data: xr.DataArray, normalize: str | None
) -> tuple[Preparation, np.ndarray]:
    """Add what brings the patients to one size, and return their sizes too."""
    if not (normalize or found.log):
        return found, found._sizes(data)
    survey = _survey(data, normalize, needs_positive=found.log or normalize != "median")
    if (are_logs := _are_logs(survey)) and (found.log or normalize == "counts"):
        note(
            f"The values reach only {survey['high'].max():.3g} and look like logs already. If they "
            f"are, leave out {'`log` (--log)' if found.log else '`normalize` (--normalize)'}."
        )
    if normalize is None:
        return found, found._sizes(data)
    if not (are_logs or survey["positive"].any()):
        raise InputError("`normalize` (--normalize) found no value above 0 in the table.")
    scaling = "log median" if normalize == "median" and are_logs and not found.log else normalize
    reference, present = found.reference, survey[survey["positive"] > 0]
    if normalize == "counts":
        # TMM skips zeros, so it mistakes the depth where chance makes most small counts 0.
        seen, positive, total = present[["seen", "positive", "total"]].sum()
        is_sparse = positive < seen / 2 and total < 20 * positive
        scaling = "depth" if is_sparse else "tmm"
        means = (survey["total"] / survey["seen"]).fillna(0).to_numpy()
        reference = means if is_sparse else _typical(data, means > 0)
    found = replace(
        found,
        scaling=scaling,
        measured=data.indexes[FEATURE].tolist(),
        reference=reference,
        floor=float(present["least"].min() / 2) if scaling == "clr" else 0.0,
    )
    size = found._sizes(data)
    target = np.nanmean(size) if scaling == "log median" else np.exp(np.nanmean(np.log(size)))
    note(_SCALINGS[scaling])
    return replace(found, target=float(target)), size


def _survey(data: xr.DataArray, scaling: str | None, *, needs_positive: bool) -> pd.DataFrame:
    """What each feature's values are like. Those that the steps cannot take are refused."""

    def of(band: np.ndarray, *_: slice) -> np.ndarray:
        counts = (own.sum(axis=1) for own in (band == band, band > 0, band > np.floor(band)))
        ends = band, -band, np.where(band > 0, -band, np.nan)
        largest = (np.fmax.reduce(own, axis=1, initial=-np.inf) for own in ends)
        return np.transpose([np.nansum(band, axis=1), *counts, *largest])

    names = ["total", "seen", "positive", "fractions", "high", "low", "least"]
    totals = row_totals(of, data.data.T, sums=4, maxima=3)
    totals[:, -2:] *= -1
    found = pd.DataFrame(totals, data.indexes[FEATURE], names)
    step = "`normalize` (--normalize)" if scaling else "`log` (--log)"
    if needs_positive and len(negative := found.index[found["low"] < 0]):
        raise InputError(
            f"{step} needs values of at least 0, but {some(negative)} go down to "
            f"{found['low'].min():.3g}. If they are on a log scale already, leave "
            + ('out `log`, and normalise by "median" only.' if scaling else "it out.")
        )
    if scaling and len(endless := found.index[~np.isfinite(found["total"])]):
        raise InputError(f"{step} needs finite values, but {some(endless)} have infinite ones.")
    return found


def _are_logs(survey: pd.DataFrame) -> bool:
    """Logs are negative, or else small fractions without the long tail of percentages."""
    high, sums = survey["high"].max(), survey[["total", "positive", "fractions"]].sum()
    is_even = 15 * sums["total"] > high * sums["positive"]
    return bool(survey["low"].min() < 0 or (1 < high < 40 and sums["fractions"] and is_even))


def _typical(counts: xr.DataArray, present: np.ndarray) -> np.ndarray:
    """The counts of edgeR's reference: the patient whose upper quartile is most usual."""

    def of(band: np.ndarray) -> list[np.ndarray]:
        return [sizes.quantile(band.compress(present, axis=1), 0.75) / np.nansum(band, axis=1)]

    quartiles = pd.Series(row_statistics(of, 1, counts.data)[0], counts.indexes[SAMPLE])
    usual = (quartiles - quartiles.mean()).abs().sort_index().idxmin()
    return np.nan_to_num(counts.sel({SAMPLE: usual}).values.astype(np.float64))


def _batches(
    batch: Any, ids: pd.Index, known: list[str] | None = None
) -> tuple[np.ndarray, list[str]]:
    """Each patient's position among the batches, and their names."""
    labels = by_sample(batch, "batch", ids).dropna().astype(str)
    if len(lacking := ids[~ids.isin(labels.index)]):
        raise InputError(
            f"`batch` has no batch for {counted(len(lacking), 'sample')}: {some(lacking)}. It "
            f"names {some(labels.index, 3) or 'none'}. Give each sample a batch, or leave it out."
        )
    labels = labels.reindex(ids)
    if known is None and len(lone := labels[~labels.duplicated(keep=False)]):
        raise InputError(
            f"`batch` leaves {some(lone.index)} alone in {some(lone)}, and a batch of one would "
            "lose all that sets its sample apart. Join such batches, or leave the samples out."
        )
    names = sorted(labels.unique()) if known is None else known
    if ((codes := pd.Index(names).get_indexer(labels)) < 0).any():
        raise InputError(
            f"The cohort had no batch {some(labels[codes < 0].unique())}, given for "
            f"{some(ids[codes < 0])}. Its batches were {some(names) or 'not given'}."
        )
    return codes, names


def _by_feature(
    found: Preparation,
    data: xr.DataArray,
    size: np.ndarray,
    codes: np.ndarray | None,
    count: int | None,
) -> Preparation:
    """Add the batches' shifts, and keep the `count` features that vary most within batches."""
    total = len(found.features)
    count = min(count or total, total)
    if codes is None and count == total:
        return found
    groups = np.zeros(len(size), int) if codes is None else codes
    width = groups.max() + 1

    def sums(band: np.ndarray, _: slice, patients: slice) -> np.ndarray:
        seen = np.isfinite(band := found._scaled(band, size[patients]))
        cells = (width * np.arange(len(band))[:, None] + groups[patients]).ravel()
        weights = np.where(seen, band, 0).ravel(), seen.ravel()
        return np.hstack(
            [np.bincount(cells, w, width * len(band)).reshape(-1, width) for w in weights]
        )

    def squares(band: np.ndarray, features: slice, patients: slice) -> np.ndarray:
        band = found._scaled(band, size[patients]) - means[features, groups[patients]]
        return np.nansum(band * band, axis=1, keepdims=True)

    means, counts = np.hsplit(row_totals(sums, data.data.T, sums=2 * width), 2)
    means, kept = means / np.where(counts > 0, counts, np.nan), np.arange(total)
    if count < total:
        variances = row_totals(squares, data.data.T, sums=1)[:, 0] / (counts.sum(1) - 1).clip(1)
        kept = np.sort(np.argsort(-variances, kind="stable")[:count])
    if codes is not None:
        note(f"Removed the differences in mean between the batches {some(found.batches)}.")
    if count < total:
        note(f"Kept the {count:,} most variable of {total:,} features.")
    # As in limma, the batches meet at the mean of their means, whatever their sizes.
    shifts = np.nan_to_num(means - _means(means)[:, None])[kept, : len(found.batches)]
    return replace(found, features=data.indexes[FEATURE][kept].tolist(), shifts=shifts)


def _means(values: np.ndarray) -> np.ndarray:
    """Each row's mean, without `nanmean`'s warning about a row of gaps."""
    seen = (~np.isnan(values)).sum(axis=1)
    return np.nansum(values, axis=1) / np.where(seen > 0, seen, np.nan)
