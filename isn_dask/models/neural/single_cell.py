"""scCAN's networks, from scDHA: the gene filter and the variational encoder."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from isn_dask.models.neural.training import Adam, Weights, arrays, batches, layer, running

_FILTER_WIDTH = 32
_WIDTH = 64
_DECODERS = 2
_SNAPSHOTS = 3
_NORMALIZED_ABOVE = 500  # training cells; fewer make batches too small to normalise
_BATCHES = 50


@dataclass(frozen=True)
class Schedule:
    """The settings that depend on the number of cells."""

    cells: int
    dimensions: int
    rate: float
    decay: float
    filter_decay: float
    beta: float


SMALL = Schedule(cells=2_000, dimensions=15, rate=5e-4, decay=1e-3, filter_decay=1e-6, beta=100)
LARGE = Schedule(cells=5_000, dimensions=25, rate=1e-3, decay=1e-2, filter_decay=1e-4, beta=50)


def gene_scores(
    cells: np.ndarray, schedule: Schedule, rng: np.random.Generator, *, epochs: int, device: str
) -> np.ndarray:
    """The spread of each gene's weights in a non-negative linear autoencoder, from 0 to 1."""
    n, genes = cells.shape
    with running(device, 2 * genes * _FILTER_WIDTH) as to:
        w = to.trainable([*layer(rng, genes, _FILTER_WIDTH), *layer(rng, _FILTER_WIDTH, genes)])
        values, optimizer = to(cells), Adam(w, 1e-3, schedule.filter_decay, decoupled=True)
        for rows in batches(rng, n, _batch_size(n), epochs):
            batch = values[to(rows)]
            rebuilt = torch.addmm(w[3], torch.addmm(w[1], batch, w[0]), w[2])
            optimizer.step(functional.mse_loss(rebuilt, batch))
            w[0].detach().clamp_(min=0)
    spreads = arrays(w[:1])[0].std(axis=1)
    return (spreads - spreads.min()) / (np.ptp(spreads) or 1)


def train_encoders(
    cells: np.ndarray, schedule: Schedule, rng: np.random.Generator, *, epochs: int, device: str
) -> list[Weights]:
    """One autoencoder's encoder of μ, after each of the three epochs that follow `epochs`.

    The first third of `epochs` minimises the absolute error, and the rest the variational loss.
    """
    (n, genes), dimensions = cells.shape, schedule.dimensions
    normalized, encoders = n > _NORMALIZED_ABOVE, []
    with running(device, (1 + _DECODERS) * genes * _WIDTH) as to:
        first, mean, variance, inner, outer = (
            to.trainable(layer(rng, *shape))
            for shape in (
                *((genes, _WIDTH), (_WIDTH, dimensions), (_WIDTH, dimensions)),
                *((_DECODERS, dimensions, _WIDTH), (_DECODERS, _WIDTH, genes)),
            )
        )
        norm = to.trainable([np.ones(_WIDTH), np.zeros(_WIDTH)] if normalized else [])
        weights = [*first, *mean, *variance, *inner, *outer, *norm]
        values, optimizer = to(cells), Adam(weights, schedule.rate, schedule.decay, decoupled=True)
        for epoch in range(epochs + _SNAPSHOTS):
            for rows in batches(rng, n, _batch_size(n), 1):
                batch = values[to(rows)]
                hidden = _linear(batch, first)
                if normalized:
                    hidden = functional.batch_norm(hidden, None, None, norm[0], norm[1], True)
                else:
                    hidden = functional.selu(hidden)
                mu, log_v = _linear(hidden, mean), _linear(hidden, variance).log_softmax(1)
                noise = to(0.25 * rng.standard_normal((_DECODERS, 1, dimensions)))
                z = mu + (log_v / 2).exp() * noise
                rebuilt = _linear(functional.selu(_linear(z, inner)), outer)
                if epoch < epochs // 3:
                    loss = functional.l1_loss(rebuilt, batch.expand_as(rebuilt))
                else:
                    error = functional.mse_loss(rebuilt, batch.expand_as(rebuilt))
                    loss = schedule.beta * error - (1 + log_v - mu * mu - log_v.exp()).mean() / 2
                optimizer.step(_DECODERS * loss)
            if epoch >= epochs:
                encoders.append(arrays(_encoder(values, first, norm, mean)))
    return encoders


def encode(cells: np.ndarray, encoder: Weights, device: str) -> np.ndarray:
    """μ for each cell."""
    with running(device, encoder[0].size) as to:
        tensors = [*map(to, encoder)]
        latent = _linear(to(cells), tensors[:2])
        if tensors[2:]:
            latent = _linear(functional.selu(latent), tensors[2:])
        return arrays([latent])[0]


def _encoder(
    values: Tensor, first: list[Tensor], norm: list[Tensor], mean: list[Tensor]
) -> list[Tensor]:
    """Two layers with SELU between them; or one, since a fixed normalisation is linear too."""
    if not norm:
        return [*first, *mean]
    spread, centre = torch.var_mean(values @ first[0], 0, keepdim=True)
    scale = norm[0] / (spread + 1e-5).sqrt()
    return [(first[0] * scale) @ mean[0], _linear(norm[1] - centre * scale, mean)]


def _linear(inputs: Tensor, weights: list[Tensor]) -> Tensor:
    return (torch.baddbmm if inputs.ndim == 3 else torch.addmm)(weights[1], inputs, weights[0])


def _batch_size(n: int) -> int:
    return max(2, round(n / _BATCHES))
