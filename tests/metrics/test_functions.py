"""Users' own metrics and pooling functions."""

import functools
import os
import runpy
import subprocess
import sys
import threading

import numpy as np
import pytest

import isn_dask as isn
from isn_dask.estimation.metrics.functions import fingerprint
from tests.metrics import plain
from tests.oracle import assert_accurate

SETS = {"a": [0, 1], "b": [2, 3, 4]}

SOURCE = """
import dataclasses, functools
import numpy as np
import own_helpers

POWER = 2
WEIGHTS = np.ones(5000)

@functools.cache
def cached(n):
    return 10 if n == 0 else cached(n - 1)

@dataclasses.dataclass
class Shrink:
    by: float
    def __call__(self, value):
        return value * self.by + 20

def make(shift):
    shrink = Shrink(0.5)
    def metric(x, y, floor=30):
        kind = "a" in {"a", "b", "c"}
        total = sum(WEIGHTS[i] for i in range(2)) + cached(3) + own_helpers.offset()
        return shrink(np.mean(x * y) ** POWER + shift + floor + total + kind)
    return metric

metric = make(40)
"""


def correlations(x, y):
    return np.corrcoef(x.T, y.T)[: x.shape[1], x.shape[1] :]


@pytest.fixture
def x():
    return np.random.default_rng(0).normal(size=(9, 5))


def test_a_function_is_left_out_like_a_built_in_metric(x):
    nets = isn.networks(x, metric=correlations, sets=SETS, pool="max", dtype="float64")
    assert_accurate(nets.weight.values, plain.lioness(x, nets, "pearson", SETS, "max"))
    x[[2, 4], [1, 3]] = np.nan
    nets = isn.networks(x, metric=correlations, dtype="float64")
    assert_accurate(nets.weight.values, plain.lioness(x, nets, "pearson"))
    assert nets.attrs["metric"] == "function correlations"
    nets = isn.networks(x[:3], reference=x[3:], metric=correlations, dtype="float64")
    assert_accurate(nets.weight.values, plain.against(x[3:], x[:3], nets, "pearson"))


def test_one_number_for_two_sets_is_not_pooled_and_the_input_may_be_changed(x):
    def total(a, b):
        a *= -1
        return a.sum() + b.sum()

    nets = isn.networks(x, metric=total, sets=SETS, pool="max_abs", dtype="float64")
    each = x @ [-1, -1, 1, 1, 1]
    assert_accurate(nets.weight.values[:, 0], each.sum() + 8 * each)


def test_a_pooling_function_gets_the_block_without_undefined_features(x):
    x[:, 3] = np.arange(9) == 5
    nets = isn.networks(x, sets=SETS, pool=lambda block: 10 * block.shape[0] + block.shape[1])
    assert nets.weight.values[:, 0].tolist() == [23] * 5 + [9 * 23 - 8 * 22] + [23] * 3


@pytest.mark.parametrize(
    "options",
    [
        {"metric": lambda x, y: np.corrcoef(x.T, y.T)},
        {"metric": lambda x, y: None},
        {"metric": lambda x, y: y.T @ x, "sets": SETS},
        {"pool": lambda block: block.max(axis=0), "sets": SETS},
    ],
)
def test_a_wrong_result_is_refused_at_once(x, options):
    with pytest.raises(isn.InputError, match="must return one number"):
        isn.networks(x, **options)


def test_later_changes_to_a_closure_do_not_reach_the_networks(x):
    scale = [1]
    nets = isn.networks(x, metric=lambda a, b: scale[0] * a.T @ b)
    scale[0] = 2
    assert_accurate(nets.weight.values, plain.lioness(x, nets, "dot"))


def test_a_store_is_resumed_only_with_the_same_function(x, tmp_path):
    def scaled(factor):
        return isn.networks(x, metric=lambda a, b: factor * a.T @ b)

    isn.save(scaled(1), tmp_path / "nets")
    isn.save(scaled(1), tmp_path / "nets")
    with pytest.raises(isn.StoreError, match="other input or parameters"):
        isn.save(scaled(2), tmp_path / "nets")
    with pytest.raises(isn.InputError, match="own metric"):
        isn.save(scaled(1), tmp_path / "compact", compact=True)


def test_the_fingerprint_follows_all_that_a_function_depends_on(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def of(old="", new="", offset=1):
        assert old in SOURCE
        (tmp_path / "own.py").write_text(SOURCE.replace(old, new))
        (tmp_path / "own_helpers.py").write_text(f"def offset(): return {offset}")
        try:
            return fingerprint(runpy.run_path(str(tmp_path / "own.py"))["metric"])
        finally:
            del sys.modules["own_helpers"]

    edits = [("= 2", "= 3"), ("10", "11"), ("20", "21"), ("30", "31"), ("40", "41"), ("0.5", "0.6")]
    edits += [("np.mean", "np.median"), ("x * y", "x + y"), ("np.ones(5000)", "np.eye(5000, 1)")]
    found = [of(offset=2), *(of(*edit) for edit in edits), of()]
    assert len(set(found)) == len(found)
    assert of("POWER = 2", "# a remark\nPOWER = 2") == found[-1]

    module = sys.modules[fingerprint.__module__].__file__
    script = (
        "from runpy import run_path; "
        f"print(run_path({module!r})['fingerprint'](run_path('own.py')['metric']))"
    )
    command, env = [sys.executable, "-c", script], os.environ | {"PYTHONHASHSEED": "7"}
    done = subprocess.run(
        command, cwd=tmp_path, env=env, capture_output=True, text=True, check=True
    )
    assert done.stdout.strip() == found[-1]


def test_fingerprints_of_library_functions_and_of_what_cannot_be_examined():
    low, high = (functools.partial(np.quantile, q=q) for q in (0.1, 0.9))
    functions = [low, high, np.mean, np.median, np.add.reduce, np.maximum.reduce, max]
    found = [fingerprint(function) for function in functions]
    assert len(set(found)) == len(found)
    assert found == [fingerprint(function) for function in functions]
    lock = threading.Lock()
    assert len({fingerprint(lambda: lock) for _ in range(2)}) == 2
