"""A stand-in for a GPU, so that the whole GPU path runs on the CPU.

Kernels run their real bodies, one thread at a time, with every index checked. Arrays are as strict
as CuPy's: they do not mix with NumPy's, start as garbage, and land only when waited for. What this
cannot show is the generated code at work, races between threads, and speed.
"""

import inspect
import itertools
import types
import weakref

import cupy
import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin


def host(item):
    if isinstance(item, np.ndarray):
        raise TypeError("a NumPy array was mixed with device arrays")
    if isinstance(item, tuple | list):
        return type(item)(map(host, item))
    return item.values if isinstance(item, DeviceArray) else item


def on_device(item):
    return DeviceArray(np.asarray(item)) if isinstance(item, np.ndarray | np.generic) else item


class Pool:
    """Counts the bytes of live arrays, and refuses to pass its limit."""

    def __init__(self):
        self.limit, self.sizes = 0, {}

    def add(self, values):
        owner = values.base if isinstance(values.base, np.ndarray) else values
        if id(owner) not in self.sizes:
            self.sizes[id(owner)] = owner.nbytes
            weakref.finalize(owner, self.sizes.pop, id(owner))
        if self.limit and self.used_bytes() > self.limit:
            raise cupy.cuda.memory.OutOfMemoryError(owner.nbytes, self.used_bytes(), self.limit)

    def used_bytes(self):
        return sum([*self.sizes.values()])

    def free_bytes(self):
        return 0

    def get_limit(self):
        return self.limit


class DeviceArray(NDArrayOperatorsMixin):
    pool = Pool()

    def __init__(self, values):
        self.values = values
        self.pool.add(values)
        Stream.strays += not Stream.depth

    def __array__(self, *_, **__):
        raise TypeError("implicit conversion to a NumPy array")

    def __array_ufunc__(self, ufunc, method, *inputs, out=None):
        assert method == "__call__"
        return on_device(ufunc(*host(inputs), out=host(out)))

    def __array_function__(self, function, _, arguments, options):
        if function in (np.asarray, np.empty):  # with like=, these make a new array here
            return DeviceArray((garbage if function is np.empty else np.array)(*arguments))
        inspect.signature(getattr(cupy, function.__name__)).bind(*arguments, **options)
        return on_device(function(*host(arguments), **options))

    def __getattr__(self, name):
        if name.startswith("_") or not hasattr(cupy.ndarray, name):
            raise AttributeError(name)
        member = getattr(self.values, name)
        if callable(member):
            return lambda *arguments, **options: on_device(member(*host(arguments), **options))
        return on_device(member)

    def __getitem__(self, key):
        return on_device(self.values[host(key)])

    def __setitem__(self, key, value):
        self.values[host(key)] = host(value)

    def __len__(self):
        return len(self.values)

    def __bool__(self):
        return bool(self.values)

    def get(self, out=None, blocking=True):
        if out is None:
            return self.values.copy()
        assert not blocking
        assert (out.shape, out.dtype) == (self.shape, self.dtype)
        assert out.flags.c_contiguous
        out[...] = 1e30
        Stream.copies.append((out, self.values.copy()))
        return out


class Stream:
    copies = []  # noqa: RUF012  (the tests run one task at a time)
    depth = strays = 0  # the second counts arrays that were made on the default stream

    def __enter__(self):
        Stream.depth += 1

    def __exit__(self, *_):
        Stream.depth -= 1

    def record(self):
        waiting, self.copies[:] = self.copies[:], []
        return types.SimpleNamespace(synchronize=lambda: [np.copyto(*copy) for copy in waiting])

    def synchronize(self):
        assert not self.copies


class Checked:
    """An array as a kernel sees it. NumPy would wrap a negative index; a GPU would not."""

    def __init__(self, values):
        assert values.flags.c_contiguous
        self.values = values

    def __getitem__(self, index):
        assert (min(index) if type(index) is tuple else index) >= 0
        return self.values[index]

    def __setitem__(self, index, value):
        assert index >= 0
        self.values[index] = value


