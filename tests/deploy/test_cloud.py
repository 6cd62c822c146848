"""A cluster as in a cloud: a client, a scheduler, two workers and an S3 server on separate hosts.

Each host is a network namespace with a folder of its own. They share one switch, which has no way
out, and all talk TLS. Opt in, as root, with iproute2 and with SeaweedFS's `weed` on the path:

    ISN_DASK_TEST_CLOUD=1 pytest -s tests/deploy/test_cloud.py
"""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.deploy.files import DEPLOY
from tests.runtime.processes import ISN_DASK, SCRIPTS, running, wait_until

pytestmark = pytest.mark.skipif(
    not os.environ.get("ISN_DASK_TEST_CLOUD"), reason="opt in with ISN_DASK_TEST_CLOUD=1"
)

NAMES = ("s3", "scheduler", "worker1", "worker2", "client")
HOSTS = {name: f"10.77.0.{number}" for number, name in enumerate(NAMES, 1)}
SCHEDULER = f"tls://{HOSTS['scheduler']}:8786"
KEYS = {"accessKey": "dummy-key-id", "secretKey": "dummy-secret"}


class Cloud:
    def __init__(self, folder, stack):
        self.folder, self.stack = folder, stack
        self.spaces = {name: f"isn-{os.getpid()}-{name}" for name in ("switch", *HOSTS)}
        for space in self.spaces.values():
            subprocess.run(["ip", "netns", "add", space], check=True)
            stack.callback(subprocess.run, ["ip", "netns", "delete", space], check=True)
        self.ip("switch", "link add bridge0 up type bridge")
        for host, address in HOSTS.items():
            self.ip("switch", f"link add {host} type veth peer name eth0 netns {self.spaces[host]}")
            self.ip("switch", f"link set {host} master bridge0 up")
            self.ip(host, f"address add {address}/24 dev eth0")
            self.ip(host, "link set eth0 up")
            self.ip(host, "link set lo up")

    def ip(self, space, words):
        return subprocess.check_output(["ip", "-n", self.spaces[space], *words.split()])

    def sent_by(self, host):
        (link,) = json.loads(self.ip(host, "-json -stats link show eth0"))
        return link["stats64"]["tx"]["bytes"]

    def on(self, host, *command):
        """A command on a host, where `folder` is that host's own."""
        home = self.folder
        environment = {
            "PATH": os.environ["PATH"],
            "PYTHONPATH": DEPLOY.parent,
            "HOME": home,
            "TMPDIR": home,
            "DASK_CONFIG": home / "dask.yaml",
            "AWS_ENDPOINT_URL": f"https://{HOSTS['s3']}:8333",
            "AWS_CA_BUNDLE": home / "s3.crt",
            "AWS_ACCESS_KEY_ID": KEYS["accessKey"],
            "AWS_SECRET_ACCESS_KEY": KEYS["secretKey"],
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        own_folder = f'mount --bind "$0/{host}" "$0" && cd "$0" && exec "$@"'
        return [
            *("ip", "netns", "exec", self.spaces[host], "sh", "-c", own_folder, home),
            *("env", "-i", *(f"{name}={value}" for name, value in environment.items()), *command),
        ]

    def start(self, host, *command):
        log = self.stack.enter_context((self.folder / f"{host}.log").open("a"))
        return self.stack.enter_context(running(self.on(host, *command), stdout=log, stderr=log))

    def call(self, function):
        """What a function of this module returns on the client."""
        code = f"import {__name__} as m; print(m.json.dumps(m.{function.__name__}()))"
        output = subprocess.check_output(self.on("client", sys.executable, "-c", code))
        return json.loads(output.splitlines()[-1])


def give_keys(folder):
    keys = folder / "keys"
    subprocess.run([DEPLOY / "make-keys.sh", keys], check=True, capture_output=True)
    (keys / "dask.yaml").write_text(
        (DEPLOY / "dask.yaml").read_text().replace("/tls/", f"{folder}/")
    )
    request = "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=s3 -keyout s3.key -out s3.crt"
    request += f" -addext subjectAltName=IP:{HOSTS['s3']}"
    subprocess.run(request.split(), cwd=keys, check=True, capture_output=True)
    user = {"name": "test", "credentials": [KEYS], "actions": ["Admin", "Read", "List", "Write"]}
    (keys / "s3.json").write_text(json.dumps({"identities": [user]}))
    for host in HOSTS:
        shutil.copytree(keys, folder / host)


@pytest.fixture(scope="module")
def cloud(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cloud")
    give_keys(folder)
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, folder / "s3")
        cloud = Cloud(folder, stack)
        # It opens sockets in /tmp under fixed names, so it gets a /tmp of its own.
        shutil.copy(shutil.which("weed"), folder / "s3")
        weed = "mount --bind . /tmp && cd /tmp && HOME=/tmp TMPDIR=/tmp exec ./weed server -dir=."
        weed += " -ip=127.0.0.1 -master.telemetry=false -volume.max=40"
        weed += f" -s3 -s3.ip.bind={HOSTS['s3']} -s3.config=s3.json -s3.port.iceberg=0"
        cloud.start("s3", "sh", "-c", weed + " -s3.key.file=s3.key -s3.cert.file=s3.crt")
        dask = {"scheduler": ["scheduler", "--protocol", "tls"]}
        dask |= dict.fromkeys(("worker1", "worker2"), ("worker", SCHEDULER, "--nthreads", "2"))
        for host, role in dask.items():
            listen = "--host", HOSTS[host], "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
            cloud.start(host, SCRIPTS / "dask", *role, *listen)
        cloud.call(upload_the_table)
        yield cloud


def upload_the_table():
    import s3fs

    import isn_dask as isn
    from tests.runtime.tables import write_table

    def has_a_bucket():
        try:
            s3fs.S3FileSystem().mkdir("study")
        except Exception:
            time.sleep(1)
            return False
        return True

    wait_until(has_a_bucket)
    write_table("s3://study/table.tsv", samples=100, features=1600)
    isn.import_samples("s3://study/table.tsv", "s3://study/table.zarr", samples_in="rows")
    with isn.cluster(scheduler=SCHEDULER) as client:
        client.wait_for_workers(2, timeout=120)


def stored_networks():
    import isn_dask as isn

    return isn.networks(isn.read_samples("s3://study/table.zarr"))


def upload(key, size):
    import s3fs

    s3fs.S3FileSystem().pipe_file(
        f"study/plain/{key}", (os.urandom(2**20) * (size >> 20)).ljust(size)
    )


def time_saves_and_uploads():
    import isn_dask as isn
    from isn_dask.io.stores.folder import Folder

    saves, uploads, nets = [], [], stored_networks()
    with isn.cluster(scheduler=SCHEDULER) as client:
        isn.save(nets.isel(edge=slice(50_000)), "s3://study/warm.zarr")
        for turn in range(2):
            start = time.perf_counter()
            saved = isn.save(nets, f"s3://study/timed{turn}.zarr")
            saves.append(time.perf_counter() - start)
            sizes = Folder(saved.store).sizes()
            start = time.perf_counter()
            client.gather(client.map(upload, list(sizes), list(sizes.values()), pure=False))
            uploads.append(time.perf_counter() - start)
    return saved.nbytes, min(saves), min(uploads), isn.verify(saved.store)


def test_the_workers_save_beside_plain_uploads(cloud):
    nbytes, save, uploads, problems = cloud.call(time_saves_and_uploads)
    assert problems == []
    assert cloud.sent_by("client") < nbytes / 20
    print(
        f"\n{nbytes / 1e6:.0f} MB: save {nbytes / save / 1e6:.0f} MB/s, plain uploads of the same "
        f"files from the same workers {nbytes / uploads / 1e6:.0f} MB/s"
    )


def race():
    from concurrent.futures import ThreadPoolExecutor

    import isn_dask as isn

    nets, winners = stored_networks().isel(edge=slice(100)), []
    for turn in range(5):
        store = f"s3://study/race{turn}.zarr"
        with ThreadPoolExecutor(2) as pool:
            runs = [pool.submit(isn.save, nets.isel(sample=[i]), store) for i in (0, 1)]
        won = [f"patient{i}" for i in (0, 1) if not runs[i].exception()]
        winners.append((won, isn.load(store).compute()["sample"].values.tolist()))
    return winners


def test_of_two_runs_one_wins(cloud):
    for won, stored in cloud.call(race):
        assert won == stored


def compare_with_threads():
    import numpy as np

    import isn_dask as isn

    store = "s3://study/cut.zarr"
    return isn.verify(store), np.array_equal(isn.load(store).weight, stored_networks().weight)


def test_a_worker_is_cut_off_mid_run(cloud):
    before = cloud.sent_by("worker2")
    command = ISN_DASK, "networks", "s3://study/table.zarr", "-o", "s3://study/cut.zarr"
    job = cloud.start("client", *command, "--scheduler", SCHEDULER)
    wait_until(lambda: cloud.sent_by("worker2") > before + 60e6 or job.poll() is not None)
    cloud.ip("switch", "link set worker2 down")
    assert job.poll() is None
    assert job.wait() == 0, Path(cloud.folder, "client.log").read_text()
    assert "Remove worker" in Path(cloud.folder, "scheduler.log").read_text()
    assert cloud.call(compare_with_threads) == [[], True]
