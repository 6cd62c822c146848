import numpy as np
import pytest

import isn_dask as isn
from tests.comparison.forcing import force
from tests.comparison.test_closed_form import every_edge, table
from tests.oracle import leave_one_out


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("metric", ["euclidean", "correlation"])
@pytest.mark.parametrize(("n", "p"), [(6, 130), (64, 110)], ids=["moments", "tiles"])
def test_the_closed_form_on_a_gpu(monkeypatch, metric, n, p):
    monkeypatch.setattr("isn_dask.kernels.gpu.gram.BATCH", 50)
    visited, x = force(monkeypatch), table("normal", n, p)
    x[:2, :9] += 5
    actual = isn.distances(isn.networks(x, device="gpu"), metric=metric, standardize=False)
    np.testing.assert_allclose(actual, every_edge(leave_one_out(x), metric), rtol=1e-4)
    assert actual.attrs["devices"][0].startswith("gpu")
    assert sum(visited) < 4 * p
