"""The networks Dataset."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.blocks.lazy import from_window
from isn_dask.blocks.matrices import Blocks, Index, Window
from isn_dask.errors import InputError
from isn_dask.notes import some
from isn_dask.schema import EDGE, FEATURE, POPULATION, POSITION, SAMPLE, SOURCE, TARGET, WEIGHT

FORMAT_VERSION = 1
_NUMBERED = {"long_name": "position of the edge"}  # marks our labels in files that xarray writes


def positions(n_features: int) -> tuple[str, np.ndarray]:
    """The coordinate `position`."""
    return FEATURE, np.arange(n_features, dtype=np.int32)


def lazy_ends(edges: Blocks, columns: Index | None = None) -> dict[str, Any]:
    """`source` and `target`, which are the two rows of `edges`."""
    both, rows = Window.whole(edges), {SOURCE: range(1), TARGET: range(1, 2)}
    return {end: from_window(both.take(row, columns), axes=(1,)) for end, row in rows.items()}


def networks_dataset(
    arrays: dict[str, Any], samples: pd.Index, features: pd.Index, attrs: dict[str, Any]
) -> xr.Dataset:
    """Label the four arrays.

    `source` and `target` are coordinates, so that they survive arithmetic and masking. `position`
    travels with `feature`, and so shows whether that has been cut or sorted.
    """
    nets = xr.Dataset(
        {WEIGHT: ((SAMPLE, EDGE), arrays[WEIGHT]), POPULATION: (EDGE, arrays[POPULATION])},
        {
            SAMPLE: samples,
            FEATURE: features,
            POSITION: positions(len(features)),
            SOURCE: (EDGE, arrays[SOURCE]),
            TARGET: (EDGE, arrays[TARGET]),
        },
        attrs,
    )
    return with_edge_index(nets)


def with_edge_index(nets: xr.Dataset, ends: Sequence[Any] | None = None) -> xr.Dataset:
    """The networks, which xarray will now combine only with networks of the same edges.

    Labels that a user has given the edges are left to do that.
    """
    nets = without_edge_index(nets)
    if EDGE in nets.variables:
        return nets
    ends = [xr.Variable(EDGE, end) for end in ends or (nets[SOURCE].data, nets[TARGET].data)]
    index = EdgeIndex(ends, nets.get_index(FEATURE))
    return nets.assign_coords(xr.Coordinates.from_xindex(index))


def without_edge_index(nets: Any) -> Any:
    """Also without its numbers once they are plain labels, by which xarray would pair edges up."""
    index = getattr(nets, "xindexes", {}).get(EDGE)
    if index is None or not (isinstance(index, EdgeIndex) or nets[EDGE].attrs == _NUMBERED):
        return nets
    is_ours = index.to_pandas_index().equals(pd.RangeIndex(nets.sizes[EDGE]))
    return nets.drop_vars(EDGE) if is_ours else nets


class _Numbers(xr.IndexVariable):
    """0, 1, 2 …, which `concat` compares without writing them out."""

    __slots__ = ()

    def equals(self, other: Any, equiv: Any = None) -> bool:
        if isinstance(other, _Numbers):
            return self.sizes == other.sizes
        return super().equals(other, equiv)


class EdgeIndex(xr.Index):
    """Which edges there are, for xarray to compare before it combines two objects.

    It holds the features too, because a `weight` alone does not. Its labels take no memory, and
    are always 0, 1, 2 …, as if there were none.
    """

    def __init__(self, ends: Sequence[xr.Variable], features: pd.Index) -> None:
        self.ends, self.features, (self.dim,) = ends, features, ends[0].dims

    def to_pandas_index(self) -> pd.Index:
        return pd.RangeIndex(self.ends[0].size, name=self.dim)

    def create_variables(self, variables: Any = None) -> Any:
        return {self.dim: _Numbers((self.dim,), self.to_pandas_index(), _NUMBERED)}

    def equals(self, other: xr.Index, **_: Any) -> bool:
        return (
            isinstance(other, EdgeIndex)
            and self.features.equals(other.features)
            and all(map(xr.Variable.equals, self.ends, other.ends))
        )

    def join(self, other: "EdgeIndex", *_: Any, **__: Any) -> Any:
        ours, theirs = self.features, other.features
        if len(unshared := ours.symmetric_difference(theirs)):
            cause = f"only one has {some(unshared)}. Keep the shared features with `select`"
        elif ours.equals(theirs):
            cause = "they join other pairs. Use one scaffold, or keep shared edges with `select`"
        else:
            cause = "their features are in other orders. Give the tables' columns one order"
        raise InputError(f"Networks combine edge by edge, but these have different edges: {cause}.")

    reindex_like = join

    @classmethod
    def concat(cls, indexes: Any, dim: Hashable, positions: Any = None) -> "EdgeIndex":
        first = indexes[0]
        for other in indexes:
            if not first.features.equals(other.features):
                first.join(other)
        parts = zip(*(index.ends for index in indexes), strict=True)
        return cls([xr.Variable.concat(part, dim, positions) for part in parts], first.features)

    def sel(self, labels: dict[Any, Any], **_: Any) -> xr.IndexSelResult:
        return xr.IndexSelResult(labels)

    def isel(self, indexers: Mapping[Any, Any]) -> "EdgeIndex | None":
        ends = [end.isel(indexers) for end in self.ends]
        return EdgeIndex(ends, self.features) if ends[0].dims == (self.dim,) else None

    def __getitem__(self, key: Any) -> Any:
        return self.isel({self.dim: key})

    def rename(self, name_dict: Any, dims_dict: Mapping[Any, Hashable]) -> "EdgeIndex":
        dim = dims_dict.get(self.dim, self.dim)
        return EdgeIndex([xr.Variable((dim,), end.data) for end in self.ends], self.features)

    def _copy(self, deep: bool = True, memo: Any = None) -> "EdgeIndex":
        return self  # it never changes
