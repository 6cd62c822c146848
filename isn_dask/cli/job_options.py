"""The options that `subtype` and `predict` share: the views, their distances and their fusion."""

import functools
import tomllib
from collections.abc import Callable, Iterable
from typing import Any

import click

from isn_dask.cli.input_options import scaffold_options, table_options
from isn_dask.pipeline.methods import FUSIONS, KERNELS

Command = Callable[..., Any]

_KINDS = ("networks", "values", "strengths")
_BY_VIEW = ("distance", "kernel", "ranks")


def options(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Several decorators as one, in the order of `--help`."""
    return lambda command: functools.reduce(lambda f, add: add(f), reversed(decorators), command)


def method_option(flag: str, name: str, example: str) -> Callable[[Command], Command]:
    """A repeatable KEY=VALUE option, which reaches the command as a dict."""
    return click.option(
        flag,
        name,
        multiple=True,
        metavar="KEY=VALUE",
        callback=lambda _context, _option, pairs: dict(map(_assignment, pairs)) or None,
        help=f"An argument of that method's Python function or class, such as {example}.",
    )


def _many(flag: str, metavar: str, help: str) -> Callable[[Command], Command]:
    return click.option(flag, multiple=True, metavar=metavar, help=help)


view_options = options(
    _many("--networks", "TABLE|STORE", "A view: the patients' individual networks. Repeatable."),
    _many("--values", "TABLE", "A view: the values themselves. Repeatable."),
    _many("--strengths", "TABLE|STORE", "A view: the node strengths of the networks. Repeatable."),
    click.option("--config", metavar="FILE", help="A TOML job file, with settings for each view."),
    click.option(
        "-o", "--output", required=True, metavar="DIR", help="The folder for the results."
    ),
    click.option("--overwrite", is_flag=True, help="Replace earlier results, and nothing else."),
)

fusion_options = options(
    click.option(
        "--fusion", type=click.Choice(list(FUSIONS)), help="How views are fused.  [default: snf]"
    ),
    click.option(
        "--partial", flag_value=True, default=None, help="Keep patients who lack views, with NEMO."
    ),
    click.option(
        "--neighbors", type=int, metavar="K", help="[default: a quarter of the patients, 3 to 20]"
    ),
    click.option("--sigma", type=float, help="The kernel's width.  [default: 0.5]"),
    click.option("--iterations", type=int, metavar="N", help="Of SNF or SKF.  [default: 20]"),
    method_option("--fusion-option", "fusion_options", "tolerance=1e-6"),
    click.option(
        "--regulation", metavar="FILE", help="Regulators and targets, for wsnf and csprv."
    ),
    _many("--ranks", "[VIEW=]FILE", "The importance of each feature, for wsnf."),
    click.option("--metric", metavar="NAME", help="Of the networks' edges.  [default: pearson]"),
    click.option(
        "--device",
        type=click.Choice(["auto", "cpu", "gpu"]),
        help="Where networks are computed.  [default: auto]",
    ),
    _many(
        "--distance",
        "[VIEW=]NAME",
        "euclidean (the default for values), correlation (for networks), chi2, correspondence, "
        "jaccard or hamming. A view is named after its file, without the extension.",
    ),
    _many("--kernel", "[VIEW=]NAME", f"{', '.join(KERNELS)}.  [default: the fusion's own]"),
    click.option(
        "--standardize/--no-standardize", default=None, help="Z-score features.  [default: yes]"
    ),
    click.option("--squared", flag_value=True, default=None, help="Use squared distances."),
    click.option(
        "--set",
        "overrides",
        multiple=True,
        metavar="VIEW.KEY=VALUE",
        help="Any option for one view alone, such as rna.top_variable=2000.",
    ),
    click.option("--seed", type=int, metavar="N", help="For all that is random.  [default: 0]"),
    scaffold_options,
    table_options,
)


def job_from(given: dict[str, Any]) -> Any:
    """The job that a command's options describe."""
    from isn_dask.pipeline import jobs

    tables = [(kind, path) for kind in _KINDS for path in given.pop(kind)]
    config, additions = given.pop("config"), given.pop("new", ())
    overrides = list(_overrides(given.pop("overrides")))
    for key in _BY_VIEW:
        for text in given.pop(key):
            view, named, value = text.partition("=")
            if named and "://" not in view:
                overrides.append((view, key, value))
            elif key in given:
                raise click.UsageError(
                    f"--{key} is given twice for all views. Name each view, as in --{key} "
                    f"VIEW={text}."
                )
            else:
                given[key] = text
    for name, keys in (
        ("table", jobs.TABLE),
        ("scaffold", jobs.SCAFFOLD),
        ("clinical", jobs.CLINICAL),
    ):
        given.update(keys.settings(given.pop(name, {})))
    settings = {key: value for key, value in given.items() if value is not None}
    return jobs.make_job(config, tables, settings, overrides, additions)


def _overrides(texts: Iterable[str]) -> Iterable[tuple[str, str, Any]]:
    for target, value in map(_assignment, texts):
        view, dot, key = target.rpartition(".")
        if not dot:
            raise click.BadParameter(f"{target!r} is not VIEW.KEY.", param_hint="--set")
        yield view, key.replace("-", "_"), value


def _assignment(text: str) -> tuple[str, Any]:
    """KEY=VALUE, where the value is as in TOML, and text needs no quotes."""
    key, equals, value = text.partition("=")
    if not equals:
        raise click.BadParameter(f"{text!r} is not KEY=VALUE.")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value
