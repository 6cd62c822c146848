import json
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import isn_dask as isn
from isn_dask.blocks.matrices import cut
from isn_dask.cli import main
from isn_dask.io import stores
from isn_dask.io.stores import contents, inputs, saving
from isn_dask.schema import as_samples

IDS = ["001", "NA", "=1+1", "é ü", "a/b", "<i>", *"stuvwxy"]


def table(seed=0, p=40):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(len(IDS), p)), IDS)


def files(folder):
    return {
        p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()
    }


def flip(path, position):
    content = bytearray(path.read_bytes())
    content[position] ^= 1
    path.write_bytes(content)


@pytest.fixture(autouse=True, scope="module")
def _many_shards_and_chunks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(contents, "task_count", lambda seconds: 4)
        patch.setattr(contents, "CHUNK_BYTES", 256)
        patch.setattr(inputs, "CHUNK_BYTES", 128)
        patch.setattr(inputs, "SHARD_BYTES", 2000)
        yield


@pytest.fixture
def nets():
    return isn.networks(table())


@pytest.fixture
def store(nets, tmp_path):
    isn.save(nets, tmp_path / "nets [1].zarr")
    return tmp_path / "nets [1].zarr"


def own_variables(nets):
    nets = nets.assign_coords(group=("sample", list("ababababababa"))).assign_attrs(study="x")
    return nets.assign(strong=nets.weight > 1, rank=("edge", np.arange(nets.sizes["edge"])))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "change",
    [
        lambda nets: nets,
        lambda nets: nets.compute(),
        lambda nets: nets.where(nets.weight > 0).drop_vars("population"),
        lambda nets: nets * 0,
        lambda nets: nets.isel(sample=[5, 0], edge=slice(700, 3, -7)),
        lambda nets: nets.isel(edge=[3]),
        own_variables,
    ],
)
def test_what_is_saved_comes_back_here_and_through_plain_xarray(nets, tmp_path, change):
    nets = change(nets)
    isn.save(nets, tmp_path)
    xr.testing.assert_identical(isn.load(tmp_path).compute(), nets.compute())
    plain, nets = xr.open_zarr(tmp_path), nets.drop_vars("edge")
    assert set(plain.coords) == set(nets.coords)
    for name, variable in nets.variables.items():
        np.testing.assert_equal(plain[name].values.tolist(), variable.values.tolist())
    assert isn.verify(tmp_path) == []


def test_zarr_checks_our_checksums(store):
    assert zarr.open_group(store).metadata.zarr_format == 3
    flip(store / "weight/c/0/1", 5)
    with pytest.raises(ValueError, match="checksum"):
        xr.open_zarr(store).compute()


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize("scaffold", [None, [(1, 2), (9, 3), (3, 4), (30, 0)]])
def test_selections_from_a_store(tmp_path, compact, scaffold):
    nets = isn.networks(table(), scaffold)
    isn.save(nets, tmp_path, compact=compact)
    whole = nets.compute()
    for opened in (
        isn.load(tmp_path),
        xr.open_dataset(tmp_path, engine="isn_dask"),
        xr.open_dataset(tmp_path, engine="isn_dask", chunks={}),
    ):
        for key in ({"edge": [-1, 0, 2, 0], "sample": [12, 3, 4]}, {"sample": 7}, {"edge": 1}):
            xr.testing.assert_allclose(opened.isel(key).compute(), whole.isel(key))
        np.testing.assert_allclose(isn.distances(opened), isn.distances(whole), atol=1e-5)
        assert isinstance(opened.compute().weight.data, np.ndarray)
        assert opened.attrs == nets.attrs


def test_a_compact_store_holds_the_input_and_its_selection(tmp_path):
    nets = isn.networks(table(p=3000)).isel(sample=[9, 2], edge=slice(5, None, 2))
    assert isn.save(nets, tmp_path / "a", compact=True).nbytes < 1.2 * table(p=3000).size * 8
    isn.save(isn.load(tmp_path / "a").isel(edge=[8, 1]), tmp_path / "b", compact=True)
    xr.testing.assert_identical(isn.load(tmp_path / "b"), nets.isel(edge=[8, 1]))


