"""The same job on threads and on worker processes, and workers that are unfit for it."""

import shutil
import subprocess
from pathlib import Path

import dask
import numpy as np
import pytest
import xarray as xr
from distributed import LocalCluster

import isn_dask as isn
from tests.runtime.processes import SCRIPTS, running
from tests.runtime.tables import contents, make_table

SCAFFOLD = [(f"gene{j}", f"gene{(7 * j + 1) % 400}") for j in range(400)]


@pytest.mark.parametrize("scaffold", [None, SCAFFOLD], ids=["dense", "scaffold"])
def test_workers_give_what_threads_give(scaffold, client, tmp_path):
    table = make_table(samples=40, features=400)

    def job(name):
        with dask.config.set({"isn_dask.block_bytes": 2**20}):
            nets = isn.networks(table, scaffold, dtype="float64")
            isn.save(nets, tmp_path / name)
            return nets.compute(), isn.distances(nets), isn.distances(isn.load(tmp_path / name))

    with isn.cluster():
        nets, distances, _ = job("threads.zarr")
    with isn.cluster(scheduler=client.scheduler.address):
        before = client.run(lambda dask_worker: dask_worker.state.executed_count)
        their_nets, *their_distances = job("workers.zarr")
        after = client.run(lambda dask_worker: dask_worker.state.executed_count)

    assert sum(after.values()) > sum(before.values())
    xr.testing.assert_identical(their_nets, nets)
    assert contents(tmp_path / "workers.zarr") == contents(tmp_path / "threads.zarr")
    for theirs in their_distances:
        np.testing.assert_allclose(theirs, distances, rtol=1e-12)


@pytest.fixture
def scheduler():
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        yield cluster


def worker_command(scheduler):
    listen = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    return [SCRIPTS / "dask", "worker", scheduler.scheduler_address, "--no-nanny", *listen]


def refusal(kind, address, store):
    """What `save` says on that cluster, where no task may have run."""
    nets = isn.networks(make_table(samples=8, features=20))
    with isn.cluster(scheduler=address) as client:
        before = client.run(lambda dask_worker: dask_worker.state.executed_count)
        with pytest.raises(kind) as caught:
            isn.save(nets, store)
        assert client.run(lambda dask_worker: dask_worker.state.executed_count) == before
    return str(caught.value)


def test_worker_with_another_version(scheduler, tmp_path, monkeypatch):
    older = tmp_path / "older/isn_dask"
    shutil.copytree(Path(isn.__file__).parent, older, ignore=shutil.ignore_patterns("__pycache__"))
    (older / "_version.py").write_text('__version__ = "0.0.1"\n')
    monkeypatch.setenv("PYTHONPATH", str(older.parent))
    with running(worker_command(scheduler)):
        message = refusal(isn.ResourceError, scheduler.scheduler_address, tmp_path / "nets.zarr")
    assert f"runs isn_dask 0.0.1, but this program runs {isn.__version__}" in message
    assert not (tmp_path / "nets.zarr").exists()


def test_worker_with_another_disk_at_the_same_path(scheduler, tmp_path):
    own_disk = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        'mount -t tmpfs tmpfs "$0" && exec "$@"',
        tmp_path,
    ]
    if not shutil.which("unshare") or subprocess.run([*own_disk, "true"]).returncode:
        pytest.skip("needs permission to mount")
    with running([*own_disk, *worker_command(scheduler)]):
        message = refusal(isn.StoreError, scheduler.scheduler_address, tmp_path / "nets.zarr")
    assert f"cannot reach {tmp_path / 'nets.zarr'}" in message
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_output_that_only_the_client_sees(client):
    message = refusal(isn.StoreError, client.scheduler.address, "memory://only-here.zarr")
    assert "cannot reach memory://only-here.zarr" in message
