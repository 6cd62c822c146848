"""Threads share one process's statistics."""

import numpy as np

import isn_dask as isn
from isn_dask.estimation.statistics import NodeStatistics


def test_a_look_up_survives_another_thread_preparing_every_node(monkeypatch):
    table = isn.simulate.cohort(20, 100).tables["rna"]
    expected = isn.networks(table).weight[:, :1].values
    some, equal = NodeStatistics._some, np.array_equal

    def interrupted(self, nodes):
        def then_everything(*arrays):
            same = equal(*arrays)
            if same:  # the thread's own statistics were found, and are about to be returned
                self._everything()
            return same

        with monkeypatch.context() as patch:
            patch.setattr(np, "array_equal", then_everything)
            return some(self, nodes)

    monkeypatch.setattr(NodeStatistics, "_some", interrupted)
    np.testing.assert_array_equal(isn.networks(table).weight[:, :1].values, expected)