class Kernel:
    """A `cupyx.jit` kernel, run on the CPU. It remembers the types that it was launched with."""

    def __init__(self, compiled):
        self.body, self.signatures = compiled._func, set()
        self.jit = types.SimpleNamespace()
        plain = {k: getattr(v, "_func", v) for k, v in self.body.__globals__.items() if k != "jit"}
        self.thread = types.FunctionType(
            self.body.__code__, plain | {"jit": self.jit, "range": c_range}
        )

    def __call__(self, grid, block, arguments):
        assert all(isinstance(a, DeviceArray | np.generic) for a in arguments)
        assert all(type(size) is int and size > 0 for size in (*grid, *block))
        self.signatures.add(tuple((a.dtype, a.ndim) for a in arguments))
        self.run(grid, block, [Checked(a.values) if a.ndim else a for a in arguments])

    def run(self, grid, block, arguments, blocks=None):
        self.jit.gridDim, self.jit.blockDim = dim3(grid), dim3(block)
        with np.errstate(over="raise", invalid="ignore"):
            for position in blocks or itertools.product(*map(range, grid)):
                self.jit.blockIdx = dim3(position)
                for x in range(block[0]):
                    self.jit.threadIdx = dim3((x, 0, 0))
                    self.thread(*arguments)


def c_range(*bounds):
    """The counter has its bounds' type and can overflow, as in the generated code."""
    return map(np.result_type(*bounds).type, range(*bounds))


def dim3(sizes):
    return types.SimpleNamespace(**dict(zip("xyz", map(np.uint32, sizes), strict=True)))


def garbage(shape, dtype=float):
    return np.full(shape, 1e30).astype(dtype)


def install(patch, kernels):
    """Put the stand-ins in place of CuPy's arrays, streams and launches."""
    from isn_dask.blocks import devices
    from isn_dask.kernels.gpu import bodies, device, factored, gram

    runtime = types.SimpleNamespace(
        getDevice=lambda: 0,
        getDeviceProperties=lambda _: {"name": b"emulated", "totalGlobalMem": 2**33},
        memGetInfo=lambda: (2**33, 2**33),
    )
    stand_in = types.SimpleNamespace(
        empty=lambda *arguments: DeviceArray(garbage(*arguments)),
        zeros=lambda *arguments: DeviceArray(np.zeros(*arguments)),
        ones=lambda *arguments: DeviceArray(np.ones(*arguments)),
        asarray=lambda *arguments, **options: DeviceArray(np.array(*arguments, **options)),
        ascontiguousarray=lambda array: DeviceArray(np.ascontiguousarray(host(array))),
        get_default_memory_pool=lambda: DeviceArray.pool,
        cuda=types.SimpleNamespace(Stream=Stream, get_current_stream=Stream, runtime=runtime),
    )
    for mine, real in ((stand_in, cupy), (stand_in.cuda, cupy.cuda), (runtime, cupy.cuda.runtime)):
        assert vars(mine).keys() <= set(dir(real))
    for module in (device, factored, gram):
        patch.setattr(module, "cupy", stand_in)
    for name, kernel in kernels.items():
        patch.setattr(bodies, name, kernel)
    patch.setattr(device, "cupyx", types.SimpleNamespace(empty_pinned=garbage))
    patch.setattr(device, "_own", types.SimpleNamespace())
    patch.setattr(device, "THREADS", 8)
    patch.setattr(DeviceArray, "pool", Pool())
    patch.setattr(Stream, "strays", 0)
    patch.setattr(cupy.cuda.runtime, "getDeviceProperties", runtime.getDeviceProperties)
    patch.setattr(devices, "visible", lambda: devices.Cards(1))
    patch.setattr(devices, "_checked", lambda: devices.Cards(1, room=2**32))
