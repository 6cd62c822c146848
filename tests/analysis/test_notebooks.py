from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from traitlets.config import Config

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
# What each notebook must have found in its simulated cohort.
FINDINGS = {
    "explore_a_cohort": "assert nets.sizes['edge'] == 199_990_000 and len(edges) == 30",
    "compare_two_groups": (
        "found = tests[tests.adjusted <= 0.05]\n"
        "assert len(found) > 100 and len(found.merge(cohort.scaffold)) > 0.95 * len(found)"
    ),
    "subtypes_on_a_cluster": (
        "assert cohort.subtypes.groupby(result.labels).value_counts().nlargest(3).sum() > 140"
    ),
}


def run(notebook, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    local = Config(KernelManager={"transport": "ipc", "ip": "kernel"})  # files in this folder
    monkeypatch.chdir(tmp_path)
    NotebookClient(notebook, config=local, timeout=240).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert any("image/png" in output.get("data", {}) for output in outputs)


def test_the_two_groups_of_a_real_cohort_are_compared(shared, tmp_path, monkeypatch):
    notebook = nbformat.read(EXAMPLES / "compare_two_groups.ipynb", as_version=4)
    notebook.cells[1].source = notebook.cells[1].source.replace("../../shared", str(shared))
    found = "all(own.adjusted.min() <= 0.05 for own in (tests, genes, pathways, unusual))"
    notebook.cells.append(nbformat.v4.new_code_cell(f"assert len(data) == 197 and {found}"))
    run(notebook, tmp_path, monkeypatch)


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.ipynb")), ids=lambda path: path.stem)
def test_notebook_runs_on_simulated_data(path, tmp_path, monkeypatch):
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    notebook.cells.append(nbformat.v4.new_code_cell(FINDINGS[path.stem]))
    run(notebook, tmp_path, monkeypatch)
