"""Adding one sample to a reference cohort, where that has a closed form.

It turns a measure m into m·scale_j·scale_k + own_j·own_k. The factors are (new samples, features).
"""

import numpy as np

from isn_dask.kernels.jit import kernel

_Pair = tuple[np.ndarray, np.ndarray]


def pearson_factors(reference: np.ndarray, new: np.ndarray) -> _Pair:
    """From (features, samples) arrays. With z in the reference's units, scale = 1/√(1 + z²)."""
    n = reference.shape[1]
    # An exact rescaling keeps squares in range, and an origin among the values spares digits.
    exponent = np.frexp(np.abs(reference).max(axis=1, keepdims=True))[1]
    known = np.ldexp(reference, -exponent)
    origin = known[:, :1].copy()
    known -= origin
    shift = known.mean(axis=1, keepdims=True)
    known -= shift
    length = np.sqrt(np.einsum("ji,ji->j", known, known) * (n + 1) / n)[:, None]
    with np.errstate(over="ignore"):
        z = np.clip((np.ldexp(new, -exponent) - origin - shift) / length, -1e300, 1e300)
    scale = 1 / np.hypot(1, z)
    return np.ascontiguousarray(scale.T), np.ascontiguousarray((z * scale).T)


def dot_factors(reference: np.ndarray, new: np.ndarray) -> _Pair:
    """The sample's own product is simply added."""
    return np.ones(new.shape[::-1]), np.ascontiguousarray(new.T)


@kernel
def weights(
    factors: _Pair,
    ends: _Pair,
    whole: np.ndarray,
    line: _Pair,
    samples: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[sample, pair] = base + gain·δ, where δ is the change in the measure `whole`."""
    (scale, own), (source, target), (base, gain) = factors, ends, line
    for i in range(len(samples)):
        s, o = scale[samples[i]], own[samples[i]]
        for e in range(len(whole)):
            j, k = source[e], target[e]
            out[i, e] = base[e] + gain[e] * (whole[e] * (s[j] * s[k] - 1.0) + o[j] * o[k])
