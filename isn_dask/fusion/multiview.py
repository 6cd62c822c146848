"""Comparing patients as small matrices of their regulatory contexts: RV2 and CSPRV."""

from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.errors import InputError
from isn_dask.fusion.graphs import TINY, reciprocal
from isn_dask.fusion.regulation import regulations
from isn_dask.notes import note, some
from isn_dask.options import fraction
from isn_dask.patients.joining import Roster
from isn_dask.patients.squares import symmetrize
from isn_dask.patients.tables import complete_values, join_views, principal_scores, standardized
from isn_dask.schema import FEATURE, Table

# For each view's features: which other table's values are averaged, and on which side of a link.
_CONTEXTS = {
    "mrna": (("mrna", "regulator"), ("tf", "regulator"), ("mirna", "regulator")),
    "mirna": (("mrna", "target"), ("tf", "target"), ("tf", "regulator")),
}


def rv2(first: Table, second: Table) -> float:
    """The modified RV coefficient (Smilde et al. 2009) of two tables, joined by row id.

    It is the cosine between A·Aᵀ and B·Bᵀ without their diagonals, from −1 to 1, with no centring.
    """
    cohort, tables = join_views({"the first table": first, "the second table": second})
    products = []
    for name, table in tables.items():
        values = complete_values(table, cohort, name)
        product = values @ values.T
        np.fill_diagonal(product, 0)
        if not product.any():
            raise InputError(f"RV2 is undefined, because the rows of {name} are all orthogonal.")
        products.append(product / np.linalg.norm(product))
    return float(np.vdot(*products))


def csprv(
    mrna: Table,
    mirna: Table,
    regulation: Any,
    *,
    tf: Table | None = None,
    variance: float = 0.95,
    weight: float = 0.3,
) -> xr.DataArray:
    """CSPRV (Guo et al. 2018): a patient network from expression and a regulatory network.

    `regulation` is a table of regulators and their targets, with the ids of the three tables'
    features. Each gene is described four ways: by its own z-score, and by the mean of its mRNA, TF
    and miRNA regulators; each miRNA by its own, its mRNA targets, its TF targets and its TF
    regulators. Each description is cut to the principal components that explain `variance`, so a
    patient is a components × 4 matrix in each view, and two patients are 1 − RV2 apart. The result
    is `weight` times the mRNA affinity plus the rest times the miRNA one. Without `tf`, the
    descriptions that need it are empty.
    """
    variance, weight = fraction("variance", variance, zero=False), fraction("weight", weight)
    given = {"mrna": mrna, "mirna": mirna} | ({} if tf is None else {"tf": tf})
    cohort, tables = join_views(given)
    scores = {
        name: pd.DataFrame(
            standardized(complete_values(table, cohort, name), ddof=0),
            columns=table.get_index(FEATURE),
        )
        for name, table in tables.items()
    }
    links = _measured(regulations(regulation), [table.columns for table in scores.values()])
    fused, components = np.zeros((len(cohort), len(cohort))), {}
    for view, share in (("mrna", weight), ("mirna", 1 - weight)):
        contexts = [scores[view].to_numpy()] + [
            _neighbor_means(scores[view].columns, scores[other], links, side)
            for other, side in _CONTEXTS[view]
            if other in scores
        ]
        patients = _reduced(contexts, variance)
        components[view] = patients.shape[2]
        if share:
            fused += share * _kernel(_rv2_distances(patients, cohort, view))
    return cohort.square(fused, method="csprv", variance=variance, weight=weight, **components)


def _measured(links: pd.DataFrame, features: list[pd.Index]) -> pd.DataFrame:
    known = features[0].append(features[1:])
    kept = links[links["regulator"].isin(known) & links["target"].isin(known)]
    if kept.empty:
        raise InputError(
            "No link of the regulatory network joins two measured features: it has "
            f"{some(links['regulator'].unique(), 3)}, and the tables have {some(known, 3)}. Use "
            "the same kind of id in both."
        )
    if len(kept) < len(links):
        note(f"Used the {len(kept):,} of {len(links):,} regulatory links between measured ids.")
    return kept


def _neighbor_means(
    features: pd.Index, others: pd.DataFrame, links: pd.DataFrame, side: str
) -> np.ndarray:
    """For each feature, the mean of those `others` that are on `side` of its links; 0 if none."""
    from scipy.sparse import csr_array

    rows = features.get_indexer(links["target" if side == "regulator" else "regulator"])
    columns = others.columns.get_indexer(links[side])
    rows, columns = (ends[(rows >= 0) & (columns >= 0)] for ends in (rows, columns))
    shape = len(features), others.shape[1]
    return (csr_array((1 / np.bincount(rows)[rows], (rows, columns)), shape) @ others.T.values).T


def _reduced(contexts: list[np.ndarray], variance: float) -> np.ndarray:
    """(context, patient, component) scores, as many as the most demanding context needs."""
    scores = [principal_scores(context) for context in contexts]
    explained = [np.cumsum((own**2).sum(axis=0)) for own in scores if own.size]
    count = max((int((e < (variance - 1e-12) * e[-1]).sum()) + 1 for e in explained), default=0)
    patients = np.zeros((len(scores), len(contexts[0]), count))
    for target, own in zip(patients, scores, strict=True):
        target[:, : own.shape[1]] = own[:, :count]
    return patients


def _rv2_distances(patients: np.ndarray, cohort: Roster, view: str) -> np.ndarray:
    """1 − RV2 of all pairs. ⟨M̃_i, M̃_j⟩ is ‖M_iᵀM_j‖² less the product of the diagonals."""
    if patients.shape[2] < 2:
        raise InputError(
            f"CSPRV needs at least 2 principal components of {view}, but has "
            f"{patients.shape[2]}. Use more features, or raise `variance`."
        )
    diagonals = (patients**2).sum(axis=0)
    inner = -diagonals @ diagonals.T
    for a, b in combinations_with_replacement(range(len(patients)), 2):
        inner += (1 if a == b else 2) * (patients[a] @ patients[b].T) ** 2
    symmetrize(inner)
    if (flat := inner.diagonal() <= TINY).any():
        note(f"RV2 is undefined for {some(cohort.sorted_ids[flat])} in {view}, and counts as 0.")
    scale = np.sqrt(reciprocal(inner.diagonal()))
    apart = (1 - inner * scale * scale[:, None]).clip(min=0)
    np.fill_diagonal(apart, 0)
    return apart


def _kernel(apart: np.ndarray) -> np.ndarray:
    means = apart.sum(axis=1) / (len(apart) - 1)
    return np.exp(-(apart**2) * reciprocal(0.3 * (means + means[:, None] + apart) / 3))
