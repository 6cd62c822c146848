"""The `isn-dask` command. Command modules import only click at the top, so that help is instant."""

import logging
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from isn_dask._version import __version__
from isn_dask.errors import IsnError
from isn_dask.io.locations import shown
from isn_dask.notes import log

# Name: "module:function", in the order that --help lists them.
COMMANDS: dict[str, str] = {
    "demo": "isn_dask.cli.demo:demo",
    "subtype": "isn_dask.cli.subtype:subtype",
    "predict": "isn_dask.cli.predict:predict",
    "networks": "isn_dask.cli.networks:networks",
    "lookup": "isn_dask.cli.lookup:lookup",
    "strength": "isn_dask.cli.summaries:strength",
    "pca": "isn_dask.cli.summaries:pca",
    "extremes": "isn_dask.cli.summaries:extremes",
    "markers": "isn_dask.cli.summaries:markers",
    "filtration": "isn_dask.cli.summaries:filtration",
    "differential": "isn_dask.cli.differential:differential",
    "unusual": "isn_dask.cli.differential:unusual",
    "set-scores": "isn_dask.cli.differential:set_scores",
    "enrichment": "isn_dask.cli.differential:enrichment",
    "export": "isn_dask.cli.export:export",
    "import": "isn_dask.cli.importing:import_",
    "info": "isn_dask.cli.stores:info",
    "verify": "isn_dask.cli.stores:verify",
    "doctor": "isn_dask.cli.doctor:doctor",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return pkgutil.resolve_name(COMMANDS[cmd_name]) if cmd_name in COMMANDS else None

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        _refuse_repeats(command, rest)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        with _log_to_stderr(), _one_line_errors():
            return super().invoke(ctx)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="isn-dask")
def main() -> None:
    """Individual-specific networks and patient network fusion.

    Try `isn-dask demo` first: it needs no files.
    """


def _refuse_repeats(command: click.Command | None, words: list[str]) -> None:
    """Click keeps the last value, so `--networks a --scaffold x --networks b --scaffold y` would
    silently put both views on y."""
    if isinstance(command, click.Group) and words:
        _refuse_repeats(command.commands.get(words[0]), words[1:])
    for option in command.params if command else ():
        once = isinstance(option, click.Option) and not (option.multiple or option.is_flag)
        if once and sum(word.partition("=")[0] in option.opts for word in words) > 1:
            by_view = command and any("--set" in other.opts for other in command.params)
            advice = " For one view alone, use --set VIEW.KEY=VALUE." if by_view else ""
            raise click.UsageError(f"{option.opts[-1]} can be given only once.{advice}")


class _Interrupted(click.ClickException):
    exit_code = 130  # what shells report for Ctrl-C


@contextmanager
def _one_line_errors() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # click ends quietly, as `| head` expects
    except IsnError as error:
        raise click.ClickException(_one_line(error)) from error
    except OSError as error:
        named = error.strerror and error.filename
        text = f"{error.strerror}: {shown(error.filename)}" if named else _one_line(error)
        raise click.ClickException(text) from error
    except MemoryError as error:
        raise click.ClickException(
            f"Out of memory ({_one_line(error)}). Use fewer samples or features, or more memory."
        ) from error
    except KeyboardInterrupt as error:
        raise _Interrupted("Interrupted.") from error


def _one_line(error: BaseException) -> str:
    return " ".join(map(str.strip, str(error).splitlines())) or type(error).__name__


@contextmanager
def _log_to_stderr() -> Iterator[None]:
    handler, level = logging.StreamHandler(sys.stderr), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
