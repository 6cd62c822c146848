from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from isn_dask import InputError, notes, survival
from tests.fusion.reference import read


def tied_cohort(n, groups):
    rng = np.random.default_rng(n)
    return np.arange(n) % groups, rng.integers(1, 12, n), rng.random(n) < 0.7


def censored(time, event):
    return stats.CensoredData(time[event], right=time[~event])


@pytest.mark.parametrize("cohort", ["gbm", "kirc"])
def test_matches_survdiff(shared, cohort):
    labels = read(shared, f"reference/clusters/{cohort}_labels.tsv")
    outcome = read(shared, f"data/{cohort}/survival.tsv").iloc[::-1]
    for name, expected in read(shared, f"reference/clusters/{cohort}_logrank.tsv").iterrows():
        ours = survival.logrank(labels[name], outcome["time"], outcome["status"], permutations=0)
        assert ours.statistic == pytest.approx(expected["chisq"], rel=1e-8)
        assert ours.pvalue == pytest.approx(expected["p"], rel=1e-8, abs=0)
        assert (ours.df, len(ours.groups)) == (expected["df"], expected["n_groups"])
        assert ours.permutation_pvalue is None


def test_permutation_p_matches_full_enumeration():
    _, time, event = tied_cohort(12, 2)
    statistics = []
    for small in combinations(range(12), 2):
        inside = np.isin(range(12), small)
        sides = (censored(time[side], event[side]) for side in (inside, ~inside))
        statistics.append(stats.logrank(*sides).statistic ** 2)
    ours = survival.logrank(np.arange(12) < 2, time, event)
    assert ours.statistic == pytest.approx(statistics[0])
    exact = np.mean(np.array(statistics) >= statistics[0] - 1e-9)
    assert ours.permutation_pvalue == pytest.approx(exact, abs=0.02)


def test_one_early_death_is_no_evidence_by_permutation():
    ours = survival.logrank(np.arange(40) == 0, np.arange(40), np.ones(40))
    assert ours.pvalue < 1e-8
    assert ours.permutation_pvalue == pytest.approx(1 / 40, abs=0.006)


def test_the_order_of_samples_changes_nothing():
    table = pd.DataFrame(dict(zip("lte", tied_cohort(50, 3), strict=True)))
    mixed = table.sample(frac=1, random_state=0)
    assert survival.logrank(mixed.l, table.t, mixed.e) == survival.logrank(
        table.l, table.t, table.e
    )


def test_kaplan_meier_matches_scipy():
    labels, time, event = tied_cohort(90, 3)
    curves = survival.kaplan_meier(np.array(list("abc"))[labels], time, event)
    assert curves["subtype"].unique().tolist() == list("abc")
    for group, (_, curve) in enumerate(curves.groupby("subtype")):
        own_time, own_event = time[labels == group], event[labels == group]
        expected = stats.ecdf(censored(own_time, own_event)).sf
        np.testing.assert_allclose(curve["time"], expected.quantiles)
        np.testing.assert_allclose(curve["survival"], expected.probabilities)
        assert curve["at_risk"].tolist() == [(own_time >= t).sum() for t in curve["time"]]
        assert (curve["events"].sum(), curve["censored"].sum()) == (sum(own_event), sum(~own_event))


def test_greenwood_interval():
    curve = survival.kaplan_meier([1] * 4, [1, 2, 3, 4], [1, 0, 1, 1])
    errors = np.sqrt([1 / 12, 1 / 12, 1 / 12 + 1 / 2, np.nan])
    lower = np.array([0.75, 0.75, 0.375, 0]) * np.exp(-stats.norm.ppf(0.975) * errors)
    np.testing.assert_allclose(curve["lower"], lower)
    np.testing.assert_allclose(curve["upper"], [1, 1, 1, np.nan])


def test_samples_without_follow_up_are_reported():
    labels, time, event = (pd.Series(column) for column in tied_cohort(20, 2))
    with notes.recording() as told:
        ours = survival.logrank(labels, time.where(time.index != 3), event.drop(5), permutations=0)
    assert ours.groups["samples"].sum() == 18
    assert told == [
        "Left out 1 sample absent from `time`: '3'.",
        "Left out 1 sample absent from `event`: '5'.",
    ]


def test_groups_that_say_nothing_cost_no_degree_of_freedom():
    time, event = [1, 2, 3, 4, 5, 6], [0, 1, 1, 1, 1, 1]
    assert survival.logrank(list("cababa"), time, event, permutations=0).df == 1
    for ours in (
        survival.logrank([1] * 6, time, event),
        survival.logrank([1, 2] * 3, time, [0] * 6),
    ):
        assert (ours.statistic, ours.df, ours.pvalue, ours.permutation_pvalue) == (0, 0, 1, 1)


@pytest.mark.parametrize(
    ("time", "event", "message"),
    [
        ([1, 2, -3, 4], [1, 0, 1, 1], "`time` must be a number that is not negative"),
        ([1, 2, 3, 4], [1, 2, 2, 1], "`event` must be 1 .* but is '2' for 2 samples"),
        ([1, 2, 3, 4], ["dead", 0, 1, 1], "but is 'dead'"),
        ([1, 2, 3], [1, 0, 1, 1], "3 values and no ids, for 4 samples"),
    ],
)
def test_bad_input(time, event, message):
    with pytest.raises(InputError, match=message):
        survival.logrank([1, 1, 2, 2], time, event)
