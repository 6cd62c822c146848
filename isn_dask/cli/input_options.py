"""The records of `pipeline.settings` as command-line options."""

import functools
import tomllib
from collections.abc import Callable, Mapping
from typing import Any

import click

from isn_dask.errors import InputError
from isn_dask.pipeline import settings
from isn_dask.pipeline.settings import Option, by_key, declared, filled

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


def options(*decorators: Decorator) -> Decorator:
    """Several decorators as one, in the order of `--help`."""
    return lambda command: functools.reduce(lambda f, add: add(f), reversed(decorators), command)


def flags(*records: type[Mapping[str, Any]], **renamed: str) -> Decorator:
    """Add the records' options, which reach the command by key, as None where not given."""
    every = (option for record in records for option in by_key(record).values() if option.help)
    return options(*(_flag(option, renamed.get(option.key, option.flag)) for option in every))


def gathered(name: str, record: type[Mapping[str, Any]], **renamed: str) -> Decorator:
    """Add a record's options, which reach the command as that record, called `name`."""
    fields = declared(record)

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gathering(*args: Any, **given: Any) -> Any:
            own = filled(record, {key: given.pop(key) for key in by_key(record)})
            if own and "path" in fields and "path" not in own:
                first = fields[next(iter(own))]
                raise click.UsageError(f"{first.flag} needs {fields['path'].flag}.")
            return command(*args, **given, **{name: own})

        return flags(record, **renamed)(gathering)

    return decorate


def assignment(text: str) -> tuple[str, Any]:
    """KEY=VALUE, where the value is as in TOML, and text needs no quotes."""
    key, equals, value = text.partition("=")
    if not equals:
        raise click.BadParameter(f"{text!r} is not KEY=VALUE.")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value


def _flag(option: Option, flag: str) -> Decorator:
    kind, takes = option.kinds[0], option.takes

    def converted(_context: click.Context, _parameter: click.Parameter, value: Any) -> Any:
        if value is None or option.by_view:
            return value
        if kind is dict:
            return dict(map(assignment, value)) or None
        try:
            return option.checked(value.split(",") if kind is list else value)
        except InputError as error:
            raise click.BadParameter(str(error)) from error

    form: dict[str, Any] = {"metavar": takes}
    if kind is bool:
        flag, form = f"{flag}/--no-{flag[2:]}" if option.negatable else flag, {"is_flag": True}
    elif kind is dict:
        flag, form = flag.removesuffix("s"), {"metavar": "KEY=VALUE", "multiple": True}
    elif kind in (int, float):
        form = {"type": kind, "metavar": "N" if kind is int else "X"}
    elif option.by_view:
        value = takes if isinstance(takes, str) else "|".join(takes)
        form = {"metavar": f"[VIEW=]{value}", "multiple": True}
    elif not isinstance(takes, str):
        form = {"type": click.Choice(list(takes))}
    names = filter(None, (option.short, flag, option.key))
    return click.option(*names, default=None, help=option.help, callback=converted, **form)


table_options = gathered("table", settings.TableOptions)
scaffold_options = gathered("scaffold", settings.ScaffoldOptions)
