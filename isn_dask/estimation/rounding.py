"""How much of a difference may be rounding alone."""

import numpy as np


def rounding_of(dtype: np.dtype) -> float:
    """The relative spread that values of this type may have from rounding alone."""
    return 4 * float(np.finfo(dtype).eps) if dtype.kind == "f" else 0.0


def weight_noise(dtype: np.dtype) -> float:
    """The relative spread of computed weights that may be rounding alone."""
    return max(rounding_of(dtype), 1e-9)
