"""The best few columns of a stream of pieces."""

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.blocks.matrices import Index, compose
from isn_dask.estimation.selection import check_fits, edge_names
from isn_dask.options import whole_number

Columns = dict[str, np.ndarray]

_FILLING = 10_000  # columns, after which only the cells of a large t can still be empty
_ROW_BYTES = 300  # of a result's row, with the copies made while it is merged and named


class Top:
    """The `size` columns of highest score. Ties go to the earlier column; NaN never enters."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._parts: list[Columns] = []
        self._held, self._least = 0, -np.inf

    def offer(self, scores: np.ndarray, columns: Index, details: Columns) -> None:
        """Consider a piece. The `details` of the few columns that may stay are kept."""
        chosen = np.flatnonzero(scores >= self._least)
        if len(chosen) > self.size:
            chosen = chosen[scores[chosen] >= np.partition(scores[chosen], -self.size)[-self.size]]
        if len(chosen) or not self._parts:
            rows = {"score": scores[chosen], "position": np.asarray(compose(columns, chosen))}
            self._parts.append(rows | {name: own[chosen] for name, own in details.items()})
            self._held += len(chosen)
        if self._held >= 2 * self.size:
            self._prune()

    def __add__(self, other: "Top") -> "Top":
        both = Top(self.size)
        both._parts = self._parts + other._parts
        both._prune()
        return both

    def table(self) -> pd.DataFrame:
        """The details of the best columns, best first, indexed by position."""
        self._prune()
        return pd.DataFrame(self._parts[0]).drop(columns="score").set_index("position")

    def _prune(self) -> None:
        if self._parts:
            rows = {key: np.concatenate([p[key] for p in self._parts]) for key in self._parts[0]}
            best = np.lexsort((rows["position"], -rows["score"]))[: self.size]
            self._parts, self._held = [{key: row[best] for key, row in rows.items()}], len(best)
            self._least = rows["score"][best[-1]] if len(best) == self.size else -np.inf


class Thinned(dict[float, tuple[int, float]]):
    """A few columns at each height of t, with which a figure can show those that a table omits."""

    offered = 0

    def offer(self, t: np.ndarray, columns: np.ndarray) -> None:
        """Keep the first column that comes to each cell."""
        if self.offered > _FILLING:
            high = np.flatnonzero(abs(t) > 2.5)
            t, columns = t[high], columns[high]
        self.offered += len(t)
        cells, first = np.unique(np.round(64 * np.arcsinh(t / 4)) * 4 + columns % 4, True)
        for cell, at in zip(cells.tolist(), first.tolist(), strict=True):
            if cell not in self and abs(cell) < np.inf:
                self[cell] = columns[at], t[at]

    def __add__(self, other: "Thinned") -> "Thinned":
        return Thinned(other | self)

    def table(self) -> pd.DataFrame:
        """Their t, by position."""
        return pd.DataFrame(self.values(), columns=["position", "t"]).set_index("position")


def top_size(top: int | None, n_columns: int, *, tables: int = 1) -> int:
    """How many rows the option `top` asks for; None is all, if that fits in memory."""
    size = n_columns if top is None else min(n_columns, whole_number("top", top, least=1))
    check_fits(f"A table of {size * tables:,} rows (see `top`)", size * tables * _ROW_BYTES)
    return size


def named_edges(nets: xr.Dataset, table: pd.DataFrame) -> pd.DataFrame:
    """A table that is indexed by position, with `source` and `target` in front instead."""
    return edge_names(nets, table.index.to_numpy()).join(table.reset_index(drop=True))
