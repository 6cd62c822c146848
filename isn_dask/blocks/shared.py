"""Results that local workers write straight into memory that the client then maps.

The memory is a file with no name, which only processes of the same user can open, through `/proc`,
and which the system frees with its last holder. Only its place crosses the encrypted connection.
"""

import mmap
import os
import weakref
from contextlib import suppress
from typing import Any

import dask.config
import numpy as np
import psutil

SERIALIZERS = [__name__, "dask", "pickle"]
SETTING = "isn_dask.shared_memory"  # on while the workers are local and have `register`ed
_LEAST_BYTES, _HUGE, _MADV_COLLAPSE = 2**24, 2**21, 25
_mapped: "weakref.WeakValueDictionary[int, np.ndarray]" = weakref.WeakValueDictionary()
_is_worker = False


def suits(nbytes: float) -> bool:
    """Whether a result should be shared. Shared memory cannot spill to a disk."""
    if not (dask.config.get(SETTING, False) and hasattr(os, "memfd_create")):
        return False
    return _LEAST_BYTES <= nbytes <= psutil.virtual_memory().available / 2


class Canvas:
    """The result of one `compute`. It is no array, so that Dask knows it to be cheap to send."""

    def __init__(self, array: np.ndarray) -> None:
        self.array = array

    @classmethod
    def new(cls, shape: tuple[int, ...], dtype: np.dtype) -> "Canvas":
        file = os.memfd_create("isn_dask")
        os.fchmod(file, 0o600)
        _allocate(file, shape[0] * shape[1] * dtype.itemsize)
        return cls(_map(file, shape, dtype.str))

    def part(self, rows: range, columns: range) -> np.ndarray:
        return self.array[rows.start : rows.stop, columns.start : columns.stop]


def register() -> None:
    from distributed.protocol.serialize import register_serialization_family

    register_serialization_family(__name__, _send, _receive)


def dask_setup(worker: Any) -> None:
    """Dask calls this in a worker that preloads the module."""
    global _is_worker
    _is_worker = True
    register()


def _allocate(file: int, nbytes: int) -> None:
    """Size the file, in huge pages if Linux will: small ones cost more than the weights."""
    os.ftruncate(file, nbytes + _HUGE)
    # Only an aligned map takes them, and one that is longer by so much starts so much lower.
    excess = np.frombuffer(mmap.mmap(file, nbytes), np.uint8).ctypes.data % _HUGE
    with mmap.mmap(file, nbytes + excess) as memory, suppress(OSError):
        for start in range(0, nbytes - _HUGE, _HUGE):
            memory[start] = 0
            memory.madvise(_MADV_COLLAPSE, start, _HUGE)
            memory.madvise(mmap.MADV_DONTNEED, start, _HUGE)  # or it counts against this worker


class _Map(mmap.mmap):
    file: int


def _map(file: int, shape: tuple[int, ...], dtype: str) -> np.ndarray:
    memory = _Map(file, 0)
    memory.file = file
    weakref.finalize(memory, os.close, file)
    array = _mapped[os.fstat(file).st_ino] = np.ndarray(shape, dtype, memory)
    return array


def _send(value: Any) -> tuple[dict[str, Any], list[Any]]:
    array = value.array if isinstance(value, Canvas) else value
    whole: Any = array.base if type(array) is np.ndarray else None
    whole = array if isinstance(whole, _Map) else whole
    if not isinstance(getattr(whole, "base", None), _Map):
        raise NotImplementedError  # Dask then tries the next serializer
    # Dask holds on to the value, and so the file, until the receiver has it.
    return {
        "path": f"/proc/{os.getpid()}/fd/{whole.base.file}",
        "number": os.fstat(whole.base.file).st_ino,
        "whole": (whole.shape, whole.dtype.str),
        "part": (
            array.shape,
            array.dtype.str,
            array.ctypes.data - whole.ctypes.data,
            array.strides,
        ),
        "canvas": array is not value,
    }, []


def _receive(header: dict[str, Any], frames: list[Any]) -> Any:
    shape, dtype, offset, strides = header["part"]
    if not _is_worker:  # a private map, whose changes reach nobody
        with open(header["path"], "rb") as file:
            memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        return np.ndarray(shape, dtype, memory, offset, strides)
    whole = _mapped.get(header["number"])
    whole = _map(os.open(header["path"], os.O_RDWR), *header["whole"]) if whole is None else whole
    return Canvas(whole) if header["canvas"] else np.ndarray(shape, dtype, whole, offset, strides)
