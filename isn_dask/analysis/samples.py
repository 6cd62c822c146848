"""How the samples lie relative to each other: principal components, and those far from the rest."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from isn_dask.analysis.inputs import table_of
from isn_dask.blocks.eigen import leading_eigenpairs, times
from isn_dask.comparison.products import centred_gram, sample_sums, spread_of
from isn_dask.errors import InputError
from isn_dask.notes import counted, note, recording, some
from isn_dask.options import positive, whole_number
from isn_dask.schema import NOTES, SAMPLE

_MAD_TO_SD = 1.4826  # for normal data
_LEAST_RATIO = 1.25  # in a very even cohort, a high score can be a trifling distance


@dataclass(frozen=True)
class PCA:
    """The result of `pca`.

    Attributes:
        scores: samples × `PC1`, `PC2`, ...
        variance: that of each component's scores.
        explained: each component's share of the total variance.
    """

    scores: pd.DataFrame = field(repr=False)
    variance: pd.Series = field(repr=False)
    explained: pd.Series


def pca(view: Any, *, n_components: int = 10, standardize: bool = True) -> PCA:
    """Principal components of the samples, from their networks or from a table of values.

    One pass sums the samples × samples Gram matrix, whose eigenvectors give the scores. A missing
    weight counts as its edge's mean. Each component's largest score is positive. There are at most
    as many components as edges, and one fewer than samples.

    With `standardize`, every edge has standard deviation 1 first.

    >>> import isn_dask as isn
    >>> nets = isn.networks(isn.simulate.cohort(30, 10).tables["rna"])
    >>> isn.pca(nets, n_components=2).scores.shape
    (30, 2)
    """
    table = table_of(view)
    n, samples = len(table), table.get_index(SAMPLE)
    count = min(whole_number("n_components", n_components, least=1), n - 1, table.shape[1])
    gram = centred_gram(table, standardize=standardize)
    products, gappy = gram.products, gram.gappy
    if not products.trace() > 0:
        raise InputError(f"No component can be found: the {counted(n, SAMPLE)} do not differ.")
    with recording() as notes:
        if len(gappy):
            note(
                f"Missing values of {counted(len(gappy), SAMPLE)} ({some(gappy, 3)}) count as "
                f"their {table.dims[1]}'s mean in the principal components."
            )
    values, vectors = leading_eigenpairs(lambda rows: times(rows, products), n, count)
    values = np.maximum(values, 0)
    signs = np.sign(vectors[abs(vectors).argmax(axis=0), np.arange(count)])
    names = pd.Index([f"PC{i + 1}" for i in range(count)], name="component")
    scores = pd.DataFrame(vectors * signs * np.sqrt(values), samples, names)
    scores.attrs[NOTES] = notes
    return PCA(
        scores,
        pd.Series(values / (n - 1), names, name="variance"),
        pd.Series(values / products.trace(), names, name="explained"),
    )


def extreme_samples(view: Any, *, cutoff: float = 3.5) -> pd.DataFrame:
    """How far each sample's network lies from the mean network, and which are extreme.

    A sample with extreme measurements has large weights on most edges. It can become a subtype of
    its own, or carry a group's mean, without being wired differently.

    Returns:
        For every sample, farthest first:

        - `distance`, the root mean square of its weights less the edges' means;
        - `ratio`, that over the median distance;
        - `score`, the distance less the median, over 1.4826 median absolute deviations;
        - `extreme`, whether the score exceeds `cutoff` and the ratio 1.25.
    """
    table, cutoff = table_of(view), positive("cutoff", cutoff)
    return extremes(spread_of(table, sample_sums(table, "spread").total), cutoff)


def extremes(distance: pd.Series, cutoff: float = 3.5) -> pd.DataFrame:
    """The table of `extreme_samples`, from the `spread` of a Gram matrix that is at hand."""
    middle = distance.median()
    ratio = distance / middle
    score = (distance - middle) / (_MAD_TO_SD * (distance - middle).abs().median())
    extreme = (score > cutoff) & (ratio > _LEAST_RATIO)
    found = pd.DataFrame({"distance": distance, "ratio": ratio, "score": score, "extreme": extreme})
    return found.sort_values("distance", ascending=False, kind="stable")
