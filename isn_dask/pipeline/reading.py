"""Reading a job's files, each with the help of the ids in the others.

The scaffold and the clinical table show which way round a table is, and the tables then show which
column of an id map or of the clinical table is meant. So those two are tried first, and read again
only if the tables' ids call for it.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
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
from isn_dask.io.positions import read_snp_positions
from isn_dask.io.scaffolds import read_scaffold
from isn_dask.io.sets import read_sets
from isn_dask.io.tables import OrientationError, read_samples
from isn_dask.io.tables.excel_dates import DatesError
from isn_dask.io.tables.orientation import share_features
from isn_dask.io.tables.preparation import deferred, prepare_alike
from isn_dask.notes import counted, note, some
from isn_dask.pipeline.jobs import ViewFile
from isn_dask.pipeline.journal import Journal, withheld
from isn_dask.pipeline.settings import NetworkOptions, ScaffoldOptions, TableOptions, keys_in
from isn_dask.schema import FEATURE, NOTES, SAMPLE, SOURCE

_AFTER_ORIENTING = ("features", "feature_map", "barcodes", "sample_type")


class Reader:
    """Reads the `views`, and a table about the patients through `clinical(sample_hints=...)`.

    `data` then holds each view's table, or its networks if it names a store of them. `samples` are
    ids that are known to be samples'. `for_store` says that features' ids outlive the job.
    """

    def __init__(
        self,
        views: Mapping[str, ViewFile],
        clinical: Callable[..., Any] | None,
        journal: Journal,
        samples: Iterable[str] = (),
        *,
        for_store: bool = False,
    ) -> None:
        self._for_store = for_store
        self.views, self.journal = views, journal
        self.data: dict[str, Any] = {}
        self._tried: dict[str, tuple[Any, list[str]]] = {}
        first, notes = self._try("clinical", clinical) if clinical else (None, [])
        self._hints = [*samples, *(() if first is None else first.index)]
        self._read_views()
        self.clinical = None
        if clinical is not None:
            ids = pd.Index(self.ids(SAMPLE)).unique()
            if first is None or not ids.isin(first.index).all():
                with withheld() as notes:
                    first = clinical(sample_hints=ids)
            journal.tell(notes)
            self.clinical = first

    def ids(self, dimension: str) -> list[str]:
        """The samples or the features of all views that have been read."""
        return [name for data in self.data.values() for name in data.indexes[dimension]]

    def scaffold(self, view: ViewFile, features: pd.Index) -> pd.DataFrame | None:
        """A view's scaffold among the nodes `features`, if it has one."""
        if not view.scaffold:
            return None
        edges, notes = self._first_scaffold(view)
        # A third of the smaller side does not match by chance, so the ids are of the right kind.
        nodes = pd.Index([]) if edges is None else edges[SOURCE].cat.categories
        if 3 * features.isin(nodes).sum() <= min(len(nodes), len(features)):
            with withheld() as notes:
                edges = read_scaffold(**view.scaffold, feature_hints=features)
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
        return "samples_in" not in view.table, not view.scaffold, view.path

    def _read(self, name: str, more_hints: Iterable[str] = ()) -> OrientationError | None:
        view = self.views[name]
        if view.kind != "values" and is_network_store(view.path):
            self.data[name] = self._load(name)
            return None
        for other, data in self.data.items():
            if isinstance(data, xr.DataArray) and same_table(view, self.views[other]):
                self.data[name] = data
                return None
        samples = [*self._hints, *self.ids(SAMPLE), *more_hints]
        features = self._known_features(view)
        read = partial(_table, sample_hints=samples, feature_hints=features)
        try:
            with withheld() as notes:
                try:
                    self.data[name] = read(view)
                except DatesError as error:
                    if self._for_store or view.scaffold or view.new:
                        raise
                    note(f"{error} They were kept, since no scaffold has to match them.")
                    self.data[name] = read(
                        replace(view, table=view.table | {"excel_dates": "keep"})
                    )
        except OrientationError as error:
            return error
        path = shown(view.path)
        self.journal.tell(n if path in n else f"{name} ({path}): {n}" for n in notes)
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
        nets = isn_dask.io.stores.load(view.path, device=view.networks.get("device", "auto"))
        if view.new:
            raise InputError(f"{shown(view.path)} is a store, so it can get no new patients.")
        keys = keys_in(ScaffoldOptions, view.scaffold)
        keys += [] if "table" in view.comparison else keys_in(TableOptions, view.table)
        with self.journal.step(name):
            if idle := [k for k in keys + keys_in(NetworkOptions, view.networks) if k != "device"]:
                note(f"Ignored {some(idle)}, since the store's networks are already built.")
        self.journal.keep(nets.attrs.get(NOTES, ()), name)
        return nets

    def _known_features(self, view: ViewFile) -> Any:
        """Ids that orient a table. A scaffold over sets names the sets, so it cannot."""
        with suppress(InputError), withheld():
            if "table" in view.sets and "samples_in" not in view.table:
                sets = read_sets(view.sets["table"], columns=view.sets.get("columns"))
                return sets[FEATURE].unique()
            if "snp_positions" in view.sets and "samples_in" not in view.table:
                return read_snp_positions(view.sets["snp_positions"]).index
        edges = self._first_scaffold(view)[0] if view.scaffold and not view.sets else None
        return () if edges is None else edges[SOURCE].cat.categories

    def _first_scaffold(self, view: ViewFile) -> tuple[Any, list[str]]:
        return self._try(repr(view.scaffold), lambda: read_scaffold(**view.scaffold))

    def _try(self, key: str, read: Callable[[], Any]) -> tuple[Any, list[str]]:
        """What `read` gives without hints, and its notes. Errors wait for the second reading."""
        if key not in self._tried:
            self._tried[key] = None, []
            with suppress(InputError), withheld() as notes:
                self._tried[key] = read(), notes
        return self._tried[key]


def same_table(first: ViewFile, second: ViewFile) -> bool:
    """Whether two views start from the same values."""
    return (first.path, first.new, first.table) == (second.path, second.new, second.table)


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


def is_network_store(path: str) -> bool:
    """Whether a view's path holds networks, and not a table."""
    return files.is_folder(path) and isn_dask.io.stores.store_kind(path) == "networks"


def _table(view: ViewFile, **hints: Any) -> xr.DataArray:
    if not view.new:
        return read_samples(view.path, **hints, **view.table)
    arguments, preparation = deferred(view.table)
    known = read_samples(view.path, **hints, **arguments)
    new = read_samples(view.new, feature_hints=known.indexes[FEATURE], **arguments)
    both, count = _stacked({shown(view.path): known, shown(view.new): new}), known.sizes[SAMPLE]
    return xr.concat(prepare_alike(both[:count], both[count:], **preparation), SAMPLE)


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
    arguments: dict[str, Any] = {
        k: v for k, v in deferred(view.table)[0].items() if k not in _AFTER_ORIENTING
    }
    arguments |= {"samples_in": "rows", "merge_samples": "first", "merge_features": "first"}
    with withheld():
        table = read_samples(view.path, **arguments)
    return table.indexes[SAMPLE], table.indexes[FEATURE]
