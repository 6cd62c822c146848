"""The order of docs/architecture.md: a layer imports only from those before it."""

import ast
import inspect
from pathlib import Path

import pytest

import isn_dask as isn
from tests.public import public_names

PACKAGE = Path(isn.__file__).parent
LAYERS = [
    *("_version", "errors", "notes", "options", "schema", "kernels", "blocks"),
    *("estimation", "patients", "comparison", "preparation", "io"),
    *("fusion", "clustering", "models", "analysis", "neighborhoods", "classifier"),
    *("simulate", "runtime", "plot", "report", "pipeline", "cli", "__init__", "__main__"),
]
FILES = {"isn_dask.io", "fsspec", "zarr", "pathlib"}
FORBIDDEN = {
    "kernels": FILES | {"dask", "distributed", "xarray", "pandas"},
    "blocks": FILES - {"pathlib"} | {"pyarrow", "xarray", "pandas"},
    **dict.fromkeys(["estimation", "patients", "comparison"], FILES - {"pathlib"} | {"pyarrow"}),
    **dict.fromkeys(["fusion", "clustering", "models", "analysis"], FILES | {"matplotlib"}),
    "preparation": FILES | {"matplotlib"},
}


def imports(node):
    """The modules that some code imports when it runs."""
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    for child in ast.iter_child_nodes(node):
        yield from imports(child)


def test_every_part_of_the_package_is_a_layer():
    assert {path.relative_to(PACKAGE).parts[0].removesuffix(".py") for path in sources()} == {
        *LAYERS
    }


def sources(layer="*"):
    return [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/**/*.py")]


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_what_it_may(layer):
    forbidden = {f"isn_dask.{later}" for later in LAYERS[LAYERS.index(layer) + 1 :]}
    forbidden |= FORBIDDEN.get(layer, set()) | ({"click"} if layer != "cli" else set())
    forbidden |= {"torch"} if layer != "models" else set()
    found = [
        f"{path.relative_to(PACKAGE)} imports {name}"
        for path in sources(layer)
        for name in imports(ast.parse(path.read_text(encoding="utf-8")))
        if any(f"{name}.".startswith(f"{prefix}.") for prefix in forbidden)
    ]
    assert not found


def test_public_functions_are_documented_and_take_options_by_keyword():
    for name, thing in public_names().items():
        assert inspect.getdoc(thing), name
        if inspect.isfunction(thing):
            kinds = [p.kind for p in inspect.signature(thing).parameters.values()]
            assert kinds.count(inspect.Parameter.POSITIONAL_OR_KEYWORD) <= 3, name
