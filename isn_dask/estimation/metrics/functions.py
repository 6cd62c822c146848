"""Holding a user's function still, and recognising it again in another run."""

import inspect
import io
import pickle
import sys
import sysconfig
import types
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import cloudpickle
import numpy as np

from isn_dask.blocks.matrices import digest

_INSTALLED = tuple({sysconfig.get_path(kind) for kind in ("stdlib", "platstdlib")})


def frozen(function: Callable[..., Any]) -> Callable[..., Any]:
    """A copy that keeps today's closure, since it is called later. Failing that, the function."""
    with suppress(Exception):  # it holds something that cannot be pickled; threads can still use it
        return cloudpickle.loads(cloudpickle.dumps(function))
    return function


def name_of(function: Callable[..., Any]) -> str:
    """For the attributes."""
    return f"function {getattr(function, '__qualname__', type(function).__qualname__)}"


def fingerprint(function: Callable[..., Any]) -> str:
    """Changes with the code, defaults, closure and globals of a function and of those it uses.

    Installed libraries count by name and version. What cannot be examined never matches again.
    """
    try:
        return _digest(function, {})
    except Exception:  # whatever the user's objects raise when they are pickled
        return uuid.uuid4().hex


def _digest(item: Any, seen: dict[int, tuple[int, Any]]) -> str:
    stream = io.BytesIO()
    _Describer(stream, seen).dump(item)
    return digest(np.frombuffer(stream.getbuffer(), np.uint8))


class _Describer(pickle.Pickler):
    """Writes the user's own functions and classes out by content, where pickle would name them."""

    def __init__(self, stream: io.BytesIO, seen: dict[int, tuple[int, Any]]) -> None:
        super().__init__(stream, protocol=4)
        self._seen = seen

    def persistent_id(self, item: Any) -> bytes | None:
        parts: Any
        if type(item) is str:  # pickle would tell one string twice from two equal ones
            return ascii(item).encode()
        if isinstance(item, types.FunctionType | type | types.ModuleType):
            known = id(item) in self._seen
            number, _ = self._seen.setdefault(id(item), (len(self._seen), item))
            parts = number if known else _describe(item)
        elif isinstance(item, types.CodeType):
            parts = item.co_code, item.co_consts, item.co_names, item.co_varnames, item.co_argcount
        elif isinstance(item, set | frozenset):
            parts = sorted(item, key=repr)  # their order differs between processes
        elif isinstance(item, property):
            parts = item.fget
        elif callable(item) and (inner := getattr(item, "__wrapped__", None)):
            parts = type(item), inner  # a cached or compiled function, or a static method
        elif isinstance(item, classmethod):
            parts = item.__func__
        else:
            return None
        return _digest(parts, self._seen).encode()


def _describe(item: Any) -> Any:
    module = item if inspect.ismodule(item) else sys.modules.get(item.__module__)
    name = getattr(item, "__qualname__", item.__name__)
    if inspect.isfunction(item):
        cells = [cell.cell_contents for cell in item.__closure__ or ()]
        own = item.__defaults__, item.__kwdefaults__, cells, vars(item)
        # A library's wrapper carries the module of what it wraps, so ask where the code is.
        if not _is_installed(item.__code__.co_filename):
            names = sorted(_names(item.__code__))
            spaces = [item.__globals__, *(vars(m) for m in cells if _is_users_module(m))]
            return item.__code__, own, [_used(space, names, set()) for space in spaces]
        if "<locals>" in item.__code__.co_qualname:
            return name, _version(module), own
    elif inspect.isclass(item) and _is_users(module):
        kept = {k: v for k, v in vars(item).items() if inspect.isfunction(v) or k[:2] != "__"}
        return name, item.__bases__, sorted((k, v) for k, v in kept.items() if k != "_abc_impl")
    return name, _version(module)


def _names(code: types.CodeType) -> set[str]:
    inner = (_names(c) for c in code.co_consts if isinstance(c, types.CodeType))
    return set(code.co_names).union(*inner)


def _used(namespace: dict[str, Any], names: list[str], visited: set[int]) -> list[Any]:
    """What those names stand for there, and in the user's own modules that they lead to."""
    if id(namespace) in visited:
        return []
    visited.add(id(namespace))
    found = [(name, namespace[name]) for name in names if name in namespace]
    reached = [value for _, value in found] + [sys.modules.get(name) for name in names]
    return found + [_used(vars(m), names, visited) for m in reached if _is_users_module(m)]


def _is_users_module(item: Any) -> bool:
    return inspect.ismodule(item) and _is_users(item)


def _is_users(module: types.ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return True
    path = getattr(module, "__file__", None)
    return path is not None and not _is_installed(path)


def _is_installed(path: str) -> bool:
    return path.startswith((*_INSTALLED, "<frozen")) or any(
        folder in path for folder in ("site-packages", "dist-packages")
    )


def _version(module: types.ModuleType | None) -> tuple[str, str]:
    name = getattr(module, "__name__", "")
    package = sys.modules.get(name.partition(".")[0])
    return name, str(vars(package).get("__version__", "")) if package else ""
