"""Sets of features as nodes: genes of SNPs, proteins of peptides, regions of probes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from isn_dask.errors import InputError
from isn_dask.estimation.metrics.nodes import Members
from isn_dask.notes import counted, note, some
from isn_dask.schema import FEATURE

SET = "set"


def as_sets(sets: Any) -> pd.DataFrame:
    """A table of pairs, or a mapping from each set to its features, as distinct rows of text."""
    if isinstance(sets, Mapping):
        listed = {k: [v] if isinstance(v, str | int) else v for k, v in sets.items()}
        rows = [(name, feature) for name, features in listed.items() for feature in features]
        sets = pd.DataFrame(rows, columns=[SET, FEATURE], dtype=object)
    try:
        frame = pd.DataFrame(sets)
    except (TypeError, ValueError):
        frame = pd.DataFrame()
    if {SET, FEATURE} <= set(frame.columns):
        frame = frame[[SET, FEATURE]]
    if frame.shape[1] != 2:
        raise InputError(
            "`sets` is a table with the columns `set` and `feature`, or a dict from each set to "
            "its features. Use `read_sets` for files, and `snp_sets` for gene positions."
        )
    if blank := int(frame.isna().any(axis=1).sum()):
        note(f"Dropped {counted(blank, 'row')} of the sets with a blank id.")
    columns = {
        name: [str(item) for item in frame.dropna().iloc[:, i].tolist()]
        for i, name in enumerate((SET, FEATURE))
    }
    return pd.DataFrame(columns, dtype=object).drop_duplicates(ignore_index=True)


def in_sets(sets: pd.DataFrame, features: pd.Index) -> np.ndarray:
    """The positions of the features that belong to a set. What does not match is reported."""
    positions, listed = np.flatnonzero(features.isin(sets[FEATURE])), sets[FEATURE].unique()
    if not len(positions):
        swapped = features.isin(sets[SET]).any()
        raise InputError(
            f"No member of the sets is a feature of the table. The sets hold "
            f"{some(listed, 3) or 'nothing'} and the table has {some(features, 3)}."
            + (" The set goes in the first column and the feature in the second." * bool(swapped))
        )
    if len(positions) < len(features):
        note(f"Used the {len(positions):,} of {len(features):,} features that belong to a set.")
    if len(absent := listed[features.get_indexer(listed) < 0]):
        note(f"The table lacks {counted(len(absent), 'member')} of the sets: {some(absent)}.")
    return positions


def restricted(sets: pd.DataFrame, features: pd.Index) -> pd.DataFrame:
    """The rows about `features`, with the sets in their old order. Emptied sets are reported."""
    numbers, names = pd.factorize(sets[SET])
    rows = np.flatnonzero(sets[FEATURE].isin(features))
    if len(empty := names.delete(np.unique(numbers[rows]))):
        note(f"Left out {counted(len(empty), 'set')} with no usable feature: {some(empty)}.")
    return sets.iloc[rows[np.argsort(numbers[rows], kind="stable")]].reset_index(drop=True)


def members(sets: pd.DataFrame, features: pd.Index) -> tuple[pd.Index, Members]:
    """The sets in order of appearance, and each one's positions in `features`."""
    numbers, names = pd.factorize(sets[SET])
    positions = features.get_indexer(sets[FEATURE])
    bounds = np.append(0, np.cumsum(np.bincount(numbers)))
    ordered = positions[np.lexsort((positions, numbers))]
    return pd.Index(names, dtype=object, name=FEATURE), Members(ordered, bounds)
