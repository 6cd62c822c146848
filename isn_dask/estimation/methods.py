"""The ways to give each sample a network. A new one is a new record in `NETWORK_METHODS`."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from isn_dask.blocks.resources import Budget
from isn_dask.estimation.definition import Definition, State
from isn_dask.estimation.measurements import Measurements
from isn_dask.estimation.metrics.record import Metric
from isn_dask.estimation.recipe import Recipe


@dataclass(frozen=True)
class NetworkMethod:
    """Graphs, stores, reductions and devices know a method only through this."""

    metric: Callable[[Definition], Metric]
    """How it fills a block."""
    survey: Callable[[Definition, Measurements], State] | None = None
    """Its pass over all features, before any edge. A compact store keeps what this returns."""


def _lioness(d: Definition) -> Metric:
    n, sizes = d.measurements.table.shape[0], d.measurements.sizes(d.edges.used)
    return d.choice.lioness(
        n, gaps=d.gaps, set_size=sizes.mean() / n, reference_size=d.measurements.reference_size
    )


NETWORK_METHODS = {"lioness": NetworkMethod(_lioness)}


def surveyed(definition: Definition, everything: Measurements) -> Definition:
    """With the state that its method finds in all the features, constant ones included."""
    survey = NETWORK_METHODS[definition.choice.method].survey
    return replace(definition, state=survey(definition, everything) if survey else {})


def recipe_of(definition: Definition, device: str, limit: Budget) -> Recipe:
    """The weights, ready to be computed. No measurement is read."""
    metric = NETWORK_METHODS[definition.choice.method].metric(definition)
    return Recipe(definition, metric, device, limit)
