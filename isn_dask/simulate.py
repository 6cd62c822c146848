"""A simulated cohort, for the demo, examples and tests. Nothing in it is real."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from isn_dask.errors import InputError
from isn_dask.schema import FEATURE, SAMPLE, SOURCE, TARGET

_MODULE_SIZE = 5
_FOLLOW_UP_DAYS = (500, 3000)
_MEAN_SURVIVAL_DAYS = (3000, 400)  # of the first subtype and of the last


@dataclass(frozen=True, repr=False)
class Cohort:
    """Simulated patients.

    Attributes:
        tables: the `rna` and `protein` measurements, each patients × genes.
        scaffold: `source` and `target` of the gene pairs that are wired in some subtype, mixed
            with as many pairs drawn at random.
        survival: `time` in days and `event` (1 = died), by patient.
        subtypes: the planted subtype of each patient, from 1.
    """

    tables: dict[str, pd.DataFrame]
    scaffold: pd.DataFrame
    survival: pd.DataFrame
    subtypes: pd.Series

    def __repr__(self) -> str:
        samples, features = self.tables["rna"].shape
        return (
            f"<Simulated cohort: {samples:,} patients in {self.subtypes.nunique()} subtypes, "
            f"{features:,} genes in {' and '.join(self.tables)}, {len(self.scaffold):,} edges>"
        )


def cohort(
    n_samples: int = 150,
    n_features: int = 400,
    *,
    n_clusters: int = 3,
    correlation: float = 0.5,
    seed: int = 0,
) -> Cohort:
    """A two-omics cohort whose subtypes differ in wiring and in survival, but not in mean level.

    Each subtype deals the genes into its own modules of five. A gene's standard score in a patient
    is √ρ·f + √(1−ρ)·ε, where ρ is `correlation`, f is that patient's activity of the gene's module
    and ε is noise, both standard normal. So every gene has the same distribution in all subtypes,
    and only its partners change. The two omics share the modules, not the activities. Survival is
    exponential, with a mean that falls from subtype to subtype, and is censored at random.
    """
    if not 1 <= n_clusters <= n_samples or n_features < _MODULE_SIZE or not 0 <= correlation <= 1:
        raise InputError(
            f"A cohort needs 1 to n_samples subtypes, at least {_MODULE_SIZE} features and a "
            f"correlation from 0 to 1, but got {n_clusters} subtypes, {n_samples} samples, "
            f"{n_features} features and a correlation of {correlation}."
        )
    rng = np.random.default_rng(seed)
    samples, genes = _ids("P", n_samples, SAMPLE), _ids("G", n_features, FEATURE)
    subtype = rng.permutation(n_samples) % n_clusters
    modules = np.stack([rng.permutation(n_features) // _MODULE_SIZE for _ in range(n_clusters)])
    tables = {
        name: pd.DataFrame(_measurements(modules[subtype], correlation, rng), samples, genes)
        for name in ("rna", "protein")
    }
    pairs = _pairs(modules, rng)
    return Cohort(
        tables=tables,
        scaffold=pd.DataFrame({SOURCE: genes[pairs[:, 0]], TARGET: genes[pairs[:, 1]]}),
        survival=pd.DataFrame(_survival(subtype, n_clusters, rng), index=samples),
        subtypes=pd.Series(subtype + 1, index=samples, name="subtype"),
    )


def _ids(prefix: str, count: int, kind: str) -> pd.Index:
    width = len(str(count))
    return pd.Index([f"{prefix}{i + 1:0{width}}" for i in range(count)], dtype=object, name=kind)


def _measurements(module: np.ndarray, correlation: float, rng: np.random.Generator) -> np.ndarray:
    n_samples, n_features = module.shape
    activity = np.take_along_axis(rng.standard_normal((n_samples, module.max() + 1)), module, 1)
    noise = rng.standard_normal(module.shape)
    scores = np.sqrt(correlation) * activity + np.sqrt(1 - correlation) * noise
    return rng.uniform(6, 12, n_features) + rng.uniform(0.5, 1.5, n_features) * scores


def _pairs(modules: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    n_features = modules.shape[1]
    whole = n_features - n_features % _MODULE_SIZE
    members = np.argsort(modules, axis=1, kind="stable")[:, :whole].reshape(-1, _MODULE_SIZE)
    wired = members[:, np.column_stack(np.triu_indices(_MODULE_SIZE, 1))].reshape(-1, 2)
    pairs = np.sort(np.vstack([wired, rng.integers(n_features, size=wired.shape)]), axis=1)
    return np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0)


def _survival(
    subtype: np.ndarray, n_clusters: int, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    death = rng.exponential(np.geomspace(*_MEAN_SURVIVAL_DAYS, n_clusters)[subtype])
    last_visit = rng.uniform(*_FOLLOW_UP_DAYS, len(subtype))
    return {
        "time": np.ceil(np.minimum(death, last_visit)),
        "event": (death <= last_visit).astype(np.int64),
    }
