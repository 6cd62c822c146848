"""The site's build runs every notebook on simulated data: see docs/site/notebooks.py."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from traitlets.config import Config

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def run(notebook, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    local = Config(KernelManager={"transport": "ipc", "ip": "kernel"})  # files in this folder
    NotebookClient(notebook, config=local, timeout=240).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert any("image/png" in output.get("data", {}) for output in outputs)


def test_the_two_groups_of_a_real_cohort_are_compared(shared, tmp_path, monkeypatch):
    notebook = nbformat.read(EXAMPLES / "compare_two_groups.ipynb", as_version=4)
    notebook.cells[1].source = notebook.cells[1].source.replace("../../shared", str(shared))
    found = "all(own.adjusted.min() <= 0.05 for own in (tests, genes, pathways, unusual))"
    notebook.cells.append(nbformat.v4.new_code_cell(f"assert len(data) == 197 and {found}"))
    run(notebook, tmp_path, monkeypatch)


def test_simulated_counts_lead_to_the_planted_results(tmp_path, monkeypatch):
    notebook = nbformat.read(EXAMPLES / "from_counts_to_paper.ipynb", as_version=4)
    findings = (
        "assert len(result.sizes) == 3 and result.hazards.pvalue < 1e-3\n"
        "assert result.associations.table.index[0] == 'stage'\n"
        "assert {*result.pathways.nlargest(3, 'effect')['set']} == {*[*pathways][:3]}\n"
        "names = planted.groupby(result.labels).first()\n"
        "assert (new.table['subtype'].map(names) == planted[180:]).all()"
    )
    notebook.cells.append(nbformat.v4.new_code_cell(findings))
    run(notebook, tmp_path, monkeypatch)


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_are_kept_without_outputs(path):
    assert not any(cell.get("outputs") for cell in nbformat.read(path, as_version=4).cells)
