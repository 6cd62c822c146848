"""Findings mean other correlations, and not other levels or spreads."""

import numpy as np
import pandas as pd
import pytest

import isn_dask as isn
from tests.analysis.forms import labels_of, table
from tests.benchmarks import bench_rewiring as simulated

LABELS = pd.Series(np.arange(60) % 3 == 0, table(60).index)


def moved(data, labels=LABELS):
    """With another level and spread for each feature in one group."""
    rng = np.random.default_rng(1)
    other = data * rng.uniform(1, 9, data.shape[1]) + rng.normal(0, 5, data.shape[1])
    return data.mask(labels, other, axis=0)


def wired(n=60, p=12):
    data = table(n, p)
    data["g1"] = np.where(np.arange(n) % 3 == 0, 2, -2) * data.g0 + data.g1 / 2
    return data


@pytest.mark.parametrize("gaps", [0, 0.2])
@pytest.mark.parametrize("metric", ["pearson", "spearman"])
def test_levels_and_spreads_change_nothing(metric, gaps):
    data = wired().round(1).mask(np.random.default_rng(0).random((60, 12)) < gaps)
    plain, other = (
        isn.differential_edges(isn.networks(own, metric=metric, dtype="float64"), LABELS)
        for own in (data, moved(data))
    )
    pd.testing.assert_frame_equal(plain, other, atol=1e-6)
    assert plain.loc[0, ["source", "target", "adjusted"]].tolist() == ["g0", "g1", 0.001]


@pytest.mark.parametrize("levels", ["remove", "keep"])
@pytest.mark.parametrize("metric", ["pearson", "spearman"])
def test_the_table_has_each_groups_own_correlation(metric, levels):
    data = moved(wired()).round()
    labels = labels_of(nets := isn.networks(data, metric=metric), 3)
    found = isn.differential_edges(nets, labels, levels=levels, top=9)
    for name, own in data.groupby(labels):
        expected = own.corr(metric).stack()[list(zip(found.source, found.target, strict=True))]
        np.testing.assert_allclose(found[f"correlation_{name}"], expected, atol=1e-9)


def test_every_form_of_networks_gives_the_same_test(tmp_path):
    data = moved(wired())
    nets, options = isn.networks(data), {"labels": LABELS, "permutations": 99}
    expected = isn.differential_edges(nets, **options)
    isn.save(nets, tmp_path / "full")
    isn.save(nets, tmp_path / "compact", compact=True)
    wider = isn.networks(data.join(table(60, 3), rsuffix=" too"))
    for other, given in (
        (isn.load(tmp_path / "compact"), None),
        (isn.load(tmp_path / "full"), data.iloc[::-1, ::-1]),
        (nets.compute(), data),
        (nets.isel(sample=slice(None, None, -1)), None),
        (isn.select(wider, features=data.columns), None),
        (isn.networks(data, method="sweet"), None),
        (isn.networks(data, method="bonobo"), None),
        (isn.networks(data, reference=table(30, 12), score="ssn"), None),
    ):
        found = isn.differential_edges(other, data=given, **options)
        pd.testing.assert_frame_equal(found, expected, atol=1e-5)
    with pytest.raises(isn.InputError, match="lack 1 feature of the networks: 'g3'"):
        isn.differential_nodes(nets.compute(), data=data.drop(columns="g3"), **options)
    with pytest.raises(isn.InputError, match=r"needs 4 samples .* 'True' has fewer"):
        isn.differential_edges(nets, np.arange(60) < 3)


def test_a_large_dense_selection_keeps_its_measurements(monkeypatch):
    monkeypatch.setattr("isn_dask.estimation.selection.LISTED_EDGES", 5)
    part = isn.select(isn.networks(wired()), features=["g0", "g1", "g4", "g5", "g7"])
    assert isn.differential_edges(part, LABELS).target[0] == "g1"


def test_sets_as_nodes_and_a_users_metric():
    sets = {"a": ["g0"], "b": ["g1"], "c": ["g2", "g3"], "d": ["g4", "g5"]}
    nets = isn.networks(moved(wired()), sets=sets, metric=lambda x, y: np.corrcoef(x.T, y.T)[0, -1])
    found = isn.differential_edges(isn.select(nets, features=["d", "b", "a"]), LABELS)
    assert found.loc[0, ["source", "target", "adjusted"]].tolist() == ["a", "b", 0.001]
    assert found.correlation_case[0] == pytest.approx(wired()[LABELS].corr().g0.g1)
    with pytest.raises(isn.InputError, match="made from sets or by your own function"):
        isn.differential_edges(nets.compute(), LABELS, data=wired())


def test_a_feature_that_is_constant_in_a_group_is_not_tested():
    data = table(60, 5)
    data.loc[LABELS, ["g0", "g1"]] = 0
    found = isn.differential_edges(isn.networks(data), LABELS, covariates=np.arange(60))
    assert set(found.source) | set(found.target) == {"g2", "g3", "g4"}
    assert "Could not test 7 edges" in found.attrs["notes"][-1]


@pytest.mark.parametrize(
    ("name", "null"),
    [
        ("5 and 75", "correlated"),
        ("10, 30 and 60, covariates", "spread"),
        ("trait", "correlated"),
        ("survival", "spread"),
    ],
)
def test_nulls_rarely_give_a_finding(name, null):
    found = 0
    for seed in range(30):
        options, by = simulated.design(name, rng := np.random.default_rng(seed))
        nets = isn.networks(simulated.measurements(null, by, rng))
        found += isn.differential_edges(nets, **options, top=1, permutations=39).fdr[0] <= 0.05
    assert found <= 3


