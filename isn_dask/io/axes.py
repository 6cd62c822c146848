"""The rows or columns of a file under their final ids: renamed, chosen and merged."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from isn_dask.errors import InputError
from isn_dask.io.files import option
from isn_dask.notes import counted, note, some

MERGE_RULES = ("mean", "median", "sum", "max", "first")


@dataclass
class Axis:
    """Ids, repeats allowed, and the position in the file that each stands for."""

    ids: pd.Index
    positions: np.ndarray

    @classmethod
    def whole(cls, ids: pd.Index) -> "Axis":
        return cls(ids, np.arange(len(ids)))

    @cached_property
    def groups(self) -> np.ndarray:
        """Each entry's position once repeated ids are merged."""
        return pd.factorize(self.ids)[0]

    @cached_property
    def firsts(self) -> "Axis":
        """The first entry of each id."""
        return self.where(~self.ids.duplicated())

    def where(self, keep: np.ndarray) -> "Axis":
        """The entries for which `keep` is true."""
        return Axis(self.ids[keep], self.positions[keep])

    def check_repeats(self, written: pd.Index, kind: str, where: str, rule: str | None) -> None:
        """Refuse repeated ids, or report their merging. `written` are the ids in the file."""
        if self.ids.is_unique:
            return
        repeated = self.ids[self.ids.duplicated()].unique()
        if rule is not None:
            what = counted(len(repeated), f"repeated {kind} id")
            note(f"{where}: merged {what} by {rule!r}: {some(repeated)}.")
            return
        at = self.positions[self.ids == repeated[0]]
        origin = f"numbers {at[0] + 1:,} and {at[1] + 1:,}"
        if (written[at] != repeated[0]).any():
            origin = some(written[at])
        raise InputError(
            f"{where} has {counted(len(repeated), f'repeated {kind} id')}: {some(repeated)} (the "
            f"first comes from the {kind}s {origin}). Remove or rename them, or set "
            f"{option(f'merge_{kind}s')} to one of {', '.join(MERGE_RULES)}."
        )

    def apply(self, values: Any, rule: str | None) -> Any:
        """One row of `values` for each id, in order of first appearance. Merging skips gaps."""
        firsts = self.firsts.positions
        if len(firsts) == len(self.ids) or rule == "first":
            return values if np.array_equal(firsts, np.arange(len(values))) else values[firsts]
        values = np.asarray(values)
        repeated = self.ids.duplicated(keep=False)
        rows = pd.DataFrame(values[self.positions[repeated]], copy=False)
        groups = rows.groupby(self.groups[repeated])
        merged = groups.sum(min_count=1) if rule == "sum" else groups.agg(rule)
        result = values[firsts].astype(np.result_type(values.dtype, np.float32), copy=False)
        result[merged.index] = merged
        return result
