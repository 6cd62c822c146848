"""What a report shows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr

from isn_dask.neighborhoods.resampling import Resampling
from isn_dask.neighborhoods.search import LEVEL

if TYPE_CHECKING:
    from isn_dask.analysis.survival import LogRank
    from isn_dask.clustering.sensitivity import Stability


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
    survival: pd.DataFrame | None
    logrank: "LogRank | None"
    markers: pd.DataFrame
    extreme: pd.DataFrame
    details: Any
    parameters: dict[str, Any]
    notes: list[str]
    pvalue: float | None = None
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
    def sizes(self) -> pd.Series:
        """The number of patients in each subtype."""
        return self.labels.value_counts().sort_index()


def p_text(pvalue: float) -> str:
    """`p = 0.03`. A p-value is never 0: that is underflow."""
    return f"p = {pvalue:.2g}" if pvalue >= 1e-300 else "p < 1e-300"
