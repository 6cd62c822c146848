"""`isn-dask differential`."""

from typing import Any

import click

import isn_dask as isn
from isn_dask.cli.analysis_options import label_options, read_column, table_command
from isn_dask.errors import InputError
from isn_dask.notes import counted, some


@click.command(context_settings={"show_default": True})
@table_command(figure="Draw a volcano plot in a .png, .pdf or .svg file.")
@label_options(required=True)
@click.option("--groups", nargs=2, metavar="CASE REFERENCE", help="The two labels to compare.")
@click.option("--covariate", multiple=True, metavar="NAME", help="A column of numbers. Repeatable.")
@click.option("--factor", multiple=True, metavar="NAME", help="A column of categories. Repeatable.")
@click.option("--pairs", metavar="NAME", help="The column whose value two paired samples share.")
@click.option("--nodes", is_flag=True, help="Test the nodes' strengths instead of the edges.")
@click.option("--absolute", is_flag=True, help="With --nodes: sum absolute weights.")
@click.option("--top", default=1000, type=click.IntRange(1), metavar="N", help="Rows to return.")
@click.option(
    "--significance",
    default="permutation",
    type=click.Choice(["permutation", "limma"]),
    help="Shuffled labels with the family-wise error, or limma's p with Benjamini-Hochberg, which "
    "gives false findings when a group is small.",
)
@click.option("--permutations", default=999, type=click.IntRange(1), metavar="N", help="Shuffles.")
@click.option("--seed", default=0, type=click.IntRange(0), metavar="N", help="For the shuffles.")
def differential(
    nets: Any,
    labels: str,
    label_column: str | None,
    covariate: tuple[str, ...],
    factor: tuple[str, ...],
    pairs: str | None,
    nodes: bool,
    absolute: bool,
    **options: Any,
) -> Any:
    """Test every edge or node for a difference between two groups.

    The statistic is limma's moderated t, corrected over everything tested. Covariates, factors and
    pairs are columns of the table of labels.
    """
    if absolute and not nodes:
        raise click.UsageError("--absolute needs --nodes.")
    groups = read_column(nets, labels, label_column)
    terms = {name: _numbers(read_column(nets, labels, name)) for name in covariate}
    terms |= {name: read_column(nets, labels, name) for name in factor}
    options["covariates"] = terms or None
    options["pairs"] = read_column(nets, labels, pairs) if pairs else None
    if nodes:
        tests = isn.differential_nodes(nets, groups, absolute=absolute, **options)
    else:
        tests = isn.differential_edges(nets, groups, **options)
    click.echo(_summary(tests, "node" if nodes else "edge"), err=True)
    return tests, lambda ax: isn.plot.volcano(tests, ax=ax)


def _numbers(column: Any) -> Any:
    import pandas as pd

    numbers = pd.to_numeric(column, errors="coerce")
    if numbers.hasnans:
        raise InputError(
            f"The covariate {column.name!r} has values that are not numbers: "
            f"{some(column[numbers.isna()].unique(), 3)}. Blank them, or use --factor."
        )
    return numbers


def _summary(tests: Any, kind: str) -> str:
    about, found = tests.attrs, int((tests["adjusted"] <= 0.05).sum())
    cut_short = found == len(tests) < about["n_tested"]
    return (
        f"Tested {counted(about['n_tested'], kind)} in {about['n_case']:,} {about['case']!r} "
        f"against {about['n_reference']:,} {about['reference']!r}: "
        f"{'at least ' if cut_short else ''}{found:,} with adjusted p ≤ 0.05."
    )
