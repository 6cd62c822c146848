"""How well subtypes hold when other patients are drawn."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from isn_dask.clustering.labels import SUBTYPE, indicators
from isn_dask.clustering.quality import contingency, table_ari
from isn_dask.neighborhoods.graphs import MOST_CLUSTERS
from isn_dask.neighborhoods.search import Part, cut, spectrum_of

_RESAMPLES = 20
_SHARE, _MOST = 0.8, 2_000  # of the patients, in one resample


@dataclass(frozen=True, repr=False, eq=False)
class Resampling:
    """Subtypes found again in random parts of the cohort, from the same coordinates.

    Attributes:
        table: For each resample, the `ari` with the subtypes, and the `eigengap_clusters` that it
            would choose itself.
        subtypes: Each subtype's mean Jaccard index with its best match. Below 0.6 it dissolves.
        patients: The share of the resamples that put a patient with their own subtype. One who
            was not drawn goes with their neighbours.
    """

    table: pd.DataFrame
    subtypes: pd.Series
    patients: pd.Series


def resample(
    parts: list[Part],
    graph: csr_array,
    labels: pd.Series,
    rng: np.random.Generator,
) -> Resampling:
    """Link, fuse and cut resamples of the cohort, whose own `graph` gave `labels`."""
    codes, n, k = labels.to_numpy() - 1, len(labels), labels.nunique()
    rows, overlaps, kept, judged = [], [], np.zeros(n), np.zeros(n)
    for _ in range(_RESAMPLES):
        drawn = np.sort(rng.permutation(n)[: max(min(round(_SHARE * n), _MOST), 3, k)])
        own = [part.take(drawn) for part in parts]
        spectrum = spectrum_of(own, max(k, MOST_CLUSTERS))
        found = cut(own, spectrum, k)
        table = np.zeros((k, found.max() + 1), int)
        table[: codes[drawn].max() + 1] = contingency(codes[drawn], found)
        sizes = table.sum(axis=1, keepdims=True)
        jaccard = table / (sizes + table.sum(axis=0) - table).clip(1)
        rows.append((table_ari(table), spectrum.best_count))
        overlaps.append(np.where(sizes[:, 0], jaccard.max(axis=1), np.nan))
        votes = graph[:, drawn] @ indicators(found)
        votes[drawn] = indicators(found)
        judged += votes.any(axis=1)
        kept += votes.any(axis=1) & (jaccard.argmax(axis=0)[votes.argmax(axis=1)] == codes)
    return Resampling(
        pd.DataFrame(rows, columns=["ari", "eigengap_clusters"]),
        pd.DataFrame(overlaps, columns=pd.RangeIndex(1, k + 1, name=SUBTYPE)).mean(),
        pd.Series(kept / np.where(judged, judged, np.nan), labels.index, name="stability"),
    )
