"""A heat map of markers, under the subtypes and clinical columns."""

from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

from isn_dask.analysis.clinical import read_column
from isn_dask.plot import style
from isn_dask.schema import SAMPLE, text_ids

_MOST_PATIENTS = 1_000
# Unlike the groups' own colours.
_LEVELS = ("#44546A", "#C9B79C", "#8C564B", "#9EDAE5", "#637939", "#F7B6D2", "#000000", "#BCBD22")
_LIMIT = 2.5  # the z-score of the strongest colour
_LETTERS = 46  # of a legend


def markers(
    values: pd.DataFrame, labels: Any, *, clinical: Any = None, ax: Axes | None = None
) -> Axes:
    """Z-scores of patients × markers, such as a result's `marker_values`, sorted by group.

    Each column of `clinical` becomes a band above them. Gaps are grey. Past 1,000 patients, evenly
    spaced ones are drawn.

    >>> import isn_dask as isn
    >>> cohort = isn.simulate.cohort(30, 10)
    >>> ax = isn.plot.markers(cohort.tables["rna"], cohort.subtypes, clinical=cohort.survival)
    """
    values = values.set_axis(text_ids(values.index, SAMPLE))
    found = style.groups(labels, values.index)
    codes = np.argmax([group.members for group in found], axis=0)
    drawn = np.argsort(codes, kind="stable")[:: -(-len(codes) // _MOST_PATIENTS)]
    ax, codes = style.axes(ax), codes[drawn]
    bands = {"Subtype": to_rgba_array([group.color for group in found])[codes]}
    for name, column in pd.DataFrame(clinical).items():
        column = column.set_axis(text_ids(column.index, SAMPLE)).reindex(values.index)
        bands[f"{name} "] = _band(ax, column, len(bands))[drawn]
    z = ((values - values.mean()) / values.std()).to_numpy(np.float64)[drawn].T
    shades = matplotlib.colormaps["RdBu_r"].with_extremes(bad="0.85")(0.5 + z / (2 * _LIMIT))
    top = len(bands) + 1
    ax.imshow([*bands.values(), np.ones_like(shades[0]), *shades], aspect="auto")
    ax.images[0].set_interpolation("none")
    names = [style.display_name(n) for n in (*bands, "", *values.columns.get_level_values(-1))]
    ax.set_yticks(range(len(names)), names, parse_math=False, fontsize="small")
    starts = np.flatnonzero(np.diff(codes, prepend=-1))
    for start, end in zip(starts, [*starts[1:], len(codes)], strict=True):
        ax.axvline(start - 0.5, color="white", lw=2)
        if end - start >= len(codes) / 40:
            name = style.display_name(found[codes[start]].label)
            look = {"ha": "center", "va": "center", "color": "white", "weight": "bold"}
            ax.text((start + end - 1) / 2, 0.05, name, look, size="small", parse_math=False)
    if values.columns.nlevels > 1:
        for row, view in values.columns.to_frame(index=False).iloc[:, 0].drop_duplicates().items():
            ax.axhline(top + row - 0.5, color="white", lw=3)
            _beside(ax, top + row, [(style.display_name(view), "black")])
    ax.set(xticks=[], xlabel=f"{len(codes):,} patients; blue to red is z = −{_LIMIT} to {_LIMIT}")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return ax


def _band(ax: Axes, column: pd.Series, row: int) -> np.ndarray:
    """Each patient's colour for a clinical column, whose legend is drawn beside its row."""
    kind, codes, levels = read_column(column)
    palette = matplotlib.colormaps["Purples"](np.linspace(0.25, 1, len(levels)))
    if kind == "category":
        palette = to_rgba_array(_LEVELS)[np.arange(len(levels)) % len(_LEVELS)]
    listed = [0, len(levels) - 1] if kind == "number" else range(len(levels))
    words, room = [], _LETTERS
    for i in listed:
        text = f"{levels[i]:.3g}" if kind == "number" else style.display_name(levels[i])
        if (room := room - len(text) - 3) < 0:
            words.append(("…", "black"))
            break
        words += [("■", palette[i]), (text, "black")]
    _beside(ax, row, words)
    return np.vstack([palette, to_rgba_array("0.85")])[codes]


def _beside(ax: Axes, row: int, words: list[tuple[str, Any]]) -> None:
    place: Any = ax.get_yaxis_transform()
    at = 1.0, float(row)
    look: dict[str, Any] = {"va": "center", "fontsize": "x-small", "parse_math": False}
    for text, color in words:
        place = ax.annotate(text, at, (4, 0), place, "offset points", color=color, **look)
        at = (1, 0.5)
