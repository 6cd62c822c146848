import pytest

from tests.comparison.forcing import force


@pytest.fixture
def visited(monkeypatch):
    return force(monkeypatch)
