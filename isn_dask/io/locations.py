"""Paths and fsspec URLs."""

import os
import re
from typing import TypeAlias

Location: TypeAlias = str | os.PathLike[str]


def shown(location: object) -> str:
    """A path or URL fit for messages and stored attributes: no user, password or query string."""
    text = os.fspath(location) if isinstance(location, os.PathLike) else str(location)
    if "://" not in text:
        return text
    return re.sub(r"://[^?]*@", "://", text).partition("?")[0]
