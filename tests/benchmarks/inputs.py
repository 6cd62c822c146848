"""Seeded inputs that both sides of a comparison build alike."""

from tests.benchmarks.harness import SHARED


def cohort(n_samples, n_features, names=None):
    import numpy as np
    import pandas as pd

    values = np.random.default_rng(0).normal(size=(n_samples, n_features))
    names = [f"g{j}" for j in range(n_features)] if names is None else names
    return pd.DataFrame(values, [f"s{i}" for i in range(n_samples)], names)


def huri_cohort(n_samples):
    """HuRI's distinct pairs, and random measurements of its genes."""
    import pandas as pd

    pairs = pd.read_csv(SHARED / "data/huri/HuRI.tsv", sep="\t", names=["source", "target"])
    pairs = pairs[pairs.source != pairs.target].reset_index(drop=True)
    genes = sorted({*pairs.source, *pairs.target})
    return cohort(n_samples, len(genes), genes), pairs
