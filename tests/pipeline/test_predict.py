import numpy as np
import pandas as pd
import pytest

import isn_dask as isn


@pytest.mark.parametrize("method", ["propagation", "consistency"])
def test_new_patients_get_their_planted_subtype(cohort, nets, method):
    names = cohort.subtypes.map({1: "a", 2: "b", 3: "c"})
    result = isn.predict(nets, names[:40], method=method)
    assert result.labels.to_dict() == names[40:].to_dict()
    assert list(result.table) == ["subtype", "confidence", "score_a", "score_b", "score_c"]
    fused = isn.fusion.snf([isn.fusion.affinity(isn.distances(own)) for own in nets.values()])
    expected = isn.fusion.predict_labels(fused, names[:40], method=method).scores[40:]
    np.testing.assert_allclose(result.table.iloc[:, 2:], expected)


def test_an_outcome_is_predicted_for_patients_who_lack_a_view(cohort, shifted):
    dose = 10.0 * cohort.subtypes
    views = shifted | {"protein": shifted["protein"][:50]}
    result = isn.predict(views, outcome=dose[:40], partial=True)
    assert result.labels.index.equals(dose.index[40:])
    assert (result.labels - dose[40:]).abs().max() < 5


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (None, "Give either"),
        (pd.Series({"x": 1, "y": 2}), "No patient of the views"),
        (pd.Series({"P01": 1, "P02": 1}), "at least two"),
        (np.arange(60) % 2, "none is new"),
        (np.r_[np.linspace(0, 1, 50), [np.nan] * 10], "numbers as `outcome`"),
    ],
)
def test_unusable_labels_are_refused(shifted, labels, message):
    with pytest.raises(isn.InputError, match=message):
        isn.predict(shifted, labels)


def test_the_summary_says_how_many_labels_are_guesses(cohort, shifted):
    rna = shifted["rna"].copy()
    rna.iloc[-2:] += 20
    result = isn.predict(rna.iloc[np.r_[:50, 58, 59]], cohort.subtypes[:50])
    assert "only a guess for 2 patients outside" in repr(result)
    assert "guess" not in repr(isn.predict(rna, cohort.subtypes[:50], method="propagation"))


def test_no_new_patient_need_be_in_a_view_of_networks(cohort, shifted):
    views = {"rna": isn.networks(shifted["rna"][:50]), "protein": shifted["protein"]}
    assert isn.predict(views, cohort.subtypes[:50]).labels.equals(cohort.subtypes[50:])


def test_the_one_subtype_of_a_single_cloud_passes_to_new_patients(cohort):
    table, known = cohort.tables["rna"], pd.Series(1, cohort.subtypes.index[:40])
    result = isn.predict(table, known)
    assert result.labels.tolist() == [1] * 20
    assert any("All known patients are in '1'" in text for text in result.notes)
    with pytest.raises(isn.InputError, match="at least two"):
        isn.predict(table, known, method="propagation")
