"""`xarray.open_dataset(store, engine="isn_dask")`."""

from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray, BackendEntrypoint
from xarray.core import indexing


class Backend(BackendEntrypoint):
    """Opens full and compact stores of networks, as `isn_dask.load` does."""

    description = "Individual-specific networks saved by isn_dask, full or compact"

    def open_dataset(
        self,
        filename_or_obj: Any,
        *,
        drop_variables: Any = None,
        device: str = "auto",
        memory: int | str | None = None,
    ) -> xr.Dataset:
        # Imported late, since xarray loads every backend whenever it opens anything.
        from isn_dask.io.stores.loading import load

        nets = load(filename_or_obj, device=device, memory=memory)
        nets = nets.drop_vars(drop_variables or [], errors="ignore")
        for variable in nets.variables.values():
            if variable.chunks:
                variable.encoding["preferred_chunks"] = dict(variable.chunksizes)
                variable.data = indexing.LazilyIndexedArray(_OnDemand(variable.data))
        return nets


class _OnDemand(BackendArray):
    def __init__(self, array: Any) -> None:
        self.array, self.shape, self.dtype = array, array.shape, array.dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[Any, ...]) -> np.ndarray:
        part = self.array[..., key[-1]][key[:-1]]
        # With `chunks`, this already runs in a task, which must not submit more to a cluster.
        return np.asarray(part.compute(scheduler="threads" if part.npartitions > 1 else "sync"))
