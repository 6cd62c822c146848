"""Time and memory of `prepare` on tall and wide counts, beside edgeR and limma if R is there."""

import shutil
import subprocess
import time
import tracemalloc

import numpy as np

import isn_dask as isn

R = """suppressMessages(library(edgeR)); n <- {n}; p <- {p}
x <- matrix(rpois(n * p, exp(rnorm(p, 3, 2))), p)
cat("  edgeR TMM", system.time(calcNormFactors(x))[[3]], "s\n")
cat("  limma", system.time(removeBatchEffect(x, rep(1:10, n / 10)))[[3]], "s\n")"""


def steps():
    rng = np.random.default_rng(0)
    for n, p in ((50_000, 1_000), (500, 60_000)):
        counts = rng.poisson(np.exp(rng.normal(3, 2, p)), (n, p)).astype(float)
        batch = np.arange(n) % 10
        print(f"{n:,} × {p:,}")
        for name, options in {
            "log": {"log": True},
            "counts": {"normalize": "counts"},
            "median": {"normalize": "median"},
            "clr": {"normalize": "clr"},
            "batch": {"batch": batch},
            "all, keeping 500": {"normalize": "counts", "batch": batch, "top_variable": 500},
        }.items():
            tracemalloc.start()
            start = time.perf_counter()
            isn.prepare(counts, **options)
            seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            print(f"  {name}: {seconds:.2f} s, {peak / counts.nbytes:.2f} tables", flush=True)
        if shutil.which("Rscript"):
            subprocess.run(["Rscript", "-e", R.format(n=n, p=p).replace("s\n", "s\\n")], check=True)


PARTS = [steps]
