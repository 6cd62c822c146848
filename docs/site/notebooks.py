"""The notebooks run in the build, on their simulated cohorts, and must find what was planted."""

import os
from pathlib import Path

import nbformat
from docutils import nodes
from sphinx.errors import SphinxError

FINDINGS = {
    "from_counts_to_paper": "assert len(result.sizes) == 3 and result.hazards.pvalue < 1e-3",
    "explore_a_cohort": "assert nets.sizes['edge'] == 199_990_000 and len(edges) == 30",
    "compare_two_groups": (
        "found = tests[tests.adjusted <= 0.05]\n"
        "assert len(found) > 100 and len(found.merge(cohort.scaffold)) > 0.95 * len(found)"
    ),
    "subtypes_on_a_cluster": (
        "assert cohort.subtypes.groupby(result.labels).value_counts().nlargest(3).sum() > 140"
    ),
}


def _add_check(app, name, source):
    if name.startswith("examples/"):
        notebook = nbformat.reads(source[0], as_version=4)
        hidden = {"tags": ["remove-cell"]}
        notebook.cells.append(nbformat.v4.new_code_cell(FINDINGS[Path(name).name], metadata=hidden))
        source[0] = nbformat.writes(notebook)


def _require_figure(app, tree):
    name = app.env.docname
    if name.startswith("examples/") and not any(tree.findall(nodes.image)):
        raise SphinxError(f"{name} drew no figure")


def setup(app):
    os.environ.pop("MPLBACKEND", None)  # it would keep the figures out of the pages
    app.connect("source-read", _add_check)
    app.connect("doctree-read", _require_figure)
    return {"parallel_read_safe": True}
