"""The measurements behind networks, and the same edges made from other measurements."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.blocks.lazy import window_of
from isn_dask.blocks.matrices import Window, as_array, digest
from isn_dask.blocks.resources import Budget, budget
from isn_dask.errors import InputError
from isn_dask.estimation.dataset import networks_dataset
from isn_dask.estimation.definition import Definition
from isn_dask.estimation.edges import NODE, AllPairs, EdgeList, Edges
from isn_dask.estimation.inputs import gather
from isn_dask.estimation.measurements import Measurements, Values, snapshot
from isn_dask.estimation.methods import recipe_of
from isn_dask.estimation.metrics.choice import Choice
from isn_dask.estimation.networks import lazy_arrays
from isn_dask.estimation.origins import definition_of
from isn_dask.estimation.recipe import Recipe
from isn_dask.estimation.screening import screen
from isn_dask.estimation.selection import check_fits, features_of, fetch, is_dense
from isn_dask.estimation.sets import SET, members
from isn_dask.notes import counted, some
from isn_dask.schema import FEATURE, SAMPLE, SOURCE, TARGET, as_samples, weights_of


@dataclass(frozen=True, eq=False)
class Source:
    """What some edges are made from. New networks are LIONESS's, with no reference."""

    table: Window  # (samples, features): any reference, and then the networks' samples
    samples: pd.Index  # the latter
    features: pd.Index
    nodes: pd.Index
    sets: pd.DataFrame | None
    edges: Edges
    choice: Choice
    dtype: np.dtype
    device: str
    limit: Budget

    def values(self, samples: pd.Index, *, reference: bool = False) -> np.ndarray:
        """These samples' measurements, below the reference's if asked."""
        first = self.table.shape[0] - len(self.samples)
        rows = np.r_[: first * reference, first + self.samples.get_indexer(samples)]
        check_fits("Holding the measurements", 24 * len(rows) * len(self.features))
        return self.table.take(rows).read()

    def networks(self, values: np.ndarray, samples: pd.Index) -> xr.Dataset:
        """The networks of `values`, whose rows are these samples."""
        return networks_dataset(lazy_arrays(self.recipe(values)), samples, self.nodes, {})

    def recipe(self, values: np.ndarray) -> Recipe:
        """The weights of `values`. A feature that is constant in them gives NaN."""
        samples = pd.RangeIndex(len(values))
        found = screen(snapshot([values], self.limit), samples, self.features)
        sets = None if self.sets is None else members(self.sets, self.features)[1]
        measurements = Measurements(found.table, digest(found.token, *sets or ()), sets)
        low, high, observed, _ = found.summary
        gaps = not ((observed == len(values)) & (low < high)).all()
        made_of = measurements, samples, self.features, self.sets, self.edges, gaps
        return recipe_of(Definition(*made_of, self.choice, self.dtype), self.device, self.limit)


def source_of(nets: xr.Dataset, data: Any = None) -> Source | None:
    """From `data` if that is given, else from the networks' own measurements, if they have any."""
    weights, samples = weights_of(nets).data, nets.get_index(SAMPLE).astype(str)
    nodes, d = features_of(nets), definition_of(weights)
    sets = d.sets if d else None
    if data is None and not (d and nodes.isin(d.features if sets is None else sets[SET]).all()):
        return None
    edges: Edges = AllPairs(len(nodes))
    if not is_dense(nets):
        used, ends = np.unique(fetch(nets[SOURCE].data, nets[TARGET].data), return_inverse=True)
        nodes, edges = nodes[used], EdgeList(ends.reshape(2, -1).astype(NODE), len(used))
    features = nodes
    if sets is not None:
        sets = sets.set_index(SET).loc[nodes].rename_axis(SET).reset_index()
        features = pd.Index(sets[FEATURE].unique())
    choice = d.choice if d else _choice(nets.attrs)
    window = window_of(weights)
    device = getattr(window and window.blocks, "device", "auto")
    limit = getattr(window and window.blocks, "limit", None) or budget()
    if d and window and data is None:
        measurements, known, first = d.measurements, d.features, d.measurements.reference_size
        rows = np.r_[:first, first + as_array(window.rows)]
    else:
        data = as_samples(data)
        rows = _places(samples, data.indexes[SAMPLE], SAMPLE)
        data = data[:, _places(features, data.indexes[FEATURE], FEATURE)]
        inputs = gather(data, None, None, nets.attrs.get("impute"), 0, limit)
        measurements, known = inputs.measurements, features[inputs.kept]
    table = Window(Values(measurements), rows, _places(features, known, FEATURE))
    choice = Choice("lioness", choice.metric, choice.pool, "lioness")
    dtype = np.result_type(weights.dtype, np.float32)
    return Source(table, samples, features, nodes, sets, edges, choice, dtype, device, limit)


def _choice(attrs: dict[Any, Any]) -> Choice:
    if attrs.get("nodes") != "features" or "metric_fingerprint" in attrs:
        raise InputError(
            "`data` (--data) cannot rebuild these networks, which were made from sets or by your "
            "own function, or have lost their attributes. Pass them as `networks` returns them."
        )
    return Choice.of(attrs)


def _places(wanted: pd.Index, known: pd.Index, kind: str) -> np.ndarray:
    places = known.get_indexer(wanted)
    if len(lacking := wanted[places < 0]):
        raise InputError(
            f"The measurements lack {counted(len(lacking), kind)} of the networks: {some(lacking)}."
            " Give `data` (--data) the table that they were made from, prepared in the same way."
        )
    return places
