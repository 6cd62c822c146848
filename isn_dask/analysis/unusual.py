"""The edges on which one sample stands out, judged by how far the other samples' edges do."""

from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.analysis.false_discoveries import ALPHA, Null
from isn_dask.analysis.inputs import floats, infinite_weights, samples_of, table_of
from isn_dask.analysis.ranking import Top, named_edges, top_size
from isn_dask.analysis.sources import source_of
from isn_dask.blocks.lazy import from_blocks
from isn_dask.blocks.reduce import Piece, Totals, reduce_columns
from isn_dask.errors import InputError
from isn_dask.estimation.rounding import weight_noise
from isn_dask.estimation.selection import one_sample
from isn_dask.kernels import gram
from isn_dask.notes import note, recording
from isn_dask.schema import NOTES, SOURCE, TARGET, WEIGHT

_USUAL_TOP = 100
_MOST_FOUND = 100_000  # significant edges that are returned unasked
_FORGIVEN = 2.5  # the most that a sample is scaled by; straying further is itself unusual
_TRUSTED = 30  # edges from which a sample's own scale counts for half


def unusual_edges(
    nets: xr.Dataset, sample: Any = None, *, top: int | Literal["auto"] | None = "auto"
) -> pd.DataFrame:
    """One sample's edges that are most unlike the cohort's, or the reference's if there is one.

    An edge's `score` is how many standard deviations its weight lies from all samples' mean, and
    less for a sample whose weights all stray far. No distribution is assumed: the score is compared
    with those that the other samples get in the same way. So `adjusted` cannot fall below
    1/(1 + other samples), and within one cohort at most a share α of the samples reach α.

    Args:
        top: How many edges to return. `auto` is 100 or all that are significant, whichever is
            more; None is all.

    Returns:
        `source`, `target`, `weight`, `score`; `pvalue`, the share of the others' edges that score
        as high; `adjusted`, the share of samples with any edge that does; and `hub`, the end that
        has more significant edges. `attrs["hubs"]` counts those edges for each feature.

    Examples:
        >>> import isn_dask as isn
        >>> data = isn.simulate.cohort(n_features=20, n_clusters=1, correlation=0.9).tables["rna"]
        >>> data.loc["P001", "G07"] += 4
        >>> isn.unusual_edges(isn.networks(data), "P001").hub[0]
        'G07'
    """
    own, n_edges = samples_of(table_of(one_sample(nets, sample))), table_of(nets).shape[1]
    size = top_size(_USUAL_TOP if top == "auto" else top, n_edges)
    array, row = _among_others(nets, own)
    visit = partial(reduce_columns, array, cost=6e-9, task_bytes=2**22, label="Scoring edges")
    sums = visit(_add_scales).total
    counts, others = sums["count"], np.setdiff1d(np.flatnonzero(sums["count"]), row)
    if not counts[row] or len(others) < 3:
        raise InputError(
            f"Sample {own[0]!r} has no edge on which at least 3 other samples have weights that "
            "vary. Pass the networks of the whole cohort, and name the sample here."
        )
    typical = (sums["roots"] / np.maximum(counts, 1)) ** 2
    relative = np.where(typical > 0, typical / np.median(typical[counts > 0]), 1)
    scales = (relative.clip(1 / _FORGIVEN, _FORGIVEN) ** (counts / (counts + _TRUSTED)))[:, None]
    totals = visit(partial(_add_scores, row, others, scales, max(size, _MOST_FOUND))).total
    table, null = totals["top"].table(), totals["null"]
    sizes = abs(table["standard"].to_numpy())
    table["pvalue"] = null.pooled(sizes, counts[others].sum())
    table["adjusted"] = np.maximum(null.family(sizes), table["pvalue"])
    found = int((table["adjusted"] <= ALPHA).sum())
    table = named_edges(nets, table[: max(size, found)].rename(columns={"standard": "score"}))
    hubs = pd.concat([table[SOURCE][:found], table[TARGET][:found]]).value_counts()
    source, target = (table[end].map(hubs).fillna(0) for end in (SOURCE, TARGET))
    table["hub"] = table[SOURCE].where(source > target, table[TARGET].where(target > source))
    with recording() as notes:
        if (least := 1 / (1 + len(others))) > ALPHA:
            note(f"With {len(others)} other samples, no `adjusted` can fall below {least:.2g}.")
        if found == _MOST_FOUND < n_edges:
            note(f"Kept only the first {found:,} significant edges; see `top`.")
    table.attrs = {"hubs": hubs.to_dict(), "n_tested": int(counts[row]), NOTES: notes}
    return table if top == "auto" else table[:size]


def _among_others(nets: xr.Dataset, own: pd.Index) -> tuple[Any, int]:
    """Weights in which the sample is treated as the others are, and its row."""
    if nets.attrs.get("background") != "reference":
        return table_of(nets).data, samples_of(table_of(nets)).get_loc(own[0])
    if (source := source_of(nets)) is None:
        raise InputError(
            "Setting a sample against the reference needs the reference's measurements, which a "
            "full store and changed weights do not hold. Use a compact store, or `networks` itself."
        )
    values = source.values(own, reference=True)
    return from_blocks(source.recipe(values)), len(values) - 1


def _standardise(values: np.ndarray) -> np.ndarray:
    """In place, with 0 at gaps and on constant edges. Returns which entries are neither."""
    gappy = gram.centre(values, True, weight_noise(values.dtype))
    real = ~np.isnan(values)
    if not (gappy | real[0]).all():
        raise infinite_weights()
    if gappy.any():
        gram.clear_gaps(values)
    return real & values.any(axis=0)


def _add_scales(totals: Totals, piece: Piece) -> None:
    values = floats(piece.values)
    totals["count"] = totals.get("count", 0) + np.count_nonzero(_standardise(values), axis=1)
    roots = np.sqrt(np.abs(values, out=values), out=values)  # which a few large scores hardly move
    totals["roots"] = totals.get("roots", 0) + roots.sum(axis=1).astype(np.float64)


def _add_scores(
    row: int, others: np.ndarray, scales: np.ndarray, size: int, totals: Totals, piece: Piece
) -> None:
    values = floats(piece.values)
    weights = values[row].copy()
    gram.centre(values, True, weight_noise(values.dtype))
    values /= scales.astype(values.dtype)
    real = _standardise(values)[row]
    scores = values.astype(np.float32, copy=False)
    null = totals.setdefault("null", Null(len(others), len(others)))
    null.add(slice(0, None), scores[others], sizes := abs(scores[row]))
    details = {WEIGHT: weights, "standard": scores[row]}
    totals.setdefault("top", Top(size)).offer(np.where(real, sizes, np.nan), piece.columns, details)
