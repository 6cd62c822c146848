"""Opening users' files: local or remote, compressed or not, with errors that name the file."""

import lzma
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Container, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

import fsspec
import pyarrow as pa

from isn_dask.errors import InputError, StoreError, require
from isn_dask.io.locations import Location, shown
from isn_dask.notes import some

CODECS = {".gz": "gzip", ".bgz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".xz": "xz", ".zip": "zip"}
PARQUET = (".parquet", ".pq")
_EXTRAS = {"s3": ("s3fs", "s3"), "gs": ("gcsfs", "gcs"), "gcs": ("gcsfs", "gcs")}
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_UNREADABLE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def option(name: str, flags: str = "") -> str:
    """An option as Python and the command line spell it. `flags` is the latter's prefix."""
    return f"`{name}` (--{flags}{name.replace('_', '-')})"


def refuse_options(name: str, flags: str = "", /, **options: Any) -> None:
    """Refuse any of `options` that is set, since none of them applies to the file `name`."""
    if idle := [option(key, flags) for key, value in options.items() if value]:
        raise InputError(f"{' and '.join(idle)} cannot apply to {name}. Leave it out for this one.")


def suffix(path: Location) -> str:
    """The extension that names the format, in lower case: `.tsv` for `a.TSV.gz`."""
    name = PurePosixPath(shown(path).lower())
    return (name.with_suffix("") if name.suffix in CODECS else name).suffix


def codec(path: Location) -> str | None:
    """The compression that the file's name announces."""
    return CODECS.get(PurePosixPath(shown(path).lower()).suffix)


def filesystem(path: Location) -> tuple[fsspec.AbstractFileSystem, str]:
    """The file system that holds `path`, and the path within it."""
    text = os.fspath(path)
    protocol, is_url, _ = text.partition("://")
    if not is_url:
        return fsspec.filesystem("file"), os.path.abspath(os.path.expanduser(text))
    if protocol in _EXTRAS:
        require(_EXTRAS[protocol][0], extra=_EXTRAS[protocol][1])
    with reading(path):
        return fsspec.url_to_fs(text, use_listings_cache=False)  # others may write there


def is_local(path: Location) -> bool:
    """Whether `path` is a plain path, not a URL."""
    return "://" not in os.fspath(path)


def address(path: Location) -> str:
    """A URL, or an absolute path, that means the same in any process."""
    return filesystem(path)[1] if is_local(path) else os.fspath(path)


def is_folder(path: Location) -> bool:
    """Whether `path` is a folder, as a store is."""
    system, inner = filesystem(path)
    with reading(path):
        return not system.isfile(inner) and system.isdir(inner)


def beside(path: Location, old: str, new: str) -> str | None:
    """The file whose name is that of `path` with `old` changed to `new`, if there is one."""
    head, found, tail = os.fspath(path).rpartition(old)
    if not found or "/" in tail:
        return None
    system, inner = filesystem(head + new + tail)
    with reading(path):
        return head + new + tail if system.isfile(inner) else None


@contextmanager
def reading(path: Location, *, damage: tuple[type[Exception], ...] = ()) -> Iterator[None]:
    """Turn a failure to read `path` into an error that names it; a parser raises `damage`."""
    name = shown(path)
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"{name} does not exist. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{name} is a folder, not a file or a store. Name a file.") from None
    except Exception as error:
        if not is_local(path):
            # Clients quote whole URLs, signatures included, so only the kind of error is kept.
            raise InputError(
                f"{name} could not be read ({type(error).__name__}). Check the address, your "
                "credentials and that the file is whole."
            ) from None
        if not isinstance(error, _UNREADABLE + damage):
            raise
        raise InputError(
            f"{name} could not be read ({error}). Check that it is whole, and is what its "
            "extension says."
        ) from error


@contextmanager
def open_bytes(path: Location) -> Iterator[IO[bytes]]:
    """The file's content, decompressed according to its extension."""
    system, inner = filesystem(path)
    with ExitStack() as stack:
        with reading(path):
            if is_local(path) and Path(inner).is_fifo():
                raise InputError(
                    f"{shown(path)} is a pipe, which can be read only once. Name a file; it may be "
                    "compressed."
                )
            stream = _decompressed(stack.enter_context(system.open(inner, "rb")), path)
        yield stack.enter_context(stream)


@contextmanager
def local_copy(path: Location, keep: Container[str | None] = (None,)) -> Iterator[str]:
    """A path on this machine, for libraries that need one. Codecs not in `keep` are undone."""
    with open_bytes(path) as stream:
        if codec(path) in keep and is_local(path):
            yield address(path)
            return
        with tempfile.TemporaryDirectory() as folder:
            with open(copy := os.path.join(folder, "copy"), "wb") as out, reading(path):
                shutil.copyfileobj(stream, out, 1 << 22)
            yield copy


@contextmanager
def open_seekable(path: Location) -> Iterator[IO[bytes]]:
    """The file's content, for formats that are not read from start to end."""
    if codec(path) is None:
        with open_bytes(path) as stream:
            yield stream
    else:
        with local_copy(path) as copy, open(copy, "rb") as stream:
            yield stream


def nearby(path: Location) -> Path | None:
    """A folder for scratch files on the disk of `path`: the temporary one is often small."""
    if not is_local(path):
        return None
    folder = next(parent for parent in Path(address(path)).parents if parent.is_dir())
    return folder if os.access(folder, os.W_OK) else None


def check_free(path: Location, *, overwrite: bool) -> None:
    """Refuse a name that is taken."""
    system, inner = filesystem(path)
    if is_folder(path):
        raise StoreError(f"{shown(path)} is a folder. Name a file.")
    if not overwrite and system.exists(inner):
        raise StoreError(
            f"{shown(path)} exists. Choose another name, or replace it with {option('overwrite')}."
        )


@contextmanager
def writing(path: Location, *, overwrite: bool) -> Iterator[Path]:
    """A local file to fill, which takes the place of `path` only if the block succeeds."""
    system, inner = filesystem(path)
    check_free(path, overwrite=overwrite)
    with tempfile.TemporaryDirectory(".partial", ".isn-", nearby(path)) as folder:
        yield (draft := Path(folder, "draft"))
        check_free(path, overwrite=overwrite)
        try:
            if is_local(path):
                os.makedirs(os.path.dirname(inner), exist_ok=True)
                os.replace(draft, inner)
            else:
                system.put_file(str(draft), inner)
        except Exception as error:
            raise StoreError(
                f"{shown(path)} could not be written ({type(error).__name__}). Check the place and "
                "your right to write there."
            ) from (error if is_local(path) else None)


def _decompressed(stream: Any, path: Location) -> Any:
    # BGZF is many gzip files in a row, so only its empty last one shows that it is whole.
    if (codec(path) == "gzip" or suffix(path) == ".bcf") and stream.seekable():
        if stream.read(16)[12:] == _BGZF_END[12:16]:
            stream.seek(-len(_BGZF_END), os.SEEK_END)
            if stream.read() != _BGZF_END:
                raise EOFError("it is cut short: bgzip's last block is missing")
        stream.seek(0)
    match codec(path):
        case None:
            return stream
        case "xz":
            return lzma.open(stream)
        case "zip":
            archive = zipfile.ZipFile(stream)
            names = [n for n in archive.namelist() if not (n.endswith("/") or "__MACOSX" in n)]
            if len(names) != 1:
                raise InputError(
                    f"{shown(path)} holds {len(names)} files ({some(names)}). Unzip it first."
                )
            return archive.open(names[0])
        case name:
            return pa.CompressedInputStream(stream, name)
