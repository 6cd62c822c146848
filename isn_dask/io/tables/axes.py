"""The rows or columns of a file under their final ids: renamed, chosen and merged."""

from copy import copy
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
    rule: str | None = None  # how repeats are merged

    @classmethod
    def whole(cls, ids: pd.Index, rule: str | None) -> "Axis":
        return cls(ids, np.arange(len(ids)), rule)

    @cached_property
    def groups(self) -> np.ndarray:
        """Each entry's position once repeated ids are merged."""
        return pd.factorize(self.ids)[0]

    @cached_property
    def firsts(self) -> "Axis":
        """The first entry of each id."""
        return self if self.ids.is_unique else self.where(~self.ids.duplicated())

    def where(self, keep: np.ndarray) -> "Axis":
        """The entries for which `keep` is true."""
        return self if keep.all() else Axis(self.ids[keep], self.positions[keep], self.rule)

    def moved(self, positions: np.ndarray) -> "Axis":
        """The same ids, standing for other positions."""
        moved = copy(self)  # keeps `groups`
        moved.positions = positions
        vars(moved).pop("firsts", None)
        return moved

    def part(self, wanted: np.ndarray) -> tuple["Axis", Any]:
        """The entries behind some final positions, and the order that `wanted` has them in."""
        distinct, order = np.unique(wanted, return_inverse=True)
        keep = np.zeros(len(self.ids), dtype=bool)
        keep[distinct] = True
        is_sorted = np.array_equal(distinct, wanted)
        return self.where(keep[self.groups]), slice(None) if is_sorted else order

    def check_repeats(self, written: pd.Index, kind: str, where: str) -> None:
        """Refuse repeated ids, or report their merging. `written` are the ids in the file."""
        if self.ids.is_unique:
            return
        repeated = self.ids[self.ids.duplicated()].unique()
        if self.rule is not None:
            what = counted(len(repeated), f"repeated {kind} id")
            note(f"{where}: merged {what} by {self.rule!r}: {some(repeated)}.")
            return
        at = self.positions[self.ids == repeated[0]]
        origin = f"at positions {at[0] + 1:,} and {at[1] + 1:,}"
        if (written[at] != repeated[0]).any():
            origin = some(written[at])
        raise InputError(
            f"{where} has {counted(len(repeated), f'repeated {kind} id')}: {some(repeated)} (the "
            f"first comes from the {kind}s {origin}). Remove or rename them, or set "
            f"{option(f'merge_{kind}s')} to one of {', '.join(MERGE_RULES)}. A table with a row "
            f"for each value needs {option('pivot')}."
        )

    def apply(self, values: Any, axis: int) -> Any:
        """`values` with one line for each id, in order of first appearance. Merging skips gaps."""
        firsts = self.firsts.positions
        if len(firsts) == len(self.ids) or self.rule == "first":
            is_all = np.array_equal(firsts, np.arange(values.shape[axis]))
            return values if is_all else values[:, firsts] if axis else values[firsts]
        values = np.moveaxis(np.asarray(values), axis, 0)
        repeated = self.ids.duplicated(keep=False)
        rows = pd.DataFrame(values[self.positions[repeated]], copy=False)
        groups = rows.groupby(self.groups[repeated])
        merged = groups.sum(min_count=1) if self.rule == "sum" else groups.agg(self.rule)
        result = values[firsts].astype(np.result_type(values.dtype, np.float32), copy=False)
        result[merged.index] = merged
        return np.moveaxis(result, 0, axis)
