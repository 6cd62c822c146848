"""The edges that networks are restricted to."""

from isn_dask.io.scaffolds.reading import read_scaffold

__all__ = ["read_scaffold"]
