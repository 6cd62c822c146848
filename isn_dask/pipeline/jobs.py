"""A job on files: its settings, from a TOML job file and the command line, checked and merged.

A view's own keys win over the command line, which wins over the top of the job file.
"""

import difflib
import os
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from isn_dask.errors import InputError
from isn_dask.io import files
from isn_dask.io.locations import shown
from isn_dask.notes import some
from isn_dask.pipeline import settings as records
from isn_dask.pipeline.journal import concerning
from isn_dask.pipeline.settings import JOB_RECORDS, VIEW_RECORDS, Option, by_key, filled

KINDS = ("networks", "values", "strengths")

_SHARED, _OF_JOB = by_key(*VIEW_RECORDS), by_key(*JOB_RECORDS)
_IN_VIEW = _SHARED | {key: Option(None, "TABLE", key, kinds=(str,)) for key in (*KINDS, "new")}
_AT_TOP = _SHARED | _OF_JOB  # both have a `sigma`: at the top it is the job's


@dataclass(frozen=True)
class ViewFile:
    """Where one view comes from, and how it is read, made into networks and compared."""

    kind: str
    path: str
    table: records.TableOptions
    scaffold: records.ScaffoldOptions
    networks: records.NetworkOptions
    comparison: records.ViewOptions = field(default_factory=records.ViewOptions)
    sets: records.SetOptions = field(default_factory=records.SetOptions)
    new: str | None = None


@dataclass(frozen=True)
class Job:
    """The views by name, and the settings of the whole job."""

    views: dict[str, ViewFile]
    fusion: records.FusionOptions
    subtype: records.SubtypeOptions
    survival: records.SurvivalOptions
    known: records.KnownOptions
    predict: records.PredictOptions
    given: dict[str, Any]
    """All of that by key, in the form of a job file."""

    def comparisons(self) -> list[records.ViewOptions]:
        """How each view compares its patients."""
        return [view.comparison for view in self.views.values()]

    def files(self) -> Iterator[str]:
        """Every input."""
        for settings in (self.given, *self.given["views"].values()):
            yield from _paths(settings).values()

    def inputs(self) -> dict[str, Any]:
        """`given`, without the credentials that a URL may hold."""
        views = {name: _shown(own) for name, own in self.given["views"].items()}
        return {**_shown(self.given), "views": views}


def make_job(
    config: str | None = None,
    tables: Iterable[tuple[str, str]] = (),
    settings: Mapping[str, Any] | None = None,
    overrides: Iterable[tuple[str, str, Any]] = (),
    additions: Iterable[tuple[str, str]] | None = None,
) -> Job:
    """Merge the job file `config` with the command line.

    `tables` are more views, as (kind, path); `settings` hold for all views; `overrides` are (view,
    key, value); and `additions` pair a view's name or table with a table of new patients. Without
    `additions`, the job file's `new` is ignored too: `subtype` and `predict` may share that file.
    """
    top, views = _read(config) if config else ({}, {})
    for key, value in (settings or {}).items():
        top[key] = top.get(key, {}) | value if isinstance(value, dict) else value
    views |= _named(list(tables), taken=views)
    if not views:
        raise InputError("Give at least one view: --networks, --values, --strengths or --config.")
    for name, key, value in overrides:
        if name not in views:
            raise InputError(f"There is no view {name!r}. The views are {some(views, 20)}.")
        views[name] |= _checked({key: value}, _IN_VIEW, f"The view {name!r}")
    added: dict[str, str] = {}
    for table, new in additions or ():
        named = [name for name, own in views.items() if table in (name, *map(own.get, KINDS))]
        if not named:
            raise InputError(f"--new names {shown(table)!r}, but the views are {some(views, 20)}.")
        if added.keys() & named:
            raise InputError(f"--new adds two tables to {shown(table)!r}. Put them in one file.")
        added |= dict.fromkeys(named, new)
    for name, new in added.items():
        views[name]["new"] = new
    shared = {key: value for key, value in top.items() if key not in _OF_JOB}
    merged = {name: _merged(name, shared, own) for name, own in views.items()}
    used = {key for own in (*views.values(), *merged.values()) for key in own}
    if idle := [key for key in _set(shared) if key not in used]:
        raise InputError(
            f"No view can use {some(idle)}, which needs --networks or --strengths, and for the "
            "options of a scaffold also --scaffold."
        )
    if additions is None:
        merged = {name: _set(own | {"new": None}) for name, own in merged.items()}
    top = _set({key: value for key, value in top.items() if key in _OF_JOB})
    return Job(
        views={name: _view_file(own) for name, own in merged.items()},
        fusion=filled(records.FusionOptions, top),
        subtype=filled(records.SubtypeOptions, top),
        survival=filled(records.SurvivalOptions, top),
        known=filled(records.KnownOptions, top),
        predict=filled(records.PredictOptions, top),
        given={**top, "views": merged},
    )


