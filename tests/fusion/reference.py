"""The public cohorts and R's results on them, read without the package's own readers."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform

from isn_dask import fusion


@cache
def read(shared, name):
    separator = "," if ".csv" in name else "\t"
    return pd.read_csv(shared / name, sep=separator, index_col=0)


def result(shared, name):
    return read(shared, f"reference/{name}.tsv.gz")


def scaled(table):
    return (table - table.mean()) / table.std().replace(0, 1)


def euclid(table):
    return pd.DataFrame(squareform(pdist(table)), table.index, table.index)


def gbm(shared):
    return {v: read(shared, f"data/gbm/{v}_expression.tsv.gz").T for v in ("gene", "mirna")}


def kirc(shared):
    return {v: read(shared, f"data/kirc/{v}.tsv.gz") for v in ("GE", "ME", "MI")}


@cache
def digits_affinities(shared):
    views = ("fourier", "pixel", "profile", "zernike")
    return {
        v: fusion.affinity(euclid(scaled(read(shared, f"data/digits/{v}.csv.gz")))) for v in views
    }


@cache
def digits_fused(shared):
    return fusion.snf(digits_affinities(shared))


def assert_matches(ours, expected, rtol=1e-9, atol=1e-14):
    assert list(ours.indexes["sample"]) == list(expected.index)
    np.testing.assert_allclose(ours.values, expected.to_numpy(), rtol=rtol, atol=atol)


def same_partition(first, second):
    table = pd.crosstab(first, second).to_numpy() > 0
    return len(first) == len(second) and table.sum() == table.shape[0] == table.shape[1]
