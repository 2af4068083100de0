"""Checks of one argument. Each returns the value in its usual type, or raises an InputError."""

import math
import numbers
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from logitlab.errors import InputError


def is_number(value: Any) -> bool:
    return isinstance(value, float | int | numbers.Real)


def is_positive(value: Any) -> bool:
    return is_number(value) and 0 < value < math.inf


def is_auto(value: Any) -> bool:
    """An array would compare with "auto" cell by cell, so the type is tested first."""
    return isinstance(value, str) and value == "auto"


def listed(value: Any) -> list[Any]:
    """None, one item or several, as a list."""
    if isinstance(value, float | int | str) or not isinstance(value, Iterable):
        return [] if value is None else [value]
    return list(value)


def candidates(value: Any, name: str, check: Callable[[Any], Any]) -> list[Any]:
    """The distinct values of an option that takes one value, or a list to choose from."""
    values = list(dict.fromkeys(map(check, [None] if value is None else listed(value))))
    if not values:
        raise InputError(f"{name} must list at least one value.")
    return values


def whole_number(value: Any, name: str, least: int, most: float = math.inf) -> int:
    is_whole = isinstance(value, int | np.integer) and not isinstance(value, bool)
    if not is_whole or not least <= value <= most:
        span = f"from {least} to {most}" if most < math.inf else f"of at least {least}"
        raise InputError(f"{name} must be a whole number {span}, not {value!r}.")
    return int(value)


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def choice(value: Any, name: str, allowed: Sequence[Any]) -> Any:
    if not (value is None or isinstance(value, str | bool | np.bool_)) or value not in allowed:
        raise InputError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}.")
    return allowed[allowed.index(value)]


def l1_ratio(value: Any) -> float:
    if not is_number(value) or not 0 <= value <= 1:
        raise InputError(f"l1_ratio must be from 0 (ridge) to 1 (lasso), not {value!r}.")
    return float(value)


def lam(value: Any) -> float:
    if not is_number(value) or not 0 <= value < math.inf:
        raise InputError(f"lam must be 'auto', or finite and not negative, not {value!r}.")
    return float(value)
