"""The ways to give each sample a network. A new one is a new record in `NETWORK_METHODS`."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from isn_dask.blocks.resources import Budget
from isn_dask.errors import InputError
from isn_dask.estimation import surveys
from isn_dask.estimation.definition import Definition, State
from isn_dask.estimation.measurements import Measurements, Values
from isn_dask.estimation.metrics.choice import Choice
from isn_dask.estimation.metrics.factored import of_formula, z_scores
from isn_dask.estimation.metrics.record import Metric
from isn_dask.estimation.metrics.reference import SCORES
from isn_dask.estimation.recipe import Recipe
from isn_dask.kernels.pearson import Formula
from isn_dask.notes import counted, some
from isn_dask.options import fraction, one_of

SWEET_BALANCE = 0.1  # the authors' K


@dataclass(frozen=True)
class NetworkMethod:
    """Graphs, stores, reductions and devices know a method only through this."""

    metric: Callable[[Definition], Metric]
    """How it fills a block."""
    scores: tuple[str, ...]
    """The first is the default."""
    survey: Callable[[Definition, Measurements, Budget], State] | None = None
    """Its pass over all features, before any edge. A compact store keeps what this returns.

    A method that has one is defined for Pearson's correlation within a complete cohort.
    """
    takes_delta: bool = False


def _lioness(d: Definition) -> Metric:
    n, sizes = d.measurements.table.shape[0], d.measurements.sizes(d.edges.used)
    return d.choice.lioness(
        n, gaps=d.gaps, set_size=sizes.mean() / n, reference_size=d.measurements.reference_size
    )


def _survey_sweet(d: Definition, everything: Measurements, limit: Budget) -> State:
    m = surveys.mean_correlations(Values(everything))
    _refuse_undefined(d, m, "a correlation with the other samples")
    state = {"w": SWEET_BALANCE * len(m) * (m - m.min() + 0.01) / (np.ptp(m) + 0.01)}
    if d.choice.score == "z":
        raw = replace(d, choice=replace(d.choice, score="weight"), dtype=m.dtype, state=state)
        state["moments"] = surveys.mean_and_spread(recipe_of(raw, "cpu", limit))
        if not state["moments"][1] > 1e-7:
            raise InputError("These SWEET weights are all equal, so they have no z-scores.")
    return state


def _sweet(d: Definition) -> Metric:
    n = len(d.samples)
    formula = Formula(np.full(n, n / (n + 1) + n / (n - 1)), d.state["w"])
    metric = of_formula(d.choice.name, formula)
    if d.choice.score != "z":
        return metric
    mean, spread = d.state["moments"]
    scored = z_scores(metric, np.tile([mean, 1 / spread, 0, 1], (n, 1)))
    return replace(scored, formula=formula, gain=1 / spread, shift=mean)


def _survey_bonobo(d: Definition, everything: Measurements, limit: Budget) -> State:
    if d.choice.delta is None:
        delta = surveys.tuned_deltas(Values(everything))
        _refuse_undefined(d, delta, "features whose variances differ, or a `delta`")
        return {"delta": delta}
    if d.choice.score == "z" and d.choice.delta >= 1 / 3:
        raise InputError(f"BONOBO's z-score needs a `delta` below 1/3, not {d.choice.delta}.")
    return {"delta": np.full(len(d.samples), d.choice.delta)}


def _bonobo(d: Definition) -> Metric:
    delta = d.state["delta"]
    formula = Formula(delta * (len(delta) - 2) / (1 - delta), np.ones(len(delta)))
    metric = of_formula(d.choice.name, formula)
    if d.choice.score != "z":
        return metric
    gain = np.sqrt(np.maximum(0, 1 / delta - 3))
    return z_scores(metric, np.stack([0 * delta, gain, 1 + delta, 1 - delta], axis=1))


def _refuse_undefined(d: Definition, found: np.ndarray, need: str) -> None:
    if len(lost := d.samples[~np.isfinite(found)]):
        raise InputError(
            f"The method {d.choice.method!r} needs {need}, and is undefined for "
            f"{counted(len(lost), 'sample')}: {some(lost)}. Look for constant, missing or "
            "extreme values."
        )


NETWORK_METHODS = {
    "lioness": NetworkMethod(_lioness, SCORES),
    "sweet": NetworkMethod(_sweet, ("weight", "z"), _survey_sweet),
    "bonobo": NetworkMethod(_bonobo, ("weight", "z"), _survey_bonobo, takes_delta=True),
}


def checked_choice(choice: Choice, has_reference: bool) -> Choice:
    """With its method's own score if it has none. What the method does not define is refused."""
    name = one_of("method", choice.method, NETWORK_METHODS)
    method = NETWORK_METHODS[name]
    score = one_of("score", choice.score or method.scores[0], method.scores)
    if method.survey and (choice.metric != "pearson" or choice.pool or has_reference):
        raise InputError(
            f"The method {name!r} is defined for Pearson's correlation of single features within "
            "one cohort. For other metrics, for sets and for a reference, use 'lioness'."
        )
    if not (method.survey or has_reference or score == "lioness"):
        raise InputError(
            f"The score {score!r} sets new samples against a cohort: give that as `reference` "
            "(--reference)."
        )
    if choice.delta is None:
        return replace(choice, score=score)
    if not method.takes_delta:
        raise InputError(f"`delta` (--delta) belongs to the method 'bonobo', not to {name!r}.")
    delta = fraction("delta", choice.delta, zero=False, one=False)
    return replace(choice, score=score, delta=delta)


def surveyed(definition: Definition, everything: Measurements, limit: Budget) -> Definition:
    """With the state that its method finds in all the features, constant ones included."""
    survey = NETWORK_METHODS[definition.choice.method].survey
    with np.errstate(all="ignore"):
        return replace(definition, state=survey(definition, everything, limit) if survey else {})


def recipe_of(definition: Definition, device: str, limit: Budget) -> Recipe:
    """The weights, ready to be computed. No measurement is read."""
    method = NETWORK_METHODS[one_of("method", definition.choice.method, NETWORK_METHODS)]
    return Recipe(definition, method.metric(definition), device, limit)
