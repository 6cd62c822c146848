"""The site: `sphinx-build -W -c docs/site . build/site`, from the top of the repository.

That is also the source folder, so the pages' relative links work both here and as plain Markdown.
"""

import re
import shutil
import sys
from pathlib import Path

from isn_dask import __version__

sys.path.insert(0, str(Path(__file__).parent))

CONTENTS = {
    "Tasks": "docs/guide docs/rewiring docs/one_patient docs/new_patients docs/clusters",
    "Notebooks": "examples/*",
    "Topics": "docs/inputs docs/networks docs/analysis docs/stores docs/exports docs/methods "
    "docs/models docs/gpus docs/migration",
    "Evidence": "docs/results docs/performance",
    "Reference": "docs/api docs/commands CHANGELOG",
    "Development": "docs/contributing docs/architecture",
}

project = "isn_dask"
release = __version__
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md", "examples/*.ipynb"]
exclude_patterns = [".*", "build", "isn_dask", "tests"]
extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinx_click",
    "docstrings",
    "formulas",
    "notebooks",
]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
smartquotes = False  # they would turn --options into dashes

nb_execution_mode = "force"
nb_execution_in_temp = True  # where no real cohort lies beside them
nb_execution_raise_on_error = True
nb_execution_timeout = 240
nb_output_stderr = "remove"

default_role = "py:obj"
autodoc_typehints = "none"
autodoc_default_options = {
    "members": True,
    "imported-members": True,
    # scikit-learn adds these to every estimator.
    "exclude-members": ",".join(
        f"set_{step}_request" for step in ("fit", "predict", "predict_proba", "score", "transform")
    ),
}
autosummary_generate = False
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"

html_theme = "pydata_sphinx_theme"
html_title = f"isn_dask {release}"
html_math_renderer = "mathml"
html_show_copyright = html_show_sourcelink = html_copy_source = False
templates_path = ["templates"]
html_sidebars = {"**": ["contents.html"]}
html_theme_options = {"navbar_center": [], "secondary_sidebar_items": ["page-toc"]}
html_static_path = ["static"]
html_css_files = ["site.css"]


def _adapt(app, name, source):
    """Add the contents to the front page, and unlink folders, which a site does not have."""
    folder = (app.srcdir / name).parent
    source[0] = re.sub(
        r"\[([^\]\n]+)\]\(([\w./-]+)\)",
        lambda link: link[1] if (folder / link[2]).is_dir() else link[0],
        source[0],
    )
    for caption, pages in CONTENTS.items() if name == root_doc else ():
        lines = ["```{toctree}", ":hidden:", ":glob:", f":caption: {caption}", *pages.split()]
        source[0] += "\n" + "\n".join(lines) + "\n```\n"


def _add_index(app, error):
    if error is None:
        shutil.copy(app.outdir / f"{root_doc}.html", app.outdir / "index.html")


def setup(app):
    app.connect("source-read", _adapt)
    app.connect("build-finished", _add_index)
