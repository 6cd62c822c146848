"""Planted structure is found, and shuffled labels teach nothing."""

import numpy as np
import pandas as pd
import pytest

import isn_dask as isn
from tests.models import planted
from tests.models.quick import each, model, needs_torch


def shuffled(groups, seed):
    return pd.Series(np.random.default_rng(seed).permutation(groups.to_numpy()), groups.index)


@each("ICluster", "RMKLLPP")
def test_a_clusterer_finds_the_groups_and_their_number(name, cohort):
    views, groups = cohort
    labels = model(name).fit_predict(views)
    assert labels.nunique() == 3
    assert isn.clustering.ari(labels, groups) > 0.95


def test_iclusters_penalty_keeps_the_planted_features(cohort):
    fitted = model("ICluster", n_clusters=3, penalty=0.15).fit(cohort[0])
    assert planted.is_signal(fitted.selected_).sum() == len(fitted.selected_) == 2 * planted.SIGNAL
    uneven = model("ICluster", n_clusters=3, penalty={"rna": 0, "protein": 1}).fit(cohort[0])
    assert set(uneven.selected_.get_level_values("view")) == {"rna"}


@each("INF", "MoGCN", "FewShot")
def test_a_classifier_labels_the_cohort_and_later_samples(name, cohort):
    views, groups = cohort
    fitted = model(name).fit({key: view[:90] for key, view in views.items()}, groups[:60])
    assert (fitted.labels_[60:] == groups[60:90]).mean() > 0.85
    assert fitted.score({key: view[90:] for key, view in views.items()}, groups[90:]) > 0.85


@each("INF", "MoGCN", "FewShot")
def test_shuffled_labels_score_at_chance(name):
    # With more features than labels, a selection that saw the held-out labels would fit them.
    views, groups = planted.cohort(200, (60, 60), k=2)
    options, hits = {"model": "juxt"} if name == "INF" else {}, []
    for seed in range(2):
        labels = shuffled(groups, seed)
        hits.extend(model(name, **options).fit_predict(views, labels[:50])[50:] == labels[50:])
    assert abs(np.mean(hits) - 0.5) < 3 * np.sqrt(0.25 / len(hits))


def test_infs_own_cross_validation_is_at_chance_on_shuffled_labels():
    views, groups = planted.cohort(60, (150,), k=2)
    fitted = model("INF", model="juxt", repeats=2).fit(views, shuffled(groups, 0))
    assert fitted.selection_.mean().abs().max() < 0.2


def test_inf_learns_nothing_from_unlabelled_samples(cohort):
    views, groups = cohort
    together = model("INF").fit(views, groups[:60])
    alone = model("INF").fit({key: view[:60] for key, view in views.items()}, groups[:60])
    pd.testing.assert_frame_equal(together.rankings_, alone.rankings_)
    pd.testing.assert_frame_equal(together.probabilities_, alone.predict_proba(views))


@pytest.mark.parametrize("classifier", ["forest", "svm"])
def test_infs_signatures_hold_the_planted_features(cohort, classifier):
    views, groups = cohort
    fitted = model("INF", classifier=classifier).fit(views, groups[:75])
    for ranking in ("juxt", "rsnf"):
        assert planted.is_signal(fitted.rankings_[ranking].nsmallest(10).index).sum() >= 9
    juxt, rsnf, both = (set(fitted.features_[key]) for key in ("juxt", "rsnf", "rsnfi"))
    assert both == juxt & rsnf
    assert (fitted.evaluate(views, groups[75:])["accuracy"] > 0.85).all()
    with pytest.raises(isn.InputError, match="learnt from 'p0000'"):
        fitted.evaluate(views, groups)


@needs_torch
def test_mogcn_ranks_the_features_that_spread_most(cohort):
    fitted = model("MoGCN", standardize=False).fit(*cohort)
    for view in cohort[0]:
        top = fitted.importances_.loc[[view]].index[: planted.SIGNAL]
        assert planted.is_signal(top).sum() >= planted.SIGNAL - 1


@needs_torch
def test_one_label_a_class_is_enough_after_pretraining(cohort):
    views, groups = cohort
    known = groups.groupby(groups).head(1)
    assert (model("FewShot").fit_predict(views, known) == groups).mean() > 0.95


@each("RMKLLPP", "FewShot")
def test_networks_are_views_too(name):
    cohort = isn.simulate.cohort(60, 120, correlation=0.7)
    nets = {key: isn.networks(table, cohort.scaffold) for key, table in cohort.tables.items()}
    fitted = model(name, n_clusters=3).fit(nets, cohort.subtypes[:15])
    assert isn.clustering.ari(fitted.labels_, cohort.subtypes) > 0.9
