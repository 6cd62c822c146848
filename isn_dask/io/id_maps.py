"""Tables that translate one kind of id into another."""

import re
from collections.abc import Iterable, Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd

from isn_dask.errors import InputError
from isn_dask.io.ids import as_index, explain_mismatch, unversioned
from isn_dask.io.locations import Location, shown
from isn_dask.io.sheets import Sheet, cells
from isn_dask.io.sheets.names import SYMBOL
from isn_dask.notes import note, some
from isn_dask.schema import SOURCE, TARGET

IdMap: TypeAlias = Location | pd.DataFrame | pd.Series | Mapping[str, str]


def read_id_map(
    path: IdMap,
    *,
    source: str | None = None,
    target: str | None = None,
    source_hints: Iterable[str] = (),
    target_hints: Iterable[str] = (),
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a table of equivalent ids as the columns `source` and `target`.

    Each is the column that is named, else the one that holds most of its hints. Failing that,
    `source` is the first column, and `target` the gene symbols or the next column. An id may have
    several rows, and a cell may list several ids as GEO does, `A /// B`. Ensembl versions are
    removed from `source`.
    """
    name, table = _name(path), _table(path, encoding)
    if table.shape[1] < 2:
        raise InputError(f"{name} has one column. An id map needs two: the ids and the new names.")

    def choose(given: str | None, hints: Iterable[str], columns: list[str], usual: str) -> str:
        if given not in (None, *columns):
            raise InputError(f"{name} has no other column {given!r}. Name one of {some(columns)}.")
        known = unversioned(as_index(hints if given is None and len(columns) > 1 else ()))

        def merit(column: str) -> tuple[int, bool]:
            shared = len(known) and known.isin(unversioned(as_index(table[column].dropna()))).sum()
            return shared, not shared and bool(re.fullmatch(usual, cells.key(column)))

        return given or max(columns, key=merit)

    first = choose(source, source_hints, list(table), ".*")
    second = choose(target, target_hints, [column for column in table if column != first], SYMBOL)
    if table.shape[1] > 2:
        note(f"{name}: translating the column {first!r} into {second!r}.")
    pairs = pd.DataFrame({SOURCE: table[first], TARGET: table[second]}).dropna()
    if pairs[TARGET].str.contains("///", regex=False).any():
        pairs = pairs.assign(target=pairs[TARGET].str.split(r"\s*///\s*")).explode(TARGET)
    pairs = pairs[~pairs.isin(["", "-", "---", "NA", "N/A", "#N/A"]).any(axis=1)]
    pairs[SOURCE] = unversioned(pd.Index(pairs[SOURCE])).to_numpy()
    return pairs.drop_duplicates(ignore_index=True)


def translate(
    ids: pd.Index,
    id_map: IdMap,
    where: str,
    *,
    target: str | None = None,
    target_hints: Iterable[str] = (),
    encoding: str | None = None,
) -> tuple[np.ndarray, pd.Index]:
    """Every translation of `ids`, in their order: positions in `ids`, and the new ids."""
    pairs = read_id_map(
        id_map, target=target, source_hints=ids, target_hints=target_hints, encoding=encoding
    )
    found = pd.DataFrame({SOURCE: unversioned(ids), "at": np.arange(len(ids))})
    found = found.merge(pairs.astype(object), on=SOURCE).sort_values("at", kind="stable")
    if found.empty:
        sides = {where: ids, _name(id_map): pairs[SOURCE]}
        raise InputError(f"The id map has none of the ids of {where}: {explain_mismatch(sides)}")
    return found["at"].to_numpy(), as_index(found[TARGET])


def _name(id_map: IdMap) -> str:
    return "the id map" if isinstance(id_map, pd.DataFrame | pd.Series | Mapping) else shown(id_map)


def _table(id_map: IdMap, encoding: str | None) -> pd.DataFrame:
    if isinstance(id_map, pd.Series | Mapping):
        id_map = pd.DataFrame(list(id_map.items()), columns=[SOURCE, TARGET])
    if isinstance(id_map, pd.DataFrame):
        # convert_dtypes keeps Entrez ids with gaps from turning into 7157.0
        return id_map.convert_dtypes().astype("string").rename(columns=str)
    sheet = Sheet(id_map, encoding=encoding)
    names_a_kind = sheet.find(rf"{SYMBOL}|\D*(ids?|gene|name|ensembl|entrez|probe)\D*|source|from")
    if not names_a_kind or 0 in sheet.find(r"(ens[a-z]*)?\d+"):  # 637, BID is a row
        sheet.no_header()
    names = [name or f"column {column + 1}" for column, name in enumerate(sheet.header)]
    table = sheet.frame(range(len(names)), ragged=True).set_axis(names, axis=1)
    return table.loc[:, ~table.columns.duplicated()]