@pytest.mark.parametrize("scaffold", [None, [(1, 2), (9, 3), (3, 4), (30, 0)]])
@pytest.mark.parametrize("chosen", [{"features": [9, 3, 4, 7]}, {"edges": [(4, 3), (0, 30)]}])
def test_a_selection_by_name_can_be_compact(tmp_path, scaffold, chosen):
    part = isn.select(isn.networks(table(), scaffold), samples=["NA", "s"], **chosen)
    isn.save(part, tmp_path / "a", compact=True)
    isn.save(isn.load(tmp_path / "a"), tmp_path / "b", compact=True)
    xr.testing.assert_identical(isn.load(tmp_path / "b").compute(), part.compute())


@pytest.mark.parametrize(
    "change",
    [
        lambda n: n * 2,
        lambda n: n.compute(),
        lambda n: n.assign(population=-n.population),
        own_variables,
    ],
)
def test_changed_networks_cannot_be_compact(nets, tmp_path, change):
    with pytest.raises(isn.InputError, match="Save a full store"):
        isn.save(change(nets), tmp_path, compact=True)


DAMAGE = {
    "flipped value": lambda path: flip(path, 9),
    "flipped index": lambda path: flip(path, -9),
    "deleted": lambda path: path.unlink(),
    "emptied": lambda path: path.write_bytes(b""),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:-50]),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "misplaced": lambda path: shutil.copy(path.with_name("0"), path),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_raises_and_is_repaired_alone(nets, store, damage):
    clean, opened, shard = files(store), isn.load(store), store / "weight/c/0/2"
    DAMAGE[damage](shard)
    for read in (opened.compute, lambda: isn.distances(isn.load(store))):
        with pytest.raises(isn.StoreError, match="weight/c/0/2"):
            read()
    assert [problem.split()[0] for problem in isn.verify(store)] == ["weight/c/0/2"]
    neighbour = shard.with_name("1").stat().st_ino
    saved = isn.save(nets, store)
    assert (saved.computed, saved.kept) == (1, 3)
    assert shard.with_name("1").stat().st_ino == neighbour
    assert files(store) == clean


@pytest.mark.parametrize("key", ["sample/c/0", "weight/zarr.json"])
@pytest.mark.parametrize("damage", ["flipped value", "deleted"])
def test_damaged_labels_and_metadata_raise_and_are_repaired(nets, store, key, damage):
    clean = files(store)
    DAMAGE[damage](store / key)
    with pytest.raises(isn.StoreError, match=key):
        isn.load(store)
    assert isn.save(nets, store).computed == 0
    assert files(store) == clean


def interrupt(nets, store, **options):
    def write_some(claim, arrays, span, *views):
        if span.columns.start > 300:
            raise KeyboardInterrupt
        return write_band(claim, arrays, span, *views)

    write_band = saving._write_band
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(saving, "_write_band", write_some)
        patch.setattr(saving, "compute", one_by_one)
        with pytest.raises(KeyboardInterrupt):
            isn.save(nets, store, **options)


def one_by_one(*tasks, label=None):
    return [task.compute(scheduler="sync") for task in tasks]


@pytest.mark.parametrize("overwrite", [False, True])
def test_an_interrupted_store_opens_nowhere_and_then_continues(nets, store, tmp_path, overwrite):
    again = tmp_path / "again"
    if overwrite:
        isn.save(isn.networks(table(1, 60)).assign(extra=("sample", range(13))), again)
    interrupt(nets, again, overwrite=overwrite)
    (again / "weight/c/0/3.1234.partial").write_bytes(b"left by a crash")
    with pytest.raises(isn.StoreError, match="unfinished"):
        isn.load(again)
    for opening in (
        lambda: xr.open_zarr(again),
        lambda: zarr.open_array(again / "weight", mode="r"),
    ):
        with pytest.raises((FileNotFoundError, ValueError)):
            opening()
    with pytest.raises(isn.StoreError, match="unfinished run with other input"):
        isn.save(isn.networks(table(), dtype="float64"), again)
    assert isn.info(again)["shards_present"] == 8
    saved = isn.save(isn.networks(table(), memory="2GB"), again, overwrite=overwrite)
    assert (saved.computed, saved.kept) == (2, 2)
    assert files(again) == files(store)


