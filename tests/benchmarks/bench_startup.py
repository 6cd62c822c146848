"""Whole commands from a cold interpreter, and the report of a large cohort."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks.harness import ROOT, SHARED, Timing, measure, row, within

# Runs a command, and at its end prints the peak memory and the other packages' modules it used.
_SPY = """
import sys
from isn_dask.cli import main
from tests.benchmarks.harness import _peak_bytes
before = set(sys.modules)
main(sys.argv[1:], standalone_mode=False)
specs = [getattr(module, "__spec__", None) for module in list(sys.modules.values())]
new = set(sys.modules) - before
used = [spec.name for spec in specs if spec and spec.name in new and spec.has_location]
print(_peak_bytes(), *(name for name in used if not name.startswith("isn_dask")))
"""
_PEAK = "from tests.benchmarks.harness import _peak_bytes; print(_peak_bytes())"


def _python(*arguments, **variables):
    """The seconds that a new interpreter takes, and the last line that it prints."""
    # An installed package has its bytecode, so this one may keep its own.
    env = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"} | variables
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *arguments], cwd=ROOT, env=env, capture_output=True, text=True, check=True
    )
    return time.perf_counter() - start, (done.stdout.splitlines() or [""])[-1]


def _gbm(folder, *, scaffold):
    gbm, huri = SHARED / "data" / "gbm", SHARED / "data" / "huri"
    words = ["subtype", "--networks", gbm / "gene_expression.tsv.gz"]
    words += ["--values", gbm / "mirna_expression.tsv.gz", "--survival", gbm / "survival.tsv"]
    if scaffold:
        words += ["--scaffold", huri / "HuRI.tsv", "--id-map", huri / "ensembl_to_symbol.tsv"]
    return [*map(str, words), "-o", folder, "--overwrite"]


def beside_imports(command, repeats):
    """The command, and a program that only imports what the command does, timed in turns."""
    peak, *modules = _python("-c", _SPY, *command)[1].split()
    imports = "; ".join(f"__import__({name!r})" for name in ["click", *modules])
    imports_peak = _python("-c", f"{imports}; {_PEAK}")[1]
    turns = [
        (_python("-m", "isn_dask", *command)[0], _python("-c", imports)[0]) for _ in range(repeats)
    ]
    ours, floor = map(min, zip(*turns, strict=True))
    return Timing(ours, int(peak)), Timing(floor, int(imports_peak))


def usage():
    seconds = min(_python("-m", "isn_dask", "--help")[0] for _ in range(5))
    bare = min(_python("-c", "pass")[0] for _ in range(5))
    figure = f"{seconds:.3f} s"
    row(
        "`isn-dask --help`", figure, f"bare Python: {bare:.3f} s", figure, "≤ 0.3 s", seconds <= 0.3
    )


def scaffold():
    with tempfile.TemporaryDirectory() as folder:
        ours, floor = beside_imports(_gbm(folder, scaffold=True), repeats=5)
    within("`isn-dask subtype`, GBM with HuRI, warm", ours, "importing its libraries", floor, 1.5)


def dense():
    with tempfile.TemporaryDirectory() as folder:
        ours, floor = beside_imports(_gbm(folder, scaffold=False), repeats=2)
    ratio = f"{ours.seconds / floor.seconds:.2f}× its time"
    work = "`isn-dask subtype`, GBM with all 1.1 million edges, warm"
    row(work, ours, f"importing its libraries: {floor}", ratio, "none", True)


def first_run():
    with tempfile.TemporaryDirectory() as folder:
        command = ["-m", "isn_dask", *_gbm(folder, scaffold=True)]
        cache = str(Path(folder, "kernels"))
        first, second = (_python(*command, NUMBA_CACHE_DIR=cache)[0] for _ in range(2))
    work = "`isn-dask subtype`, GBM with HuRI, first run"
    compiling = f"{first - second:.1f} s of compiling"
    row(work, f"{first:.1f} s", f"second run: {second:.1f} s", compiling, "none", True)


def large_report(n_samples):
    import isn_dask as isn

    cohort = isn.simulate.cohort(n_samples, 100)
    nets = isn.networks(cohort.tables["rna"], cohort.scaffold)
    result = isn.subtype(nets, n_clusters=3, survival=cohort.survival, permutations=0)
    return lambda: len(result.report().encode())


def report():
    small, large = (measure(large_report, n, repeats=2) for n in (100, 5_000))
    ours = f"{large.seconds:.2f} s, {large.result / 1e3:.0f} kB"
    beside = f"100 patients: {small.seconds:.2f} s, {small.result / 1e3:.0f} kB"
    ratio = f"{large.seconds / small.seconds:.1f}× its time"
    row("report.html, 5,000 patients", ours, beside, ratio, "under 1 MB", large.result < 1e6)


PARTS = [usage, scaffold, dense, first_run, report]
