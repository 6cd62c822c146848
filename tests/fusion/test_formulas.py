"""Each method beside a direct transcription of its formulas."""

from itertools import islice, pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import isn_dask as isn
from isn_dask import clustering, fusion, notes
from tests.fusion import transcriptions as dense
from tests.fusion.cohorts import (
    ids,
    in_id_order,
    labelled,
    planted_affinities,
    planted_network,
    planted_tables,
    shuffled,
)


def close(ours, expected):
    np.testing.assert_allclose(ours, expected, rtol=1e-9, atol=1e-15)


def plain(views):
    return [view.to_numpy() for view in views]


@given(n=st.integers(4, 100), views=st.integers(2, 4), rounds=st.integers(1, 4), data=st.data())
def test_diffusion_at_any_size_and_for_unsymmetric_input(n, views, rounds, data):
    k = data.draw(st.integers(2, n - 1))
    ws = list(np.random.default_rng(n).random((views, n, n)) + np.eye(n))
    named = [labelled(w) for w in ws]  # SKF's mask depends on the order of the ids
    close(fusion.snf(ws, neighbors=k, iterations=rounds), dense.snf(ws, k, rounds))
    close(fusion.skf(named, neighbors=k, iterations=rounds), dense.skf(ws, k, rounds))
    close(fusion.anf(ws, neighbors=k), dense.anf(ws, k))


@pytest.mark.parametrize("name", ["snf", "skf"])
def test_threads_change_no_digit(name):
    import dask

    views, results = planted_affinities(570)[1], []
    for threads in (1, 3):
        with dask.config.set(num_workers=threads):
            results.append(getattr(fusion, name)(views, iterations=2).values)
    np.testing.assert_array_equal(*results)
    close(results[0], getattr(dense, name)(plain(views), 20, 2))


def test_snf_stops_on_convergence():
    views = planted_affinities(70)[1]
    changes = [
        max(np.linalg.norm(b - a) / np.linalg.norm(a) for a, b in zip(*pair, strict=True))
        for pair in pairwise(islice(dense.snf_rounds(plain(views), 17), 60))
    ]
    rounds = 1 + next(i for i, change in enumerate(changes) if change < 1e-6)
    ours = fusion.snf(views, iterations=200, tolerance=1e-6)
    assert ours.attrs["iterations"] == rounds
    assert ours.attrs["change"] == pytest.approx(changes[rounds - 1], rel=1e-6)
    close(ours, dense.snf(plain(views), 17, rounds))
    with notes.recording() as told:
        fusion.snf(views, iterations=2, tolerance=1e-6)
    assert "had not converged after 2 iterations" in told[0]


def test_kernels():
    d = dense.euclid(dense.planted(230)[1][0])
    close(fusion.affinity(d, neighbors=7, sigma=0.3), dense.affinity(d, 7, 0.3))
    close(fusion.nemo_affinity(d), dense.affinity(d**2, 38))
    width = np.median(d[np.triu_indices(230, 1)])
    close(fusion.gaussian_affinity(d), np.exp(-(d**2) / (2 * width**2)))
    close(fusion.gaussian_affinity(d, sigma=2), np.exp(-(d**2) / 8))
    close(fusion.skf_affinity(d), dense.sym(1 - d / d.max(axis=1, keepdims=True)))


def test_average_ignores_units_unless_told_not_to():
    a, b = plain(planted_affinities(30, views=2)[1])
    close(fusion.average([a, 1e6 * b]), (dense.half(a) + dense.half(b)) / 2)
    ours = fusion.average({"a": a, "b": b}, weights={"b": 3, "a": 1}, normalize=False)
    close(ours, a / 4 + 3 * b / 4)


@pytest.mark.parametrize(
    "options", [{}, {"steps": 1}, {"alpha": range(1, 9), "weights": [1, 2, 3]}], ids=str
)
def test_anf_walk_is_a_matrix_power(options):
    views = planted_affinities(40)[1]
    once = fusion.anf(views, **options).values
    close(fusion.anf(views, walk=3, **options), np.linalg.matrix_power(once, 3))


def test_anf_ignores_the_order_of_views_and_those_without_weight():
    a, b, c = planted_affinities(40)[1]
    expected = dense.anf(plain([a, b]), 10, [1, 2], range(1, 9))
    close(fusion.anf([c, b, a], weights=[0, 2, 1], alpha=range(1, 9)), expected)


