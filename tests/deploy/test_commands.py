"""The containers' own commands and Dask configuration, run as plain processes on loopback."""

import os
import re
import stat
import subprocess
from contextlib import ExitStack
from http.client import HTTPConnection

import numpy as np
import pytest

import isn_dask as isn
from tests.deploy.files import DEPLOY, compose_services, manifests, pods
from tests.runtime.processes import SCRIPTS, free_port, listening, running
from tests.runtime.tables import write_table


def kubernetes_commands():
    commands = {
        name: pod["containers"][0]["command"]
        for kind in ("DaskCluster", "Job")
        for name, pod in pods(manifests()[kind]).items()
    }
    gpu_worker = pods(manifests()["DaskWorkerGroup"])["worker"]["containers"][0]
    assert gpu_worker["command"] == commands["worker"]
    return commands


def compose_commands():
    commands = {name: service["command"] for name, service in compose_services().items()}
    # Users type the client's command, so it is the job's with this scheduler's address.
    return commands | {"client": [*kubernetes_commands()["client"][:-1], "tls://scheduler:8786"]}


class Host:
    """Stands in for a container: its folders are temporary and its addresses are loopback."""

    def __init__(self, folder):
        self.folder, self.port, self.http_port = folder, free_port(), free_port()
        config = folder / "dask.yaml"
        config.write_text(self.localise((DEPLOY / "dask.yaml").read_text()))
        path = os.pathsep.join([str(SCRIPTS), str(DEPLOY), os.environ["PATH"]])
        self.env = os.environ | {"DASK_CONFIG": str(config), "PATH": path}

    def localise(self, text):
        changes = {
            r"(?<=tls://)[\w-]*scheduler|0\.0\.0\.0": "127.0.0.1",
            "8786": self.port,
            "8787": self.http_port,
            r"/tls\b(?!\.)": self.folder / "tls",
            "/data": self.folder,
            r"\$\(DASK_WORKER_NAME\)": "worker",
        }
        values = list(changes.values())
        return re.sub(
            "|".join(f"({old})" for old in changes), lambda m: str(values[m.lastindex - 1]), text
        )

    def command(self, words):
        return [self.localise(word) for word in words]


@pytest.mark.parametrize("commands", [compose_commands, kubernetes_commands])
def test_scheduler_worker_and_client_make_a_store_over_tls(commands, tmp_path):
    host, commands = Host(tmp_path), commands()
    table = write_table(tmp_path / "expression.tsv", samples=12, features=30, transpose=True)
    subprocess.run(host.command(compose_commands()["keys"]), env=host.env, check=True)
    assert stat.S_IMODE((tmp_path / "tls/tls.key").stat().st_mode) == 0o600

    with ExitStack() as stack:
        servers = [
            stack.enter_context(running(host.command(words), env=host.env))
            for words in (commands["scheduler"], [*commands["worker"], "--host", "127.0.0.1"])
        ]
        subprocess.run(host.command(commands["client"]), env=host.env, check=True, timeout=300)
        assert {ip for server in servers for ip, _ in listening(server.pid)} == {"127.0.0.1"}
        for page, status in (("/health", 200), ("/info/main/logs.html", 404)):
            connection = HTTPConnection("127.0.0.1", host.http_port)
            connection.request("GET", page)
            assert connection.getresponse().status == status
            connection.close()
    stored = isn.load(tmp_path / "networks.zarr")
    np.testing.assert_allclose(stored.weight, isn.networks(table).weight, rtol=0, atol=1e-6)


def test_the_image_starts_no_scheduler_without_a_key(tmp_path):
    host = Host(tmp_path)
    command = host.command(compose_commands()["scheduler"])
    ended = subprocess.run(command, env=host.env, capture_output=True, text=True, timeout=120)
    assert ended.returncode != 0
    assert "FileNotFoundError" in ended.stderr


def test_making_keys_again_keeps_the_first(tmp_path):
    keys = []
    for _ in range(2):
        subprocess.run([DEPLOY / "make-keys.sh", tmp_path], check=True)
        keys.append((tmp_path / "tls.key").read_text())
    assert keys[0] == keys[1]
