from tests.fusion.conftest import _quick_oracles  # noqa: F401