def test_a_store_is_not_continued_with_weights_that_only_claim_to_be_the_same(nets, tmp_path):
    def named_alike(factor):
        data = nets.weight.data.map_blocks(lambda block: block * factor, name="mine-1", dtype="f4")
        return nets.assign(weight=(("sample", "edge"), data))

    interrupt(named_alike(2), tmp_path)
    with pytest.raises(isn.StoreError, match="other input"):
        isn.save(named_alike(3), tmp_path)


def one_cell_changed():
    data = table()
    data.iloc[3, 39] += 1e-9
    return data


@pytest.mark.parametrize(
    "other",
    [
        lambda: isn.networks(one_cell_changed()),
        lambda: isn.networks(table().rename(index={"s": "S"})),
        lambda: isn.networks(table(), [(1, 2)]),
        lambda: isn.networks(table()).assign_attrs(study="x"),
    ],
)
def test_other_networks_need_overwrite(nets, store, other):
    clean, opened = files(store), isn.load(store)
    assert isn.save(nets, store).computed == 0
    with pytest.raises(isn.StoreError, match="overwrite"):
        isn.save(other(), store)
    assert files(store) == clean
    (store / "my notes.txt").write_text("mine")
    isn.save(other(), store, overwrite=True)
    xr.testing.assert_identical(isn.load(store), other())
    assert (store / "my notes.txt").read_text() == "mine"
    with pytest.raises(isn.StoreError, match="replaced"):
        opened.compute()


def test_overwrite_replaces_nothing_but_a_store_of_networks(nets, tmp_path):
    (tmp_path / "thesis").mkdir()
    (tmp_path / "thesis/draft.tex").write_text("years")
    xr.Dataset({"a": 1}).to_zarr(tmp_path / "foreign", consolidated=False)
    stores.write_samples(tmp_path / "input", [as_samples(table())])
    before = files(tmp_path)
    for name in ("thesis", "thesis/draft.tex", "foreign", "input", "."):
        with pytest.raises(isn.StoreError, match="never replaced"):
            isn.save(nets, tmp_path / name, overwrite=True)
    assert files(tmp_path) == before


def test_a_run_that_cannot_start_leaves_the_old_store_whole(nets, store, tmp_path):
    def broken(block):
        raise ZeroDivisionError

    clean, link = files(store), tmp_path / "link"
    link.symlink_to(store)
    huge = isn.networks(np.random.default_rng(0).normal(size=(200, 200_000)))
    attempts = [
        (isn.load(link) * 2, isn.StoreError, "read from"),
        (isn.load(store).isel(sample=[1]), isn.StoreError, "read from"),
        (xr.open_zarr(store) * 2, isn.StoreError, "read from"),
        (xr.open_dataset(store, engine="isn_dask").isel(sample=[1]), isn.StoreError, "read from"),
        (nets.assign_attrs(bad=object()), isn.InputError, "attribute"),
        (nets.assign(name=("edge", ["a"] * 780)), isn.InputError, "only numbers"),
        (
            nets.assign(
                weight=(
                    nets.weight.dims,
                    nets.weight.data.map_blocks(broken, dtype="f4", meta=np.empty((0, 0), "f4")),
                )
            ),
            ZeroDivisionError,
            None,
        ),
        (huge, isn.ResourceError, r"needs 1[0-9.]+ TB, but its disk has .* free"),
    ]
    for attempt, error, message in attempts:
        with pytest.raises(error, match=message):
            isn.save(attempt, store, overwrite=True)
    assert files(store) == clean


def test_a_later_format_is_refused(store):
    root = json.loads((store / "zarr.json").read_text())
    manifest = json.loads(root["attributes"]["isn_dask_store"]) | {"format_version": 99}
    root["attributes"]["isn_dask_store"] = json.dumps(manifest)
    (store / "zarr.json").write_text(json.dumps(root))
    with pytest.raises(isn.StoreError, match=r"version 99.*Upgrade"):
        isn.load(store)


