"""The leading eigenpairs of a symmetric matrix, without the cubic cost of finding them all."""

from collections.abc import Callable

import numpy as np

from isn_dask.blocks.execute import one_blas_thread
from isn_dask.blocks.threads import in_bands

_DENSE_UP_TO = 200  # samples; LAPACK is quicker below this
_BAND = 512


def leading_eigenpairs(
    multiply: Callable[[np.ndarray], np.ndarray],
    n: int,
    count: int,
    *,
    tolerance: float = 1e-9,
    guess: np.ndarray | None = None,
    solve: Callable[[np.ndarray], np.ndarray] | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The `count` largest eigenvalues, descending, and their unit eigenvectors as columns.

    `multiply(X)` returns X·A for row vectors X. This is block Lanczos: a block costs one pass over
    the matrix, as a single vector does, and it finds every copy of a repeated eigenvalue. ARPACK
    can miss those, and well-separated clusters produce exactly them. Columns of `guess` that lie
    near the answer save steps. So does `solve`, roughly X·(λI − A)⁻¹ for a λ just above the
    largest eigenvalue, where those lie close together.
    """
    # BLAS's own threads stall these many small calls for seconds when the machine is busy.
    with one_blas_thread():
        if n > max(_DENSE_UP_TO, 8 * (count + 2)):
            if solve:
                return _block_davidson(multiply, solve, n, count, tolerance)
            return _block_lanczos(multiply, n, count, tolerance, guess)
        values, vectors = np.linalg.eigh(multiply(np.eye(n)))
        return values[::-1][:count], vectors[:, ::-1][:, :count]


def times(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """rows @ matrix for use in `multiply`, with bands of a large matrix shared by threads."""
    n = matrix.shape[0]
    if n < 2 * _BAND:
        return rows @ matrix
    out = np.empty(rows.shape)

    def fill(columns: slice) -> None:
        out[:, columns] = rows @ matrix[:, columns]

    in_bands(fill, n, _BAND, entries=matrix.size)
    return out


def _block_lanczos(
    multiply: Callable[[np.ndarray], np.ndarray],
    n: int,
    count: int,
    tolerance: float,
    guess: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    width, rng = count + 2, np.random.default_rng(0)
    basis, projected = np.empty((0, n)), np.empty((0, 0))
    block = rng.standard_normal((width, n))
    if guess is not None:
        block[: guess.shape[1]] = guess.T + 1e-6 * block[: guess.shape[1]]
    block = _orthonormal(block, basis)
    next_check = 2 * width
    while True:
        basis = np.vstack([basis, block])
        image = multiply(block)
        overlap = image @ basis.T
        projected = np.pad(projected, (0, len(block)))
        projected[-len(block) :] = overlap
        remainder = image - overlap @ basis
        if len(basis) >= min(next_check, n):
            values, mixes = np.linalg.eigh(projected)
            scale = np.abs(values).max()
            values, mixes = values[::-1][:count], mixes[:, ::-1][:, :count]
            residuals = np.linalg.norm(mixes[-len(block) :].T @ remainder, axis=1)
            if len(basis) == n or residuals.max() <= tolerance * scale:
                return values, basis.T @ mixes
            next_check = 6 * len(basis) // 5 + width
        # The noise replaces directions that the matrix has annihilated.
        noise = 1e-16 * (np.abs(overlap).max() or 1.0) * rng.standard_normal(remainder.shape)
        block = _orthonormal((remainder + noise)[: n - len(basis)], basis)


def _block_davidson(
    multiply: Callable[[np.ndarray], np.ndarray],
    solve: Callable[[np.ndarray], np.ndarray],
    n: int,
    count: int,
    tolerance: float,
) -> tuple[np.ndarray, np.ndarray]:
    basis = images = np.empty((0, n))
    block = solve(np.random.default_rng(0).standard_normal((count + 2, n)))
    while True:
        block = _orthonormal(solve(block)[: n - len(basis)], basis)
        basis, images = np.vstack([basis, block]), np.vstack([images, multiply(block)])
        values, mixes = np.linalg.eigh(images @ basis.T)
        values, mixes = values[::-1][: count + 2], mixes.T[::-1][: count + 2]
        block = mixes @ images - values[:, None] * (mixes @ basis)
        if len(basis) == n or np.linalg.norm(block[:count], axis=1).max() <= tolerance * values[0]:
            return values[:count], (mixes[:count] @ basis).T


def _orthonormal(block: np.ndarray, basis: np.ndarray) -> np.ndarray:
    for _ in range(2):
        block = np.linalg.qr((block - (block @ basis.T) @ basis).T)[0].T
    return block
