"""The few-shot classifier's network: a perceptron on a learnt mix of sparse affinity rows.

`columns` and `shares` are sample × view × neighbour. The first weight holds the views' logits.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from isn_dask.models.neural.training import Adam, Weights, arrays, batches, layer, running

_BATCH = 16
_MOST_BATCHES = 64  # an epoch; each step updates a weight for every sample
_LEAST_STEPS = 100  # a handful of labels makes only one batch an epoch


def train(
    columns: np.ndarray,
    shares: np.ndarray,
    codes: np.ndarray,
    rng: np.random.Generator,
    *,
    start: Weights | None,
    widths: tuple[int, int],
    epochs: int,
    rate: float,
    device: str,
) -> Weights:
    """Train on the samples whose code is not -1: every layer, or from a `start` the last two."""
    (n, views, _), known = columns.shape, np.flatnonzero(codes >= 0)
    body = start or [np.zeros(views), *layer(rng, n, widths[0]), *layer(rng, *widths)]
    size = max(_BATCH, len(known) // _MOST_BATCHES)
    epochs = max(epochs, _LEAST_STEPS // max(1, len(known) // size))
    with running(device, n * widths[0]) as to:
        weights = to.trainable([*body[:5], *layer(rng, widths[1], int(codes.max()) + 1)])
        links, sizes, truth = to(columns[known]), to(shares[known]), to(codes[known])
        fixed = _first(links, sizes, weights).detach() if start else None
        optimizer = Adam(weights[3:] if start else weights, rate)
        for rows in map(to, batches(rng, len(known), size, epochs)):
            hidden = _first(links[rows], sizes[rows], weights) if fixed is None else fixed[rows]
            optimizer.step(functional.cross_entropy(_logits(hidden, weights), truth[rows]))
    return arrays(weights)


def classify(columns: np.ndarray, shares: np.ndarray, weights: Weights, device: str) -> np.ndarray:
    """Each row's class probabilities."""
    with running(device, weights[1].size) as to:
        tensors = [*map(to, weights)]
        logits = _logits(_first(to(columns), to(shares), tensors), tensors)
        return arrays([logits.double().softmax(1)])[0]


def _first(columns: Tensor, shares: Tensor, w: list[Tensor]) -> Tensor:
    mixed = (shares * w[0].softmax(0)[:, None]).flatten(1)
    summed = functional.embedding_bag(
        columns.flatten(1), w[1], mode="sum", per_sample_weights=mixed
    )
    return (summed + w[2]).relu()


def _logits(hidden: Tensor, w: list[Tensor]) -> Tensor:
    return torch.addmm(w[6], torch.addmm(w[4], hidden, w[3]).relu(), w[5])