@given(st.sampled_from(["sample", "feature"]), st.integers(1, 90), st.sampled_from(["f4", "i2"]))
@settings(max_examples=12)
def test_a_table_written_in_pieces(tmp_path_factory, dim, size, dtype):
    path = tmp_path_factory.mktemp("table")
    data = as_samples((table(p=90) * 9).astype(dtype)).assign_attrs(kind="x", notes=["n"])
    data = data.assign_coords(chrom=("feature", ["1", "X"] * 45), age=("sample", range(13)))
    stores.write_samples(
        path, (data.isel({dim: list(p)}) for p in cut(range(data.sizes[dim]), 4 * size))
    )
    xr.testing.assert_identical(stores.open_samples(path).rename(None), data)
    np.testing.assert_array_equal(xr.open_zarr(path)["values"], data)


def test_a_table_and_its_store_give_the_same_networks(nets, store, tmp_path):
    stores.write_samples(tmp_path / "table", [as_samples(table())])
    assert isn.save(isn.networks(stores.open_samples(tmp_path / "table")), store).computed == 0


def test_a_fault_late_in_an_import_leaves_the_old_store_whole(tmp_path):
    data = as_samples(table(p=200))
    stores.write_samples(tmp_path, [data])
    clean = files(tmp_path)
    with pytest.raises(isn.StoreError, match="overwrite"):
        stores.write_samples(tmp_path, [data])
    with pytest.raises(isn.StoreError, match="is the input"):
        stores.write_samples(tmp_path, [data], overwrite=True, source=tmp_path)
    with pytest.raises(isn.InputError, match="Repeated feature ids: '0'"):
        stores.write_samples(tmp_path, [data, data[:, :1]], overwrite=True)
    assert files(tmp_path) == clean
    stores.write_samples(tmp_path, [data[:, :3]], overwrite=True)
    xr.testing.assert_equal(stores.open_samples(tmp_path), data[:, :3])
    assert len(list(tmp_path.glob("values/c/0/*"))) == 1


def test_a_scaffold_store(tmp_path):
    pairs = pd.DataFrame(np.random.default_rng(0).integers(0, 40, (1234, 2))).astype(str)
    stores.write_scaffold(tmp_path, pairs)
    np.testing.assert_array_equal(stores.open_scaffold(tmp_path), pairs)
    with pytest.raises(isn.StoreError, match="store of scaffold, not of networks"):
        isn.load(tmp_path)


def test_info_and_verify_commands(store, tmp_path):
    def run(*arguments):
        return CliRunner().invoke(main, list(map(str, arguments)))

    assert "finished, 16 of 16" in run("info", store).output
    assert json.loads(run("info", store, "--json").output)["sizes"]["edge"] == 780
    assert run("verify", store).exit_code == 0
    flip(store / "source/c/3", 0)
    failed = run("verify", store)
    assert failed.exit_code == 1
    assert "source/c/3 fails its checksum" in failed.output
    assert "no store at" in run("info", tmp_path / "nothing").output


def test_clinical_columns_come_back_with_their_gaps(nets, tmp_path):
    words = pd.Series(["a", None, "", "_", *"bbbbbbbbb"], dtype=object)
    counts = pd.array([1, None, *range(11)], dtype="Int64")
    columns = {"word": words.to_numpy(), "kind": pd.Categorical(words), "count": counts}
    isn.save(nets.assign_coords({k: ("sample", v) for k, v in columns.items()}), tmp_path)
    back = isn.load(tmp_path)
    for name in ("word", "kind"):
        assert [None if pd.isna(v) else v for v in back[name].values] == words.tolist()
    np.testing.assert_array_equal(back["count"], [1, np.nan, *range(11)])


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda n: n.assign_coords({"ER/PR": ("sample", np.arange(13))}), "named 'ER/PR'"),
        (
            lambda n: n.assign_coords(odd=("sample", np.array([1, *"abcdefghijkl"], object))),
            "`odd`",
        ),
        (lambda n: n.isel(sample=[0, 0, 1]), "Repeated sample ids"),
        (lambda n: n.sortby("feature"), "cut or reordered"),
    ],
)
def test_what_would_not_come_back_is_refused(nets, tmp_path, compact, change, cause):
    with pytest.raises(isn.InputError, match=cause):
        isn.save(change(nets), tmp_path, compact=compact)
    assert not files(tmp_path)
