"""From the tables and sets that `networks` is given to measurements, noting every decision."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.blocks.matrices import as_index, as_key, cut, digest
from isn_dask.blocks.resources import Budget
from isn_dask.errors import InputError
from isn_dask.estimation.measurements import IMPUTATIONS, Measurements, by_feature, snapshot
from isn_dask.estimation.metrics.choice import Choice
from isn_dask.estimation.metrics.nodes import LEAST_BACKGROUND
from isn_dask.estimation.screening import Screened, recognise_calls, screen
from isn_dask.estimation.sets import in_sets, members, restricted
from isn_dask.notes import counted, note, some
from isn_dask.options import fraction, one_of
from isn_dask.schema import FEATURE, SAMPLE

COMPARED_FEATURES = 500  # at a time, between a new sample and its namesake in the reference
TELLING_FEATURES = 10  # on fewer, two samples may be equal by chance


@dataclass(frozen=True, eq=False)
class Inputs:
    """Measurements, with their ids and what is known of their values."""

    measurements: Measurements
    nodes: pd.Index
    sets: pd.DataFrame | None
    kept: np.ndarray  # their columns among the features that were screened
    everyone: Screened  # the reference, if there is one, and then the data
    background: Screened

    def report(self, nodes: np.ndarray, choice: Choice, leaves_out: bool) -> bool:
        """Report on the features of `nodes`. Returns whether gaps remain in their background."""
        used, pooled = self._features(nodes), self.sets is not None
        impute, reference = self.measurements.impute, self.measurements.reference_size
        if impute != "none":
            value = "commonest value" if impute == "mode" else impute
            consequence = f"Each was filled with its feature's {value}."
        else:
            consequence = (
                f"Each {'pair of features' if pooled else 'edge'} uses the samples that have both "
                f"ends (at least {LEAST_BACKGROUND})"
                + ("." if pooled else ", and is NaN for the others.")
            )
        self.everyone.report_gaps(used, consequence)
        gappy = self.background.gappy(used)
        if leaves_out and choice.measure and choice.measure.is_correlation and not reference:
            self.background.report_lone(
                np.setdiff1d(used, gappy) if impute == "mean" else used,
                "their pairs are not pooled" if pooled else "their edges are NaN",
            )
        return impute == "none" and len(gappy) > 0

    def everything(self, method: str) -> Measurements:
        """With the constant features too, for a method that surveys them and allows no gaps."""
        everyone, found = self.everyone, self.measurements
        if found.impute == "none" and len(gappy := everyone.gappy(self.kept)):
            raise InputError(
                f"The method {method!r} needs a complete table, but values are missing in "
                f"{everyone.cells(gappy, np.isnan)}. Fill them with `impute`, leave those features "
                "out with `min_observed` 1, or use 'lioness'."
            )
        complete = np.flatnonzero(everyone.summary.observed == len(everyone.samples))
        table = everyone.table.take(columns=as_index(np.union1d(self.kept, complete)))
        return replace(found, table=table)

    def check_products(self, nodes: np.ndarray, dtype: np.dtype) -> None:
        """Refuse values whose dot products `dtype` cannot hold."""
        used, (low, high, *_) = self._features(nodes), self.everyone.summary
        size = np.maximum(abs(low[used]), abs(high[used]))
        second, first = np.argsort(size)[[-2 if len(size) > 1 else -1, -1]]
        room = float(np.finfo(dtype).max) / (4 * len(self.everyone.samples))
        if np.sqrt(size[first]) * np.sqrt(size[second]) > np.sqrt(room):
            raise InputError(
                f"{self.everyone.features[used[first]]!r} reaches {size[first]:.3g}, so dot "
                f"products would overflow {dtype.name}. Rescale the table"
                + (", or use dtype float64." if dtype == np.float32 else ".")
            )

    def _features(self, nodes: np.ndarray) -> np.ndarray:
        return self.kept[self.measurements.columns(nodes)]


def gather(
    data: xr.DataArray,
    reference: xr.DataArray | None,
    sets: pd.DataFrame | None,
    impute: str | None,
    min_observed: float,
    limit: Budget,
) -> Inputs:
    """Check the values, and choose the features and nodes."""
    one_of("impute", "none" if impute is None else impute, IMPUTATIONS)
    fraction("min_observed", min_observed)
    tables = [data] if reference is None else [reference, data]
    _check_sizes(tables)
    features = _shared_features(data, reference)
    if sets is not None:
        features = features[in_sets(sets, features)]
    arrays = [_columns(table, features) for table in tables]
    samples = tables[0].indexes[SAMPLE].append([t.indexes[SAMPLE] for t in tables[1:]])
    everyone, calls = recognise_calls(
        screen(snapshot(arrays, limit), samples, features),
        declared=any(table.attrs.get("kind") == "genotypes" for table in tables),
        grouped=sets is not None,
    )
    reference_size = 0 if reference is None else len(reference)
    background = everyone.rows(range(reference_size)) if reference_size else everyone
    kept = background.usable(min_observed, tables[0].dtype)

    nodes, grouping = features[kept], None
    if sets is not None and len(kept):
        sets = restricted(sets, nodes)
        nodes, grouping = members(sets, nodes)
    if len(nodes) < 2:
        what = "features" if sets is None else "sets with features"
        raise InputError(f"Networks need 2 {what} that vary, but the table has {len(nodes)}.")
    if reference_size:
        _check_apart(everyone, reference_size, kept)
    impute = impute or ("mode" if calls else "none")
    token = digest(everyone.token, samples, features[kept], impute, *(grouping or ()))
    table = everyone.table.take(columns=as_index(kept))
    found = Measurements(table, token, grouping, reference_size, bool(everyone.missing), impute)
    return Inputs(found, nodes, sets, kept, everyone, background)


def _check_sizes(tables: list[xr.DataArray]) -> None:
    samples, what = tables[0].indexes[SAMPLE], "table" if len(tables) == 1 else "reference"
    if len(samples) < LEAST_BACKGROUND:
        raise InputError(
            f"Networks need at least {LEAST_BACKGROUND} samples, but the {what} has {len(samples)} "
            f"({some(samples)}). If those are features, it is transposed."
        )
    for axis in (SAMPLE, FEATURE):
        if not tables[-1].sizes[axis]:
            raise InputError(f"The table has no {axis}s.")


def _shared_features(data: xr.DataArray, reference: xr.DataArray | None) -> pd.Index:
    """In the reference's order, so that every batch of new samples gets the same edges."""
    ours = data.indexes[FEATURE]
    if reference is None:
        return ours
    theirs = reference.indexes[FEATURE]
    shared = theirs[theirs.isin(ours)]
    if not len(shared):
        raise InputError(
            f"The table and the reference share no feature: the table has {some(ours, 3)} and the "
            f"reference has {some(theirs, 3)}. Give both the same ids, with samples in rows."
        )
    for name, ids in (("table", ours), ("reference", theirs)):
        if len(alone := ids[~ids.isin(shared)]):
            count = counted(len(alone), "feature")
            note(f"Left out {count} that only the {name} has: {some(alone)}.")
    return shared


def _columns(table: xr.DataArray, features: pd.Index) -> np.ndarray:
    own = table.indexes[FEATURE]
    return (
        table.data
        if own is features
        else table.data[:, as_key(as_index(own.get_indexer(features)))]
    )


def _check_apart(everyone: Screened, reference_size: int, features: np.ndarray) -> None:
    """A shared id alone proves nothing: tumours may be set against the same patients' controls."""
    ids = everyone.samples[reference_size:]
    namesakes = everyone.samples[:reference_size].get_indexer(ids)
    new = np.flatnonzero(namesakes >= 0)
    for part in cut(features, COMPARED_FEATURES):
        if not len(new):
            return
        values = by_feature(everyone.table, as_index(part))
        x, y = values[:, reference_size + new], values[:, namesakes[new]]
        new = new[((x == y) | ((x != x) & (y != y))).all(axis=0)]
    if not len(new):
        return
    found = (
        f"The reference holds {counted(len(new), 'sample')} of the table with the same id and "
        f"values: {some(ids[new])}."
    )
    if len(features) < TELLING_FEATURES:
        note(found)
        return
    raise InputError(
        f"{found} Take them out of one of the two. For the networks of some members of a cohort, "
        "use `samples` (--samples) and no reference."
    )
