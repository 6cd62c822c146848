"""Made-up input, and a way to compare the stores made from it."""

import json

import fsspec
import numpy as np
import pandas as pd
import xxhash


def make_table(*, samples, features, seed=0):
    """Samples by features, in three groups."""
    rng = np.random.default_rng(seed)
    groups = rng.normal(size=(3, features))[np.arange(samples) % 3]
    return pd.DataFrame(
        (groups + rng.normal(size=(samples, features))).round(3),
        index=[f"patient{i}" for i in range(samples)],
        columns=[f"gene{j}" for j in range(features)],
    )


def write_table(path, *, transpose=False, **shape):
    table = make_table(**shape)
    (table.T if transpose else table).to_csv(path, sep="\t")
    return table


def contents(store):
    """A finished store's metadata, and the hash of each of its other files."""
    system, root = fsspec.url_to_fs(str(store))
    system.invalidate_cache()
    found = {
        p[len(root) + 1 :]: xxhash.xxh3_64_hexdigest(system.cat_file(p)) for p in system.find(root)
    }
    metadata = json.loads(system.cat_file(f"{root}/zarr.json"))  # parsed, as its keys have no order
    manifest = json.loads(metadata["attributes"].pop("isn_dask_store"))
    assert found.pop("sample/root.json") == found["zarr.json"]
    return found | {"zarr.json": (metadata, manifest)}
