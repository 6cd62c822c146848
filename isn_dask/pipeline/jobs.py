"""A job on files: its settings, from a TOML job file and the command line, checked and merged.

A key is the name of a command-line option with `_` for `-`. A view's own keys win over the command
line, which wins over the top of the job file.
"""

import difflib
import inspect
import os
import tomllib
import types
import typing
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

from isn_dask.errors import InputError
from isn_dask.estimation.networks import networks
from isn_dask.io import files
from isn_dask.io.clinical import read_clinical
from isn_dask.io.locations import shown
from isn_dask.io.scaffolds import read_scaffold
from isn_dask.io.tables import read_samples
from isn_dask.notes import some
from isn_dask.pipeline.prediction import predict
from isn_dask.pipeline.subtyping import subtype
from isn_dask.pipeline.views import View

KINDS = ("networks", "values", "strengths")

_FILE_KEYS = {
    *(*KINDS, "new", "features", "feature_map", "scaffold", "id_map", "ranks", "feature_weights"),
    *("survival", "clinical_samples", "labels", "outcome", "regulation"),
}
# Networks over sets or against a reference come from `isn-dask networks`, as a store.
_NOT_KEYS = {
    *("sample_hints", "feature_hints", "spill", "memory", "compare"),
    *("sets", "pool", "samples", "reference", "score"),
}


