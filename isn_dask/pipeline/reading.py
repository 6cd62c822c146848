"""Reading a job's files, each with the help of the ids in the others.

The scaffold and the clinical table show which way round a table is, and the tables then show which
column of an id map or of the clinical table is meant. So those two are tried first, and read again
only if the tables' ids call for it.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from itertools import chain
from typing import Any

import pandas as pd
import xarray as xr

import isn_dask.io.stores
from isn_dask.errors import InputError
from isn_dask.io import files
from isn_dask.io.clinical import read_labels
from isn_dask.io.ids import explain_mismatch
from isn_dask.io.locations import shown
from isn_dask.io.scaffolds import read_scaffold
from isn_dask.io.tables import OrientationError, prepare, read_samples
from isn_dask.io.tables.orientation import share_features
from isn_dask.notes import counted, note, some
from isn_dask.pipeline.jobs import NETWORKS, SCAFFOLD, TABLE, ViewFile
from isn_dask.pipeline.journal import Journal, withheld
from isn_dask.schema import FEATURE, NOTES, SAMPLE, SOURCE

_PREPARATION = ("log", "top_variable")
_AFTER_ORIENTING = (*_PREPARATION, "features", "feature_map", "barcodes")


class Reader:
    """Reads the `views`, and a table about the patients through `clinical(sample_hints=...)`.

    `data` then holds each view's table, or its networks if it names a store of them.
    """

    def __init__(
        self, views: Mapping[str, ViewFile], clinical: Callable[..., Any] | None, journal: Journal
    ) -> None:
        self.views, self.journal = views, journal
        self.data: dict[str, Any] = {}
        self._tried: dict[str, tuple[Any, list[str]]] = {}
        first, notes = self._try("clinical", clinical) if clinical else (None, [])
        self._clinical_ids = () if first is None else first.index
        self._read_views()
        self.clinical = None
        if clinical is not None:
            samples = pd.Index(self._known_samples()).unique()
            if first is None or not samples.isin(first.index).all():
                with withheld() as notes:
                    first = clinical(sample_hints=samples)
            journal.tell(notes)
            self.clinical = first

    def scaffold(self, name: str) -> pd.DataFrame | None:
        """The scaffold of a view whose table has been read, if it has one."""
        if not (arguments := self.views[name].arguments(SCAFFOLD)):
            return None
        edges, notes = self._first_scaffold(self.views[name])
        features = self.data[name].indexes[FEATURE]
        # A third of the smaller side does not match by chance, so the ids are of the right kind.
        nodes = pd.Index([]) if edges is None else edges[SOURCE].cat.categories
        if 3 * features.isin(nodes).sum() <= min(len(nodes), len(features)):
            with withheld() as notes:
                edges = read_scaffold(**arguments, feature_hints=features)
        self.journal.tell(notes)
        return edges

    def _read_views(self) -> None:
        # In an order of their own, so that the order on the command line changes nothing.
        waiting = sorted(self.views, key=lambda name: self._priority(self.views[name]))
        while waiting:
            failed = {name: error for name in waiting if (error := self._read(name))}
            if len(failed) == len(waiting):
                self._read_by_shared_axis(failed)
            waiting = [name for name in waiting if name not in self.data]
        self.data = {name: self.data[name] for name in self.views}

    @staticmethod
    def _priority(view: ViewFile) -> tuple[bool, bool, str]:
        return "samples_in" not in view.settings, "scaffold" not in view.settings, view.path

    def _read(self, name: str, more_hints: Iterable[str] = ()) -> OrientationError | None:
        view = self.views[name]
        if view.kind != "values" and _is_network_store(view.path):
            self.data[name] = self._load(name)
            return None
        for other, data in self.data.items():
            if isinstance(data, xr.DataArray) and same_table(view, self.views[other]):
                self.data[name] = data
                return None
        hints = {"sample_hints": [*self._clinical_ids, *self._known_samples(), *more_hints]}
        if "scaffold" in view.settings and (edges := self._first_scaffold(view)[0]) is not None:
            hints["feature_hints"] = edges[SOURCE].cat.categories
        try:
            with withheld() as notes:
                self.data[name] = _table(view, hints)
        except OrientationError as error:
            return error
        self.journal.tell(notes)
        return None

    def _read_by_shared_axis(self, undecided: dict[str, OrientationError]) -> None:
        """Tables that are all undecided may still share the ids of exactly one axis."""
        axes = cache(lambda name: _axes(self.views[name]))  # each takes a read of the file
        for name in undecided:
            other = next(
                (o for o in undecided if self.views[o].path != self.views[name].path), None
            )
            if other is None or share_features(axes(name), axes(other)):
                continue
            if not self._read(name, chain(*axes(other))):
                return
        raise next(iter(undecided.values()))

    def _load(self, name: str) -> xr.Dataset:
        view = self.views[name]
        nets = isn_dask.io.stores.load(view.path, device=view.settings.get("device", "auto"))
        fixed = [*TABLE.parameters, *SCAFFOLD.parameters, *NETWORKS.parameters]
        if "new" in view.settings:
            raise InputError(f"{shown(view.path)} is a store, so it can get no new patients.")
        with self.journal.step(name):
            if idle := [key for key in view.settings if key in fixed and key != "device"]:
                note(f"Ignored {some(idle)}, since the store's networks are already built.")
        self.journal.keep(nets.attrs.get(NOTES, ()), name)
        return nets

    def _known_samples(self) -> list[str]:
        return [sample for data in self.data.values() for sample in data.indexes[SAMPLE]]

    def _first_scaffold(self, view: ViewFile) -> tuple[Any, list[str]]:
        arguments = view.arguments(SCAFFOLD)
        return self._try(repr(arguments), lambda: read_scaffold(**arguments))

    def _try(self, key: str, read: Callable[[], Any]) -> tuple[Any, list[str]]:
        """What `read` gives without hints, and its notes. Errors wait for the second reading."""
        if key not in self._tried:
            self._tried[key] = None, []
            with suppress(InputError), withheld() as notes:
                self._tried[key] = read(), notes
        return self._tried[key]


def same_table(first: ViewFile, second: ViewFile) -> bool:
    """Whether two views start from the same values."""
    own = [(v.path, v.settings.get("new"), v.arguments(TABLE)) for v in (first, second)]
    return own[0] == own[1]


def read_numbers(path: str, **options: Any) -> pd.Series:
    """One number for each id in a file, such as ranks or outcomes. Ids without one are left out."""
    texts = read_labels(path, **options)
    numbers = pd.to_numeric(texts, errors="coerce")
    if (bad := numbers.isna()).any():
        raise InputError(
            f"{shown(path)} must hold numbers, but has {some(texts[bad], 3)} for "
            f"{some(texts.index[bad], 3)}."
        )
    return numbers.astype(float)


def _is_network_store(path: str) -> bool:
    return files.is_folder(path) and isn_dask.io.stores.store_kind(path) == "networks"


def _table(view: ViewFile, hints: Mapping[str, Any]) -> xr.DataArray:
    arguments = view.arguments(TABLE)
    if "new" not in view.settings:
        return read_samples(view.path, **hints, **arguments)
    preparation = {key: arguments.pop(key) for key in _PREPARATION if key in arguments}
    known = read_samples(view.path, **hints, **arguments)
    new = read_samples(view.settings["new"], feature_hints=known.indexes[FEATURE], **arguments)
    return prepare(
        _stacked({shown(view.path): known, shown(view.settings["new"]): new}), **preparation
    )


def _stacked(tables: Mapping[str, xr.DataArray]) -> xr.DataArray:
    """Known and new patients in one table, on the features that both have."""
    names, (known, new) = " and ".join(tables), tables.values()
    if len(twice := known.indexes[SAMPLE].intersection(new.indexes[SAMPLE])):
        raise InputError(f"{names} both hold {some(twice)}. New patients need new ids.")
    features = {name: table.indexes[FEATURE] for name, table in tables.items()}
    both = xr.concat([t.reset_coords(drop=True) for t in (known, new)], SAMPLE, join="inner")
    if not both.sizes[FEATURE]:
        raise InputError(f"{names} have no feature in common: {explain_mismatch(features)}")
    if len(lost := pd.Index.symmetric_difference(*features.values())):
        note(f"Left out {counted(len(lost), 'feature')} not in both {names}: {some(lost)}.")
    return both


def _axes(view: ViewFile) -> tuple[pd.Index, pd.Index]:
    """The ids on both axes of a table."""
    arguments = {k: v for k, v in view.arguments(TABLE).items() if k not in _AFTER_ORIENTING}
    arguments |= {"samples_in": "rows", "merge_samples": "first", "merge_features": "first"}
    with withheld():
        table = read_samples(view.path, **arguments)
    return table.indexes[SAMPLE], table.indexes[FEATURE]
