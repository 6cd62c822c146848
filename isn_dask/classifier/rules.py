"""Linear rules on values and on edges. Each comes with every known patient's left-out scores.

`targets` has centred columns: one for each class, or one for an outcome.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

_PENALTIES = np.logspace(-2, 2, 9)  # times the mean eigenvalue


@dataclass(frozen=True, eq=False)
class Rule:
    """Scores from the standard scores of some features, or from products of two."""

    columns: np.ndarray
    weights: np.ndarray
    """For each target, by feature, by each of `pairs`, or else by feature × feature."""
    offsets: np.ndarray
    pairs: np.ndarray | None = None

    def scores(self, z: np.ndarray) -> np.ndarray:
        z = z[:, self.columns]
        if self.pairs is None and self.weights.ndim == 2:
            return z @ self.weights.T - self.offsets
        return _forms(_unit(z), self.weights, self.pairs) - self.offsets


def on_values(
    z: np.ndarray, columns: np.ndarray, factors: np.ndarray, targets: np.ndarray
) -> tuple[Rule, np.ndarray]:
    """Ridge regression, with the penalty whose left-out scores follow the targets best."""
    x, n = z[:, columns] * factors, len(z)
    x -= (centre := x.mean(axis=0))
    wide = x.shape[1] > n
    variances, vectors = np.linalg.eigh(x @ x.T if wide else x.T @ x)
    real = variances > 1e-10 * variances[-1]
    variances, vectors = variances[real], vectors[:, real]
    u = vectors if wide else x @ vectors / np.sqrt(variances)
    along, squares = u.T @ targets, u**2

    def left_out(penalty: float) -> np.ndarray:
        kept = variances / (variances + penalty)
        errors = (targets - u @ (kept[:, None] * along)) / (1 - 1 / n - squares @ kept)[:, None]
        return targets * n / (n - 1) - errors  # as differences from the others' mean

    def agreement(penalty: float) -> float:
        return np.vdot(own := left_out(penalty), targets) / (np.linalg.norm(own) or 1)

    penalty = max(_PENALTIES * variances.sum() / (len(variances) or 1), key=agreement)
    weights = (u @ (along / (variances + penalty)[:, None])).T @ x
    return Rule(columns, weights * factors, weights @ centre), left_out(penalty)


def on_edges(
    z: np.ndarray, columns: np.ndarray, pairs: np.ndarray | None, targets: np.ndarray
) -> tuple[Rule, np.ndarray]:
    """Weigh each product of two features by its covariance with the target.

    That is ridge regression with an endless penalty. It keeps only sums over whole classes, whereas
    a fitted weight for every pair would let the patients' own values be worked out.
    """
    z, n = _unit(z[:, columns]), len(z)
    shares, squares = np.c_[targets, np.ones(n)].T / n, z * z  # the last row gives the mean
    if pairs is None:
        weights = np.array([np.triu((z.T * own) @ z, 1) for own in shares], np.float32)
        lengths = (squares.sum(axis=1) ** 2 - (squares**2).sum(axis=1)) / 2
    else:
        rows = np.ascontiguousarray(z.T)
        bands = np.array_split(pairs, n * pairs.shape[1] // 2**18 + 1, axis=1)
        weights = np.hstack([shares @ (rows[a] * rows[b]).T for a, b in bands])
        lengths = _forms(squares, np.ones((1, pairs.shape[1])), pairs)[:, 0]
    scores = _forms(z, weights, pairs)
    offsets = scores.mean(axis=0)
    own = (lengths - 2 * scores[:, -1] + offsets[-1])[:, None] * targets / (n - 1)
    left_out = ((scores - offsets)[:, :-1] - own) * (n / (n - 1)) ** 2
    return Rule(columns, weights[:-1], offsets[:-1], pairs), left_out


def _unit(z: np.ndarray) -> np.ndarray:
    """A patient's overall spread would swell all of their products alike."""
    return z / np.linalg.norm(z, axis=1, keepdims=True).clip(1e-12) if z.shape[1] > 20 else z


def _forms(z: np.ndarray, weights: np.ndarray, pairs: np.ndarray | None) -> np.ndarray:
    """Each patient's weighted sums of products, without holding the products."""
    shape = (z.shape[1],) * 2
    matrices = (w if pairs is None else csr_array((w, tuple(pairs)), shape) for w in weights)
    return np.transpose([np.einsum("ij,ij->i", z @ own, z) for own in matrices])
