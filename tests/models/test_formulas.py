"""The models beside direct transcriptions of their formulas, scikit-learn and torch.nn."""

import numpy as np
import pytest
from scipy.linalg import eigh, subspace_angles
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import matthews_corrcoef

import isn_dask as isn
from isn_dask.models.selection import Scheme, fold_numbers, matthews, sizes_to_try
from tests.models import planted
from tests.models.quick import model, needs_torch


def z_scores(view):
    return ((view - view.mean()) / view.std()).to_numpy()


def direct_icluster(x, k, penalty):
    """With the p × p covariance, which the model never forms."""
    (n, p), identity = x.shape, np.eye(k - 1)
    _, s, vt = np.linalg.svd(x, full_matrices=False)
    psi = np.full(p, s[k - 1 :].sum() / (n - k + 1))
    b, before = vt[: k - 1].T * np.sqrt(s[: k - 1] ** 2 - psi[0]), np.inf
    for _ in range(49):
        weights = np.linalg.solve(b @ b.T + np.diag(psi), b)
        z, c = x @ weights, identity - b.T @ weights
        b = x.T @ z @ np.linalg.inv(z.T @ z + c + (k - 2) * identity)
        b = np.sign(b) * np.maximum(np.abs(b) - penalty, 0)
        b /= np.linalg.norm(b, axis=0)
        psi = np.diag(x.T @ x - b @ z.T @ x) / n
        if np.abs(z - before).max() <= 1e-3:
            break
        before = z
    return z, b


@pytest.mark.parametrize(("n", "k", "penalty"), [(45, 3, 0.05), (120, 2, 0), (120, 4, 0.02)])
def test_icluster(n, k, penalty):
    views, _ = planted.cohort(n)
    fitted = model("ICluster", n_clusters=k, penalty=penalty, standardize=False).fit(views)
    z, b = direct_icluster(np.hstack([view - view.mean() for view in views.values()]), k, penalty)
    signs = np.sign((fitted.latent_.to_numpy() * z).sum(axis=0))
    np.testing.assert_allclose(fitted.latent_ * signs, z, atol=1e-8)
    np.testing.assert_allclose(fitted.loadings_ * signs, b, atol=1e-8)
    labels, cosines = fitted.labels_.to_numpy(), 1 - cdist(z, z, "cosine")
    pod = np.abs((labels[:, None] == labels) - cosines.clip(min=0)).mean()
    assert fitted.selection_.loc[k, "pod"] == pytest.approx(pod)


def direct_kernels(views, gammas):
    kernels = []
    for x in map(z_scores, views.values()):
        centring = np.eye(len(x)) - 1 / len(x)
        for gamma in gammas:
            g = centring @ np.exp(-gamma * cdist(x, x) ** 2 / (2 * x.shape[1] ** 2)) @ centring
            kernels.append(g / np.sqrt(np.outer(g.diagonal(), g.diagonal())))
    return np.array(kernels)


@pytest.mark.parametrize("copies", [0, 4], ids=["full rank", "singular"])
def test_a_round_of_rmkl_lpp(copies):
    views, _ = planted.cohort(50, shift=0.8)  # weak groups, so that the graph is connected
    for view in views.values():
        view.iloc[:copies] = view.iloc[50 - copies :].to_numpy()
    gammas = (10, 100)
    fitted = model("RMKLLPP", gammas=gammas, iterations=1, n_components=3).fit(views)
    kernels = direct_kernels(views, gammas)
    g = kernels.mean(axis=0)
    apart = (2 - 2 * g + np.diag(np.full(50, np.inf))).round(12)
    links = np.zeros((50, 50))  # of tied neighbours, the later one stays
    np.put_along_axis(links, 49 - apart[:, ::-1].argsort(kind="stable")[:, :9], 1, axis=1)
    links = np.maximum(links, links.T)
    degrees = np.diag(links.sum(axis=1))
    span = np.linalg.svd(g)[0][:, : 50 - copies]
    y = span @ eigh(span.T @ (degrees - links) @ span, span.T @ degrees @ span)[1][:, 1:4]
    a = np.linalg.pinv(g, 1e-10) @ y

    def objective(beta):
        y = np.tensordot(beta, kernels, 1) @ a
        constant = 2 * ((links @ y).sum(axis=0) ** 2).sum() / links.sum()  # our guard against it
        return (np.trace(y.T @ (degrees - links) @ y) + constant) / np.trace(y.T @ degrees @ y)

    beta = fitted.kernel_weights_.to_numpy().ravel()
    assert (beta.min() >= 0, beta.sum()) == (True, pytest.approx(1))
    assert subspace_angles(fitted.latent_, np.tensordot(beta, kernels, 1) @ a).max() < 1e-6
    assert fitted.objective_ == [pytest.approx(objective(beta), abs=1e-9)]
    others = np.random.default_rng(0).dirichlet(np.ones(4), 200)
    assert objective(beta) <= min(map(objective, others)) + 1e-5


