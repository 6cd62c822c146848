"""From the options of `networks` to the `Metric` that computes them."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from isn_dask.errors import InputError
from isn_dask.estimation.metrics import functions
from isn_dask.estimation.metrics.custom import Custom, Function
from isn_dask.estimation.metrics.leave_one_out import leave_one_out, partly_direct
from isn_dask.estimation.metrics.measures import MEASURES, Measure
from isn_dask.estimation.metrics.nodes import Estimator
from isn_dask.estimation.metrics.pairs import pairs
from isn_dask.estimation.metrics.pooling import POOLS, Pool, Pooled
from isn_dask.estimation.metrics.record import Metric
from isn_dask.estimation.metrics.reference import SCORES, Reference

CALL_SECONDS = 3e-5  # a guess at one call of a user's function
REDO_COST = 8  # of making scores again for each pair, against using each feature's own


@dataclass(frozen=True)
class Method:
    """What is to be computed, whatever the data."""

    metric: str | Function
    pool: Pool | None  # None for single features
    score: str

    def __post_init__(self) -> None:
        for option, value, known in (("metric", self.metric, MEASURES), ("pool", self.pool, POOLS)):
            unset = option == "pool" and value is None
            if not (unset or callable(value) or (isinstance(value, str) and value in known)):
                raise InputError(
                    f"Unknown {option} {value!r}. Choose from {', '.join(known)}, or give a "
                    "function (FILE.py:FUNCTION on the command line)."
                )
        if self.score not in SCORES:
            raise InputError(f"Unknown score {self.score!r}. Choose from {', '.join(SCORES)}.")
        if self.score == "ssn" and (self.metric != "pearson" or self.pool is not None):
            raise InputError(
                "The SSN z-score is defined for Pearson's correlation of single features. "
                "For other metrics and for sets, use the score 'delta' or 'lioness'."
            )

    @property
    def measure(self) -> Measure | None:
        """The built-in measure, if it is one."""
        return MEASURES[self.metric] if isinstance(self.metric, str) else None

    @property
    def functions(self) -> dict[str, Any]:
        """The options that are the user's own functions."""
        return {k: v for k, v in (("metric", self.metric), ("pool", self.pool)) if callable(v)}

    def frozen(self) -> "Method":
        """With those functions as they are now."""
        copies: dict[str, Any] = {k: functions.frozen(f) for k, f in self.functions.items()}
        return replace(self, **copies)

    @cached_property
    def attributes(self) -> dict[str, str]:
        """Text that is equal for methods that give equal weights."""
        found: dict[str, Any] = {"metric": self.metric, "pool": self.pool, "score": self.score}
        found["pool"] = "none" if self.pool is None else self.pool
        for name, function in self.functions.items():
            found[name] = functions.name_of(function)
            found[f"{name}_fingerprint"] = functions.fingerprint(function)
        return found

    def as_metric(self, *, gaps: bool, set_size: float, reference_size: int) -> Metric:
        """The quickest way for a cohort with or without gaps, and sets of this mean size."""
        measure, single = self.measure, self.pool is None
        plain = single and not reference_size
        if plain and measure and measure.direct and not gaps:
            return measure.direct
        details = [text for text in self.attributes.values() if text not in ("none", "lioness")]
        name = ", ".join(details + ["with gaps"] * gaps)
        if plain and measure and measure.direct:
            return partly_direct(name, measure, measure.direct)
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
            return partial(pairs, measure), size, cost
        by_pair = gaps or callable(self.pool)
        cost *= set_size**2 / (1 if by_pair else 8)
        cost += CALL_SECONDS if callable(self.pool) else 0
        size = measure.pooled_bytes + size * by_pair
        return partial(Pooled, measure, self.pool), size, cost
