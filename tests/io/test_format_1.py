"""Stores of format version 1, which every later release must open. Never write them again."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import isn_dask as isn
from tests import oracle

FOLDER = Path(__file__).with_name("format_1")
TABLE = pd.read_csv(FOLDER / "table.tsv", sep="\t", index_col=0)
ALL_PAIRS = list(zip(*np.triu_indices(TABLE.shape[1], 1), strict=True))
SCAFFOLD = [(0, 1), (0, 3), (2, 4)]


@pytest.mark.parametrize(
    ("name", "pairs"), [("full", ALL_PAIRS), ("compact", ALL_PAIRS), ("compact_scaffold", SCAFFOLD)]
)
def test_networks_open_whole(name, pairs):
    store = FOLDER / f"{name}.zarr"
    assert isn.verify(store) == []
    nets = isn.load(store).compute()
    assert nets.attrs["format_version"] == 1
    assert list(nets.sample) == list(TABLE.index)
    assert list(nets.feature) == list(TABLE.columns)
    assert list(zip(nets.source.values, nets.target.values, strict=True)) == pairs
    source, target = np.transpose(pairs)
    np.testing.assert_allclose(nets.population, TABLE.corr().to_numpy()[source, target], atol=1e-6)
    expected = oracle.leave_one_out(TABLE)[:, [ALL_PAIRS.index(pair) for pair in pairs]]
    oracle.assert_accurate(nets.weight, expected)


def test_weights_keep_the_name_by_which_a_store_of_changed_weights_resumes():
    assert isn.networks(TABLE).weight.data.name == "block-d1d70f751194101bce37d3bbc715ddda"


def test_plain_xarray_reads_the_full_store():
    store = FOLDER / "full.zarr"
    np.testing.assert_array_equal(xr.open_zarr(store).weight, isn.load(store).weight)


def test_an_imported_table_and_scaffold_open_whole():
    table = isn.read_samples(FOLDER / "table.zarr")
    np.testing.assert_array_equal(table.sel(sample=TABLE.index, feature=TABLE.columns), TABLE)
    pairs = isn.read_scaffold(FOLDER / "scaffold.zarr").to_numpy().tolist()
    assert pairs == [list(TABLE.columns[list(pair)]) for pair in SCAFFOLD]


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_a_store_whose_manifest_xarray_removed_is_repaired(tmp_path):
    store = shutil.copytree(FOLDER / "full.zarr", tmp_path / "full.zarr")
    nets = isn.networks(TABLE)
    assert isn.save(nets, store).computed == 0
    xr.Dataset({"age": ("sample", np.arange(6))}).to_zarr(store, mode="a")
    with pytest.raises(isn.StoreError, match="never replaced"):
        isn.save(isn.networks(TABLE + 1), store, overwrite=True)
    assert isn.save(nets, store).computed == 0
    np.testing.assert_array_equal(isn.load(store).weight, isn.load(FOLDER / "full.zarr").weight)
