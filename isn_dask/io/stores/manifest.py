"""What a store holds.

While it is written, a store has `unfinished.json` and no Zarr metadata, so no Zarr reader takes it
for a dataset. The root `zarr.json` is written last and carries the same manifest as an attribute.
xarray replaces those attributes when it appends a variable, so the file has a copy.
"""

import json
import warnings
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from isn_dask._version import __version__
from isn_dask.blocks.matrices import digest
from isn_dask.errors import InputError, StoreError
from isn_dask.estimation.dataset import FORMAT_VERSION
from isn_dask.io.locations import Location
from isn_dask.io.stores.folder import PARTIAL, Folder
from isn_dask.io.stores.shards import Layout, ShardedArray

ROOT, MARKER, ATTRIBUTE = "zarr.json", "unfinished.json", "isn_dask_store"
_MISSING = "missing_text"
_COPY, _TEXT = "root.json", "values.json"  # in arrays' folders, where Zarr readers never look
COPIES = f"sample/{_COPY}", f"node/{_COPY}"  # every kind of store has one of these arrays


@dataclass(frozen=True)
class Manifest:
    kind: str  # networks, samples or scaffold
    fingerprint: str  # of the input and the parameters
    arrays: dict[str, Layout]  # the large arrays
    details: dict[str, Any] = field(default_factory=dict)  # particular to the kind
    files: dict[str, str] = field(default_factory=dict)  # every other file, with its hash
    finished: bool = False
    format_version: int = FORMAT_VERSION

    @property
    def draft(self) -> str:
        """The subfolder for shards that are written aside, while an old store must stay whole."""
        return self.fingerprint + PARTIAL

    def array(self, folder: Folder, name: str, **options: Any) -> ShardedArray:
        return ShardedArray(folder, name, self.arrays[name], self.fingerprint, **options)

    def shard_keys(self, folder: Folder) -> set[str]:
        arrays = [self.array(folder, name) for name in self.arrays]
        return {array.key(*place) for array in arrays for place in np.ndindex(array.layout.grid)}

    def owns(self, key: str) -> bool:
        """Whether a file is the store's own, as opposed to one that a user put in its folder."""
        name, _, rest = key.partition("/")
        arrays = {*self.arrays, *(file.partition("/")[0] for file in self.files)}
        return name.endswith(PARTIAL) or (
            name in arrays and f"{rest}/".startswith(("c/", ROOT, _COPY, _TEXT))
        )


def store_kind(location: Location) -> str | None:
    """`networks`, `samples` or `scaffold` for one of this package's stores, finished or not."""
    manifest = read_manifest(Folder(location))
    return manifest.kind if manifest else None


def read_manifest(folder: Folder) -> Manifest | None:
    """None if `folder` is not a store of this package."""
    damaged = None
    for key in (MARKER, ROOT, *COPIES):
        content = folder.read(key)
        if not content or (key != MARKER and ATTRIBUTE.encode() not in content):
            continue
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            text = content if key == MARKER else json.loads(content)["attributes"][ATTRIBUTE]
            return _parsed(folder, json.loads(text))
        damaged = damaged or key
    if damaged:
        raise StoreError(
            f"{folder.name} has a {damaged} that is damaged or another program's. Move or delete "
            "the folder, and write the store again."
        )
    return None


def _parsed(folder: Folder, fields: dict[str, Any]) -> Manifest:
    if fields["format_version"] > FORMAT_VERSION:
        raise StoreError(
            f"{folder.name} has format version {fields['format_version']}, but isn_dask "
            f"{__version__} reads up to {FORMAT_VERSION}. Upgrade isn_dask."
        )
    arrays = {
        name: Layout(**{k: tuple(v) if isinstance(v, list) else v for k, v in layout.items()})  # type: ignore[arg-type]
        for name, layout in fields["arrays"].items()
    }
    return Manifest(**{**fields, "arrays": arrays})


