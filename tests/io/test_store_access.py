"""Stores reached in other ways than on a disk, and by other programs."""

import json
import shutil

import fsspec
import numpy as np
import pytest
import xarray as xr
import zarr

import isn_dask as isn
from isn_dask.io import stores
from isn_dask.schema import as_samples
from tests.io.servers import Files, GoogleStorage, serving
from tests.runtime.tables import contents, make_table

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")


def networks(seed=0):
    table = make_table(samples=8, features=12, seed=seed)
    return isn.networks(table.rename(index={"patient0": 'é "\n'}))


@pytest.fixture
def store(tmp_path):
    isn.save(networks(), tmp_path / "nets [1].zarr")
    return tmp_path / "nets [1].zarr"


def assert_whole(store, nets):
    assert isn.verify(store) == []
    assert isn.info(store)["shards_present"] == isn.info(store)["shards"]
    xr.testing.assert_identical(isn.load(store).compute(), nets.compute())


@pytest.mark.parametrize("ranges", [False, True])
def test_over_http(store, ranges):
    with serving(Files, folder=store.parent, ranges=ranges) as server:
        url = f"{server.url}/{store.name}"
        assert_whole(url, networks())
        (store / "weight/c/0/0").write_bytes(b"short")
        (store / "source/c/0").unlink()
        assert isn.verify(url) == ["source/c/0 is missing", "weight/c/0/0 fails its checksum"]


@pytest.mark.parametrize("inner", ["", "nets [1].zarr"])
def test_in_a_zip_file(store, tmp_path_factory, inner):
    name = tmp_path_factory.mktemp("zipped") / "nets"
    archive = shutil.make_archive(name, "zip", store.parent if inner else store)
    assert_whole(f"zip://{inner}::{archive}", networks())


@pytest.fixture
def google_bucket(monkeypatch):
    monkeypatch.setenv("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")  # that asks Google itself
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    gcsfs = pytest.importorskip("gcsfs")
    assert gcsfs.GCSFileSystem is gcsfs.core.GCSFileSystem
    with serving(GoogleStorage, objects={}, uploads={}) as server:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", server.url)
        options = {"token": "anon", "project": "dummy", "endpoint_url": server.url}
        for protocol in ("gs", "gcs"):
            monkeypatch.setitem(fsspec.config.conf, protocol, options)
        yield "gs://bucket"


@pytest.mark.parametrize("service", ["bucket", "google_bucket"], ids=["s3", "google"])
def test_in_object_storage_with_brackets_in_the_url(service, request):
    root = request.getfixturevalue(service)
    table = as_samples(make_table(samples=8, features=12))
    stores.write_samples(f"{root}/in[1].zarr", [table])
    xr.testing.assert_equal(isn.read_samples(f"{root}/in[1].zarr"), table)

    store = f"{root}/nets[1].zarr"
    isn.save(networks(1), store)
    isn.save(networks() * 2, store, overwrite=True)
    assert_whole(store, networks() * 2)
    system, path = fsspec.url_to_fs(store)
    system.pipe_file(f"{path}/weight/c/0/0", b"short")
    assert isn.verify(store) == ["weight/c/0/0 fails its checksum"]


def test_a_store_that_another_process_finishes_on_s3_is_seen(bucket, store):
    url = f"{bucket}/nets.zarr"
    s3 = fsspec.filesystem("s3", skip_instance_cache=True)  # shares no cache with this process's
    files = {p.relative_to(store): p.read_bytes() for p in store.rglob("*") if p.is_file()}
    manifest = json.loads(zarr.open_group(store).attrs["isn_dask_store"])
    s3.pipe_file(f"{url}/unfinished.json", json.dumps(manifest | {"finished": False}).encode())
    with pytest.raises(isn.StoreError, match="unfinished run"):
        isn.save(networks(1), url)
    assert not isn.info(url)["finished"]
    s3.pipe({f"{url}/{key}": content for key, content in files.items()})
    s3.rm_file(f"{url}/unfinished.json")
    assert isn.save(networks(), url).computed == 0


def test_tensorstore_reads_the_numbers_and_the_ids(store):
    tensorstore, nets = pytest.importorskip("tensorstore"), networks()

    def read(driver, key):
        spec = {"driver": driver, "kvstore": {"driver": "file", "path": f"{store}/{key}"}}
        return tensorstore.open(spec).result().read().result()

    for name, variable in nets.drop_vars("edge").variables.items():
        text = variable.dtype == object
        found = read("json", f"{name}/values.json").item() if text else read("zarr3", f"{name}/")
        np.testing.assert_array_equal(found, variable)


def ages(nets):
    return xr.Dataset({"age": ("sample", np.arange(8.0))}, {"sample": nets["sample"].values})


APPENDS = {
    "bare": lambda store: ages(networks()).drop_vars("sample"),
    "with ids": lambda store: ages(networks()),
    "with the attributes": lambda store: ages(networks()).assign_attrs(xr.open_zarr(store).attrs),
}


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize("append", APPENDS)
def test_a_variable_that_xarray_appends_loads_and_outlasts_a_repair(tmp_path, append, compact):
    nets = networks()
    isn.save(nets, tmp_path, compact=compact)
    APPENDS[append](tmp_path).to_zarr(tmp_path, mode="a")
    both = nets.assign(age=("sample", np.arange(8.0)))
    assert_whole(tmp_path, both)
    assert isn.save(nets, tmp_path, compact=compact).computed == 0
    next(tmp_path.glob("*/c/0/0")).unlink()
    assert isn.save(nets, tmp_path, compact=compact).computed == 1
    assert_whole(tmp_path, both)

    isn.save(networks(1), tmp_path, overwrite=True)  # other patients must not inherit the ages
    assert not (tmp_path / "age").exists()


def test_an_append_that_reorders_the_ids_is_damage(store):
    ages(networks()).isel(sample=slice(None, None, -1)).to_zarr(store, mode="a")
    with pytest.raises(isn.StoreError, match="sample/c/0 fails its checksum"):
        isn.load(store)
    isn.save(networks(), store)
    assert_whole(store, networks())


def test_an_attribute_that_zarr_adds_loads(store):
    zarr.open_group(store).attrs["study"] = "x"
    assert_whole(store, networks().assign_attrs(study="x"))


@pytest.mark.parametrize(
    "damage",
    [
        lambda root: root.unlink(),
        lambda root: root.write_bytes(root.read_bytes()[:-9]),
        lambda root: root.write_text(root.read_text().replace("pearson", "qearson")),
    ],
)
def test_a_damaged_root_is_repaired(store, damage):
    clean = contents(store)
    damage(store / "zarr.json")
    assert [problem.split()[0] for problem in isn.verify(store)] == ["zarr.json"]
    assert isn.save(networks(), store).computed == 0
    assert contents(store) == clean


def test_a_save_that_changes_only_attributes_is_not_skipped(store):
    noted = networks().assign_attrs(notes=["checked"])
    assert isn.save(noted, store).computed == 0
    assert_whole(store, noted)
    for name in ("weight", "sample", "source"):
        described = networks()
        described[name].attrs["about"] = name
        with pytest.raises(isn.StoreError, match="overwrite"):
            isn.save(described, store)
        isn.save(described, store, overwrite=True)
        assert isn.load(store)[name].attrs == {"about": name}