class Keys:
    """The keyword-only parameters of a function as job keys, some of them `renamed`."""

    def __init__(self, function: Callable[..., Any], **renamed: str) -> None:
        self.parameters = {
            renamed.get(name, name): parameter
            for name, parameter in inspect.signature(function).parameters.items()
            if name in renamed
            or (parameter.kind is parameter.KEYWORD_ONLY and name not in _NOT_KEYS)
        }

    def arguments(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """The function's share of `settings`."""
        return {self.parameters[k].name: v for k, v in settings.items() if k in self.parameters}

    def settings(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The function's `arguments` under their keys."""
        return {k: arguments[p.name] for k, p in self.parameters.items() if p.name in arguments}


TABLE = Keys(read_samples)
SCAFFOLD = Keys(
    read_scaffold,
    path="scaffold",
    **{name: f"scaffold_{name}" for name in ("columns", "sheet", "encoding")},
)
CLINICAL = Keys(
    read_clinical,
    path="survival",
    id_column="clinical_id",
    sample_file="clinical_samples",
    **{name: f"clinical_{name}" for name in ("sheet", "decimal", "encoding")},
)
NETWORKS, VIEW = Keys(networks), Keys(View)
SUBTYPE, PREDICT = Keys(subtype, n_clusters="clusters"), Keys(predict, labels="labels")


def _types(*groups: Keys) -> dict[str, Any]:
    return {key: one.annotation for group in groups for key, one in group.parameters.items()}


_SHARED_TYPES = _types(TABLE, SCAFFOLD, NETWORKS, VIEW)
_VIEW_TYPES = _SHARED_TYPES | dict.fromkeys([*KINDS, "new"], str)
_TOP_TYPES = _SHARED_TYPES | _types(CLINICAL, SUBTYPE, PREDICT) | {"label_column": str}


@dataclass(frozen=True)
class ViewFile:
    """Where one view comes from, and all the settings that hold for it."""

    kind: str
    path: str
    settings: dict[str, Any]

    def arguments(self, keys: Keys) -> dict[str, Any]:
        """The settings that one function takes."""
        return keys.arguments(self.settings)


@dataclass(frozen=True)
class Job:
    """The views by name, and the settings of the whole job."""

    views: dict[str, ViewFile]
    settings: dict[str, Any]

    def files(self) -> Iterator[str]:
        """Every input."""
        for settings in (self.settings, *(view.settings for view in self.views.values())):
            yield from (v for k, v in settings.items() if k in _FILE_KEYS and isinstance(v, str))

    def without_new_patients(self) -> "Job":
        """The job on the known cohort alone: `subtype` and `predict` may share a job file."""
        views = {
            name: replace(view, settings=_set(view.settings | {"new": None}))
            for name, view in self.views.items()
        }
        return Job(views, self.settings)

    def inputs(self) -> dict[str, Any]:
        """The job in the form of a job file, without the credentials that a URL may hold."""
        views = {name: _shown(view.settings) for name, view in self.views.items()}
        return {**_shown(self.settings), "views": views}


def make_job(
    config: str | None = None,
    tables: Iterable[tuple[str, str]] = (),
    settings: Mapping[str, Any] | None = None,
    overrides: Iterable[tuple[str, str, Any]] = (),
    additions: Iterable[tuple[str, str]] = (),
) -> Job:
    """Merge the job file `config` with the command line.

    `tables` are more views, as (kind, path); `settings` hold for all views; `overrides` are (view,
    key, value); and `additions` pair a view's name or table with a table of new patients.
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
        views[name] |= _checked({key: value}, _VIEW_TYPES, f"The view {name!r}")
    added: dict[str, str] = {}
    for table, new in additions:
        named = [name for name, own in views.items() if table in (name, *map(own.get, KINDS))]
        if not named:
            raise InputError(f"--new names {shown(table)!r}, but the views are {some(views, 20)}.")
        if added.keys() & named:
            raise InputError(f"--new adds two tables to {shown(table)!r}. Put them in one file.")
        added |= dict.fromkeys(named, new)
    for name, new in added.items():
        views[name]["new"] = new
    shared = {key: v for key, v in top.items() if key in _SHARED_TYPES and key != "sigma"}
    found = {name: _view_file(name, shared, own) for name, own in views.items()}
    overruled = {key for own in views.values() for key in own}
    used = overruled.union(*(view.settings for view in found.values()))
    if idle := [key for key in _set(shared) if key not in used]:
        raise InputError(
            f"No view can use {some(idle)}, which needs --networks or --strengths, and for the "
            "options of a scaffold also --scaffold."
        )
    return Job(found, _set({key: value for key, value in top.items() if key not in shared}))


def _read(config: str) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    path = Path(config).expanduser()
    try:
        top = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{config} is not TOML in UTF-8: {error}.") from error
    views = top.pop("views", {})
    if not isinstance(views, dict) or not all(isinstance(own, dict) for own in views.values()):
        raise InputError(f"{config}: give each view a section of its own, such as [views.rna].")

    def prepared(settings: dict[str, Any], known: dict[str, Any], where: str) -> dict[str, Any]:
        checked = _checked(settings, known, where).items()
        return {
            k: _beside(path, v) if k in _FILE_KEYS and isinstance(v, str) else v for k, v in checked
        }

    return prepared(top, _TOP_TYPES, config), {
        name: prepared(own, _VIEW_TYPES, f"{config}, view {name!r}") for name, own in views.items()
    }


def _beside(config: Path, location: str) -> str:
    if not files.is_local(location):
        return location
    return os.fspath(config.parent / Path(location).expanduser())


def _checked(settings: dict[str, Any], known: dict[str, Any], where: str) -> dict[str, Any]:
    """`settings`, with None for each `false` that takes back a setting from further out."""
    checked = {}
    for key, value in settings.items():
        if key not in known:
            close = difflib.get_close_matches(key, known, 1)
            advice = f"Did you mean {close[0]!r}?" if close else f"The keys are {some(known, 99)}."
            if key in _TOP_TYPES or key in _VIEW_TYPES:
                place = "at the top of the job file" if key in _TOP_TYPES else "in a [views.NAME]"
                advice = f"It belongs {place}."
            raise InputError(f"{where} has the unknown key {key!r}. {advice}")
        expected = known[key] if key not in _FILE_KEYS or key == "features" else str
        if not _is_a(value, expected) and value is not False:
            raise InputError(
                f"{where}: {key} cannot be {value!r}. Put text in quotes, and numbers, true and "
                "false without."
            )
        checked[key] = None if value is False and not _is_a(False, expected) else value
    return checked


def _is_a(value: Any, annotation: Any) -> bool:
    origin = typing.get_origin(annotation) or annotation
    if origin in (typing.Union, types.UnionType):
        return any(_is_a(value, member) for member in typing.get_args(annotation))
    if isinstance(value, bool):
        return origin is bool
    if origin is Any or not isinstance(origin, type):
        return True
    return isinstance(value, int | float if origin is float else origin)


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


def _view_file(name: str, shared: dict[str, Any], own: dict[str, Any]) -> ViewFile:
    kinds = [kind for kind in KINDS if own.get(kind)]
    if len(kinds) != 1:
        raise InputError(f"The view {name!r} needs exactly one of the keys {some(KINDS)}.")
    settings, unused = _set(shared | own), {}
    if kinds == ["values"]:
        unused = _types(SCAFFOLD, NETWORKS)
    elif "scaffold" not in settings:
        unused = _types(SCAFFOLD)
    if misplaced := [key for key in _set(own) if key in unused]:
        lack = "holds values, not networks" if kinds == ["values"] else "has no `scaffold`"
        raise InputError(f"The view {name!r} cannot use {some(misplaced)}, since it {lack}.")
    return ViewFile(kinds[0], own[kinds[0]], {k: v for k, v in settings.items() if k not in unused})


def _set(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}


def _shown(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {
        k: shown(v) if k in _FILE_KEYS and isinstance(v, str) else v for k, v in settings.items()
    }
