import pytest

from isn_dask.blocks.execute import one_blas_thread


@pytest.fixture(autouse=True)
def _quick_oracles():
    """The oracles' matrices are small, and BLAS's threads only spin on them."""
    with one_blas_thread():
        yield
