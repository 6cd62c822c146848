import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks as checks

import isn_dask as isn
from isn_dask.models import Networks
from isn_dask.schema import as_samples


@pytest.fixture
def table():
    return pd.DataFrame(np.random.default_rng(0).standard_t(4, (16, 4)), columns=[7, 8, 9, 10])


@checks.parametrize_with_checks([Networks()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize(
    "check",
    [
        checks.check_dataframe_column_names_consistency,
        checks.check_get_feature_names_out_error,
        checks.check_transformer_get_feature_names_out,
        checks.check_transformer_get_feature_names_out_pandas,
        checks.check_set_output_transform_pandas,
    ],
)
def test_scikit_learns_checks_of_names(check):
    check("Networks", Networks())


@pytest.mark.parametrize("metric", ["pearson", "spearman"])
def test_every_patient_joins_the_other_training_patients_alone(table, metric):
    table.iloc[[2, 14], 1], table[11] = np.nan, 1.0
    table.iloc[13, 4] = 2  # varies only among the held-out, so it gives no edge
    train, rows = table[:12], [13, 2, 14, 5, 5, 15]
    model = Networks(metric=metric, dtype="float64").fit(as_samples(train))
    for row, weights in zip(rows, model.transform(table.iloc[rows]), strict=True):
        for name, weight in zip(model.get_feature_names_out(), weights, strict=True):
            pair = table[list(map(int, name.split("|")))]
            others = pair[:12].drop(row, errors="ignore").dropna()
            r, joined = (
                x.corr(metric).iloc[0, 1] for x in (others, pd.concat([others, pair.loc[[row]]]))
            )
            expected = r + (len(others) + 1) * (joined - r) + 0 * pair.loc[row].sum(skipna=False)
            assert_allclose(weight, expected, atol=1e-9)
    assert len(weights) == 6
    assert_allclose(model.transform(table[14:15]), model.transform(table)[14:15])


def test_sets_name_the_edges(table):
    model = Networks(sets={"a": ["7", "8"], "b": ["9", "10"]}).set_output(transform="pandas")
    result = model.fit(table[:12]).transform(table[10:])
    assert (list(result), list(result.index)) == (["a|b"], [*range(10, 16)])


def test_a_pipeline_finds_wiring_that_values_do_not_show():
    cohort = isn.simulate.cohort(90, 60, correlation=0.8)
    values = next(iter(cohort.tables.values()))
    steps = StandardScaler(), LogisticRegression()
    edges = make_pipeline(Networks(cohort.scaffold), *steps)
    assert cross_val_score(edges, values, cohort.subtypes, cv=3).mean() > 0.8
    assert cross_val_score(make_pipeline(*steps), values, cohort.subtypes, cv=3).mean() < 0.5


def test_an_output_that_cannot_fit_is_refused():
    values = np.random.default_rng(0).normal(size=(3000, 600))
    model = Networks(memory="1GB")
    with pytest.raises(isn.ResourceError, match=r"179,700 edges takes 2.2 GB.*`scaffold`"):
        model.fit(values)
    with pytest.raises(isn.ResourceError, match=r"takes 2.1 GB"):
        model.fit(values[:20]).transform(values[20:])
