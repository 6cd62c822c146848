"""Binary tables, objects in memory, URLs, and importing any of them."""

import gzip
import tracemalloc

import fsspec
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xarray as xr

import isn_dask as isn
from isn_dask.io.exports.writing import plain_strings
from isn_dask.io.sheets import lines
from isn_dask.io.tables import OrientationError, arrays, spill


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(arrays, "PIECE_VALUES", 20)


@pytest.fixture
def annotated(clean):
    import anndata

    with plain_strings():
        yield lambda convert: anndata.AnnData(
            convert(clean.values),
            pd.DataFrame(index=list(clean.index)),
            pd.DataFrame(index=list(clean.columns)),
            layers={"double": convert(2 * clean.values)},
        )


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("convert", [np.array, scipy.sparse.csr_matrix, scipy.sparse.csc_matrix])
def test_anndata(convert, annotated, clean, assert_table, tmp_path):
    data = annotated(convert)
    data.write_h5ad(tmp_path / "a.h5ad")
    data.write_zarr(tmp_path / "a.zarr")
    for source in (data, tmp_path / "a.h5ad", tmp_path / "a.zarr"):
        assert_table(isn.read_samples(source), clean)
        assert_table(isn.read_samples(source, layer="double"), 2 * clean)
        assert_table(isn.import_samples(source, tmp_path / "store", overwrite=True), clean)
        with pytest.raises(isn.InputError, match=r"no layer 'counts'.*'double'"):
            isn.read_samples(source, layer="counts")


def test_parquet(clean, assert_table, tmp_path):
    path = tmp_path / "a.parquet"
    clean.T.assign(Entrez_Gene_Id=7, about="text").reset_index().to_parquet(path)
    assert_table(isn.read_samples(path), clean)
    clean.astype(np.float32).rename_axis(columns=None).to_parquet(path)
    with pytest.raises(OrientationError):
        isn.read_samples(path)
    data = isn.import_samples(path, tmp_path / "store", feature_hints=["TP53"])
    assert_table(data, clean)
    assert data.dtype == np.float32
    clean.to_parquet(path, index=False)
    with pytest.raises(isn.InputError, match="--id-column"):
        isn.read_samples(path, samples_in="rows")


@pytest.mark.parametrize("name", ["a.parquet", "a.h5ad", "a.xlsx", "a.vcf", "a.bed"])
def test_a_file_that_is_not_what_it_says(name, write):
    with pytest.raises(isn.InputError, match=name):
        isn.read_samples(write("gene\ta\nX\t1\n", name))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_zarr_from_xarray(clean, assert_table, tmp_path):
    ids = [("gene", clean.columns.to_numpy(object)), ("patient", clean.index.to_numpy(object))]
    xr.DataArray(clean.values.T, ids, name="tpm").to_zarr(tmp_path / "a.zarr")
    data = isn.read_samples(tmp_path / "a.zarr")
    assert data.chunks
    assert_table(data, clean)


def test_objects_in_memory(clean, assert_table):
    assert_table(isn.read_samples(clean), clean)
    np.testing.assert_array_equal(isn.read_samples(scipy.sparse.coo_array(clean.values)), clean)
    twice = pd.concat([clean, 3 * clean], axis=1)
    assert_table(isn.read_samples(twice, merge_features="mean"), 2 * clean)


def test_a_table_beyond_memory_is_refused_at_once():
    with pytest.raises(isn.ResourceError, match=r"8.0 TB.*isn-dask import"):
        isn.read_samples(scipy.sparse.csr_array((10**6, 10**6)))


