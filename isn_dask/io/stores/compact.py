"""Compact stores, which hold what defines some networks and none of their weights."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask.blocks.lazy import from_window, window_of
from isn_dask.blocks.matrices import Window, digest
from isn_dask.blocks.resources import Budget, budget
from isn_dask.errors import InputError
from isn_dask.estimation.definition import Definition
from isn_dask.estimation.edges import NODE, AllPairs, EdgeList
from isn_dask.estimation.measurements import Measurements, snapshot
from isn_dask.estimation.methods import recipe_of
from isn_dask.estimation.metrics.choice import Choice
from isn_dask.estimation.networks import lazy_arrays
from isn_dask.estimation.origins import definition_of
from isn_dask.estimation.recipe import Recipe
from isn_dask.estimation.sets import members
from isn_dask.io.stores.contents import DEFINITION as PREFIX
from isn_dask.io.stores.contents import Contents, checked_labels, token_of
from isn_dask.schema import EDGE, FEATURE, SAMPLE, SOURCE, TARGET, WEIGHT, weights_of

DATA, REFERENCE, STATE = "data", "reference", f"{PREFIX}state_"
CHOSEN = "rows", "columns"  # the samples and edges that were selected


def compact_contents(nets: xr.Dataset) -> Contents:
    """The definition of untouched networks, with the samples and edges that were selected."""
    window, renumbered = _untouched(nets)
    d = definition_of(nets[WEIGHT].data)
    if d is None or d.choice.functions:
        raise InputError(
            "A compact store cannot hold your own metric or pooling function, since opening a "
            "store never runs code from it; nor networks that were pickled. Save a full store."
        )
    measured, large = d.measurements, {}
    small: dict[str, Any] = {STATE + k: (f"{STATE}{k}_position", v) for k, v in d.state.items()}
    parts = {REFERENCE: slice(measured.reference_size), DATA: slice(measured.reference_size, None)}
    tables = [name for name, part in parts.items() if len(d.samples[part])]
    for name in tables:
        dims = f"{PREFIX}{name}_{SAMPLE}", f"{PREFIX}{name}_{FEATURE}"
        large[PREFIX + name] = xr.Variable(dims, from_window(measured.table)[parts[name]])
        for dim, ids in zip(dims, (d.samples[parts[name]], d.features), strict=True):
            small[dim] = dim, ids.to_numpy(object)
    if isinstance(d.edges, EdgeList):
        for name, ends in zip((SOURCE, TARGET), d.edges.pairs, strict=True):
            large[PREFIX + name] = xr.Variable(PREFIX + EDGE, ends)
    if d.sets is not None:
        for name in ("set", FEATURE):
            small[f"{PREFIX}member_{name}"] = f"{PREFIX}member", d.sets[name].to_numpy(object)
    large |= {name: xr.Variable(EDGE, nets[name].data) for name in renumbered}
    options = d.choice.attributes | {"impute": measured.impute, "coded": measured.coded}
    options |= {"gaps": d.gaps, "dtype": d.dtype.name, "fingerprint": measured.token}
    details: dict[str, Any] = {"options": options, "tables": tables}
    for name, index in zip(CHOSEN, (window.rows, window.columns), strict=True):
        if isinstance(index, range):
            details[name] = index.start, index.stop, index.step
        else:
            small[PREFIX + name] = f"{PREFIX}{name}_position", index
    return Contents(
        checked_labels(nets).drop_dims(EDGE).compute().assign(small),
        large,
        {"compact": details, "sizes": {EDGE: window.shape[1]}},
        identity=digest(window.token, *(token_of(nets[name].data) for name in renumbered)),
    )


def expand(
    stored: xr.Dataset, details: dict[str, Any], device: str, memory: int | str | None
) -> xr.Dataset:
    """The networks that a compact store defines."""
    limit = budget(memory)
    recipe = recipe_of(_definition(stored, details, limit), device, limit)
    chosen = [range(*details[k]) if k in details else stored[PREFIX + k].values for k in CHOSEN]
    arrays = {k: array for k, array in lazy_arrays(recipe, *chosen).items() if k not in stored}
    nets = stored.drop_vars([name for name in stored.variables if str(name).startswith(PREFIX)])
    dims = {name: (SAMPLE, EDGE)[-array.ndim :] for name, array in arrays.items()}
    return nets.assign({n: (dims[n], a) for n, a in arrays.items()}).set_coords([SOURCE, TARGET])


def _definition(stored: xr.Dataset, details: dict[str, Any], limit: Budget) -> Definition:
    options, tables = details["options"], [stored[PREFIX + name] for name in details["tables"]]
    samples = pd.Index(np.concatenate([table[table.dims[0]] for table in tables]))
    features, sets = tables[0].get_index(tables[0].dims[1]).rename(FEATURE), None
    if f"{PREFIX}member_set" in stored:
        sets = pd.DataFrame({n: stored[f"{PREFIX}member_{n}"].values for n in ("set", FEATURE)})
    measured = Measurements(
        snapshot([table.data for table in tables], limit),
        options["fingerprint"],
        None if sets is None else members(sets, features)[1],
        len(samples) - len(tables[-1]),
        options["coded"],
        options["impute"],
    )
    edges: AllPairs | EdgeList = AllPairs(measured.n_nodes)
    if PREFIX + SOURCE in stored:
        windows = [window_of(stored[PREFIX + name].data) for name in (SOURCE, TARGET)]
        edges = EdgeList(np.vstack([w.read() for w in windows if w], dtype=NODE), edges.n_nodes)
    names = [str(name) for name in stored.data_vars if str(name).startswith(STATE)]
    state = {name.removeprefix(STATE): stored[name].values for name in names}
    decided = options["gaps"], Choice.of(options), np.dtype(options["dtype"])
    return Definition(measured, samples, features, sets, edges, *decided, state)


def _untouched(nets: xr.Dataset) -> tuple[Window, list[str]]:
    """The window that `weight` is, if the values are exactly what its recipe gives for it.

    Also which of `source` and `target` are not the recipe's, since `select` renumbers them.
    """
    window = window_of(weights_of(nets).data)
    if window and isinstance(window.blocks, Recipe) and isinstance(nets, xr.Dataset):
        made = lazy_arrays(window.blocks, window.rows, window.columns)
        given = {k: v.data for k, v in nets.variables.items() if EDGE in v.dims}
        changed = [
            k for k, array in made.items() if getattr(given.get(k), "name", "") != array.name
        ]
        if given.keys() == made.keys() and set(changed) <= {SOURCE, TARGET}:
            return window, changed
    raise InputError(
        "A compact store takes networks as `networks` made them, or a selection of them. These "
        "were changed, computed or read from a full store, have other variables along `edge`, or "
        "are a dense sub-network of over a million edges, for which `networks` should be given "
        "those features alone. Save a full store."
    )
