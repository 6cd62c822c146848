"""Filling the report's template. Jinja escapes everything that it is given."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from isn_dask.notes import counted
from isn_dask.plot.style import GREY, color
from isn_dask.report.figures import figures
from isn_dask.report.findings import DISSOLVES, HOLDS, Findings, p_text, rough_p_text

_MOST_SUBTYPES = 12  # in any table; MCL can find hundreds
_MOST_ROWS = 15
_SHOWN_ELSEWHERE = ("kind", "samples", "edges", "features", "fused", "nmi", "ari", "pvalue")


def render(result: Findings, summary: Mapping[str, Any], description: str) -> str:
    """The report of `result`, whose `summary` is that of summary.json."""
    shown = result.sizes.index[:_MOST_SUBTYPES]
    return _template().render(
        summary,
        description=description,
        figures=figures(result),
        result=result,
        shown=shown,
        leading=result.leading_markers(),
        order=sorted(summary["views"], key=lambda name: _standing(summary["views"][name])),
        colors={name: color(position) for position, name in enumerate(result.sizes.index)},
        splits={
            name: _splits(result.labels, own, shown) for name, own in result.view_labels.items()
        },
        sweep=None if result.stability is None else result.stability.table,
        held=result.resampling,
        rough=rough_p_text,
        dissolves=DISSOLVES,
        holds=HOLDS,
        pins=getattr(result.details, "auc", None),
        settings=_settings(summary),
        most_subtypes=_MOST_SUBTYPES,
        most_rows=_MOST_ROWS,
    )


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("isn_dask.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"counted": counted, "number": _number, "p": p_text, "along": _along}
    return environment.get_template("report.html")


def _number(value: float | None, form: str = ",") -> str:
    if value is None or np.isnan(value):
        return "–"
    return format(value, form).replace("inf", "∞").replace("-", "−")


def _along(ratio: float) -> int:
    """Where a hazard ratio lies, in percent, on a log scale from 1/32 to 32."""
    return round(50 + 10 * np.log2(np.clip(ratio, 1 / 32, 32)))


def _standing(view: Mapping[str, Any]) -> tuple[float, ...]:
    return not view["fused"], -view.get("weight", 0), -view.get("ari", 0)


def _splits(labels: pd.Series, own: pd.Series, shown: pd.Index) -> list[list[tuple[str, int]]]:
    """For each subtype, how a view's own clusters divide it, as colours and counts.

    The clusters take the colours of the subtypes that they match best, largest overlap first.
    """
    overlaps = pd.DataFrame({"subtype": labels, "own": own}).dropna().value_counts()
    partners: dict[Any, Any] = {}
    for subtype, cluster in overlaps.index:
        if cluster not in partners and subtype not in partners.values() and subtype in shown:
            partners[cluster] = subtype
    bars: dict[Any, list[tuple[str, int]]] = {subtype: [] for subtype in shown}
    for (subtype, cluster), count in overlaps.items():
        if subtype in bars:
            shade = color(shown.get_loc(partners[cluster])) if cluster in partners else GREY
            bars[subtype].append((shade, count))
    return list(bars.values())


def _settings(summary: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """A heading and a line for the fusion, the clustering, each view and the rest."""
    general = {**summary["inputs"], **summary["parameters"]}
    files = general.pop("views", {})
    groups = [(name.capitalize(), general.pop(name)) for name in ("fusion", "clustering")]
    for name, view in summary["views"].items():
        used = {key: value for key, value in view.items() if key not in _SHOWN_ELSEWHERE}
        groups.append((f"View {name}", files.get(name, {}) | used))
    for heading, settings in [*groups, ("Other", general)]:
        yield heading, ", ".join(f"{k} = {v}" for k, v in settings.items() if v is not None)