def test_urls(bucket, formats, clean, assert_table, annotated, tmp_path):
    system = fsspec.filesystem("s3")
    system.pipe(f"{bucket}/a.tsv.gz", gzip.compress((formats / "clean.tsv").read_bytes()))
    system.pipe(f"{bucket}/a.parquet", clean.T.to_parquet())
    annotated(np.array).write_h5ad(tmp_path / "a.h5ad")
    for path in [tmp_path / "a.h5ad", *formats.glob("genotypes/*"), *formats.glob("scaffolds/s*")]:
        system.put_file(str(path), f"{bucket}/{path.name}")
    for name in ("a.tsv.gz", "a.parquet", "a.h5ad"):
        assert_table(isn.read_samples(f"{bucket}/{name}"), clean)
    isn.import_samples(f"{bucket}/a.tsv.gz", f"{bucket}/store")
    assert_table(isn.read_samples(f"{bucket}/store"), clean)
    part = {"feature": [9, 0, 1, 5], "sample": [7, 1]}
    for name in ("plink.bed", "genotypes.vcf"):
        expected = isn.read_genotypes(formats / "genotypes" / name)[part]
        assert isn.read_genotypes(f"{bucket}/{name}")[part].equals(expected)
    assert isn.read_scaffold(f"{bucket}/string_protein.links.txt").iloc[0, 0] == "TP53"


@pytest.mark.parametrize(
    "read", [isn.read_samples, isn.read_scaffold, isn.read_clinical, isn.read_positions]
)
@pytest.mark.parametrize("name", ["absent.tsv", "absent.bed", "absent.parquet", "absent.vcf"])
def test_no_credential_reaches_a_message(read, name, bucket, s3_environment):
    signed = f"{s3_environment['AWS_ENDPOINT_URL']}/{bucket[5:]}/{name}?Signature=hunter2"
    with pytest.raises(isn.IsnError, match="absent") as caught:
        read(signed.replace("://", "://me:hunter2@"))
    assert "hunter2" not in str(caught.value)
    assert caught.value.__cause__ is None


@pytest.mark.parametrize("samples_in", ["rows", "columns"])
@pytest.mark.parametrize("few_rows", [0, 1000])
@pytest.mark.parametrize("rule", ["median", "first"])
def test_import_equals_reading(samples_in, few_rows, rule, tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 3000)
    monkeypatch.setattr(spill, "_BLOCK_VALUES", 400)
    monkeypatch.setattr(spill, "_FEW_ROWS", few_rows)
    random = np.random.default_rng(0)
    ids = (
        [f"{letter}{n}" for n in random.integers(0, 40, size)]
        for letter, size in (("s", 45), ("g", 60))
    )
    frame = pd.DataFrame(random.gamma(2, size=(45, 60)), *ids).mask(random.random((45, 60)) < 0.1)
    (frame if samples_in == "rows" else frame.T).to_csv(tmp_path / "a.csv")
    options = {
        "samples_in": samples_in,
        "merge_samples": rule,
        "merge_features": rule,
        "features": [f"g{n}" for n in range(3, 40)],
        "log": True,
        "top_variable": 20,
    }
    stored = isn.import_samples(tmp_path / "a.csv", tmp_path / "store", **options)
    expected = isn.read_samples(tmp_path / "a.csv", **options)
    assert stored.chunks
    assert stored.equals(expected)
    assert stored.attrs["notes"] == expected.attrs["notes"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.csv", "store"]


def test_import_holds_a_part_of_the_table(tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "PIECE_VALUES", 200_000)
    monkeypatch.setattr(spill, "_BLOCK_VALUES", 200_000)
    table = scipy.sparse.random_array((4000, 5000), density=0.001, format="csr", rng=0)
    isn.import_samples(table[:9], tmp_path / "warm")
    tracemalloc.start()
    stored = isn.import_samples(table, tmp_path / "store")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < stored.nbytes / 2
    np.testing.assert_array_equal(stored[-50:], table[-50:].toarray())


def test_import_keeps_an_old_store(formats, clean, write, command, assert_table, tmp_path):
    store = tmp_path / "store"
    assert "8 samples × 6 features" in command("import", formats / "clean.tsv", "-o", store)
    assert "--overwrite" in command("import", formats / "clean.tsv", "-o", store, code=1)
    command("import", write("gene\ta\nX\t1\nY\tx\n"), "-o", store, "--overwrite", code=1)
    command("import", store, "-o", store, "--overwrite", code=1)
    command("import", "-o", store, code=2)
    # An option meant for the text tables of the same run must not turn a store round.
    assert_table(isn.read_samples(store, samples_in="columns"), clean)
