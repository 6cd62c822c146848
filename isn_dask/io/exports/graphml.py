"""Networks as GraphML, which Cytoscape, Gephi and igraph read. It is streamed."""

import re
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import xarray as xr

from isn_dask.errors import InputError
from isn_dask.estimation.selection import features_of
from isn_dask.io.exports.slabs import slabs
from isn_dask.io.ids import as_index
from isn_dask.notes import some
from isn_dask.schema import POPULATION, SAMPLE, SOURCE, TARGET, WEIGHT

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_SLAB_VALUES = 200_000


def write_graphml(nets: xr.Dataset, path: Path) -> None:
    """Edges carry `population`, and `weight` for one sample or `weight <id>` for each of several.

    The nodes are the features that have an edge. An undefined weight is left out.
    """
    samples, features = as_index(nets.get_index(SAMPLE)), as_index(features_of(nets))
    if unfit := [text for text in (*samples, *features) if _NOT_XML.search(text)]:
        raise InputError(
            f"XML cannot hold the control characters in {some(unfit)}. Export a table."
        )
    names = [WEIGHT] if len(samples) == 1 else [f"{WEIGHT} {sample}" for sample in samples]
    names += [POPULATION] * (POPULATION in nets.variables)
    nodes, used = [quoteattr(text) for text in features], np.zeros(len(features), dtype=bool)
    for slab in slabs(nets[[SOURCE, TARGET, WEIGHT, "feature"]].isel({SAMPLE: slice(0)})):
        used[slab.source] = used[slab.target] = True
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n')
        file.write('<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n')
        file.write('<key id="name" for="node" attr.name="name" attr.type="string"/>\n')
        for key, name in enumerate(map(quoteattr, names)):
            file.write(f'<key id="d{key}" for="edge" attr.name={name} attr.type="double"/>\n')
        file.write('<graph edgedefault="undirected">\n')
        for at in np.flatnonzero(used):
            name = escape(features[at], {"\r": "&#13;"})
            file.write(f'<node id={nodes[at]}><data key="name">{name}</data></node>\n')
        for slab in slabs(nets, _SLAB_VALUES):
            values = (
                slab.weight
                if slab.population is None
                else np.vstack([slab.weight, slab.population])
            )
            rows = zip(
                slab.source.tolist(),
                slab.target.tolist(),
                values.T.astype(str).tolist(),
                strict=True,
            )
            for source, target, row in rows:
                data = "".join(
                    f'<data key="d{k}">{v}</data>' for k, v in enumerate(row) if v != "nan"
                )
                file.write(f"<edge source={nodes[source]} target={nodes[target]}>{data}</edge>\n")
        file.write("</graph>\n</graphml>\n")
