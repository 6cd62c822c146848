"""Every function of networks beside its floor, on shapes that no other suite uses.

Each time includes defining the networks from a DataFrame, and its floor includes copying that table
and numbering the scaffold's ids. The floor of a reduction is writing the weights to memory once and
reading them for each visit, plus its bare matrix products.
"""

import logging
import os
import shutil
import tempfile
from functools import cache

from tests.benchmarks import floors
from tests.benchmarks.harness import grid, measure

HELD_VALUES = 250_000_000  # larger networks are computed and saved only this far
EXPORTED_VALUES = 2_000_000
PERMUTATIONS = 199

SHAPES = {
    "tiny": (20, 50),
    "tall": (5_000, 300),
    "wide": (30, 15_000),
    "hubs": (300, 8_000),
    "gaps": (150, 900),
    "float32": (150, 900),
    "integer": (150, 900),
    "Fortran": (150, 900),
}


def table(shape, n, p):
    """Measurements, and a scaffold or None."""
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(1)
    values, scaffold = rng.normal(size=(n, p)), None
    values[::2, : p // 4] += rng.normal(size=(len(values[::2]), 1))
    genes = np.array([f"g{j}" for j in range(p)], object)
    if shape == "gaps":
        values[rng.random((n, p)) < 0.1] = np.nan
    elif shape == "integer":
        values = rng.poisson(np.exp(values + 2))
    elif shape == "float32":
        values = values.astype(np.float32)
    elif shape == "hubs":
        hubs = np.repeat(np.arange(1, p, 40), p // 4)
        ends = np.append(hubs, 0), np.append(rng.integers(p, size=len(hubs)), 1)
        scaffold = pd.DataFrame({"source": genes[ends[0]], "target": genes[ends[1]]})
    values = np.asarray(values, order="F" if shape == "Fortran" else "C")
    return pd.DataFrame(values, [f"s{i}" for i in range(n)], genes, copy=False), scaffold


def functions(shape, n, p, folder):
    """Name: (work, floor). The floors are functions, so that a warm-up does not take them."""
    import numpy as np
    import pandas as pd

    import isn_dask as isn

    data, scaffold = table(shape, n, p)
    labels = pd.Series(np.arange(n) % 2, data.index)
    output = f"{folder}/output"

    def nets(values=None):
        whole = isn.networks(data, scaffold, device="cpu")
        return whole.isel(edge=slice(values // n)) if values and values < size else whole

    edges = isn.plan(nets()).edges
    size = n * edges
    held, genes = 4 * min(size, HELD_VALUES), data.columns[:100]
    full, compact = f"{folder}/full-{n}", f"{folder}/compact-{n}"
    isn.save(nets(HELD_VALUES), full)
    isn.save(nets(), compact, compact=True)

    @cache
    def defining():
        ids = [] if scaffold is None else [scaffold[end] for end in scaffold]
        return floors.best_time(lambda: (data.copy(), [pd.factorize(end) for end in ids]))

    def after_defining(floor):
        return lambda: defining() + floor()

    def passes(count):
        return after_defining(lambda: floors.memory(4 * size) + count * floors.reading(4 * size))

    def gram():
        # Gaps take the products of the mask with itself, the weights and their squares.
        return passes(0)() + floors.gram(n, edges) * (6 if shape == "gaps" else 1)

    def shuffles():
        products = floors.product(PERMUTATIONS, n, edges)
        return passes(1)() + products * (3 if shape == "gaps" else 1)

    def export(extension):
        return lambda: isn.export(nets(EXPORTED_VALUES), f"{output}/edges{extension}")

    def by_pyarrow(write):
        import pyarrow

        weights = nets(EXPORTED_VALUES).weight.values
        frame = pyarrow.table({str(i): row for i, row in enumerate(weights)})
        return floors.best_time(lambda: write(frame, f"{folder}/plain"))

    def text():
        import pyarrow.csv

        return by_pyarrow(pyarrow.csv.write_csv)

    def parquet():
        import pyarrow.parquet

        return by_pyarrow(pyarrow.parquet.write_table)

    def one_network():
        return defining() + floors.memory(8 * edges) + floors.product(p, n, edges // p, "float64")

    def plain(work):
        return lambda: floors.best_time(work)

    return {
        "networks, plan": (lambda: isn.plan(nets()), defining),
        "compute": (
            lambda: nets(HELD_VALUES).compute(),
            after_defining(lambda: floors.memory(held)),
        ),
        "save": (
            lambda: isn.save(nets(HELD_VALUES), output),
            after_defining(lambda: floors.files(held)[0]),
        ),
        "load, compute": (lambda: isn.load(full).compute(), lambda: floors.files(held)[1]),
        "verify, info": (lambda: (isn.verify(full), isn.info(full)), lambda: floors.files(held)[1]),
        "save, compact": (
            lambda: isn.save(nets(), output, compact=True),
            after_defining(lambda: floors.files(8 * n * p)[0]),
        ),
        "load, edge_weights": (
            lambda: isn.edge_weights(isn.load(compact), "g0", "g1"),
            lambda: floors.files(8 * n * p)[1],
        ),
        "select, to_frame": (
            lambda: isn.to_frame(isn.select(nets(), features=genes)),
            after_defining(lambda: floors.memory(12 * n * min(edges, 4950))),
        ),
        "adjacency": (
            lambda: isn.adjacency(nets(), "s3"),
            lambda: one_network() + floors.memory(4 * p * p),
        ),
        "top_edges": (lambda: isn.top_edges(nets(), "s3"), one_network),
        "to_sparse": (
            lambda: isn.to_sparse(nets(HELD_VALUES), "s3"),
            after_defining(lambda: floors.memory(6 * held // n)),
        ),
        "export, TSV": (export(".tsv"), text),
        "export, Parquet": (export(".parquet"), parquet),
        "distances": (lambda: isn.distances(nets()), gram),
        "distances of values": (
            lambda: isn.distances(data),
            lambda: floors.gram(n, p, "float64") + floors.memory(8 * n * (n + p)),
        ),
        "pca": (lambda: isn.pca(nets(), n_components=5), gram),
        "strength": (lambda: isn.strength(nets()), passes(1)),
        "strength, absolute": (lambda: isn.strength(nets(), absolute=True), passes(1)),
        "extreme_samples": (lambda: isn.extreme_samples(nets()), passes(1)),
        "marker_edges": (lambda: isn.marker_edges(nets(), labels), passes(1)),
        "filtration_curves": (lambda: isn.filtration_curves(nets(), labels), passes(1)),
        "differential_edges, limma": (
            lambda: isn.differential_edges(nets(), labels, levels="keep", significance="limma"),
            passes(2),
        ),
        f"differential_edges, {PERMUTATIONS} shuffles": (
            lambda: isn.differential_edges(
                nets(), labels, levels="keep", permutations=PERMUTATIONS
            ),
            shuffles,
        ),
        "differential_nodes": (
            lambda: isn.differential_nodes(nets(), labels, levels="keep"),
            lambda: passes(1)() + floors.product(999, n, p),
        ),
        "prepare": (
            lambda: isn.prepare(abs(data), log=True, top_variable=p // 2),
            plain(lambda: np.log2(abs(data) + 1).var().nlargest(p // 2)),
        ),
    }


def timed(shape, workers, only=""):
    import isn_dask as isn

    logging.getLogger("isn_dask").setLevel(logging.ERROR)

    def work():
        with isn.cluster(workers=workers), tempfile.TemporaryDirectory() as folder:

            def seconds(function):
                return floors.best_time(function, tidy=tidy)

            def tidy():
                shutil.rmtree(f"{folder}/output", ignore_errors=True)
                os.mkdir(f"{folder}/output")

            tidy()
            for name, (small, _) in functions(shape, 40, 600, folder).items():
                if only in name:
                    floors.best_time(small, budget=60, most=2, tidy=tidy)  # loads the kernels
            found = functions(shape, *SHAPES[shape], folder).items()
            return {k: (seconds(f), floor()) for k, (f, floor) in found if only in k}

    return work


def sweep(shapes, workers):
    columns = {
        "{}, {:,} × {:,}".format(shape, *SHAPES[shape]): measure(
            timed, shape, workers, repeats=1, warm_up=False
        ).result
        for shape in shapes
    }
    grid("On two workers" if workers else "On threads", columns)


def threads():
    sweep(["tiny", "tall", "wide", "hubs", "gaps"], None)


def types():
    sweep(["float32", "integer", "Fortran"], None)


def workers():
    sweep(["tiny", "tall", "wide", "hubs", "gaps"], 2)


PARTS = [threads, types, workers]
