"""Edges: filtration curves, a volcano plot of their tests, and a drawing of a few."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from isn_dask.analysis.filtration import GROUP, THRESHOLD
from isn_dask.errors import InputError
from isn_dask.notes import some
from isn_dask.options import fraction, whole_number
from isn_dask.plot import style
from isn_dask.schema import FEATURE, SAMPLE, SOURCE, TARGET, WEIGHT

_VALUES = (WEIGHT, "difference", "effect")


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
    """The result of `differential_edges` or `differential_nodes`: |t| against the difference.

    The height is |t|, and not a p-value, since permutations give all strong findings the same one.
    Those with an adjusted p-value of at most `alpha` are coloured, and the top `names` are named.
    """
    _require_columns(tests, ["difference", "t", "adjusted"])
    ax, entries = style.axes(ax), []
    found = (tests["adjusted"] <= fraction("alpha", alpha)).to_numpy()
    change, height = tests["difference"].to_numpy(), tests["t"].abs().to_numpy()
    for chosen, color, marker, caption in (
        (~found, style.GREY, ".", f"adjusted p > {alpha:g}"),
        (found & (change < 0), style.NEGATIVE, "v", "lower"),
        (found & (change >= 0), style.POSITIVE, "^", "higher"),
    ):
        crowded = len(tests) > style.MANY_POINTS
        (dots,) = ax.plot(
            change[chosen], height[chosen], marker, c=color, ms=4, mew=0, rasterized=crowded
        )
        entries.append((dots, f"{caption} ({chosen.sum():,})"))
    reach = 1.08 * np.nanmax(np.abs(change), initial=0) or 1
    ax.set(xlim=(-reach, reach), ylim=(0, 1.1 * np.nanmax(height, initial=1)), ylabel="|t|")
    tested = tests.attrs.get("n_tested", 0)
    part = f", for the top {len(tests):,} of {tested:,}" if tested > len(tests) else ""
    ax.set_xlabel(f"Difference between the groups{part}")
    _name_points(ax, tests[found], whole_number("names", names, least=0))
    style.legend(ax, entries, loc="lower right", markerscale=1.5, handletextpad=0.1)
    return ax


def subnetwork(
    edges: pd.DataFrame, *, value: str | None = None, top: int = 50, ax: Axes | None = None
) -> Axes:
    """The `top` edges of largest |value|, between features on a circle.

    `edges` has `source`, `target` and the column `value` (by default `weight`, else `difference`),
    as from `top_edges`, `differential_edges` or `marker_edges`; or it is an `adjacency` matrix.
    Width shows size, and negative edges are dashed. Connected features sit next to each other.
    """
    if isinstance(edges, pd.DataFrame) and edges.index.equals(edges.columns):
        edges = _listed(edges)
    value = value or next(
        (name for name in _VALUES if name in getattr(edges, "columns", ())), WEIGHT
    )
    _require_columns(edges, [SOURCE, TARGET, value])
    if (twice := edges.duplicated([SOURCE, TARGET])).any():
        raise InputError(
            f"The table has {_edge_name(edges[twice].iloc[0])!r} more than once. Choose the rows "
            "of one sample or one subtype."
        )
    sizes = edges[value].abs().reset_index(drop=True)
    edges = edges.iloc[sizes[sizes > 0].nlargest(whole_number("top", top, least=1)).index[::-1]]
    if edges.empty:
        raise InputError(f"There is no edge to draw: every {value} is 0 or missing.")
    codes, nodes = pd.factorize(np.r_[edges[SOURCE].astype(str), edges[TARGET].astype(str)])
    ends, values = codes.reshape(2, -1), edges[value].to_numpy()
    places = np.exp(2j * np.pi * (0.25 - _places(ends, len(nodes)) / len(nodes)))
    ax, largest = style.axes(ax), np.abs(values).max()
    entries = []
    for chosen, color, line, sign in (
        (values > 0, style.POSITIVE, "-", "positive"),
        (values < 0, style.NEGATIVE, (0, (3, 1)), "negative"),
    ):
        if chosen.any():
            widths = 0.4 + 2.6 * np.abs(values[chosen]) / largest
            chords = _chords(*places[ends[:, chosen]])
            ax.add_collection(
                LineCollection(chords, colors=color, linewidths=widths, linestyles=[line])
            )
            strongest = values[chosen][-1]
            entries.append((Line2D([], [], c=color, ls=line), f"{sign}, to {strongest:.3g}"))
    _draw_nodes(ax, places, nodes)
    style.legend(ax, entries, loc="upper center", bbox_to_anchor=(0.5, 0.02), ncols=2)
    return ax


def _require_columns(table: Any, names: list[str]) -> None:
    columns = table.columns if isinstance(table, pd.DataFrame) else []
    if not set(names) <= set(columns):
        raise InputError(
            f"Expected a table with the columns {some(names)}, but got {some(columns) or 'none'}."
        )


def _edge_name(row: pd.Series) -> str:
    parts = (row[name] for name in (SOURCE, TARGET, FEATURE) if name in row)
    return "–".join(map(style.display_name, parts))


def _name_points(ax: Axes, found: pd.DataFrame, count: int) -> None:
    """Names in the empty middle of the plot, a line apart, each with a line to its point."""
    best = found.iloc[np.argsort(-found["t"].abs().to_numpy(), kind="stable")[:count]]
    for line, (_, row) in enumerate(best.iterrows()):
        ax.annotate(
            _edge_name(row),
            (row["difference"], abs(row["t"])),
            (0.5, 0.97 - 0.06 * line),
            textcoords="axes fraction",
            ha="center",
            va="center",
            fontsize="small",
            parse_math=False,
            arrowprops={"arrowstyle": "-", "color": style.GREY, "linewidth": 0.5},
        )


def _listed(matrix: pd.DataFrame) -> pd.DataFrame:
    rows, columns = np.nonzero(np.triu(matrix.to_numpy(), 1))
    names, weights = matrix.index, matrix.to_numpy()[rows, columns]
    return pd.DataFrame({SOURCE: names[rows], TARGET: names[columns], WEIGHT: weights})


def _places(ends: np.ndarray, n_nodes: int) -> np.ndarray:
    """Each node's place round the circle, in an order that keeps edges short."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    graph = csr_array((np.ones(ends.shape[1]), tuple(ends.astype(np.int32))), shape=(n_nodes,) * 2)
    return reverse_cuthill_mckee(graph).argsort()


def _chords(starts: np.ndarray, ends: np.ndarray) -> list[np.ndarray]:
    """Quadratic curves between points of the unit circle, bent towards its centre."""
    t = np.linspace(0, 1, 24)[:, None]
    points = (1 - t) ** 2 * starts + 2 * t * (1 - t) * (starts + ends) / 4.5 + t**2 * ends
    return list(np.stack([points.real.T, points.imag.T], axis=-1))


def _draw_nodes(ax: Axes, places: np.ndarray, nodes: Any) -> None:
    size = float(np.clip(450 / len(nodes), 4, 9))
    ax.plot(places.real, places.imag, "o", color="#333333", markersize=size / 2)
    for place, name in zip(places, map(style.display_name, nodes), strict=True):
        on_left = place.real < -1e-9
        ax.text(
            1.05 * place.real,
            1.05 * place.imag,
            name,
            rotation=np.angle(place, deg=True) + 180 * on_left,
            rotation_mode="anchor",
            ha="right" if on_left else "left",
            va="center",
            fontsize=size,
            parse_math=False,
        )
    ax.set(xlim=(-1.45, 1.45), ylim=(-1.45, 1.45), aspect="equal")
    ax.set_axis_off()
