"""How each layout of edges is recognised, and which of its rows and columns matter."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from isn_dask.errors import InputError
from isn_dask.io import files
from isn_dask.io.files import option
from isn_dask.io.ids import as_index
from isn_dask.io.locations import Location
from isn_dask.io.sheets import Rows, Sheet, cells
from isn_dask.notes import counted, note, some

_NODE = (
    r"(ensembl|official)?(gene|protein|node|interactor|participant|symbol|feature|id|name|var|v)+"
)
_PAIRS = [  # in order of preference
    (f"source({_NODE})?", f"target({_NODE})?"),
    ("from", "to"),
    ("bait", "prey"),
    ("tf|regulator", "target(gene)?|gene"),
    (f"{_NODE}[a1]", f"{_NODE}[b2]"),
]
_RELATION = re.compile(r"pp|pd|pr|gl|[a-z]+(-[a-z]+)+")  # Cytoscape's, and Pathway Commons'
_SCORES = ("combinedscore", "score", r"\w*confidence", "weight")
_MITAB_KINDS = "u?ids?", "alt(ids?)?", "alias(es)?", "tax(id)?"
_MITAB = [f"({kind})(interactor)?{end}" for kind in _MITAB_KINDS for end in "ab"]
_MITAB_ORDER = [*range(6), 9, 10, 14]  # where those and the confidence stand by the standard


@dataclass
class Edges:
    """Edges as positions among their nodes, which takes a few bytes for each."""

    nodes: pd.Index
    ends: list[np.ndarray]  # sources and targets
    scores: np.ndarray | None = None  # float32; after them, those of edges already cut off
    is_per_mille: bool = False
    id_map: str | pd.DataFrame | None = None  # the nodes' symbols, if the format has them

    @classmethod
    def of(cls, pairs: Iterable[Sequence[Any]], scores: Any = None) -> "Edges":
        """From pairs of ids."""
        codes, nodes = pd.factorize(as_index(node for pair in pairs for node in pair))
        scores = None if scores is None else np.asarray(scores, dtype=np.float32)
        return cls(nodes, [codes[0::2], codes[1::2]], scores)


def from_sheet(
    sheet: Sheet, columns: Sequence[str] | None, least: float | None, **options: Any
) -> Edges:
    """The edges of a text file or a workbook. `options` are those of particular databases."""
    if sheet.find("participanta"):  # Pathway Commons lists its nodes below the edges
        sheet.end_at("PARTICIPANT")
    score = _score(sheet.keys) if least is not None else []
    if not columns and len(symbols := sheet.find("officialsymbolinteractor[ab]")) == 2:
        files.refuse_options(sheet.name, complexes=options["complexes"])
        return _biogrid(sheet, symbols, score, options["organism"], options["genetic"])
    if not columns and (participants := sheet.each("interactionparticipants(genename)?")):
        files.refuse_options(sheet.name, **options | {"complexes": None})
        return _consensus_path_db(sheet, participants[0], score, options["complexes"])
    if not columns and any(row[14:] and "\ttaxid:" in "\t".join(["", *row]) for row in sheet.top):
        files.refuse_options(sheet.name, **options | {"organism": None})
        return _mitab(sheet, options["organism"])
    files.refuse_options(sheet.name, **options)
    if columns:
        first, second, *own = map(sheet.column, columns)
        score = (own or score) if least is not None else []
        return _collect(sheet, sheet.read([first, second], score, least=least))
    relations = [*sheet.header[1:2], *sheet.peek(1)]
    is_sif = len(sheet.header) > 2 and all(map(_RELATION.fullmatch, relations))
    if (is_sif or files.suffix(sheet.path) == ".sif") and not sheet.find("participanta"):
        return _sif(sheet)
    ends, score = _plain_columns(sheet)
    sheet.report_title()
    edges = _collect(sheet, sheet.read(ends, score if least is not None else [], least=least))
    symbols = sheet.each("sourcegenesymbol", "targetgenesymbol")
    if sheet.find("combinedscore") and sheet.find("protein1"):
        edges.is_per_mille = True
        links = re.search(r"(physical\.)?links(\.detailed|\.full)?", sheet.name.split("/")[-1])
        edges.id_map = files.beside(sheet.path, links[0], "info") if links else None
    elif symbols[1:] and symbols != ends:
        names = sheet.frame([ends[0], symbols[0], ends[1], symbols[1]])  # OmniPath
        edges.id_map = pd.DataFrame(names.to_numpy().reshape(-1, 2))
    return edges


def _plain_columns(sheet: Sheet) -> tuple[list[int], list[int]]:
    """The two columns of nodes in a plain list, and that of scores if there is one."""
    sheet.find_header("source", "target")
    ends, score = _named_ends(sheet.keys), _score(sheet.keys)
    naming = option("columns", sheet.flags)
    if ends in ([0, 1], [1, 0]) and not score and _is_like_a_row(sheet):
        note(
            f"{sheet.name}: took {some(sheet.header[:2])} for an edge, like those below. If they "
            f"are a header, give them as {naming}."
        )
    elif ends is not None:
        return ends, score
    width, firsts = len(sheet.header), sheet.peek(0)
    if width < 2 or (width > 3 and sheet.header[1:4] == firsts[:3]):
        raise InputError(
            f"{sheet.name} {'has one column' if width < 2 else 'is a matrix'}, starting "
            f"{some(firsts or sheet.header, 3)}. A scaffold needs a row for each edge, with two "
            "ids split by tabs, commas or spaces."
        )
    if not sheet.header[0] and width > 2 and all(map(str.isdigit, firsts)):
        ends = [1, 2]  # after the numbers of the rows
    else:
        ends = [0, 1]
        if width == 3 and all(map(cells.is_number, sheet.peek(2))):
            score = score or [2]
        if not (sheet.header[0].startswith("#") or (score and sheet.is_name(score[0]))):
            sheet.no_header()
    if len(sheet.header) > 2 + len(score):
        note(
            f"{sheet.name}: took columns {ends[0] + 1} and {ends[1] + 1} as the nodes. {naming} "
            "names others."
        )
    return ends, score


def from_parquet(path: Location, columns: Sequence[str] | None, scored: bool) -> Edges:
    """The edges of a Parquet file, whose ids never become Python strings, row by row."""
    import pyarrow.parquet

    with files.open_seekable(path) as stream, files.reading(path, damage=(pa.ArrowException,)):
        names = pyarrow.parquet.read_schema(stream).names
        table = pyarrow.parquet.ParquetFile(stream, read_dictionary=names).read()
    return from_object(table.to_pandas(), columns, scored)


def from_object(table: Any, columns: Sequence[str] | None, scored: bool) -> Edges:
    """The edges of a networkx graph or of any table in memory."""
    if hasattr(table, "edges") and hasattr(table, "adj"):
        rows = [{**data, "source": a, "target": b} for a, b, data in table.edges(data=True)]
        table = pd.DataFrame(rows or {"source": [], "target": []})
    frame = pd.DataFrame(table)
    names = [str(name) for name in frame.columns]
    if len(names) < 2 or not set(columns or ()) <= set(names):
        raise InputError(f"A scaffold needs two columns of ids, but its columns are {some(names)}.")
    keys = [cells.key(name) for name in names]
    chosen = [names.index(name) for name in columns or ()] or _named_ends(keys) or [0, 1]
    found = [pd.factorize(frame.iloc[:, column]) for column in chosen[:2]]
    if blank := [row for codes, _ in found for row in np.flatnonzero(codes < 0)[:1]]:
        raise InputError(f"Row {blank[0] + 1:,} of the scaffold lacks a node. Remove it.")
    codes, nodes = pd.factorize(as_index([*found[0][1], *found[1][1]]))
    codes = codes.astype(np.int32)
    ends = [codes[found[0][0]], codes[len(found[0][1]) :][found[1][0]]]
    score = (chosen[2:] or _score(keys)) if scored else []
    scores = frame.iloc[:, score[0]].to_numpy(np.float32, na_value=np.nan) if score else None
    return Edges(nodes, ends, scores)


def _named_ends(keys: list[str]) -> list[int] | None:
    for patterns in _PAIRS:
        found = [[i for i, key in enumerate(keys) if re.fullmatch(p, key)] for p in patterns]
        if all(found):
            return [columns[0] for columns in found]
    return None


def _is_like_a_row(sheet: Sheet) -> bool:
    """Whether a header such as gene1, gene2 stands above nodes that are named in the same way."""
    names = [*sheet.header[:2], *sheet.peek(0)[:1], *sheet.peek(1)[:1]]
    return len({re.sub(r"\d+$|[A-Z]$", "", name) for name in names}) == 1


def _score(keys: list[str]) -> list[int]:
    return [i for p in _SCORES for i, key in enumerate(keys) if re.fullmatch(p, key)][:1]


def _collect(sheet: Sheet, blocks: Iterable[Rows]) -> Edges:
    """The edges in the first two text columns, scored by the first column of numbers."""
    nodes = pa.array([], pa.string())
    ends: list[list[np.ndarray]] = [[], []]
    scores: list[np.ndarray] = []
    too_low: list[np.ndarray] = []
    waiting: list[pa.DictionaryArray] = []

    def place_waiting() -> pa.Array:
        # Encoding keeps the order of first appearance, so known nodes keep their positions.
        labels = [nodes, *(column.dictionary for column in waiting)]
        encoded = pa.concat_arrays(labels).dictionary_encode()
        codes = encoded.indices.to_numpy().astype(np.min_scalar_type(-len(encoded.dictionary) - 1))
        for at, known in enumerate(np.split(codes, np.cumsum([*map(len, labels)]))[1:-1]):
            ends[at % 2].append(known.take(waiting[at].indices.to_numpy()))
        waiting.clear()
        return encoded.dictionary

    for rows in blocks:
        for column in rows.text[:2]:
            blank = column.dictionary.index("").as_py()
            if blank >= 0 and len(lines := rows.lines[column.indices.to_numpy() == blank]):
                place = f"{sheet.name}, line {lines[0]:,}"
                raise InputError(f"{place}: the edge lacks a node. Complete or remove it.")
            waiting.append(column)
        scores.append(rows.values.astype(np.float32).ravel())
        too_low.append(rows.too_low)
        # The known nodes are hashed again each time, so wait until that is worth it.
        if sum(len(column.dictionary) for column in waiting) > 8 * len(nodes):
            nodes = place_waiting()
    ids = as_index(place_waiting().to_pylist())
    all_scores = np.concatenate(scores + too_low, dtype=np.float32)
    return Edges(ids, list(map(np.concatenate, ends)), all_scores if len(all_scores) else None)


def _sif(sheet: Sheet) -> Edges:
    pairs = []
    for number, line in enumerate(sheet.lines(), 1):
        row = [cell for cell in sheet.split(line) if cell]
        if len(row) == 2:
            raise InputError(
                f"{sheet.name}, line {number:,}: {line[:40]!r} has a relation but no target. A SIF "
                "line is a node, a relation and its targets."
            )
        if row and not row[0].startswith("#"):
            pairs += [(row[0], target) for target in row[2:]]
    return Edges.of(pairs)


def _mitab(sheet: Sheet, organism: int | None) -> Edges:
    """PSI-MITAB, whose cells are lists of database:value(kind). Ids lose their database."""
    if any(cell.startswith("taxid:") for cell in sheet.header):
        sheet.no_header()
    at = named if len(named := sheet.each(*_MITAB, "confidence.*")) == 9 else _MITAB_ORDER
    kinds = dict.fromkeys(at[:2], r"(?!taxid:)[^:]+:[^(]*$") | dict.fromkeys(at[6:8], "taxid:")
    if not all(re.match(kind, cell) for c, kind in kinds.items() for cell in sheet.peek(c)[:1]):
        raise InputError(
            f"{sheet.name} looks like PSI-MITAB, but its columns are out of order. Download it "
            "again, or name the nodes' `columns` (--scaffold-columns)."
        )
    text = sheet.frame(at, ragged=True).astype("string").set_axis(_MITAB_ORDER, axis=1)

    def found(pattern: str, *columns: int) -> pd.Series:
        return pd.concat([text[c] for c in columns], ignore_index=True).str.extract(pattern)[0]

    ids = found(r'^(?:[^:|]*:)?"?([^"|(]*)', 0, 1)
    symbols = found(r':"?([^:|"(]+)"?\(gene name\)', 4, 5)
    symbols = symbols.fillna(found(r"locuslink:([^|]+)", 2, 3))  # where BioGRID has them
    edges = Edges.of(zip(*np.split(ids.to_numpy(), 2), strict=True))
    edges.scores = found(r"score:(-?[.\d]+(?:[eE]-?\d+)?)", 14).astype("Float32").to_numpy("f4")
    if symbols.notna().any():
        edges.id_map = pd.DataFrame({"id": ids, "symbol": symbols})
    taxa = found(r"taxid:(-?\d+)", 9, 10).astype("Float64").to_numpy(float).reshape(2, -1).T
    return _within(sheet, edges, taxa, organism, np.ones(len(text), dtype=bool))


def _biogrid(
    sheet: Sheet, symbols: list[int], score: list[int], organism: int | None, genetic: bool
) -> Edges:
    about = sheet.find("experimentalsystemtype") + sheet.find("organism(id)?interactor[ab]")
    if len(about) != 3:
        raise InputError(
            f"{sheet.name} looks like BioGRID but lacks the system type or the organism ids. Use "
            "the tab3 download, or name the nodes' `columns` (--scaffold-columns)."
        )
    kinds, taxa, blocks = [], [], []
    for rows in sheet.read([*symbols, about[0]], [*about[1:], *score]):
        kinds.append(pd.Index(rows.strings(2)).str.lower() == "physical")
        taxa.append(rows.values[:, :2])
        blocks.append(Rows(rows.lines, rows.text, rows.values[:, 2:]))
    is_wanted = np.concatenate(kinds) | genetic
    if count := (~is_wanted).sum():
        note(f"{sheet.name}: dropped {counted(count, 'genetic row')}. See {option('genetic')}.")
    return _within(sheet, _collect(sheet, blocks), np.concatenate(taxa), organism, is_wanted)


def _within(
    sheet: Sheet, edges: Edges, taxa: np.ndarray, organism: int | None, keep: np.ndarray
) -> Edges:
    """Of the edges to `keep`, those with both ends in one organism, by default the commonest."""
    organism = organism or int(pd.Series(taxa.ravel()).fillna(0).mode()[0])
    keep = keep & (taxa == organism).all(axis=1)
    note(
        f"{sheet.name}: kept {keep.sum():,} of {counted(len(keep), 'row')}, within taxon "
        f"{organism}. See {option('organism')}."
    )
    edges.ends = [end[keep] for end in edges.ends]
    edges.scores = None if edges.scores is None else edges.scores[keep]
    return edges


def _consensus_path_db(sheet: Sheet, participants: int, score: list[int], complexes: bool) -> Edges:
    # Symbols can hold a dot of their own; UniProt ids show where one joins alternatives.
    accessions = (sheet.find("interactionparticipantsuniprotid") or [participants])[0]
    pairs: list[tuple[str, ...]] = []
    scores: list[np.ndarray] = []
    dropped: Counter[str] = Counter()
    for rows in sheet.read([participants, accessions], score):
        for listed, ids, value in zip(rows.strings(0), rows.strings(1), rows.values, strict=True):
            members = [member.strip() for member in listed.split(",")]
            if "." in ids or "" in members:
                dropped["with an ambiguous or unnamed participant"] += 1
            elif len(members) == 1:
                dropped["with a single participant, which is a self-pair"] += 1
            elif len(members) > 2 and not complexes:
                dropped[f"with more than two participants (see {option('complexes')})"] += 1
            else:
                new = list(combinations(members, 2))
                pairs += new
                scores += [value] * len(new)
    for why, count in dropped.items():
        note(f"{sheet.name}: dropped {counted(count, 'row')} {why}.")
    return Edges.of(pairs, np.ravel(scores) if score else None)
