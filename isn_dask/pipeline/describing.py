"""Describing subtypes that have been found. Nothing here changes a label."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import xarray as xr

from isn_dask.analysis.markers import marker_edges
from isn_dask.analysis.samples import extreme_samples, extremes
from isn_dask.analysis.survival import LogRank, durations, logrank
from isn_dask.clustering.quality import ari, nmi
from isn_dask.errors import InputError
from isn_dask.io.ids import explain_mismatch
from isn_dask.notes import counted, note, some
from isn_dask.patients.joining import LEAST_SAMPLES
from isn_dask.pipeline.journal import Journal
from isn_dask.pipeline.views import View
from isn_dask.schema import NOTES, SAMPLE, is_networks, text_ids

SMALL_SUBTYPE = 5


def followed(survival: Any, samples: pd.Index, journal: Journal) -> pd.DataFrame:
    """The checked `time` and `event` of the patients who have both."""
    if not isinstance(survival, pd.DataFrame) or not {"time", "event"} <= set(survival.columns):
        raise InputError(
            "`survival` must be a DataFrame indexed by patient, with the columns `time` and "
            "`event`, as `read_clinical` returns."
        )
    journal.keep(survival.attrs.get(NOTES, ()))
    survival = survival.assign(time=durations(survival["time"]))
    known = survival[["time", "event"]].set_axis(text_ids(survival.index, SAMPLE)).dropna()
    has = samples.isin(known.index)
    if has.sum() < LEAST_SAMPLES:
        sides = {"the survival table": known.index, "the cohort": samples}
        raise InputError(
            f"Survival is known for {has.sum()} of the {len(samples):,} patients: "
            f"{explain_mismatch(sides)}"
        )
    known = known.loc[samples[has]]
    with journal.step():
        # A wrong coding should stop the job now, not after the fusion.
        logrank(pd.Series(1, known.index), known["time"], known["event"], permutations=0)
        if not has.all():
            lacking = samples[~has]
            note(
                f"The survival analysis leaves out {counted(len(lacking), 'patient')} with no time "
                f"or no event status: {some(lacking)}."
            )
    return known.astype(float)


def survival_test(
    labels: pd.Series, known: pd.DataFrame | None, *, permutations: int, seed: int
) -> LogRank | None:
    """The log-rank test among the patients who were `followed`."""
    if known is None:
        return None
    times = known["time"], known["event"]
    return logrank(labels[known.index], *times, permutations=permutations, seed=seed)


def views_alone(
    rows: Mapping[str, dict[str, Any]], own: Mapping[str, pd.Series], labels: pd.Series
) -> dict[str, pd.DataFrame]:
    """A row about each view, with the agreement of its `own` clusters; and those clusters."""
    pairs = {name: (labels[groups.index], groups) for name, groups in own.items()}
    full = [rows[name] | {"nmi": nmi(*pair), "ari": ari(*pair)} for name, pair in pairs.items()]
    return {
        "views": pd.DataFrame(full, pd.Index(list(own), name="view"), dtype=object),
        "view_labels": pd.DataFrame(own, labels.index, dtype="Int64"),
    }


def markers(
    views: Mapping[str, View], labels: pd.Series, top: int, journal: Journal
) -> pd.DataFrame:
    """The `top` marker edges of each subtype, in each view of networks."""
    tables = {}
    for name, view in views.items():
        known = labels[view.samples]
        if top and isinstance(view.data, xr.Dataset) and known.nunique() > 1:
            with journal.step(name):
                tables[name] = marker_edges(view.data, known, top=top)
    return _by_view(tables)


def extreme(
    views: Mapping[str, View],
    spreads: Mapping[str, pd.Series | None],
    labels: pd.Series,
    journal: Journal,
) -> pd.DataFrame:
    """The patients whose networks lie far from everyone's. Known `spreads` save a pass."""
    tables = {}
    for name in (name for name, view in views.items() if is_networks(view.data)):
        with journal.step(name):
            spread = spreads.get(name)
            table = extreme_samples(views[name].data) if spread is None else extremes(spread)
            table = table.loc[table["extreme"], ["ratio", "score"]]
            if len(table):
                note(
                    f"Found {counted(len(table), 'patient')} with a network far from everyone's: "
                    f"{some(table.index)}. They were kept."
                )
                tables[name] = pd.concat([labels[table.index], table], axis=1).reset_index()
    return _by_view(tables)


def _by_view(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    if not tables:
        return pd.DataFrame()
    return pd.concat(tables, names=["view"]).reset_index("view").reset_index(drop=True)


def note_small_subtypes(labels: pd.Series) -> None:
    """Warn of subtypes that may be outliers."""
    sizes = labels.value_counts()
    if len(small := sizes.index[sizes < SMALL_SUBTYPE].sort_values()):
        note(
            f"Found {counted(len(small), 'subtype')} of fewer than {SMALL_SUBTYPE} patients "
            f"({some(small)}), who may just be outliers."
        )
