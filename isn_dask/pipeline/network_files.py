"""From files to networks."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import xarray as xr

from isn_dask.engine.networks import networks
from isn_dask.io.locations import Location
from isn_dask.io.scaffolds import read_scaffold
from isn_dask.io.tables import read_samples
from isn_dask.notes import log
from isn_dask.schema import FEATURE, SOURCE


def networks_from_files(
    path: Location, table: Mapping[str, Any], scaffold: Mapping[str, Any], **options: Any
) -> xr.Dataset:
    """The lazy networks of the table at `path`.

    `table` and `scaffold` are arguments of `read_samples` and `read_scaffold`, the second empty
    for all pairs. `options` are those of `networks`.
    """
    hints: Any = ()
    if scaffold and "samples_in" not in table:
        # The scaffold's ids orient the table, whose ids then choose the column of the id map.
        with _unlogged():
            hints = read_scaffold(**scaffold)[SOURCE].cat.categories
    data = read_samples(path, feature_hints=hints, **table)
    edges = read_scaffold(**scaffold, feature_hints=data.indexes[FEATURE]) if scaffold else None
    return networks(data, edges, **options)


@contextmanager
def _unlogged() -> Iterator[None]:
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)
