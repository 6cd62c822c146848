"""The share of a `subtype` job that goes into markers, pathways, clinical tests and hazards."""

import logging
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import isn_dask as isn
from isn_dask.io.text import write_table
from isn_dask.pipeline import marking, outcomes
from isn_dask.pipeline.jobs import make_job
from isn_dask.pipeline.runs import run_subtype
from isn_dask.report import figures
from tests.benchmarks.harness import SHARED

GBM = SHARED / "data" / "gbm"


def inputs(case, folder):
    """The views, a table of survival and 20 more columns, and 50 gene sets."""
    rng = np.random.default_rng(0)
    if case == "gbm":
        paths = [GBM / f"{name}_expression.tsv.gz" for name in ("gene", "mirna")]
        survival = isn.read_clinical(GBM / "survival.tsv")[["time", "event"]]
        genes = isn.read_samples(paths[0], sample_hints=survival.index).indexes["feature"]
    else:
        cohort = isn.simulate.cohort(*((5_000, 1_000) if case == "5000" else (500, 20_000)))
        paths, survival = [], cohort.survival
        for name, table in list(cohort.tables.items())[: 2 if case == "5000" else 1]:
            levels = rng.normal(0, 0.3, (4, table.shape[1]))[cohort.subtypes]
            paths.append(folder / f"{name}.parquet")
            (table + levels).to_parquet(paths[-1])
        genes = table.columns
    columns = {f"x{i}": rng.normal(size=len(survival)) for i in range(10)}
    columns |= {f"c{i}": rng.choice(list("abc"), len(survival)) for i in range(10)}
    write_table(survival.assign(**columns), folder / "clinical.tsv")
    sets = pd.DataFrame({"set": np.arange(5_000) // 100, "feature": rng.choice(genes, 5_000)})
    write_table(sets, folder / "sets.tsv")
    return [("networks" if case == "dense" else "values", str(path)) for path in paths]


def measure(case, folder):
    spent = {}

    def timed(owner, name, only=lambda *_: True):
        function = getattr(owner, name)

        def call(*args, **options):
            start, found = time.perf_counter(), function(*args, **options)
            spent[name] = spent.get(name, 0) + only(*args) * (time.perf_counter() - start)
            return found

        return patch.object(owner, name, call)

    settings = {"clinical": str(folder / "clinical.tsv"), "gene_sets": str(folder / "sets.tsv")}
    job = make_job(
        None, inputs(case, folder), settings | {"covariates": ["x0", "c0"], "clusters": 3}
    )
    with (
        timed(marking, "checked_sets"),
        timed(marking, "describe"),
        timed(outcomes, "cox"),
        timed(outcomes, "clinical_associations"),
        timed(figures, "_picture", lambda draw, *_: draw.func is isn.plot.markers),
    ):
        for _ in range(1 if case == "dense" else 2):  # the first run pays for imports
            spent.clear()
            start = time.perf_counter()
            run_subtype(job, folder / "out", overwrite=True)
            total = time.perf_counter() - start
    parts = ", ".join(f"{name} {seconds:.2f}" for name, seconds in spent.items())
    print(f"{case}: {sum(spent.values()) / total:.0%} of {total:.1f} s ({parts})", flush=True)


def shares():
    logging.disable()
    for case in ("gbm", "5000", "dense"):
        with tempfile.TemporaryDirectory() as folder:
            measure(case, Path(folder))


PARTS = [shares]
