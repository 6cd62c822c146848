"""Patients against each other: the fused network as a heat map, and coordinates by group."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from isn_dask.errors import InputError
from isn_dask.plot import style
from isn_dask.schema import FEATURE, SAMPLE, Table, as_samples, as_square

_MOST_CELLS = 300  # a side of the heat map; more patients share cells
_DARKEST = 0.98  # the quantile that gets the strongest colour


def heatmap(network: Table, labels: Any = None, *, ax: Axes | None = None) -> Axes:
    """A patient network, sorted by group and, within a group, from its core outwards.

    The diagonal is left out, and the top 2% of the similarities share the darkest colour. Past 300
    patients each cell is the mean of a block of them.
    """
    matrix = as_square(network)
    values, ids = matrix.values, matrix.indexes[SAMPLE]
    found = [] if labels is None else style.groups(labels, ids)
    order = _core_first(values, found) if found else np.arange(len(ids))
    cells = _block_means(values, order)
    ax, n = style.axes(ax, open_frame=False), len(ids)
    low, high = np.nanquantile(cells, [0, _DARKEST])
    image = ax.imshow(
        cells, "Blues", vmin=min(low, 0), vmax=high, extent=(0, n, n, 0), interpolation="none"
    )
    bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.035, 1)))
    bar.set_ticks([])
    beyond = " or more" if np.nanmax(cells) > high else ""
    bar.set_label(f"Similarity, from {min(low, 0):.2g} to {high:.2g}{beyond}")
    ax.set(xticks=[], yticks=[], xlabel=f"{n:,} patients")
    if found:
        _mark_groups(ax, found, n)
    return ax


def embedding(coordinates: Table, labels: Any = None, *, ax: Axes | None = None) -> Axes:
    """Patients on the first two axes of a table such as `mds` gives, or of `pca`'s result."""
    if hasattr(coordinates, "explained") and not isinstance(coordinates, pd.DataFrame):
        shares = coordinates.explained
        coordinates = coordinates.scores.rename(columns=lambda pc: f"{pc} ({shares[pc]:.1%})")
    table = as_samples(coordinates)
    if table.sizes[FEATURE] < 2:
        raise InputError(f"A scatter plot needs 2 coordinates, but got {table.sizes[FEATURE]}.")
    points, ids = np.asarray(table.values[:, :2]), table.indexes[SAMPLE]
    ax, entries = style.axes(ax), []
    for group in style.groups(pd.Series(0, ids) if labels is None else labels, ids):
        (dots,) = ax.plot(
            *points[group.members].T,
            linestyle="",
            marker=group.marker,
            markersize=float(np.clip(60 / np.sqrt(len(ids)), 2, 5)),
            markeredgewidth=0,
            color=group.color,
            alpha=0.85,
            rasterized=len(ids) > style.MANY_POINTS,
        )
        entries.append((dots, group.caption))
    across, up = map(style.display_name, table.indexes[FEATURE][:2])
    ax.set_xlabel(across, parse_math=False)
    ax.set_ylabel(up, parse_math=False)
    ax.locator_params(nbins=4)
    if labels is not None:
        style.legend(ax, entries, markerscale=5 / dots.get_markersize(), handletextpad=0.1)
    return ax


def _core_first(values: np.ndarray, found: list[style.Group]) -> np.ndarray:
    members = np.column_stack([group.members for group in found])
    position = members.argmax(axis=1)
    ties = (values @ members)[np.arange(len(values)), position] - values.diagonal()
    return np.lexsort((-ties, position))


def _block_means(values: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Means without the diagonal over runs of `order`; NaN where a block has nothing else."""
    blocks = np.array_split(order, min(len(order), _MOST_CELLS))
    sizes = np.array([len(block) for block in blocks])
    rows = np.stack([values[block].sum(axis=0) for block in blocks])
    starts = sizes.cumsum() - sizes
    sums = np.add.reduceat(rows[:, order], starts, axis=1)
    sums -= np.diag(np.add.reduceat(values.diagonal()[order], starts))
    counts = np.outer(sizes, sizes) - np.diag(sizes)
    return np.divide(sums, counts, out=np.full(sums.shape, np.nan), where=counts > 0)


def _mark_groups(ax: Axes, found: list[style.Group], n: int) -> None:
    from matplotlib.patches import Rectangle

    start, middles, names = 0, [], []
    for group in found:
        size = int(group.members.sum())
        ax.add_artist(Rectangle((start, start), size, size, fill=False, lw=1.5, ec=group.color))
        if size >= n / 30:  # the names of smaller groups would overlap
            middles.append(start + size / 2)
            names.append("no label" if group.label is None else style.display_name(group.label))
        start += size
    ax.set_yticks(middles, names, parse_math=False)
    ax.tick_params(length=0)
