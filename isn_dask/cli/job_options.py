"""The options that `subtype` and `predict` share: the views, their distances and their fusion."""

from typing import Any

import click

from isn_dask.cli.input_options import Decorator, assignment, flags, options
from isn_dask.pipeline.settings import VIEW_RECORDS, FusionOptions, by_key


def _many(flag: str, metavar: str, help: str) -> Decorator:
    return click.option(flag, multiple=True, metavar=metavar, help=help)


view_options = options(
    _many("--networks", "TABLE|STORE", "A view: the patients' individual networks. Repeatable."),
    _many("--values", "TABLE", "A view: the values themselves. Repeatable."),
    _many("--strengths", "TABLE|STORE", "A view: the node strengths of the networks. Repeatable."),
    click.option("--config", metavar="FILE", help="A TOML job file, with settings for each view."),
    _many("--set", "VIEW.KEY=VALUE", "Any option for one view, such as rna.top_variable=2000."),
    click.option(
        "-o", "--output", required=True, metavar="DIR", help="The folder for the results."
    ),
    click.option("--overwrite", is_flag=True, help="Replace earlier results, and nothing else."),
)

fusion_options = flags(FusionOptions, *VIEW_RECORDS)


def job_from(given: dict[str, Any]) -> Any:
    """The job that a command's options describe."""
    from isn_dask.pipeline.jobs import KINDS, make_job

    tables = [(kind, path) for kind in KINDS for path in given.pop(kind)]
    config, additions = given.pop("config"), given.pop("new", None)
    overrides = [_override(*assignment(text)) for text in given.pop("set")]
    for key, option in by_key(*VIEW_RECORDS).items():
        for text in given.pop(key) if option.by_view else ():
            view, named, value = text.partition("=")
            if named and "://" not in view:
                overrides.append((view, key, value))
            elif key in given:
                raise click.UsageError(
                    f"{option.flag} is given twice for all views. Name each view, as in "
                    f"{option.flag} VIEW={text}."
                )
            else:
                given[key] = option.checked(text)
    settings = {key: value for key, value in given.items() if value is not None}
    return make_job(config, tables, settings, overrides, additions)


def _override(target: str, value: Any) -> tuple[str, str, Any]:
    view, dot, key = target.rpartition(".")
    if not dot:
        raise click.BadParameter(f"{target!r} is not VIEW.KEY.", param_hint="--set")
    return view, key.replace("-", "_"), value
