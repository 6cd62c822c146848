"""Compact stores."""

from typing import Any


def compact_contents(nets: Any) -> Any:
    raise NotImplementedError


def expand(*arguments: Any) -> Any:
    raise NotImplementedError
