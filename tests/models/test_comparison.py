"""The quick rows of the tables in docs/models.md are what examples/compare_models.py prints."""

import runpy
from functools import partial
from pathlib import Path

import isn_dask as isn

ROOT = Path(__file__).resolve().parents[2]


def test_the_tables_are_current(shared):
    script = runpy.run_path(str(ROOT / "examples" / "compare_models.py"))
    page = (ROOT / "docs" / "models.md").read_text(encoding="utf-8")
    digits, gbm = script["read_digits"](shared / "data"), script["read_gbm"](shared / "data")
    for name, model in (("iCluster", isn.models.ICluster), ("rMKL-LPP", isn.models.RMKLLPP)):
        method = partial(script["clusterer"], model)
        cells = *script["agreement"](method, *digits, [0]), *script["survival"](method, *gbm, [0])
        assert " | ".join([name, *cells]) in page
    accuracy = script["accuracy"](script["propagation"], *digits, 0.01, range(5))
    assert f"label propagation | {accuracy} |" in page
