"""Run one isn-dask command on workers that Slurm starts. See docs/clusters.md.

    python deploy/slurm.py --jobs 8 --cores 16 --memory 64GB -- networks TABLE -o STORE

The scheduler and the command run where this script does. Everything talks TLS, with a key made for
this run. The jobs are cancelled when the command ends.
"""

import os
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from typing import Any

import click
import dask.config
from distributed import Security, Status
from distributed.deploy.utils import nprocesses_nthreads

from isn_dask.errors import IsnError, ResourceError, require

HTTP_ON_LOOPBACK = "127.0.0.1:0"  # Dask's HTTP ports ask for no key
ISN_DASK = [sys.executable, "-c", "from isn_dask.cli import main; main(prog_name='isn-dask')"]
SQUEUE_SECONDS = 10  # how often to ask after the jobs, and only while no worker is connected


@click.command(context_settings={"show_default": True, "allow_interspersed_args": False})
@click.option("--jobs", type=click.IntRange(1), default=4, help="Number of Slurm jobs.")
@click.option("--cores", type=click.IntRange(1), default=8, help="Cores of each job.")
@click.option("--memory", default="32GB", help="Memory of each job.")
@click.option("--walltime", default="04:00:00", help="Time limit of each job.")
@click.option("--gpu", is_flag=True, help="Give each job one GPU and one worker.")
@click.option("--partition", "queue", help="Slurm partition.")
@click.option("--account", help="Slurm account.")
@click.option("--sbatch", multiple=True, help="Another sbatch option, as in --sbatch=--qos=long.")
@click.option("--setup", multiple=True, help="A shell line to run first in each job.")
@click.option("--interface", help="Network interface to listen on, such as ib0.  [default: all]")
@click.option("--key-dir", default="~", help="Folder that every node sees, for the run's key.")
@click.option("--log-dir", default="isn-dask-logs", help="Folder for the jobs' logs.")
@click.argument("command", nargs=-1, required=True)
def main(command: tuple[str, ...], jobs: int, log_dir: str, **options: Any) -> None:
    """Run `isn-dask COMMAND` on Slurm workers."""
    for stop in (signal.SIGTERM, signal.SIGHUP):  # unwind, so that the jobs are cancelled
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    os.environ["DASK_DISTRIBUTED__WORKER__HTTP__ROUTES"] = "[]"  # sbatch hands it to the jobs
    security = Security.temporary()
    try:
        with _scheduler(security, log_dir=log_dir, **options) as cluster:
            _submit(cluster, jobs)
            status = _run(command, cluster, security, log_dir)
    except (IsnError, OSError, RuntimeError, ValueError) as error:
        raise click.ClickException(" ".join(str(error).split())) from error
    sys.exit(status)


def _scheduler(
    security: Security,
    *,
    gpu: bool,
    sbatch: tuple[str, ...],
    setup: tuple[str, ...],
    key_dir: str,
    log_dir: str,
    **job: Any,
) -> Any:
    jobqueue = require("dask_jobqueue", extra="slurm")
    with dask.config.set({"distributed.scheduler.http.routes": []}):
        return jobqueue.SLURMCluster(
            job_name="isn-dask",
            job_extra_directives=[*(["--gres=gpu:1"] if gpu else []), *sbatch],
            job_script_prologue=list(setup),
            processes=1 if gpu else nprocesses_nthreads(job["cores"])[0],
            python=shlex.quote(sys.executable),
            security=security,
            shared_temp_directory=key_dir,
            log_directory=log_dir,
            scheduler_options={"dashboard": False, "dashboard_address": HTTP_ON_LOOPBACK},
            worker_extra_args=["--no-dashboard", "--dashboard-address", HTTP_ON_LOOPBACK],
            **job,
        )


def _submit(cluster: Any, jobs: int) -> None:
    async def submit() -> None:
        # `scale` alone would submit in the background and only log what sbatch refuses.
        for _ in range(jobs):
            cluster.worker_spec.update(cluster.new_worker_spec())
        try:
            await cluster
        except RuntimeError as error:
            for job in cluster.workers.values():
                job.status = Status.failed  # or the cluster will not close
            reason = str(error).rpartition("stderr:")[2]
            raise ResourceError(f"Slurm refused a job: {reason}") from None

    cluster.sync(submit)


def _run(command: tuple[str, ...], cluster: Any, security: Security, log_dir: str) -> int:
    keys = security.get_tls_config_for_role("client")
    settings = {
        "DASK_DISTRIBUTED__COMM__TLS__CA_FILE": keys["ca_file"],
        "DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT": keys["cert"],
        "DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY": keys["key"],
        "DASK_ISN_DASK__WORKER_TIMEOUT": "30d",  # for as long as the jobs are queued
    }
    arguments = [*ISN_DASK, *command, "--scheduler", cluster.scheduler_address]
    with subprocess.Popen(arguments, env=os.environ | settings) as client:
        try:
            while cluster.scheduler.workers or _any_job_left(cluster):
                with suppress(subprocess.TimeoutExpired):
                    return client.wait(SQUEUE_SECONDS)
        finally:
            client.terminate()
    raise click.ClickException(
        f"Every Slurm job ended before the command did; see their logs in {log_dir}. "
        "If they ran out of time, run the same command again: a store resumes."
    )


def _any_job_left(cluster: Any) -> bool:
    listed = subprocess.run(
        ["squeue", "--me", "--all", "--noheader", "--format=%i"], capture_output=True, text=True
    )
    ours = {job.job_id for job in list(cluster.workers.values())}
    # A controller that is too busy to answer has not lost the jobs.
    return listed.returncode != 0 or not ours.isdisjoint(listed.stdout.split())


if __name__ == "__main__":
    main()
