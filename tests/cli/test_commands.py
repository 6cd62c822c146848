"""What all commands share: quick help, and errors of one line."""

import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

import isn_dask as isn
from isn_dask.cli import COMMANDS, main


def test_help_imports_nothing_heavy():
    code = """
import sys
from isn_dask.cli import COMMANDS, main
for words in [[], *([name] for name in COMMANDS)]:
    main([*words, "--help"], standalone_mode=False)
assert not {"numpy", "dask", "pandas"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True, stdout=subprocess.DEVNULL)


def test_the_module_runs_as_the_command():
    command = [sys.executable, "-m", "isn_dask", "--version"]
    assert subprocess.check_output(command, text=True) == f"isn-dask, version {isn.__version__}\n"


@click.command()
@click.pass_obj
def fail(error):
    raise error


@pytest.mark.parametrize(
    ("error", "line", "status"),
    [
        (isn.InputError("Two\n lines."), "Two lines.", 1),
        (OSError(28, "No space left", "out/a"), "No space left: out/a", 1),
        (MemoryError("8 TB"), "Out of memory (8 TB).", 1),
        (KeyboardInterrupt(), "Interrupted.", 130),
    ],
)
def test_errors_are_one_line(monkeypatch, error, line, status):
    monkeypatch.setitem(COMMANDS, "fail", f"{__name__}:fail")
    result = CliRunner().invoke(main, ["fail"], obj=error)
    assert result.exit_code == status
    assert result.stderr.startswith(f"Error: {line}")
    assert result.stderr.count("\n") == 1
