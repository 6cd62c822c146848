import numpy as np
import pytest

import isn_dask as isn
from isn_dask.estimation.origins import dense_formula, measurements_of, rebuilt
from tests.estimation.test_networks import normal
from tests.oracle import assert_accurate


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


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metric": lambda x, y: x.T @ y},
        {"scaffold": [(0, 3), (1, 2), (2, 5)], "metric": "bicor"},
        {"sets": {"a": [0, 1], "b": [2, 3], "c": [4, 5]}},
    ],
)
@pytest.mark.parametrize("gap", [0, np.nan])
def test_networks_are_rebuilt_on_other_measurements(options, gap):
    x, y = normal(8, 6), normal(8, 6, seed=1)
    y[4, 2] = gap
    before, after = (isn.networks(t, **options).weight[[6, 1], 1:] for t in (x, y))
    np.testing.assert_array_equal(measurements_of(before.data), x)
    assert_accurate(rebuilt(before.data, y).compute(), after.values)
    assert measurements_of((before * 2).data) is None
