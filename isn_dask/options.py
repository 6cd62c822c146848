"""Checks of options, with errors that name the option and its value."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from isn_dask.errors import InputError
from isn_dask.notes import some


def whole_number(name: str, value: Any, *, least: int) -> int:
    """`value`, if it is an integer of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"`{name}` must be a whole number of at least {least}, but is {value!r}.")
    return int(value)


def positive(name: str, value: Any) -> float:
    """`value`, if it is a finite number above 0."""
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"`{name}` must be a number above 0, but is {value!r}.")
    return float(value)


def fraction(name: str, value: Any, *, zero: bool = True, one: bool = True) -> float:
    """`value`, if it lies between 0 and 1; `zero` and `one` say whether the ends are allowed."""
    ends = [end for end, allowed in ((0, zero), (1, one)) if allowed]
    if not isinstance(value, Real) or not (0 < float(value) < 1 or value in ends):
        low, high = "at least" if zero else "above", "at most" if one else "below"
        raise InputError(f"`{name}` must be {low} 0 and {high} 1, but is {value!r}.")
    return float(value)


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    """`value`, if it is among `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"`{name}` must be one of {some(choices, 20)}, but is {value!r}.")
    return value
