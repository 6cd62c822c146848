"""Networks as objects of SciPy, networkx and AnnData. These are held in memory."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.errors import require
from isn_dask.estimation.selection import check_fits, features_of, one_sample
from isn_dask.io.exports.slabs import Slab, slabs
from isn_dask.io.ids import as_index, numbered
from isn_dask.notes import counted, note
from isn_dask.schema import EDGE, POPULATION, SAMPLE, SOURCE, TARGET, WEIGHT, weights_of


def to_sparse(nets: xr.Dataset, sample: Any = None) -> Any:
    """One sample's network as a symmetric `scipy.sparse.csr_array`, in the order of `feature`.

    `sample` may be left out if the networks have only one. Undefined weights stay NaN.
    """
    import scipy.sparse

    edges = _whole(one_sample(nets, sample), "A sparse matrix", 64)
    # With the lower triangle first, each row comes out sorted.
    ends = np.append(edges.target, edges.source), np.append(edges.source, edges.target)
    return scipy.sparse.csr_array(
        (np.tile(edges.weight[0], 2), ends), (len(features_of(nets)),) * 2
    )


def to_networkx(nets: xr.Dataset, sample: Any = None) -> Any:
    """One sample's network as a `networkx.Graph` whose edges have `weight` and `population`.

    Its nodes are the features that have an edge. Edges with an undefined weight are left out.
    """
    graph = require("networkx", extra="graphs").Graph()
    nets = one_sample(nets, sample)
    edges, features = _whole(nets, "A networkx graph", 600), as_index(features_of(nets))
    graph.graph[SAMPLE] = str(nets.get_index(SAMPLE)[0])
    graph.add_nodes_from(features[np.union1d(edges.source, edges.target)])
    keep = ~np.isnan(edges.weight[0])
    if not keep.all():
        note(f"Left out {counted((~keep).sum(), 'edge')} with an undefined weight.")
    ends = features[edges.source[keep]], features[edges.target[keep]]
    for name, values in ((WEIGHT, edges.weight[0]), (POPULATION, edges.population)):
        if values is not None:
            graph.add_weighted_edges_from(zip(*ends, values[keep].tolist(), strict=True), name)
    return graph


def to_anndata(nets: xr.Dataset) -> Any:
    """The networks as an AnnData of samples × edges; `var` has `source`, `target`, `population`."""
    anndata = require("anndata", extra="anndata")
    features, weight = as_index(features_of(nets)), weights_of(nets)
    edges = _whole(nets, "An AnnData", 200 + len(weight) * weight.dtype.itemsize)
    names = features[edges.source] + "|" + features[edges.target]
    columns = {
        SOURCE: pd.Categorical.from_codes(edges.source, features.rename(None)),
        TARGET: pd.Categorical.from_codes(edges.target, features.rename(None)),
    }
    if edges.population is not None:
        columns[POPULATION] = np.array(edges.population)
    var = pd.DataFrame(
        columns, as_index(names if names.is_unique else numbered(len(names))).rename(EDGE)
    )
    obs = pd.DataFrame(index=as_index(weight.get_index(SAMPLE)))
    about = {
        key: value for key, value in nets.attrs.items() if isinstance(value, str | int | float)
    }
    values = (
        np.array(edges.weight)
        if weight.chunks is None
        else np.require(edges.weight, requirements="W")
    )
    return anndata.AnnData(values, obs, var, {"isn_dask": about})


def _whole(nets: xr.Dataset, what: str, edge_bytes: int) -> Slab:
    n_samples, n_edges = weights_of(nets).shape
    check_fits(f"{what} of {counted(n_edges, 'edge')}", n_edges * edge_bytes)
    nothing = Slab(np.empty((n_samples, 0)), *np.empty((2, 0), dtype=int))
    return next(slabs(nets, (n_samples + 3) * n_edges), nothing)
