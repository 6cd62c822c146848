"""Matching ids that two files spell differently, and saying why they do not match."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from isn_dask.io.files import option
from isn_dask.notes import counted, note, some

_ENSEMBL = r"(?:\d+\.)?(ENS[A-Z]*\d{11})(?:\.\d+)?"
_JOINED = r".+(\|.+|\(\d+\)|\d{11}_.+)"
_JOINT = re.compile(r"\|| \(|\)$|(?<=\d{11})_")  # TP53|7157, TP53 (7157), ENSG00000141510_TP53


def as_index(ids: Iterable[object]) -> pd.Index:
    """Ids as an index of strings, repeats allowed."""
    if isinstance(ids, pd.Index) and ids.dtype == object and ids.inferred_type == "string":
        return ids
    items = ids.values if hasattr(ids, "dims") else ids  # type: ignore[attr-defined]
    listed = items.tolist() if hasattr(items, "tolist") else items
    return pd.Index(np.fromiter(map(str, listed), object), dtype=object, copy=False)


def report(start: str, ids: Collection[object], noun: str, end: str = "", advice: str = "") -> None:
    """If there are any `ids`, note their count between `start` and `end`, and a few of them."""
    if len(ids):
        what = f"{start} {counted(len(ids), noun)} {end}".strip()
        note(f"{what}: {some(ids)}. {advice}".strip())


def fitting(ids: Collection[str], pattern: str) -> np.ndarray:
    """Which of many ids fit a pattern, which must suit RE2."""
    if isinstance(ids, pa.DictionaryArray):
        return fitting(ids.dictionary, pattern)[ids.indices]
    return pc.match_substring_regex(_arrow(ids), f"^(?:{pattern})$").to_numpy(zero_copy_only=False)


def unversioned(ids: pd.Index) -> pd.Index:
    """Ensembl ids without their version or STRING's taxon; other ids as they are."""
    return _replaced(ids, f"^{_ENSEMBL}$", r"\1")


def numbered(count: int, start: int = 0) -> pd.Index:
    """Ids for rows that have none, counted from 1."""
    return as_index(range(start + 1, start + count + 1))


def family_ids(families: Iterable[str], people: Iterable[str], where: str) -> pd.Index:
    """PLINK's IIDs, or FID_IID if those recur."""
    if (ids := as_index(people)).is_unique:
        return ids
    note(f"{where}: ids recur across families, so samples are named FID_IID.")
    return as_index(families) + "_" + ids


def distinct(names: Iterable[str], taken: Iterable[str], where: str) -> list[str]:
    """`names`, with (2), (3) and so on after those that recur or are `taken`."""
    seen, result = Counter(taken), []
    for name in names:
        seen[name] += 1
        result.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
        if seen[name] > 1:
            note(f"{where}: another {name!r} is called {result[-1]!r}.")
    return result


def respelled(ids: pd.Index, others: pd.Index, where: str) -> pd.Index:
    """`ids` as `others` has them, where only an Ensembl version differs or one holds the other."""
    if not len(others) or not fitting(ids.append(others), f"{_ENSEMBL}|{_JOINED}").any():
        return ids
    ours, theirs = (_parts(a[~a.isin(b)].unique()) for a, b in ((ids, others), (others, ids)))
    pairs = ours.merge(theirs, on="part")
    pairs = pairs.loc[pairs["whole_x"] | pairs["whole_y"], ["id_x", "id_y"]]
    pairs = pairs.drop_duplicates().drop_duplicates("id_x", keep=False)
    if pairs.empty:
        return ids
    changes = [f"{old} as {new}" for old, new in pairs.to_numpy()]
    note(f"{where}: matched {counted(len(pairs), 'id')} to the other input's: {some(changes, 3)}.")
    return as_index(map(dict(pairs.to_numpy()).get, ids, ids))


def _parts(ids: pd.Index) -> pd.DataFrame:
    """Each id under its own name and, if it joins several, under those that no other id has."""
    joined = ids[fitting(ids, _JOINED)]
    parts = pd.Series(list(map(_JOINT.split, joined)), joined, object).explode()
    parts = parts[~parts.duplicated(keep=False)]
    names = unversioned(ids.append(as_index(parts)))
    is_whole = np.arange(len(names)) < len(ids)
    return pd.DataFrame({"id": ids.append(parts.index), "part": names, "whole": is_whole})


def loosely(ids: pd.Index) -> pd.Index:
    """Ids in a form that only shows what kind of thing they name, not which one."""
    return patients(_r_names(unversioned(_first_parts(ids))))


def patients(ids: pd.Index) -> pd.Index:
    """TCGA barcodes as those of their patients; other ids as they are."""
    return _replaced(ids, r"^TCGA[-.](\w\w)[-.](\w{4})([-.].*)?$", r"TCGA-\1-\2")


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
        if fitting(first, _ENSEMBL).any() != fitting(second, _ENSEMBL).any():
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


def _first_parts(ids: pd.Index) -> pd.Index:
    return _replaced(ids, r"\|\d+$| \(\d+\)$", "")


def _r_names(ids: pd.Index) -> pd.Index:
    return _replaced(_replaced(ids, r"[^\pL\pN_]", "."), r"^X(\d)", r"\1")


_CAUSES: list[tuple[Callable[[pd.Index], pd.Index], str]] = [
    (
        _r_names,
        "They differ as R rewrites names, with dots against dashes or an X before a digit: save "
        f"the file again with check.names=FALSE, or for TCGA ids set {option('barcodes')}.",
    ),
    (
        patients,
        "They are TCGA barcodes of different lengths: set "
        f"{option('barcodes')} to 'sample' (15 characters) or 'patient' (12).",
    ),
    (_first_parts, "One side joins two ids: read it with the other's as `feature_hints`."),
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