def existing_manifest(folder: Folder, kind: str | None = None) -> Manifest:
    """The manifest of a store that must be there, and with `kind` must be finished and of it."""
    manifest = read_manifest(folder)
    if manifest is None:
        if folder.is_vacant():
            raise StoreError(f"There is no store at {folder.name}.")
        raise StoreError(
            f"{folder.name} is not a store that isn_dask wrote: other Zarr datasets open with "
            "`xarray.open_zarr`. If it was one, the command that wrote it repairs networks."
        )
    if kind and manifest.kind != kind:
        raise StoreError(
            f"{folder.name} is a store of {manifest.kind}, not of {kind}. Name one that "
            f"`isn-dask {'networks' if kind == 'networks' else 'import'}` wrote of {kind}."
        )
    if kind and not manifest.finished:
        raise StoreError(f"{folder.name} is unfinished. Run the command that wrote it again.")
    return manifest


def replaceable_manifest(folder: Folder, kind: str, own: Manifest | None = None) -> Manifest | None:
    """What is at an output: nothing, or a store of the same kind. Anything else is refused.

    A store that has lost its manifest is `own`, unfinished, if a shard's stamp proves that.
    """
    if folder.is_vacant():
        return None
    manifest = read_manifest(folder)
    if not manifest and own and not own.array(folder, next(iter(own.arrays))).problem(0, 0):
        return own
    if manifest is None or manifest.kind != kind:
        raise StoreError(
            f"{folder.name} exists and is not a store of {kind}, so it is never replaced. "
            f"Choose another path, or delete it yourself if it is a store that has lost its {ROOT}."
        )
    return manifest


def metadata(
    small: xr.Dataset, arrays: dict[str, Layout], attrs: dict[str, dict[str, Any]]
) -> dict[str, bytes]:
    """All the files of a Zarr group but its shards: the `small` variables and all metadata."""
    import zarr
    from zarr.codecs import Crc32cCodec, ZstdCodec

    files: dict[str, Any] = {}
    store = zarr.storage.MemoryStore(files)
    small = small.drop_encoding().assign_attrs(
        format_version=FORMAT_VERSION, isn_dask_version=__version__
    )
    small.attrs.pop(ATTRIBUTE, None)
    plain = {name: _storable(name, v) for name, v in small.variables.items()}
    encoding = {name: {"compressors": [ZstdCodec(), Crc32cCodec()]} for name in small.variables}
    try:
        small.assign(plain).to_zarr(store, zarr_format=3, consolidated=False, encoding=encoding)
        for name, layout in arrays.items():
            first, dtype = 2 - len(layout.dims), np.dtype(layout.dtype)
            zarr.create_array(
                store,
                name=name,
                shape=layout.shape[first:],
                dtype=dtype,
                shards=layout.shard[first:],
                chunks=layout.chunk[first:],
                compressors=[Crc32cCodec()],
                fill_value=np.nan if dtype.kind == "f" else None,
                dimension_names=layout.dims,
                attributes=attrs.get(name),
            )
    except (TypeError, ValueError) as error:
        raise InputError(f"An attribute or variable cannot be stored in Zarr: {error}") from error
    with warnings.catch_warnings():  # it is not in the specification yet, but xarray expects it
        warnings.filterwarnings("ignore", "Consolidated metadata")
        zarr.consolidate_metadata(store)
    # Text is an extension of Zarr, which readers such as TensorStore lack.
    return {key: buffer.to_bytes() for key, buffer in files.items()} | {
        f"{name}/{_TEXT}": json.dumps(variable.values.tolist()).encode()
        for name, variable in plain.items()
        if variable.dtype == object
    }


def read_files(folder: Folder, manifest: Manifest) -> tuple[dict[str, bytes], list[str]]:
    """The files beside the shards, and what is wrong with any of them."""
    files = dict(zip(manifest.files, folder.each(folder.read, manifest.files), strict=True))
    if files[ROOT] and file_hash(ROOT, files[ROOT]) != manifest.files[ROOT]:
        copy = next(filter(None, map(folder.read, COPIES)), b"")
        with suppress(ValueError, KeyError, TypeError):
            if list(map(set, _listed(copy))) != list(map(set, _listed(files[ROOT]))):
                files[ROOT] = copy  # it was added to, not damaged
    problems = [
        f"{key} {'is missing' if content is None else 'fails its checksum'}"
        for key, content in files.items()
        if content is None or file_hash(key, content) != manifest.files[key]
    ]
    return {key: content or b"" for key, content in files.items()}, problems


