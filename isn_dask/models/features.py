"""Views side by side as one matrix, scaled as the samples that a model learnt from were."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.errors import InputError
from isn_dask.notes import counted, note, some
from isn_dask.patients.joining import Roster, is_several, named, shared_samples
from isn_dask.patients.tables import gathered, join_views
from isn_dask.schema import FEATURE, SAMPLE, as_samples, is_networks

VIEW = "view"


def several(views: Any) -> dict[str, Any]:
    """One view, or a list or dict of them, by name."""
    return named(views if is_several(views) else [views])


def joined_tables(views: Any) -> tuple[Roster, dict[str, xr.DataArray]]:
    """Tables by name, and the samples that they share. Networks are refused."""
    return join_views(_tables(views))


class Features:
    """The features of `tables`, with their means and spreads among the samples `ids`.

    `index` names the columns by (view, feature), and `parts` has each view's range of them.
    """

    def __init__(
        self, tables: Mapping[str, xr.DataArray], ids: pd.Index, *, standardize: bool
    ) -> None:
        self.ids = {name: table.get_index(FEATURE) for name, table in tables.items()}
        ends = np.cumsum([0, *map(len, self.ids.values())]).tolist()
        self.parts = {name: slice(*span) for name, span in zip(tables, pairwise(ends), strict=True)}
        self.index = pd.MultiIndex.from_tuples(
            [(name, one) for name, own in self.ids.items() for one in own], names=[VIEW, FEATURE]
        )
        values = self._raw(tables, ids)
        seen = (~np.isnan(values)).sum(axis=0)
        self.means = np.nansum(values, axis=0) / np.maximum(seen, 1)
        values -= self.means
        spreads = np.sqrt(np.nansum(values**2, axis=0) / np.maximum(seen - 1, 1))
        self.varies = spreads > 1e-14 * np.abs(self.means)
        self.scales = np.where(self.varies, spreads if standardize else 1.0, np.inf)
        for name, part in self.parts.items():
            if not self.varies[part].any():
                raise InputError(f"No feature of {name} varies between the samples. Leave it out.")
            if len(flat := self.ids[name][~self.varies[part]]):
                note(f"Ignored {counted(len(flat), 'constant feature')} of {name}: {some(flat)}.")

    def matrix(self, tables: Mapping[str, xr.DataArray], ids: pd.Index) -> np.ndarray:
        """The centred and scaled rows of the samples `ids`. Gaps become 0, and are reported."""
        values = self._raw(tables, ids)
        values -= self.means
        values /= self.scales
        for name, part in self.parts.items():
            if (gaps := np.isnan(values[:, part])).any():
                values[:, part][gaps] = 0
                note(
                    f"Filled {counted(int(gaps.sum()), 'missing value')} in {name} with the "
                    f"feature's mean, for {some(ids[gaps.any(axis=1)], 3)}."
                )
        return values

    def of(self, views: Any) -> tuple[pd.Index, np.ndarray]:
        """The ids and the `matrix` of other samples. Views and features are matched by name."""
        tables = {name: as_samples(view) for name, view in _tables(views).items()}
        if not isinstance(views, Mapping) and len(tables) == len(self.ids):
            tables = dict(zip(self.ids, tables.values(), strict=True))
        if set(tables) != set(self.ids):
            raise InputError(f"The model has the views {some(self.ids)}, but got {some(tables)}.")
        ids = shared_samples({name: table.get_index(SAMPLE) for name, table in tables.items()})
        return ids, self.matrix(tables, ids)

    def split(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """Each view's columns of a `matrix`."""
        return {name: values[:, part] for name, part in self.parts.items()}

    def _raw(self, tables: Mapping[str, xr.DataArray], ids: pd.Index) -> np.ndarray:
        values = np.empty((len(ids), len(self.index)))
        for name, features in self.ids.items():
            table, own = tables[name], values[:, self.parts[name]]
            columns = table.get_index(FEATURE).get_indexer(features)
            if len(lacking := features[columns < 0]):
                raise InputError(
                    f"{name} lacks {counted(len(lacking), 'feature')} of the model: "
                    f"{some(lacking)}. Add them, as NaN if they were not measured."
                )
            own[:] = gathered(table)[np.ix_(table.get_index(SAMPLE).get_indexer(ids), columns)]
            if len(infinite := features[np.isinf(own).any(axis=0)]):
                raise InputError(
                    f"There are infinite values in {name}, for {some(infinite)}. Make them NaN "
                    "or finite."
                )
            if len(empty := ids[np.isnan(own).all(axis=1)]):
                raise InputError(f"{name} has no value for {some(empty)}. Leave those out.")
        return values


def by_view(features: pd.Index) -> dict[str, list[str]]:
    """(view, feature) pairs as a list for each view, in their order."""
    found: dict[str, list[str]] = {}
    for view, feature in features:
        found.setdefault(view, []).append(feature)
    return found


def stacked(fitted: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`fitted` with those of `rows` that it lacks below it, and where each of `rows` is then.

    Samples are known by their values, since two arrays without ids both count from 0.
    """
    places = {row.tobytes(): place for place, row in enumerate(fitted)}
    keys = [row.tobytes() for row in rows]
    new = {key: row for key, row in zip(keys, rows, strict=True) if key not in places}
    order = sorted(new)  # so that the order of `rows` decides no tie
    places |= {key: place for place, key in enumerate(order, start=len(fitted))}
    return np.vstack([fitted, *(new[key] for key in order)]), np.array([places[k] for k in keys])


def _tables(views: Any) -> dict[str, Any]:
    tables = several(views)
    if networks := [name for name, view in tables.items() if is_networks(view)]:
        raise InputError(
            f"This model needs tables of features, but {some(networks)} holds networks. Use their "
            "node strengths (`strength`, --strengths), or a table of chosen edges."
        )
    return tables
