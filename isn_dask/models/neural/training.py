"""Devices, seeded weights and the optimiser.

Every draw comes from a NumPy generator, so PyTorch's global one is untouched and a GPU gets the
same starting weights and batches as the CPU.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.adamw import adamw

from isn_dask.blocks.execute import local_threads
from isn_dask.blocks.threads import thread_count
from isn_dask.errors import InputError, ResourceError

Weights = list[np.ndarray]
"""A trained network, which can be kept and pickled without PyTorch or a GPU."""

_thread = threading.local()


class Device:
    """Moves arrays to where a network runs. "auto" is a CUDA GPU if PyTorch sees one."""

    def __init__(self, name: str) -> None:
        has_gpu = name != "cpu" and torch.cuda.is_available()
        if name == "gpu" and not has_gpu:
            raise ResourceError(
                f"A GPU was asked for, but PyTorch {torch.__version__} sees none. Install its CUDA "
                "build, or leave out `device`."
            )
        self.place = torch.device("cuda" if has_gpu else "cpu")

    def __call__(self, array: Any) -> Tensor:
        """A tensor of float32, or of int64 for integers."""
        dtype = np.int64 if np.asarray(array).dtype.kind in "iu" else np.float32
        return torch.from_numpy(np.require(array, dtype, ["C", "W"])).to(self.place)

    def trainable(self, arrays: Iterable[np.ndarray]) -> list[Tensor]:
        """Copies that gather gradients."""
        return [self(array).clone().requires_grad_() for array in arrays]

    def sparse(self, matrix: Any) -> Tensor:
        """A SciPy matrix."""
        coo = matrix.tocoo()
        entries = self(np.array([coo.row, coo.col])), self(coo.data)
        return torch.sparse_coo_tensor(*entries, coo.shape, check_invariants=True).coalesce()


@contextmanager
def running(device: str, weights: int) -> Iterator[Device]:
    """Work on a network of that many weights. Small ones are quicker on one thread."""
    before = torch.get_num_threads()
    torch.set_num_threads(min(before, thread_count(weights // 20)))
    try:
        with torch.enable_grad():
            yield Device(device)
    finally:
        torch.set_num_threads(before)


def side_by_side(train: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """`train` for each item, on a thread each: small networks cannot share a step among cores."""
    abandoned = threading.Event()

    def run(item: Any) -> Any:
        _thread.abandoned = abandoned
        return train(item)

    with running("cpu", 0), ThreadPoolExecutor(len(items) if local_threads() > 1 else 1) as pool:
        try:
            return list(pool.map(run, items))
        finally:
            abandoned.set()  # so that Ctrl-C or an error need not wait for the other threads


def arrays(tensors: Iterable[Tensor]) -> Weights:
    """Copies on the host, which must be finite."""
    found = [tensor.detach().cpu().numpy().copy() for tensor in tensors]
    if not all(np.isfinite(array).all() for array in found):
        raise InputError("The network overflowed. Scale the values, or lower `learning_rate`.")
    return found


def layer(rng: np.random.Generator, *shape: int, bound: float | None = None) -> Weights:
    """Uniform weights of shape (…, inputs, outputs), by default within Xavier's bound; biases 0."""
    bound = bound or np.sqrt(6 / (shape[-2] + shape[-1]))
    return [rng.uniform(-bound, bound, shape), np.zeros((*shape[:-2], 1, shape[-1]))]


def batches(rng: np.random.Generator, n: int, size: int, epochs: int) -> Iterator[np.ndarray]:
    """Shuffled batches of `size` or slightly more, so that none is too small to normalise."""
    for _ in range(epochs):
        yield from np.array_split(rng.permutation(n), max(1, n // size))


class Adam:
    """PyTorch's fused Adam, or AdamW if `decoupled`.

    Its optimiser classes import the compiler, which takes longer than many of these fits.
    """

    def __init__(
        self, weights: list[Tensor], rate: float, decay: float = 0.0, *, decoupled: bool = False
    ) -> None:
        self.weights, self.rate, self.decay = weights, rate, decay
        self.update = adamw if decoupled else adam
        self.means, self.squares = ([torch.zeros_like(w) for w in weights] for _ in range(2))
        self.steps = [weight.new_zeros(()) for weight in weights]

    def step(self, loss: Tensor) -> None:
        """Move the weights down the gradient of `loss`."""
        if hasattr(_thread, "abandoned") and _thread.abandoned.is_set():
            raise CancelledError
        found = torch.autograd.grad(loss, self.weights, materialize_grads=True)
        gradients = [gradient.contiguous() for gradient in found]
        with torch.no_grad():
            self.update(
                *(self.weights, gradients, self.means, self.squares, [], self.steps),
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=self.rate,
                weight_decay=self.decay,
                eps=1e-8,
                maximize=False,
            )
