"""The errors that users can act on. The command line prints them as one line."""

import importlib
from types import ModuleType


class IsnError(Exception):
    """Base of every error that this package raises on purpose."""


class InputError(IsnError, ValueError):
    """The data or an option cannot be used as given."""


class StoreError(IsnError, OSError):
    """An output is in the way, or a store is unfinished, damaged or out of reach."""


class ResourceError(IsnError, RuntimeError):
    """The memory, disk, GPU, cluster or optional package that a run needs is not there."""


def require(module: str, *, extra: str) -> ModuleType:
    """Import an optional package, or name the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ResourceError(
            f"This needs {module}, which could not be imported ({error}). Install the "
            f'[{extra}] extra: pip install ".[{extra}]" in a clone of isn_dask.'
        ) from error
