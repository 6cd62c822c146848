"""The sums of the log-rank test, for many labellings of one cohort."""

import numpy as np

from isn_dask.kernels.jit import kernel


@kernel
def logrank_sums(
    labellings: np.ndarray,
    event: np.ndarray,
    deaths: np.ndarray,
    observed: np.ndarray,
    expected: np.ndarray,
    variance: np.ndarray,
) -> None:
    """Add each labelling's events, expected events and the lower triangle of their covariance.

    Samples come by falling time. `deaths[i]` is the number of events at i's time if i is the last
    sample with that time, and otherwise 0.
    """
    k = observed.shape[1]
    at_risk = np.empty(k)
    for s in range(len(labellings)):
        at_risk[:] = 0.0
        for i in range(len(event)):
            at_risk[labellings[s, i]] += 1
            observed[s, labellings[s, i]] += event[i]
            if deaths[i] > 0:
                total = i + 1.0
                hazard = deaths[i] / total
                spread = hazard * (total - deaths[i]) / (total * max(i, 1))
                for g in range(k):
                    expected[s, g] += hazard * at_risk[g]
                    weight = spread * at_risk[g]
                    variance[s, g, g] += weight * (total - at_risk[g])
                    for h in range(g):
                        variance[s, g, h] -= weight * at_risk[h]