def test_wiring_that_follows_a_trait_or_survival_is_found():
    rng, data = np.random.default_rng(0), table(300, 8)
    trait = pd.Series(rng.uniform(-1, 1, 300), data.index)
    data["g1"] = 3 * trait * data.g0 + rng.standard_normal(300)
    survival = pd.DataFrame({"time": rng.exponential(np.exp(-3 * trait)), "event": 1}, data.index)
    nets = isn.networks(data + np.outer(trait, range(8)))
    for by, effect in (({"trait": trait}, "slope"), ({"survival": survival}, "log_hazard")):
        best = isn.differential_edges(nets, **by).iloc[0]
        assert (best.source, best.target, best.adjusted) == ("g0", "g1", 0.001)
        assert best[effect] > 0


def test_nodes_and_sets_are_tested_on_wiring_alone():
    data = table(60, 12)
    data.loc[LABELS, "g0"] *= -1
    nets, sets = isn.networks(moved(data)), {"with": ["g0", "g1", "g2"], "other": ["g3", "g4"]}
    nodes = isn.differential_nodes(nets, LABELS)
    assert nodes.feature[0] == "g0"
    pd.testing.assert_frame_equal(
        nodes, isn.differential_nodes(isn.networks(data), LABELS), atol=1e-4
    )
    found = isn.differential_nodes(nets, LABELS, gene_sets=sets)
    assert found.query("adjusted <= 0.05").feature.tolist() == ["with"]


def test_more_gaps_in_one_group_are_no_loss_of_strength():
    data = table(200, 30)
    labels = np.arange(200) % 2
    gaps = np.random.default_rng(0).random(data.shape) < 0.7 * labels[:, None]
    nets = isn.networks(data.mask(gaps))
    assert isn.differential_nodes(nets, labels, levels="keep").adjusted[0] <= 0.05
    assert isn.differential_nodes(nets, labels).adjusted[0] > 0.05


def test_markers_say_whether_level_or_wiring_sets_them_apart():
    data = wired()
    data.loc[LABELS, ["g6", "g7"]] += 9
    found = isn.marker_edges(nets := isn.networks(data), LABELS, top=None).query("subtype")
    found = found.set_index(["source", "target"])
    assert found.cause[[("g0", "g1"), ("g6", "g7")]].tolist() == ["wiring", "level"]
    own = data.g0.groupby(LABELS).corr(data.g1)
    np.testing.assert_allclose(found.loc[("g0", "g1")].filter(like="corr").tolist(), own[::-1])
    assert set(isn.marker_edges(nets.compute(), LABELS).cause) == {"unknown"}


def odd_patient():
    data = table(60, 12) + 2 * table(60, 1, seed=1).to_numpy()
    data.loc["s07"] = 5.0
    data.loc["s07", "g4"] = -5
    return data


def test_unusual_edges_equal_a_plain_calculation(small_pieces):
    data = odd_patient().mask(np.random.default_rng(2).random((60, 12)) < 0.05)
    nets = isn.networks(data, dtype="float64")
    found = isn.unusual_edges(nets, "s07")
    weights = isn.to_frame(nets).set_index(["sample", "source", "target"]).weight.unstack([1, 2])
    scores = (weights - weights.mean()) / weights.std()
    typical, count = (abs(scores) ** 0.5).mean(axis=1) ** 2, scores.count(axis=1)
    scores = scores.div(
        (typical / typical.median()).clip(0.4, 2.5) ** (count / (count + 30)), axis=0
    )
    scores = (scores - scores.mean()) / scores.std()
    own = scores.loc["s07"][list(zip(found.source, found.target, strict=True))].to_numpy()
    others = abs(scores.drop("s07"))
    np.testing.assert_allclose(found.score, own, rtol=1e-5)
    family = (1 + (others.max(axis=1).to_numpy()[:, None] >= abs(own)).sum(axis=0)) / 60
    pooled = (1 + (others.to_numpy().reshape(-1, 1) >= abs(own)).sum(axis=0)) / others.count().sum()
    np.testing.assert_allclose(found.adjusted, family)
    np.testing.assert_allclose(found.pvalue, pooled, rtol=0.02)


def test_unusual_edges_meet_at_the_gene_that_broke_away(monkeypatch):
    monkeypatch.setattr("isn_dask.analysis.unusual._USUAL_TOP", 3)
    data = odd_patient()
    found = isn.unusual_edges(isn.networks(data), "s07")
    assert len(found) == found.attrs["hubs"]["g4"] == 11
    assert set(found.hub) == {"g4"}
    alone = isn.networks(data.loc[["s07"]], reference=data.drop("s07"), score="ssn")
    pd.testing.assert_frame_equal(isn.unusual_edges(alone), found, atol=1e-4)
    with pytest.raises(isn.InputError, match="reference's measurements"):
        isn.unusual_edges(alone.compute())
    with pytest.raises(isn.InputError, match="whole cohort"):
        isn.unusual_edges(isn.networks(data, samples=["s07"]))


def test_a_sample_unlike_the_whole_reference_has_findings():
    nets = isn.networks(4 * table(1, 40, seed=1), reference=table(40, 40))
    assert (isn.unusual_edges(nets).adjusted <= 0.05).sum() > 10


@pytest.mark.parametrize("method", ["lioness", "sweet", "bonobo"])
def test_few_ordinary_patients_have_an_unusual_edge(method):
    data = np.exp(table(20, 12))
    nets = isn.networks(data, method=method).compute()
    best = sorted(isn.unusual_edges(nets, sample, top=1).adjusted[0] for sample in data.index)
    assert (np.array(best) >= np.arange(1, 21) / 20 - 1e-9).all()