def test_infs_sizes_folds_and_score():
    assert sizes_to_try(35) == [*range(1, 10), 10, 20, 30, 35]
    assert sizes_to_try(50_000)[-2:] == [9_000, 10_000]
    rng = np.random.default_rng(0)
    truth, guesses = rng.integers(3, size=(2, 100))
    assert matthews(truth, guesses) == pytest.approx(matthews_corrcoef(truth, guesses))
    folds = fold_numbers(truth, 5, rng)
    assert all(np.ptp(np.bincount(folds[truth == own])) <= 1 for own in range(3))


def test_infs_forest_scores_and_ranks_as_scikit_learns_does():
    views, groups = planted.cohort(300, (20,), shift=1.0)
    x, codes = views["rna"].to_numpy(), groups.factorize()[0]
    scheme = Scheme(x, codes, "forest", trees=100, folds=10, repeats=2)
    _, curve = scheme.select(np.arange(20), seed=0)
    for size in (1, 4, 20):
        forest = RandomForestClassifier(100, oob_score=True, random_state=0).fit(x[:, :size], codes)
        expected = matthews_corrcoef(codes, forest.oob_decision_function_.argmax(axis=1))
        assert curve[size] == pytest.approx(expected, abs=0.07)
    order, _ = scheme.select(None, seed=0)
    assert (
        np.corrcoef(order.argsort(), (-forest.feature_importances_).argsort().argsort())[0, 1] > 0.9
    )


@needs_torch
def test_mogcns_graph_and_convolutions(cohort):
    views, groups = cohort
    fitted = model("MoGCN", threshold=0.005).fit(views, groups[:60])
    fused = isn.fusion.snf([isn.fusion.affinity(isn.distances(view)) for view in views.values()])
    links = fused.values >= 0.005
    graph = links / links.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(fitted.graph_.toarray(), graph)
    z = fitted.latent_.to_numpy()
    hidden, w = (z - z.mean(axis=0)) / np.sqrt(z.var(axis=0).mean()), fitted._weights
    for weights, bias in (w[:2], w[2:4]):
        hidden = graph @ hidden @ weights + bias
        hidden = np.where(hidden > 0, hidden, np.expm1(hidden))
    np.testing.assert_allclose(fitted.probabilities_, softmax(hidden @ w[4] + w[5], 1), atol=1e-5)


@needs_torch
def test_mogcns_autoencoder_trains_as_one_of_torch_modules_does():
    import torch

    from isn_dask.models.neural.multiomics import train_encoders

    views = [z_scores(view) for view in planted.cohort(32)[0].values()]  # one batch
    shares, options = np.array([0.7, 0.3]), {"width": 8, "epochs": 15, "rate": 1e-3}
    found = train_encoders(views, shares, np.random.default_rng(0), device="cpu", **options)

    rng, xs = np.random.default_rng(0), [torch.tensor(view) for view in views]
    starts = [rng.normal(0, 0.1, shape) for shape in ((40, 8), (30, 8), (2, 8), (8, 70))]
    encoders = [
        torch.nn.Sequential(torch.nn.Linear(p, 8, False), torch.nn.BatchNorm1d(8)) for p in (40, 30)
    ]
    decoder = torch.nn.Linear(8, 70)
    modules = torch.nn.ModuleList([*encoders, decoder]).double()
    for encoder, weights, scales in zip(encoders, starts, starts[2], strict=False):
        encoder[0].weight.data, encoder[1].weight.data = map(torch.tensor, (weights.T, scales))
    decoder.weight.data, decoder.bias.data = torch.tensor(starts[3].T), torch.zeros(70).double()
    optimizer = torch.optim.Adam(modules.parameters(), 1e-3)
    for _ in range(15):
        z = sum(a * own(x).sigmoid() for a, own, x in zip(shares, encoders, xs, strict=True))
        pairs = zip(shares, decoder(z).split([40, 30], 1), xs, strict=True)
        optimizer.zero_grad()
        sum(a * ((rebuilt - x) ** 2).mean() for a, rebuilt, x in pairs).backward()
        optimizer.step()
    for own, encoder in zip(found, encoders, strict=True):
        for ours, theirs in zip(own, encoder.parameters(), strict=True):
            np.testing.assert_allclose(ours, theirs.detach().numpy().T, atol=1e-4)


@needs_torch
def test_the_few_shot_network_reads_anfs_rows(cohort):
    views, groups = cohort
    fitted = model("FewShot").fit(views, groups[:9])
    alike = {name: isn.fusion.affinity(isn.distances(view)) for name, view in views.items()}
    hidden = isn.fusion.anf(alike, steps=1, weights=fitted.view_weights_.to_dict()).values
    _, *w = fitted._weights
    for weights, bias in (w[:2], w[2:4]):
        hidden = np.maximum(hidden @ weights + bias, 0)
    np.testing.assert_allclose(fitted.probabilities_, softmax(hidden @ w[4] + w[5], 1), atol=1e-5)
    assert isn.clustering.ari(fitted.clusters_, isn.clustering.spectral(isn.fusion.anf(alike))) == 1
