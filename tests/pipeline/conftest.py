import pytest

import isn_dask as isn


@pytest.fixture(scope="session")
def cohort():
    return isn.simulate.cohort(60, 120, correlation=0.7)


@pytest.fixture(scope="session")
def nets(cohort):
    return {name: isn.networks(table, cohort.scaffold) for name, table in cohort.tables.items()}


@pytest.fixture(scope="session")
def shifted(cohort):
    """The cohort's tables, with subtypes that differ in level too."""
    offsets = 2.0 * (cohort.subtypes.to_numpy()[:, None] == [1, 2, 3] * 40)
    return {name: table + offsets for name, table in cohort.tables.items()}
