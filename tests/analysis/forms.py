"""One small cohort's networks in every form that users can hand to an analysis."""

import numpy as np
import pandas as pd

import isn_dask as isn

N, P = 24, 30


def table(n=N, p=P, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.standard_normal((n, p)) + rng.standard_normal((n, 1))
    return pd.DataFrame(values, [f"s{i:02}" for i in range(n)], [f"g{j}" for j in range(p)])


def _dense():
    return isn.networks(table(), dtype="float64")


def _lone():
    data = table()
    data.iloc[:, [3, 11]] = 0.0
    data.iloc[5, 3] = data.iloc[8, 11] = 2.0
    data.iloc[5, 20] = 1e6
    return isn.networks(data, dtype="float64")


def _scaffold():
    pairs = np.random.default_rng(1).integers(P - 3, size=(150, 2))
    return isn.networks(table(), [(f"g{a}", f"g{b}") for a, b in pairs], dtype="float64")


def _masked():
    nets = _dense()
    return nets.where(nets.weight < 1.5)


def _stored(folder, compact):
    isn.save(_dense(), folder / "nets.zarr", compact=compact)
    return isn.load(folder / "nets.zarr")


FORMS = {
    "dense": _dense,
    "float32": lambda: isn.networks(table()),
    "lone": _lone,
    "scaffold": _scaffold,
    "sliced": lambda: _dense().isel(sample=np.arange(N)[:1:-1], edge=slice(7, 400, 2)),
    "scaled": lambda: _dense() * -3 + 1,
    "masked": _masked,
    "rechunked": lambda: abs(_dense()).chunk(sample=7, edge=100),
    "in memory": lambda: _dense().compute().transpose("edge", "sample", ...),
}
STORES = {"store": False, "compact": True}


def build(form, folder):
    return _stored(folder, STORES[form]) if form in STORES else FORMS[form]()


def tensor(nets):
    """The weights as a float64 frame of samples × (source id, target id)."""
    ids = nets.feature.values
    edges = pd.MultiIndex.from_arrays([ids[nets.source.values], ids[nets.target.values]])
    values = nets.weight.transpose("sample", "edge").values.astype(np.float64)
    return pd.DataFrame(values, nets.sample.values, edges)


def with_weights(values, samples=None):
    """Dense networks in memory that hold these (sample, edge) values."""
    n, n_edges = values.shape
    nets = isn.networks(table(max(n, 4), int((2 * n_edges) ** 0.5) + 2))
    nets = nets.isel(sample=slice(n), edge=slice(n_edges)).drop_vars(["weight", "population"])
    nets = nets.assign(weight=(("sample", "edge"), values))
    return nets if samples is None else nets.assign_coords(sample=list(samples))


def labels_of(nets, count=2):
    return pd.Series({s: "abc"[int(s[1:]) % count] for s in nets.sample.values})
