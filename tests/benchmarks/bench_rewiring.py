"""How often the tests of rewiring give a finding: where there is none, and where one is planted."""

import logging

import dask
import numpy as np
import pandas as pd

import isn_dask as isn
from tests.benchmarks.harness import SHARED, _line

RUNS, FEATURES, PERMUTATIONS = 200, 30, 99
SIZES = {
    "50 and 50": (50, 50),
    "30 and 70": (30, 70),
    "10 and 70": (10, 70),
    "5 and 75": (5, 75),
    "10, 30 and 60": (10, 30, 60),
}
DESIGNS = [*SIZES, "40 pairs", "trait", "survival"]
ADJUSTED = [f"{name}, covariates" for name in ("30 and 70", "10, 30 and 60", "trait", "survival")]
NULLS = ["spread", "correlated", "missing", "real"]
REAL = ["tcga_ov_hgsc", "dlbcl_chop", "all_chiaretti", "tcga_gbm_verhaak"]


def design(name, rng):
    """The arguments of a test, and for each patient how far its outcome moves its measurements."""
    name, adjusted, _ = name.partition(", covariates")
    if name in SIZES:
        labels = np.repeat(range(len(SIZES[name])), SIZES[name])
        options, moved = {"labels": labels}, 1 - labels / labels.max()
    elif name == "40 pairs":
        moved = np.arange(80) % 2
        options = {"labels": moved, "pairs": np.arange(80) // 2}
    elif name == "trait":
        trait = rng.gamma(4, size=100)
        options, moved = {"trait": trait}, trait / 4
    else:
        death, last = rng.exponential(1, 100), rng.uniform(0.5, 3, 100)
        survival = pd.DataFrame({"time": np.minimum(death, last), "event": death < last})
        options, moved = {"survival": survival}, np.exp(-survival.time.to_numpy())
    if adjusted:
        age = moved + rng.standard_normal(len(moved))
        site = rng.random(len(moved)) < 0.3 + 0.3 * (moved > moved.mean())
        options["covariates"], moved = {"age": age, "site": site}, moved + 0.3 * age + 0.5 * site
    return options, moved[:, None]


def measurements(null, moved, rng, cohorts=()):
    """Levels and spreads move, and no correlation. Each simulated null adds to the one before."""
    n, stage = len(moved), NULLS.index(null)
    if null == "real":
        cohort = cohorts[rng.integers(len(cohorts))]
        return rng.permutation(cohort)[:n, rng.permutation(cohort.shape[1])[:FEATURES]]
    values = rng.standard_normal((n, FEATURES))
    if stage >= 1:  # 0.8 within modules of five, and 0.4 between them
        modules = rng.standard_normal((n, FEATURES // 5)).repeat(5, axis=1)
        values = 0.2**0.5 * values + 0.4**0.5 * (modules + rng.standard_normal((n, 1)))
    values *= rng.uniform(1, 2, FEATURES) ** moved
    values += moved * rng.normal(0, 1.5, FEATURES)
    return np.where(rng.random(values.shape) < 0.2 * (stage >= 2), np.nan, values)


def real_cohorts():
    tables = (pd.read_csv(SHARED / f"cohorts/{c}/mrna.tsv.gz", sep="\t", index_col=0) for c in REAL)
    return [table[table.std().nlargest(300).index].to_numpy() for table in tables]


def rates(title, rows, columns, run):
    """Print the share of runs in which `run(row, column, rng)` is true, or each of its parts."""
    logging.getLogger("isn_dask").setLevel(logging.ERROR)
    dask.config.set(scheduler="sync")
    for row in rows:
        cells = []
        for column in columns:
            found = [run(row, column, np.random.default_rng(seed)) for seed in range(RUNS)]
            cells.append(" / ".join(f"{100 * x:.1f}" for x in np.atleast_1d(np.mean(found, 0))))
        _line([title, *columns], [row, *cells])


def _nulls(title, test, designs, **settings):
    cohorts = real_cohorts()

    def run(name, null, rng):
        options, moved = design(name, rng)
        nets = isn.networks(measurements(null, moved, rng, cohorts))
        best = test(nets, top=1, permutations=PERMUTATIONS, **options, **settings).iloc[0]
        return [best[column] <= 0.05 for column in ("adjusted", "fdr") if column in best]

    rates(f"{title}: % of runs with a finding", designs, NULLS, run)


def edges():
    _nulls("Edges, `adjusted` / `fdr`", isn.differential_edges, DESIGNS + ADJUSTED)


def nodes():
    _nulls("Nodes, `adjusted` / `fdr`", isn.differential_nodes, [DESIGNS[2], *DESIGNS[4:]])


def others():
    few, sets = ["10 and 70"], {j: range(j, j + 5) for j in range(0, FEATURES, 3)}
    _nulls("Absolute strengths", isn.differential_nodes, few, absolute=True)
    _nulls("Gene sets", isn.differential_nodes, few, gene_sets=sets)
    _nulls('`levels="keep"`', isn.differential_edges, ["30 and 70"], levels="keep")
    _nulls(
        '`significance="limma"`',
        isn.differential_edges,
        ["10 and 70", "survival"],
        significance="limma",
    )


def patients():
    """A tenth of the cohort is shifted and spread, and the patient is any of its members."""
    cohorts = real_cohorts()

    def run(against, null, rng):
        if null in NULLS:
            values = measurements(null, rng.random((81, 1)) < 0.1, rng, cohorts)
        else:
            values = measurements("correlated", np.zeros((81, 1)), rng)
        if null == "1.5 times the spread":
            values[:10] *= 1.5
        if null == "planted":  # each value is ordinary, but their correlation is 0.8
            values[0, :2] = 2 * values[:, :2].std(axis=0) * (1, -1)
        nets = (
            isn.networks(values)
            if against == "cohort"
            else isn.networks(values[:1], reference=values[1:])
        )
        return isn.unusual_edges(nets, "0", top=1).adjusted[0] <= 0.05

    rates(
        "One patient against 80: % with a finding",
        ["cohort", "reference"],
        [*NULLS, "1.5 times the spread", "planted"],
        run,
    )


def planted():
    """One edge has these correlations in the first group and in the second."""

    def run(name, change, rng):
        options, moved = design(name, rng)
        values = rng.standard_normal((len(moved), FEATURES))
        r = np.where(moved[:, 0] == 1, *map(float, change.split(" against ")))
        values[:, 1] = r * values[:, 0] + np.sqrt(1 - r * r) * values[:, 1]
        nets, found = isn.networks(values), []
        for levels in ("remove", "keep"):
            tests = isn.differential_edges(
                nets, **options, levels=levels, top=5, permutations=PERMUTATIONS
            )
            found.append((tests.query("source == '0' and target == '1'").adjusted <= 0.05).any())
        return found

    changes = ["0.8 against 0", "0 against 0.8", "0.5 against -0.5", "0.8 against -0.8"]
    rates("% found, `remove` / `keep`", list(SIZES)[:3], changes, run)


PARTS = [edges, nodes, others, patients, planted]
