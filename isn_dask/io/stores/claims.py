"""The steps from unfinished to finished, which one run at a time may take.

A run claims a store by writing `unfinished.json`, and checks before each later step that the file
is still its own. No lock is held, so a killed run leaves nothing to break.
"""

import json
import uuid
from collections.abc import Container
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from urllib.parse import quote, unquote

from isn_dask._version import __version__
from isn_dask.blocks.execute import check_version
from isn_dask.errors import StoreError
from isn_dask.io.stores.folder import PARTIAL, Folder
from isn_dask.io.stores.manifest import (
    ATTRIBUTE,
    COPIES,
    MARKER,
    ROOT,
    Manifest,
    appended,
    file_hash,
    read_manifest,
)

SIGNED = f".device{PARTIAL}"  # ends the name of an empty file for each device that has written


@dataclass(frozen=True)
class Claim:
    """One run's right to write a store. Its tasks carry it."""

    folder: Folder
    manifest: Manifest
    marker: bytes
    version: str = __version__
    devices: set[str] = field(default_factory=set)

    def check(self) -> None:
        check_version("A worker", __version__, self.version)
        if self.folder.read(MARKER) != self.marker:
            raise taken(self.folder)

    def sign(self, device: str) -> None:
        """Note who is about to add a block, where that outlasts a killed run."""
        self.check()
        if device not in self.devices:
            self.folder.write(quote(device, safe="") + SIGNED, b"")
            self.devices.add(device)

    def finish(self, files: dict[str, bytes], appended_root: bytes | None = None) -> None:
        """Write what `metadata` made, once all shards are there."""
        folder, manifest, present = self.folder, self.manifest, self.folder.sizes()
        self.check()
        if missing := manifest.shard_keys(folder) - present.keys():
            raise StoreError(
                f"{folder.name} lacks {min(missing)}, which was written. Run this again."
            )
        names = {unquote(key.removesuffix(SIGNED)) for key in present if key.endswith(SIGNED)}
        devices = sorted(names.union(manifest.details.get("devices", ())))
        hashes = {key: file_hash(key, content) for key, content in files.items()}
        details = manifest.details | ({"devices": devices} if devices else {})
        finished = replace(manifest, files=hashes, details=details, finished=True)
        root = json.loads(files[ROOT])
        root["attributes"][ATTRIBUTE] = json.dumps(asdict(finished))
        copy = next(key for key in COPIES if finished.owns(key))
        files = files | dict.fromkeys((ROOT, copy), json.dumps(root, indent=1).encode())
        folder.each(lambda key: folder.write(key, files[key]), files.keys() - {ROOT})
        self.check()
        folder.write(ROOT, appended_root or files[ROOT])
        folder.remove([MARKER])
        folder.remove(key for key in present if manifest.owns(key) and PARTIAL in key)


def begin(folder: Folder, manifest: Manifest, old: Manifest | None, keep: Container[str]) -> Claim:
    """Claim a store that is still `old`, and delete all but the files and subfolders in `keep`."""
    # The marker inherits the old arrays' names, so a crash just now does not orphan their files.
    names = [*old.arrays, *(key.partition("/")[0] for key in old.files)] if old else []
    if old and old.fingerprint != manifest.fingerprint:  # they would not fit the new ids
        names += appended(folder, old)[0]
    marked = replace(
        manifest,
        files={f"{name}/{ROOT}": "" for name in names},
        details=manifest.details | {"run": uuid.uuid4().hex},
    )
    claim, root = Claim(folder, manifest, json.dumps(asdict(marked)).encode()), folder.read(ROOT)
    if (found := read_manifest(folder)) and found != old:
        raise taken(folder)
    continues = found and not found.finished
    if not continues:
        with suppress(StoreError):
            folder.write(MARKER, claim.marker, only_new=True)
    # Where nothing can be made exclusively, the last claim holds and the checks stop the others.
    if continues or folder.read(MARKER) is None:
        folder.write(MARKER, claim.marker)
    claim.check()
    if folder.read(ROOT) != root:  # another run went from start to finish meanwhile
        folder.remove([MARKER])
        raise taken(folder)
    folder.remove([ROOT])
    owned = [key for key in folder.sizes() if marked.owns(key)]
    folder.remove(key for key in owned if key not in keep and key.partition("/")[0] not in keep)
    return claim


def promote(
    folder: Folder, manifest: Manifest, old: Manifest | None, files: dict[str, bytes]
) -> None:
    """Replace `old` with the shards in the manifest's `draft`, which stays whole until then."""
    claim = begin(folder, manifest, old, {manifest.draft})
    folder.each(
        lambda key: folder.link(f"{manifest.draft}/{key}", key), manifest.shard_keys(folder)
    )
    claim.finish(files)


def taken(folder: Folder) -> StoreError:
    return StoreError(
        f"Another run is writing {folder.name}, or has just written it, so this one has stopped. "
        "Give each run its own output, at a path that all its workers share."
    )