def test_nemo_keeps_samples_that_lack_views():
    truth, tables = planted_tables(60, views=2, gap=1.5)
    tables = [tables[0].iloc[:50], tables[1].iloc[12:]]
    views = [fusion.nemo_affinity(isn.distances(table)).to_pandas() for table in tables]
    parts = []
    for view in views:
        kept = dense.row(dense.top(view.to_numpy(), round(len(view) / 6)))
        part = pd.DataFrame(kept + kept.T, list(view.index), list(view.index))
        parts.append(part.reindex(index=ids(60), columns=ids(60)).to_numpy())
    expected = np.ma.masked_invalid(parts).mean(axis=0)
    expected = expected.filled(expected[np.tril_indices(60, -1)].mean())
    with notes.recording() as told:
        ours = fusion.nemo([shuffled(view) for view in views])
    close(in_id_order(ours), expected)
    assert "Kept 10 samples absent from view 1" in told[0]
    assert "120 pairs" in told[2]
    labels = clustering.spectral(ours, criterion="nemo", candidates=range(2, 16))
    assert clustering.ari(labels, truth) == 1


def test_pagerank_solves_its_equation_and_favours_regulators():
    rng = np.random.default_rng(0)
    links = np.unique(
        np.column_stack([rng.integers(6, size=90), rng.integers(30, size=90)]), axis=0
    )
    nodes = np.unique(links)
    regulates = np.zeros((30, 30))
    regulates[links[:, 0], links[:, 1]] = 1
    passes = (regulates / np.maximum(regulates.sum(axis=0), 1))[np.ix_(nodes, nodes)]
    expected = np.linalg.solve(np.eye(len(nodes)) - 0.85 * passes, np.ones(len(nodes)))
    ranks = fusion.pagerank(np.vstack([links, links[:5]]))[nodes.astype(str)]
    close(ranks, expected / expected.sum())
    assert ranks.iloc[:6].min() > ranks.iloc[6:].max()


def test_wsnf_of_values_and_networks():
    _, (values, other, _) = planted_tables(30, features=8)
    ranks = pd.Series(np.arange(1.0, 9))
    nets = isn.networks(other, dtype="float64")
    first, second = np.triu_indices(8, 1)
    edge_ranks = ranks.to_numpy()[first] + ranks.to_numpy()[second]
    edges = nets["weight"].values
    spread = np.median(np.abs(edges - np.median(edges, axis=0)), axis=0)
    weights = 0.8 * edge_ranks / edge_ranks.sum() + 0.2 * spread / spread.sum()
    close(fusion.wsnf_weights(nets, ranks), weights)
    views = [
        isn.distances(values, standardize=False, weights=fusion.wsnf_weights(values, ranks)),
        isn.distances(nets, weights=weights),
    ]
    close(fusion.wsnf([values, nets], ranks), fusion.snf([fusion.affinity(v) for v in views]))
    expected = dense.wsnf([values.to_numpy(), other.to_numpy()], [ranks.values] * 2, 7)
    close(fusion.wsnf([values, shuffled(other)], [ranks, ranks]), expected)


def test_wsnf_weights_skip_gaps():
    table = pd.DataFrame({"a": [1, 2, 4, np.nan], "b": [0, 3, 6, 30], "c": np.nan})
    close(fusion.wsnf_weights(table, {"a": 1}, beta=0), [0.25, 0.75, 0])


def slow_rv2(a, b):
    a, b = (m @ m.T - np.diag(np.diag(m @ m.T)) for m in (a, b))
    return (a * b).sum() / np.sqrt((a * a).sum() * (b * b).sum())


def test_rv2():
    _, (a, b, _) = planted_tables(25)
    assert fusion.rv2(a, shuffled(b)) == pytest.approx(slow_rv2(a.to_numpy(), b.to_numpy()))


def slow_csprv_view(own, contexts):
    scores = []
    for matrix in [own, *contexts]:
        u, s, vt = np.linalg.svd(matrix - matrix.mean(axis=0), full_matrices=False)
        signs = [np.sign(axis[np.abs(axis).argmax()]) for axis in vt]
        scores.append((u * s * signs, np.argmax(np.cumsum(s**2) >= 0.95 * (s**2).sum()) + 1))
    q = max(count for _, count in scores)
    patients = np.stack([score[:, :q] for score, _ in scores], axis=2)
    d = np.array([[1 - slow_rv2(a, b) for b in patients] for a in patients])
    mu = d.sum(axis=1) / (len(d) - 1)
    return np.exp(-(d**2) / (0.3 * (mu[:, None] + mu + d) / 3))


