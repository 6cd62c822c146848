"""No module imports itself through others, not even inside a function or for annotations."""

import ast
import graphlib
from pathlib import Path

import isn_dask as isn

ROOT = Path(isn.__file__).parent


def name_of(path):
    return ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__")


def imported(path, modules):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import, which this test cannot follow"
            for alias in node.names:
                inner = f"{node.module}.{alias.name}"
                yield inner if inner in modules else node.module


def test_the_package_has_no_import_circles():
    modules = {name_of(path): path for path in ROOT.rglob("*.py")}
    graph = {name: set(imported(path, modules)) & set(modules) for name, path in modules.items()}
    assert "isn_dask.report.page" in graph["isn_dask.pipeline.subtypes"]
    graphlib.TopologicalSorter(graph).prepare()  # raises, and names the circle
