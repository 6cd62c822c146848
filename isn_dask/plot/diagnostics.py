"""How far to trust a clustering: the choice of k, silhouettes and consensus."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from isn_dask.options import one_of
from isn_dask.patients.joining import by_sample
from isn_dask.plot import style
from isn_dask.plot.patients import heatmap

_MOST_STEPS = 200  # of one group's silhouette, which is sorted and so loses nothing visible


def cluster_counts(scores: pd.Series, *, chosen: int | None = None, ax: Axes | None = None) -> Axes:
    """A score for each number of clusters, such as a column of `clustering.cluster_counts`.

    The bar of `chosen` stands out.
    """
    ax = style.axes(ax)
    colors = [style.GREY if chosen not in (None, k) else style.color(0) for k in scores.index]
    ax.bar(scores.index, scores.to_numpy(), color=colors, width=0.7)
    ax.set(xlabel="Number of clusters", xticks=scores.index)
    ax.set_ylabel(style.display_name(scores.name or "score"), parse_math=False)
    ax.locator_params("y", nbins=4)
    return ax


def silhouettes(widths: Any, labels: Any, *, ax: Axes | None = None) -> Axes:
    """The widths of `clustering.silhouette`, sorted within each group. The line is their mean."""
    series = by_sample(widths, "widths").dropna()
    ax, start, ticks = style.axes(ax), 0.0, {}
    for group in style.groups(labels, series.index):
        own = np.sort(series.to_numpy()[group.members])[::-1]
        steps = np.unique(np.linspace(0, len(own), _MOST_STEPS + 1).astype(int))
        ax.stairs(own[steps[:-1]], start + steps, fill=True, color=group.color, lw=0)
        if len(own) >= len(series) / 30 and group.label is not None:
            ticks[start + len(own) / 2] = style.display_name(group.label)
        start += len(own) + len(series) / 100
    ax.axhline(series.mean(), color="black", linestyle=":", linewidth=1)
    ax.set_xticks(list(ticks), list(ticks.values()), parse_math=False)
    ax.tick_params("x", length=0)
    ax.set(xlabel="Patients, by group", ylabel="Silhouette width", ylim=(min(series.min(), 0), 1))
    ax.locator_params("y", nbins=4)
    return ax


def consensus(result: Any, *, show: str = "cdf", ax: Axes | None = None) -> Axes:
    """A diagnostic of the result of `clustering.consensus` or `clustering.snf_cc`.

    `show` is "cdf" (the distribution of the pairs' consensus for each number of clusters; flat in
    the middle is good), "pac", "delta_area", or "matrix" (the consensus of the chosen number).
    """
    chosen = result.labels.nunique()
    if one_of("show", show, ("cdf", "pac", "delta_area", "matrix")) == "matrix":
        return heatmap(result.matrix(), result.labels, ax=ax)
    if show != "cdf":
        name = "Ambiguous pairs (PAC)" if show == "pac" else "Gain in area"
        return cluster_counts(result.table[show].rename(name), chosen=chosen, ax=ax)
    ax, entries = style.axes(ax), []
    for position, (k, shares) in enumerate(result.cdf.items()):
        color, _, dashes = style.look(position)
        width = 2.5 if k == chosen else 1.2
        (line,) = ax.step(shares.index, shares, where="post", c=color, ls=dashes, lw=width)
        entries.append((line, f"k = {k}"))
    ax.set(xlabel="Consensus", ylabel="Share of the pairs", xlim=(0, 1), ylim=(0, 1.02))
    style.legend(ax, entries, loc="lower right", ncols=3, columnspacing=1)
    return ax
