"""One pass over a table that finds what `networks` must refuse, drop or report."""

from typing import NamedTuple

import numpy as np

from isn_dask.kernels.jit import kernel


class Summary(NamedTuple):
    """Of each feature, over its observed values."""

    low: np.ndarray
    high: np.ndarray
    observed: np.ndarray
    lone: np.ndarray  # the sample without which the feature is constant, or -1


def summarise(values: np.ndarray) -> Summary:
    """Summarise the rows of `values`, (features, samples) float64."""
    m = len(values)
    summary = Summary(np.empty(m), np.empty(m), np.empty(m, np.int64), np.empty(m, np.int64))
    _summarise(values, values.view(np.int64), summary)
    return summary


@kernel
def _summarise(values: np.ndarray, bits: np.ndarray, summary: Summary) -> None:
    low, high, observed, lone = summary
    top = np.iinfo(np.int64).max
    ends = np.empty(2, np.int64)
    as_floats = ends.view(np.float64)
    for j in range(len(values)):
        x, raw = values[j], bits[j]
        # Integer minima vectorise and float ones do not, so order the values by their bits.
        least, most, count = top, -top, 0
        for i in range(len(x)):
            key, seen = raw[i] ^ ((raw[i] >> 63) & top), x[i] == x[i]
            least, most = min(least, key if seen else top), max(most, key if seen else -top)
            count += seen
        ends[0], ends[1] = least ^ ((least >> 63) & top), most ^ ((most >> 63) & top)
        a, b = as_floats[0], as_floats[1]
        at_low, at_high = 0, 0
        for i in range(len(x)):
            at_low += x[i] == a
            at_high += x[i] == b
        low[j], high[j], observed[j], lone[j] = a, b, count, -1
        if a != b and max(at_low, at_high) == count - 1:
            odd = b if at_low == count - 1 else a
            for i in range(len(x)):
                if x[i] == odd:
                    lone[j] = i
