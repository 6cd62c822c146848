"""The models, with their default settings, on simulated data. This needs the [deep] extra.

A neural model's floor is the matrix products of its training steps, and nothing else, in NumPy on
one thread for each network that trains at a time.
"""

import logging
import os
import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse

from tests.benchmarks.harness import faster, measure, row, within
from tests.models import planted

GENES, TYPES, WIDTHS = 2_000, 8, (1_000, 500)


def cohort(n):
    return planted.cohort(n, WIDTHS, shift=4.0)


def fitted(name, n, labelled, options):
    import isn_dask as isn

    views, groups = cohort(n)
    small, labels = planted.cohort(60)
    model = getattr(isn.models, name)(**options)
    model.fit(small, labels)  # for imports and compilation
    return lambda: isn.clustering.ari(model.fit(views, groups[:labelled]).labels_, groups)


def side_by_side(n):
    views, groups = cohort(n)
    return np.hstack(list(views.values())), groups.to_numpy()


def singular_values(n):
    values, _ = side_by_side(n)
    return lambda: np.linalg.svd(values, full_matrices=False)


def eigenproblem(n):
    from scipy.linalg import eigh

    values, _ = side_by_side(n)
    kernel = values @ values.T + np.eye(n)
    return lambda: eigh(kernel, kernel.T @ kernel, subset_by_index=(0, 4))


def fusion(n):
    import isn_dask as isn

    views, _ = cohort(n)

    def work():
        alike = [isn.fusion.affinity(isn.distances(view)) for view in views.values()]
        isn.clustering.spectral(isn.fusion.anf(alike), n_clusters=3)

    return work


def forests(n):
    """One of INF's 100 folds, for which it grows a forest on each number of features."""
    from sklearn.ensemble import RandomForestClassifier

    from isn_dask.models.selection import sizes_to_try

    (values, groups), held = side_by_side(n), n // 5

    def work():
        for size in sizes_to_try(values.shape[1]):
            forest = RandomForestClassifier(500, n_jobs=-1).fit(values[held:, :size], groups[held:])
            forest.predict(values[:held, :size])

    return work


def products(batch, features, width, decoders):
    """A hundred steps of an autoencoder, forwards and backwards."""
    from threadpoolctl import threadpool_limits

    rng = np.random.default_rng(0)
    values = rng.random((batch, features), np.float32)
    encoder, *outs = rng.random((1 + decoders, width, features), np.float32)
    threadpool_limits(1)

    def work():
        for _ in range(100):
            hidden = values @ encoder.T
            for decoder in outs:
                rebuilt = hidden @ decoder
                _ = hidden.T @ rebuilt, rebuilt @ decoder.T
            _ = hidden.T @ values

    return work


def cells(folder, n):
    import anndata

    import isn_dask as isn

    logging.getLogger("isn_dask").setLevel(logging.ERROR)
    data = anndata.AnnData(sparse.load_npz(Path(folder, f"{n}.npz")))
    types = np.load(Path(folder, "types.npy"))[:n]
    isn.models.ScCAN(epochs=3).fit(data[:60, :50])
    return lambda: isn.clustering.ari(isn.models.ScCAN().fit_predict(data), types)


def once(case, *args):
    return measure(case, *args, repeats=1, warm_up=False)


def sccan():
    sizes = 50_000, 100_000, 200_000  # all train by the schedule for large data
    counts, types = planted.counts(sizes[-1], GENES, TYPES)
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "types.npy"), types)
        for n in sizes:
            sparse.save_npz(Path(folder, f"{n}.npz"), counts[:n], compressed=False)
        half, whole, double = (once(cells, folder, n) for n in sizes)
    work, peak = f"scCAN, {sizes[1]:,} sparse cells × {GENES:,} genes", whole.peak_bytes / 1e9
    beside = f"{counts.nnz / np.prod(counts.shape):.0%} of the counts are not 0"
    row(work, whole, beside, f"{peak:.2f} GB, ARI {whole.result:.2f}", "< 4 GB", peak < 4)
    within(work, whole, "half the cells", half, 2)
    within(f"scCAN, {sizes[2]:,} cells", double, "half the cells", whole, 2)
    floor = measure(products, 100, GENES, 64, 2).scaled(3 * 33 * 50 / 100 / min(3, os.cpu_count()))
    within(work, whole, "its matrix products", floor, 4)


def clusterers():
    n = 1_000
    for name, title, floor_name, floor in (
        ("ICluster", "iCluster, 16 settings", "one SVD", singular_values),
        ("RMKLLPP", "rMKL-LPP, 10 kernels", "one round's generalised eigenproblem", eigenproblem),
    ):
        ours = once(fitted, name, n, 0, {})
        within(_work(title, n, ours), ours, floor_name, measure(floor, n), 5)


def classifiers():
    n = 1_000
    ours = once(fitted, "MoGCN", n, n // 2, {})
    floor = measure(products, 32, sum(WIDTHS), 100, 1).scaled(n // 32)
    within(_work("MoGCN", n, ours), ours, "its autoencoder's matrix products", floor, 4)
    ours = once(fitted, "FewShot", n, n // 50, {})
    within(_work("Few-shot", n, ours), ours, "ANF and spectral clustering", measure(fusion, n), 10)
    n = 150
    ours, peer = once(fitted, "INF", n, n, {}), once(forests, n).scaled(100)
    faster(f"INF, {n} × {sum(WIDTHS):,}", ours, "scikit-learn's forests, from 1 fold", peer, 10)


def _work(title, n, ours):
    return f"{title}, {n:,} × {sum(WIDTHS):,} (ARI {ours.result:.2f})"


PARTS = [sccan, clusterers, classifiers]
