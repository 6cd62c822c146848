"""Progress on a real terminal, under each scheduler."""

import os
import pty
import re
import termios
from contextlib import suppress

import pytest

from tests.runtime.processes import ISN_DASK, running
from tests.runtime.tables import write_table


@pytest.fixture
def command(tmp_path):
    write_table(tmp_path / "table.tsv", samples=20, features=700)
    paths = [tmp_path / "table.tsv", "-o", tmp_path / "nets.zarr"]
    return [ISN_DASK, "networks", *paths, "--samples-in", "rows"]


def on_a_terminal(command):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    shown = b""
    with running(command, stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        with suppress(OSError):  # how Linux says that the other end has closed
            while part := os.read(screen, 4096):
                shown += part
        os.close(screen)
        assert process.wait() == 0, shown
    return shown.decode()


@pytest.mark.parametrize("where", ["threads", "workers", "scheduler"])
def test_a_bar_counts_the_tasks(where, command, request):
    value = request.getfixturevalue("client").scheduler.address if where == "scheduler" else "1"
    shown = on_a_terminal([*command, f"--{where}", value])
    assert re.search(r"Saving: +\d+%\|.*\| \d+/\d+", shown), shown
    assert "Saved" in shown.splitlines()[-1]
