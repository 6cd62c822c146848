"""Each model, with its default settings, beside a simple baseline on public data.

    python examples/compare_models.py DATA_FOLDER

prints the tables of docs/models.md, and needs the [deep] extra. A cell is the mean over the seeds,
with the least and the largest value. A seed sets the split and the model's own draws.
"""

import argparse
import logging
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import scale

import isn_dask as isn


def read_digits(folder):
    names = ("fourier", "pixel", "profile", "zernike")
    views = {n: isn.read_samples(folder / f"digits/{n}.csv.gz", samples_in="rows") for n in names}
    return views, isn.read_labels(folder / "digits/labels.csv")


def read_gbm(folder):
    views = {
        name: isn.read_samples(folder / f"gbm/{name}_expression.tsv.gz", samples_in="columns")
        for name in ("gene", "mirna")
    }
    return views, isn.read_clinical(folder / "gbm/survival.tsv")


def read_cells(folder):
    counts = isn.read_samples(folder / "sce/counts.tsv.gz", samples_in="columns")
    return counts, isn.read_labels(folder / "sce/cell_types.tsv")


def side_by_side(views):
    return pd.concat([view.to_pandas() for view in views.values()], axis=1)


def propagation(views, known, seed):
    return isn.predict(views, known, method="propagation").labels


def logistic_regression(views, known, seed):
    table = side_by_side(views)
    values = scale(table.to_numpy())
    model = LogisticRegression(max_iter=1_000).fit(
        values[table.index.get_indexer(known.index)], known
    )
    return pd.Series(model.predict(values), table.index)


def classifier(model, views, known, seed, **options):
    return model(seed=seed, **options).fit_predict(views, known)


def snf(views, k, seed):
    return isn.subtype(views, n_clusters=k, stability=False).labels


def pca_kmeans(counts, k, seed):
    """K-means of 20 components of log counts per 10,000; by default with the best silhouette."""
    table = counts.to_pandas()
    logs = np.log1p(1e4 * table.div(table.sum(axis=1), axis=0))
    scores = PCA(20, random_state=seed).fit_transform(logs)
    counts = [k] if k else range(2, 16)
    tries = [KMeans(count, n_init=10, random_state=seed).fit_predict(scores) for count in counts]
    return pd.Series(max(tries, key=partial(silhouette_score, scores)), table.index)


def clusterer(model, views, k, seed, **options):
    return model(n_clusters=k, seed=seed, **options).fit_predict(views)


def spread(values, form):
    low, high = (format(end(values), form) for end in (min, max))
    return low if low == high else f"{np.mean(values):{form}} ({low}–{high})"


def accuracy(method, views, classes, share, seeds):
    """On the samples without a label, when that `share` of each class has one."""
    scores = []
    for seed in seeds:
        known = classes.groupby(classes).sample(frac=share, random_state=seed)
        hidden = classes.drop(known.index)
        scores.append(100 * (method(views, known, seed)[hidden.index] == hidden).mean())
    return spread(scores, ".1f")


def agreement(method, views, classes, seeds):
    """The adjusted Rand index with the true k, and then with the method's own k."""
    given, chosen = ([method(views, k, seed) for seed in seeds] for k in (classes.nunique(), None))
    scores = ([isn.clustering.ari(classes, own) for own in runs] for runs in (given, chosen))
    return *(spread(own, ".2f") for own in scores), counts_of(chosen)


def survival(method, views, clinical, seeds):
    """The log-rank test's permutation p with the method's own k."""
    runs = [method(views, None, seed) for seed in seeds]
    tests = [isn.survival.logrank(own, clinical["time"], clinical["event"]) for own in runs]
    return spread([test.permutation_pvalue for test in tests], ".2g"), counts_of(runs)


def counts_of(runs):
    return "–".join(map(str, sorted({end(own.nunique() for own in runs) for end in (min, max)})))


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def heading(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def compare_classifiers(folder, seeds):
    views, classes = read_digits(folder)
    methods = {
        "MoGCN": partial(classifier, isn.models.MoGCN),
        "INF": partial(classifier, isn.models.INF),
        "Few-shot": partial(classifier, isn.models.FewShot),
        "Few-shot, `pretrain=False`": partial(classifier, isn.models.FewShot, pretrain=False),
        "Baseline: label propagation": propagation,
        "Baseline: logistic regression": logistic_regression,
    }
    shares = (0.01, 0.1, 0.5)
    heading("Digits: accuracy, %", *(f"{share:.0%} labelled" for share in shares))
    for name, method in methods.items():
        # Two labels a class cannot fill INF's five folds.
        cells = (
            "–"
            if (name, share) == ("INF", 0.01)
            else accuracy(method, views, classes, share, seeds)
            for share in shares
        )
        row(name, *cells)


def compare_clusterers(folder, seeds):
    digits, gbm = read_digits(folder), read_gbm(folder)
    methods = {
        "iCluster": partial(clusterer, isn.models.ICluster),
        'iCluster, `criterion="pod"`': partial(clusterer, isn.models.ICluster, criterion="pod"),
        "rMKL-LPP": partial(clusterer, isn.models.RMKLLPP),
        "rMKL-LPP, `n_components=5`": partial(clusterer, isn.models.RMKLLPP, n_components=5),
        "Baseline: SNF": snf,
    }
    heading("Method", "Digits: ARI, k = 3", "ARI, own k", "k", "GBM: log-rank p", "k")
    for name, method in methods.items():
        row(name, *agreement(method, *digits, seeds), *survival(method, *gbm, seeds))


def compare_cell_clusterers(folder, seeds):
    cells = read_cells(folder)
    heading("Method", "Cells: ARI, k = 5", "ARI, own k", "k")
    row("scCAN", *agreement(partial(clusterer, isn.models.ScCAN), *cells, seeds))
    row("Baseline: PCA and k-means", *agreement(pca_kmeans, *cells, seeds))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="holds digits/, gbm/ and sce/")
    parser.add_argument("--seeds", type=int, default=5, help="how many (default: 5)")
    given = parser.parse_args()
    logging.getLogger("isn_dask").setLevel(logging.ERROR)
    for compare in (compare_classifiers, compare_clusterers, compare_cell_clusterers):
        compare(given.folder, range(given.seeds))


if __name__ == "__main__":
    main()
