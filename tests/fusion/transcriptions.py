"""The methods' formulas in direct, dense NumPy: oracles for tests, baselines for benchmarks."""

import numpy as np


def row(a):
    return a / a.sum(axis=1, keepdims=True)


def sym(a):
    return (a + a.T) / 2


def top(a, k):
    kept = np.zeros_like(a)
    columns = np.argsort(a, axis=1, kind="stable")[:, -k:]
    np.put_along_axis(kept, columns, np.take_along_axis(a, columns, axis=1), axis=1)
    return kept


def others(matrices, v):
    return sum(m for u, m in enumerate(matrices) if u != v) / (len(matrices) - 1)


def euclid(x):
    lengths = (x * x).sum(axis=1)
    d = np.sqrt((lengths[:, None] + lengths - 2 * x @ x.T).clip(min=0))
    np.fill_diagonal(d, 0)
    return sym(d)


def affinity(d, k, sigma=0.5):
    eps = 2.0**-52
    mu = np.sort(d, axis=1)[:, 1 : k + 1].mean(axis=1) + eps
    s = sigma * ((mu[:, None] + mu + d) / 3 + eps)
    return np.exp(-(d**2) / (2 * s**2)) / (s * np.sqrt(2 * np.pi))


def half(a):
    a = a - np.diag(np.diag(a))
    sums = a.sum(axis=1, keepdims=True)
    return sym(a / (2 * np.where(sums == 0, 1, sums)) + np.eye(len(a)) / 2)


def snf_rounds(ws, k):
    ps = [half(w) for w in ws]
    ss = [row(top(p, k)) for p in ps]
    while True:
        yield ps
        ps = [half(s @ others(ps, v) @ s.T) for v, s in enumerate(ss)]


def snf(ws, k, iterations=20):
    for done, ps in enumerate(snf_rounds(ws, k)):
        if done == iterations:
            return half(sum(ps) / len(ps))
    return None


def skf(ws, k, iterations=20, alpha=0.9):
    ps = firsts = [w / w.sum(axis=0) for w in ws]
    ss = [row(top(p, k)) for p in ps]
    for _ in range(iterations):
        ps = [
            alpha * s @ others(ps, v) @ s.T + (1 - alpha) * others(firsts, v)
            for v, s in enumerate(ss)
        ]
    p = sum(ps) / len(ps)
    in_row, in_column = p >= np.sort(p, axis=1)[:, [-k]], p >= np.sort(p, axis=0)[[-k]]
    mask = np.triu(in_row / 2 + in_column / 2)
    return sym(p * (mask + np.triu(mask, 1).T))


def anf(ws, k, weights=None, alpha=(1, 1, 0, 0, 0, 0, 0, 0)):
    w = np.ones(len(ws)) if weights is None else np.array(weights, float)
    w, alpha = w / w.sum(), np.array(alpha) / sum(alpha)
    fs = [row(a) for a in ws]
    ss = [row(top(f, k + 1)) for f in fs]
    fused = 0
    for v, (s, f) in enumerate(zip(ss, fs, strict=True)):
        s_, f_ = (sum(w[u] * m[u] for u in range(len(ws)) if u != v) / (1 - w[v]) for m in (ss, fs))
        pairs = [(s, s_), (s_, s), (s, f_), (f_, s), (f, s_), (s_, f), (f, f_), (f_, f)]
        fused += w[v] * sum(a * (x @ y) for a, (x, y) in zip(alpha, pairs, strict=True) if a)
    return fused


def wsnf(tables, ranks, k, beta=0.8, iterations=20):
    ws = []
    for x, rank in zip(tables, ranks, strict=True):
        mad = np.median(np.abs(x - np.median(x, axis=0)), axis=0)
        weights = beta * rank / rank.sum() + (1 - beta) * mad / mad.sum()
        ws.append(affinity(euclid(x * np.sqrt(weights)), k))
    return snf(ws, k, iterations)


def eigenvectors(w):
    scale = w.sum(axis=1) ** -0.5
    return np.linalg.eigh(np.eye(len(w)) - w * scale * scale[:, None])[1]


def unit_rows(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def rotate(vectors, start=None):
    u = unit_rows(vectors)
    n, k = u.shape
    r, c = np.zeros((k, k)), np.zeros(n)
    r[:, 0] = u[round(n / 2) - 1 if start is None else start]
    for j in range(1, k):
        c += np.abs(u @ r[:, j - 1])
        r[:, j] = u[c.argmin()]
    last = 0
    for _ in range(20):
        labels = (u @ r).argmax(axis=1)
        a, s, bt = np.linalg.svd(np.eye(k)[labels].T @ u)
        if abs(s.sum() - last) < 1e-12:
            break
        last, r = s.sum(), bt.T @ a.T
    return labels


def spectral(w, k):
    return rotate(eigenvectors(w)[:, :k])


def mcl(w, k, inflation=2, prune=0.0, expansion=2):
    graph = top(w - np.diag(np.diag(w)), k)
    graph = np.maximum(graph, graph.T)
    m = graph + np.diag(graph.max(axis=0))
    m /= m.sum(axis=0)
    for _ in range(100):
        previous, m = m, np.linalg.matrix_power(m, expansion) ** inflation
        m[m < np.maximum(prune * m.max(axis=0), 1e-100)] = 0
        m /= m.sum(axis=0)
        if np.allclose(m, previous):
            break
    labels = np.arange(len(m))
    for attractor in np.flatnonzero(m.diagonal() > 1e-6):
        labels[np.isin(labels, labels[m[attractor] > 1e-6])] = labels[attractor]
    return labels


def snf_cc(w, counts, subsets):
    w = w - np.diag(np.diag(w))
    both, together = np.zeros(w.shape), {k: np.zeros(w.shape) for k in counts}
    for chosen in subsets:
        block = np.ix_(chosen, chosen)
        vectors = eigenvectors(w[block])
        both[block] += 1
        for k in counts:
            labels = rotate(vectors[:, :k], start=len(chosen) // 2)
            together[k][block] += labels[:, None] == labels
    return {k: votes / np.maximum(both, 1) for k, votes in together.items()}


def planted(n, *, views=3, groups=3, features=20, gap=1.0, seed=0):
    """Each sample's group, and tables with unit noise round centres whose own sd is `gap`."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.arange(n) % groups)
    centres = gap * rng.normal(size=(views, groups, features))
    return truth, list(centres[:, truth] + rng.normal(size=(views, n, features)))
