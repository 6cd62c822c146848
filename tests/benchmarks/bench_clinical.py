"""Time of the Cox model beside R's, and of the clinical tests beside a loop over SciPy's."""

import subprocess
import tempfile
import timeit

import numpy as np
import pandas as pd
from scipy import stats

import isn_dask as isn
from isn_dask.analysis.clinical import clinical_associations

R = """library(survival); d <- read.csv("{}")
cat(system.time(coxph(Surv(time, event) ~ factor(subtype) + age + stage, d))[[3]])"""


def seconds(call):
    return min(timeit.repeat(call, number=1, repeat=3))


def cox(rng, n=50_000):
    d = pd.DataFrame({"subtype": rng.integers(5, size=n), "age": rng.normal(60, 9, n)})
    d["stage"], d["event"] = rng.choice(["I", "II", "III", "IV"], n), rng.integers(2, size=n)
    d["time"] = rng.exponential(900 / (1 + d["subtype"])).round()
    outcome = d["subtype"], d["time"], d["event"]
    ours = seconds(lambda: isn.survival.cox(*outcome, covariates=d[["age", "stage"]]))
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        d.to_csv(file.name)
        theirs = subprocess.check_output(["Rscript", "-e", R.format(file.name)], text=True)
    print(f"Cox, {n:,} patients: {ours:.2f} s with its test; one coxph fit {theirs} s")


def columns(rng, n=5_000):
    labels, rare = pd.Series(rng.integers(5, size=n)), 0.35 ** np.arange(8)
    makers = (
        lambda shift: rng.normal(size=n) + shift,
        lambda shift: np.array(list("abcd"))[(rng.integers(3, size=n) + shift)],
        lambda shift: np.array(list("abcdefghi"))[rng.choice(8, n, p=rare / rare.sum()) + shift],
        lambda shift: rng.integers(20, 90, n) + shift,
    )
    shift = (labels == 0).to_numpy(int)  # a fifth of the columns follow the subtypes
    table = pd.DataFrame({i: makers[i % 4](shift * (i % 5 == 0)) for i in range(100)})

    def loop():
        for _, column in table.items():
            if column.dtype.kind in "if":
                stats.kruskal(*(own for _, own in column.groupby(labels)))
            else:
                stats.chi2_contingency(pd.crosstab(column, labels))

    ours = seconds(lambda: clinical_associations(labels, table))
    print(f"100 columns × {n:,}: {ours:.2f} s; SciPy, with no shuffles, {seconds(loop):.2f} s")


def tests():
    cox(np.random.default_rng(0))
    columns(np.random.default_rng(0))


PARTS = [tests]
