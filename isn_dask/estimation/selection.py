"""Parts of networks by name. Only what a part touches is ever computed or read."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.blocks.execute import compute
from isn_dask.blocks.lazy import from_window, window_of
from isn_dask.blocks.matrices import (
    Blocks,
    Index,
    Span,
    Window,
    as_index,
    as_key,
    cut,
    digest,
    spans,
)
from isn_dask.blocks.resources import budget
from isn_dask.blocks.tasks import map_groups
from isn_dask.errors import InputError, ResourceError
from isn_dask.estimation import dataset
from isn_dask.estimation.edges import NODE, AllPairs
from isn_dask.estimation.scaffold import encode
from isn_dask.kernels import nodes as node_kernels
from isn_dask.kernels.triangle import positions_of
from isn_dask.notes import counted, note, recording, size_text, some
from isn_dask.schema import (
    EDGE,
    FEATURE,
    NOTES,
    POSITION,
    SAMPLE,
    SOURCE,
    TARGET,
    WEIGHT,
    cut_features,
    weights_of,
)

LISTED_EDGES = 2**20  # a dense sub-network with more edges is not listed, but found by arithmetic
SLAB = 2**22  # edges that one step holds


def select(
    nets: xr.Dataset, *, samples: Any = None, features: Any = None, edges: Any = None
) -> xr.Dataset:
    """A part of the networks, by name. It is as lazy as they are, and its weights are theirs.

    Args:
        samples: An id or several, kept in the order given. An unknown one is an error.
        features: Keep the edges among these. Unknown ones are left out and reported.
        edges: Keep these pairs of ids, each in either order: one pair, a list of pairs, or a table
            with `source` and `target`. Pairs that the networks lack are left out and reported.

    Returns:
        A networks Dataset. With `features` or `edges`, `feature` holds only the features named, and
        `source` and `target` are positions among those. Features and edges keep the networks'
        order.

    >>> import isn_dask as isn
    >>> nets = isn.networks(isn.simulate.cohort(30, 10).tables["rna"])
    >>> isn.select(nets, features=["G01", "G02", "G05"]).weight.shape
    (30, 3)
    """
    features_of(nets)
    nets = dataset.with_edge_index(nets)  # anew, as the features may have been renamed
    with recording() as notes:
        if samples is not None:
            nets = nets.isel({SAMPLE: as_key(as_index(sample_positions(nets, samples)))})
        if features is not None:
            nets = _among(nets, _ids(features))
        if edges is not None:
            nets = _named(nets, edges)
    return nets.assign_attrs({NOTES: [*nets.attrs.get(NOTES, ()), *notes]}) if notes else nets


def to_frame(nets: xr.Dataset) -> pd.DataFrame:
    """One row for each sample and edge: `sample`, `source`, `target` (as ids) and `weight`.

    The ids are categorical. Use `select` first: a table that would not fit in memory is refused.
    """
    features, weight = features_of(nets), weights_of(nets)
    n, n_edges = weight.shape
    check_fits(f"A table of {weight.size:,} rows", weight.size * (12 + weight.dtype.itemsize))
    values, source, target = fetch(weight.data, nets[SOURCE].data, nets[TARGET].data)
    check_ends(len(features), source, target)
    codes, samples = pd.factorize(weight.get_index(SAMPLE))
    columns = {
        SAMPLE: pd.Categorical.from_codes(codes, samples.rename(None)).repeat(n_edges),
        SOURCE: pd.Categorical.from_codes(np.tile(source, n), features.rename(None)),
        TARGET: pd.Categorical.from_codes(np.tile(target, n), features.rename(None)),
        WEIGHT: values.flatten() if values is weight.data else values.ravel(),
    }
    return pd.DataFrame(columns, copy=False)


def adjacency(nets: xr.Dataset, sample: Any = None, *, fill: float = 0.0) -> pd.DataFrame:
    """One sample's network as a symmetric feature × feature table.

    `fill` goes on the diagonal and wherever there is no edge. `sample` may be left out if the
    networks have only one.
    """
    features, weight = features_of(nets), weights_of(one_sample(nets, sample))
    dtype = np.result_type(weight.dtype, np.float32)
    what = f"An adjacency matrix of {counted(len(features), FEATURE)}"
    check_fits(what, len(features) ** 2 * dtype.itemsize)
    matrix = np.full((len(features),) * 2, fill, dtype)
    arrays = weight.data[0], nets[SOURCE].data, nets[TARGET].data
    for part in cut(range(weight.shape[1]), SLAB):
        values, source, target = fetch(*(array[as_key(part)] for array in arrays))
        check_ends(len(features), source, target)
        node_kernels.scatter(values.astype(dtype, copy=False), source, target, matrix)
    node_kernels.mirror(matrix)
    return pd.DataFrame(matrix, features, features, copy=False)


def features_of(nets: Any) -> pd.Index:
    """The ids that `source` and `target` point to."""
    if not isinstance(nets, xr.Dataset) or not {SOURCE, TARGET, FEATURE} <= set(nets.variables):
        raise InputError(
            "Expected a networks Dataset, with `source`, `target` and `feature`, as `networks` and "
            "`load` return. To use changed weights, pass `nets.assign(weight=...)`."
        )
    weights_of(nets)
    features, window = nets.get_index(FEATURE), window_of(nets[SOURCE].data)
    n_nodes = getattr(window and window.blocks, "n_nodes", len(features))
    if not np.array_equal(nets[POSITION].values, np.arange(n_nodes)):
        raise cut_features()
    return features


def is_dense(nets: xr.Dataset) -> bool:
    """Whether the edges are provably all pairs of features, in order."""
    windows = [window_of(nets[end].data) for end in (SOURCE, TARGET)]
    return all(
        window is not None
        and isinstance(window.blocks, AllPairs)
        and window.has_all_columns
        and list(window.rows) == [side]
        for side, window in enumerate(windows)
    )


def sample_positions(nets: xr.Dataset, samples: Any) -> np.ndarray:
    """Where the samples with these ids are."""
    wanted, known = _ids(samples), nets.get_index(SAMPLE).astype(str)
    first = np.flatnonzero(~known.duplicated())
    found = known[first].get_indexer(wanted)
    if not len(wanted) or (found < 0).any():
        raise InputError(
            f"The networks have no sample {some(wanted[found < 0]) or 'in an empty list'}. "
            f"Their samples are {some(known, 3)}."
        )
    return first[found]


def one_sample(nets: xr.Dataset, sample: Any) -> xr.Dataset:
    """The networks cut down to one sample, which need not be named if it is the only one."""
    nets = select(nets, samples=sample)
    if nets.sizes[SAMPLE] != 1:
        raise InputError(f"Name one sample, out of {some(nets.get_index(SAMPLE), 3)}.")
    return nets


def edge_names(nets: xr.Dataset, positions: np.ndarray) -> pd.DataFrame:
    """The `source` and `target` ids of the edges at these positions."""
    features, (distinct, back) = features_of(nets), np.unique(positions, return_inverse=True)
    source, target = fetch(nets[SOURCE].data[distinct], nets[TARGET].data[distinct])
    check_ends(len(features), source, target)
    return pd.DataFrame({SOURCE: features[source[back]], TARGET: features[target[back]]})


def fetch(*arrays: Any) -> tuple[np.ndarray, ...]:
    """The arrays in memory. Those that already are go to no scheduler."""
    lazy = [array for array in arrays if not isinstance(array, np.ndarray)]
    computed = iter(compute(*lazy, label="Looking up") if lazy else ())
    return tuple(a if isinstance(a, np.ndarray) else next(computed) for a in arrays)


def check_fits(what: str, nbytes: float) -> None:
    """Refuse a result that is larger than this process may hold."""
    limit = budget()
    if nbytes > max(limit.spare(), 2**26):
        raise ResourceError(
            f"{what} takes {size_text(nbytes)}, but the memory limit is {size_text(limit.memory)}. "
            "Choose fewer samples, features or edges with `select`."
        )


def check_ends(n_features: int, *ends: np.ndarray) -> None:
    """Refuse positions that point outside `feature`."""
    if any(len(end) and not 0 <= end.min() <= end.max() < n_features for end in ends):
        raise cut_features()


def _ids(ids: Any) -> pd.Index:
    ids = ids.values.tolist() if isinstance(ids, xr.DataArray) else ids
    several = isinstance(ids, Iterable) and not isinstance(ids, str)
    return pd.Index([str(item) for item in (ids if several else [ids])], dtype=object).unique()


def _among(nets: xr.Dataset, wanted: pd.Index) -> xr.Dataset:
    features = nets.get_index(FEATURE)
    chosen, unknown = features.isin(wanted), wanted[~wanted.isin(features)]
    nodes = np.flatnonzero(chosen)
    if len(nodes) < 2:
        raise InputError(
            f"An edge needs 2 features, but the networks have {len(nodes)} of the {len(wanted):,} "
            f"named ({some(wanted, 3)}). Their features are {some(features, 3)}."
        )
    if len(unknown):
        note(f"Left out {counted(len(unknown), FEATURE)} that the networks lack: {some(unknown)}.")
    if is_dense(nets):
        return _dense_part(nets, nodes)
    positions, ends = _search(nets, lambda j, k: chosen[j] & chosen[k])
    if not len(positions):
        raise InputError(f"The networks have no edge among {some(features[nodes])}.")
    return _part(nets, positions, nodes, np.searchsorted(nodes, ends).astype(NODE))


def _named(nets: xr.Dataset, edges: Any) -> xr.Dataset:
    if isinstance(edges, tuple | list) and len(edges) == 2 and all(map(np.isscalar, edges)):
        edges = [edges]
    features, (codes, names) = nets.get_index(FEATURE), encode(edges)
    low, high = np.sort(np.append(features.get_indexer(names), -1)[codes], axis=0)
    keys = np.where((low >= 0) & (low < high), _keys(low, high), -1)
    wanted = np.unique(keys[keys >= 0])
    if is_dense(nets):
        ends = np.stack([wanted >> 32, wanted & 0xFFFFFFFF])
        positions = positions_of(ends[0], ends[1], len(features))
    else:
        positions, ends = _search(nets, lambda j, k: pd.Index(_keys(j, k)).isin(wanted))
    absent = codes[:, ~np.isin(keys, _keys(*ends))]
    labels = np.append(names.to_numpy(), "")
    lacking = labels[absent[0]] + " – " + labels[absent[1]]
    if not len(positions):
        raise InputError(
            f"The networks have no edge {some(lacking, 3) or 'in an empty list'}. Their features "
            f"are {some(features, 3)}."
        )
    if len(lacking):
        note(f"Left out {counted(len(lacking), 'pair')} that the networks lack: {some(lacking)}.")
    nodes = np.unique(ends)
    return _part(nets, positions, nodes, np.searchsorted(nodes, ends).astype(NODE))


def _part(nets: xr.Dataset, positions: np.ndarray, nodes: np.ndarray, ends: Any) -> xr.Dataset:
    bare = dataset.without_edge_index(nets).drop_vars([SOURCE, TARGET])
    part = bare.isel({EDGE: as_key(as_index(positions)), FEATURE: nodes})
    return _renumbered(part, ends)


def _renumbered(part: xr.Dataset, ends: Any) -> xr.Dataset:
    (source, target), numbers = ends, dataset.positions(part.sizes[FEATURE])
    labels = {SOURCE: (EDGE, source), TARGET: (EDGE, target), POSITION: numbers}
    return dataset.with_edge_index(part.assign_coords(labels))


def _dense_part(nets: xr.Dataset, nodes: np.ndarray) -> xr.Dataset:
    nets = dataset.without_edge_index(nets)
    pairs, n_features = AllPairs(len(nodes)), nets.sizes[FEATURE]
    ends = dataset.lazy_ends(pairs).values()
    along = {
        k: v for k, v in nets.variables.items() if EDGE in v.dims and k not in (SOURCE, TARGET)
    }
    windows = {k: window_of(v.data) for k, v in along.items() if v.dims[-1] == EDGE}
    if len(pairs) <= LISTED_EDGES or not all(map(windows.get, along)):
        source, target = nodes[pairs.band(range(len(pairs)))]
        return _part(nets, positions_of(source, target, n_features), nodes, ends)
    part = nets.drop_dims(EDGE).isel({FEATURE: nodes})
    for name, window in windows.items():
        assert window is not None
        among = replace(window, blocks=Among(window, nodes, n_features), columns=range(len(pairs)))
        part[name] = along[name].dims, from_window(among, (0, 1)[-along[name].ndim :])
    return _renumbered(part, ends).set_coords(list(nets.coords))


class Among(Blocks):
    """The columns of a dense window that join some nodes, without a list of them."""

    def __init__(self, window: Window, nodes: np.ndarray, n_nodes: int) -> None:
        self.window, self.nodes, self.n_nodes = window, nodes, n_nodes
        self.pairs, inner = AllPairs(len(nodes)), window.blocks
        self.shape = (inner.shape[0], len(self.pairs))
        self.token = digest(inner.token, window.columns, nodes)
        self.device, self.pinned = inner.device, inner.pinned
        shared = "dtype", "block_shape", "cost", "by_row", "held_bytes", "task_bytes"
        vars(self).update({name: getattr(inner, name) for name in (*shared, "locations")})

    def band(self, columns: Index) -> Any:
        return self.window.blocks.band(self._inner(columns))

    def fill(self, band: Any, rows: Index, out: np.ndarray) -> None:
        self.window.blocks.fill(band, rows, out)

    def fresh(self, rows: Index, columns: Index, on_device: bool = False) -> Any:
        return self.window.blocks.fresh(rows, self._inner(columns), on_device)

    def device_name(self) -> str:
        return self.window.blocks.device_name()

    def _inner(self, columns: Index) -> Index:
        source, target = self.nodes[self.pairs.band(columns)]
        return self.window.take(columns=positions_of(source, target, self.n_nodes)).columns


def _search(nets: xr.Dataset, test: Callable[..., np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The positions and the (2, n) ends of the edges that pass `test(source, target)`."""
    ends, n_edges = [nets[SOURCE].data, nets[TARGET].data], nets.sizes[EDGE]
    n_features = nets.sizes[FEATURE]

    def passing(first: int, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        check_ends(n_features, source, target)
        at = np.flatnonzero(test(source, target))
        return np.stack([at + first, source[at], target[at]])

    def scan(span: Span, *windows: Window) -> np.ndarray:
        parts = (window.take(columns=span.columns).read()[0] for window in windows)
        return passing(span.columns.start, *parts)

    if n_edges <= SLAB:
        table = passing(0, *fetch(*ends))
    else:
        tasks = map_groups(scan, ends, spans(n_edges, -(-n_edges // SLAB)))
        table = np.hstack(compute(*tasks, label="Finding edges"))
    return table[0], table[1:]


def _keys(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    return source.astype(np.int64) << 32 | target
