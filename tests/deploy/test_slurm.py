"""The Slurm launcher on a real one-node Slurm that these tests start, on loopback.

Opt in, as root, with Debian's slurmctld, slurmd, slurm-client and munge installed:

    ISN_DASK_TEST_SLURM=1 pytest tests/deploy/test_slurm.py
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import isn_dask as isn
from tests.deploy.files import DEPLOY
from tests.runtime.processes import ISN_DASK, free_port, listening, running, wait_until
from tests.runtime.tables import write_table

pytestmark = pytest.mark.skipif(
    not os.environ.get("ISN_DASK_TEST_SLURM"), reason="opt in with ISN_DASK_TEST_SLURM=1"
)

SLURM_CONF = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000 Gres=gpu:1
PartitionName=main Nodes=localhost Default=YES State=UP
"""
# Slurm listens on its host name's address, so its daemons get a host name of their own.
AS_LOCALHOST = ["unshare", "--uts", "sh", "-c", 'hostname localhost && exec "$@"', "sh"]
LAUNCH = [sys.executable, DEPLOY / "slurm.py", "--interface", "lo", "--key-dir", "."]
LAUNCH += ["--jobs", "2", "--cores", "1", "--memory", "2GB", "--walltime", "00:10:00"]
NETWORKS = ["networks", "rna.tsv", "--samples-in", "rows", "-o", "networks.zarr"]


def ask(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


def jobs():
    return ask("squeue", "--noheader", "--format=%T").split()


@pytest.fixture(scope="module", autouse=True)
def slurm():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)  # munged insists
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        conf = SLURM_CONF.format(folder=folder, ports=(free_port(), free_port()))
        (folder / "slurm.conf").write_text(conf)
        # Any device file lets Slurm hand out a "GPU"; nothing opens it.
        (folder / "gres.conf").write_text("Name=gpu File=/dev/null\n")
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))

        files = (
            ("socket", "socket"),
            ("key-file", "key"),
            ("pid-file", "pid"),
            ("seed-file", "seed"),
        )
        munged = ["munged", "--foreground", *(f"--{o}={folder}/munge.{end}" for o, end in files)]
        stack.enter_context(running(munged))
        wait_until((folder / "munge.socket").exists, 30)
        for daemon in ("slurmctld", "slurmd"):
            stack.enter_context(running([*AS_LOCALHOST, daemon, "-D"]))
        wait_until(lambda: ask("sinfo", "--noheader", "--format=%T") == "idle\n", 60)
        yield


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    """Every launch, however it ends, must leave no job and no key."""
    monkeypatch.chdir(tmp_path)
    write_table("rna.tsv", samples=60, features=300)
    yield
    wait_until(lambda: not jobs(), 60)
    assert not list(tmp_path.glob(".dask-jobqueue*"))


def launch(*arguments):
    return subprocess.run([*LAUNCH, *arguments], capture_output=True, text=True, timeout=300)


def worker_logs():
    return [path.read_text() for path in Path("isn-dask-logs").glob("*.err")]


def test_networks_then_subtypes_equal_a_run_on_threads():
    with running([*LAUNCH, "--", *NETWORKS]) as launcher:
        hosts = set()
        while launcher.poll() is None:
            hosts |= {host for host, _ in listening()}
            time.sleep(0.2)
    assert launcher.returncode == 0
    assert hosts == {"127.0.0.1"}
    assert len(worker_logs()) == 2
    assert any("Registered to:" in log and "tls://127.0.0.1" in log for log in worker_logs())
    expected = isn.networks(isn.read_samples("rna.tsv", samples_in="rows"))
    np.testing.assert_array_equal(isn.load("networks.zarr").weight, expected.weight)

    subtype = ["subtype", "--networks", "networks.zarr", "--values", "rna.tsv"]
    subtype += ["--samples-in", "rows", "--clusters", "3"]
    ended = launch("--", *subtype, "-o", "on-slurm")
    assert ended.returncode == 0, ended.stderr
    subprocess.run([ISN_DASK, *subtype, "-o", "on-threads"], check=True)
    labels = [pd.read_table(f"{run}/subtypes.tsv") for run in ("on-slurm", "on-threads")]
    pd.testing.assert_frame_equal(*labels)
    assert labels[0]["subtype"].nunique() == 3
    assert json.loads(Path("on-slurm/summary.json").read_text())


def test_gpu_jobs_are_given_a_gpu():
    report = 'echo "cards: $SLURM_JOB_GPUS" >&2'
    ended = launch("--gpu", "--jobs", "1", "--setup", report, "--", *NETWORKS, "--device", "cpu")
    assert ended.returncode == 0, ended.stderr
    assert "cards: 0" in worker_logs()[0]


def test_a_submission_that_slurm_refuses():
    ended = launch("--partition", "absent", "--", *NETWORKS)
    assert ended.returncode == 1
    assert "Invalid partition" in ended.stderr
    assert "Traceback" not in ended.stderr


def test_jobs_that_end_early_end_the_run():
    ended = launch("--setup", "exit 1", "--", *NETWORKS)
    assert ended.returncode == 1
    assert "Every Slurm job ended" in ended.stderr


def test_the_commands_failure_is_the_launchers():
    assert launch("--", "networks", "--no-such-option").returncode == 2


def test_terminating_the_launcher_cancels_queued_jobs():
    with running([*LAUNCH, "--sbatch=--hold", "--", *NETWORKS]) as launcher:
        wait_until(lambda: jobs() == ["PENDING", "PENDING"])
        launcher.terminate()
        assert launcher.wait(60) == 128 + signal.SIGTERM
