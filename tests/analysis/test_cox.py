from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from isn_dask import InputError, survival

COLUMNS = ["hazard_ratio", "lower", "upper", "pvalue"]


def stored(name):
    return pd.read_csv(Path(__file__).parent / f"coxph/{name}.csv", index_col=0)


def cox(covariates=None, event="event", **changed):
    cohort = stored("cohort").assign(**changed)
    covariates = covariates and cohort[covariates][::-1]
    return survival.cox(cohort["subtype"], cohort["time"], cohort[event], covariates=covariates)


@pytest.mark.parametrize(
    ("model", "event", "covariates"),
    [
        ("plain", "event", None),
        ("adjusted", "event", ["age", "stage", "treated"]),
        ("spared", "spared", ["age"]),
    ],
)
def test_matches_coxph(model, event, covariates):
    result, expected = cox(covariates, event), stored("answers").loc[model]
    table = result.table[result.table["hazard_ratio"] != 1]
    if model == "spared":  # R stops somewhere on the way to 0
        assert_allclose(table.iloc[0][COLUMNS], [0, np.nan, np.nan, np.nan])
        assert "No finite hazard ratio fits 'subtype 2'" in result.notes[-1]
        table, expected = table[1:], expected[1:]
    assert_allclose(table[COLUMNS], expected[COLUMNS], rtol=1e-6)
    ours = result.statistic, result.pvalue, result.samples, result.events
    assert_allclose(
        ours, expected[["statistic", "overall", "samples", "events"]].iloc[0], rtol=1e-8
    )
    assert result.table.loc["subtype", "samples"].sum() == result.samples
    assert result.df == 2


def test_missing_covariates_are_reported():
    first, second = cox(["age", "stage"]).notes
    assert "2 samples absent from `covariates['age']`: 's03', 's40'" in first
    assert "'s07'" in second


def test_the_reference_is_the_first_level_with_an_event():
    ratios = cox(event="spared", subtype=lambda d: (d["subtype"] + 1) % 3).table["hazard_ratio"]
    assert list(ratios[:2]) == [0, 1]
    ratios = cox(subtype=lambda d: pd.Categorical(d["subtype"], [3, 9, 1, 2])).table["hazard_ratio"]
    assert ratios["subtype", "1"] == pytest.approx(1 / cox().table["hazard_ratio"].iloc[2])


def test_redundant_covariates_and_units_change_nothing():
    plain = cox(["age"])
    result = cox(
        ["age", "days", "one"], age=lambda d: d["age"] + 1e9, days=lambda d: d["age"] * 365, one=1
    )
    assert_allclose(result.table[COLUMNS][:4], plain.table[COLUMNS], rtol=1e-6)
    assert result.table["hazard_ratio"][4:].isna().all()
    assert "Left 'days', 'one' out" in result.notes[-1]


def test_arrays_and_series_as_covariates():
    cohort = stored("cohort")
    outcome = cohort["subtype"], cohort["time"], cohort["event"]
    for age in (cohort["age"], cohort["age"].to_numpy(), {"time": cohort["age"].to_numpy()}):
        assert survival.cox(*outcome, covariates=age) == cox(["age"])


def test_one_group_has_only_its_covariates():
    result = cox(["age"], subtype=1)
    assert (result.df, result.pvalue) == (0, 1)
    assert np.isfinite(result.table.loc["age", COLUMNS]).all(axis=None)


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"x": lambda d: d["subtype"] == 3}, "determine a subtype"),
        ({"x": lambda d: d.index}, "80 levels"),
        ({"x": np.inf}, "infinite"),
        ({"x": 1, "spared": 0, "event": "spared"}, "No sample has an event"),
        ({"time": np.arange(80) ** 3, "x": lambda d: d["time"]}, "did not converge"),
    ],
)
def test_refusals(changed, message):
    with pytest.raises(InputError, match=message):
        cox(["x"], **changed)
