"""The manual stays true: its examples run, its links lead somewhere, its reference is whole."""

import re
import shlex
from pathlib import Path

import click
import matplotlib
import pytest
from click.testing import CliRunner

from isn_dask.cli import main
from tests.docs.files import write_files
from tests.public import public_names

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
ELSEWHERE = ("--scheduler", "--gpus")  # tests/runtime and tests/gpu start what these need


def examples(page):
    """The page's Python blocks as text and its commands as lists of words, in their order."""
    text = page.read_text(encoding="utf-8")
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            yield code
        else:
            lines = code.replace("\\\n", " ").splitlines()
            commands = (shlex.split(s, comments=True) for s in lines if s.startswith("isn-dask "))
            yield from (words[1:] for words in commands)


def run(words):
    command = main
    while isinstance(command, click.Group):
        name, *words = words
        command = command.get_command(None, name)
    if any(word in ELSEWHERE for word in words):
        command.make_parser(click.Context(command)).parse_args(words)
        return
    again = ["--overwrite"] * any(option.name == "overwrite" for option in command.params)
    result = CliRunner().invoke(command, [*words, *again], catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize("page", [p for p in PAGES if any(examples(p))], ids=lambda p: p.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    if page.name == "models.md":
        pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    write_files(tmp_path)
    names = {"__name__": "__main__"}
    for example in examples(page):
        exec(example, names) if isinstance(example, str) else run(example)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert not [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in readme]


def test_the_site_lists_every_public_name():
    """The site's build fails on a listed name that it cannot import."""
    listed = re.findall(r"^   ([\w.]+)$", (ROOT / "docs/api.md").read_text("utf-8"), re.MULTILINE)
    assert sorted(listed) == sorted(public_names())
