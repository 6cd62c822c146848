"""A small made-up table on disk, for commands to read."""

import numpy as np
import pandas as pd


def write_table(path, *, samples, features, seed=0, transpose=False):
    """Write samples by features, with three groups of samples, and return them."""
    rng = np.random.default_rng(seed)
    groups = rng.normal(size=(3, features))[np.arange(samples) % 3]
    table = pd.DataFrame(
        (groups + rng.normal(size=(samples, features))).round(3),
        index=[f"patient{i}" for i in range(samples)],
        columns=[f"gene{j}" for j in range(features)],
    )
    (table.T if transpose else table).to_csv(path, sep="\t")
    return table
