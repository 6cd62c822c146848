"""What the commands that read a store of networks and give one table have in common."""

import functools
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from isn_dask.cli.cluster_options import cluster_options
from isn_dask.io.locations import shown

Command = Callable[..., Any]

_FIGURES = (".png", ".pdf", ".svg")
_TABLES = (".tsv", ".txt", ".tab", "")


def table_command(*, figure: str | None = None) -> Callable[[Command], Command]:
    """Give a command STORE as `nets`, and write the table that it returns.

    With `figure`, the help for --plot, it returns the table and a function that draws on `ax`.
    """

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(store: str, output: str | None, overwrite: bool, **options: Any) -> None:
            from isn_dask.io import files
            from isn_dask.io.stores.loading import load

            plot = options.pop("plot", None)
            inputs = [options.get(name) for name in ("labels", "features")]
            _check_outputs(output, plot, [files.address(path) for path in inputs if path])
            with ExitStack() as stack:  # an output in the way is refused before any work
                table_draft, plot_draft = (
                    stack.enter_context(files.writing(path, overwrite=overwrite)) if path else None
                    for path in (output, plot)
                )
                found = command(load(store), **options)
                table, draw = found if figure else (found, None)
                if plot_draft and draw:
                    _save_figure(draw, plot_draft, files.suffix(plot))
                _write(table, output, table_draft)

        options = [
            click.argument("store"),
            click.option("-o", "--output", metavar="FILE", help="A TSV file, instead of printing."),
            *([click.option("--plot", metavar="FILE", help=figure)] if figure else []),
            click.option("--overwrite", is_flag=True, help="Replace files that exist."),
        ]
        own = vars(run).pop("__click_params__", [])  # --help lists these before the cluster's
        decorated = cluster_options(run)
        vars(decorated)["__click_params__"] += own
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


def label_options(*, required: bool) -> Callable[[Command], Command]:
    """Add --labels and --label-column."""
    file = click.option(
        "--labels", required=required, metavar="FILE", help="A table of the samples' groups."
    )
    column = click.option("--label-column", metavar="NAME", help="Its column, if it has several.")
    return lambda command: file(column(command))


def read_column(nets: Any, path: str | None, column: str | None) -> Any:
    """A column of the table of labels as text by sample, or None without a table."""
    if path is None:
        if column:
            raise click.UsageError("--label-column needs --labels.")
        return None
    from isn_dask.io.clinical import read_labels

    return read_labels(path, column=column, sample_hints=nets.get_index("sample"))


def _check_outputs(output: str | None, plot: str | None, inputs: list[str]) -> None:
    from isn_dask.io import files

    if output and files.suffix(output) not in _TABLES:
        raise click.UsageError(f"The table is tab-separated, so end {shown(output)} with .tsv.")
    if plot and (files.suffix(plot) not in _FIGURES or files.codec(plot)):
        raise click.UsageError(f"--plot takes a file that ends with one of {', '.join(_FIGURES)}.")
    if output and files.address(output) in inputs:
        raise click.UsageError(f"{shown(output)} is an input, so it cannot be the output.")


def _write(table: Any, output: str | None, draft: Path | None) -> None:
    from isn_dask.io.text import write_table

    if output and draft:
        named = draft.with_suffix(Path(shown(output)).suffix)  # the name sets the compression
        write_table(table, named)
        named.replace(draft)
        return
    with tempfile.TemporaryDirectory() as folder:
        write_table(table, path := Path(folder, "table.tsv"))
        with path.open("rb") as text:
            shutil.copyfileobj(text, sys.stdout.buffer)


def _save_figure(draw: Callable[..., Any], path: Path, suffix: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 4.8), layout="constrained")
    draw(ax=figure.subplots())
    figure.savefig(path, format=suffix.removeprefix("."), dpi=200)
