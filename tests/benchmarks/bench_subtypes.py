"""The default `subtype`: beside release 0.1.0 on GBM, and beside its bare products at scale."""

import atexit
import logging
import os
import shutil
import subprocess
import sys
import tempfile

import numpy as np

from tests import clouds
from tests.benchmarks.bench_closed import every_edge, values
from tests.benchmarks.bench_stores import beside_the_release
from tests.benchmarks.harness import ROOT, SHARED, faster, measure, within

GBM = [SHARED / f"data/gbm/{kind}_expression.tsv.gz" for kind in ("gene", "mirna")]


def command(package, *words):
    out = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, out)
    line = [sys.executable, "-m", "isn_dask", "subtype", *words, "-o", out, "--overwrite"]
    options = {"env": os.environ | {"PYTHONPATH": package}, "cwd": out, "capture_output": True}
    return lambda: subprocess.run(line, check=True, **options)


def job(kind):
    import isn_dask as isn

    logging.getLogger("isn_dask").setLevel(logging.ERROR)
    rng = np.random.default_rng(0)
    isn.subtype(isn.networks(values("gaps", 60, 300)))  # loads the kernels
    if kind == "gaps":
        table = values("gaps", 500, 2_000)
        return lambda: isn.subtype(isn.networks(table))
    views, truth = clouds.groups(rng, n=50_000, p=1_000, k=6, apart=0.2, n_views=3)

    def work():
        result = isn.subtype(views)
        with tempfile.TemporaryDirectory() as out:
            result.save(out)
        assert isn.clustering.ari(result.labels, truth) > 0.95

    return work


def patient_products(rows, columns):
    a = np.random.default_rng(0).random((rows, columns), np.float32)
    return lambda: a @ a.T


def gbm():
    for flag in ("--values", "--networks"):
        words = [word for file in GBM for word in (flag, str(file))]
        words += ["--survival", str(SHARED / "data/gbm/survival.tsv")]
        ours, released = beside_the_release(command, *words)
        within(f"`subtype {flag}` on GBM", ours, "0.1.0", released, 2)


def genes():
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/rna.tsv"
        table = values("correlated", 500, 20_000) + 8
        table += 0.3 * np.random.default_rng(1).normal(size=(4, 20_000))[np.arange(500) % 4]
        clouds.labelled(table).T.to_csv(path, sep="\t", float_format="%.4f")
        words = "--networks", path, "--samples-in", "columns"
        ours = measure(command, str(ROOT), *words, repeats=1, warm_up=False)
    floor = "float32 `A @ A.T` over every edge, scaled", every_edge(500, 20_000)
    faster("`subtype --networks`, 500 × 20,000, from file to report", ours, *floor, 10)


def gaps():
    floor = "the products of complete data", every_edge(500, 2_000)
    within("`subtype`, dense 500 × 2,000 with 20% missing", measure(job, "gaps"), *floor, 4)


def biobank():
    ours = measure(job, "biobank", repeats=1, warm_up=False)
    floor = measure(patient_products, 10_000, 1_000).scaled(3 * 5**2)
    within("`subtype` and `save`, 50,000 × 3 × 1,000", ours, "float32 `A @ A.T`, scaled", floor, 3)
    assert ours.peak_bytes < 4e9


PARTS = [gbm, genes, gaps, biobank]
