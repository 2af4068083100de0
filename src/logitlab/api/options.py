"""Checks of `fit`'s options, made before any data is read."""

import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from logitlab import limits
from logitlab.data.features import Standardize
from logitlab.errors import InputError


def lam(value: Any) -> float:
    if value is None:
        raise InputError("Give lam: a ridge penalty such as 1, or 0 for maximum likelihood.")
    if not isinstance(value, float | int | numbers.Real) or not 0 <= float(value) < math.inf:
        raise InputError(f"lam must be a finite number that is not negative, not {value!r}.")
    return float(value)


def whole_number(value: Any, name: str, least: int, most: float = math.inf) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, int | np.integer)
        or not least <= value <= most
    ):
        span = f"from {least} to {most}" if most < math.inf else f"of at least {least}"
        raise InputError(f"{name} must be a whole number {span}, not {value!r}.")
    return int(value)


def orders(degree: Any, given: Any) -> Sequence[int]:
    """The total degrees of the terms."""
    degree = whole_number(degree, "degree", 1, limits.MAX_DEGREE)
    if given is None:
        return range(1, degree + 1)
    highest = limits.MAX_DEGREE if degree == 1 else degree
    chosen = sorted({whole_number(order, "Each of orders", 1, highest) for order in listed(given)})
    if not chosen:
        raise InputError("orders must list at least one degree.")
    return chosen


def listed(value: Any) -> list[Any]:
    """One item or several, as a list."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def choice(value: Any, name: str, allowed: Sequence[Any]) -> Any:
    for option in allowed:
        if isinstance(value, str | bool | np.bool_ | None) and value == option:
            return option
    raise InputError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}.")


def standardize(value: Any) -> Standardize:
    chosen: Standardize = choice(value, "standardize", (True, False, "shared"))
    return chosen


def class_weight(value: Any) -> None:
    if not isinstance(value, Mapping):
        choice(value, "class_weight, if it is not a mapping,", (None, "balanced"))
        return
    for label, weight in value.items():
        if not isinstance(weight, numbers.Real) or not 0 < float(weight) < math.inf:
            raise InputError(f"The class_weight of {label!r} must be above zero, not {weight!r}.")
