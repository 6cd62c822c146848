"""Gene sets: each sample's score on them, and their enrichment in a ranking or a list."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from isn_dask.analysis.inputs import floats, infinite_weights, samples_of, table_of
from isn_dask.blocks.lazy import from_blocks
from isn_dask.blocks.matrices import cut
from isn_dask.blocks.reduce import Piece, Totals, add_totals, reduce_columns
from isn_dask.errors import InputError
from isn_dask.estimation.origins import Dense, dense_formula
from isn_dask.estimation.selection import SLAB, check_fits, features_of, fetch, is_dense
from isn_dask.estimation.sets import SET, as_sets
from isn_dask.kernels import pearson
from isn_dask.kernels.triangle import positions_of
from isn_dask.notes import counted, note, recording, some
from isn_dask.options import fraction, whole_number
from isn_dask.schema import FEATURE, NOTES, SAMPLE, SOURCE, TARGET, is_networks, text_ids


def set_scores(view: Any, gene_sets: Any, *, min_size: int = 2) -> xr.DataArray:
    """Each sample's mean weight on the edges within each set, as a (sample, feature) array.

    Missing weights are passed over. For a table of values, the score is the members' mean, in
    which a gap counts as its feature's mean plus the other members' mean deviation.

    Args:
        gene_sets: A table of `set` and `feature`, as from `read_sets`, or a dict of lists.
        min_size: Sets with fewer members among the features, or with no edge, are left out.

    Examples:
        >>> import isn_dask as isn
        >>> nets = isn.networks(isn.simulate.cohort(n_features=20).tables["rna"])
        >>> isn.set_scores(nets, {"a": ["G01", "G02", "G03"], "b": ["G04", "G05"]}).shape
        (150, 2)
    """
    table = table_of(view)
    features = features_of(view) if is_networks(view) else table.get_index(FEATURE)
    with recording() as notes:
        names, members = _membership(gene_sets, features, min_size)
        check_fits(f"Scores of {counted(len(names), SET)}", 32 * len(table) * len(names))
        if is_networks(view):
            scores, edges = _mean_weights(view, table.data, members)
            _report_left_out(names, edges > 0, "no edge in these networks")
            names, scores, members = names[edges > 0], scores[:, edges > 0], members[:, edges > 0]
        else:
            scores = _mean_values(*_used(table.data, members))
    coords = {SAMPLE: samples_of(table), FEATURE: names, "size": (FEATURE, np.diff(members.indptr))}
    attrs = {NOTES: [*getattr(view, "attrs", {}).get(NOTES, ()), *notes]}
    return xr.DataArray(scores, coords, (SAMPLE, FEATURE), "set_score", attrs)


def enrichment(
    scores: pd.Series, gene_sets: Any, *, min_size: int = 3, correlation: float = 0.01
) -> pd.DataFrame:
    """The sets whose members have high or low scores, or are over-represented among the chosen.

    Args:
        scores: By feature, for every feature that was measured. Numbers, such as t, get the
            two-sided rank-sum test of limma's `cameraPR`. True and False get the one-sided
            hypergeometric test.
        gene_sets: A table of `set` and `feature`, as from `read_sets`, or a dict of lists.
        min_size: Sets with fewer members among the features are left out.
        correlation: What the rank-sum test assumes between the scores of a set's members.

    Returns:
        `set`, `size`, `z` (positive for high scores) or `overlap` and `expected`, `pvalue`,
        `adjusted` (Benjamini-Hochberg), and up to ten `leading` members. The best come first.

    Examples:
        >>> import isn_dask as isn
        >>> levels = isn.simulate.cohort().tables["rna"].mean()
        >>> isn.enrichment(levels, {"high": levels.nlargest(20).index}).z[0] > 5
        np.True_

    References:
        Wu and Smyth 2012, Nucleic Acids Research 40:e133.
    """
    from scipy import stats

    fraction("correlation", correlation, one=False)
    if not isinstance(scores, pd.Series) or not pd.api.types.is_numeric_dtype(scores):
        raise InputError(
            "`scores` is a Series of numbers, or of True and False, by feature, such as "
            '`tests.set_index("feature").t`. It must cover the features that were not chosen too.'
        )
    with recording() as notes:
        if scores.hasnans:
            unscored = scores.index[scores.isna()]
            note(f"Left out {counted(len(unscored), FEATURE)} without a score: {some(unscored)}.")
        scores = scores.dropna()
        features, values = text_ids(scores.index, FEATURE), scores.to_numpy(np.float64)
        names, members = _membership(gene_sets, features, min_size)
    n, size = len(values), np.diff(members.indptr)
    if pd.api.types.is_bool_dtype(scores):
        overlap, chosen = (values @ members).astype(np.int64), int(values.sum())
        columns = {"overlap": overlap, "expected": size * chosen / n}
        p, signs = stats.hypergeom.sf(overlap - 1, n, chosen, size), np.ones(len(size))
    else:
        values = stats.rankdata(values) - (n + 1) / 2
        excess, rest = values @ members, n - size
        among = (rest - 1) * np.arcsin(correlation / 2) + np.arcsin((1 + correlation) / 2)
        variance = size * rest * (0.25 + (rest - 1) / 12 + (size - 1) * among / (2 * np.pi))
        variance *= 12 * (values @ values) / (n**3 - n)  # which ties bring below 1
        signs = np.sign(excess)
        z = np.nan_to_num(_ratio(np.maximum(abs(excess) - 0.5, 0), np.sqrt(variance)))
        columns, p = {"z": signs * z}, 2 * stats.norm.sf(z)
    leading = []
    for sign, own in zip(signs, np.split(members.indices, members.indptr[1:-1]), strict=True):
        best = own[np.argsort(-sign * values[own], kind="stable")[:10]]
        leading.append(", ".join(features.to_numpy()[best[sign * values[best] > 0]]))
    columns |= {"pvalue": p, "adjusted": stats.false_discovery_control(p), "leading": leading}
    table = pd.DataFrame({SET: names, "size": size} | columns)
    table.attrs[NOTES] = notes
    return table.sort_values(["pvalue", SET], ignore_index=True)


def _membership(gene_sets: Any, features: pd.Index, least: int) -> tuple[pd.Index, Any]:
    """The sets that are large enough, and their (features, sets) CSC matrix of ones."""
    sets, least = as_sets(gene_sets), whole_number("min_size", least, least=1)
    (codes, names), rows = pd.factorize(sets[SET]), features.get_indexer(sets[FEATURE])
    if not (known := rows >= 0).any():
        raise InputError(
            f"No member of the sets is among the features. The sets hold "
            f"{some(sets[FEATURE].unique(), 3) or 'nothing'}; the features are {some(features, 3)}."
        )
    entries = np.ones(known.sum()), (rows[known], codes[known])
    members = sparse.csc_array(entries, (len(features), len(names)))
    large = np.diff(members.indptr) >= least
    _report_left_out(names, large, f"fewer than {least} members among the features")
    return pd.Index(names[large], dtype=object, name=FEATURE), members[:, large]


def _report_left_out(names: pd.Index, kept: np.ndarray, reason: str) -> None:
    if not kept.any():
        raise InputError(f"Every set has {reason}.")
    if not kept.all():
        note(f"Left out {counted((~kept).sum(), SET)} with {reason}: {some(names[~kept])}.")


def _used(table: Any, members: Any) -> tuple[np.ndarray, Any]:
    """The columns that belong to a set, in memory, and their rows of `members`."""
    used = np.unique(members.indices)
    check_fits("Holding the sets' members", 40 * len(table) * len(used))
    return fetch(table[:, used])[0].astype(np.float64), members[used].tocsc()


def _mean_values(values: np.ndarray, members: Any) -> np.ndarray:
    if np.isinf(values).any():
        raise infinite_weights()
    level = pd.DataFrame(values).mean().to_numpy()
    parts = values - level, level
    return np.add(*(_ratio(np.nan_to_num(x) @ members, ~np.isnan(x) @ members) for x in parts))


def _mean_weights(nets: xr.Dataset, weights: Any, members: Any) -> tuple[np.ndarray, np.ndarray]:
    """The scores, and how many edges each set has."""
    dense = dense_formula(weights) if is_dense(nets) else None
    if dense is None:
        return _from_edges(nets, weights, members)
    edges = np.diff(members.indptr) * (np.diff(members.indptr) - 1) // 2
    scores = _ratio(_closed_sums(dense, *_used(from_blocks(dense.values), members)), edges)
    scores = dense.gain * (scores - dense.shift)
    rows, sets = map(np.unique, np.nonzero(np.isnan(scores) & (edges > 0)))
    if len(rows):
        scores[np.ix_(rows, sets)] = _from_edges(nets, weights[rows], members[:, sets])[0]
    return scores, edges


def _closed_sums(dense: Dense, values: np.ndarray, members: Any) -> np.ndarray:
    """`kernels.pearson`'s weights summed in each set; NaN where a sample needs direct care."""
    found = pearson.prepare(np.ascontiguousarray(values.T), dense.formula)
    a = np.ascontiguousarray((1 + found.u * found.terms[:, :1]).T)
    extreme = np.flatnonzero(found.extreme >= 0)
    a[extreme, found.extreme[extreme]] = np.nan
    sums, formula = np.empty((len(values), members.shape[1])), dense.formula
    for column, own in enumerate(np.split(members.indices, members.indptr[1:-1])):
        z, scale = found.z[own], a[own]
        mixed = (np.linalg.multi_dot([z, z.T, scale]) * scale).sum(axis=0)
        mixed += formula.gamma * (scale * z).sum(axis=0) ** 2
        sums[:, column] = formula.c * (z.sum(axis=0) ** 2).sum() + formula.w * mixed - len(own)
    return sums[dense.rows] / 2