def _view_file(settings: Mapping[str, Any]) -> ViewFile:
    kind = next(kind for kind in KINDS if kind in settings)
    return ViewFile(
        kind,
        settings[kind],
        table=filled(records.TableOptions, settings),
        scaffold=filled(records.ScaffoldOptions, settings),
        networks=filled(records.NetworkOptions, settings),
        comparison=filled(records.ViewOptions, settings),
        new=settings.get("new"),
    )


def _read(config: str) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    path = Path(config).expanduser()
    try:
        top = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{config} is not TOML in UTF-8: {error}.") from error
    views = top.pop("views", {})
    if not isinstance(views, dict) or not all(isinstance(own, dict) for own in views.values()):
        raise InputError(f"{config}: give each view a section of its own, such as [views.rna].")

    def prepared(settings: dict[str, Any], known: dict[str, Option], where: str) -> dict[str, Any]:
        checked = _checked(settings, known, where)
        return checked | {key: _beside(path, own) for key, own in _paths(checked).items()}

    return prepared(top, _AT_TOP, config), {
        name: prepared(own, _IN_VIEW, f"{config}, view {name!r}") for name, own in views.items()
    }


def _beside(config: Path, location: str) -> str:
    if not files.is_local(location):
        return location
    return os.fspath(config.parent / Path(location).expanduser())


def _checked(settings: dict[str, Any], known: dict[str, Option], where: str) -> dict[str, Any]:
    """`settings`, with None for each `false` that takes back a setting from further out."""
    checked: dict[str, Any] = {}
    for key, value in settings.items():
        if key not in known:
            close = difflib.get_close_matches(key, known, 1)
            advice = f"Did you mean {close[0]!r}?" if close else f"The keys are {some(known, 99)}."
            if key in _AT_TOP or key in _IN_VIEW:
                place = "at the top of the job file" if key in _AT_TOP else "in a [views.NAME]"
                advice = f"It belongs {place}."
            raise InputError(f"{where} has the unknown key {key!r}. {advice}")
        kinds = known[key].kinds
        if value is False and bool not in kinds:
            checked[key] = None
        elif type(value) in kinds or (type(value) is int and float in kinds):
            with concerning(where):
                checked[key] = known[key].checked(value)
        else:
            raise InputError(
                f"{where}: {key} cannot be {value!r}. Put text in quotes, and numbers, true and "
                "false without."
            )
    return checked


def _named(tables: list[tuple[str, str]], taken: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Views named after their files, and after their kind and a number where that is not enough."""
    stems = [_stem(path) for _, path in tables]
    repeats, views = Counter([*stems, *taken]), {}
    for stem, (kind, path) in zip(stems, tables, strict=True):
        name = first = stem if repeats[stem] == 1 else f"{stem}_{kind}"
        number = 1
        while name in views or name in taken:
            name = f"{first}_{(number := number + 1)}"
        views[name] = {kind: path}
    return views


def _stem(path: str) -> str:
    name = PurePosixPath(shown(path).replace(os.sep, "/"))
    return (name.with_suffix("") if files.codec(path) else name).stem or "view"


def _merged(name: str, shared: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """The settings that hold for a view."""
    kinds = [kind for kind in KINDS if own.get(kind)]
    if len(kinds) != 1:
        raise InputError(f"The view {name!r} needs exactly one of the keys {some(KINDS)}.")
    settings, unused = _set(shared | own), {}
    if kinds == ["values"]:
        unused = by_key(records.ScaffoldOptions, records.NetworkOptions)
    elif "scaffold" not in settings:
        unused = by_key(records.ScaffoldOptions)
    if misplaced := [key for key in _set(own) if key in unused]:
        lack = "holds values, not networks" if kinds == ["values"] else "has no `scaffold`"
        raise InputError(f"The view {name!r} cannot use {some(misplaced)}, since it {lack}.")
    return {key: value for key, value in settings.items() if key not in unused}


def _set(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}


def _paths(settings: Mapping[str, Any]) -> dict[str, str]:
    known = _AT_TOP | _IN_VIEW
    return {k: v for k, v in settings.items() if k in known and known[k].is_path(v)}


def _shown(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {**settings, **{key: shown(path) for key, path in _paths(settings).items()}}
