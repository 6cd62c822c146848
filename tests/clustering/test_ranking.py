import numpy as np
import pandas as pd
import pytest

import isn_dask as isn
from isn_dask.clustering import ranking


@pytest.mark.parametrize("options", [{}, {"sigma": 1.5}, {"neighbors": 5}])
def test_scores_are_those_of_each_features_own_clustering(monkeypatch, options):
    rng, labels = np.random.default_rng(0), pd.Series(np.arange(450) % 3).rename(str)
    x = rng.normal(size=(450, 4)) + labels.to_numpy()[:, None]
    columns = [x[:, 0], np.exp(x[:, 1]), np.maximum(x[:, 2], 0), x[:, 3].round(2)]
    table, passes, times = pd.DataFrame(np.transpose(columns), labels.index), [], ranking.times
    monkeypatch.setattr(ranking, "times", lambda *both: passes.append(1) or times(*both))
    scores = isn.clustering.rank_features(table, labels, **options)["nmi"]
    for j in table:
        network = isn.fusion.affinity(isn.distances(table[[j]]), **options)
        vectors = np.linalg.eigh(network / np.sqrt(np.outer(*[network.sum("other")] * 2)))[1]
        groups = ranking.rotated(vectors[:, -3:], labels, "best")
        assert scores[str(j)] == pytest.approx(isn.clustering.nmi(groups, labels.values), abs=1e-9)
    assert len(passes) < 15 * len(columns)


def test_equal_values_stay_together():
    labels = np.arange(60) % 3
    scores = isn.clustering.rank_features(np.transpose([labels > 0, labels]) * 1.0, labels)["nmi"]
    assert scores.tolist() == pytest.approx([1, isn.clustering.nmi(labels > 0, labels)])
