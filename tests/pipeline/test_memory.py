"""A job is planned whole before any work, and the plan is near its measured peak."""

import tracemalloc

import numpy as np
import pytest

import isn_dask as isn
from isn_dask.blocks.resources import LIBRARY_BYTES
from tests.clouds import groups

PLANS = [
    {},
    {"fusion": "snf", "iterations": 2},
    {"fusion": "snf", "iterations": 2, "stability": True},
    {"fusion": "skf", "iterations": 2},
    {"fusion": "nemo"},
    {"fusion": "average", "clustering": "mcl"},
]


@pytest.mark.parametrize("options", PLANS, ids=lambda options: "-".join(map(str, options.values())))
def test_the_plan_covers_the_peak_and_is_within_twice_of_it(options):
    options = {"stability": False, **options}
    views, _ = groups(
        np.random.default_rng(0), n=700, p=30 if "fusion" in options else 2000, n_views=3, apart=1
    )
    isn.subtype([view[:60] for view in views], **options)  # imports and compiles
    tracemalloc.start()
    isn.subtype(views, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    held = LIBRARY_BYTES + sum(view.to_numpy().nbytes for view in views)

    tracemalloc.start()
    with isn.cluster(memory=held + peak), pytest.raises(isn.ResourceError, match="needs about"):
        isn.subtype(views, **options)
    assert tracemalloc.get_traced_memory()[1] < peak / 10
    tracemalloc.stop()
    with isn.cluster(memory=held + 2 * peak):
        isn.subtype(views, **options)


def test_predict_refuses_a_fusion_that_would_not_fit_before_comparing(monkeypatch):
    monkeypatch.setattr("isn_dask.pipeline.steps.compare", lambda *_: pytest.fail("worked"))
    table, labels = np.random.default_rng(0).normal(size=(3_000, 5)), np.arange(3_000) % 2.0
    labels[-10:] = np.nan
    with (
        isn.cluster(memory=LIBRARY_BYTES + 5 * 8 * 3_000**2),
        pytest.raises(isn.ResourceError, match="needs about"),
    ):
        isn.predict(table, labels, method="propagation")
