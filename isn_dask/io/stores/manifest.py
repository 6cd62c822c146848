"""What a store holds, and the steps from unfinished to finished.

While it is written, a store has `unfinished.json` and no Zarr metadata, so no Zarr reader takes it
for a dataset. The root `zarr.json` is written last and carries the same manifest as an attribute.
"""

import json
import warnings
from collections.abc import Hashable
from dataclasses import asdict, dataclass, field, replace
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


@dataclass(frozen=True)
class Manifest:
    kind: str  # networks, samples or scaffold
    fingerprint: str  # of the input and the parameters
    arrays: dict[str, Layout]  # the large arrays
    details: dict[str, Any] = field(default_factory=dict)  # particular to the kind
    files: dict[str, str] = field(default_factory=dict)  # every other file, with its hash
    finished: bool = False
    format_version: int = FORMAT_VERSION

    def array(self, folder: Folder, name: str, **options: Any) -> ShardedArray:
        return ShardedArray(folder, name, self.arrays[name], self.fingerprint, **options)

    def shard_keys(self, folder: Folder) -> set[str]:
        return {key for name in self.arrays for key in self.array(folder, name).keys()}  # noqa: SIM118

    def owns(self, key: str) -> bool:
        """Whether a file is the store's own, as opposed to one that a user put in its folder."""
        name, _, rest = key.partition("/")
        arrays = {*self.arrays, *(file.partition("/")[0] for file in self.files)}
        return name.endswith(PARTIAL) or (name in arrays and rest.split("/")[0] in ("c", ROOT))


def store_kind(location: Location) -> str | None:
    """`networks`, `samples` or `scaffold` for one of this package's stores, finished or not."""
    manifest = read_manifest(Folder(location))
    return manifest.kind if manifest else None


def read_manifest(folder: Folder) -> Manifest | None:
    """None if `folder` is not a store of this package."""
    marker = folder.read(MARKER)
    root = None if marker else folder.read(ROOT)
    if not marker and (not root or ATTRIBUTE.encode() not in root):
        return None
    try:
        fields = json.loads(marker or json.loads(root or "")["attributes"][ATTRIBUTE])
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
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise StoreError(
            f"{folder.name} has a {MARKER if marker else ROOT} that is damaged or another "
            "program's. Move or delete the folder, and write the store again."
        ) from error


def existing_manifest(folder: Folder, kind: str | None = None) -> Manifest:
    """The manifest of a store that must be there, and with `kind` must be finished and of it."""
    manifest = read_manifest(folder)
    if manifest is None:
        if folder.is_vacant():
            raise StoreError(f"There is no store at {folder.name}.")
        raise StoreError(
            f"{folder.name} is not a store that isn_dask wrote, or has lost its {ROOT}. Other Zarr "
            "datasets open with `xarray.open_zarr`."
        )
    if kind and manifest.kind != kind:
        raise StoreError(
            f"{folder.name} is a store of {manifest.kind}, not of {kind}. Name one that "
            f"`isn-dask {'networks' if kind == 'networks' else 'import'}` wrote of {kind}."
        )
    if kind and not manifest.finished:
        raise StoreError(f"{folder.name} is unfinished. Run the command that wrote it again.")
    return manifest


def replaceable_manifest(folder: Folder, kind: str) -> Manifest | None:
    """What is at an output: nothing, or a store of the same kind. Anything else is refused."""
    manifest = read_manifest(folder)
    if (manifest is None and not folder.is_vacant()) or (manifest and manifest.kind != kind):
        raise StoreError(
            f"{folder.name} exists and is not a store of {kind}, so it is never replaced. "
            f"Choose another path, or delete it yourself if it is a store that has lost its {ROOT}."
        )
    return manifest


def begin(folder: Folder, manifest: Manifest, old: Manifest | None, keep: set[str]) -> None:
    """Mark the store as unfinished, and delete all of its files but `keep`."""
    # The marker inherits the old arrays' names, so a crash just now does not orphan their files.
    inherited = [*old.files, *(f"{name}/{ROOT}" for name in old.arrays)] if old else []
    marked = replace(manifest, files=dict.fromkeys(inherited, ""), finished=False)
    folder.write(MARKER, json.dumps(asdict(marked)).encode())
    folder.remove([ROOT])
    folder.remove(key for key in folder.sizes() if marked.owns(key) and key not in keep)


def finish(folder: Folder, manifest: Manifest, files: dict[str, bytes]) -> None:
    """Write what `metadata` made, once all shards are there."""
    present, shards = folder.sizes(), manifest.shard_keys(folder)
    if missing := shards - present.keys():
        raise StoreError(f"{folder.name} lacks {min(missing)}, which was written. Run this again.")
    root = json.loads(files[ROOT])
    hashes = {key: _hash(key, content) for key, content in files.items()}
    root["attributes"][ATTRIBUTE] = json.dumps(
        asdict(replace(manifest, files=hashes, finished=True))
    )
    for key in files.keys() - {ROOT}:
        folder.write(key, files[key])
    folder.write(ROOT, json.dumps(root, indent=1).encode())
    folder.remove([*(key for key in present if manifest.owns(key) and PARTIAL in key), MARKER])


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
    return {key: buffer.to_bytes() for key, buffer in files.items()}


def read_files(folder: Folder, manifest: Manifest) -> tuple[dict[str, bytes], list[str]]:
    """The files beside the shards, and what is wrong with any of them."""
    files = {key: folder.read(key) for key in manifest.files}
    problems = [
        f"{key} {'is missing' if content is None else 'fails its checksum'}"
        for key, content in files.items()
        if content is None or _hash(key, content) != manifest.files[key]
    ]
    return {key: content or b"" for key, content in files.items()}, problems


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


def _hash(key: str, content: bytes) -> str:
    if key != ROOT:
        return digest(np.frombuffer(content, np.uint8))
    root = json.loads(content)  # it holds its own hash, so that part is left out
    root["attributes"].pop(ATTRIBUTE, None)
    return digest(json.dumps(root, sort_keys=True))
