"""Each measure straight from its definition, in extended precision, one pair at a time."""

import numpy as np

POOLS = {"mean": np.mean, "max": np.max, "max_abs": lambda values: np.max(np.abs(values))}


def _unit(scores):
    return scores / np.sqrt(scores @ scores) if scores.any() else scores + np.nan


def _centred(x):
    x = x - x[0]
    return _unit(x - x.mean())


def _ranks(x):
    return _unit(np.sign(x[:, None] - x).sum(axis=1))


def _biweights(x):
    deviation = x - np.median(x)
    mad = np.median(np.abs(deviation))
    if not mad:
        return _centred(x)
    u = deviation / (9 * mad)
    return _unit(np.where(np.abs(u) < 1, deviation * (1 - np.minimum(u * u, 1)) ** 2, 0))


SCORES = {"pearson": _centred, "spearman": _ranks, "bicor": _biweights, "dot": lambda x: x}


def _measure(x, y, metric, rows):
    shared = ~np.isnan(x + y)
    if shared.sum() < 4:
        return np.nan
    return SCORES[metric](x[shared & rows]) @ SCORES[metric](y[shared & rows])


def pooled(a, b, metric, pool, rows):
    """The pooled measure between the columns of `a` and of `b`, on the samples in `rows`."""
    block = np.array([_measure(x, y, metric, rows) for x in a.T for y in b.T])
    defined = block[~np.isnan(block)]
    return POOLS.get(pool, pool)(defined) if len(defined) else np.nan


def _members(a, b):
    return ~np.isnan(a).all(axis=1) & ~np.isnan(b).all(axis=1)


def _edges(x, nets, sets):
    names, x = nets.feature.values, np.asarray(x, np.longdouble)
    for ends in zip(nets.source.values, nets.target.values, strict=True):
        yield [x[:, sets[names[end]] if sets else [int(names[end])]] for end in ends]


def lioness(x, nets, metric, sets=None, pool="mean"):
    """(sample, edge) weights for the edges of `nets`, whose features are the columns of `x`."""
    columns, everyone = [], np.arange(len(x))
    for a, b in _edges(x, nets, sets):
        members, whole = _members(a, b), pooled(a, b, metric, pool, everyone >= 0)
        n = members.sum()
        columns.append(
            [
                n * whole - (n - 1) * pooled(a, b, metric, pool, everyone != q)
                if member
                else np.nan
                for q, member in enumerate(members)
            ]
        )
    return np.array(columns, np.float64).T


def against(reference, new, nets, metric, sets=None, pool="mean", score="lioness"):
    """The same for each row of `new`, added alone to `reference`."""
    out, rows = [], np.ones(len(reference) + 1, bool)
    for sample in new:
        out.append([])
        for a, b in _edges(np.vstack([reference, sample]), nets, sets):
            r, members = pooled(a[:-1], b[:-1], metric, pool, rows[1:]), _members(a, b)
            delta = pooled(a, b, metric, pool, rows) - r if members[-1] else np.nan
            n = members[:-1].sum()
            gain = (n - 1) / (1 - min(abs(r), 0.99999999) ** 2) if score == "ssn" else 1
            out[-1].append(r + (n + 1) * delta if score == "lioness" else gain * delta)
    return np.array(out, np.float64)
