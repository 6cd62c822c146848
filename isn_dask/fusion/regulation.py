"""Directed regulator → target networks, which WSNF and CSPRV take as prior knowledge."""

from typing import Any

import numpy as np
import pandas as pd

from isn_dask.errors import InputError
from isn_dask.notes import counted, note
from isn_dask.options import fraction
from isn_dask.schema import FEATURE


def pagerank(regulation: Any, *, damping: float = 0.85) -> pd.Series:
    """WSNF's importance of each feature in a two-column table of regulators and their targets.

    Targets pass their rank to their regulators: R_i = (1 − damping)/N + damping·Σ R_j/L_j over the
    targets j of i, where j has L_j regulators. The ranks sum to 1.
    """
    damping = fraction("damping", damping, one=False)
    links = regulations(regulation)
    codes, ids = pd.factorize(links.to_numpy().T.ravel(), sort=True)
    regulators, targets = codes.reshape(2, -1)
    shares = damping / np.bincount(targets)[targets]
    ranks, change = np.full(len(ids), 1 / len(ids)), 1.0
    while change > 1e-12:
        passed = np.bincount(regulators, ranks[targets] * shares, len(ids))
        previous, ranks = ranks, passed + (1 - damping) / len(ids)
        change = np.abs(ranks - previous).sum()
    return pd.Series(ranks / ranks.sum(), pd.Index(ids, name=FEATURE), name="rank")


def regulations(regulation: Any) -> pd.DataFrame:
    """The distinct pairs in the first two columns, as sorted text: `regulator` and `target`."""
    is_frame = isinstance(regulation, pd.DataFrame)
    table = regulation if is_frame else pd.DataFrame(regulation, dtype=object)
    if table.shape[1] < 2 or table.iloc[:, :2].dropna().empty:
        raise InputError("Expected a regulatory network: a table of regulators and their targets.")
    links = table.iloc[:, :2].dropna().astype(str).set_axis(["regulator", "target"], axis=1)
    links = links.drop_duplicates().sort_values(["regulator", "target"])
    if dropped := len(table) - len(links):
        note(
            f"Left out {counted(dropped, 'repeated or incomplete row')} of the regulatory network."
        )
    return links
