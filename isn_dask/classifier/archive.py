"""Frozen records as one file of JSON and plain arrays, which runs no code when it is opened."""

import json
from dataclasses import fields
from typing import Any

import numpy as np

from isn_dask.errors import InputError
from isn_dask.io import files
from isn_dask.io.locations import Location, shown

FORMAT = 1


def check(path: Location, *, overwrite: bool) -> None:
    """Refuse a name that `write` would refuse."""
    if files.codec(path):
        raise InputError(f"A classifier is compressed already. Do not name it {shown(path)}.")
    files.check_free(path, overwrite=overwrite)


def write(record: Any, path: Location, *, overwrite: bool) -> None:
    """Write a dataclass of JSON values, arrays and other such dataclasses as a NumPy archive."""
    arrays: dict[str, Any] = {}

    def encoded(value: Any) -> dict[str, Any]:
        if isinstance(value, np.ndarray):
            arrays[name := f"array{len(arrays)}"] = value
            return {"@": ["array", name]}
        return {
            "@": [type(value).__name__, {f.name: getattr(value, f.name) for f in fields(value)}]
        }

    check(path, overwrite=overwrite)
    text = np.frombuffer(json.dumps(record, default=encoded).encode(), np.uint8)
    with files.writing(path, overwrite=overwrite) as draft, draft.open("wb") as out:
        np.savez_compressed(out, isn_dask_classifier=FORMAT, json=text, **arrays)


def read(path: Location, *kinds: type) -> Any:
    """What `write` wrote, which may be made of these `kinds` of dataclass only."""
    known = {kind.__name__: kind for kind in kinds}

    def decoded(value: dict[str, Any]) -> Any:
        if not isinstance(value.get("@"), list):
            return value
        kind, content = value["@"]
        return archive[content] if kind == "array" else known[kind](**content)

    damage = (ValueError, KeyError, TypeError, NotImplementedError, RuntimeError)
    with files.open_seekable(path) as stream, files.reading(path, damage=damage):
        archive = np.lib.npyio.NpzFile(stream, allow_pickle=False)
        if "isn_dask_classifier" not in archive:
            raise InputError(f"{shown(path)} is no classifier. Make one with --save-classifier.")
        if (version := int(archive["isn_dask_classifier"])) != FORMAT:
            raise InputError(
                f"{shown(path)} has classifier format {version}, and this isn_dask reads format "
                f"{FORMAT}. Upgrade isn_dask."
            )
        return json.loads(archive["json"].tobytes(), object_hook=decoded)
