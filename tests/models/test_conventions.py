"""What every estimator promises: scikit-learn's protocol, seeds, ids, and clear errors."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

import isn_dask as isn
from tests.models import planted
from tests.models.quick import NEURAL, OPTIONS, each, model, needs_torch

MULTIVIEW = [name for name in OPTIONS if name != "ScCAN"]
CLASSIFIERS = ("INF", "MoGCN", "FewShot")


def small(name):
    views, groups = planted.cohort(36, (14, 13), shift=3.0)
    return {"rna": views["rna"]} if name == "ScCAN" else views, groups[:27]


def numbers(fitted):
    return fitted.probabilities_ if hasattr(fitted, "classes_") else fitted.latent_


@each(*OPTIONS)
def test_only_the_seed_and_the_data_decide(name):
    views, known = small(name)
    copies = {key: view.copy() for key, view in views.items()}
    first = model(name, seed=3)
    assert first.fit(views, known) is first
    assert first.get_params() == model(name, seed=3).get_params()
    assert all(views[key].equals(copies[key]) for key in views)
    mixed = {key: view.sample(frac=1, random_state=len(key)) for key, view in views.items()}
    second = clone(first).fit(mixed, known[::-1])
    assert second.labels_.index.equals(mixed["rna"].index)
    assert second.labels_.to_dict() == first.labels_.to_dict()
    np.testing.assert_allclose(numbers(second).sort_index(), numbers(first), atol=1e-6)
    if name in (*NEURAL, "INF"):
        assert not np.allclose(numbers(second.set_params(seed=4).fit(views, known)), numbers(first))


@each("ICluster", "ScCAN", *CLASSIFIERS)
def test_a_pickled_model_predicts_by_the_names_of_features(name):
    views, known = small(name)
    with pytest.raises(NotFittedError):
        model(name).predict(views)
    fitted = pickle.loads(pickle.dumps(model(name).fit(views, known)))
    turned = {key: view.iloc[:5, ::-1] for key, view in reversed(views.items())}
    assert fitted.predict(turned).to_dict() == fitted.labels_[:5].to_dict()
    with pytest.raises(isn.InputError, match=r"lack.*'rna0'"):
        fitted.predict(views | {"rna": views["rna"].drop(columns="rna0")})


@each(*CLASSIFIERS)
def test_scikit_learn_can_cross_validate_plain_arrays(name):
    views, groups = planted.cohort(48, (14,), shift=3.0)
    scores = cross_val_score(model(name), views["rna"].to_numpy(), groups.to_numpy(), cv=2)
    assert scores.mean() > 0.85


@each(*MULTIVIEW)
def test_gaps_constants_and_absent_samples_are_handled_and_reported(name):
    views, groups = planted.cohort(45, (14, 13), shift=3.0)
    views["rna"].iloc[::7, 3] = np.nan
    views["rna"] = views["rna"].assign(flat=2.5, unmeasured=np.nan)
    views["protein"] = views["protein"].drop("p0002")
    fitted = model(name, **{} if name in CLASSIFIERS else {"n_clusters": 3}).fit(views, groups[:30])
    assert isn.clustering.ari(fitted.labels_, groups.drop("p0002")) > 0.85
    reported = ["'p0002'", "issing"] + ["'flat'"] * (name != "RMKLLPP")  # it sees only distances
    assert all(word in " ".join(fitted.notes_) for word in reported)


@each(*OPTIONS)
def test_unusable_input_is_refused(name):
    views, known = small(name)
    rna = views["rna"]
    for given, message in [
        (rna.mask(rna == rna.iloc[2, 1], np.inf), "infinite"),
        (rna * 0 + 1, "varies|same|constant"),
        (rna[:2], "at least"),
        (pd.concat([rna, rna[:1]]), "p0000"),
        (rna.assign(note="text"), "note"),
        ({}, "at least one view"),
    ]:
        with pytest.raises(isn.InputError, match=message):
            model(name).fit(given, known)


@each(*OPTIONS)
def test_every_option_is_checked_and_named_in_its_error(name):
    views, known = small(name)
    for option in model(name).get_params():
        for value in (-1,) if option == "weights" else ("some", -1):
            with pytest.raises(isn.InputError, match=f"`{option}`"):
                model(name, **{option: value}).fit(views, known)


@each(*CLASSIFIERS)
def test_unusable_labels_are_refused(name):
    views, known = small(name)
    for labels, message in [
        (None, "needs `labels`"),
        (known[known == "A"], "at least two"),
        (known.rename(str.upper), "ids written in the same way"),
        (np.linspace(0, 1, 36), "a few classes"),
        (known.to_numpy(), "27 values and no ids"),
    ]:
        with pytest.raises(isn.InputError, match=message):
            model(name).fit(views, labels)


def test_inf_needs_a_label_of_each_class_for_each_fold():
    views, known = small("INF")
    with pytest.raises(isn.InputError, match="3 labelled samples of each class"):
        model("INF").fit(views, known.groupby(known).head(2))


@each("ICluster", "INF", "MoGCN", "ScCAN")
def test_networks_are_refused_where_features_are_needed(name):
    views, known = small(name)
    with pytest.raises(isn.InputError, match="networks"):
        model(name).fit(isn.networks(views["rna"]), known)


@pytest.mark.parametrize("name", NEURAL)
def test_a_missing_extra_is_named(name, monkeypatch):
    views, known = small(name)
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(isn.ResourceError, match=r"needs torch.*\[deep\]"):
        model(name).fit(views, known)


def test_the_core_never_imports_torch():
    script = """if True:
        import importlib, sys
        import isn_dask as isn
        from tests.models.planted import cohort
        from tests.models.quick import OPTIONS, NEURAL, model

        for package in (isn, isn.models):
            for name in package.__all__:
                getattr(package, name)
        importlib.import_module("isn_dask.cli")
        for name in OPTIONS.keys() - NEURAL:
            model(name).fit(*cohort(30, (14,)))
        sys.exit("torch" in sys.modules)
    """
    root = planted.__file__.removesuffix("planted.py") + "../.."
    assert subprocess.run([sys.executable, "-c", script], cwd=root).returncode == 0


@needs_torch
def test_pytorchs_global_state_is_left_alone():
    import torch

    state, threads = torch.get_rng_state(), torch.get_num_threads()
    with torch.no_grad():
        for name in NEURAL:
            model(name).fit(*small(name))
    assert torch.equal(state, torch.get_rng_state())
    assert torch.get_num_threads() == threads


@each(*NEURAL)
def test_a_gpu_is_used_or_its_absence_is_an_error(name):
    import torch

    views, known = small(name)
    if torch.cuda.is_available():
        labels = (model(name, device=own).fit_predict(views, known) for own in ("gpu", "cpu"))
        assert isn.clustering.ari(*labels) > 0.9
    else:
        with pytest.raises(isn.ResourceError, match="sees none"):
            model(name, device="gpu").fit(views, known)
