"""Look-ups in a compact store, and reductions beside the work that they cannot avoid."""

import tempfile
from pathlib import Path

from tests.benchmarks.harness import measure, row, within

SAMPLES, GENOME, GENES, PERMUTATIONS = 500, 20_000, 3_000, 999


def _networks(n, p):
    import numpy as np

    import isn_dask as isn

    rng = np.random.default_rng(0)
    return isn.networks(rng.standard_normal((n, p)) + 0.5 * rng.standard_normal((n, 1)))


def look_up(store, what):
    import isn_dask as isn

    genes = [str(gene) for gene in range(7, GENOME, 100)]
    return {
        "open": lambda: isn.load(store),
        "edge": lambda: isn.edge_weights(isn.load(store), "12345", "77"),
        "genes": lambda: isn.select(isn.load(store), features=genes).compute(),
        "patient": lambda: isn.top_edges(isn.load(store), "7"),
    }[what]


def reduction(what, n, p):
    import isn_dask as isn
    from isn_dask.blocks.reduce import reduce_columns

    nets, labels = _networks(n, p), [i % 2 for i in range(n)]
    test = {"labels": labels, "groups": (1, 0)}
    return {
        "discard": lambda: reduce_columns(nets.weight.data, lambda *_: None),
        "strength": lambda: isn.strength(nets),
        "absolute": lambda: isn.strength(nets, absolute=True),
        "t": lambda: isn.differential_edges(nets, levels="keep", significance="limma", **test),
        "permutations": lambda: isn.differential_edges(nets, permutations=PERMUTATIONS, **test),
        "filtration": lambda: isn.filtration_curves(nets, labels),
        "markers": lambda: isn.marker_edges(nets, labels),
        "extremes": lambda: isn.extreme_samples(nets),
    }[what]


def products(rows, inner, columns, dtype, count):
    import numpy as np

    left, right = np.ones((rows, inner), dtype), np.ones((inner, columns), dtype)
    out = np.empty((rows, columns), dtype)

    def work():
        for _ in range(count):
            np.matmul(left, right, out=out)

    return work


def compact():
    import isn_dask as isn

    nets, size = _networks(SAMPLES, GENOME), f"{SAMPLES} × {GENOME:,}"
    with tempfile.TemporaryDirectory() as folder:
        store = f"{folder}/nets.zarr"
        isn.save(nets, store, compact=True)
        used = sum(path.stat().st_size for path in Path(store).rglob("*") if path.is_file())
        full = isn.plan(nets).nbytes
        figures = f"{used / 1e6:.0f} MB", f"in full: {full / 1e9:.0f} GB", f"1/{full // used:,}"
        row(f"Compact store, {size}", *figures, "< 1/1,000", 1000 * used < full)
        for what, work in {
            "open": "Open it",
            "edge": "Open it, and one edge for all patients",
            "genes": "Open it, and a 200-gene sub-network for all patients",
        }.items():
            ours = measure(look_up, store, what)
            row(work, ours, "", f"{ours.seconds:.3f} s", "< 1 s", ours.seconds < 1)
        ours = measure(look_up, store, "patient", repeats=1, warm_up=False)
        row("Open it, and one patient's strongest edges", ours, "", "", "none", True)


def strengths():
    ours = measure(reduction, "strength", SAMPLES, GENOME)
    floor = measure(products, SAMPLES, SAMPLES, GENOME, "float64", 2)
    within(f"Signed strengths, {SAMPLES} × {GENOME:,}", ours, "two matrix products", floor, 10)


def reductions():
    floor = measure(reduction, "discard", SAMPLES, GENES)
    for what, work in {
        "t": "Moderated t with Benjamini-Hochberg",
        "filtration": "Filtration curves",
        "absolute": "Absolute strengths",
        "markers": "Marker edges",
        "extremes": "Extreme samples",
    }.items():
        ours = measure(reduction, what, SAMPLES, GENES, repeats=2, warm_up=False)
        within(f"{work}, {SAMPLES} × {GENES:,}", ours, "computing and discarding", floor, 4)


def permutations():
    measure(reduction, "permutations", 20, 100, repeats=1, warm_up=False)  # compiles
    ours = measure(reduction, "permutations", SAMPLES, GENES, repeats=1, warm_up=False)
    width, count = 8192, 50
    floor = measure(products, PERMUTATIONS, SAMPLES, width, "float32", count)
    floor = floor.scaled(GENES * (GENES - 1) / 2 / (width * count))
    work = f"The whole test with {PERMUTATIONS} permutations, {SAMPLES} × {GENES:,}"
    within(work, ours, f"its matrix products (scaled from {width * count:,} edges)", floor, 2)


PARTS = [compact, strengths, reductions, permutations]
