"""`python -m tests.docs.reference` writes docs/api.md and docs/commands.md from the code."""

import inspect
from collections import defaultdict
from pathlib import Path

import click

import isn_dask as isn
from isn_dask.cli import main

DOCS = Path(__file__).resolve().parents[2] / "docs"
GENERATED = "<!-- Written by `python -m tests.docs.reference`. Change the code, not this page. -->"

# The first prefix of a name's module that matches gives its section.
SECTIONS = {
    (
        "estimation.networks",
        "estimation.planning",
        "comparison.distances",
    ): "Networks and distances",
    ("pipeline", "simulate"): "The whole job",
    ("io.stores", "io.importing"): "Stores",
    ("io.exports",): "Exports",
    ("io",): "Reading files",
    ("fusion", "patients"): "Fusion",
    ("clustering",): "Clustering",
    ("analysis.survival",): "Survival",
    ("estimation.selection", "analysis"): "Exploring and testing networks",
    ("models",): "Models",
    ("plot",): "Figures",
    ("runtime", "blocks.execute"): "Where it runs",
    ("errors",): "Errors",
}


def public_names(module=isn, prefix=""):
    """Every public function and class, by its name below the package."""
    found, home = {}, "isn_dask" if hasattr(module, "__all__") else module.__name__
    for name in getattr(module, "__all__", None) or dir(module):
        thing = getattr(module, name)
        if name.startswith("_"):
            continue
        if inspect.ismodule(thing) and module is isn:
            found |= public_names(thing, f"{name}.")
        elif callable(thing) and getattr(thing, "__module__", "").startswith(home):
            found[prefix + name] = thing
    return found


class _Text(str):
    __repr__ = str.__str__


def _call(name, thing):
    if inspect.isclass(thing) and name != "View" and not name.startswith("models."):
        return name  # a result or an error, which users do not make
    plain = [
        p.replace(
            annotation=p.empty,
            default=_Text(p.default.__name__) if inspect.isfunction(p.default) else p.default,
        )
        for p in inspect.signature(thing).parameters.values()
    ]
    return f"{name}{inspect.Signature(plain)}"


def _summary(text):
    return " ".join(text.split("\n\n")[0].split()).replace("|", "\\|")


def api():
    rows = defaultdict(list)
    for name, thing in sorted(public_names().items(), key=lambda item: inspect.isclass(item[1])):
        module = thing.__module__.removeprefix("isn_dask.")
        section = next(title for prefixes, title in SECTIONS.items() if module.startswith(prefixes))
        rows[section].append(f"| `{_call(name, thing)}` | {_summary(inspect.getdoc(thing))} |")
    lines = ["# Python API", "", GENERATED, ""]
    lines += ["All names follow `import isn_dask as isn`. `help(isn.NAME)` explains each argument."]
    for title in SECTIONS.values():
        lines += ["", f"## {title}", "", "| `isn.` | |", "|---|---|", *rows[title]]
    return "\n".join(lines) + "\n"


def _commands(group=main, prefix="isn-dask"):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from _commands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def _option_rows(command):
    context = click.Context(command)
    records = (parameter.get_help_record(context) for parameter in command.params)
    return [
        "| `{}` | {} |".format(*map(_summary, record))
        for record in records
        if record and record[0].startswith("-")
    ]


def commands():
    """Long runs of options that several commands share are listed once, at the end."""
    every = dict(_commands())
    rows = {name: _option_rows(command) for name, command in every.items()}
    groups = defaultdict(list)
    for row in dict.fromkeys(row for own in rows.values() for row in own):
        groups[tuple(name for name in every if row in rows[name])].append(row)
    shared = {users: own for users, own in groups.items() if len(users) > 1 and len(own) > 4}
    head = ["", "| Option | |", "|---|---|"]
    lines = ["# Commands", "", GENERATED, ""]
    lines += ["`isn-dask COMMAND --help` shows these, with the [shared options](#shared-options)."]
    for name, command in every.items():
        arguments = command.collect_usage_pieces(click.Context(command))[1:]
        lines += ["", f"## `{' '.join([name, *arguments])}`", "", _summary(command.help)]
        own = [row for row in rows[name] if not any(row in group for group in shared.values())]
        lines += [*head, *own] if own else []
    lines += ["", "## Shared options"]
    for users, own in shared.items():
        others = [name for name in every if name not in users]
        lead, names = ("For all but", others) if len(others) < len(users) else ("For", users)
        listed = ", ".join(f"`{name.removeprefix('isn-dask ')}`" for name in names)
        lines += ["", f"{lead} {listed}:", *head, *own]
    return "\n".join(lines) + "\n"


PAGES = {"api.md": api, "commands.md": commands}

if __name__ == "__main__":
    for page, write in PAGES.items():
        (DOCS / page).write_text(write(), encoding="utf-8")
