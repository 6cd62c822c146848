"""A Dataset as a store holds it: large arrays in shards, and the rest as small variables."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from isn_dask.blocks.lazy import window_of
from isn_dask.blocks.matrices import cut, digest, round_up
from isn_dask.blocks.resources import task_count
from isn_dask.errors import InputError
from isn_dask.estimation.selection import features_of, is_dense
from isn_dask.io.stores.folder import PARTIAL
from isn_dask.io.stores.manifest import MARKER, ROOT
from isn_dask.io.stores.shards import CHUNK_BYTES, Layout
from isn_dask.notes import some
from isn_dask.schema import (
    EDGE,
    FEATURE,
    NOTES,
    SAMPLE,
    SOURCE,
    TARGET,
    WEIGHT,
    text_ids,
    weights_of,
)

DEFINITION = "definition_"  # starts the names that a compact store keeps for itself
_NOT_PARAMETERS = (NOTES, "isn_dask_version")


@dataclass(frozen=True)
class Contents:
    """What is to be written."""

    small: xr.Dataset
    large: dict[str, xr.Variable]
    details: dict[str, Any] = field(default_factory=dict)
    identity: str | None = None
    """Stands for the values of `large`, where something else proves them."""

    @cached_property
    def fingerprint(self) -> str:
        """Equal for the same values, ids and parameters, however they are cut into blocks."""
        attrs = {k: v for k, v in self.small.attrs.items() if k not in _NOT_PARAMETERS}
        small = sorted((str(name), digest(v.values)) for name, v in self.small.variables.items())
        large = self.identity or sorted((name, token_of(v.data)) for name, v in self.large.items())
        described = {
            str(name): variable.attrs
            for name, variable in (dict(self.small.variables) | self.large).items()
            if variable.attrs.keys() - {"coordinates"}
        }
        parts = [attrs, self.details, *([described] if described else [])]
        return digest(large, small, json.dumps(parts, sort_keys=True, default=_plain))

    def layouts(self) -> dict[str, Layout]:
        """Arrays along one dimension are cut at the same columns, as suits the first of them."""
        first = {v.dims[-1]: v for v in reversed(self.large.values())}
        return {name: _layout(v, first[v.dims[-1]]) for name, v in self.large.items()}


def full_contents(nets: xr.Dataset) -> Contents:
    """Every variable of the networks, the user's own included."""
    if not isinstance(nets, xr.Dataset):
        nets = weights_of(nets).to_dataset(name=WEIGHT, promote_attrs=True)
    nets = nets.assign({WEIGHT: weights_of(nets).variable})
    if not nets[WEIGHT].size:
        raise InputError("The networks have no samples or no edges, so there is nothing to save.")
    if not {SOURCE, TARGET, FEATURE} <= set(nets.variables):
        raise InputError(
            f"These networks lack `{SOURCE}`, `{TARGET}` or `{FEATURE}`, which name their edges. "
            "Save the whole Dataset, for example `nets.assign(weight=...)`."
        )
    nets = checked_labels(nets)
    names = sorted((str(k) for k, v in nets.variables.items() if EDGE in v.dims), key=WEIGHT.__ne__)
    on_edges = " ".join(name for name in names if name in nets.coords)
    large = {}
    for name in names:
        variable = nets.variables[name].to_base_variable()
        if not set(variable.dims) <= {SAMPLE, EDGE} or variable.dtype.kind not in "biuf":
            raise InputError(
                f"`{name}` cannot be saved: along `edge`, a store holds only numbers, over (edge) "
                f"or (sample, edge). Drop it with `nets.drop_vars({name!r})`."
            )
        variable = variable if variable.dims[-1] == EDGE else variable.transpose()
        large[name] = xr.Variable(variable.dims, variable.data, variable.attrs)
        if name not in nets.coords:
            large[name].attrs = {**variable.attrs, "coordinates": on_edges}
    details = {"all_pairs": nets.sizes[FEATURE]} if is_dense(nets) else {}  # then no end is read
    return Contents(nets.drop_vars(names).compute(), large, details)


def checked_labels(nets: xr.Dataset) -> xr.Dataset:
    """The networks with unique text ids, if a store can hold the names of their variables."""
    features_of(nets)
    if bad := [name for name in nets.variables if not _is_file_name(name)]:
        raise InputError(
            f"A store cannot hold a variable named {some(bad)}: a name is text with no slash, and "
            f"does not start with a dot, `__` or `{DEFINITION}`. Use `nets.rename`."
        )
    return nets.assign_coords(
        {d: (d, text_ids(nets.get_index(d), d), nets[d].attrs) for d in (SAMPLE, FEATURE)}
    )


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else str(value)


def _is_file_name(name: Any) -> bool:
    if not isinstance(name, str) or name in ("", ROOT, MARKER) or {"/", "\\"} & set(name):
        return False
    return not name.startswith((".", "__", DEFINITION)) and not name.endswith(PARTIAL)


def token_of(array: Any) -> str:
    """Equal only for arrays with equal values."""
    if isinstance(array, da.Array):
        return window.token if (window := window_of(array)) else array.name
    rows = np.atleast_2d(array)
    return digest(*(digest(part) for part in cut(rows, max(1, 2**22 // rows.shape[1]))))


def _layout(variable: xr.Variable, leader: xr.Variable) -> Layout:
    """A shard is one task's band of columns, with all rows.

    A chunk takes about a thirty-second of the rows and as many columns as make a megabyte, so one
    row costs about 3% of the store and one column about 32 MB.
    """
    n, n_columns = leader.shape if leader.ndim == 2 else (1, leader.size)
    window, item = window_of(leader.data), leader.dtype.itemsize
    band = -(-n_columns // task_count(n * n_columns * (window.blocks.cost if window else 1e-9)))
    slabs = 32 if leader.dims[-1] == EDGE else 1  # tables are only ever read by feature
    per_shard = min(band, -(-band * item * -(-n // slabs) // CHUNK_BYTES))
    width = -(-band // per_shard)
    rows = len(variable) if variable.ndim == 2 else 1
    tallest = min(rows, max(-(-rows // slabs), CHUNK_BYTES // 4 // (width * item)))
    # Of the heights near that, the one that leaves the least padding.
    height = min(range(tallest, tallest * 2 // 3, -1), key=lambda h: round_up(rows, h))
    return Layout(
        tuple(map(str, variable.dims)),
        variable.dtype.newbyteorder("<").str,
        (rows, n_columns),
        (round_up(rows, height), width * per_shard),
        (height, width),
    )