def _from_edges(nets: xr.Dataset, weights: Any, members: Any) -> tuple[np.ndarray, np.ndarray]:
    members, ends = members.tocsr(), [nets[SOURCE].data, nets[TARGET].data]
    if is_dense(nets):
        check_fits("Listing the edges within the sets", 24 * (members.sum(axis=0) ** 2).sum())
        source, target = np.array(sparse.triu(members @ members.T, 1).coords, np.int64)
        inside = np.sort(positions_of(source, target, members.shape[0]))
    else:
        source, target = fetch(*ends)
        slabs = zip(cut(source, SLAB // 16), cut(target, SLAB // 16), strict=True)
        inside = np.flatnonzero(np.concatenate([_within(members, *s).sum(axis=1) for s in slabs]))
    if not len(inside):
        return np.empty((len(weights), members.shape[1])), np.zeros(members.shape[1])
    sums = reduce_columns(
        weights[:, inside],
        partial(_add_weights, members),
        along=[end[inside] for end in ends],
        cost=4e-9,
        task_bytes=32 * len(weights) * members.shape[1],
        label="Scoring sets",
    ).total
    return _ratio(sums["weights"], sums["seen"]), sums["edges"]


def _within(members: Any, source: np.ndarray, target: np.ndarray) -> Any:
    """The (edges, sets) matrix of which sets hold both ends."""
    return members[source] * members[target]


def _add_weights(members: Any, totals: Totals, piece: Piece) -> None:
    values, within = floats(piece.values), _within(members, *piece.along)
    edges = seen = within.sum(axis=0)
    if (gaps := np.isnan(values)).any():
        values[gaps], seen = 0, ~gaps @ within
    totals |= add_totals(totals, {"weights": values @ within, "seen": seen, "edges": edges})


def _ratio(above: Any, below: np.ndarray) -> np.ndarray:
    return above / np.where(below > 0, below, np.nan)