def appended(folder: Folder, manifest: Manifest) -> tuple[list[str], dict[str, Any]]:
    """The variables that another program has added to a store, and the attributes that it left."""
    with suppress(ValueError, KeyError, TypeError):
        arrays, attrs = _listed(folder.read(ROOT) or b"")
        attrs = {k: v for k, v in attrs.items() if k not in (ATTRIBUTE, "coordinates")}
        return [name for name in arrays if f"{name}/{ROOT}" not in manifest.files], attrs
    return [], {}


def appended_root(folder: Folder, manifest: Manifest) -> bytes | None:
    """The root that lists appended variables, if there are any, as it may be written back."""
    if not appended(folder, manifest)[0]:
        return None
    root = json.loads(folder.read(ROOT) or b"")
    root["attributes"].pop(ATTRIBUTE, None)
    return json.dumps(root).encode()


def _listed(content: bytes) -> tuple[list[str], dict[str, Any]]:
    root = json.loads(content)
    nodes = (root.get("consolidated_metadata") or {}).get("metadata", {})
    arrays = [k for k, node in nodes.items() if node["node_type"] == "array" and "/" not in k]
    return arrays, root["attributes"]


def read_small(folder: Folder, manifest: Manifest) -> tuple[xr.Dataset, dict[str, dict[str, Any]]]:
    """The small variables with the store's attributes, and the large arrays' attributes."""
    import zarr
    from zarr.buffer import default_buffer_prototype

    files, problems = read_files(folder, manifest)
    if problems:
        raise StoreError(
            f"{folder.name} is damaged: {problems[0]}. Run the command that wrote it again."
        )
    buffers = {k: default_buffer_prototype().buffer.from_bytes(v) for k, v in files.items()}
    whole = xr.open_zarr(zarr.storage.MemoryStore(buffers), chunks=None, zarr_format=3)
    del whole.attrs[ATTRIBUTE]
    attrs = {
        name: {**whole[name].attrs, "is_coordinate": name in whole.coords}
        for name in manifest.arrays
    }
    small = whole.drop_vars(list(manifest.arrays)).load().drop_encoding()
    text = {name: _as_objects(v) for name, v in small.variables.items() if v.dtype.kind in "OT"}
    return small.assign(text), attrs


def _storable(name: Hashable, variable: xr.Variable) -> xr.Variable:
    """In a type that Zarr has. Text has no missing value there, so an attribute says what is."""
    if isinstance(variable.dtype, np.dtype) and variable.dtype.kind not in "OUT":
        return variable
    values, attrs = pd.Series(variable.values.ravel(), dtype=object), variable.attrs
    kind = pd.api.types.infer_dtype(values.dropna())
    if kind in ("string", "empty"):
        if values.hasnans:
            blank = next("_" * n for n in count() if not (values == "_" * n).any())
            values, attrs = values.fillna(blank), {**attrs, _MISSING: blank}
    elif kind in ("integer", "floating", "mixed-integer-float", "boolean"):
        values = (
            values.astype("Float64").astype(float) if values.hasnans else values.infer_objects()
        )
    else:
        raise InputError(
            f"`{name}` cannot be stored, since its values are {kind}. Make them all text or all "
            "numbers, or drop it with `drop_vars`."
        )
    return xr.Variable(variable.dims, values.to_numpy().reshape(variable.shape), attrs)


def _as_objects(variable: xr.Variable) -> xr.Variable:
    values, attrs = variable.values.astype(object), dict(variable.attrs)
    if _MISSING in attrs:
        values[values == attrs.pop(_MISSING)] = None
    return xr.Variable(variable.dims, values, attrs)


def file_hash(key: str, content: bytes) -> str:
    if key == ROOT:
        with suppress(ValueError, KeyError, TypeError):
            root = json.loads(content)  # it holds its own hash, so that part is left out
            root["attributes"].pop(ATTRIBUTE, None)
            return digest(json.dumps(root, sort_keys=True))
    return digest(np.frombuffer(content, np.uint8))
