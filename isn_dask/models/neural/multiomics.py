"""MoGCN's two networks: the multi-omics autoencoder and the graph convolutional classifier."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from isn_dask.models.neural.training import Adam, Weights, arrays, batches, layer, running

_BATCH = 32
_START = 0.1  # the standard deviation of the autoencoder's first weights
_DECAY = 0.01
_PATIENCE = 20


def train_encoders(
    views: list[np.ndarray],
    shares: np.ndarray,
    rng: np.random.Generator,
    *,
    width: int,
    epochs: int,
    rate: float,
    device: str,
) -> list[Weights]:
    """Each view's encoder E, with the scales and shifts of its batch normalisation."""
    n, sizes = len(views[0]), [view.shape[1] for view in views]
    with running(device, 2 * width * sum(sizes)) as to:
        encoders = to.trainable(rng.normal(0, _START, (size, width)) for size in sizes)
        # A bias before batch normalisation would cancel, so there is none.
        scales, decoder = (
            rng.normal(0, _START, s) for s in (len(views) * width, (width, sum(sizes)))
        )
        rest = to.trainable([scales, np.zeros(len(scales)), decoder, np.zeros(sum(sizes))])
        values, mix = to(np.hstack(views)), to(shares)
        costs = to(np.repeat(shares / sizes, sizes))
        optimizer = Adam([*encoders, *rest], rate)
        for rows in batches(rng, n, _BATCH, epochs):
            batch = values[to(rows)]
            pairs = zip(batch.split(sizes, 1), encoders, strict=True)
            hidden = torch.cat([view @ encoder for view, encoder in pairs], 1)
            hidden = functional.batch_norm(hidden, None, None, rest[0], rest[1], training=True)
            latent = mix @ hidden.sigmoid().view(len(rows), len(views), width)
            errors = torch.addmm(rest[3], latent, rest[2]) - batch
            optimizer.step((errors * errors).mean(0) @ costs)
    norms = (array.reshape(len(views), width) for array in arrays(rest[:2]))
    return [list(own) for own in zip(arrays(encoders), *norms, strict=True)]


def train_classifier(
    graph: Any,
    latent: np.ndarray,
    codes: np.ndarray,
    rng: np.random.Generator,
    *,
    width: int,
    dropout: float,
    epochs: int,
    rate: float,
    device: str,
) -> Weights:
    """The weights at the epoch of least training loss. A code of -1 is an unlabelled sample."""
    known = np.flatnonzero(codes >= 0)
    # Only the labelled samples and their neighbours reach the loss.
    near = np.unique(graph[known].indices)
    shapes = (latent.shape[1], width), (width, width), (width, int(codes.max()) + 1)
    with running(device, len(near) * width) as to:
        weights = to.trainable(w for shape in shapes for w in layer(rng, *shape, bound=width**-0.5))
        spread, links = to(graph[near] @ latent), to.sparse(graph[known][:, near])
        truth, optimizer = to(codes[known]), Adam(weights, rate, _DECAY)
        best, least, waited = arrays(weights), np.inf, 0
        for _ in range(epochs):
            draws = (rng.random((len(rows), width), np.float32) for rows in (near, known))
            masks = [to((draw >= dropout) / np.float32(1 - dropout)) for draw in draws]
            loss = functional.cross_entropy(_logits(spread, links, weights, *masks), truth)
            if loss.item() < least:
                best, least, waited = arrays(weights), loss.item(), 0
            elif (waited := waited + 1) == _PATIENCE:
                break
            optimizer.step(loss)
    return best


def classify(graph: Any, latent: np.ndarray, weights: Weights, device: str) -> np.ndarray:
    """Every sample's class probabilities."""
    with running(device, latent.size) as to:
        logits = _logits(to(graph @ latent), to.sparse(graph), [*map(to, weights)], 1, 1)
        return arrays([logits.double().softmax(1)])[0]


def _logits(spread: Tensor, links: Tensor, w: list[Tensor], first: Any, second: Any) -> Tensor:
    hidden = functional.elu(torch.addmm(w[1], spread, w[0])) * first
    hidden = functional.elu(torch.addmm(w[3], torch.sparse.mm(links, hidden), w[2])) * second
    return torch.addmm(w[5], hidden, w[4])
