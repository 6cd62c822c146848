"""The test against a single cloud: are the neighbour graphs more divided than a cloud's?

Any cohort can be cut, and an elongated or skewed one can be cut cleanly. So the cohort is set
beside simulated clouds that have its covariance within and between views, its skew and its tails,
but only one peak.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import stdtr

from isn_dask.neighborhoods.graphs import Space, Spectrum, fuse, link, skew_signs

_CLOUDS = 24
_FREEDOM = 10  # fewer than the clouds have, since the measures have longer tails than a normal
_SKEWED_AXES = 10
_MOST_SKEW = 3  # a gamma distribution beyond this is a spike and a few outliers


def division(spectrum: Spectrum) -> list[float]:
    """How clean the best cut is, and how much finer structure there is."""
    values = spectrum.values[1:14]
    return [-np.log(1.001 - values[0]), (values**4).sum()]


def separation(spectrum: Spectrum) -> list[float]:
    """How far one number of groups stands out.

    It is for edges: as products, they put even a Gaussian cloud on a curved sheet, which has more
    `division` than a cloud but falls into no groups.
    """
    return [np.sqrt(spectrum.gaps.max())]


def against_clouds(
    spaces: Sequence[Space], measure: Callable[[Spectrum], list[float]], rng: np.random.Generator
) -> tuple[float, np.ndarray]:
    """The p-value of the `spaces`, fused or any one alone, and that of each alone.

    The simulated measures are taken to follow Student's t, so that a few clouds are enough.
    """

    def measured(own: Sequence[Space]) -> list[list[float]]:
        links = [link(replace(space, neighbors=None)) for space in own]
        groups = [links, *([one] for one in links)] if len(links) > 1 else [links]
        return [measure(Spectrum(fuse(group))) for group in groups]

    spaces = [_blurred(space, rng) for space in spaces]
    observed = np.array(measured(spaces))
    null = np.array([measured(cloud) for cloud in _clouds(spaces, rng)])
    errors = null.std(axis=0, ddof=1).clip(1e-3) * np.sqrt(1 + 1 / _CLOUDS)
    each = stdtr(_FREEDOM, (null.mean(axis=0) - observed) / errors)
    fused, *alone = each.shape[1] * each.min(axis=1)
    # Bonferroni's rule, with most of the level for the fused graph.
    overall = min(fused / 0.8, len(alone) * min(alone) / 0.2) if alone else fused
    return float(min(overall, 1)), np.clip(alone or [fused], 1e-300, 1)


def _blurred(space: Space, rng: np.random.Generator) -> Space:
    """Without the lattice of 0/1 values, in which every rare feature makes a clump of its own."""
    if not space.step:
        return space
    noise = rng.normal(0, space.step / 2, space.points.shape) * skew_signs(space.points)
    return replace(space, points=space.points + noise * space.present[:, None])


def _clouds(spaces: Sequence[Space], rng: np.random.Generator) -> Iterator[list[Space]]:
    points = np.hstack([s.points / (np.linalg.norm(s.points) or 1) for s in spaces])
    n, ends = len(points), np.cumsum([space.points.shape[1] for space in spaces])[:-1]
    scores, sizes, axes = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    rank = max(1, int(np.count_nonzero(sizes > 1e-9 * sizes[0])))
    signs = skew_signs(scores[:, :rank])
    scores, loadings = scores[:, :rank] * signs, (sizes[:rank] * signs)[:, None] * axes[:rank]
    turn, skew = _skewed_axes(scores[:, :_SKEWED_AXES] * np.sqrt(n))
    loadings[: len(skew)] = turn.T @ loadings[: len(skew)]
    shapes, leading = 4 / skew.clip(0.05, _MOST_SKEW) ** 2, min(max(1, n // 3), 30)
    radii = np.sort(np.linalg.norm(scores[:, :leading], axis=1))
    for _ in range(_CLOUDS):
        drawn = rng.standard_normal((n, rank))
        drawn[:, : len(skew)] = rng.gamma(shapes, size=(n, len(skew)))
        drawn = _orthonormal(drawn)
        for _ in range(2):
            lengths = np.linalg.norm(drawn[:, :leading], axis=1)
            drawn = _orthonormal(drawn * (radii[lengths.argsort().argsort()] / lengths)[:, None])
        parts = np.split(drawn @ loadings, ends, axis=1)
        yield [Space(space.present, own) for space, own in zip(spaces, parts, strict=True)]


def _skewed_axes(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rotation of white `scores` whose axes are most skewed, and their positive skew."""
    moments = scores.T @ (scores[:, :, None] * scores[:, None]).reshape(len(scores), -1)
    turn = np.linalg.eigh(moments @ moments.T)[1]
    for _ in range(20):
        turned = scores @ turn
        left, _, right = np.linalg.svd(scores.T @ (turned**2 * (turned**3).mean(axis=0)))
        turn = left @ right
    skew = ((scores @ turn) ** 3).mean(axis=0)
    return turn * np.where(skew < 0, -1, 1), np.abs(skew)


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    """Centred columns made exactly uncorrelated, each as near its own direction as it can stay."""
    units, triangle = np.linalg.qr(columns - columns.mean(axis=0))
    return units * np.sign(triangle.diagonal())
