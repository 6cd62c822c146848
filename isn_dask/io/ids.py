"""Matching ids that two files spell differently, and saying why they do not match."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from isn_dask.errors import InputError
from isn_dask.io.files import option
from isn_dask.notes import counted, note, some

BARCODE_LENGTHS = {"patient": 12, "sample": 15}

_BARCODE = re.compile(r"TCGA[-.]\w{2}[-.]\w{4}([-.].*)?")
_ENSEMBL = re.compile(r"(?:\d+\.)?(ENS[A-Z]*\d{11})(?:\.\d+)?")


def as_index(ids: Iterable[object]) -> pd.Index:
    """Ids as an index of strings, repeats allowed."""
    if isinstance(ids, pd.Index) and ids.dtype == object and ids.inferred_type == "string":
        return ids
    items = ids.values if hasattr(ids, "dims") else ids  # type: ignore[attr-defined]
    listed = items.tolist() if hasattr(items, "tolist") else items
    return pd.Index(np.fromiter(map(str, listed), object), dtype=object, copy=False)


def fitting(ids: Collection[str], pattern: re.Pattern[str]) -> np.ndarray:
    """Which of many ids fit a pattern, which must suit RE2 too."""
    ignore_case = bool(pattern.flags & re.I)
    found = pc.match_substring_regex(
        _arrow(ids), f"^(?:{pattern.pattern})$", ignore_case=ignore_case
    )
    return found.to_numpy(zero_copy_only=False)


def unversioned(ids: pd.Index) -> pd.Index:
    """Ensembl ids without their version or STRING's taxon; other ids as they are."""
    return _replaced(ids, f"^{_ENSEMBL.pattern}$", r"\1")


def numbered(count: int, start: int = 0) -> pd.Index:
    """Ids for rows that have none, counted from 1."""
    return as_index(range(start + 1, start + count + 1))


def respelled(ids: pd.Index, others: pd.Index, where: str) -> pd.Index:
    """`ids`, with the Ensembl versions that `others` gives them, or without if it has none."""
    others = others[fitting(others, _ENSEMBL)]
    if not len(others):
        return ids
    theirs = dict(zip(unversioned(others), others, strict=True))
    spelled = as_index(map(theirs.get, unversioned(ids), ids))
    spelled = spelled.where(~ids.isin(others), ids)
    if len(changed := ids[spelled != ids]):
        note(
            f"{where}: matched {counted(len(changed), 'Ensembl id')} regardless of version: "
            f"{some(changed, 3)}."
        )
    return spelled


def loosely(ids: pd.Index) -> pd.Index:
    """Ids in a form that only shows what kind of thing they name, not which one."""
    return _patients(_r_names(unversioned(ids)))


def cut_barcodes(ids: pd.Index, level: str, where: str) -> pd.Index:
    """TCGA barcodes cut to the patient or the sample, with dashes; other ids as they are."""
    if level not in BARCODE_LENGTHS:
        raise InputError(f"{option('barcodes')} must be 'patient' or 'sample', not {level!r}.")
    length = BARCODE_LENGTHS[level]
    cut = [text[:length].replace(".", "-") if _BARCODE.fullmatch(text) else text for text in ids]
    if not any(map(_BARCODE.fullmatch, cut)):
        raise InputError(
            f"{where} has no TCGA barcodes; its samples are {some(ids, 3)}. Leave out "
            f"{option('barcodes')}."
        )
    return pd.Index(cut, dtype=object)


def explain_mismatch(sides: Mapping[str, Collection[object]]) -> str:
    """Some ids from each side and the likely reason why they differ, as whole sentences."""
    named = {name: as_index(ids) for name, ids in sides.items()}
    examples = "; ".join(f"{name} has {some(ids, 3) or 'none'}" for name, ids in named.items())
    apart = [(a, b) for a, b in combinations(named.values(), 2) if not a.isin(b).any()]
    for first, second in apart or combinations(named.values(), 2):
        shared = len(set(first) & set(second))
        for respell, cause in _CAUSES:
            if len(set(respell(first)) & set(respell(second))) > shared:
                return f"{examples}. {cause}"
        if any(map(_ENSEMBL.fullmatch, first[:100])) != any(map(_ENSEMBL.fullmatch, second[:100])):
            return f"{examples}. Only one side has Ensembl ids: translate with {option('id_map')}."
    return (
        f"{examples}. Check that the files are about the same things, and that no table is read "
        f"the wrong way round ({option('samples_in')})."
    )


def _arrow(ids: Collection[str]) -> pa.Array:
    return ids if isinstance(ids, pa.Array) else pa.array(np.asarray(ids, object), pa.string())


def _replaced(ids: pd.Index, pattern: str, replacement: str) -> pd.Index:
    texts = pc.replace_substring_regex(_arrow(ids), pattern, replacement)
    return pd.Index(texts.to_numpy(zero_copy_only=False), dtype=object)


def _patients(ids: pd.Index) -> pd.Index:
    return _replaced(ids, r"^TCGA[-.](\w\w)[-.](\w{4})([-.].*)?$", r"TCGA-\1-\2")


def _r_names(ids: pd.Index) -> pd.Index:
    return _replaced(_replaced(ids, r"[^\pL\pN_]", "."), r"^X(\d)", r"\1")


_CAUSES: list[tuple[Callable[[pd.Index], pd.Index], str]] = [
    (
        _r_names,
        "They differ as R rewrites names, with dots against dashes or an X before a digit: save "
        f"the file again with check.names=FALSE, or for TCGA ids set {option('barcodes')}.",
    ),
    (
        _patients,
        "They are TCGA barcodes of different lengths: set "
        f"{option('barcodes')} to 'sample' (15 characters) or 'patient' (12).",
    ),
    (unversioned, "They differ in Ensembl version suffixes: remove those."),
    (lambda ids: ids.str.casefold(), "They differ in upper and lower case: spell them alike."),
    (
        lambda ids: _replaced(ids, r"^0+|\.0$", ""),
        "They differ in leading or trailing zeros, as when a spreadsheet takes ids for numbers: "
        "save them as text.",
    ),
    (
        lambda ids: _replaced(ids.str.normalize("NFKD"), r"[^\pL\pN]", ""),
        "They differ in spaces, punctuation or how accents are stored: spell them alike.",
    ),
]
