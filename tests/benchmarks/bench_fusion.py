"""Fusion and clustering beside snf2, ConsensusClusterPlus and direct dense NumPy.

The cohorts are simulated: three views of four overlapping groups. The part `large` is 10,000
patients, and needs 8 GB.
"""

import math
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from tests.benchmarks import peers
from tests.benchmarks.harness import Timing, faster, measure, row
from tests.fusion import transcriptions as dense

NEIGHBORS, GROUPS = 20, 4


def tables(n):
    return dense.planted(n, groups=GROUPS, features=50, gap=0.4)[1]


def affinities(n):
    return [dense.affinity(dense.euclid(table), NEIGHBORS) for table in tables(n)]


def own_affinities(n, views=3):
    import isn_dask as isn

    return [isn.fusion.affinity(isn.distances(table)) for table in tables(n)[:views]]


def fused(n):
    import isn_dask as isn

    return isn.fusion.snf(own_affinities(n), iterations=20 if n <= 2_000 else 2).values


def ranks():
    return np.random.default_rng(0).random((3, 50))


def ours(method, n, options):
    import pandas as pd

    import isn_dask as isn

    if method == "wsnf":
        data = tables(n), [pd.Series(rank) for rank in ranks()]
    elif method in ("snf", "anf", "skf"):
        data = [affinities(n) if n <= 2_000 else own_affinities(n)]
    else:
        data = [fused(n)]
    function = getattr(isn.fusion if method in dir(isn.fusion) else isn.clustering, method)
    return lambda: function(*data, **options)


def transcription(method, n, options):
    if method == "wsnf":
        data = tables(n), ranks(), NEIGHBORS
    elif method in ("anf", "skf"):
        data = affinities(n), NEIGHBORS
    elif method == "snf_cc":
        rng = np.random.default_rng(0)
        subsets = [np.sort(rng.permutation(n)[: n * 4 // 5]) for _ in range(options.pop("draws"))]
        data = fused(n), range(2, 11), subsets
    else:
        data = fused(n), GROUPS if method == "spectral" else NEIGHBORS
    return lambda: len(getattr(dense, method)(*data, **options))


def snf2_fuse(n, iterations):
    from snf2 import fuse

    views = affinities(n)
    return lambda: fuse(views, n_neighbors=NEIGHBORS, n_iter=iterations)


def own_consensus(algorithm, resamples):
    import isn_dask as isn

    table = np.hstack(tables(500))
    return lambda: isn.clustering.consensus(
        table, given="values", algorithm=algorithm, resamples=resamples
    )


def extended(few, more, full, timed):
    """The time of `full` repeats of a loop, from runs of `few` and `more`, with set-up once."""
    short, long = timed(few), timed(more)
    each = (long.seconds - short.seconds) / (more - few)
    return replace(long, seconds=long.seconds + each * (full - more))


def snf():
    for n, goal in ((200, 1), (500, 2), (2_000, 8)):
        slow = n > 500
        peer = measure(
            snf2_fuse, n, 20, python=peers.snf2(), repeats=1 if slow else 3, warm_up=not slow
        )
        faster(f"SNF, 3 views × {n:,}, 20 rounds", measure(ours, "snf", n, {}), "snf2", peer, goal)


def methods():
    n = 2_000
    for method, own, theirs in (
        ("anf", {}, {}),
        ("spectral", {"n_clusters": GROUPS}, {}),
        ("mcl", {}, {"prune": 1e-3}),
    ):
        baseline = measure(transcription, method, n, theirs, repeats=1, warm_up=False)
        faster(f"{method}, {n:,}", measure(ours, method, n, own), "dense NumPy", baseline, 3)
    for method in ("wsnf", "skf"):

        def rounds(count, method=method):
            return measure(
                transcription, method, n, {"iterations": count}, repeats=1, warm_up=False
            )

        own = measure(ours, method, n, {}, repeats=1)
        faster(
            f"{method}, {n:,}",
            own,
            "dense NumPy, from 1 and 3 rounds",
            extended(1, 3, 20, rounds),
            3,
        )
    own = measure(ours, "snf_cc", n, {"resamples": 100}, repeats=1, warm_up=False)
    baseline = measure(transcription, "snf_cc", n, {"draws": 4}, repeats=1, warm_up=False)
    name = "dense NumPy, scaled from 4 resamples"
    faster(f"snf_cc, {n:,}, 100 resamples, k = 2 to 10", own, name, baseline.scaled(25), 3)


_R = """
suppressMessages(library(ConsensusClusterPlus))
given <- commandArgs(TRUE)
x <- t(as.matrix(read.table("table.txt")))
pdf(NULL)
took <- system.time(suppressMessages(ConsensusClusterPlus:::ccRun(
  d = x, maxK = 10, repCount = as.integer(given[2]), diss = FALSE, pItem = 0.8, pFeature = 1,
  innerLinkage = "average", clusterAlg = given[1], distance = "pearson", verbose = FALSE,
  corUse = "everything")))[["elapsed"]]
cat(took, gsub("[^0-9]", "", grep("VmHWM", readLines("/proc/self/status"), value = TRUE)))
"""


def consensus():
    """R is timed on its resampling alone, without its final trees and its plots."""
    if not shutil.which("Rscript"):
        sys.exit("This needs R with ConsensusClusterPlus (Debian: r-bioc-consensusclusterplus).")
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "table.txt"), np.hstack(tables(500)))
        Path(folder, "run.R").write_text(_R)
        for algorithm, theirs, draws in (("average", "hc", 50), ("pam", "pam", 20)):
            command = ["Rscript", "run.R", theirs, str(draws)]
            seconds, peak = subprocess.check_output(command, cwd=folder, text=True).split()[-2:]
            faster(
                f"consensus, {algorithm}, 500, 500 resamples, k = 2 to 10",
                measure(own_consensus, algorithm, 500, repeats=1),
                f"ConsensusClusterPlus, scaled from {draws} resamples",
                Timing(float(seconds), int(peak) * 1024).scaled(500 / draws),
                2,
            )


def large():
    for method in ("snf", "anf", "spectral"):
        small, middle = (measure(ours, method, n, {}, repeats=1) for n in (200, 2_000))
        big = measure(ours, method, 10_000, {}, repeats=1, warm_up=False)
        power = math.log(big.seconds / middle.seconds, 5)
        beside = f"2,000: {middle}; 200: {small}"
        met = power < 2.5 and big.peak_bytes < 8e9
        row(f"{method}, 10,000", big, beside, f"grows as n^{power:.2f}", "n^2.5, 8 GB", met)


PARTS = [snf, methods, consensus, large]
