"""The GPU path, beside ISN-tractor and the card's own limits. It needs a GPU."""

import os
import sys
import tempfile

from tests.benchmarks import peers
from tests.benchmarks.bench_networks import tractor_dense
from tests.benchmarks.bench_scale import plain_files
from tests.benchmarks.harness import faster, measure, within
from tests.benchmarks.inputs import cohort


def recipe(data):
    import isn_dask as isn
    from isn_dask.blocks.lazy import window_of

    return window_of(isn.networks(data, device="gpu").weight.data).blocks


def dense_on_card(n, p):
    """From the DataFrame to weights on the card, where the peer leaves its own too."""
    data = cohort(n, p)

    def work():
        blocks = recipe(data)
        for piece in blocks.groups(1)[0].pieces(blocks.piece_width(n, on_device=True)):
            block = blocks.fresh(range(n), piece, on_device=True)
        return block

    return work


def dense_kernel(n, p):
    import numpy as np

    from isn_dask.kernels import pearson
    from isn_dask.kernels.gpu import device, factored

    data = cohort(n, p)
    band, samples = recipe(data).band(range(p * (p - 1) // 2)), np.arange(n)
    statistics = device.upload(pearson.prepare(data.to_numpy().T.copy()))
    write = factored.writer(statistics, band.source, band.target, band.population)
    out = device.cupy.empty((n, len(band.source)), np.dtype("float32"))

    def work():
        with device.own_stream():
            write(samples, out)
        return out

    return work


def saved(n, p):
    import isn_dask as isn

    data, folder = cohort(n, p), tempfile.TemporaryDirectory()

    def work():
        done = isn.save(isn.networks(data, device="gpu"), folder.name, overwrite=True)
        os.sync()
        return done.nbytes

    return work


def lazy_distances(n, p):
    import isn_dask as isn

    data = cohort(n, p)
    return lambda: isn.distances(isn.networks(data, device="gpu"))


def card_limit(what, n, n_columns):
    import cupy
    import cupyx

    a = cupy.ones((n, n_columns), "float32")
    pinned = cupyx.empty_pinned(a.shape, a.dtype) if what == "link" else None
    step = {
        "write": lambda: a.fill(2),
        "link": lambda: a.get(out=pinned),
        "cublas": lambda: a @ a.T,
    }
    return lambda: (step[what](), cupy.cuda.Device().synchronize())


def card():
    from isn_dask.blocks.devices import gpu_problem

    if gpu_problem():
        sys.exit(f"The gpu suite needs a GPU: {gpu_problem()}.")
    from isn_dask.kernels.gpu import device

    print(f"| Card: {device.name()} | | | | |")


def blocks():
    peer = measure(tractor_dense, 200, 5000, "cuda", python=peers.isn_tractor(), repeats=2)
    faster("Dense, 200 × 5,000", measure(dense_on_card, 200, 5000), "`dense_isn`", peer, 20)
    floor = measure(card_limit, "write", 200, 4_498_500, repeats=10)
    ours = measure(dense_kernel, 200, 3000, repeats=10)
    within("The dense kernel, 200 × 3,000", ours, "filling as many bytes", floor, round(1 / 0.7, 2))


def saving():
    ours = measure(saved, 200, 3000, repeats=2)
    floors = {
        "the link": measure(card_limit, "link", 200, ours.result // 800),
        "plain files": measure(plain_files, ours.result, repeats=2),
    }
    slower = max(floors, key=lambda name: floors[name].seconds)
    within("Saved and synced, 200 × 3,000", ours, slower, floors[slower], 2.5)


def distances():
    floor = measure(card_limit, "cublas", 500, 2_000_000).scaled(199_990_000 / 2_000_000)
    ours = measure(lazy_distances, 500, 20_000, repeats=2)
    within("Distances, 500 × 20,000", ours, "bare cuBLAS, scaled from 1%", floor, 1.5)


PARTS = [card, blocks, saving, distances]
