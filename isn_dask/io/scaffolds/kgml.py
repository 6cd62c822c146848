"""KEGG pathways as edges between Entrez ids."""

from itertools import product
from xml.etree.ElementTree import ParseError

import defusedxml
import defusedxml.ElementTree

from isn_dask.errors import InputError
from isn_dask.io import files
from isn_dask.io.locations import Location, shown
from isn_dask.io.scaffolds.edge_lists import Edges
from isn_dask.notes import counted, note, size_text

MAX_BYTES = 50_000_000
MAX_EDGES = 10_000_000


def read_kgml(path: Location) -> Edges:
    """Join the genes of related entries. Genes that share an entry are alternatives, not partners.

    The DTD that KGML files point to is never fetched, and entities are refused.
    """
    name = shown(path)
    with files.open_bytes(path) as stream, files.reading(path):
        content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{name} is over {size_text(MAX_BYTES)}. Give one KEGG pathway.")
    try:
        root = defusedxml.ElementTree.fromstring(content.lstrip())
    except (ParseError, defusedxml.DefusedXmlException, LookupError, ValueError) as error:
        raise InputError(f"{name} is not plain XML ({error}). Download the KGML again.") from None
    entries = root.findall("{*}entry")
    genes = {
        entry.get("id"): [gene.rpartition(":")[2] for gene in entry.get("name", "").split()]
        for entry in entries
        if entry.get("type") == "gene"
    }
    members = {key: [key] for key in genes}
    for entry in entries:
        if entry.get("type") == "group":
            parts = (part.get("id") for part in entry.findall("{*}component"))
            members[entry.get("id")] = [part for part in parts if part in genes]
    relations = [(r.get("entry1"), r.get("entry2")) for r in root.findall("{*}relation")]
    usable = [(a, b) for a, b in relations if a in members and b in members]
    if skipped := len(relations) - len(usable):
        note(f"{name}: skipped {counted(skipped, 'relation')} with a compound or another map.")
    size = {key: sum(len(genes[part]) for part in parts) for key, parts in members.items()}
    if (count := sum(size[a] * size[b] for a, b in usable)) > MAX_EDGES:
        raise InputError(
            f"{name} expands to {count:,} edges; the limit is {MAX_EDGES:,}. Split it."
        )
    related = (pair for a, b in usable for pair in product(members[a], members[b]))
    return Edges.of(pair for a, b in related for pair in product(genes[a], genes[b]))
