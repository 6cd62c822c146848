"""Telling the user what was dropped, filled in or decided for them.

A note is one sentence with a count and a few ids. It is logged, and whoever is `recording` keeps
it for a result's attributes or `summary.json`.
"""

import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from typing import Any

log = logging.getLogger("isn_dask")

_recorders: ContextVar[tuple[list[str], ...]] = ContextVar("recorders", default=())


def note(text: str) -> None:
    """Log `text` and hand it to every open recording."""
    log.warning("%s", text)
    for notes in _recorders.get():
        notes.append(text)


@contextmanager
def recording() -> Iterator[list[str]]:
    """Collect the notes made inside the block. Recordings nest."""
    notes: list[str] = []
    token = _recorders.set((*_recorders.get(), notes))
    try:
        yield notes
    finally:
        _recorders.reset(token)


def some(ids: Collection[Any], limit: int = 5) -> str:
    """The first few ids, for a message: `'a', 'b' and 12 more`."""
    shown = ", ".join(repr(str(item)[:200]) for item in islice(ids, limit))
    return f"{shown} and {len(ids) - limit:,} more" if len(ids) > limit else shown


def counted(count: int, noun: str) -> str:
    """`1 sample`, `1,200 samples`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def size_text(nbytes: float) -> str:
    """Bytes in decimal units: `1.6 GB`."""
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if nbytes >= scale:
            return f"{nbytes / scale:,.1f} {unit}"
    return f"{nbytes:.0f} B"
