"""Every command from a new interpreter, from files to files, beside its floor.

The floor is importing the libraries that the command imports (twice if it starts workers, which
import them after it), plus the floors of reading its table and of its function in `bench_shapes`.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from tests.benchmarks import bench_shapes, floors
from tests.benchmarks.bench_startup import beside_imports
from tests.benchmarks.harness import grid

SHAPES = {"tiny": (20, 50), "large": (100, 2_200)}
LABELS = "--labels {labels}"
# The words of a command, and the function whose floor it has.
COMMANDS = {
    "networks": ("networks {table} -o {out}.zarr --overwrite", "save"),
    "networks --compact": ("networks {table} --compact -o {out}.zarr --overwrite", None),
    "import": ("import {table} -o {out}-table.zarr --overwrite", None),
    "info": ("info {store}", None),
    "verify": ("verify {store}", "verify, info"),
    "subtype": ("subtype --networks {table} --values {table} -o {out} --overwrite", "distances"),
    "predict": ("predict --networks {table} --labels {known} -o {out} --overwrite", "distances"),
    "lookup edge": ("lookup edge {store} g0 g1", None),
    "lookup top": ("lookup top {store} --sample s3", "top_edges"),
    "lookup adjacency": ("lookup adjacency {store} --sample s3 --features {genes}", None),
    "lookup subnetwork": ("lookup subnetwork {store} --features {genes}", None),
    "export": ("export {store} --sample s3 -o {out}.parquet --overwrite", "export, Parquet"),
    "strength": ("strength {store}", "strength"),
    "pca": ("pca {store}", "pca"),
    "extremes": ("extremes {store}", "extreme_samples"),
    "markers": (f"markers {{store}} {LABELS}", "marker_edges"),
    "filtration": (f"filtration {{store}} {LABELS}", "filtration_curves"),
    "differential": (
        f"differential {{store}} {LABELS} --levels keep --permutations {bench_shapes.PERMUTATIONS}",
        f"differential_edges, {bench_shapes.PERMUTATIONS} shuffles",
    ),
    "demo": ("demo -o {out}-demo --overwrite", None),
    "doctor": ("doctor", None),
}
NO_INPUT = ("demo", "doctor")
ALONE = ("import", "info")  # these take no workers


def column(shape, workers, only=""):
    n, p = SHAPES[shape]
    with tempfile.TemporaryDirectory() as folder:
        functions = bench_shapes.functions(shape, n, p, folder)
        paths = {
            name: Path(folder, f"{name}.tsv") for name in ("table", "labels", "known", "genes")
        }
        data = bench_shapes.table(shape, n, p)[0].rename_axis(index="sample", columns="gene")
        data.T.to_csv(paths["table"], sep="\t")
        labels = pd.Series(np.arange(n) % 2, data.index, name="group")
        labels.to_csv(paths["labels"], sep="\t")
        labels[: n // 2].to_csv(paths["known"], sep="\t")
        paths["genes"].write_text("\n".join(data.columns[:50]))
        paths |= {"store": f"{folder}/full-{n}", "out": f"{folder}/out"}
        parsing = floors.best_time(lambda: pd.read_csv(paths["table"], sep="\t"))
        found = {}
        for name, (line, function) in COMMANDS.items():
            if (
                only in name
                and not (workers and name in ALONE)
                and (shape == "tiny" or name not in NO_INPUT)
            ):
                words = [word.format(**paths) for word in line.split()]
                ours, imports = beside_imports(words + ["--workers", "2"] * workers, repeats=1)
                work = parsing * ("{table}" in line) + (functions[function][1]() if function else 0)
                found[name] = ours.seconds, imports.seconds * (1 + workers) + work
        return found


def sweep():
    grid(
        "`isn-dask`",
        {
            "{:,} × {:,}{}".format(*SHAPES[shape], ", two workers" * workers): column(
                shape, workers
            )
            for workers in (False, True)
            for shape in SHAPES
        },
    )


PARTS = [sweep]
