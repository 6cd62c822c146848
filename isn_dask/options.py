"""Checks of options, with errors that name the option and its value."""

import functools
import math
from collections.abc import Callable, Collection, Iterable
from numbers import Integral, Real
from typing import Any, TypeVar, cast

from isn_dask.errors import InputError
from isn_dask.notes import some

Check = Callable[[str, Any], Any]
"""Takes an option's name and value, and returns the value to use or raises `InputError`."""

F = TypeVar("F", bound=Callable[..., Any])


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


def switch(name: str, value: Any) -> bool:
    """`value`, if it is true or false: the text "False" would count as true."""
    if value not in (True, False):
        raise InputError(f"`{name}` must be true or false, but is {value!r}.")
    return bool(value)


def cluster_numbers(name: str, value: Any) -> list[int]:
    """Several numbers of clusters, ascending."""
    if not isinstance(value, Iterable):
        raise InputError(f"`{name}` must be like range(2, 6), but is {value!r}.")
    return sorted({whole_number(name, count, least=2) for count in value})


def at_least(least: int) -> Check:
    """`whole_number` as a `Check`."""
    return functools.partial(whole_number, least=least)


def among(choices: Collection[str]) -> Check:
    """`one_of` as a `Check`."""
    return functools.partial(one_of, choices=choices)


_COMMON: dict[str, Check] = {
    **dict.fromkeys(["n_clusters", "neighbors", "iterations"], at_least(1)),
    "candidates": cluster_numbers,
    "sigma": positive,
    "seed": at_least(0),
}


def checked(**own: Check) -> Callable[[F], F]:
    """Check a method's keyword options whenever it is called. The common ones need no entry.

    The function's `checks` then let a job refuse a wrong value long before it has the data.
    """

    def decorate(function: F) -> F:
        defaults = function.__kwdefaults__ or {}
        checks = {name: own.get(name) or _COMMON[name] for name in defaults}

        @functools.wraps(function)
        def checking(*data: Any, **options: Any) -> Any:
            given = (k for k in checks if k in options and options[k] is not defaults[k])
            return function(*data, **options | {k: checks[k](k, options[k]) for k in given})

        vars(checking)["checks"] = checks
        return cast(F, checking)

    return decorate
