"""Pearson networks and their distances, from a DataFrame to a computed result."""

import tempfile
import warnings

from tests.benchmarks import peers
from tests.benchmarks.harness import faster, measure, within
from tests.benchmarks.inputs import cohort, huri_cohort

TRACTOR_EDGES = 100


def dense_in_memory(n, p):
    import isn_dask as isn

    data = cohort(n, p)
    return lambda: isn.networks(data, device="cpu").compute()


def dense_saved(n, p):
    import isn_dask as isn

    data, folder = cohort(n, p), tempfile.TemporaryDirectory()
    return lambda: isn.save(isn.networks(data, device="cpu"), folder.name, overwrite=True)


def tractor_dense(n, p, device="cpu"):
    import torch
    from isn_tractor.ibisn import dense_isn

    data = cohort(n, p)
    warnings.filterwarnings("ignore", "The given NumPy array is not writable")

    def work():
        for _ in dense_isn(data, device=torch.device(device)):
            pass
        if device != "cpu":
            torch.cuda.synchronize()

    return work


def huri_in_memory(n):
    import isn_dask as isn

    data, pairs = huri_cohort(n)
    return lambda: isn.networks(data, pairs, device="cpu").compute()


def tractor_huri(n):
    from isn_tractor.ibisn import sparse_isn

    data, pairs = huri_cohort(n)
    return lambda: list(sparse_isn(data, None, pairs[:TRACTOR_EDGES], "pearson"))


def numpy_huri(n):
    """The published update, which takes one sample out of raw sums, on whole arrays."""
    import numpy as np

    data, pairs = huri_cohort(n)

    def work():
        x = data.to_numpy().T
        j, k = (data.columns.get_indexer(pairs[side]) for side in pairs)
        total, squares = x.sum(axis=1), (x * x).sum(axis=1)
        spread = np.sqrt(n * squares - total**2)
        rest = total[:, None] - x
        rest_spread = np.sqrt((n - 1) * (squares[:, None] - x * x) - rest**2)
        products = x[j] * x[k]
        cross = products.sum(axis=1)
        r = (n * cross - total[j] * total[k]) / (spread[j] * spread[k])
        without = (n - 1) * (cross[:, None] - products) - rest[j] * rest[k]
        without /= rest_spread[j] * rest_spread[k]
        return (n * r[:, None] - (n - 1) * without).astype(np.float32)

    return work


def lazy_distances(n, p):
    import isn_dask as isn

    data = cohort(n, p)
    return lambda: isn.distances(isn.networks(data, device="cpu"))


def bare_products(n, n_columns):
    import numpy as np

    a = np.random.default_rng(0).standard_normal((n, n_columns), dtype=np.float32)
    return lambda: a @ a.T


def dense():
    peer = measure(tractor_dense, 200, 2000, python=peers.isn_tractor(), repeats=2)
    ours = measure(dense_in_memory, 200, 2000, repeats=5)
    faster("Dense, 200 × 2,000, into memory", ours, "`dense_isn`, discarding", peer, 20)
    ours = measure(dense_saved, 200, 2000, repeats=5)
    faster("The same, saved to Zarr", ours, "`dense_isn`, discarding", peer, 6)


def huri():
    ours, n_edges = measure(huri_in_memory, 500, repeats=10), len(huri_cohort(4)[1])
    peer = measure(tractor_huri, 500, python=peers.isn_tractor(), repeats=2)
    name = f"`sparse_isn`, scaled from {TRACTOR_EDGES} edges"
    faster("HuRI, 500 samples, into memory", ours, name, peer.scaled(n_edges / TRACTOR_EDGES), 5000)
    faster("The same", ours, "NumPy, published formula", measure(numpy_huri, 500), 5)


def distances():
    ours, floor = (
        measure(lazy_distances, 500, 2000, repeats=2),
        measure(bare_products, 500, 1_999_000, repeats=2),
    )
    within("Distances from lazy networks, 500 × 2,000", ours, "float32 `A @ A.T`", floor, 1.5)


PARTS = [dense, huri, distances]
