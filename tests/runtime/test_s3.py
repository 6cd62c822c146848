"""Input and output on S3, against a moto server on loopback."""

import logging

import fsspec
import numpy as np
import pytest
import xarray as xr
from click.testing import CliRunner

import isn_dask as isn
from isn_dask.cli import main
from tests.runtime.tables import contents, make_table, write_table

SECRETS = ("dummy-key-id", "dummy-secret", "dummy-token", "dummy-password", "dummy-signature")


def networks():
    return isn.networks(make_table(samples=30, features=900))


def run(*arguments):
    return CliRunner().invoke(main, list(arguments), catch_exceptions=False)


def assert_no_secret(text):
    assert not [secret for secret in SECRETS if secret in text]


def test_workers_read_from_and_write_to_s3(bucket, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    table = write_table(f"{bucket}/table.tsv.gz", samples=20, features=100)
    outputs = [
        run("import", f"{bucket}/table.tsv.gz", "--samples-in", "rows", "-o", f"{bucket}/in.zarr"),
        run("networks", f"{bucket}/in.zarr", "-o", f"{bucket}/nets.zarr", "--workers", "1"),
        run("info", f"{bucket}/nets.zarr"),
        run("verify", f"{bucket}/nets.zarr"),
    ]
    assert [result.exit_code for result in outputs] == [0] * 4, [r.output for r in outputs]

    expected = isn.networks(table).weight
    np.testing.assert_allclose(isn.load(f"{bucket}/nets.zarr").weight, expected, atol=1e-6)
    np.testing.assert_allclose(xr.open_zarr(f"{bucket}/nets.zarr").weight, expected, atol=1e-6)

    stored = fsspec.filesystem("s3").cat(bucket, recursive=True, on_error="omit")
    assert len(stored) > 10
    assert_no_secret(b"".join(stored.values()).decode("latin-1"))
    assert_no_secret(caplog.text + "".join(result.output for result in outputs))


def test_resume_computes_only_what_is_missing_or_damaged(bucket, tmp_path):
    store, s3 = f"{bucket}/nets.zarr", fsspec.filesystem("s3")
    blocks = isn.save(networks(), store).computed
    isn.save(networks(), tmp_path / "clean.zarr")
    assert contents(store) == contents(tmp_path / "clean.zarr")

    s3.rm_file(f"{store}/weight/c/0/0")
    s3.pipe_file(f"{store}/weight/c/0/1", s3.cat_file(f"{store}/weight/c/0/1")[:-1])
    with pytest.raises(isn.StoreError, match="missing"):
        isn.load(store)
    saved = isn.save(networks(), store)
    assert (saved.computed, saved.kept) == (2, blocks - 2)
    assert saved.kept > 0
    assert contents(store) == contents(tmp_path / "clean.zarr")


def test_overwrite_replaces_only_a_store(bucket, tmp_path):
    store, s3 = f"{bucket}/nets.zarr", fsspec.filesystem("s3")
    other = isn.networks(make_table(samples=8, features=20))
    isn.save(networks(), store)
    s3.pipe_file(f"{store}-notes/keep.txt", b"mine")

    with pytest.raises(isn.StoreError, match="overwrite"):
        isn.save(other, store)
    isn.save(other, store, overwrite=True)
    isn.save(other, tmp_path / "clean.zarr")
    assert contents(store) == contents(tmp_path / "clean.zarr")

    for occupied in (f"{store}-notes", f"{store}-notes/keep.txt", bucket):
        with pytest.raises(isn.StoreError, match="never replaced"):
            isn.save(other, occupied, overwrite=True)
    assert s3.cat_file(f"{store}-notes/keep.txt") == b"mine"


@pytest.mark.parametrize(
    "url",
    ["s3://absent/nets.zarr", "s3://dummy-key-id:dummy-password@absent/nets.zarr"],
    ids=["no bucket", "password in the URL"],
)
def test_errors_name_the_place_but_no_credential(url, bucket, caplog):
    write_table(f"{bucket}/table.tsv", samples=8, features=20)
    for source, store in ((f"{bucket}/table.tsv", url), (url + ".tsv", f"{bucket}/nets.zarr")):
        result = run("networks", source, "--samples-in", "rows", "-o", store)
        assert result.exit_code == 1
        assert "s3://absent/nets.zarr" in result.output
        assert_no_secret(result.output + caplog.text)


def test_a_signed_url_leaves_no_signature_in_the_store(bucket, s3_environment, tmp_path, caplog):
    write_table(f"{bucket}/table.tsv", samples=8, features=20)
    fsspec.filesystem("s3").chmod(f"{bucket}/table.tsv", "public-read")
    name = bucket.removeprefix("s3://")
    url = f"{s3_environment['AWS_ENDPOINT_URL']}/{name}/table.tsv?Signature=dummy-signature"
    caplog.set_level(logging.WARNING, "werkzeug")  # the server's own log of requests
    result = run("networks", url, "--samples-in", "rows", "-o", str(tmp_path / "nets.zarr"))
    assert result.exit_code == 0, result.output
    assert_no_secret(result.output + caplog.text + str(isn.load(tmp_path / "nets.zarr").attrs))
