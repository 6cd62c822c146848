"""Reading a scaffold, whatever its format, then filtering and translating it."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from isn_dask.errors import InputError
from isn_dask.io import files, stores
from isn_dask.io.files import option
from isn_dask.io.id_maps import IdMap, translate
from isn_dask.io.ids import as_index, report, respelled
from isn_dask.io.locations import shown
from isn_dask.io.scaffolds import edge_lists
from isn_dask.io.scaffolds.edge_lists import Edges
from isn_dask.io.scaffolds.kgml import read_kgml
from isn_dask.io.sheets import Sheet
from isn_dask.notes import counted, note, recording, some
from isn_dask.schema import NOTES, SOURCE, TARGET


def read_scaffold(
    path: Any,
    *,
    id_map: IdMap | None = None,
    map_to: str | None = None,
    feature_hints: Iterable[str] = (),
    min_score: float | None = None,
    columns: Sequence[str] | None = None,
    organism: int | None = None,
    genetic: bool = False,
    complexes: bool = False,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a list of edges as the categorical columns `source` and `target`.

    Repeats, reversed pairs and self-pairs are kept; `networks` drops and counts them.

    Args:
        path: An edge list (plain, HuRI, STRING, BioGRID, SIF, ConsensusPathDB, OmniPath, MITAB,
            KGML, Parquet), a store, a DataFrame or a networkx graph.
        id_map: A table that translates the nodes; see `read_id_map`. A node with several
            translations gives an edge for each. STRING's info file is found beside its links.
        map_to: The column of `id_map` to translate into. By default it is the one that holds most
            `feature_hints`, or else the gene symbols.
        feature_hints: The features of the table that the scaffold is for.
        min_score: Keep edges that score at least this, on the file's own scale.
        columns: The names of the two columns of nodes, and optionally of the score.
        organism, genetic: For BioGRID and MITAB, the taxon (by default the commonest); for
            BioGRID, whether genetic interactions count too.
        complexes: For ConsensusPathDB, whether to join all members of a complex.
        encoding, decimal, sheet: Of a text file or a workbook.

    >>> import isn_dask as isn
    >>> from pathlib import Path
    >>> _ = Path("ppi.sif").write_text("TP53 pp MDM2 ATM")
    >>> isn.read_scaffold("ppi.sif").values.tolist()
    [['TP53', 'MDM2'], ['TP53', 'ATM']]
    """
    if columns is not None and (isinstance(columns, str) or len(columns) not in (2, 3)):
        raise InputError("`columns` must name two columns of nodes, and optionally the score.")
    hints, scored = as_index(feature_hints), min_score is not None
    own = {"organism": organism, "genetic": genetic, "complexes": complexes}
    is_file = isinstance(path, str | os.PathLike)
    name, suffix = (shown(path), files.suffix(path)) if is_file else ("The scaffold", "")
    with recording() as notes:
        if not is_file:
            edges = edge_lists.from_object(path, columns, scored)
        elif files.is_folder(path):
            files.refuse_options(name, "scaffold-", columns=columns)
            path = stores.open_scaffold(path)
            if not (id_map is not None or map_to or scored or any(own.values())):
                return path
            edges = edge_lists.from_object(path, None, scored)
        elif suffix in files.PARQUET:
            edges = edge_lists.from_parquet(path, columns, scored)
        elif suffix in (".xml", ".kgml"):
            files.refuse_options(name, "scaffold-", columns=columns)
            edges = read_kgml(path)
        else:
            table = Sheet(path, encoding=encoding, decimal=decimal, sheet=sheet, flags="scaffold-")
            edges = edge_lists.from_sheet(table, columns, min_score, **own)
            own, decimal, sheet = {}, None, None
        files.refuse_options(name, **own)
        files.refuse_options(name, "scaffold-", decimal=decimal, sheet=sheet)
        if min_score is not None:
            edges = _scoring(edges, min_score, name)
        if not len(edges.ends[0]):
            raise InputError(f"{name} holds no edge. Check it and the options that filter it.")
        if id_map is None and edges.id_map is not None and not edges.nodes.isin(hints).any():
            id_map = edges.id_map
            source = shown(id_map) if isinstance(id_map, str) else "its own gene symbols"
            note(f"{name}: naming the nodes from {source}.")
        if id_map is None and map_to is not None:
            raise InputError(f"{option('map_to')} names a column of {option('id_map')}. Give both.")
        if id_map is not None:
            found = translate(
                edges.nodes, id_map, name, target=map_to, target_hints=hints, encoding=encoding
            )
            edges = _translated(edges, *found, name)
        if not (spelled := respelled(edges.nodes, hints, name)).equals(edges.nodes):
            edges = _translated(edges, np.arange(len(spelled)), spelled, name)
    nodes = pd.CategoricalDtype(edges.nodes)
    ends = (pd.Categorical.from_codes(end, dtype=nodes, validate=False) for end in edges.ends)
    frame = pd.DataFrame(dict(zip((SOURCE, TARGET), ends, strict=True)), copy=False)
    frame.attrs[NOTES] = [*getattr(path, "attrs", {}).get(NOTES, ()), *notes]
    return frame


