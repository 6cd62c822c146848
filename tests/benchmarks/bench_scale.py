"""Proteome scale. It writes 20 GB to the temporary folder, and takes several minutes."""

import atexit
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.benchmarks.bench_networks import bare_products, lazy_distances
from tests.benchmarks.harness import measure, row, within
from tests.benchmarks.inputs import cohort

ONCE = {"repeats": 1, "warm_up": False}


def compiled():
    """Load the kernels, so that a run which is timed once does not count that."""
    import isn_dask as isn

    with tempfile.TemporaryDirectory() as folder:
        nets = isn.networks(cohort(8, 100), device="cpu")
        isn.save(nets, folder)
        isn.distances(nets)
    return isn


def synced_store(n, p, folder):
    isn, data = compiled(), cohort(n, p)

    def work():
        saved = isn.save(isn.networks(data, device="cpu"), folder, overwrite=True)
        os.sync()
        return {"bytes": saved.nbytes, "tasks": saved.computed}

    return work


def plain_files(nbytes):
    block, folder = os.urandom(2**24), tempfile.TemporaryDirectory()

    def write(number, count=64):
        with Path(folder.name, str(number)).open("wb") as file:
            for start in range(0, nbytes // count, len(block)):
                file.write(memoryview(block)[: nbytes // count - start])

    def work():
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(write, range(64)))
        os.sync()

    return work


def bytes_read(folder, key):
    import psutil

    weight, me = compiled().load(folder).weight, psutil.Process()

    def work():
        before = me.io_counters().read_chars
        weight.isel(key).compute()
        return me.io_counters().read_chars - before

    return work


def defining(n, p):
    isn, data = compiled(), cohort(n, p)

    def work():
        weight = isn.networks(data).weight.data
        return {"tasks": len(weight.__dask_graph__()), "blocks": weight.npartitions}

    return work


def on_two(kind, n, p, saving):
    isn, data, folder = compiled(), cohort(n, p), tempfile.TemporaryDirectory()
    place = isn.cluster(workers=2, threads=1) if kind == "workers" else isn.cluster(threads=2)
    place.__enter__()
    atexit.register(place.__exit__, None, None, None)

    def work():
        nets = isn.networks(data, device="cpu")
        return isn.save(nets, folder.name, overwrite=True) if saving else isn.distances(nets)

    return work


def scheduler_seconds_a_task():
    """The CPU time of the process that holds the scheduler and the client, over tiny real tasks."""
    isn, count = compiled(), 1000

    def work():
        from isn_dask.io.stores import contents

        contents.task_count = lambda seconds: count
        with isn.cluster(workers=2, threads=1), tempfile.TemporaryDirectory() as folder:
            isn.distances(isn.networks(cohort(8, 100)))
            start = time.process_time()
            tasks = isn.save(isn.networks(cohort(8, 200)), folder).computed
            return (time.process_time() - start) / tasks

    return work


def string_sized(folder):
    import numpy as np
    import pandas as pd

    from isn_dask.io import stores

    ids = pd.CategoricalDtype([f"g{j}" for j in range(20_000)])
    codes = np.random.default_rng(0).integers(0, 20_000, (2, 10_000_000), dtype=np.int32)
    pairs = {
        side: pd.Categorical.from_codes(c, dtype=ids) for side, c in zip("ab", codes, strict=True)
    }
    stores.write_scaffold(folder, pd.DataFrame(pairs))
    isn, data = compiled(), cohort(100, 20_000)
    return lambda: isn.distances(isn.networks(data, isn.read_scaffold(folder)))


def larger_than_memory(folder):
    """A 2 GB table, whose statistics would take 6 GB, on a scaffold of near neighbours."""
    import numpy as np
    import xarray as xr

    from isn_dask.io import stores

    rng, n, p = np.random.default_rng(0), 500, 500_000
    pieces = (
        xr.DataArray(rng.random((n, 5000)), {"sample": range(n), "feature": range(j, j + 5000)})
        for j in range(0, p, 5000)
    )
    stores.write_samples(folder, pieces)
    isn, pairs = compiled(), np.arange(p - 1)[:, None] + [0, 1]
    return lambda: isn.distances(isn.networks(isn.read_samples(folder), pairs, memory="1GB"))


def store():
    with tempfile.TemporaryDirectory() as folder:
        ours = measure(synced_store, 100, 10_000, folder, **ONCE)
        nbytes = ours.result["bytes"]
        for what, key, goal in (("edge", {"edge": 12_345_678}, 1), ("patient", {"sample": 37}, 10)):
            read = measure(bytes_read, folder, key, **ONCE)
            share = 100 * read.result / nbytes
            row(
                f"One {what} from a 20 GB store",
                read,
                "",
                f"reads {share:.2f}%",
                f"< {goal}%",
                share < goal,
            )
    os.sync()
    floor = measure(plain_files, nbytes, **ONCE)
    within("Dense, 100 × 10,000 (20 GB), saved and synced", ours, "plain files", floor, 2.5)

    import isn_dask as isn

    large = isn.plan(isn.networks(cohort(500, 20_000)))
    task = os.cpu_count() * ours.seconds / nbytes * large.nbytes / large.tasks
    overhead = measure(scheduler_seconds_a_task, **ONCE).result
    busy = task / overhead
    row(
        "Threads that one scheduler keeps busy saving 500 × 20,000 (an estimate)",
        f"{task:.2g} s a task, {large.tasks} tasks",
        f"scheduler and client: {overhead * 1e3:.2g} ms a task",
        f"about {min(busy, large.tasks):,.0f}",
        "≥ 100",
        min(busy, large.tasks) >= 100,
    )


def proteome():
    ours = measure(lazy_distances, 500, 20_000, **ONCE)
    floor = measure(bare_products, 500, 1_999_900).scaled(100)
    within("Distances, 500 × 20,000", ours, "float32 `A @ A.T`, scaled from 1%", floor, 1.5)


def graph():
    ours = measure(defining, 500, 20_000, **ONCE)
    size = f"{ours.result['tasks']:,} tasks for {ours.result['blocks']:,} blocks"
    met = ours.seconds < 2 and ours.peak_bytes < 1e9
    row("Defining 500 × 20,000", ours, "", size, "< 2 s, < 1 GB", met)


def growth():
    small, large = (measure(lazy_distances, 200, p, repeats=2) for p in (2000, 6323))
    within("Distances, ten times the edges (200 × 6,323)", large, "200 × 2,000", small, 11)


def processes():
    for name, n, saving in (("Distances", 500, False), ("Saving", 200, True)):
        workers, threads = (
            measure(on_two, k, n, 2500, saving, repeats=2) for k in ("workers", "threads")
        )
        within(
            f"{name}, {n} × 2,500, on two worker processes", workers, "two threads", threads, 1.25
        )


def inputs():
    with tempfile.TemporaryDirectory() as folder:
        ours = measure(string_sized, f"{folder}/scaffold", **ONCE)
        row(
            "Distances on a stored scaffold of 10 million edges, 100 samples",
            ours,
            "",
            "",
            "works",
            True,
        )
        ours = measure(larger_than_memory, f"{folder}/table", **ONCE)
        row(
            'Distances from a 2 GB stored table, `memory="1GB"`',
            ours,
            "",
            "",
            "< 1 GB",
            ours.peak_bytes < 1e9,
        )


PARTS = [store, proteome, graph, growth, processes, inputs]
