"""Where a run's tasks execute: this process's threads, local workers, or a running cluster."""

from isn_dask.runtime.choice import cluster

__all__ = ["cluster"]
