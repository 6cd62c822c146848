import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import isn_dask as isn


def test_numbers_at_risk_are_right_and_fit_a_plain_figure():
    rng, ax = np.random.default_rng(0), Figure().gca()
    labels, time = np.array(["$\\a{$", "b"] * 20), rng.integers(0, 11, 40)
    isn.plot.kaplan_meier(labels, time, rng.random(40) < 0.6, unit="$\\a{$", ax=ax)
    expected = ["At risk"]
    for name in labels[:2]:
        expected += [name, *(str((time[labels == name] >= t).sum()) for t in ax.get_xticks())]
    assert [text.get_text() for text in ax.texts] == expected
    assert ax.get_xlabel() == "Time ($\\a{$)"
    ax.figure.draw_without_rendering()
    top = ax.xaxis.label.get_window_extent().y0
    assert all(0 < text.get_window_extent().y0 < top for text in ax.texts)


def test_time_spans_are_days_and_the_numbers_can_be_left_out():
    time = pd.Series(pd.to_timedelta([1, 2, 3], "W"))
    ax = isn.plot.kaplan_meier([1] * 3, time, [1, 0, 1], at_risk=False, ax=Figure().gca())
    assert (ax.get_xlabel(), len(ax.texts), ax.get_ylim()[0]) == ("Time (days)", 0, 0)
