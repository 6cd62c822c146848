import doctest
import inspect

import matplotlib
import pytest

from tests.public import public_names

MAIN = """networks save load distances prepare read_samples read_scaffold read_clinical subtype
    predict differential_edges differential_nodes unusual_edges top_edges select strength pca
    set_scores enrichment export cluster fusion.snf clustering.spectral"""
WITH_EXAMPLES = [name for name, thing in public_names().items() if ">>>" in inspect.getdoc(thing)]


def test_the_main_functions_have_examples():
    assert not set(MAIN.split()) - set(WITH_EXAMPLES)


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_example_runs_as_pasted(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    text = inspect.getdoc(public_names()[name])
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, None)
    assert not doctest.DocTestRunner(verbose=False).run(example).failed
