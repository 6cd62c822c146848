"""The files of one store, on a disk or in object storage."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from isn_dask.errors import IsnError, StoreError
from isn_dask.io.files import filesystem
from isn_dask.io.locations import Location, shown

PARTIAL = ".partial"  # ends the names of files that are on their way, and may be left by a crash


class Folder:
    """Files by key. It pickles as its address alone: each worker finds its own credentials."""

    def __init__(self, location: Location) -> None:
        if not isinstance(location, str | os.PathLike) or not os.fspath(location):
            raise StoreError(f"A store is named by a path or URL, not by {location!r}.")
        self.fs, root = filesystem(location)
        self.is_local = "file" in self.fs.protocol
        self.root = os.path.realpath(root) if self.is_local else root.rstrip("/")
        self.address = self.root if self.is_local else os.fspath(location).rstrip("/")
        self.name = shown(location)

    def __reduce__(self) -> tuple[Any, ...]:
        return Folder, (self.address,)

    def path(self, key: str) -> str:
        return f"{self.root}/{key}"

    def read(self, key: str, start: int | None = None) -> bytes | None:
        """The file from `start` on, or None if there is none."""
        with self._errors("read"), suppress(FileNotFoundError, NotADirectoryError):
            return self.fs.cat_file(self.path(key), start=start)
        return None

    def read_ranges(self, key: str, starts: Sequence[int], length: int) -> list[bytes]:
        """Parts of a file; object stores fetch them all at once."""
        paths, ends = [self.path(key)] * len(starts), [start + length for start in starts]
        with self._errors("read"):
            parts = self.fs.cat_ranges(paths, list(starts), ends)
            for part in parts:
                if isinstance(part, Exception):
                    raise part
        return parts

    def write(self, key: str, content: bytes) -> None:
        with self.writing(key) as file:
            file.write(content)

    @contextmanager
    def writing(self, key: str) -> Iterator[IO[bytes]]:
        """A file that appears whole or not at all."""
        path = self.path(key)
        with self._errors("write"):
            if not self.is_local:
                upload = self.fs.open(path, "wb", autocommit=False)
                try:
                    with upload:
                        yield upload
                    upload.commit()
                except BaseException:
                    with suppress(Exception):
                        upload.discard()
                    raise
                return
            draft = Path(f"{path}.{uuid.uuid4().hex}{PARTIAL}")
            draft.parent.mkdir(parents=True, exist_ok=True)
            try:
                with draft.open("wb") as file:
                    yield file
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)

    def is_vacant(self) -> bool:
        """Whether nothing is there but, at most, an empty folder or a crash's leftovers."""
        with self._errors("read"), suppress(FileNotFoundError):
            self.fs.invalidate_cache()
            entries = self.fs.ls(self.root, detail=True)
            marks = (e for e in entries if e["name"].endswith("/") and not e["size"])
            ignored = {e["name"] for e in marks}  # consoles make such objects for empty folders
            inside = f"{self.root}/"
            return all(
                e["name"] in ignored or (inside in e["name"] and e["name"].endswith(PARTIAL))
                for e in entries
            )
        return True

    def sizes(self) -> dict[str, int]:
        """Every file's size, by key."""
        with self._errors("read"):
            self.fs.invalidate_cache()
            found = self.fs.find(self.root, detail=True)
        return {path[len(self.root) + 1 :]: entry["size"] for path, entry in found.items()}

    def remove(self, keys: Iterable[str]) -> None:
        """Delete these files, and the subfolders that this empties."""
        keys = list(keys)
        with self._errors("write"):
            for key in keys:
                with suppress(FileNotFoundError):
                    self.fs.rm_file(self.path(key))
        parents = {parent for key in keys for parent in Path(key).parents[:-1]}
        for parent in sorted(parents, reverse=True) if self.is_local else ():
            with suppress(OSError):
                Path(self.root, parent).rmdir()

    def move(self, key: str, new_key: str) -> None:
        with self._errors("write"):
            if self.is_local:
                os.renames(self.path(key), self.path(new_key))
            else:
                self.fs.mv(self.path(key), self.path(new_key))

    def free_bytes(self) -> int | None:
        """The room on the disk; None for object storage."""
        if not self.is_local:
            return None
        existing = next(p for p in (Path(self.root), *Path(self.root).parents) if p.exists())
        return shutil.disk_usage(existing).free

    @contextmanager
    def _errors(self, verb: str) -> Iterator[None]:
        try:
            yield
        except IsnError:
            raise
        except Exception as error:
            if self.is_local and isinstance(error, OSError):
                raise StoreError(f"Could not {verb} {self.name}: {error.strerror}.") from error
            from_client = type(error).__module__.startswith(("botocore", "aio", "gcsfs", "google"))
            if self.is_local or not (from_client or isinstance(error, OSError)):
                raise
            # Clients quote whole URLs, signatures included, so only the kind of error is kept.
            raise StoreError(
                f"Could not {verb} {self.name} ({type(error).__name__}). Check the address, that "
                "the bucket exists, and the credentials in this machine's environment."
            ) from None
