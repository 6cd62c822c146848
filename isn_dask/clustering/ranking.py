"""Which features or edges carry the subtypes."""

from functools import cache
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from scipy.linalg import cho_solve_banded, cholesky_banded

from isn_dask.blocks.eigen import leading_eigenpairs, times
from isn_dask.blocks.execute import active_client, compute, local_threads
from isn_dask.blocks.resources import task_count
from isn_dask.clustering.quality import contingency, table_nmi
from isn_dask.clustering.spectrum import STARTS, rotated
from isn_dask.errors import InputError, ResourceError
from isn_dask.estimation.selection import features_of
from isn_dask.fusion.affinities import scaled_kernel
from isn_dask.fusion.options import neighbor_count
from isn_dask.notes import counted, note, some
from isn_dask.options import one_of, positive
from isn_dask.patients.joining import Roster, by_sample, shared_samples, submatrix
from isn_dask.schema import SAMPLE, SOURCE, TARGET, as_samples, is_networks, weights_of

_STARTS = 8  # one dimension leaves the rotation few local optima
_REACH = 6  # neighbourhoods, beyond which next to no affinity is left
_MOST_HOURS = 12


def rank_features(
    view: Any,
    labels: Any,
    *,
    neighbors: int | None = None,
    sigma: float = 0.5,
    squared: bool = False,
    start: str = "best",
) -> pd.DataFrame:
    """Rank a table's features, or networks' edges, by how well each alone gives back `labels`.

    As in SNFtool, each gets its own `affinity` and `spectral` clustering into as many groups as
    `labels` has, and its score `nmi` is that clustering's NMI with them. The rows come best first,
    with `rank` from 1 and ties in the input's order. They are indexed by feature, or for networks
    by the edge's position, with its features in `source` and `target`.

    Samples with a gap are left out of that feature's score, and a constant feature scores 0.
    `squared=True, start="snftool"` gives the numbers of SNFtool's `rankFeaturesByNMI`. A job
    estimated at over 12 hours on the threads at hand is refused.
    """
    one_of("start", start, STARTS)
    table = weights_of(view) if is_networks(view) else as_samples(view)
    ids, (_, width), kind = table.get_index(SAMPLE), table.shape, str(table.dims[1])
    known = by_sample(labels, "labels", ids).dropna()
    cohort = Roster(shared_samples({"the view": ids, "the labels": known.index}))
    codes = pd.factorize(known.reindex(cohort.sorted_ids))[0]
    if not codes.any() or not width:
        raise InputError(f"Ranking needs labels with at least 2 groups, and at least one {kind}.")
    count = neighbor_count(neighbors, len(cohort))
    scorer = _Scorer(cohort, table, codes, count, positive("sigma", sigma), squared, start)
    seconds = width * (1e-3 + 2e-5 * len(cohort) + 2e-8 * len(cohort) ** 2)
    _refuse_if_endless(seconds, width, kind)
    step = max(1, min(-(-width // task_count(seconds)), 2**22 // len(ids)))
    if isinstance(table.data, da.Array):
        bands = table.data.rechunk((-1, step)).to_delayed().ravel()
    else:
        bands = [table.data[:, left : left + step] for left in range(0, width, step)]
    shared = dask.delayed(scorer, traverse=False)
    tasks = [dask.delayed(_Scorer.scores)(shared, band) for band in bands]
    ranked = _rows(view, table).assign(nmi=np.concatenate(compute(*tasks, label="Ranking")))
    if len(flat := ranked.index[ranked["nmi"].isna()]):
        note(f"Gave the score 0 to {counted(len(flat), kind)} with too few values: {some(flat)}.")
    ranked = ranked.fillna({"nmi": 0.0}).sort_values("nmi", ascending=False, kind="stable")
    return ranked.assign(rank=np.arange(1, width + 1))


class _Scorer:
    def __init__(
        self,
        cohort: Roster,
        table: xr.DataArray,
        codes: np.ndarray,
        neighbors: int,
        sigma: float,
        squared: bool,
        start: str,
    ) -> None:
        self.cohort, self.rows, self.codes = cohort, cohort.positions(table), codes
        self.neighbors, self.sigma, self.squared, self.start = neighbors, sigma, squared, start

    def scores(self, band: np.ndarray) -> np.ndarray:
        return np.array([self._score(c) for c in np.asarray(band, np.float64)[self.rows].T])

    def _score(self, values: np.ndarray) -> float:
        seen, k, cohort = np.isfinite(values), self.codes.max() + 1, self.cohort
        values = values[seen]
        if len(values) <= max(k, 3) or values.min() == values.max():
            return np.nan
        if not seen.all():
            cohort = Roster(cohort.ids[seen[cohort.ranks]])
        _, first, level, ties = np.unique(values, True, True, True)
        if len(ties) <= k:
            return table_nmi(contingency(level, self.codes[seen]))
        ordered = np.repeat((values[first] - values.mean()) / values.std(ddof=1), ties)
        apart = np.subtract.outer(ordered, ordered)
        (np.square if self.squared else np.abs)(apart, out=apart)
        neighbors = min(self.neighbors, len(values) - 1)
        network = scaled_kernel(apart, neighbors, self.sigma)
        if len(ties) < len(values):  # equal values have equal rows, so one stands for them all
            network = submatrix(network, np.cumsum(ties) - 1)
        vectors = _line_embedding(network, ties, k, _REACH * neighbors)
        groups = rotated(vectors[level], cohort, self.start, _STARTS)
        return table_nmi(contingency(groups, self.codes[seen]))


def _line_embedding(network: np.ndarray, ties: np.ndarray, k: int, reach: int) -> np.ndarray:
    """`spectrum.embedding`, up to each row's length, of sorted points that each stand for `ties`.

    Their eigenvalues nearly coincide, which Lanczos is slow to resolve. But most affinity lies
    within `reach` of the diagonal, and such a band is cheap to invert.
    """
    n, scale = len(ties), np.sqrt(ties / (network @ ties))

    @cache
    def factor() -> np.ndarray:
        band = np.zeros((min(reach, n), n))
        for d in range(len(band)):
            band[d, : n - d] = -network.diagonal(d) * scale[d:] * scale[: n - d]
        band[0] += 1 + 1e-7
        return cholesky_banded(band, lower=True)

    def solve(rows: np.ndarray) -> np.ndarray:
        return cho_solve_banded((factor(), True), rows.T, check_finite=False).T

    return leading_eigenpairs(lambda rows: times(rows * scale, network) * scale, n, k, solve=solve)[
        1
    ]


def _refuse_if_endless(seconds: float, width: int, kind: str) -> None:
    client = active_client()
    threads = sum(client.nthreads().values()) if client else local_threads()
    if (hours := seconds / 3600 / max(threads, 1)) > _MOST_HOURS:
        raise ResourceError(
            f"Ranking {counted(width, kind)} would take about {hours:,.0f} hours on "
            f"{counted(threads, 'thread')}, and the limit is {_MOST_HOURS}. Select fewer {kind}s "
            "first, or use a larger cluster."
        )


def _rows(view: Any, table: xr.DataArray) -> pd.DataFrame:
    rows = pd.DataFrame(index=table.get_index(table.dims[1]))
    if isinstance(view, xr.Dataset):
        features = features_of(view)
        sources, targets = compute(view[SOURCE].data, view[TARGET].data)
        rows[SOURCE] = pd.Categorical.from_codes(sources, features)
        rows[TARGET] = pd.Categorical.from_codes(targets, features)
    return rows
