"""The other metrics, gaps and sets, from a DataFrame to a computed result."""

import math

from tests.benchmarks import peers
from tests.benchmarks.harness import faster, measure, within
from tests.benchmarks.inputs import cohort, huri_cohort

SIZES = 200, 2000
TRACTOR_VALUES = 8000  # what the peer is timed on
TRACTOR_NAMES = {"bicor": "biweight", "mean": "avg"}
GENES, SNPS, GENE_PAIRS = 1000, 20, 6000  # as many edges a node as HuRI has


def genotypes(n):
    """Allele counts, genes of 15 to 25 SNPs, and pairs of those genes."""
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(0)
    gene = np.repeat(np.arange(GENES), rng.integers(SNPS - 5, SNPS + 6, GENES))
    frequency = rng.uniform(0.05, 0.5, len(gene)).astype(np.float32)
    counts = sum(rng.random((n, len(gene)), np.float32) < frequency for _ in range(2))
    data = pd.DataFrame(counts.astype(np.float32), columns=[f"rs{j}" for j in range(len(gene))])
    pairs = np.transpose(np.triu_indices(GENES, 1))
    pairs = pd.DataFrame(pairs[rng.choice(len(pairs), GENE_PAIRS, replace=False)])
    return data, pd.DataFrame({"set": gene, "feature": data.columns}), pairs


def _work(data, scaffold, **options):
    import logging

    import isn_dask as isn

    logging.disable()
    return lambda: isn.networks(data, scaffold, device="cpu", **options).compute()


def on_huri(n, metric, missing=0):
    data, pairs = huri_cohort(n)
    return _work(_with_gaps(data, missing), pairs, metric=metric)


def on_all_pairs(n, p, metric, missing=0):
    return _work(_with_gaps(cohort(n, p), missing), None, metric=metric)


def on_genes(n, metric, pool):
    data, sets, pairs = genotypes(n)
    return _work(data, pairs, sets=sets, metric=metric, pool=pool)


def _with_gaps(data, share):
    import numpy as np

    return data.mask(np.random.default_rng(1).random(data.shape) < share) if share else data


def tractor_on_huri(n, metric):
    from isn_tractor.ibisn import sparse_isn

    data, pairs = huri_cohort(n)
    name = TRACTOR_NAMES.get(metric, metric)
    return lambda: list(sparse_isn(data, None, pairs[: TRACTOR_VALUES // n], name))


def tractor_on_genes(n, metric, pool):
    from isn_tractor.ibisn import sparse_isn

    data, sets, pairs = genotypes(n)
    snps, pairs = sets.groupby("set").feature.apply(list), pairs[: TRACTOR_VALUES // 2 // n]
    members = [(snps[a], snps[b]) for a, b in pairs.to_numpy()]
    return lambda: list(sparse_isn(data, members, pairs, metric, TRACTOR_NAMES.get(pool, pool)))


def _against_tractor(work, ours, case, arguments, timed, total, goal):
    peer = measure(case, *arguments, python=peers.isn_tractor(), repeats=1)
    faster(work, ours, f"`sparse_isn`, scaled from {timed} edges", peer.scaled(total / timed), goal)


def single():
    total = len(huri_cohort(4)[1])
    for metric, goal in (("spearman", 1000), ("bicor", 1000), ("dot", 5000)):
        for n in SIZES:
            work, ours = f"{metric}, HuRI, {n:,} samples", measure(on_huri, n, metric)
            timed = TRACTOR_VALUES // n
            _against_tractor(work, ours, tractor_on_huri, (n, metric), timed, total, goal)


def pooled():
    for metric, pool in (("pearson", "mean"), ("pearson", "max"), ("spearman", "max")):
        for n in SIZES:
            work = f"{pool} of {metric}, {GENE_PAIRS:,} pairs of {SNPS}-SNP genes, {n:,} samples"
            arguments, timed = (n, metric, pool), TRACTOR_VALUES // 2 // n
            ours = measure(on_genes, *arguments, repeats=1 if n > 1000 else 3)
            _against_tractor(work, ours, tractor_on_genes, arguments, timed, GENE_PAIRS, 200)


def gaps():
    cases = [(f"HuRI, {n:,} samples", on_huri, (n,)) for n in SIZES]
    cases += [
        (f"dense, {n:,} × {p:,}", on_all_pairs, (n, p)) for n, p in ((200, 1000), (2000, 320))
    ]
    for name, case, size in cases:
        ours, floor = measure(case, *size, "pearson", 0.2), measure(case, *size, "pearson")
        within(f"pearson, 20% missing, {name}", ours, "no gaps", floor, 8)


def growth():
    (small, large), p = SIZES, 600
    goal = round(large * math.log(large) / (small * math.log(small)), 1)
    for metric in ("pearson", "spearman", "bicor", "dot"):
        few, many = (measure(on_all_pairs, n, p, metric, repeats=2) for n in SIZES)
        within(f"{metric}, {large:,} × {p} (N log N)", many, f"{small} × {p}", few, goal)


PARTS = [single, pooled, gaps, growth]
