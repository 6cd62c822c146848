import time
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import isn_dask as isn
from isn_dask.models import cells
from tests.models import planted
from tests.models.quick import model, needs_torch

pytestmark = needs_torch


def test_types_their_number_and_the_votes_of_sampled_cells():
    counts, types = planted.counts(900, 150, depth=3)
    fitted = model("ScCAN", max_cells=200, epochs=6).fit(counts[:700])
    assert fitted.network_.shape == (200, 200)
    assert fitted.labels_.nunique() == 4
    labels = np.r_[fitted.labels_, fitted.predict(counts[700:])]
    assert isn.clustering.ari(labels, types) > 0.95


def test_every_container_gives_the_same_result():
    anndata = pytest.importorskip("anndata")
    counts, _ = planted.counts(24, 40, depth=3)
    forms = counts, anndata.AnnData(counts.tocsc()), counts.toarray().astype(int)
    first, *others = (model("ScCAN").fit(form).latent_ for form in forms)
    for other in others:
        pd.testing.assert_frame_equal(other, first)


def test_a_sparse_anndata_is_never_made_dense():
    anndata = pytest.importorskip("anndata")
    counts, _ = planted.counts(40_000, 30, depth=1)
    data = anndata.AnnData(sparse.hstack([counts, sparse.csr_array((40_000, 2_470))], "csr"))
    model("ScCAN").fit(counts[:20])  # imports and compilation take memory too
    tracemalloc.start()
    try:
        fitted = model("ScCAN", max_cells=100).fit(data)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(fitted.labels_) == 40_000
    assert peak < 0.25 * 4 * np.prod(data.shape)


def test_the_gene_filter_keeps_the_genes_that_differ_between_types():
    rng = np.random.default_rng(0)
    types = rng.integers(3, size=150)
    rates = np.c_[np.where(types[:, None] == np.arange(30) % 3, 30, 1), np.full((150, 170), 2)]
    fitted = model("ScCAN", max_genes=30, epochs=30).fit(rng.poisson(rates))
    assert (fitted.genes_.astype(int) < 30).sum() >= 27
    assert isn.clustering.ari(fitted.labels_.to_numpy(), types) > 0.95


def test_scaling_follows_the_formula():
    counts = planted.counts(20, 30, depth=40)[0].toarray()
    logs = np.log2(counts + 1.0)
    expected = (logs - logs.min(axis=1, keepdims=True)) / np.ptp(logs, axis=1, keepdims=True)
    scaled = cells.Scaled(sparse.csr_array(counts), np.arange(30), log=True)
    np.testing.assert_allclose(scaled.rows(np.arange(20), np.arange(5)), expected[:, :5], atol=1e-6)


def test_logarithms_silent_genes_and_empty_cells_are_reported():
    counts = planted.counts(24, 40, depth=30)[0].toarray()
    counts[5], counts[:, 7] = 0, 0
    notes = " ".join(model("ScCAN").fit(counts).notes_)
    assert all(part in notes for part in ("log2", "only zeros: '7'", "empty cell: '5'"))
    with pytest.raises(isn.InputError, match="go down to -1"):
        model("ScCAN").fit(counts - 1)
    with pytest.raises(isn.InputError, match="one table"):
        model("ScCAN").fit([counts, counts])


def test_an_interruption_stops_the_other_networks():
    import torch

    from isn_dask.models.neural.training import Adam, side_by_side

    finished = []

    def train(number):
        if number == 0:
            raise KeyboardInterrupt
        weight, deadline = torch.zeros(1, requires_grad=True), time.monotonic() + 30
        while time.monotonic() < deadline:
            Adam([weight], 0.1).step(weight.sum())
        finished.append(number)

    with pytest.raises(KeyboardInterrupt):
        side_by_side(train, range(3))
    assert not finished
