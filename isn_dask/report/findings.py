"""What a report shows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.neighborhoods.resampling import Resampling
from isn_dask.neighborhoods.search import LEVEL
from isn_dask.notes import counted, some

if TYPE_CHECKING:
    from isn_dask.analysis.clinical import Associations
    from isn_dask.analysis.survival import Cox, LogRank
    from isn_dask.clustering.sensitivity import Stability

DISSOLVES, HOLDS = 0.6, 0.75  # a subtype's stability, or the ARI of other settings


class Doubt(str):
    """A note that casts doubt on the result, and so is one of its `warnings`."""


@dataclass(frozen=True, repr=False, eq=False)
class Findings:
    """The fields of `Subtypes`, which documents them for users."""

    labels: pd.Series
    partitions: pd.DataFrame
    fused: xr.DataArray
    views: pd.DataFrame
    view_labels: pd.DataFrame
    cluster_counts: pd.DataFrame
    silhouettes: pd.Series
    coordinates: pd.DataFrame
    stability: "Resampling | Stability | None"
    markers: pd.DataFrame
    marker_features: pd.DataFrame
    marker_values: pd.DataFrame
    pathways: pd.DataFrame
    extreme: pd.DataFrame
    details: Any
    parameters: dict[str, Any]
    notes: list[str]
    pvalue: float | None = None
    survival: pd.DataFrame | None = None
    logrank: "LogRank | None" = None
    hazards: "Cox | None" = None
    clinical: pd.DataFrame | None = None
    associations: "Associations | None" = None
    graph: Any = None
    inputs: Mapping[str, Any] = field(default_factory=dict)
    remark: str | None = None

    @property
    def is_one_cloud(self) -> bool:
        """Whether the patients were tested against a single cloud, and are like one."""
        return self.pvalue is not None and self.pvalue >= LEVEL

    @property
    def resampling(self) -> Resampling | None:
        """`stability`, if it comes from resampled patients."""
        return self.stability if isinstance(self.stability, Resampling) else None

    @property
    def warnings(self) -> list[str]:
        """What casts doubt on the result: some of the `notes`, and low stability."""
        found: list[str] = [text for text in self.notes if isinstance(text, Doubt)]
        if held := self.resampling:
            if len(loose := held.subtypes.index[held.subtypes < DISSOLVES]):
                found.append(
                    f"Resampling dissolves {counted(len(loose), 'subtype')} ({some(loose)}), with "
                    f"a stability below {DISSOLVES}."
                )
        elif self.stability and (score := self.stability.table["ari"].median()) < DISSOLVES:
            found.append(f"Other settings give other subtypes (median ARI {score:.2f}).")
        return found

    @property
    def sizes(self) -> pd.Series:
        """The number of patients in each subtype."""
        return self.labels.value_counts().sort_index()

    def leading_markers(self) -> pd.DataFrame:
        """The `view`, `subtype`, `name` and `effect` of the markers that are worth showing first.

        Those are features that are not weak, and the edges of a view that showed structure in them.
        """
        found = [pd.DataFrame(columns=["view", "subtype", "name", "effect"])]
        if len(features := self.marker_features):
            found.append(features[~features["weak"]].rename(columns={"feature": "name"}))
        if len(edges := self.markers):
            edges = edges[[self.views.loc[view].get("edge_share", 1) > 0 for view in edges["view"]]]
            found.append(
                edges.assign(name=edges["source"].astype(str) + " – " + edges["target"].astype(str))
            )
        marks = pd.concat([own[found[0].columns] for own in found if len(own)] or found)
        place = self.marker_values.columns.get_level_values(0).unique().get_indexer(marks["view"])
        order = np.lexsort([marks["effect"] < 0, marks["subtype"], place])
        return marks.iloc[order].reset_index(drop=True)


def p_text(pvalue: float) -> str:
    """`p = 0.03`. A p-value is never 0: that is underflow."""
    return f"p = {pvalue:.2g}" if pvalue >= 1e-300 else "p < 1e-300"


def rough_p_text(pvalue: float) -> str:
    """For tests by simulation, such as that against a single cloud, which vouch for few digits."""
    return "p < 0.001" if pvalue < 0.001 else p_text(pvalue)
