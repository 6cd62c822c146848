"""The commands that test: differential, unusual and enrichment; and set-scores."""

from collections.abc import Callable
from functools import partial
from typing import Any

import click

import isn_dask as isn
from isn_dask.cli.analysis_options import (
    data_options,
    label_options,
    open_view,
    read_column,
    read_data,
    table_command,
)
from isn_dask.cli.input_options import gathered, table_options
from isn_dask.errors import InputError
from isn_dask.notes import counted, some
from isn_dask.pipeline.settings import SurvivalOptions

_gene_sets = partial(click.option, "--gene-sets", metavar="FILE")
_top = partial(click.option, "--top", type=click.IntRange(1), metavar="N")


@click.command(context_settings={"show_default": True})
@table_command(figure="Draw the --figure in a .png, .pdf or .svg file.", takes="STORE|TABLE")
@label_options(required=False)
@click.option("--groups", nargs=2, metavar="CASE REFERENCE", help="The two labels to compare.")
@click.option(
    "--group", multiple=True, metavar="LABEL", help="Or one of three or more. Repeatable."
)
@click.option("--trait", metavar="NAME", help="Test against this column of numbers instead.")
@gathered("clinical", SurvivalOptions)
@click.option("--covariate", multiple=True, metavar="NAME", help="A column of numbers. Repeatable.")
@click.option("--factor", multiple=True, metavar="NAME", help="A column of categories. Repeatable.")
@click.option("--pairs", metavar="NAME", help="The column whose value two paired samples share.")
@click.option("--nodes", is_flag=True, help="Test the nodes' strengths instead of the edges.")
@click.option("--absolute", is_flag=True, help="With --nodes: sum absolute weights.")
@_gene_sets(help="Test the scores of these sets (GMT, or a table) instead.")
@click.option(
    "--levels",
    default="remove",
    type=click.Choice(["remove", "keep"]),
    help="Take differences in level and spread out first, or test the weights as they are.",
)
@_top(help="Rows to return.  [default: every node; 1,000 edges or all that are significant]")
@click.option(
    "--significance",
    default="permutation",
    type=click.Choice(["permutation", "limma"]),
    help="Shuffles, with the family-wise error and the false discovery rate; or the textbook's p "
    "with Benjamini-Hochberg, which can give false findings when a group is small.",
)
@click.option("--permutations", default=999, type=click.IntRange(1), metavar="N", help="Shuffles.")
@click.option("--seed", default=0, type=click.IntRange(0), metavar="N", help="For the shuffles.")
@click.option(
    "--figure",
    default="volcano",
    type=click.Choice(["volcano", "network", "best"]),
    help="For --plot: all the tests, the significant edges, or the first row by group.",
)
@data_options
def differential(
    path: str, table: Any, nodes: bool, figure: str, gene_sets: str | None, **options: Any
) -> Any:
    """Test every edge or node against groups, a trait or survival.

    A TABLE of values is tested feature by feature. The trait, covariates, factors and pairs are
    columns of the table of --labels, or else of --survival.
    """
    from isn_dask.schema import is_networks

    if options["absolute"] and not nodes:
        raise click.UsageError("--absolute needs --nodes.")
    view = open_view(path, table, options["labels"] or options["clinical"].get("path"))
    tested = "feature" if not is_networks(view) else "node" if nodes else "edge"
    kind = "set" if gene_sets else tested
    options = _model(view, table.get("barcodes"), **options)
    options["data"] = read_data(view, options["data"], table)
    if (figure == "network" and kind != "edge") or (figure == "best" and "labels" not in options):
        raise click.UsageError("--figure network needs a test of edges, and best one of groups.")
    if options["top"] is None:
        del options["top"]
    if kind == "edge":
        del options["absolute"]
        tests = isn.differential_edges(view, **options)
    else:
        options["gene_sets"] = _read_sets(gene_sets, view.get_index("feature"))
        tests = isn.differential_nodes(view, **options)
    click.echo(_summary(tests, kind), err=True)
    if figure == "best":
        return tests, lambda ax: _draw_best(view, tests.iloc[0], options, ax)
    draw = "volcano" if figure == "volcano" else "subnetwork"
    return tests, lambda ax: getattr(isn.plot, draw)(tests, ax=ax)


