"""Edges: filtration curves, a volcano plot of their tests, a drawing of a few, and one by group."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from isn_dask.analysis.filtration import GROUP, THRESHOLD
from isn_dask.errors import InputError
from isn_dask.notes import counted, some
from isn_dask.options import fraction, whole_number
from isn_dask.patients.joining import by_sample
from isn_dask.plot import style
from isn_dask.schema import FEATURE, SAMPLE, SOURCE, TARGET, WEIGHT

_EFFECTS = {
    "difference": "Difference between the groups",
    "slope": "Slope on the trait",
    "log_hazard": "Log hazard ratio",
}
_VALUES = ("score", WEIGHT, *_EFFECTS, "effect")
_FEW_NODES = 30  # of which every one is named


def filtration(curves: xr.Dataset, *, patients: bool | None = None, ax: Axes | None = None) -> Axes:
    """The result of `filtration_curves`: each group's mean, with a band of one standard deviation.

    A bar along the top marks the thresholds at which bands overlap. `patients` draws every
    patient's own curve, which is the default where there are no groups.
    """
    if not isinstance(curves, xr.Dataset) or THRESHOLD not in curves.coords:
        raise InputError("Expected the Dataset that `filtration_curves` returns.")
    ax, levels, grouped = style.axes(ax), curves[THRESHOLD].values, GROUP in curves.coords
    ids = curves.get_index(SAMPLE)
    labels = pd.Series(curves["label"].values if grouped else 0, ids)
    entries: list[tuple[Any, str]] = []
    for group in style.groups(labels, ids):
        if not grouped if patients is None else patients:
            counts = curves["edges"].values[group.members]
            lines = np.stack(np.broadcast_arrays(levels, counts), axis=-1)
            faint = {"alpha": max(0.05, min(0.8, 3 / np.sqrt(len(ids)))), "linewidths": 0.6}
            crowded = len(ids) > style.MANY_POINTS
            ax.add_collection(
                LineCollection(list(lines), colors=group.color, rasterized=crowded, **faint)
            )
            ax.autoscale_view()
        if grouped and group.label is not None:
            own = curves.sel({GROUP: group.label})
            (line,) = ax.plot(levels, own["group_mean"], color=group.color, linestyle=group.line)
            ax.fill_between(levels, own["lower"], own["upper"], color=group.color, alpha=0.2, lw=0)
            entries.append((line, group.caption))
    if grouped:
        where, along_top = curves["overlap"].values, ax.get_xaxis_transform()
        bar = ax.fill_between(
            levels, 0.98, 1, where=where, color=style.GREY, lw=0, transform=along_top
        )
        style.legend(ax, [*entries, (bar, "bands overlap")], loc="upper right", borderaxespad=1.2)
    weight = "absolute weight" if curves.attrs.get("absolute") else "weight"
    ax.set(xlabel=f"Threshold on the {weight}", ylabel="Edges above the threshold")
    ax.set_ylim(0, ax.get_ylim()[1] * 1.02)
    return ax


def volcano(
    tests: pd.DataFrame, *, alpha: float = 0.05, names: int = 5, ax: Axes | None = None
) -> Axes:
    """The result of `differential_edges` or `differential_nodes`: the statistic against the effect.

    The height is |t|, |z| or F, since permutations give all strong findings the same p-value. Those
    with an adjusted p-value of at most `alpha` are coloured, and the top `names` are named. Pale
    points are a thin sample of the tests that the table leaves out.
    """
    effect, statistic = _first_of(tests, list(_EFFECTS)), _first_of(tests, ["t", "F", "z"])
    _require_columns(tests, [effect, statistic, "adjusted"])
    ax, entries = style.axes(ax), []
    found = (tests["adjusted"] <= fraction("alpha", alpha)).to_numpy()
    change, height = tests[effect].to_numpy(), tests[statistic].abs().to_numpy()
    look: Any = {"ms": 4, "mew": 0, "rasterized": len(tests) > style.MANY_POINTS}
    for chosen, color, marker, caption in (
        (~found, style.GREY, ".", f"adjusted p > {alpha:g}"),
        (found & (change < 0), style.NEGATIVE, "v", "lower"),
        (found & (change >= 0), style.POSITIVE, "^", "differs" if statistic == "F" else "higher"),
    ):
        if chosen.any():
            (dots,) = ax.plot(change[chosen], height[chosen], marker, c=color, **look)
            entries.append((dots, f"{caption} ({chosen.sum():,})"))
    others, heights = tests.attrs.get("base", ((), ()))
    if others:
        (dots,) = ax.plot(others, np.abs(heights), ".", c="#CFCFCF", ms=4, mew=0, zorder=1)
        entries.append((dots, f"some of the other {tests.attrs['n_tested'] - len(tests):,}"))
    reach = 1.08 * np.nanmax(np.abs([*change, *others]), initial=0) or 1
    ax.set(xlim=(0 if statistic == "F" else -reach, reach), xlabel=_EFFECTS[effect])
    ax.set_ylim(0, 1.1 * np.nanmax(height, initial=1))
    ax.set_ylabel("F" if statistic == "F" else f"|{statistic}|")
    best = np.argsort(-height[found], kind="stable")[: whole_number("names", names, least=0)]
    for line, row in enumerate(np.flatnonzero(found)[best]):  # in the plot's empty part
        ax.annotate(
            _edge_name(tests.iloc[row]),
            (change[row], height[row]),
            (0.2 if statistic == "F" else 0.5, 0.97 - 0.06 * line),
            textcoords="axes fraction",
            ha="center",
            va="center",
            fontsize="small",
            parse_math=False,
            arrowprops={"arrowstyle": "-", "color": style.GREY, "linewidth": 0.5},
        )
    style.legend(ax, entries, loc="lower right", markerscale=1.5, handletextpad=0.1)
    return ax


def subnetwork(
    edges: pd.DataFrame,
    *,
    value: str | None = None,
    top: int | None = None,
    alpha: float = 0.05,
    ax: Axes | None = None,
) -> Axes:
    """A test's significant edges, or else the edges of largest |value|, with hubs in the middle.

    Width shows an edge's size, and negative edges are dashed. A node grows with its edges.

    Args:
        edges: `source`, `target` and `value`, as from `differential_edges`, `unusual_edges`,
            `top_edges` or `marker_edges`; or an `adjacency` matrix.
        value: By default `score`, `weight`, or the test's effect.
        top: The most edges to draw: by default the first 300 of a test, or the largest 50.
        alpha: The largest `adjusted` that is drawn.
    """
    if isinstance(edges, pd.DataFrame) and edges.index.equals(edges.columns):
        edges = _listed(edges)
    value = value or _first_of(edges, _VALUES)
    _require_columns(edges, [SOURCE, TARGET, value])
    if (twice := edges.duplicated([SOURCE, TARGET])).any():
        raise InputError(
            f"The table has {_edge_name(edges[twice].iloc[0])!r} more than once. Choose the rows "
            "of one sample or one subtype."
        )
    edges, is_test = edges[edges[value].abs() > 0], "adjusted" in edges
    if edges.empty:
        raise InputError(f"There is no edge to draw: every {value} is 0 or missing.")
    if is_test:
        edges = edges[edges["adjusted"] <= fraction("alpha", alpha)]
    ranks = edges["adjusted"] if is_test else -edges[value].abs()
    top = whole_number("top", (300 if is_test else 50) if top is None else top, least=1)
    ax, drawn = style.axes(ax), edges.iloc[np.argsort(ranks.to_numpy(), kind="stable")[:top]]
    ax.set_axis_off()
    if is_test:
        part = f"The first {top:,} of " if len(edges) > top else ""
        ax.set_title(
            f"{part}{counted(len(edges), 'edge')} with adjusted p ≤ {alpha:g}", size="medium"
        )
    if drawn.empty:
        return ax
    codes, nodes = pd.factorize(np.r_[drawn[SOURCE].astype(str), drawn[TARGET].astype(str)])
    ends, values = codes.reshape(2, -1).T, drawn[value].to_numpy()
    places, entries = _places(ends, len(nodes)), []
    for chosen, color, line, sign in (
        (values > 0, style.POSITIVE, "-", "positive"),
        (values < 0, style.NEGATIVE, (0, (3, 1)), "negative"),
    ):
        if chosen.any():
            widths = (0.4 + 2.6 * abs(values[chosen]) / abs(values).max()) / (1 + len(drawn) / 100)
            look = {"colors": color, "linewidths": widths, "linestyles": [line], "alpha": 0.7}
            ax.add_collection(LineCollection(list(places[ends[chosen]]), **look))
            strongest = max(values[chosen], key=abs)
            entries.append((Line2D([], [], c=color, ls=line), f"{sign}, to {strongest:.3g}"))
    _draw_nodes(ax, places, nodes, np.bincount(codes))
    style.legend(ax, entries, loc="upper center", bbox_to_anchor=(0.5, 0.02), ncols=2)
    return ax


def by_group(values: Any, labels: Any, *, ax: Axes | None = None) -> Axes:
    """One edge or gene in each group.

    A Series by sample, such as `edge_weights` or one gene's values, gives each group's points and
    mean. A table of two genes gives one against the other, with each group's line and correlation:
    that shows whether level or wiring differs.
    """
    is_pair = isinstance(values, pd.DataFrame) and values.shape[1] == 2
    columns = [own for _, own in values.items()] if is_pair else [values]
    table = pd.concat([by_sample(own, "values") for own in columns], axis=1).dropna()
    ax, entries, groups = style.axes(ax), [], style.groups(labels, table.index)
    for place, group in enumerate(groups):
        own = table[group.members].astype(float)
        y = own.iloc[:, -1]
        x: Any = own.iloc[:, 0] if is_pair else place + 0.5 * (np.arange(len(y)) * 0.618 % 1 - 0.5)
        (dots,) = ax.plot(x, y, group.marker, c=group.color, ms=3.5, mew=0, alpha=0.6)
        caption = group.caption
        if not is_pair:
            ax.hlines(y.mean(), place - 0.35, place + 0.35, "#333333")
        elif (own.nunique() > 1).all():
            ends = np.array([x.min(), x.max()])
            line = y.mean() + x.cov(y) / x.var() * (ends - x.mean())
            ax.plot(ends, line, c=group.color, ls=group.line)
            caption += f", r = {x.corr(y):.2f}"
        entries.append((dots, caption))
    ax.set_ylabel(style.display_name(columns[-1].name or ""), parse_math=False)
    if is_pair:
        ax.set_xlabel(style.display_name(columns[0].name), parse_math=False)
        style.legend(ax, entries, markerscale=1.5)
    else:
        captions = [caption.replace(" (n", "\n(n") for _, caption in entries]
        ax.set_xticks(range(len(groups)), captions, parse_math=False)
    return ax


def _first_of(table: Any, names: Any) -> str:
    return next((name for name in names if name in getattr(table, "columns", ())), names[0])


def _require_columns(table: Any, names: list[str]) -> None:
    columns = table.columns if isinstance(table, pd.DataFrame) else []
    if not set(names) <= set(columns):
        raise InputError(
            f"Expected a table with the columns {some(names)}, but got {some(columns) or 'none'}."
        )


def _edge_name(row: pd.Series) -> str:
    parts = (row[name] for name in (SOURCE, TARGET, FEATURE) if name in row)
    return "–".join(map(style.display_name, parts))


def _listed(matrix: pd.DataFrame) -> pd.DataFrame:
    rows, columns = np.nonzero(np.triu(matrix.to_numpy(), 1))
    names, weights = matrix.index, matrix.to_numpy()[rows, columns]
    return pd.DataFrame({SOURCE: names[rows], TARGET: names[columns], WEIGHT: weights})


def _places(ends: np.ndarray, n_nodes: int) -> np.ndarray:
    """Points whose distances follow the paths between the nodes, by stress majorisation."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import shortest_path

    graph = csr_array((np.ones(len(ends)), tuple(ends.T.astype(np.int32))), shape=(n_nodes,) * 2)
    wanted = shortest_path(graph, directed=False)
    wanted[np.isinf(wanted)] = 1 + max(wanted[wanted < np.inf].max() / 2, n_nodes**0.5 / 3)
    pull = np.divide(1, wanted**2, where=wanted > 0, out=np.zeros(wanted.shape))
    inverse = np.linalg.pinv(np.diag(pull.sum(axis=1)) - pull, hermitian=True)
    places = np.exp(2j * np.pi * wanted[0].argsort(kind="stable").argsort() * 0.618)
    for _ in range(200):
        apart = places[:, None] - places
        places = inverse @ (pull * wanted * apart / np.maximum(abs(apart), 1e-9)).sum(axis=1)
    return np.column_stack([places.real, places.imag])


def _draw_nodes(ax: Axes, places: np.ndarray, nodes: Any, degrees: np.ndarray) -> None:
    areas = 10 + 150 * (degrees - 1) / max(degrees.max(), 10)
    x, y = places.T
    ax.scatter(x, y, areas, "#333333", edgecolors="white", linewidths=0.5, zorder=3)
    ax.margins(0.08)
    named: list[int] = []
    room = np.ptp(places, axis=0) * (0.085, 0.035)  # that a name takes; hubs get theirs first
    for node in np.argsort(-degrees, kind="stable"):
        crowded = (abs(places[named] - places[node]) < room).all(axis=1).any()
        if len(nodes) <= _FEW_NODES or not crowded:
            named.append(node)
            ax.annotate(
                style.display_name(nodes[node]),
                places[node],
                (0, 1.5 + areas[node] ** 0.5 / 2),
                textcoords="offset points",
                ha="center",
                fontsize=7 if len(nodes) > _FEW_NODES else 8,
                fontweight="bold" if degrees[node] >= max(3, degrees.max() / 2) else "normal",
                parse_math=False,
                path_effects=[withStroke(linewidth=2, foreground="white")],
            )
