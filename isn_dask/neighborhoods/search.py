"""From the views' coordinates to subtypes: weigh them, fuse them, and choose where to cut."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from isn_dask.blocks.execute import one_blas_thread
from isn_dask.clustering.labels import indicators
from isn_dask.clustering.quality import rank_share
from isn_dask.neighborhoods import cloud
from isn_dask.neighborhoods.graphs import MOST_CLUSTERS, Space, Spectrum, fuse

LEVEL = 0.05
Aspect = Literal["values", "edges", "levels"]

_SHARES: dict[Aspect, float] = {"values": 0.7, "edges": 0.15, "levels": 0.15}  # of LEVEL
_IDLE = 0.1  # the weight of a view that neither shows structure nor agrees with the others
_TESTED = 1_000  # patients, or a twentieth of a larger cohort
_LEAST_TESTED = 10
_EXTENT = 0.3  # of the variation in patients' distance from the centre, between groups of edges


@dataclass(frozen=True, eq=False)
class Part:
    """One aspect of one view, as it enters the fused graph."""

    view: str
    aspect: Aspect
    space: Space
    plain: Space
    """The same unclipped, for the test: clipping piles a tail up into a group."""
    weight: float = 1.0
    pvalue: float = np.nan

    def take(self, patients: np.ndarray) -> "Part":
        return replace(self, space=self.space.take(patients), plain=self.plain.take(patients))


def weigh(
    parts: list[Part], usual: np.ndarray, rng: np.random.Generator
) -> tuple[list[Part], float]:
    """The parts, each weighted as far as it shows structure, and the p-value against one cloud.

    The test takes the `usual` patients. Overall levels are mostly technical, so they only join
    the values if nothing else divides the cohort.
    """
    given = {aspect: [part for part in parts if part.aspect == aspect] for aspect in _SHARES}
    total = sum(_SHARES[aspect] for aspect, own in given.items() if own)
    weighed: dict[Aspect, list[Part]] = {}
    pvalues: dict[Aspect, float] = {}
    for aspect, own in given.items():
        if own and not (aspect == "levels" and min(pvalues.values()) < LEVEL):
            pvalue, alone = _test(own, usual, rng)
            if aspect == "edges" and pvalue < LEVEL and _only_extent(own, given["values"] or own):
                pvalue, alone = 1.0, np.ones(len(own))
            weighed[aspect] = _by_view(own, alone)
            pvalues[aspect] = min(1.0, pvalue * total / _SHARES[aspect])
    shown = [aspect for aspect, pvalue in pvalues.items() if pvalue < LEVEL]
    shares = dict.fromkeys(shown or list(pvalues)[:1], 1.0)
    if len(shown) > 1:
        shares = {a: spectrum_of(given[a]).gaps.max() ** 2 + 1e-12 for a in shown}
    weighed.pop("values" if "levels" in shown else "levels", None)
    return [
        replace(part, weight=part.weight * shares.get(aspect, 0) / sum(shares.values()))
        for aspect, own in weighed.items()
        for part in own
    ], min(pvalues.values())


def spectrum_of(parts: list[Part], count: int = MOST_CLUSTERS) -> Spectrum:
    """The spectrum of the parts' fused graph, for up to `count` clusters."""
    used = [part for part in parts if part.weight]
    if not np.any([part.space.present for part in used], axis=0).all():
        used = parts  # some patients have only views that showed nothing
    links = [part.space.directions.links for part in used]
    return Spectrum(fuse(links, [part.weight or 1e-3 for part in used]), count)


def cut(parts: list[Part], spectrum: Spectrum, k: int) -> np.ndarray:
    """Codes of up to k groups."""
    codes = spectrum.cut(k)
    # Edges are so noisy that a group's centre places a patient better than their neighbours do.
    if 2 * sum(p.weight for p in parts if p.aspect == "edges") > sum(p.weight for p in parts):
        points = joined(parts)
        for _ in range(10):
            members = indicators(np.unique(codes, return_inverse=True)[1])
            centres = members.T @ points / members.sum(axis=0)[:, None]
            codes = (2 * points @ centres.T - (centres**2).sum(axis=1)).argmax(axis=1)
    return codes


def subtype_count(
    parts: list[Part], spectrum: Spectrum, usual: np.ndarray, rng: np.random.Generator
) -> int:
    """The number with the largest eigengap, or fewer if the graph falls into so many clouds.

    An elongated group has slow modes of its own, which the eigengap alone takes for groups.
    """
    best = spectrum.best_count
    leaks = 1.01 - spectrum.values[1:best]
    main = [part for part in parts if part.weight and part.aspect != "edges"]
    if main and (steps := leaks[1:] / leaks[:-1]).max(initial=0) > 2:
        cleanest = int(steps.argmax()) + 2
        codes = spectrum.cut(cleanest)
        groups = (usual & (codes == code) for code in np.argsort(-np.bincount(codes)))
        if all(_test(main, group, rng)[0] * cleanest >= LEVEL for group in groups):
            return cleanest
    return best


def joined(parts: list[Part]) -> np.ndarray:
    """The parts' coordinates side by side, each with its weight."""
    return np.hstack([p.space.directions.points * np.sqrt(p.weight) for p in parts if p.weight])


def _test(
    parts: list[Part], among: np.ndarray, rng: np.random.Generator
) -> tuple[float, np.ndarray]:
    tested = np.flatnonzero(among)
    if len(tested) < _LEAST_TESTED:
        return 1.0, np.ones(len(parts))
    tested = np.sort(rng.permutation(tested)[: max(_TESTED, len(tested) // 20)])
    measure = cloud.separation if parts[0].aspect == "edges" else cloud.division
    with one_blas_thread():  # its threads only stall these many small calls
        return cloud.against_clouds([part.plain.take(tested) for part in parts], measure, rng)


def _only_extent(edges: list[Part], nodes: list[Part]) -> bool:
    """Whether edges just sort the patients by how far out they lie, as they do in a long cloud."""
    spectrum = spectrum_of(edges)
    squares = [(part.plain.points**2).sum(axis=1) for part in nodes]
    extent = sum(own / own.mean() for own in squares)
    return rank_share(extent, spectrum.cut(spectrum.best_count)) > _EXTENT


def _by_view(parts: list[Part], pvalues: np.ndarray) -> list[Part]:
    """The parts with their own p-values, and with weights that sum to 1.

    A view that agrees with no other counts by its evidence, beside that of the clearest.
    """
    points = [part.space.directions.points for part in parts]
    agrees = [any(_agree(own, other) for other in points if other is not own) for own in points]
    evidence = np.log(pvalues) / np.log(min(pvalues.min(), LEVEL / 10))
    weights = np.where(agrees, 1, np.maximum(evidence**2, _IDLE)) * [p.weight for p in parts]
    rows = zip(parts, weights / weights.sum(), pvalues, strict=True)
    return [replace(part, weight=weight, pvalue=pvalue) for part, weight, pvalue in rows]


def _agree(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two sets of coordinates covary, by four standard deviations beyond chance."""
    x, y = (points - points.mean(axis=0) for points in (first, second))
    excess = (len(x) - 1) * ((x.T @ y) ** 2).sum() - (x**2).sum() * (y**2).sum()
    return excess > 4 * np.sqrt(2) * np.linalg.norm(x.T @ x) * np.linalg.norm(y.T @ y)
