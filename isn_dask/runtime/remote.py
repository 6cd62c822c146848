"""Joining a cluster that is already running."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import dask.config
from dask.utils import parse_timedelta
from distributed import Client, Security
from distributed.comm import parse_address
from distributed.utils import json_load_robust, silence_logging_cmgr

from isn_dask.blocks.execute import workers_of
from isn_dask.errors import InputError, ResourceError

WORKER_TIMEOUT = "60s"


@contextmanager
def join(address: str | None, file: str | os.PathLike[str] | None) -> Iterator[Client]:
    """Connect to the scheduler at `address` or named in `file`, once it has a worker."""
    patience = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    if file is not None:
        address = _read_address(os.fspath(file), patience)
    address = _with_protocol(address or "")
    try:
        client = Client(address, timeout=patience)
    except (OSError, ValueError, RuntimeError) as error:
        raise ResourceError(
            f"Could not connect to the scheduler at {address} ({_root_cause(error)}). Check that "
            "it is running there, and that both sides use the same protocol and TLS keys."
        ) from error
    with ExitStack() as stack:
        stack.enter_context(client)
        try:
            workers_of(client, WORKER_TIMEOUT)
            yield client
        except Exception as error:
            if client.status == "running":
                raise
            # Closing a client that is trying to reconnect logs a traceback.
            with silence_logging_cmgr(logging.CRITICAL):
                stack.close()
            raise ResourceError(
                f"Lost the connection to the scheduler at {address}. Once it is back, run the "
                "same command again: finished blocks are kept."
            ) from error


def _read_address(file: str, patience: float) -> str:
    # A job script often starts the scheduler just before us, so the file is given time to appear.
    try:
        return str(json_load_robust(file, timeout=patience)["address"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"No scheduler address could be read from {file}. Give the file that "
            "`dask scheduler --scheduler-file` writes while it runs."
        ) from error


def _with_protocol(address: str) -> str:
    security = Security()
    protocol, location = parse_address(address)
    if not location:
        raise InputError("--scheduler needs an address, such as tls://HOST:8786.")
    if "://" not in address and security.require_encryption:
        protocol = "tls"
    keys = security.get_tls_config_for_role("client")
    if protocol == "tls" and not (keys["ca_file"] and keys["cert"]):
        raise InputError(
            f"The scheduler at {address} uses TLS, but Dask's configuration has no keys. Set "
            "distributed.comm.tls.ca-file, .client.cert and .client.key (see docs/clusters.md)."
        )
    return f"{protocol}://{location}"


def _root_cause(error: BaseException) -> str:
    while error.__cause__ is not None:
        error = error.__cause__
    return " ".join(str(error).split()) or type(error).__name__
