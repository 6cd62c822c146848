"""`isn-dask lookup`: parts of stored networks, by name."""

from typing import Any

import click

import isn_dask as isn
from isn_dask.cli.analysis_options import table_command

_feature = click.option("--feature", multiple=True, metavar="ID", help="A feature. Repeatable.")
_features = click.option("--features", metavar="FILE", help="A file that lists features.")
_sample = click.option("--sample", required=True, metavar="ID", help="The sample.")


@click.group()
def lookup() -> None:
    """Look up one edge, one sample or a gene list in a store."""


@lookup.command()
@table_command()
@click.argument("source")
@click.argument("target")
def edge(nets: Any, source: str, target: str) -> Any:
    """One edge's weight in every sample."""
    return isn.edge_weights(nets, source, target)


@lookup.command()
@table_command()
@_feature
@_features
@click.option("--sample", multiple=True, metavar="ID", help="Only this sample. Repeatable.")
def subnetwork(nets: Any, sample: tuple[str, ...], **named: Any) -> Any:
    """The edges among some features, with a row for each sample and edge."""
    if not any(named.values()):
        raise click.UsageError("Name the features with --feature or --features.")
    return isn.to_frame(isn.select(_among(nets, **named), samples=sample or None))


@lookup.command()
@table_command()
@_sample
@_feature
@_features
def adjacency(nets: Any, sample: str, **named: Any) -> Any:
    """One sample's network as a square table, with 0 where there is no edge."""
    return isn.adjacency(_among(nets, **named), sample)


@lookup.command(context_settings={"show_default": True})
@table_command(figure="Draw these edges in a .png, .pdf or .svg file.")
@_sample
@click.option("--top", default=20, type=click.IntRange(1), metavar="N", help="How many edges.")
@click.option(
    "--by",
    default="weight",
    type=click.Choice(["weight", "deviation", "zscore"]),
    help="Rank the weight, its distance from the population's edge, or its standard score.",
)
@_feature
@_features
def top(nets: Any, sample: str, top: int, by: str, **named: Any) -> Any:
    """One sample's strongest or most deviating edges."""
    edges = isn.top_edges(_among(nets, **named), sample, top=top, by=by)
    return edges, lambda ax: isn.plot.subnetwork(edges, value=by, ax=ax)


def _among(nets: Any, feature: tuple[str, ...], features: str | None) -> Any:
    from isn_dask.io.lists import read_ids

    wanted = [*feature, *(read_ids(features) if features else ())]
    return isn.select(nets, features=wanted) if feature or features else nets
