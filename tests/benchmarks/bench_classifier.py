"""The default classifier beside label propagation, on held-out patients of labelled cohorts.

The shifted batch has each feature moved by its standard deviation times a normal number,
on the log scale for counts and intensities.
"""

import logging

import numpy as np
import pandas as pd

import isn_dask as isn
from tests.benchmarks.harness import SHARED


def read(path):
    return pd.read_csv(path, sep="\t", index_col=0).rename(index=str)


def shifted(table, is_raw, rng):
    steps = rng.normal(size=table.shape[1])
    if is_raw:
        return table * np.exp(np.log(table[table > 0]).std().fillna(0) * steps)
    return table + table.std() * steps


def held_out(tables, classes, new, networks):
    """A row for each of the `new` patients."""
    views, known, truth = tables, classes.drop(new), classes[new]
    if networks:
        views = {name: isn.networks(own, impute="mean") for name, own in tables.items()}
    ours = isn.predict(views, known)
    try:
        theirs = isn.predict(views, known, method="propagation").labels[new]
    except isn.InputError:  # it refuses two patients with no measured feature in common
        filled = {name: own.fillna(own.mean()) for name, own in tables.items()}
        theirs = isn.predict(filled, known, method="propagation").labels[new]
    classifier, table, rng = ours.details, ours.table.loc[new], np.random.default_rng(0)
    moved = {
        k: shifted(t, classifier.views[k].scale.offset, rng).loc[new] for k, t in tables.items()
    }
    alone = [classifier.predict({k: t.loc[[i]] for k, t in tables.items()}) for i in new[:3]]
    return pd.DataFrame(
        {
            "propagation": theirs == truth,
            "classifier": table["subtype"] == truth,
            "estimated": classifier.accuracy,
            "confidence": table["confidence"].mask(table["outside"]),
            "outside": table["outside"],
            "shifted_outside": classifier.predict(moved).table["outside"],
            "centred": classifier.predict(moved, centre=True).labels == truth,
            "same_alone": pd.concat(one.labels for one in alone) == table["subtype"][:3],
        }
    ).astype(float)


def cohorts(folder, networks):
    for path in sorted(folder.glob("*/classes.tsv")):
        tables = {own.name[:-7]: read(own) for own in sorted(path.parent.glob("*.tsv.gz"))}
        classes = read(path).iloc[:, 0].dropna()
        for own in tables.values():
            classes = classes[classes.index.isin(own.dropna(how="all").index)]
        tables = {name: own.loc[classes.index] for name, own in tables.items()}
        if networks:
            tables = {k: t[t.var().nlargest(300).index] for k, t in tables.items()}
        yield path.parent.name, tables, classes.sample(frac=1, random_state=0).sort_values()


def _compare(networks, n_folds):
    logging.getLogger("isn_dask").setLevel(logging.ERROR)
    found = {}
    for name, tables, classes in cohorts(SHARED / "cohorts", networks):
        folds = (classes.index[first::4] for first in range(n_folds))
        found[name] = pd.concat(held_out(tables, classes, new, networks) for new in folds)
        print(f"{name:26}", *(f"{v:.2f}" for v in found[name].mean()), flush=True)
    patients = pd.concat(found)
    means = patients.groupby(level=0).mean()
    print(means.mean().round(3).to_string())
    print(np.sign(means["classifier"] - means["propagation"]).value_counts().to_string())
    bins = pd.cut(patients["confidence"], [0, 0.5, 0.7, 0.9, 0.99, 1])
    print(patients.groupby(bins, observed=True)["classifier"].agg(["size", "mean"]).round(3))


def values():
    _compare(networks=False, n_folds=2)


def networks():
    _compare(networks=True, n_folds=1)


PARTS = [values, networks]
