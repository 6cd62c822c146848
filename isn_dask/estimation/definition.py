"""All that defines some networks: checked input, and every decision made about it."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from isn_dask.estimation.edges import Edges
from isn_dask.estimation.measurements import Measurements
from isn_dask.estimation.metrics.choice import Choice

State = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Definition:
    """A compact store keeps this. It holds ids, so it stays on the client."""

    measurements: Measurements
    samples: pd.Index  # its rows: the reference, if there is one, and then the data
    features: pd.Index
    sets: pd.DataFrame | None  # the text columns `set` and `feature`, if the nodes are sets
    edges: Edges
    gaps: bool  # whether any edge meets a gap in the background
    choice: Choice
    dtype: np.dtype
    state: State = field(default_factory=dict)  # what the method's pass over the cohort found
