"""Comparing dense networks: the closed form, its agreement on real tables, and gaps."""

from tests.benchmarks.harness import SHARED, faster, measure, row, within

KINDS = ("normal", "correlated", "heavy-tailed", "unlogged")
COLUMNS = 50_000  # of the bare products that are timed
MOST_FEATURES = 1_000  # of a real table, so that visiting every edge takes seconds


def values(kind, n, p):
    """Noise; with 30 factors; those with Student's tails of 4 degrees; or their exponentials."""
    import numpy as np

    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, p))
    if kind != "normal":
        x += (0.7 * rng.normal(size=(n, 30)) / np.arange(1, 31) ** 0.6) @ rng.normal(size=(30, p))
    if kind == "heavy-tailed":
        x *= np.sqrt(4 / rng.chisquare(4, x.shape))
    if kind == "unlogged":
        x = np.exp(x * (rng.uniform(0.3, 1.5, p) / x.std(axis=0)))
    if kind == "gaps":
        x[rng.random(x.shape) < 0.2] = np.nan
    return x


def compared(kind, n, p, memory, metric="correlation", method="lioness"):
    import logging

    import dask

    import isn_dask as isn
    from isn_dask.comparison.products import centred_gram

    logging.getLogger("isn_dask").setLevel(logging.ERROR)
    dask.config.set({"isn_dask.memory": memory})

    def compare(x):
        nets = isn.networks(x, method=method)
        if metric == "gram":
            return centred_gram(nets)
        return isn.distances(nets, metric=metric, standardize=False)

    compare(values(kind, 60, 2_500))  # loads the kernels
    x = values(kind, n, p)
    return lambda: compare(x)


def bare_products(n):
    import numpy as np

    a = np.random.default_rng(0).random((n, COLUMNS), np.float32)
    return lambda: a @ a.T


def every_edge(n, p):
    return measure(bare_products, n, repeats=7).scaled(p * (p - 1) / 2 / COLUMNS)


def _against_products(n, p, gigabytes, goal, kinds, method="lioness"):
    floor = every_edge(n, p)
    for kind in kinds:
        case = kind, n, p, f"{gigabytes}GB", "correlation", method
        ours = measure(compared, *case, repeats=1, warm_up=False)
        assert ours.peak_bytes < gigabytes * 1e9
        work = f"Distances, {method}, {n:,} × {p:,}, {kind}"
        faster(work, ours, "float32 `A @ A.T` over every edge, scaled", floor, goal)


def genes():
    _against_products(500, 20_000, 2, 25, KINDS)
    _against_products(500, 20_000, 2, 25, ["correlated"], "sweet")


def methylation():
    _against_products(200, 450_000, 8, 100, ["correlated"])


def patients():
    _against_products(3_000, 1_000, 8, 2, ["correlated"])


def gaps():
    floor = every_edge(500, 2_000)
    for metric, goal in (("gram", 3), ("euclidean", 6), ("correlation", 8)):
        ours = measure(compared, "gaps", 500, 2_000, "2GB", metric, repeats=1, warm_up=False)
        work = f"Dense 500 × 2,000 with 20% missing, {metric}"
        within(work, ours, "the bare products of complete data", floor, goal)


def cohorts():
    """Each table's first features, with means for its gaps, forced through the closed form."""
    import logging

    import numpy as np
    import pandas as pd
    import pytest

    import isn_dask as isn
    from tests.comparison.forcing import force

    logging.getLogger("isn_dask").setLevel(logging.ERROR)
    errors, runs = {}, 0
    with pytest.MonkeyPatch.context() as patch:
        visited = force(patch, 512, 512)
        for path in sorted(SHARED.glob("cohorts/*/*.tsv.gz")):
            x = pd.read_csv(path, sep="\t", index_col=0).dropna(axis=1, how="all")
            x = x.iloc[:, :MOST_FEATURES].fillna(x.mean())
            for scale, table in (("as given", x), ("logged", np.log1p(x - min(0, x.min().min())))):
                for metric in ("euclidean", "correlation"):
                    nets, options = isn.networks(table), {"metric": metric, "standardize": False}
                    visited.clear()
                    actual = isn.distances(nets, **options).values
                    runs += 1
                    if sum(visited) >= nets.sizes["edge"]:  # it declined, for its digits' sake
                        continue
                    exact = isn.distances(isn.networks(table, dtype="float64"), **options).values
                    error = abs(actual - exact) / np.where(exact > 0, exact, 1)
                    errors[f"{path.parent.name}/{path.name}, {scale}, {metric}"] = error.max()
    worst = max(errors, key=errors.get)
    work = f"{runs // 4} real tables of up to {MOST_FEATURES:,} features"
    ours = f"closed form in {len(errors)} of {runs} runs"
    figure = f"relative error {errors[worst]:.1e} at worst ({worst})"
    row(work, ours, "every edge in float64", figure, "≤ 1e-4", errors[worst] <= 1e-4)


PARTS = [genes, methylation, patients, gaps, cohorts]
