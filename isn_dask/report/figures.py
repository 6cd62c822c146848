"""The report's figures, each an SVG picture inside a `data:` address."""

import base64
import io
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.sparse import csr_array

from isn_dask import plot
from isn_dask.report.findings import Findings
from isn_dask.schema import square

# Text stays text, which is smaller and quicker than outlines, and equal runs give equal files.
_SETTINGS: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "isn_dask",
    "svg.image_inline": True,
    "savefig.bbox": None,
    "text.usetex": False,
    "font.size": 11,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
}
_POOLS = 200
_MOST_MARKERS, _MOST_BANDS = 48, 6  # rows of the markers' heat map
_WIDTH = 4.8  # inches; the margins below are too, and are fixed since fitting them is slow
_LEFT, _BOTTOM, _EDGE = 0.78, 0.52, 0.14


def figures(result: Findings) -> dict[str, str]:
    """Every figure that `result` has the data for, by name."""
    labels, axis = result.labels, "MDS" if result.graph is None else "Principal component"
    coordinates = result.coordinates.set_axis([f"{axis} 1", f"{axis} 2"], axis=1)
    gaps = result.cluster_counts["eigengap"].rename("Eigengap")
    k = labels.nunique()
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser has more fonts
        found = {
            "scatter": _picture(partial(plot.embedding, coordinates, labels), 4.2),
            "eigengap": _picture(
                partial(plot.cluster_counts, gaps, chosen=k), 2.8 if k > 1 else 4.2
            ),
        }
        if k == 1:
            return found
        found["network"] = _picture(partial(_network, result), 4.2, left=0.3, right=0.55)
        found["silhouettes"] = _picture(partial(plot.silhouettes, result.silhouettes, labels), 2.8)
        if rows := _marker_rows(result):
            tested = result.associations.table.index[:_MOST_BANDS] if result.associations else []
            bands = pd.DataFrame(result.clinical).rename(columns=str)[tested]
            marks = partial(plot.markers, result.marker_values[rows], labels, clinical=bands)
            height = _BOTTOM + _EDGE + 0.17 * (len(rows) + len(tested) + 2)
            longest = min(
                28, max(len(name) for name in (*tested, *(n for _, n in rows), "Subtype"))
            )
            sides = {"left": 0.2 + 0.075 * longest, "right": 2.7 if len(tested) else 1.4}
            found["markers"] = _picture(marks, height, 10, **sides)
        if (known := result.survival) is not None:
            followed = labels.astype("category")[known.index], known["time"], known["event"]
            curves = partial(plot.kaplan_meier, *followed, unit=known.attrs.get("time_unit"))
            found["survival"] = _picture(curves, 3.6 + 0.15 * min(k, 7))
        if hasattr(result.details, "cdf"):
            for show in ("cdf", "pac"):
                found[show] = _picture(partial(plot.consensus, result.details, show=show), 2.8)
    return found


def _network(result: Findings, ax: Any) -> None:
    """A graph too large to hold as a matrix is drawn as means between pools of patients."""
    network, labels = result.fused, result.labels
    if network.chunks:
        place = labels.groupby(labels).cumcount() // -(-len(labels) // _POOLS)
        pools = labels.groupby([labels, place]).ngroup().to_numpy()
        shares = csr_array((1 / np.bincount(pools)[pools], (pools, np.arange(len(pools)))))
        labels = labels.iloc[np.unique(pools, return_index=True)[1]]
        network = square((shares @ result.graph @ shares.T).toarray(), labels.index)
    plot.heatmap(network, labels, ax=ax).set_xlabel(f"{len(result.silhouettes):,} patients")


def _marker_rows(result: Findings) -> list[tuple[str, str]]:
    """As many of each subtype's leading markers in each view as fit, by view and subtype."""
    if (marks := result.leading_markers()).empty:
        return []
    place, is_higher = [marks["view"], marks["subtype"]], marks["effect"] > 0
    marks = marks[is_higher | ~is_higher.groupby(place).transform("any")]
    rank = marks.groupby(["view", "subtype"]).cumcount()
    marks = marks.loc[rank.sort_values(kind="stable").index].drop_duplicates(["view", "name"])
    return list(marks[:_MOST_MARKERS].sort_index().set_index(["view", "name"]).index)


def _picture(
    draw: Callable[..., Any],
    height: float,
    width: float = _WIDTH,
    *,
    left: float = _LEFT,
    right: float = _EDGE,
) -> str:
    figure = Figure((width, height))
    across, up = width - left - right, height - _BOTTOM - _EDGE
    draw(ax=figure.add_axes((left / width, _BOTTOM / height, across / width, up / height)))
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", dpi=160, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
