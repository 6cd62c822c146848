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

import isn_dask as isn
from isn_dask.cli.cluster_options import cluster_options
from isn_dask.cli.input_options import Command, Decorator, options, table_options
from isn_dask.io.locations import shown

_FIGURES = (".png", ".pdf", ".svg")
_TABLES = (".tsv", ".txt", ".tab", "")
_INPUTS = ("labels", "features", "data", "gene_sets", "survival", "batch", "feature_map")


def table_command(*, figure: str | None = None, takes: str = "STORE") -> Decorator:
    """Give a command STORE as `nets`, and write the table that it returns.

    With `figure`, the help for --plot, it returns the table and a function that draws on `ax`.
    A command that `takes` anything else gets the path, and opens it itself.
    """

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(store: str, output: str | None, overwrite: bool, **given: Any) -> None:
            from isn_dask.io import files
            from isn_dask.io.stores.loading import load

            plot = given.pop("plot", None)
            inputs = [store, *map(given.get, _INPUTS)]
            _check_outputs(output, plot, [files.address(path) for path in inputs if path])
            with ExitStack() as stack:  # an output in the way is refused before any work
                table_draft, plot_draft = (
                    stack.enter_context(files.writing(path, overwrite=overwrite)) if path else None
                    for path in (output, plot)
                )
                found = command(load(store) if takes == "STORE" else store, **given)
                table, draw = found if figure else (found, None)
                if plot_draft and draw:
                    _save_figure(draw, plot_draft, files.suffix(plot))
                _write(table, output, table_draft)

        first = options(
            click.argument("store", metavar=takes),
            click.option("-o", "--output", metavar="FILE", help="A TSV file, instead of printing."),
            *([click.option("--plot", metavar="FILE", help=figure)] if figure else []),
            click.option("--overwrite", is_flag=True, help="Replace files that exist."),
        )
        own = vars(run).pop("__click_params__", [])  # --help lists these before the cluster's
        decorated = cluster_options(run)
        vars(decorated)["__click_params__"] += own
        return first(decorated)

    return decorate


def label_options(*, required: bool) -> Decorator:
    """Add --labels and --label-column."""
    file = click.option(
        "--labels", required=required, metavar="FILE", help="A table of the samples' groups."
    )
    column = click.option("--label-column", metavar="NAME", help="Its column, if it has several.")
    return options(file, column)


def read_column(
    nets: Any, path: str | None, column: str | None, barcodes: str | None = None
) -> Any:
    """A column of the table of labels as text by sample, or None without a table."""
    if path is None:
        if column:
            raise click.UsageError("--label-column needs --labels.")
        return None
    hints = nets.get_index("sample")
    return isn.read_labels(path, column=column, sample_hints=hints, barcodes=barcodes)


def data_options(command: Command) -> Command:
    """Add --data, and the options with which a table is read."""
    text = "The measurements, which a full store lacks. Repeat the options that prepared them."
    return click.option("--data", metavar="TABLE", help=text)(table_options(command))


def read_data(nets: Any, path: str | None, table: dict[str, Any]) -> Any:
    """The table of --data, if there is one."""
    if path is None:
        if table and "edge" in nets.dims:
            raise click.UsageError("The options that read a table need --data, or a TABLE.")
        return None
    return isn.read_samples(path, sample_hints=nets.get_index("sample"), **table)


def open_view(path: str, table: dict[str, Any], labels: str | None) -> Any:
    """A store of networks, or else a table, whose samples the file of `labels` helps to find."""
    from isn_dask.io import files, stores
    from isn_dask.io.sheets import Sheet

    if files.is_folder(path) and stores.store_kind(path) == "networks":
        return isn.load(path)
    hints = []
    if labels and "samples_in" not in table:
        sheet = Sheet(labels)
        hints = sheet.frame(range(len(sheet.header))).to_numpy().ravel()
    return isn.read_samples(path, sample_hints=hints, **table)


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
