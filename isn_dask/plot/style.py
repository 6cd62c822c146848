"""What all figures share: colours, groups, legends, and text that stays text."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from isn_dask.patients.joining import by_sample

# Okabe and Ito's palette, without the yellow that vanishes on white.
COLORS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#333333")
NEGATIVE, POSITIVE = COLORS[0], COLORS[5]
GREY = "#9A9A9A"
MANY_POINTS = 500  # more than this go into vector files as a picture, to keep those small

_MARKERS = ("o", "s", "^", "D", "v", "P")  # lengths without a common factor, so pairs repeat late
_LINES = ("-", (0, (4, 1.2)), (0, (1, 1)), (0, (5, 1.2, 1, 1.2)))
_LEGEND_ENTRIES = 10
_LONGEST_NAME = 28


class Group(NamedTuple):
    """One group's label, its look, and which samples are in it."""

    label: Any
    members: np.ndarray
    color: str
    marker: str
    line: Any

    @property
    def caption(self) -> str:
        """The legend's entry: the name and the size."""
        name = "no label" if self.label is None else display_name(self.label)
        return f"{name} (n = {self.members.sum():,})"


def color(position: int) -> str:
    """The colour of the group at `position` in sorted order."""
    return COLORS[position % len(COLORS)]


def look(position: int) -> tuple[str, str, Any]:
    """The colour, marker and line style of the group at `position` in sorted order."""
    return color(position), _MARKERS[position % len(_MARKERS)], _LINES[position % len(_LINES)]


def groups(labels: Any, ids: pd.Index) -> list[Group]:
    """The groups among `ids`, sorted, and last in grey the samples that have no label.

    A look follows from all the labels, so a group keeps it in a figure of only some samples.
    """
    known = by_sample(labels, "labels", ids).astype("category")
    codes = known.reindex(ids).cat.codes.to_numpy()
    found = [Group(label, codes == i, *look(i)) for i, label in enumerate(known.cat.categories)]
    found.append(Group(None, codes < 0, GREY, ".", "-"))
    return [group for group in found if group.members.any()]


def axes(ax: Axes | None, *, open_frame: bool = True) -> Axes:
    """`ax`, or the Axes of a new pyplot figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(not open_frame)
    return ax


def display_name(name: Any) -> str:
    """An id short enough for a figure. Draw it with `parse_math=False`, since it may hold `$`."""
    text = "".join(char if char.isprintable() else " " for char in str(name))
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…"


def legend(ax: Axes, entries: Sequence[tuple[Artist, str]], **options: Any) -> None:
    """A legend of the first few entries, whose captions are never read as formulas."""
    handles, captions = zip(*entries[:_LEGEND_ENTRIES], strict=True)
    if len(entries) > _LEGEND_ENTRIES:
        options["title"] = f"First {_LEGEND_ENTRIES} of {len(entries):,}"
    options = {"fontsize": "small", "title_fontsize": "small", "edgecolor": "none"} | options
    # Some matplotlib versions drop a caption that starts with "_", so captions are set afterwards.
    box = ax.legend(handles, ["-"] * len(handles), **options)
    for text, caption in zip(box.get_texts(), captions, strict=True):
        text.set(text=caption, parse_math=False)
