import dask
import pytest

from isn_dask.blocks.matrices import Blocks
from tests.analysis import forms


@pytest.fixture(scope="module", params=[*forms.FORMS, *forms.STORES])
def nets(request, tmp_path_factory):
    return forms.build(request.param, tmp_path_factory.mktemp("nets"))


@pytest.fixture
def small_pieces(monkeypatch):
    """Cut even a small input into several tasks of several pieces."""
    monkeypatch.setattr(Blocks, "piece_width", lambda *_: 37)
    monkeypatch.setattr("isn_dask.blocks.reduce._groups", _three_groups)


@pytest.fixture
def no_compute():
    def refuse(*_, **__):
        raise AssertionError("something was computed")

    return lambda: dask.config.set(scheduler=refuse)


def _three_groups(arrays, views, *_, **__):
    from isn_dask.blocks.matrices import spans

    if None not in views and views[0].has_all_columns:
        return views[0].blocks.groups(3)
    return spans(arrays[0].shape[1], 3)
