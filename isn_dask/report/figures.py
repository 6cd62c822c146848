"""The report's figures, each an SVG picture inside a `data:` address."""

import base64
import io
from collections.abc import Callable
from functools import partial
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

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
_MOST_DRAWN = 5_000  # patients in the heat map
_WIDTH = 4.8  # inches; the margins below are too, and are fixed since fitting them is slow
_LEFT, _BOTTOM, _EDGE = 0.78, 0.52, 0.14


def figures(result: Findings) -> dict[str, str]:
    """Every figure that `result` has the data for, by name."""
    labels = result.labels
    coordinates = result.coordinates.set_axis(["MDS 1", "MDS 2"], axis=1)
    gaps = result.cluster_counts["eigengap"].rename("Eigengap")
    network = result.fused
    if network.chunks:
        drawn = np.arange(0, len(labels), -(-len(labels) // _MOST_DRAWN))
        network = square(result.graph[drawn][:, drawn].toarray(), labels.index[drawn])
    with matplotlib.rc_context(_SETTINGS):
        found = {
            "heatmap": _picture(partial(plot.heatmap, network, labels), 4.2, left=0.3, right=0.55),
            "mds": _picture(partial(plot.embedding, coordinates, labels), 4.2),
            "eigengap": _picture(partial(plot.cluster_counts, gaps, chosen=labels.nunique()), 2.8),
            "silhouettes": _picture(partial(plot.silhouettes, result.silhouettes, labels), 2.8),
        }
        if (known := result.survival) is not None:
            groups = labels.astype("category")[known.index]
            curves = partial(plot.kaplan_meier, groups, known["time"], known["event"])
            found["survival"] = _picture(curves, 3.6)
        if hasattr(result.details, "cdf"):
            for show in ("cdf", "pac"):
                found[show] = _picture(partial(plot.consensus, result.details, show=show), 2.8)
    return found


def _picture(
    draw: Callable[..., Any], height: float, *, left: float = _LEFT, right: float = _EDGE
) -> str:
    figure = Figure((_WIDTH, height))
    across, up = _WIDTH - left - right, height - _BOTTOM - _EDGE
    draw(ax=figure.add_axes((left / _WIDTH, _BOTTOM / height, across / _WIDTH, up / height)))
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", dpi=160, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
