"""Kaplan-Meier curves."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from isn_dask.analysis import survival
from isn_dask.patients.joining import by_sample
from isn_dask.plot import style

_MOST_BANDS = 4  # more intervals than this would hide each other
_LINE = 11  # points from one row of numbers at risk to the next


def kaplan_meier(
    labels: Any,
    time: Any,
    event: Any,
    *,
    intervals: bool | None = None,
    at_risk: bool | None = None,
    unit: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Survival by group, with a tick for each censored time.

    The arguments are those of `survival.kaplan_meier`. `intervals` shades the 95% confidence
    intervals; by default it does so for up to four groups. `at_risk` lists how many are still
    followed at each tick, by default for up to seven. `unit` names that of `time`, such as "days".
    """
    curves = dict(
        iter(survival.kaplan_meier(labels, time, event).groupby("subtype", observed=True))
    )
    found = style.groups(labels, by_sample(labels, "labels").index)
    if intervals is None:
        intervals = len(curves) <= _MOST_BANDS
    ax, entries = style.axes(ax), []
    crowded = sum(map(len, curves.values())) > style.MANY_POINTS
    for group in (group for group in found if group.label in curves):
        curve = curves[group.label]
        times, alive = np.r_[0, curve["time"]], np.r_[1, curve["survival"]]
        (line,) = ax.step(times, alive, where="post", color=group.color, linestyle=group.line)
        censored = np.r_[False, curve["censored"] > 0]
        ax.plot(times[censored], alive[censored], "|", c=group.color, mew=0.8, rasterized=crowded)
        if intervals:
            _shade(ax, curve, group.color, crowded)
        entries.append(
            (line, f"{style.display_name(group.label)} (n = {curve['at_risk'].max():,})")
        )
    unit = "days" if by_sample(time, "time").dtype.kind == "m" else unit
    ax.set_xlabel(f"Time ({style.display_name(unit)})" if unit else "Time", parse_math=False)
    ax.set(ylabel="Survival", ylim=(0, 1.02), yticks=[0, 0.25, 0.5, 0.75, 1])
    ax.set_xlim(left=0)
    ax.locator_params("x", nbins=5)
    style.legend(ax, entries)
    if at_risk or (at_risk is None and len(curves) <= len(style.COLORS)):
        _list_at_risk(ax, [(g, curves[g.label]) for g in found if g.label in curves])
    return ax


def _list_at_risk(ax: Axes, curves: list[tuple[style.Group, pd.DataFrame]]) -> None:
    """A row of numbers for each group, below the axis's label."""

    def write(text: str, x: float, row: int, shift: float = 0, **look: Any) -> None:
        place = "data", ax.xaxis.label
        look.update(va="top", fontsize="small", parse_math=False)
        offset = shift, -2 - _LINE * row
        ax.annotate(text, (x, 0), offset, place, "offset points", annotation_clip=False, **look)

    # The axis moves up to make the room, so the rows fit in a figure with fixed margins too.
    room = min(0.5, _LINE * (len(curves) + 1) / 72 / (ax.bbox.height / ax.figure.dpi))
    ax.set_ylim(bottom=-room / (1 - room))
    ax.spines["bottom"].set_position("zero")
    if legend := ax.get_legend():
        legend.set_bbox_to_anchor((0, 0, 1, 1), ax.get_yaxis_transform())
    ax.spines["left"].set_bounds(0, 1)
    margin = -8 - 3 * len(f"{max(curve['at_risk'].max() for _, curve in curves):,}")
    ticks = [tick for tick in ax.get_xticks() if 0 <= tick <= ax.get_xlim()[1]]
    ax.set_xticks(ticks)
    write("At risk", 0, 0, ha="center")
    for row, (group, curve) in enumerate(curves, start=1):
        numbers = np.r_[curve["at_risk"], 0][curve["time"].searchsorted(ticks)]
        name = style.display_name(group.label)
        write(name, 0, row, margin, ha="right", color=group.color, weight="bold")
        for tick, number in zip(ticks, numbers, strict=True):
            write(f"{number:,}", tick, row, ha="center")


def _shade(ax: Axes, curve: pd.DataFrame, color: str, rasterized: bool) -> None:
    times, low, high = (curve[name].to_numpy() for name in ("time", "lower", "upper"))
    ax.fill_between(
        times, low, high, step="post", color=color, alpha=0.12, lw=0, rasterized=rasterized
    )
