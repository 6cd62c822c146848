"""Every subtyping method, with its default settings, on four public data sets.

    python examples/compare_methods.py DATA_FOLDER

prints the table of docs/results.md, which also says what the folder must hold. The known classes
and the survival times only score the results.
"""

import argparse
import logging
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

import isn_dask as isn
from isn_dask.pipeline.methods import CLUSTERINGS, FUSIONS


@dataclass
class DataSet:
    tables: dict
    classes: pd.Series | None = None
    survival: pd.DataFrame | None = None
    ranks: dict | None = None
    standardize: bool | None = None
    expression: str | None = None  # the table of genes, from which networks can be built


def read_data_sets(folder):
    def tables(name, files, samples_in="rows"):
        return {
            file.split(".")[0]: isn.read_samples(folder / name / file, samples_in=samples_in)
            for file in files
        }

    digits = [f"{view}.csv.gz" for view in ("fourier", "pixel", "profile", "zernike")]
    omics = ("gene", "mirna")
    return {
        "Digits": DataSet(
            tables("digits", digits), classes=isn.read_labels(folder / "digits/labels.csv")
        ),
        "AML": DataSet(
            tables("aml", ["expression.tsv.gz"]),
            classes=isn.read_labels(folder / "aml/classes.tsv"),
            expression="expression",
        ),
        "GBM": DataSet(
            tables("gbm", [f"{kind}_expression.tsv.gz" for kind in omics], "columns"),
            survival=isn.read_clinical(folder / "gbm/survival.tsv"),
            ranks={
                f"{kind}_expression": isn.read_labels(folder / f"gbm/{kind}_ranking.tsv")
                for kind in omics
            },
            expression="gene_expression",
        ),
        "KIRC": DataSet(
            tables("kirc", ["GE.tsv.gz", "ME.tsv.gz", "MI.tsv.gz"]),
            survival=isn.read_clinical(folder / "kirc/survival.tsv"),
            standardize=False,  # these are principal components
        ),
    }


def score(data, fusion, clustering, *, networks=False):
    """The number of subtypes, and their agreement with the classes or with survival."""
    ranked = "ranks" in FUSIONS[fusion].uses
    lacks_input = (ranked and not data.ranks) or "regulation" in FUSIONS[fusion].parameters()
    if lacks_input or (networks and not data.expression):
        return "–"
    views = {
        name: isn.View(
            isn.networks(table) if networks and name == data.expression else table,
            standardize=data.standardize,
            ranks=data.ranks[name] if ranked else None,
        )
        for name, table in data.tables.items()
    }
    result = isn.subtype(
        views,
        fusion=fusion,
        clustering=clustering,
        survival=data.survival,
        stability=False,
        markers=0,
    )
    k = result.labels.nunique()
    if data.classes is not None:
        return f"{isn.clustering.ari(data.classes, result.labels):.2f} ({k})"
    return f"{result.logrank.permutation_pvalue:.2g} ({k})"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="holds digits/, aml/, gbm/ and kirc/")
    logging.getLogger("isn_dask").setLevel(logging.ERROR)
    sets = read_data_sets(parser.parse_args().folder)
    heads = [f"{name}: {'p' if own.classes is None else 'ARI'} (k)" for name, own in sets.items()]
    print("| " + " | ".join(["Views", "Fusion", "Clustering", *heads]) + " |")
    print("|---" * (3 + len(sets)) + "|")
    runs = [("values", fusion, "spectral") for fusion in FUSIONS]
    others = [name for name, own in CLUSTERINGS.items() if name != "spectral" and not own.is_model]
    runs += [("values", "snf", other) for other in others]
    for kind, fusion, clustering in [*runs, ("networks", "snf", "spectral")]:
        cells = [score(d, fusion, clustering, networks=kind == "networks") for d in sets.values()]
        used = fusion if CLUSTERINGS[clustering].takes == "network" else "its own"
        print("| " + " | ".join([kind, used, clustering, *cells]) + " |", flush=True)


if __name__ == "__main__":
    main()
