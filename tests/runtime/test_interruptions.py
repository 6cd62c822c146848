"""Runs that are killed or fill their disk end, once repeated, in the bytes of a clean run."""

import errno
import os
import resource
import shutil
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest
import xarray as xr
from dask.callbacks import Callback
from distributed import WorkerPlugin

import isn_dask as isn
from tests.runtime.processes import ISN_DASK, family, running, wait_until
from tests.runtime.tables import contents, write_table


class Job:
    """About 200 MB of networks: long enough to interrupt."""

    def __init__(self, folder):
        self.table = folder / "table.tsv"
        write_table(self.table, samples=50, features=1400)
        saved = isn.save(self.networks(), folder / "clean.zarr")
        self.blocks, self.nbytes = saved.computed, saved.nbytes
        self.clean = contents(folder / "clean.zarr")
        shutil.rmtree(folder / "clean.zarr")

    def networks(self):
        return isn.networks(isn.read_samples(self.table, samples_in="rows"))

    def command(self, store):
        return [ISN_DASK, "networks", self.table, "--samples-in", "rows", "-o", store]


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return Job(tmp_path_factory.mktemp("job"))


@pytest.fixture
def store(tmp_path):
    yield tmp_path / "nets.zarr"
    shutil.rmtree(tmp_path / "nets.zarr", ignore_errors=True)


def finished_blocks(store):
    return [path for path in store.glob("weight/c/0/*") if path.name.isdigit()]


def identities(paths):
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in paths}


def assert_unfinished(store):
    with pytest.raises(isn.StoreError, match="unfinished"):
        isn.load(store)
    with pytest.raises(FileNotFoundError):
        xr.open_zarr(store, consolidated=False)


def test_worker_killed_mid_run(job, store, tmp_path):
    class DieOnce(WorkerPlugin):
        def transition(self, key, start, finish, **_):
            if finish == "memory" and len(list(store.glob("weight/c/0/*"))) >= 4:
                with suppress(FileExistsError):
                    (tmp_path / "died").touch(exist_ok=False)
                    os.kill(os.getpid(), signal.SIGKILL)

    with isn.cluster(workers=2, threads=2) as client:
        client.register_plugin(DieOnce())
        isn.save(job.networks(), store)
    assert (tmp_path / "died").exists()
    assert contents(store) == job.clean


def test_client_killed_then_run_again(job, store):
    # One thread, at low priority, so that the kill comes long before the end.
    with running(["nice", *job.command(store), "--workers", "1", "--threads", "1"]) as client:
        wait_until(lambda: len(finished_blocks(store)) >= 2 or client.poll() is not None)
        _, *workers = family(client.pid)
        client.kill()
        assert client.wait() == -signal.SIGKILL
    assert workers
    wait_until(lambda: not any(map(is_alive, workers)), 30)
    assert_unfinished(store)
    before = identities(finished_blocks(store))
    assert len(before) < job.blocks

    again = subprocess.run(job.command(store), capture_output=True, text=True)
    assert again.returncode == 0, again.stderr
    assert "kept from an earlier run" in again.stdout
    assert "Saving" not in again.stderr  # no progress bar in a log
    assert contents(store) == job.clean
    # A block is also its population edges and their ends, which the kill may have come between.
    after = identities(before)
    assert sum(after[path] != before[path] for path in before) <= 1


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.fixture
def disk(job, tmp_path):
    """A file system with room for the store and little else."""
    mount = ["mount", "-t", "tmpfs", "-o", f"size={job.nbytes + 5_000_000}", "tmpfs", tmp_path]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs permission to mount a small file system")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def take_up(disk, nbytes):
    with open(disk / "other", "wb") as file:
        os.posix_fallocate(file.fileno(), 0, nbytes)


def test_disk_too_small_is_refused_up_front(job, disk):
    take_up(disk, shutil.disk_usage(disk).free - 50_000_000)
    with pytest.raises(isn.ResourceError, match=r"needs 2\d\d\.\d MB, but its disk has 50.0 MB"):
        isn.save(job.networks(), disk / "nets.zarr")
    assert not (disk / "nets.zarr").exists()


def test_disk_fills_mid_run(job, disk):
    store = disk / "nets.zarr"

    def someone_else_fills_it(*_):
        if len(finished_blocks(store)) >= 2 and not (disk / "other").exists():
            take_up(disk, shutil.disk_usage(disk).free // 2)

    with (
        isn.cluster(threads=1),
        Callback(posttask=someone_else_fills_it),
        pytest.raises(isn.StoreError, match=os.strerror(errno.ENOSPC)),
    ):
        isn.save(job.networks(), store)
    assert_unfinished(store)

    (disk / "other").unlink()
    assert isn.save(job.networks(), store).kept >= 2
    assert contents(store) == job.clean


def test_a_failed_write_is_one_line_on_the_command_line(job, store):
    def limit_file_size():  # needs no privilege, unlike a small disk
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))

    ended = subprocess.run(
        job.command(store), capture_output=True, text=True, preexec_fn=limit_file_size
    )
    assert ended.returncode == 1
    assert "Traceback" not in ended.stderr
    assert f"Could not write {store}: {os.strerror(errno.EFBIG)}" in ended.stderr.splitlines()[-1]
    assert_unfinished(store)
