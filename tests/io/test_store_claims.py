"""Runs that meet at one output, and runs that read the store that they replace."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.array as da
import numpy as np
import pytest
from click.testing import CliRunner

import isn_dask as isn
from isn_dask.cli import main
from isn_dask.estimation.recipe import Recipe
from isn_dask.io import stores
from isn_dask.io.stores import contents, manifest
from isn_dask.io.stores.folder import Folder
from isn_dask.io.stores.shards import ShardWriter
from isn_dask.schema import as_samples
from tests.runtime.tables import make_table


def table(seed):
    return as_samples(make_table(samples=8, features=12, seed=seed))


@pytest.fixture(autouse=True)
def _two_blocks(monkeypatch):
    monkeypatch.setattr(contents, "task_count", lambda seconds: 2)


@pytest.fixture(params=["disk", "disk without links", "s3"])
def place(request, tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError(1, "Operation not permitted")

    if request.param == "disk without links":
        monkeypatch.setattr(os, "link", refuse)
    return f"{request.getfixturevalue('bucket') if request.param == 's3' else tmp_path}/out.zarr"


def save(seed, place, **options):
    isn.save(isn.networks(table(seed)), place, **options)


def assert_saved(seed, place):
    assert isn.verify(place) == []
    np.testing.assert_array_equal(isn.load(place).weight, isn.networks(table(seed)).weight)


def write_table(seed, place):
    stores.write_samples(place, [table(seed)])


def assert_written(seed, place):
    np.testing.assert_array_equal(stores.open_samples(place), table(seed))


def before_first_call(monkeypatch, owner, name, action):
    """Let something else happen just before a step."""
    step = getattr(owner, name)

    def delayed(*arguments, **options):
        monkeypatch.setattr(owner, name, step)
        action()
        return step(*arguments, **options)

    monkeypatch.setattr(owner, name, delayed)


@pytest.mark.parametrize(("run", "check"), [(save, assert_saved), (write_table, assert_written)])
def test_of_two_runs_started_together_exactly_one_wins(place, monkeypatch, run, check):
    together, metadata = threading.Barrier(2, timeout=60), manifest.metadata

    def once_both_have_found_the_place_free(*arguments):
        files = metadata(*arguments)
        together.wait()
        return files

    monkeypatch.setattr(manifest, "metadata", once_both_have_found_the_place_free)
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(run, seed, place) for seed in (0, 1)]
    (winner,) = (seed for seed in (0, 1) if runs[seed].exception() is None)
    assert "Another run" in str(runs[1 - winner].exception())
    check(winner, place)


def test_a_run_that_is_overtaken_just_before_its_claim_loses(place, monkeypatch):
    before_first_call(monkeypatch, Folder, "write", lambda: save(1, place))
    with pytest.raises(isn.StoreError, match="Another run"):
        save(0, place)
    assert_saved(1, place)


def test_a_run_whose_store_is_overwritten_midway_stops_and_spoils_nothing(place, monkeypatch):
    before_first_call(monkeypatch, ShardWriter, "put", lambda: save(1, place, overwrite=True))
    with dask.config.set(scheduler="sync"), pytest.raises(isn.StoreError, match="Another run"):
        save(0, place)
    assert_saved(1, place)


def optimized(store):
    return dask.optimize(isn.load(store) * 2)[0]


def through_delayed(store):
    nets = isn.load(store).compute()
    weight = dask.delayed(lambda: isn.load(store).weight.values * 2)()
    return nets.assign(weight=(nets.weight.dims, da.from_delayed(weight, (8, 66), "f4")))


@pytest.mark.parametrize("doubled", [optimized, through_delayed])
def test_a_graph_that_hides_its_source_may_replace_it(place, doubled):
    save(0, place)
    isn.save(doubled(place), place, overwrite=True)
    np.testing.assert_array_equal(isn.load(place).weight, isn.networks(table(0)).weight * 2)
    assert not [key for key in Folder(place).sizes() if "partial" in key]


def test_an_interrupted_replacement_loses_neither_store(tmp_path, monkeypatch):
    def stop():
        raise KeyboardInterrupt

    save(0, tmp_path)
    before_first_call(monkeypatch, ShardWriter, "put", stop)
    with dask.config.set(scheduler="sync"), pytest.raises(KeyboardInterrupt):
        isn.save(through_delayed(tmp_path), tmp_path, overwrite=True)
    assert_saved(0, tmp_path)

    before_first_call(monkeypatch, Folder, "link", stop)
    with pytest.raises(KeyboardInterrupt):
        isn.save(optimized(tmp_path), tmp_path, overwrite=True)
    (draft,) = tmp_path.glob("*.partial")
    np.testing.assert_array_equal(isn.load(draft).weight, isn.networks(table(0)).weight * 2)


def test_a_store_names_every_device_that_wrote_it(tmp_path, monkeypatch):
    names = iter(["card 1/2"])

    def one_block_then_stop(_):
        return next(names, None) or 1 / 0

    with monkeypatch.context() as patch:
        patch.setattr(Recipe, "device_name", one_block_then_stop)
        with dask.config.set(scheduler="sync"), pytest.raises(ZeroDivisionError):
            save(0, tmp_path)
    save(0, tmp_path)
    assert isn.info(tmp_path)["devices"] == ["card 1/2", "cpu"]
    (tmp_path / "weight/c/0/1").unlink()
    save(0, tmp_path)
    assert "card 1/2, cpu" in CliRunner().invoke(main, ["info", str(tmp_path)]).output
    save(1, tmp_path, overwrite=True)
    assert isn.info(tmp_path)["devices"] == ["cpu"]
