import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import adjusted_rand_score

from isn_dask import InputError
from isn_dask.analysis.clinical import clinical_associations


@pytest.fixture
def labels():
    return pd.Series(np.arange(240) % 3 + 1, [f"p{i}" for i in range(240)])


def test_matches_scipy(labels):
    rng = np.random.default_rng(0)
    stage = (rng.integers(0, 3, 240) + (labels == 3)).to_numpy()
    site = np.where(rng.random(240) < 0.3, labels, rng.integers(1, 5, 240))
    clinical = pd.DataFrame(
        {
            "age": (rng.normal(60, 9, 240) + 2 * labels).round().mask(rng.random(240) < 0.1),
            "ajcc": np.array(["Stage I", "Stage IIB", "Stage III", "Stage IV"])[stage],
            "site": site,
            "sex": rng.choice(["f", "m"], 240),
        }
    )
    found = clinical_associations(labels, clinical[::-1])
    table = found.table
    for name, values in (("age", clinical["age"]), ("ajcc", pd.Series(stage, labels.index))):
        expected = stats.kruskal(*(own for _, own in values.dropna().groupby(labels)))
        assert tuple(table.loc[name, ["statistic", "pvalue"]]) == pytest.approx(tuple(expected))
        ranks = values.dropna().rank()
        assert table.loc[name, "effect"] == pytest.approx(
            ranks.corr(ranks.groupby(labels).transform("mean"))
        )
    for name in ("site", "sex"):
        counts = pd.crosstab(clinical[name], labels).to_numpy()
        assert table.loc[name, "pvalue"] == pytest.approx(stats.chi2_contingency(counts).pvalue)
        assert table.loc[name, "effect"] == pytest.approx(stats.contingency.association(counts))
        assert table.loc[name, "ari"] == pytest.approx(adjusted_rand_score(clinical[name], labels))
    np.testing.assert_allclose(table["adjusted"], stats.false_discovery_control(table["pvalue"]))
    low, middle, high = clinical["age"][labels == 2].quantile([0.25, 0.5, 0.75])
    assert found.summaries.loc["age", 2] == f"{middle:.3g} ({low:.3g} to {high:.3g})"
    assert found.summaries.loc["ajcc", 3].startswith(
        f"II {(stage[labels == 3] == 1).mean():.0%}, III"
    )


def test_small_counts_match_the_exact_test():
    labels, flags = np.arange(40) < 6, np.isin(np.arange(40), [0, 1, 2, 20, 21])
    clinical = pd.DataFrame({"flag": flags, "dose": flags * 0.5})
    table = clinical_associations(labels, clinical).table
    assert list(table["test"].str.endswith("shuffled")) == [True, True]
    np.testing.assert_allclose(table["pvalue"], stats.hypergeom.sf(2, 40, 5, 6), rtol=0.25)
    assert clinical_associations(labels[::-1], clinical[::-1]).table.equals(table)


def test_shuffled_columns_are_significant_by_chance_alone():
    rng, labels = np.random.default_rng(1), np.repeat([1, 2, 3], [90, 26, 4])
    columns = [np.arange(120) < 4, np.arange(120) % 7, np.arange(120.0).clip(108), np.arange(120.0)]
    clinical = pd.DataFrame({i: rng.permutation(columns[i % 4]) for i in range(240)})
    table = clinical_associations(labels, clinical).table
    assert 0.02 < (table["pvalue"] <= 0.05).mean() < 0.08
    assert table["adjusted"].min() > 0.05


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("t_stage", ["T1a", "pT2", "TX", "T4"], "ordered"),
        ("Grade", [1.0, 2, 3, None], "ordered"),
        ("x", pd.Categorical(["low", "high"], ["low", "high"], ordered=True), "ordered"),
        ("type", ["I", "II", "III"], "category"),
        ("stage", ["I", "II", "relapse"], "category"),
        ("stage", ["IA", "IB"], "category"),
        ("plex", [1, 2, 3, 7], "category"),
        ("mixed", [1, "a", None], "category"),
        ("flag", pd.array([True, False, None, True]), "category"),
        ("valid", pd.array([*range(39), None]), "number"),
        ("ratio", [0.5, 1, np.inf, 2], "number"),
        ("wait", pd.to_timedelta(range(40), "D"), "number"),
        ("PatientID", range(240), "ids"),
        ("comment", [f"text {i}" for i in range(120)], "ids or free text"),
        ("seen", pd.date_range("2020", periods=4), "dates"),
        ("one", ["a", None], "constant"),
        ("none", [None], "empty"),
    ],
)
def test_kinds(labels, name, values, kind, caplog):
    column = pd.Series(values).repeat(240 // len(values)).set_axis(labels.index).rename(name)
    found = clinical_associations(labels, column)
    assert {**found.table["kind"], **found.skipped} == {name: kind}
    assert (f"({kind}): {name!r}" in caplog.text) == bool(found.skipped)


def test_survival_and_columns_of_one_subtype_are_skipped(labels):
    time = pd.Series(np.arange(240.0), labels.index)
    clinical = pd.DataFrame({"time": time, "event": time % 2, "OS_MONTHS": time})
    clinical["status"] = clinical["event"].map({0: "living", 1: "deceased"})
    clinical["psa"], clinical["size"] = time.where(labels == 1), time.where(labels > 1)
    found = clinical_associations(labels, clinical)
    assert list(found.skipped.values()) == ["survival"] * 4 + ["known in one subtype only"]
    assert list(found.summaries.loc["size"] == "") == [True, False, False]
    assert clinical_associations(labels * 0, clinical).table.empty
    with pytest.raises(InputError, match="0 samples in common"):
        clinical_associations(labels, clinical.reset_index(drop=True))
