"""SWEET and BONOBO, and networks with gaps, from a DataFrame to a computed result."""

from tests.benchmarks import peers
from tests.benchmarks.bench_metrics import _with_gaps
from tests.benchmarks.bench_networks import bare_products
from tests.benchmarks.harness import faster, measure, within
from tests.benchmarks.inputs import cohort

PEER_SAMPLES = 4


def ours(n, p, method):
    import isn_dask as isn

    data = cohort(n, p)
    return lambda: isn.networks(data, method=method, device="cpu").compute()


def netzoopy_bonobo(n, p):
    import sys
    import types

    sys.modules["netZooPy.giraffe"] = types.ModuleType("giraffe")  # it would import torch
    from netZooPy.bonobo import compute_bonobo

    x = cohort(n, p).to_numpy().T.copy()
    mean = x.mean(axis=1, keepdims=True)
    return lambda: [compute_bonobo(x, mean, q) for q in range(PEER_SAMPLES)]


def corrcoef_for_each(n, p):
    import numpy as np

    x = cohort(n, p).to_numpy()

    def work():
        for q in range(n):
            np.corrcoef(np.vstack([x, x[q]]), rowvar=False)

    return work


def compared_with_gaps(n, p, metric):
    import logging

    import isn_dask as isn

    logging.disable()
    data = _with_gaps(cohort(n, p), 0.2)
    if metric == "pca":
        return lambda: isn.pca(isn.networks(data, device="cpu"))
    return lambda: isn.distances(isn.networks(data, device="cpu"), metric=metric)


def bonobo():
    peer = measure(netzoopy_bonobo, 200, 2000, python=peers.netzoopy(), repeats=2)
    name, mine = f"`compute_bonobo`, scaled from {PEER_SAMPLES}", measure(ours, 200, 2000, "bonobo")
    faster("BONOBO, 200 × 2,000, into memory", mine, name, peer.scaled(200 / PEER_SAMPLES), 300)


def sweet():
    peer, mine = measure(corrcoef_for_each, 200, 2000, repeats=1), measure(ours, 200, 2000, "sweet")
    faster("SWEET, 200 × 2,000, into memory", mine, "a `corrcoef` each, discarding", peer, 20)


def gaps():
    floor = measure(bare_products, 500, 199_900).scaled(10)
    for metric in ("pca", "euclidean", "correlation"):
        mine = measure(compared_with_gaps, 500, 2000, metric, repeats=1, warm_up=False)
        work = f"Comparing samples ({metric}), 500 × 2,000 with 20% missing"
        within(work, mine, "float32 `A @ A.T`, scaled", floor, 3)


PARTS = [bonobo, sweet, gaps]
