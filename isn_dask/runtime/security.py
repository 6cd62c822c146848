"""Keeping other people out of a cluster: whoever can talk to a Dask port can run code."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from distributed import Security

# Dask's HTTP ports cannot be closed and ask for no key, so they get nothing to serve.
NO_WEB_PAGES: dict[str, Any] = {
    "distributed.scheduler.http.routes": ["distributed.http.health"],
    "distributed.worker.http.routes": ["distributed.http.health"],
}


@contextmanager
def temporary_tls(parent: str | os.PathLike[str] | None = None) -> Iterator[dict[str, Any]]:
    """Dask settings that require a new key, kept for the block in a private folder of `parent`.

    Dask's own temporary keys will not do on a shared machine: each time it loads one, it copies it
    to a file in the temporary directory that everyone can read.
    """
    made = Security.temporary()
    with TemporaryDirectory(prefix="isn-dask-tls-", dir=parent) as folder:
        cert, key = Path(folder, "tls.crt").absolute(), Path(folder, "tls.key").absolute()
        for path, text in ((cert, made.tls_client_cert), (key, made.tls_client_key)):
            path.touch(mode=0o600)
            path.write_text(text)
        settings: dict[str, Any] = {
            "distributed.comm.require-encryption": True,
            "distributed.comm.tls.ca-file": str(cert),
        }
        for role in ("scheduler", "worker", "client"):
            settings[f"distributed.comm.tls.{role}.cert"] = str(cert)
            settings[f"distributed.comm.tls.{role}.key"] = str(key)
        yield settings