def _scoring(edges: Edges, least: float, name: str) -> Edges:
    scores = edges.scores
    if scores is None or np.isnan(scores).all():
        raise InputError(
            f"{name} has no scores for {option('min_score')} to act on. Leave it out, or name the "
            "column of scores third in `columns` (--scaffold-columns)."
        )
    low, high = np.fmin.reduce(scores), np.fmax.reduce(scores)
    # In float32 throughout, so that a score equal to the cut-off stays equal.
    keep = scores >= np.float32(least)
    if not keep.any() or 0 < least < 1 < low or (0 < least <= 1 and edges.is_per_mille):
        advice = f", such as {least * 1000:g}" if least <= 1 and edges.is_per_mille else ""
        raise InputError(
            f"The scores of {name} run from {low:g} to {high:g}, but {option('min_score')} is "
            f"{least:g}. Give it on the file's scale{advice}."
        )
    unscored = np.count_nonzero(np.isnan(scores))
    note(
        f"{name}: kept the {np.count_nonzero(keep):,} of {counted(len(keep), 'row')} that score at "
        f"least {least:g}" + (f"; {unscored:,} of the others had no score." if unscored else ".")
    )
    if not (keep := keep[: len(edges.ends[0])]).all():
        edges.ends = [end.compress(keep) for end in edges.ends]
    return edges


def _translated(edges: Edges, positions: np.ndarray, names: pd.Index, name: str) -> Edges:
    """Each edge once for every pair of translations of its ends."""
    codes, nodes = pd.factorize(names)
    codes = codes.astype(np.min_scalar_type(-len(nodes) - 1))
    counts = np.bincount(positions, minlength=len(edges.nodes))
    if (counts == 1).all() and len(nodes) == len(names):  # only the names change
        return Edges(nodes, edges.ends)
    firsts = np.cumsum(counts) - counts
    ends = edges.ends
    if len(lost := edges.nodes[counts == 0]):
        keep = (counts > 0)[ends[0]] & (counts > 0)[ends[1]]
        ends = [end.compress(keep) for end in ends]
        note(
            f"{name}: dropped {len(keep) - len(ends[0]):,} of {counted(len(keep), 'row')}, since "
            f"the id map lacks {counted(len(lost), 'node')}: {some(lost)}."
        )
    several = edges.nodes[counts > 1]
    report(f"{name}: used every name of", several, "node", "with several")
    for side in (0, 1):
        at = firsts[ends[side]]
        if len(several):
            copies = counts[ends[side]]
            at = np.arange(copies.sum()) + np.repeat(at - np.cumsum(copies) + copies, copies)
            ends = [np.repeat(end, copies) for end in ends]
        ends[side] = codes[at]
    return Edges(nodes, ends)
