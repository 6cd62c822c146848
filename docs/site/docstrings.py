"""Docstrings and option helps are written for a terminal, where |r| and x*y are not markup."""

import re

CODE_OR_MARKUP = re.compile(r"(`[^`]*`)(\w)?|([|*])")


def _escaped(match):
    code, letter, sign = match.groups()
    if sign:
        return f"\\{sign}"
    return f"{code}\\ {letter}" if letter else code


def _escape(lines):
    paragraphs = "\n".join(lines).split("\n\n")
    plain = (p if ">>>" in p else CODE_OR_MARKUP.sub(_escaped, p) for p in paragraphs)
    lines[:] = "\n\n".join(plain).split("\n")


def _escape_docstring(app, what, name, thing, options, lines):
    _escape(lines)


def _escape_helps(app, context, lines):
    """The lines that are not helps are sphinx-click's own markup."""
    for i, line in enumerate(lines):
        if not re.match(r"\s*(\.\.|:\w+:|\| )", line):
            lines[i] = CODE_OR_MARKUP.sub(_escaped, line)


def _show_examples(app, context, lines):
    """Commands in a description are code. Click's unwrapped paragraphs arrive as line blocks."""
    paragraphs = "\n".join(lines).split("\n\n")
    for i, paragraph in enumerate(paragraphs):
        if paragraph.lstrip().startswith("| "):
            paragraphs[i] = ".. code-block:: text\n\n" + re.sub(r"(?m)^\| ", "   ", paragraph)
    lines[:] = "\n\n".join(paragraphs).split("\n")


def setup(app):
    app.connect("sphinx-click-process-description", _show_examples)
    app.connect("autodoc-process-docstring", _escape_docstring, priority=400)  # before napoleon
    app.connect("sphinx-click-process-options", _escape_helps)
    return {"parallel_read_safe": True}
