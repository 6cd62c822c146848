import numpy as np
import pytest

import isn_dask as isn
from isn_dask.estimation.origins import dense_formula, measurements_of
from tests.estimation.test_networks import normal


def test_only_untouched_dense_pearson_networks_have_the_formula():
    x = normal(8, 6)
    weight = isn.networks(x).weight
    dense = dense_formula(weight[[5, 2, 2]].data)
    assert dense.rows.tolist() == [5, 2, 2]
    np.testing.assert_array_equal(dense.values.read(range(8), range(6)), x)
    np.testing.assert_allclose([dense.formula.gamma, dense.formula.c], [[-8 / 7] * 8, [8] * 8])
    others = [
        {"metric": "dot"},
        {"metric": "spearman"},
        {"scaffold": [(0, 1)]},
        {"reference": x + 1},
        {"sets": {"a": [0, 1], "b": [2]}},
    ]
    arrays = [isn.networks(x, **options).weight for options in others]
    arrays += [weight * 1, weight[:, 1:], weight.compute(), isn.networks(x).population]
    arrays += [isn.networks(np.where(x > 1.2, np.nan, x)).weight]
    assert [dense_formula(array.data) for array in arrays] == [None] * len(arrays)


@pytest.mark.parametrize("options", [{}, {"metric": lambda x, y: x.T @ y}, {"impute": "mean"}])
def test_the_measurements_behind_any_selection(options, monkeypatch):
    monkeypatch.setattr("isn_dask.estimation.selection.LISTED_EDGES", 1)
    x = normal(8, 6)
    x[4, 2] = np.nan
    nets = isn.networks(x, **options)
    x[4, 2] = np.nanmean(x[:, 2]) if "impute" in options else np.nan
    for part in (nets.isel(sample=[6, 1], edge=[2]), isn.select(nets, features=["0", "2", "3"])):
        np.testing.assert_allclose(measurements_of(part.weight.data), x)
    assert measurements_of((nets.weight * 2).data) is None
