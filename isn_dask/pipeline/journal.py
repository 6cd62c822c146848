"""The notes of one job: each said once, and with the name of the view that it concerns."""

import logging
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from isn_dask.errors import InputError
from isn_dask.notes import log, note, recording


class Journal:
    """Keeps, in `notes`, what the steps of a job report."""

    def __init__(self) -> None:
        self.notes: list[str] = []

    def tell(self, notes: Iterable[str], subject: str | None = None) -> None:
        """Log and keep those of `notes` that are new."""
        for text in notes:
            if (line := _about(subject, text)) not in self.notes:
                self.notes.append(line)
                note(line)

    def keep(self, notes: Iterable[str], subject: str | None = None) -> None:
        """Keep notes that were logged earlier, such as those in an input's attributes."""
        fresh = (text for text in notes if text not in self.notes)
        self.notes = self.before(_about(subject, text) for text in fresh)

    def before(self, notes: Iterable[str]) -> list[str]:
        """Its own notes, and then those of `notes` that are new."""
        return list(dict.fromkeys([*self.notes, *notes]))

    @contextmanager
    def step(self, subject: str | None = None) -> Iterator[None]:
        """Tell the notes of the block when it ends. They and its errors start with `subject`."""
        notes: list[str] = []
        try:
            with concerning(subject), withheld() as notes:
                yield
        finally:
            self.tell(notes, subject)


@contextmanager
def concerning(subject: str | None) -> Iterator[None]:
    """Start the block's errors with `subject`."""
    try:
        yield
    except InputError as error:
        error.args = (_about(subject, str(error)),)
        raise


@contextmanager
def withheld() -> Iterator[list[str]]:
    """Collect the notes of the block without logging them, for work that is tried or repeated."""
    thread = threading.get_ident()

    def is_of_another_thread(record: logging.LogRecord) -> bool:
        return record.thread != thread

    log.addFilter(is_of_another_thread)
    try:
        with recording() as notes:
            yield notes
    finally:
        log.removeFilter(is_of_another_thread)


def _about(subject: str | None, text: str) -> str:
    if subject is None or text.startswith(f"{subject}: "):
        return text
    return type(text)(f"{subject}: {text}")  # so that a `Doubt` stays one
