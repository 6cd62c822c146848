"""The same job on threads and on worker processes, and workers that are unfit for it."""

import gc
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask
import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster

import isn_dask as isn
from isn_dask.blocks import execute
from isn_dask.blocks.resources import budget
from tests.runtime.processes import SCRIPTS, family, running, wait_until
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


@pytest.fixture
def older_release(tmp_path, monkeypatch):
    """Processes that start from now on import another version."""
    older = tmp_path / "older/isn_dask"
    shutil.copytree(Path(isn.__file__).parent, older, ignore=shutil.ignore_patterns("__pycache__"))
    (older / "_version.py").write_text('__version__ = "0.0.1"\n')
    monkeypatch.setenv("PYTHONPATH", str(older.parent))
    monkeypatch.chdir(tmp_path)


def test_worker_with_another_version(scheduler, tmp_path, older_release):
    with running(worker_command(scheduler)):
        message = refusal(isn.ResourceError, scheduler.scheduler_address, tmp_path / "nets.zarr")
    assert f"runs isn_dask 0.0.1, but this program runs {isn.__version__}" in message
    assert not (tmp_path / "nets.zarr").exists()


def test_worker_with_another_version_that_joins_late(scheduler, older_release):
    with Client(scheduler), ThreadPoolExecutor() as pool:
        job = pool.submit(execute.compute, dask.delayed(sum)([1, 2]))
        wait_until(lambda: scheduler.scheduler.tasks)
        with (
            running(worker_command(scheduler)),
            pytest.raises(isn.ResourceError, match="same version"),
        ):
            job.result()


def test_blocks_are_sized_to_the_first_worker_of_an_adaptive_cluster():
    listen = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False}
    with (
        LocalCluster(
            n_workers=0, threads_per_worker=3, memory_limit="20GB", protocol="tcp://", **listen
        ) as pool,
        Client(pool),
    ):
        pool.adapt(minimum=0, maximum=1, interval="50ms", wait_count=1000)
        limit = budget()
        (worker,) = pool.scheduler.workers.values()
        assert (limit.memory, limit.threads) == (int(0.7 * worker.memory_limit), 3)


def test_worker_lost_between_steps(tmp_path):
    listen = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False}
    nets = isn.networks(make_table(samples=8, features=20))

    def hang_up(comm, **_):
        comm.abort()

    with LocalCluster(n_workers=2, protocol="tcp://", **listen) as pool, Client(pool):
        pool.workers[0].handlers["run"] = hang_up  # as if it died while it was being asked
        isn.save(nets, tmp_path)
        assert isn.verify(tmp_path) == []


def test_local_workers_write_a_result_into_memory_that_only_this_user_shares():
    table = make_table(samples=40, features=1000)
    expected = isn.networks(table).weight.values

    def shared_files():
        links = (path for p in family() for path in Path(f"/proc/{p.pid}/fd").iterdir())
        return [path for path in links if "memfd:isn_dask" in os.path.realpath(path)]

    with isn.cluster(workers=2):
        weight = isn.networks(table, memory="500MB").weight
        assert weight.data.npartitions > 2
        kept = weight.persist()
        first, second = weight.values, kept.values
        assert {path.stat().st_mode & 0o777 for path in shared_files()} == {0o600}
        first[:] = 0  # reaches no other result
        for result in (second, kept.values, weight.compute(), (weight * 1).values):
            np.testing.assert_array_equal(result, expected)
        del kept, first, second, result
        survivor = weight.values
    np.testing.assert_array_equal(survivor, expected)
    del survivor
    gc.collect()
    assert not shared_files()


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


def test_local_workers_take_weights_by_feature_and_tasks_that_hold_networks():
    table = make_table(samples=8, features=20)
    nets, weights = isn.networks(table), table.std()
    expected = isn.distances(nets, weights=weights)
    with isn.cluster(workers=1) as client:
        np.testing.assert_allclose(isn.distances(nets, weights=weights), expected, atol=1e-6)
        assert client.submit(lambda: nets.weight.shape).result() == (8, 190)
