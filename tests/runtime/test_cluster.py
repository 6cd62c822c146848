import json
import os
import signal
import subprocess
import sys
import time
from http.client import HTTPConnection

import click
import dask
import psutil
import pytest
from click.testing import CliRunner
from distributed import Client, LocalCluster, Security

import isn_dask as isn
from isn_dask.blocks import devices, execute
from isn_dask.blocks.resources import LIBRARY_BYTES
from isn_dask.cli.cluster_options import cluster_options
from isn_dask.runtime.gpus import choose_gpus
from tests.runtime.processes import SCRIPTS, free_port, listening, running

IMPATIENT = {"distributed.comm.timeouts.connect": "0.3s", "isn_dask.worker_timeout": "0.2s"}


def refusal(kind, **options):
    with pytest.raises(kind) as caught, isn.cluster(**options):
        pass
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.fixture
def three_gpus(monkeypatch):
    """Only the count is made up: the workers that start are real."""
    monkeypatch.setattr(devices, "visible", lambda: devices.Cards(3))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5, GPU-8f6e,2,-1,7")


@pytest.fixture(scope="module")
def empty_cluster():
    with LocalCluster(
        n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0", security=True
    ) as cluster:
        yield cluster


def tls_settings(security):
    return {
        "distributed.comm.require-encryption": True,
        "distributed.comm.tls.ca-file": security.tls_ca_file,
        "distributed.comm.tls.client.cert": security.tls_client_cert,
        "distributed.comm.tls.client.key": security.tls_client_key,
    }


