"""From the options of `networks` to the `Metric` that computes them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any

from isn_dask.errors import InputError
from isn_dask.estimation.metrics import functions
from isn_dask.estimation.metrics.custom import Custom, Function
from isn_dask.estimation.metrics.leave_one_out import leave_one_out, partly_direct
from isn_dask.estimation.metrics.measures import MEASURES
from isn_dask.estimation.metrics.nodes import Estimator
from isn_dask.estimation.metrics.pooling import POOLS, Pool, Pooled
from isn_dask.estimation.metrics.record import Measure, Metric
from isn_dask.estimation.metrics.reference import Reference
from isn_dask.options import one_of

CALL_SECONDS = 3e-5  # a guess at one call of a user's function
REDO_COST = 8  # of making scores again for each pair, against using each feature's own


@dataclass(frozen=True)
class Choice:
    """What is to be computed, whatever the data."""

    method: str
    metric: str | Function
    pool: Pool | None  # None for single features
    score: str
    delta: float | None = None

    def __post_init__(self) -> None:
        for option, value, known in (("metric", self.metric, MEASURES), ("pool", self.pool, POOLS)):
            if not (callable(value) or (option == "pool" and value is None)):
                one_of(option, value, known)
        if self.score == "ssn" and (self.metric != "pearson" or self.pool is not None):
            raise InputError(
                "The SSN score is defined for Pearson's correlation of single features. "
                "For other metrics and for sets, use the score 'delta' or 'lioness'."
            )

    @classmethod
    def of(cls, attributes: Mapping[Any, Any]) -> "Choice":
        """From its `attributes`. Functions are refused."""
        known = {"method": "lioness", **attributes}
        known["pool"] = None if known["pool"] == "none" else known["pool"]
        return cls(**{f.name: known[f.name] for f in fields(cls) if f.name in known})

    @property
    def measure(self) -> Measure | None:
        """The built-in measure, if it is one."""
        return MEASURES[self.metric] if isinstance(self.metric, str) else None

    @property
    def functions(self) -> dict[str, Any]:
        """The options that are the user's own functions."""
        return {k: v for k, v in (("metric", self.metric), ("pool", self.pool)) if callable(v)}

    def frozen(self) -> "Choice":
        """With those functions as they are now."""
        copies: dict[str, Any] = {k: functions.frozen(f) for k, f in self.functions.items()}
        return replace(self, **copies)

    @cached_property
    def attributes(self) -> dict[str, Any]:
        """JSON values that are equal for choices that give equal weights."""
        found: dict[str, Any] = {f.name: getattr(self, f.name) for f in fields(self)}
        found |= {"pool": "none" if self.pool is None else self.pool}
        for name, function in self.functions.items():
            found[name] = functions.name_of(function)
            found[f"{name}_fingerprint"] = functions.fingerprint(function)
        # LIONESS goes unnamed, as in format 1, so that its stores keep their fingerprints.
        return {k: v for k, v in found.items() if v is not None and (k, v) != ("method", "lioness")}

    @property
    def name(self) -> str:
        """Those in a few words."""
        return ", ".join(str(v) for v in self.attributes.values() if v not in ("none", "lioness"))

    def lioness(self, n: int, *, gaps: bool, set_size: float, reference_size: int) -> Metric:
        """The quickest way for n samples with or without gaps, and sets of this mean size."""
        measure, single = self.measure, self.pool is None
        name = self.name + ", with gaps" * gaps
        if single and not reference_size and measure and measure.direct:
            return partly_direct(name, measure, measure.direct(n)) if gaps else measure.direct(n)
        estimator, size, cost = self._estimator(gaps, set_size)
        if not reference_size:
            return leave_one_out(name, estimator, size, cost)
        reference = Reference(reference_size, self.score, estimator, measure if single else None)
        return reference.metric(f"{name}, against {reference_size}", size, cost)

    def _estimator(self, gaps: bool, set_size: float) -> tuple[Estimator, float, float]:
        """With its bytes for each measurement and its seconds for each weight."""
        if callable(self.metric):
            return partial(Custom, self.metric, self.pool), 10, CALL_SECONDS
        measure = MEASURES[self.metric]
        size, cost = measure.statistics_bytes + 8, measure.cost
        cost *= REDO_COST if gaps and not measure.direct else 1
        if self.pool is None:
            return partial(measure.pairs, measure), size, cost
        by_pair = gaps or callable(self.pool)
        cost *= set_size**2 / (1 if by_pair else 8)
        cost += CALL_SECONDS if callable(self.pool) else 0
        size = measure.pooled_bytes + size * by_pair
        return partial(Pooled, measure, self.pool), size, cost
