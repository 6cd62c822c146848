"""Joining inputs by sample id.

Methods compute with the samples sorted by id, so ties, rounding and random draws cannot depend on
the input's order, and they label their results in the order that the user gave.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.blocks.threads import in_threads
from isn_dask.errors import InputError
from isn_dask.kernels import squares
from isn_dask.notes import counted, note, some
from isn_dask.schema import SAMPLE, Table, square, text_ids

Views: TypeAlias = Sequence[Table] | Mapping[str, Table]
"""Several views of the same samples: a list, or a dict by view name."""

LEAST_SAMPLES = 3


def shared_samples(ids: Mapping[str, Iterable[Any]], *, partial: bool = False) -> pd.Index:
    """The samples that every named input has, in the first one's order. The others are reported.

    With `partial`, the samples that any input has.
    """
    indexes = {name: text_ids(own, SAMPLE) for name, own in ids.items()}
    everyone, *others = indexes.values()
    shared = everyone
    for other in others:
        if not other.equals(everyone):
            shared = shared[shared.isin(other)]
            everyone = everyone.append(other[~other.isin(everyone)])
    if len(shared) == len(everyone):
        return everyone
    if not partial and len(shared) < LEAST_SAMPLES:
        sides = "; ".join(f"{name} has {some(index, 3)}" for name, index in indexes.items())
        raise InputError(
            f"The inputs have {counted(len(shared), 'sample')} in common, which is too few: "
            f"{sides}. Write the ids in the same way everywhere."
        )
    for name, index in indexes.items():
        absent = everyone[~everyone.isin(index)].sort_values()
        if len(absent):
            fate = "Kept" if partial else "Left out"
            note(f"{fate} {counted(len(absent), 'sample')} absent from {name}: {some(absent)}.")
    return everyone if partial else shared


class Roster:
    """A set of samples in two orders: the user's (`ids`) and the working one (`sorted_ids`)."""

    def __init__(self, ids: pd.Index) -> None:
        if len(ids) < LEAST_SAMPLES:
            raise InputError(f"This needs at least {LEAST_SAMPLES} samples, but got {len(ids)}.")
        self.ids = ids
        self.sorted_ids = ids.sort_values()
        self.ranks = self.sorted_ids.get_indexer(ids)  # each id's place in the working order

    def __len__(self) -> int:
        return len(self.ids)

    def positions(self, labelled: xr.DataArray) -> np.ndarray:
        """The rows of `labelled` that give the working order."""
        return labelled.indexes[SAMPLE].get_indexer(self.sorted_ids)

    def matrix(self, matrix: xr.DataArray) -> np.ndarray:
        """A copy of a square matrix in the working order."""
        return submatrix(matrix.values, self.positions(matrix))

    def square(self, values: np.ndarray, **attrs: Any) -> xr.DataArray:
        """Label a matrix that is in the working order."""
        if not self.ids.equals(self.sorted_ids):
            values = submatrix(values, self.ranks)
        return square(values, self.ids, **attrs)

    def series(self, values: np.ndarray, name: str) -> pd.Series:
        """Label a vector that is in the working order."""
        return pd.Series(values[self.ranks], self.ids, name=name)

    def frame(self, values: np.ndarray, columns: Iterable[Any]) -> pd.DataFrame:
        """Label rows that are in the working order."""
        return pd.DataFrame(values[self.ranks], self.ids, columns)


def submatrix(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """A C-ordered copy of the rows and columns at `positions`."""
    if values.flags.f_contiguous and not values.flags.c_contiguous:
        return np.ascontiguousarray(submatrix(values.T, positions).T)
    # Read-only and writable arrays would each be compiled for.
    source = np.ascontiguousarray(values).view()
    source.flags.writeable = False
    out = np.empty((len(positions), len(positions)))
    in_threads(squares.gather, source, positions.astype(np.uintp), out, entries=out.size)
    return out


def is_several(views: Any) -> bool:
    """Whether `views` is a collection of views. A Dataset is a mapping too, but is one view."""
    return isinstance(views, Mapping | list | tuple) and not isinstance(views, xr.Dataset)


def named(views: Views) -> dict[str, Table]:
    """Views by name; those of a list are `view 1`, `view 2` and so on."""
    if not is_several(views) or not views:
        raise InputError(
            f"Expected a list or dict with at least one view, but got a {type(views).__name__}."
        )
    if isinstance(views, Mapping):
        return {str(name): view for name, view in views.items()}
    return {f"view {number}": view for number, view in enumerate(views, start=1)}


def by_sample(values: Any, name: str, like: pd.Index | None = None) -> pd.Series:
    """One value per sample as a Series with text ids. A plain array takes the ids in `like`."""
    if isinstance(values, xr.DataArray) and values.ndim == 1:
        values = values.to_series()
    if isinstance(values, pd.Series | Mapping):
        series = pd.Series(values)
        return series.set_axis(text_ids(series.index, SAMPLE))
    if np.ndim(values) != 1:
        raise InputError(f"Expected one value per sample in `{name}`, such as a Series.")
    if like is not None and len(like) != len(values):
        raise InputError(
            f"`{name}` has {counted(len(values), 'value')} and no ids, for "
            f"{counted(len(like), 'sample')}. Pass a Series indexed by sample."
        )
    return pd.Series(values, text_ids(range(len(values)), SAMPLE) if like is None else like)


def join_values(**columns: Any) -> pd.DataFrame:
    """Per-sample values side by side and sorted by id, for the samples that have them all."""
    labelled = (k for k, v in columns.items() if isinstance(v, pd.Series | Mapping | xr.DataArray))
    first = next(labelled, next(iter(columns)))
    like = by_sample(columns[first], first).index
    series = {name: by_sample(values, name, like).dropna() for name, values in columns.items()}
    ids = shared_samples({f"`{name}`": own.index for name, own in series.items()}).sort_values()
    return pd.DataFrame({name: own.reindex(ids) for name, own in series.items()})
