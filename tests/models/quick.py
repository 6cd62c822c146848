"""Settings that make each model quick on the planted data, and skips where PyTorch is absent."""

from importlib.util import find_spec

import pytest

import isn_dask as isn

needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="needs the [deep] extra")

NEURAL = ("MoGCN", "FewShot", "ScCAN")
OPTIONS = {
    "ICluster": {"candidates": (2, 3, 4)},
    "RMKLLPP": {},
    "ScCAN": {"epochs": 3},
    "INF": {"trees": 25, "repeats": 1, "folds": 3, "sigma": 0.5},
    "MoGCN": {"encoder_epochs": 10, "epochs": 40, "learning_rate": 0.01},
    "FewShot": {"epochs": 10},
}


def each(*names):
    """Run a test for each model `name`."""
    cases = [pytest.param(n, marks=[needs_torch] if n in NEURAL else []) for n in names]
    return pytest.mark.parametrize("name", cases)


def model(name, **options):
    return getattr(isn.models, name)(**OPTIONS[name] | options)
