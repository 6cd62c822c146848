"""Fusion by short random walks that cross between views: ANF."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from isn_dask.errors import InputError
from isn_dask.fusion.graphs import row_normalized, strongest
from isn_dask.fusion.options import ViewWeights, for_each_view, neighbor_count, shares
from isn_dask.options import at_least, checked
from isn_dask.patients.joining import Views
from isn_dask.patients.squares import join_matrices, unfused

_TERMS = ("S·S̄", "S̄·S", "S·F̄", "F̄·S", "F·S̄", "S̄·F", "F·F̄", "F̄·F")


def _one_or_two(name: str, value: int) -> int:
    if value not in (1, 2):
        raise InputError(f"`{name}` must be 1 or 2, but is {value!r}. For more, raise `walk`.")
    return value


@checked(
    weights=for_each_view, steps=_one_or_two, alpha=partial(shares, keys=_TERMS), walk=at_least(1)
)
def anf(
    affinities: Views,
    *,
    neighbors: int | None = None,
    weights: ViewWeights = None,
    steps: int = 2,
    alpha: Sequence[float] = (1, 1, 0, 0, 0, 0, 0, 0),
    walk: int = 1,
) -> xr.DataArray:
    """Affinity network fusion (Ma and Zhang 2017). The result's rows sum to 1; it is not symmetric.

    F_v is W_v with rows that sum to 1, and S_v keeps self and `neighbors` others of each row.
    `steps=1` gives Σ w_v·S_v, for view `weights` w. With `steps=2`, S_v is replaced by a mix of
    S·S̄, S̄·S, S·F̄, F̄·S, F·S̄, S̄·F, F·F̄ and F̄·F in the proportions `alpha`, where a bar is the
    weighted mean of the other views. The result is raised to the power `walk`.
    """
    cohort, views = join_matrices(affinities, copies_per_view=1)
    count = neighbor_count(neighbors, len(cohort))
    parts = shares("weights", weights, list(views))
    terms = shares("alpha", alpha, _TERMS)
    used = [view for view, share in zip(views.values(), parts, strict=True) if share > 0]
    if len(used) == 1:
        return unfused(cohort, *used)
    pruned, full = [], []
    for view in used:
        values = cohort.matrix(view)
        pruned.append(strongest(values, count + 1, with_self=True).normalized().sparse())
        if steps == 2 and terms[2:].any():
            full.append(row_normalized(values, out=values))
        del values
    if steps == 1:
        step = _mix(parts[parts > 0], pruned)
        fused = step.toarray()
        for _ in range(walk - 1):
            fused = step @ fused
    else:
        factors = pruned + full
        pairs = _pair_weights(parts[parts > 0], terms)[: len(factors), : len(factors)]
        fused = _second_step(factors, pairs, factors)
        for _ in range(walk - 1):
            fused = _second_step(factors, pairs, [factor @ fused for factor in factors])
    return cohort.square(
        fused,
        method="anf",
        neighbors=count,
        weights=parts.tolist(),
        steps=steps,
        alpha=terms.tolist(),
        walk=walk,
    )


def _pair_weights(views: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """C such that two-step ANF is Σ C_ab·B_a·B_b, for B = (S_1 … S_m, F_1 … F_m)."""
    onward = views[:, None] * row_normalized(views * (1 - np.eye(len(views))))
    own_first, own_second = terms[0::2].reshape(2, 2), terms[1::2].reshape(2, 2).T
    return np.kron(own_first, onward) + np.kron(own_second, onward.T)


def _second_step(factors: list[Any], pairs: np.ndarray, first_steps: list[Any]) -> np.ndarray:
    total = np.zeros(factors[0].shape)
    for factor, weights in zip(factors, pairs, strict=True):
        if weights.any():
            product = factor @ _mix(weights, first_steps)
            total += product if isinstance(product, np.ndarray) else product.toarray()
    return total


def _mix(weights: np.ndarray, matrices: list[Any]) -> Any:
    return sum(w * matrix for w, matrix in zip(weights, matrices, strict=True) if w > 0)
