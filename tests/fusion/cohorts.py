"""Small simulated cohorts, labelled with ids whose sorted order is their position."""

import numpy as np
import pandas as pd

from isn_dask import fusion
from tests.fusion import transcriptions as dense


def ids(n):
    return [f"p{i:04d}" for i in range(n)]


def labelled(matrix):
    return pd.DataFrame(matrix, ids(len(matrix)), ids(len(matrix)))


def planted_tables(n, **options):
    truth, tables = dense.planted(n, **options)
    return pd.Series(truth, ids(n)), [pd.DataFrame(table, ids(n)) for table in tables]


def planted_affinities(n, neighbors=10, **options):
    truth, tables = planted_tables(n, **options)
    count = min(neighbors, n - 1)
    return truth, [labelled(dense.affinity(dense.euclid(t.to_numpy()), count)) for t in tables]


def planted_network(n, **options):
    truth, views = planted_affinities(n, **options)
    return truth, fusion.snf(views).to_pandas()


def shuffled(frame, seed=1):
    """The same table or square matrix with its samples in another order."""
    order = np.random.default_rng(seed).permutation(frame.index)
    square = frame.ndim == 2 and list(frame.columns) == list(frame.index)
    return frame.loc[order, order] if square else frame.loc[order]


def in_id_order(matrix):
    return matrix.sortby("sample").sortby("other").values
