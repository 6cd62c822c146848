"""Every function of patient matrices beside its floor or a peer, on three views.

The floor of a step that only walks over matrices is filling as many new ones as it must read and
write. The peers are SciPy and scikit-learn; `bench_fusion` has those of the fusion methods.
"""

import logging

from tests.benchmarks import floors
from tests.benchmarks.harness import grid, measure

FEATURES = {20: 50, 700: 3_000, 5_000: 300}
RESAMPLES = 20


def functions(n, p):
    """Name: (work, floor)."""
    import matplotlib
    import numpy as np
    import pandas as pd
    from scipy import sparse
    from scipy.cluster.hierarchy import linkage
    from scipy.sparse.linalg import eigsh
    from scipy.spatial.distance import squareform
    from sklearn import cluster, metrics

    import isn_dask as isn
    from isn_dask import clustering, fusion

    matplotlib.use("agg")
    rng, ids = np.random.default_rng(2), [f"s{i}" for i in range(n)]
    labels = pd.Series(np.arange(n) % 3, ids)
    shifts = 5 / np.sqrt(p) * rng.normal(size=(3, 3, p)) * max(1, (p / 300) ** 0.25)
    tables = [pd.DataFrame(rng.normal(size=(n, p)) + s[labels], ids) for s in shifts]
    apart = [isn.distances(table) for table in tables]
    views = [fusion.affinity(d) for d in apart]
    fused, k = fusion.snf(views, iterations=2), min(20, n // 4)
    time, event = pd.Series(rng.exponential(size=n), ids), pd.Series(rng.random(n) < 0.7, ids)
    links = pd.DataFrame(rng.integers(p, size=(10 * p, 2)))
    ranks, part = pd.Series(rng.random(p)), n * 4 // 5
    graph = sparse.csr_array((np.ones(n * k), rng.integers(n, size=n * k), np.arange(n + 1) * k))

    def matrices(count):
        return lambda: count * floors.memory(8 * n * n)

    def peer(work, times=1):
        return lambda: times * floors.best_time(work)

    def both(*parts):
        return lambda: sum(part() for part in parts)

    def products(count):
        return peer(lambda: graph @ fused.values[: graph.shape[1]], count)

    def grams(count):
        return lambda: count * floors.gram(n, p, "float64")

    def eigenvectors(count=1):
        return peer(lambda: eigsh(fused.values, 6, which="LA", tol=1e-9), count)

    def trees():
        return linkage(squareform(apart[0].values[:part, :part], checks=False), "average")

    kernel = peer(lambda: (np.exp(apart[0].values), np.partition(apart[0].values, k)))
    whole = both(grams(3), kernel, kernel, kernel, products(120))
    return {
        "affinity": (lambda: fusion.affinity(apart[0]), kernel),
        "anf_affinity": (lambda: fusion.anf_affinity(apart[0]), kernel),
        "nemo_affinity": (lambda: fusion.nemo_affinity(apart[0]), kernel),
        "gaussian_affinity": (lambda: fusion.gaussian_affinity(apart[0]), kernel),
        "skf_affinity": (lambda: fusion.skf_affinity(apart[0]), matrices(3)),
        "snf": (lambda: fusion.snf(views), products(120)),
        "skf": (lambda: fusion.skf(views), products(120)),
        "wsnf": (lambda: fusion.wsnf(tables, ranks), whole),
        "anf": (lambda: fusion.anf(views), peer(lambda: np.partition(fused.values, k), 3)),
        "nemo": (lambda: fusion.nemo(views), peer(lambda: np.partition(fused.values, k), 3)),
        "average": (lambda: fusion.average(views), matrices(7)),
        "csprv": (
            lambda: fusion.csprv(tables[0], tables[1].add_prefix("m"), links),
            both(grams(8), kernel, kernel, peer(lambda: np.linalg.svd(tables[0], False), 3)),
        ),
        "rv2": (lambda: fusion.rv2(*tables[:2]), both(grams(2), matrices(2))),
        "pagerank": (lambda: fusion.pagerank(links), matrices(1)),
        "predict_labels": (
            lambda: fusion.predict_labels(fused, labels[::2]),
            peer(lambda: np.linalg.solve(fused.values[::2, ::2], fused.values[::2, :3])),
        ),
        "predict_outcome": (
            lambda: fusion.predict_outcome(fused, time[::2]),
            peer(lambda: np.linalg.solve(fused.values[::2, ::2], fused.values[::2, :3])),
        ),
        "spectral": (lambda: clustering.spectral(fused), eigenvectors(2)),
        "cluster_counts": (lambda: clustering.cluster_counts(fused), eigenvectors()),
        "mds": (lambda: clustering.mds(fused), eigenvectors()),
        "concordance": (lambda: clustering.concordance(views, n_clusters=3), eigenvectors(3)),
        "neighbor_clusters": (lambda: clustering.neighbor_clusters(fused), kernel),
        "mcl": (lambda: clustering.mcl(fused), lambda: 10 * floors.product(n, n, n, "float64")),
        f"consensus, {RESAMPLES} resamples": (
            lambda: clustering.consensus(fused, resamples=RESAMPLES),
            peer(trees, RESAMPLES + 9),
        ),
        f"snf_cc, {RESAMPLES} resamples": (
            lambda: clustering.snf_cc(fused, resamples=RESAMPLES),
            both(eigenvectors(RESAMPLES), peer(trees, 9)),
        ),
        f"pins, {RESAMPLES} perturbations": (
            lambda: clustering.pins(tables[0], perturbations=RESAMPLES),
            peer(lambda: cluster.KMeans(4, n_init=10).fit(tables[0].values), 4 * RESAMPLES),
        ),
        "rank_features, 4 features": (
            lambda: clustering.rank_features(tables[0].iloc[:, :4], labels),
            both(*[kernel] * 4, eigenvectors(4)),
        ),
        "stability, 2 settings": (
            lambda: clustering.stability(apart, labels, neighbors=[k], sigma=[0.3, 0.8]),
            both(whole, whole, eigenvectors(2)),
        ),
        "silhouette": (
            lambda: clustering.silhouette(fused, labels),
            peer(lambda: metrics.silhouette_samples(apart[0].values, labels, metric="precomputed")),
        ),
        "nmi, ari": (
            lambda: (clustering.nmi(labels, event), clustering.ari(labels, event)),
            peer(lambda: metrics.adjusted_rand_score(labels, event), 2),
        ),
        "kaplan_meier": (lambda: isn.survival.kaplan_meier(labels, time, event), matrices(1)),
        "logrank, 9,999 shuffles": (
            lambda: isn.survival.logrank(labels, time, event),
            peer(lambda: rng.permuted(np.zeros((101, n), np.int8), axis=1), 99),
        ),
        "subtype": (
            lambda: isn.subtype(tables, stability=False),
            both(whole, eigenvectors(7)),
        ),
        "predict": (lambda: isn.predict(tables, labels[::2]), whole),
    }


def timed(n, workers, only=""):
    import isn_dask as isn

    logging.getLogger("isn_dask").setLevel(logging.ERROR)
    # The other functions run in the calling process, wherever Dask's tasks do.
    names = [only] if not workers else ["consensus", "snf_cc", "pins", "rank_features", "subtype"]

    def chosen(n, p):
        return {k: v for k, v in functions(n, p).items() if any(name in k for name in names)}

    def work():
        with isn.cluster(workers=workers):
            for small, _ in chosen(60, 40).values():
                small(), small()
            return {
                k: (floors.best_time(f), floor())
                for k, (f, floor) in chosen(n, FEATURES[n]).items()
            }

    return work


def sweep(workers):
    columns = {
        f"{n:,} patients × {p:,}": measure(timed, n, workers, repeats=1, warm_up=False).result
        for n, p in FEATURES.items()
    }
    grid("On two workers" if workers else "On threads", columns)


def threads():
    sweep(None)


def workers():
    sweep(2)


PARTS = [threads, workers]
