"""Starting, watching and stopping the real processes that these tests use."""

import socket
import subprocess
import sysconfig
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

SCRIPTS = Path(sysconfig.get_path("scripts"))
ISN_DASK = str(SCRIPTS / "isn-dask")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def family(pid=None):
    """A process and all its descendants."""
    process = psutil.Process(pid)
    return [process, *process.children(recursive=True)]


def listening(pid=None):
    """Every (host, port) on which a process or its descendants listen."""
    found = set()
    for process in family(pid):
        with suppress(psutil.NoSuchProcess):
            found |= {c.laddr[:2] for c in process.net_connections() if c.status == "LISTEN"}
    return found


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


@contextmanager
def running(command, **options):
    """A process that is killed, with its descendants, when the block ends."""
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                for member in family(process.pid):
                    with suppress(psutil.NoSuchProcess):
                        member.kill()
