"""Matching a scaffold's ids to the nodes of a table."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from isn_dask.blocks.matrices import digest
from isn_dask.errors import InputError
from isn_dask.estimation.edges import NODE, EdgeList
from isn_dask.notes import counted, note, some
from isn_dask.schema import SOURCE, TARGET


class StoredScaffold(pd.DataFrame):
    """A scaffold that workers can load for themselves. What derives from it is a plain frame."""

    _metadata = ["reload", "as_loaded"]  # noqa: RUF012
    reload: Callable[[], pd.DataFrame]
    as_loaded: str

    @classmethod
    def load(cls, reload: Callable[[], pd.DataFrame]) -> "StoredScaffold":
        loaded = reload()
        frame = cls(loaded)
        frame.attrs, frame.reload, frame.as_loaded = loaded.attrs, reload, digest(*encode(loaded))
        return frame


def encode(scaffold: Any) -> tuple[np.ndarray, pd.Index]:
    """A two-column table of ids as (2, n) positions in a list of names; -1 marks a blank."""
    try:
        frame = scaffold if isinstance(scaffold, pd.DataFrame) else pd.DataFrame(scaffold)
    except (TypeError, ValueError):
        frame = pd.DataFrame()
    if {SOURCE, TARGET} <= set(frame.columns):
        frame = frame[[SOURCE, TARGET]]
    if frame.shape[1] != 2:
        raise InputError(
            "A scaffold is a table with two columns of ids, or with columns `source` and `target`. "
            "Use `read_scaffold` for files and graphs."
        )
    codes, ids = zip(*(_codes(frame.iloc[:, side]) for side in (0, 1)), strict=True)
    labels = [str(item) for side in ids for item in side.tolist()]
    merged, names = pd.factorize(np.array(labels, dtype=object))
    pairs = np.empty((2, len(frame)), NODE)
    for side, lookup in enumerate(np.split(merged.astype(NODE), [len(ids[0])])):
        pairs[side] = np.append(lookup, NODE.type(-1))[codes[side]]
    return pairs, pd.Index(names, dtype=object)


def _codes(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return pd.factorize(column)
    codes, ids = column.cat.codes.to_numpy(), column.cat.categories
    used = np.zeros(len(ids) + 1, bool)
    used[codes] = True
    renumbered = np.append(used[:-1].cumsum() - 1, -1).astype(codes.dtype)
    return renumbered[codes], ids[used[:-1]]


def match(scaffold: Any, nodes: pd.Index) -> EdgeList:
    """The scaffold's distinct pairs of `nodes`. What is dropped is counted and reported."""
    codes, names = encode(scaffold)
    pairs, unknown, loops = _distinct_pairs(codes, names, nodes)
    total, kept = codes.shape[1], pairs.shape[1]
    if not kept:
        raise InputError(
            f"No edge of the scaffold joins two features of the table. The scaffold has "
            f"{some(names, 3) or 'no ids'} and the table has {some(nodes, 3)}. If these are "
            "different kinds of id, give an id map (--id-map, or `id_map` of `read_scaffold`); if "
            "the table's ids are samples, it is transposed."
        )
    if kept < total:
        absent = names[nodes.get_indexer(names) < 0]
        repeats = total - kept - unknown - loops
        causes = {
            f"{unknown:,} with an id that is not a usable feature ({some(absent, 3)})": unknown,
            counted(loops, "self-pair"): loops,
            f"{repeats:,} repeated or reversed": repeats,
        }
        note(
            f"Kept {kept:,} of the scaffold's {counted(total, 'pair')}; dropped "
            f"{', '.join(text for text, count in causes.items() if count)}."
        )
    remake = None
    if isinstance(scaffold, StoredScaffold) and scaffold.as_loaded == digest(codes, names):
        remake = partial(_match_again, scaffold.reload, nodes)
    return EdgeList(pairs, len(nodes), remake)


def _match_again(reload: Callable[[], pd.DataFrame], nodes: pd.Index) -> np.ndarray:
    return _distinct_pairs(*encode(reload()), nodes)[0]


def _distinct_pairs(
    codes: np.ndarray, names: pd.Index, nodes: pd.Index
) -> tuple[np.ndarray, int, int]:
    """Sorted pairs, the number with an unknown id, and the number of self-pairs."""
    first, second = np.append(nodes.get_indexer(names), -1).astype(NODE)[codes]
    low, high = np.minimum(first, second), np.maximum(first, second)
    known = low >= 0
    proper = known & (low != high)
    keys = low[proper].astype(np.int64)
    keys <<= 32
    keys |= high[proper]
    keys.sort()
    keys = keys[np.append(True, keys[1:] != keys[:-1])[: len(keys)]]
    pairs = np.empty((2, len(keys)), NODE)
    pairs[0], pairs[1] = keys >> 32, keys & 0xFFFFFFFF
    return pairs, int((~known).sum()), int(known.sum() - proper.sum())
