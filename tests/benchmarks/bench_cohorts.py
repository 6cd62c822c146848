"""The default `subtype` on the real cohorts beside their baselines, and on single clouds."""

import json
import logging
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner

import isn_dask as isn
from isn_dask.cli import main
from tests import clouds
from tests.benchmarks.harness import SHARED

COHORTS = SHARED / "cohorts"
BASELINES = {
    **{"snf": "SNF", "nemo": "NEMO", "anf": "ANF", "pins": "PINS"},
    **{"mofa": "MOFA+", "leiden": "Leiden", "pca_kmeans": "PCA"},
}


def _markdown(table):
    table = table.reset_index()
    print(f"\n| {' | '.join(table)} |\n|{'---|' * table.shape[1]}")
    for row in table.itertuples(index=False):
        print("|", " | ".join(f"{x:.3f}" if isinstance(x, float) else str(x) for x in row), "|")


def _run(folder, flag, *more):
    """The labels and the summary that the command gives. A refusal is an error."""
    words = [word for view in sorted(folder.glob("*.tsv.gz")) for word in (flag, view)]
    if (folder / "survival.tsv").exists():
        words += ["--survival", folder / "survival.tsv"]
    with tempfile.TemporaryDirectory() as out:
        words = ["subtype", *words, "--samples-in", "rows", *more, "-o", out]
        ran = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
        if ran.exit_code:
            raise RuntimeError(f"{folder.name}: {ran.output}")
        summary = json.loads(Path(out, "summary.json").read_text())
        return isn.read_labels(Path(out, "subtypes.tsv")), summary


def scores():
    """The adjusted Rand index with the known classes, and the log-rank test."""
    logging.getLogger("isn_dask").addHandler(logging.NullHandler())  # ids without a class
    baselines = pd.read_csv(COHORTS / "baselines.tsv", sep="\t", index_col=0).fillna(0)
    rows, survival = {}, {}
    for folder in sorted(path for path in COHORTS.iterdir() if path.is_dir()):
        runs = {"Values": _run(folder, "--values"), "Networks": _run(folder, "--networks")}
        if folder.name in baselines.index:
            classes = pd.read_csv(folder / "classes.tsv", sep="\t", index_col=0).iloc[:, 0]
            summary = runs["Values"][1]
            rows[folder.name] = {
                "Views": len(summary["views"]),
                "k (classes)": f"{summary['n_clusters']} ({classes.nunique()})",
                **{name: isn.clustering.ari(run[0], classes) for name, run in runs.items()},
                **baselines.loc[folder.name, list(BASELINES)].rename(BASELINES),
            }
        if (folder / "survival.tsv").exists():
            try:
                runs["SNF"] = _run(folder, "--values", "--fusion", "snf", "--no-stability")
            except RuntimeError:
                runs["SNF"] = None, {"logrank": {"permutation_pvalue": np.nan}}
            survival[folder.name] = {
                k: r[1]["logrank"]["permutation_pvalue"] for k, r in runs.items()
            }
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("Cohort")
    several, aris = table["Views"] > 1, table.iloc[:, 2:]
    kinds = {"All": aris, "One view": aris[~several], "Several views": aris[several]}
    means = pd.DataFrame({f"{name} ({len(own)})": own.mean() for name, own in kinds.items()})
    _markdown(means.T.rename_axis("Mean ARI"))
    _markdown(table.apply(lambda c: c.map("{:.2f}".format) if c.dtype == float else c))
    tests = pd.DataFrame.from_dict(survival, orient="index")
    shown = tests.map(lambda p: "refused" if np.isnan(p) else f"{p:.2g}")
    shown.loc["Below 0.05"] = (tests < 0.05).sum().astype(str)
    _markdown(shown.rename_axis("Log-rank p"))


def nulls(runs=40):
    """The share of single clouds that get subtypes, over 60 to 240 patients and 1 to 3 views."""
    logging.getLogger("isn_dask").setLevel(logging.ERROR)
    files = [SHARED / f"data/gbm/{kind}_expression.tsv.gz" for kind in ("gene", "mirna")]
    gbm = [isn.read_samples(file, samples_in="columns").values for file in files]
    kinds = {name: name for name in (*clouds.GAUSSIAN, *clouds.SKEWED, *clouds.HEAVY)}
    rng, rates = np.random.default_rng(2027), {}
    for name, kind in {"GBM's covariance": gbm, **kinds}.items():
        found = []
        for run in range(runs):
            views = clouds.cloud(kind, rng, n=(60, 120, 240, 100)[run % 4], n_views=1 + run % 3)
            results = (
                isn.subtype(own, stability=False, markers=0)
                for own in (views, [isn.networks(view) for view in views])
            )
            found.append([result.labels.nunique() > 1 for result in results])
        rates[name] = [f"{share:.0%}" for share in np.mean(found, axis=0)]
    _markdown(pd.DataFrame(rates, ["Values", "Networks"]).T.rename_axis("Cloud"))


def untuned():
    """Two data sets that played no part in choosing the default."""
    logging.getLogger("isn_dask").setLevel(logging.ERROR)
    rows = {}
    for name, views, classes in (
        ("aml", "*.tsv.gz", "classes.tsv"),
        ("digits", "*.csv.gz", "labels.csv"),
    ):
        folder = SHARED / "data" / name
        tables = [isn.read_samples(file, samples_in="rows") for file in sorted(folder.glob(views))]
        rows[name] = {
            title: isn.clustering.ari(
                isn.subtype(tables, fusion=fusion).labels, isn.read_labels(folder / classes)
            )
            for title, fusion in (("Default", None), ("SNF", "snf"), ("NEMO", "nemo"))
        }
    _markdown(pd.DataFrame(rows).T.rename_axis("ARI"))


PARTS = [scores, untuned, nulls]