def test_threads_import_no_distributed_and_open_no_port():
    script = """
import sys, dask, psutil, isn_dask as isn
with isn.cluster() as client:
    assert dask.delayed(sum)([1, 2]).compute() == 3
    print(client, "distributed" in sys.modules, psutil.Process().net_connections())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "None False []\n"


def test_options_reach_the_engine_and_not_the_command():
    @click.command()
    @cluster_options
    @click.option("--own")
    def command(**options):
        print(options, execute.local_threads(), dask.config.get("isn_dask.memory"))

    result = CliRunner().invoke(command, ["--own", "x", "--threads", "7", "--memory", "3GB"])
    assert result.output == "{'own': 'x'} 7 3000000000\n"
    assert dask.config.get("isn_dask.memory", None) is None


@pytest.mark.parametrize("where", [{"workers": 2}, {"gpus": 2}], ids=["workers", "gpus"])
def test_local_workers_are_private_quiet_and_leave_nothing_behind(where, three_gpus, capfd):
    ports, environment = listening(), dict(os.environ)
    with isn.cluster(**where, threads=3, memory="2GB") as client:
        assert execute.active_client() is client
        assert list(client.nthreads().values()) == [3, 3]
        assert dask.config.get("isn_dask.memory") == (2e9 - LIBRARY_BYTES) / 2
        pids = list(client.run(os.getpid).values())
        for pid in pids:  # Ctrl-C is for this process to handle
            os.kill(pid, signal.SIGINT)
        assert list(client.run(os.getpid).values()) == pids
        if "gpus" in where:
            seen = client.run(os.getenv, "CUDA_VISIBLE_DEVICES")
            assert sorted(seen.values()) == ["5", "GPU-8f6e"]

        # The scheduler and each worker have a Dask port and an HTTP port; each nanny has one.
        opened = listening() - ports
        assert [host for host, _ in opened] == ["127.0.0.1"] * 8
        addresses = client.run(lambda dask_worker: [dask_worker.address, dask_worker.nanny])
        assert all(a.startswith("tls://") for pair in addresses.values() for a in pair)
        web = client.run(lambda dask_worker: dask_worker.http_server.port).values()
        for port in [client.cluster.scheduler.http_server.port, *web]:
            for page in ("/metrics", "/info/main/logs.html", "/json/identity.json"):
                connection = HTTPConnection("127.0.0.1", port)
                connection.request("GET", page)
                assert connection.getresponse().status == 404
                connection.close()

        # A BLAS that is first loaded now, for fusion, must find no limit on its threads.
        for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
            assert os.environ.get(name) == environment.get(name)
    assert capfd.readouterr() == ("", "")
    assert not any(psutil.pid_exists(pid) for pid in pids)
    assert not listening() & opened
    assert os.environ.get("PYTHONHASHSEED") == environment.get("PYTHONHASHSEED")
    assert execute.active_client() is None


def test_local_cluster_refuses_a_client_with_another_key():
    with isn.cluster(workers=1) as client:
        stranger = Security.temporary()
        stranger.tls_ca_file = client.security.tls_ca_file  # trusts it, but is not trusted
        with pytest.raises(OSError, match=r"Timed out|closed|TLS"):
            Client(client.scheduler.address, security=stranger, timeout=0.5)


def test_gpu_ids_follow_cuda_visible_devices(three_gpus, monkeypatch):
    assert choose_gpus("all") == ["5", "GPU-8f6e", "2"]
    assert choose_gpus("1") == ["5"]
    assert "sees 3 GPUs" in refusal(isn.ResourceError, gpus=4)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    assert choose_gpus("all") == ["0", "1", "2"]


def test_no_gpu_is_an_error_that_names_the_cause():
    if not devices.gpu_problem():
        pytest.skip("this machine has a GPU")
    assert devices.gpu_problem() in refusal(isn.ResourceError, gpus="all")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"workers": 2, "scheduler": "127.0.0.1:1"}, "--workers and --scheduler"),
        ({"workers": 2, "gpus": "all"}, "--workers and --gpus"),
        ({"scheduler": "127.0.0.1:1", "scheduler_file": "f"}, "--scheduler and --scheduler-file"),
        ({"threads": 2, "scheduler_file": "f"}, "--threads cannot be combined"),
        ({"workers": 0}, "--workers must be"),
        ({"threads": 1.5}, "--threads must be"),
        ({"gpus": "some"}, "--gpus must be"),
        ({"gpus": 0}, "--gpus must be"),
        ({"memory": "plenty"}, "--memory must be"),
        ({"memory": "8"}, "with its unit"),
        ({"scheduler": ""}, "needs an address"),
        ({"scheduler": "tls://127.0.0.1:1"}, "has no keys"),
    ],
)
def test_bad_options(options, words):
    assert words in refusal(isn.InputError, **options)


def test_more_workers_than_memory_can_hold():
    assert "before any work" in refusal(isn.ResourceError, workers=1_000_000)
    assert "limit is 1.0 GB" in refusal(isn.ResourceError, workers=4, memory="1GB")


def test_join_by_address_or_file_leaves_the_cluster_running(client, tmp_path):
    address, file = client.scheduler.address, tmp_path / "scheduler.json"
    file.write_text(json.dumps({"address": address}))
    for where in ({"scheduler": address.removeprefix("tcp://")}, {"scheduler_file": file}):
        with isn.cluster(**where):
            assert dask.delayed(os.getpid)().compute() in client.run(os.getpid).values()
    assert len(client.nthreads()) == 2


def test_unreachable_scheduler():
    address = f"tcp://127.0.0.1:{free_port()}"
    with dask.config.set(IMPATIENT):
        message = refusal(isn.ResourceError, scheduler=address)
    assert f"Could not connect to the scheduler at {address}" in message


@pytest.mark.parametrize("text", [None, "not json", '{"other": 1}'])
def test_unusable_scheduler_file(text, tmp_path):
    file = tmp_path / "scheduler.json"
    if text:
        file.write_text(text)
    with dask.config.set(IMPATIENT):
        assert str(file) in refusal(isn.InputError, scheduler_file=file)


def test_cluster_without_workers_reached_over_tls(empty_cluster):
    bare_address = empty_cluster.scheduler_address.removeprefix("tls://")
    settings = tls_settings(empty_cluster.security) | {"isn_dask.worker_timeout": "0.2s"}
    with dask.config.set(settings):
        assert "has no workers" in refusal(isn.ResourceError, scheduler=bare_address)


def test_wrong_key(empty_cluster):
    with dask.config.set(IMPATIENT | tls_settings(Security.temporary())):
        assert "TLS keys" in refusal(isn.ResourceError, scheduler=empty_cluster.scheduler_address)


def test_scheduler_lost_mid_run(tmp_path):
    listen = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    listen += ["--scheduler-file", tmp_path / "scheduler.json"]

    def lose(scheduler):
        with isn.cluster(scheduler_file=tmp_path / "scheduler.json") as client:
            waiting = client.submit(time.sleep, 600)
            scheduler.kill()
            waiting.result()

    with (
        running([SCRIPTS / "dask", "scheduler", "--port", "0", *listen]) as scheduler,
        running([SCRIPTS / "dask", "worker", "--no-nanny", *listen]),
        pytest.raises(isn.ResourceError, match="Lost the connection to the scheduler"),
    ):
        lose(scheduler)


def test_script_without_a_main_guard_is_told_so(tmp_path):
    script = tmp_path / "unguarded.py"
    script.write_text("import isn_dask as isn\nwith isn.cluster(workers=1):\n    pass\n")
    ended = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert ended.returncode == 1
    assert 'if __name__ == "__main__"' in ended.stderr.splitlines()[-1]