@click.command()
@table_command(figure="Draw the significant edges in a .png, .pdf or .svg file.")
@click.option("--sample", required=True, metavar="ID", help="The sample.")
@_top(help="Rows to return.  [default: 100 or all that are significant]")
def unusual(nets: Any, sample: str, top: int | None) -> Any:
    """Test one sample's edges against the cohort's, or against the reference's."""
    edges = isn.unusual_edges(nets, sample, top=top or "auto")
    hubs = [f"{name} ({count:,})" for name, count in edges.attrs["hubs"].items() if count > 1]
    found = counted(sum(edges.attrs["hubs"].values()) // 2, "edge")
    shared = f", which meet at {some(hubs)}" if hubs else ""
    click.echo(f"{found} with adjusted p ≤ 0.05{shared}.", err=True)
    return edges, lambda ax: isn.plot.subnetwork(edges, ax=ax)


@click.command("set-scores")
@table_command(takes="STORE|TABLE")
@_gene_sets(required=True, help="The sets: GMT, or a table.")
@table_options
def set_scores(path: str, gene_sets: str, table: Any) -> Any:
    """Average the weights, or a TABLE's values, within each set, into a table of sets × samples."""
    view = open_view(path, table, None)
    return isn.set_scores(view, _read_sets(gene_sets, view.get_index("feature"))).to_pandas().T


@click.command(context_settings={"show_default": True})
@table_command(takes="TABLE")
@_gene_sets(required=True, help="The sets: GMT, or a table.")
@click.option("--id-column", default="feature", metavar="NAME", help="The column of features.")
@click.option("--column", default="t", metavar="NAME", help="The column of scores.")
@click.option("--at-most", type=float, metavar="X", help="Count the scores up to X, and rank none.")
def enrichment(path: str, gene_sets: str, at_most: float | None, **columns: Any) -> Any:
    """Test gene sets on a TABLE with a row for each feature, such as `differential` writes."""
    scores = _numbers(isn.read_labels(path, **columns), "")
    chosen = scores if at_most is None else scores <= at_most
    return isn.enrichment(chosen, _read_sets(gene_sets, scores.index))


def _model(view: Any, barcodes: str | None, labels: str | None, **options: Any) -> dict[str, Any]:
    """The options as Python's arguments, with the columns that they name."""
    clinical = options.pop("clinical")
    column, trait, named = options.pop("label_column"), options.pop("trait"), options.pop("group")
    if not (labels or clinical) or (bool(column) + bool(trait) + bool(clinical) > 1):
        raise click.UsageError("Give --labels with --label-column or --trait, or give --survival.")
    read: Callable[..., Any] = partial(read_column, view, labels, barcodes=barcodes)
    if clinical:
        hints = {"sample_hints": view.get_index("sample"), "barcodes": barcodes}
        options["survival"] = isn.read_clinical(**clinical, **hints)
        read = read if labels else partial(_column, options["survival"])
    else:
        options |= {"trait": _numbers(read(trait), "")} if trait else {"labels": read(column)}
    terms = {name: _numbers(read(name), ", or use --factor") for name in options.pop("covariate")}
    terms |= {name: read(name).astype(str) for name in options.pop("factor")}
    pairs = read(options["pairs"]) if options["pairs"] else None
    groups = [*(options["groups"] or ()), *named] or None
    return options | {"covariates": terms or None, "pairs": pairs, "groups": groups}


def _column(table: Any, name: str) -> Any:
    if name not in table:
        raise InputError(f"--survival has no column {name!r}, only {some(table.columns, 12)}.")
    return table[name].dropna()


def _numbers(column: Any, advice: str) -> Any:
    import pandas as pd

    numbers = pd.to_numeric(column, errors="coerce")
    if numbers.hasnans:
        raise InputError(
            f"The column {column.name!r} has values that are not numbers: "
            f"{some(column[numbers.isna()].unique(), 3)}. Blank them{advice}."
        )
    return numbers


def _read_sets(path: str | None, features: Any) -> Any:
    return isn.read_sets(path, feature_hints=features) if path else None


def _draw_best(view: Any, row: Any, options: dict[str, Any], ax: Any) -> None:
    import pandas as pd

    from isn_dask.analysis.sources import source_of

    if "source" in row:
        edge = isn.select(view, edges=(row["source"], row["target"]))
        values: Any = isn.edge_weights(edge, row["source"], row["target"])
        if (source := source_of(edge, options["data"])) and source.sets is None:
            values = pd.DataFrame(source.values(source.samples), source.samples, source.features)
    else:
        if options["gene_sets"] is not None:
            view = isn.set_scores(view, options["gene_sets"])
        elif "edge" in view.dims:
            view = isn.strength(view, absolute=options["absolute"])
        values = view.sel(feature=row["feature"]).to_series().rename(row["feature"])
    isn.plot.by_group(values, options["labels"], ax=ax)


def _summary(tests: Any, kind: str) -> str:
    about, found = tests.attrs, int((tests["adjusted"] <= 0.05).sum())
    sizes = [f"{n:,} {name!r}" for name, n in about.get("groups", {}).items()]
    model = " against ".join(sizes[::-1]) or f"{about['n_samples']:,} samples, on {about['design']}"
    least = "at least " if found == len(tests) < about["n_tested"] else ""
    return (
        f"Tested {counted(about['n_tested'], kind)} in {model}: {least}{found:,} with adjusted "
        "p ≤ 0.05."
    )
