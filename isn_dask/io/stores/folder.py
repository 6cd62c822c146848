"""The files of one store, on a disk or in object storage."""

import os
import posixpath
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from isn_dask.errors import IsnError, StoreError
from isn_dask.io.files import filesystem
from isn_dask.io.locations import Location, shown

PARTIAL = ".partial"  # ends the names of files that are on their way, and may be left by a crash
_ABSENT = FileNotFoundError, NotADirectoryError, KeyError  # the last is a zip file's
_REQUESTS = 16  # to object storage at once


class Folder:
    """Files by key. It pickles as its address alone: each worker finds its own credentials.

    Only fsspec's methods for single files are used, since the others take `[1]` for a pattern.
    """

    def __init__(self, location: Location) -> None:
        if not isinstance(location, str | os.PathLike) or not os.fspath(location):
            raise StoreError(f"A store is named by a path or URL, not by {location!r}.")
        self.fs, root = filesystem(location)
        self.is_local = "file" in self.fs.protocol
        self.root = os.path.realpath(root) if self.is_local else root.rstrip("/")
        self.address = self.root if self.is_local else os.fspath(location).rstrip("/")
        self.name = shown(location)
        if "zip" in self.fs.protocol:  # it indexes its members on first use, with no lock
            self.fs.ls("")

    def __reduce__(self) -> tuple[Any, ...]:
        return Folder, (self.address,)

    def path(self, key: str) -> str:
        return posixpath.join(self.root, key)

    def inside(self, key: str) -> "Folder":
        """A subfolder, which messages call by this one's name."""
        folder = Folder(f"{self.address}/{key}")
        folder.name = self.name
        return folder

    def read(self, key: str, start: int | None = None) -> bytes | None:
        """The file from `start` on, or None if there is none."""
        with self._errors("read"), suppress(*_ABSENT):
            try:
                return self.fs.cat_file(self.path(key), start=start)
            except Exception:
                if start and self.fs.size(self.path(key)) <= start:  # servers refuse such a range
                    return b""
                raise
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

    def write(self, key: str, content: bytes, *, only_new: bool = False) -> None:
        """Write a small file. With `only_new` that fails, atomically, if there is one."""
        with self._errors("write"):
            if self.is_local:
                with self._draft(key, _publish_new if only_new else os.replace) as file:
                    file.write(content)
            else:
                self.fs.pipe_file(self.path(key), content, **{"mode": "create"} if only_new else {})

    @contextmanager
    def writing(self, key: str) -> Iterator[IO[bytes]]:
        """A file that appears whole or not at all."""
        with (
            self._errors("write"),
            self._draft(key, os.replace) if self.is_local else self._upload(key) as file,
        ):
            yield file

    def is_vacant(self) -> bool:
        """Whether nothing is there but, at most, an empty folder or a crash's leftovers."""
        with self._errors("read"), suppress(FileNotFoundError):
            return all(
                (e["name"].endswith("/") and not e["size"])  # a console's mark for a folder
                or (self.path("") in e["name"] and e["name"].endswith(PARTIAL))
                for e in self.fs.ls(self.root, detail=True)
            )
        return True

    def sizes(self, expected: Iterable[str] = ()) -> dict[str, int]:
        """Every file's size, by key. A web server has no listing, and is asked for `expected`."""
        found: dict[str, Any] = {}

        def ask(key: str) -> None:
            with suppress(FileNotFoundError):
                found[self.path(key)] = self.fs.info(self.path(key))

        with self._errors("read"):
            if "http" in self.fs.protocol:
                self.each(ask, expected)
            else:
                found = self.fs.find(self.root, detail=True)
        return {path.removeprefix(self.path("")): e["size"] or 0 for path, e in found.items()}

    def remove(self, keys: Iterable[str]) -> None:
        """Delete these files, and the subfolders that this empties."""

        def remove(key: str) -> None:
            with self._errors("write"), suppress(FileNotFoundError):
                self.fs.rm_file(self.path(key))

        self.each(remove, keys := list(keys))
        tops = {key.partition("/")[0] for key in keys if "/" in key and self.is_local}
        for folder, *_ in (step for top in tops for step in os.walk(self.path(top), topdown=False)):
            with suppress(OSError):
                os.rmdir(folder)

    def link(self, key: str, new_key: str) -> None:
        """Give a file a second name. A disk that has no links moves it."""
        old, new = self.path(key), self.path(new_key)
        with self._errors("write"):
            if not self.is_local:
                return self.fs.cp_file(old, new)
            Path(new).parent.mkdir(parents=True, exist_ok=True)
            try:
                return os.link(old, new)
            except OSError:
                return os.replace(old, new)

    def each(self, action: Callable[[Any], Any], keys: Iterable[Any]) -> list[Any]:
        """`action` of every key; several at once where each waits for a server."""
        if self.is_local:
            return list(map(action, keys))
        with ThreadPoolExecutor(_REQUESTS) as pool:
            return list(pool.map(action, keys))

    def free_bytes(self) -> int | None:
        """The room on the disk; None for object storage."""
        if not self.is_local:
            return None
        existing = next(p for p in (Path(self.root), *Path(self.root).parents) if p.exists())
        return shutil.disk_usage(existing).free

    @contextmanager
    def _draft(self, key: str, publish: Callable[[Path, str], None]) -> Iterator[IO[bytes]]:
        draft = Path(f"{self.path(key)}.{uuid.uuid4().hex}{PARTIAL}")
        draft.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                yield file
            publish(draft, self.path(key))
        finally:
            draft.unlink(missing_ok=True)

    @contextmanager
    def _upload(self, key: str) -> Iterator[IO[bytes]]:
        upload = self.fs.open(self.path(key), "wb", autocommit=False)
        try:
            with upload:
                yield upload
            upload.commit()
        except BaseException:
            with suppress(Exception):
                upload.discard()
            raise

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


def _publish_new(draft: Path, path: str) -> None:
    try:
        os.link(draft, path)
    except OSError:  # the name is taken, which fails again, or the disk has no links
        Path(path).touch(exist_ok=False)
        draft.replace(path)
