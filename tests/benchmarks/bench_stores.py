"""Saving, and bringing weights from local workers, beside release 0.1.0."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from tests.benchmarks.harness import ROOT, faster, measure, within

RELEASE = "6bc2bc4"


def _package(folder):
    sys.path.insert(0, folder)
    os.environ["PYTHONPATH"] = folder
    import isn_dask

    assert Path(isn_dask.__file__).is_relative_to(folder)
    return isn_dask


def _table(samples, features):
    import numpy as np

    return np.random.default_rng(0).normal(size=(samples, features))


def bringing(folder):
    import atexit

    isn = _package(folder)
    cluster = isn.cluster(workers=2)
    cluster.__enter__()
    atexit.register(cluster.__exit__, None, None, None)
    nets = isn.networks(_table(125, 2000))
    return lambda: float(nets.weight.values.max())  # reads every page


def saving(folder, samples, features):
    isn = _package(folder)
    nets = isn.networks(_table(samples, features))

    def work():
        with tempfile.TemporaryDirectory() as store:
            start = time.perf_counter()
            isn.save(nets, store)
            times.append(time.perf_counter() - start)  # without the deletion
        return min(times)

    times = []
    return work


def beside_the_release(case, *args, **options):
    folder = ROOT / "build" / RELEASE
    if not folder.exists():
        folder.mkdir(parents=True)
        archive = subprocess.check_output(["git", "archive", RELEASE, "isn_dask"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return [measure(case, str(place), *args, **options) for place in (ROOT, folder)]


def workers():
    ours, released = beside_the_release(bringing, repeats=4)
    faster("1 GB of weights from two local workers", ours, "0.1.0", released, 2)


def save():
    for shape, repeats in (((125, 2000), 10), ((40, 300), 60)):
        both = beside_the_release(saving, *shape, repeats=repeats)
        ours, released = (replace(timing, seconds=timing.result) for timing in both)
        within("Saving {} × {:,}".format(*shape), ours, "0.1.0", released, 1)


PARTS = [workers, save]
