"""The options that say where a command runs."""

import functools
from typing import Any

import click

from isn_dask.cli.input_options import Command, options

_OPTIONS: dict[str, dict[str, Any]] = {
    "workers": {"type": int, "metavar": "N", "help": "Start N worker processes on this machine."},
    "threads": {
        "type": int,
        "metavar": "N",
        "help": "Threads of this process, or of each local worker.  [default: all the cores]",
    },
    "gpus": {"metavar": "all|N", "help": "Start one worker for each GPU of this machine."},
    "scheduler": {"metavar": "ADDRESS", "help": "Join the running Dask cluster at this address."},
    "scheduler_file": {
        "type": click.Path(dir_okay=False),
        "help": "Join the Dask cluster whose scheduler wrote this file.",
    },
    "memory": {"metavar": "SIZE", "help": "Memory limit for the run on this machine, such as 8GB."},
}


def cluster_options(command: Command) -> Command:
    """Add the options of `isn_dask.cluster` to a command, and run it there, showing progress."""

    @functools.wraps(command)
    def run(*args: Any, **given: Any) -> Any:
        from isn_dask.blocks.execute import progress
        from isn_dask.runtime import cluster

        where = {name: given.pop(name) for name in _OPTIONS}
        with cluster(**where), progress():
            return command(*args, **given)

    flags = (click.option(f"--{name.replace('_', '-')}", **own) for name, own in _OPTIONS.items())
    return options(*flags)(run)
