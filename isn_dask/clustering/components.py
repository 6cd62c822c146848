"""Clusters as the connected parts of a neighbour graph."""

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from isn_dask.clustering.labels import labelled
from isn_dask.clustering.spectrum import spectral
from isn_dask.fusion.graphs import neighbor_graph
from isn_dask.fusion.options import neighbor_count
from isn_dask.notes import counted, note, some
from isn_dask.options import checked, switch
from isn_dask.patients.squares import one_network, symmetrize
from isn_dask.schema import Table


@checked(mutual=switch)
def neighbor_clusters(
    network: Table,
    *,
    n_clusters: int | None = None,
    neighbors: int | None = None,
    mutual: bool = True,
) -> pd.Series:
    """Cluster the graph that links each sample to its `neighbors` most similar others.

    Without `n_clusters`, the clusters are the graph's connected parts. Two samples are linked if
    each is among the other's neighbours, or with `mutual=False` if either is, and a sample with no
    link joins the most similar one that has some. With `n_clusters`, the either-way graph, weighted
    by the network, is clustered spectrally.
    """
    cohort, values = one_network(network)
    count = neighbor_count(neighbors, len(cohort))
    graph = neighbor_graph(symmetrize(values), count, mutual=mutual and n_clusters is None)
    if n_clusters is not None:
        labels = spectral(cohort.square(graph.toarray()), n_clusters=n_clusters)
        labels.attrs |= {"method": "neighbors", "neighbors": count}
        return labels
    groups = connected_components(graph, directed=False)[1]
    lone = np.bincount(groups)[groups] == 1
    links = values[lone] * ~lone
    joining = np.flatnonzero(lone)[links.any(axis=1)]
    groups[joining] = groups[links.argmax(axis=1)[links.any(axis=1)]]
    if len(joining):
        note(
            f"Put {counted(len(joining), 'sample')} with no mutual neighbour in the nearest "
            f"cluster: {some(cohort.sorted_ids[joining])}."
        )
    if groups.min() == groups.max():
        note("The neighbour graph is in one piece. Set `n_clusters`, or use fewer `neighbors`.")
    return labelled(cohort, groups, method="neighbors", neighbors=count, mutual=mutual)
