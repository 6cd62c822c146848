"""The commands that summarise stored networks: strength, pca, extremes, markers and filtration."""

from typing import Any

import click

import isn_dask as isn
from isn_dask.cli.analysis_options import (
    data_options,
    label_options,
    read_column,
    read_data,
    table_command,
)

_absolute = click.option("--absolute", is_flag=True, help="Use the weights' absolute values.")


@click.command()
@table_command()
@_absolute
def strength(nets: Any, absolute: bool) -> Any:
    """Sum each node's weights, into a table of features × samples."""
    return isn.strength(nets, absolute=absolute).to_pandas().T


@click.command(context_settings={"show_default": True})
@table_command(figure="Draw the first two components in a .png, .pdf or .svg file.")
@click.option("--components", default=10, type=click.IntRange(1), metavar="N", help="How many.")
@click.option("--standardize/--no-standardize", default=True, help="Scale each edge to sd 1.")
@label_options(required=False)
def pca(
    nets: Any, components: int, standardize: bool, labels: str | None, label_column: str | None
) -> Any:
    """Find the principal components of the samples' networks."""
    groups = read_column(nets, labels, label_column)
    found = isn.pca(nets, n_components=components, standardize=standardize)
    shares = ", ".join(f"{name} {share:.1%}" for name, share in found.explained.items())
    click.echo(f"Variance explained: {shares}", err=True)
    table = found.scores if groups is None else found.scores.assign(label=groups)
    return table, lambda ax: isn.plot.embedding(found, groups, ax=ax)


@click.command()
@table_command()
@click.option("--cutoff", default=3.5, show_default=True, help="The score that is extreme.")
def extremes(nets: Any, cutoff: float) -> Any:
    """Rank the samples by their distance from the mean network."""
    return isn.extreme_samples(nets, cutoff=cutoff)


@click.command(context_settings={"show_default": True})
@table_command()
@label_options(required=True)
@click.option("--top", default=10, type=click.IntRange(1), metavar="N", help="For each subtype.")
@data_options
def markers(
    nets: Any, labels: str, label_column: str | None, top: int, data: str | None, table: Any
) -> Any:
    """List the edges that mark each subtype, and whether level or wiring sets them apart."""
    groups = read_column(nets, labels, label_column, table.get("barcodes"))
    return isn.marker_edges(nets, groups, top=top, data=read_data(nets, data, table))


@click.command(context_settings={"show_default": True})
@table_command(figure="Draw the curves in a .png, .pdf or .svg file.")
@label_options(required=False)
@click.option("--thresholds", default=200, type=click.IntRange(2), metavar="N", help="How many.")
@click.option("--per-sample", is_flag=True, help="Give each sample's curve even with --labels.")
@_absolute
def filtration(
    nets: Any, labels: str | None, label_column: str | None, per_sample: bool, **options: Any
) -> Any:
    """Count each network's edges above a rising threshold.

    With --labels, the table has each group's mean and band, and where the bands overlap.
    """
    curves = isn.filtration_curves(nets, read_column(nets, labels, label_column), **options)
    if labels is None or per_sample:
        table = curves[["edges", *(["label"] if labels else [])]].to_dataframe()
    else:
        table = curves.drop_dims("sample").to_dataframe(["group", "threshold"])
    return table, lambda ax: isn.plot.filtration(curves, patients=per_sample or None, ax=ax)
