import pytest

from tests.models import planted


@pytest.fixture(scope="session")
def cohort():
    return planted.cohort()