def test_csprv():
    truth, tables = planted_tables(36, features=40, groups=4, gap=3)
    mrna, tf, mirna = (
        table.iloc[:, :width].add_prefix(prefix)
        for table, width, prefix in zip(tables, (40, 9, 14), "gtm", strict=True)
    )
    features, rng = [*mrna, *tf, *mirna], np.random.default_rng(0)
    links = {(a, b) for a in features for b in features if a != b and rng.random() < 0.1}
    z = {
        name: ((t - t.mean()) / t.std(ddof=0))
        for name, t in zip("gtm", (mrna, tf, mirna), strict=True)
    }

    def means(view, other, regulators):
        linked = (
            [o for o in z[other] if ((o, f) if regulators else (f, o)) in links] for f in z[view]
        )
        return np.transpose([z[other][own].mean(axis=1).fillna(0) for own in linked])

    genes = slow_csprv_view(z["g"].values, [means("g", other, True) for other in "gtm"])
    contexts = [means("m", "g", False), means("m", "t", False), means("m", "t", True)]
    expected = 0.3 * genes + 0.7 * slow_csprv_view(z["m"].values, contexts)
    ours = fusion.csprv(mrna, shuffled(mirna), sorted(links), tf=tf)
    close(ours, expected)
    assert clustering.ari(clustering.spectral(ours, n_clusters=4), truth) > 0.9
    with pytest.raises(isn.InputError, match="No link of the regulatory network"):
        fusion.csprv(mrna, mirna, [("TP53", "MDM2")])


@pytest.mark.parametrize("n", [50, 1_680], ids=["direct", "iterative"])
def test_propagation_is_the_limit_of_its_rounds(n):
    truth, (view,) = planted_affinities(n, views=1)
    names = truth.map(dict(enumerate(["basal", "her2", "luminal"])))
    known = np.arange(n) < n // 10 + 4
    walk, start = dense.row(view.to_numpy()), np.eye(3)[truth] * known[:, None]
    held = np.where(known[:, None], 0, walk)
    ours = fusion.predict_labels(shuffled(view), names[known], dense=True)
    close(ours.scores.sort_index(), np.linalg.solve(np.eye(n) - held, start))
    assert ours.known.sort_index().tolist() == known.tolist()

    outcome = (10.0 * truth + np.arange(n) / n).where(known)
    close(
        fusion.predict_outcome(view, outcome, dense=True),
        np.linalg.solve(np.eye(n) - held, outcome.fillna(0)),
    )
    spread = np.linalg.inv(np.eye(n) - 0.9 * walk)[:, known]
    ours = fusion.predict_outcome(view, outcome, method="consistency", dense=True)
    close(ours, dense.row(spread) @ outcome[known])


@pytest.mark.parametrize("method", ["propagation", "consistency"])
def test_new_samples_get_their_planted_group(method):
    truth, network = planted_network(60)
    names = truth.map(dict(enumerate(["basal", "her2", "luminal"])))
    ours = fusion.predict_labels(network, shuffled(names.iloc[:40]), method=method)
    assert ours.labels.tolist() == names.tolist()
    close(ours.confidence, dense.row(ours.scores.to_numpy()).max(axis=1))


@pytest.mark.parametrize("method", ["propagation", "consistency"])
def test_no_prediction_without_a_path_to_a_known_sample(method):
    network = labelled(np.kron(np.eye(2), np.ones((3, 3))))
    with notes.recording() as told:
        ours = fusion.predict_labels(network, {"p0000": 7, "gone": 1}, method=method)
    assert ours.labels.iloc[:3].tolist() == [7, 7, 7]
    assert ours.labels.iloc[3:].isna().all()
    assert "'gone'" in told[0]
    assert "No prediction for 3 samples" in told[1]
    outcome = fusion.predict_outcome(network, {"p0000": 2.5}, method=method)
    close(outcome, [2.5] * 3 + [np.nan] * 3)
