"""Describing subtypes that have been found. Nothing here changes a label."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from isn_dask.analysis.samples import extreme_samples, extremes
from isn_dask.clustering.quality import ari, nmi
from isn_dask.notes import counted, note, some
from isn_dask.pipeline.journal import Journal
from isn_dask.pipeline.views import View
from isn_dask.report.findings import Doubt
from isn_dask.schema import is_networks

SMALL_SUBTYPE = 5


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
    return by_view(tables)


def by_view(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """One table, whose first column names the view."""
    if not tables:
        return pd.DataFrame()
    return pd.concat(tables, names=["view"]).reset_index("view").reset_index(drop=True)


def note_small_subtypes(labels: pd.Series) -> None:
    """Warn of subtypes that may be outliers."""
    sizes = labels.value_counts()
    if len(small := sizes.index[sizes < SMALL_SUBTYPE].sort_values()):
        found = f"Found {counted(len(small), 'subtype')} of fewer than {SMALL_SUBTYPE} patients"
        note(Doubt(f"{found} ({some(small)}), who may just be outliers."))
