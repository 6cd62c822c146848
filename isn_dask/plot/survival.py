"""Kaplan-Meier curves."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from isn_dask.analysis import survival
from isn_dask.patients.joining import by_sample
from isn_dask.plot import style

_MOST_BANDS = 4  # more intervals than this would hide each other


def kaplan_meier(
    labels: Any, time: Any, event: Any, *, intervals: bool | None = None, ax: Axes | None = None
) -> Axes:
    """Survival by group, with a tick for each censored time.

    The arguments are those of `survival.kaplan_meier`. `intervals` shades the 95% confidence
    intervals; by default it does so for up to four groups.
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
    ax.set(xlabel="Time", ylabel="Survival", ylim=(0, 1.02), yticks=[0, 0.25, 0.5, 0.75, 1])
    ax.set_xlim(left=0)
    ax.locator_params("x", nbins=5)
    style.legend(ax, entries)
    return ax


def _shade(ax: Axes, curve: pd.DataFrame, color: str, rasterized: bool) -> None:
    times, low, high = (curve[name].to_numpy() for name in ("time", "lower", "upper"))
    ax.fill_between(
        times, low, high, step="post", color=color, alpha=0.12, lw=0, rasterized=rasterized
    )
