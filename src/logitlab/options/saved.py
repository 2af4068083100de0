"""A fit's options as a model keeps them, for `refit`. Each is the text of a Python literal."""

import ast
from collections.abc import Mapping
from typing import Any

import numpy as np

from logitlab.errors import InputError, listing

# These belong to one run or to one set of rows. The choice of columns is kept in the schema.
_NOT_KEPT = {"test", "test_target", "start", "memory", "include", "exclude", "categorical", "text"}
_BY_ROW = {"weights", "offset", "trials", "group_by"}
_LONGEST = 10_000  # entries of a list, such as the penalty weights of all terms
_NOT_HELD = "..."


def written(options: Mapping[str, Any]) -> dict[str, str]:
    return {
        name: _NOT_HELD if name in _BY_ROW and np.ndim(value) else repr(_plain(value))
        for name, value in options.items()
        if name not in _NOT_KEPT
    }


def _plain(value: Any) -> Any:
    if isinstance(value, float) and value != value:
        return "nan"  # It has no literal, and can only be one of `na_values`.
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, str) or not hasattr(value, "__len__"):
        return value
    if len(value) > _LONGEST:
        return ...
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    return list(map(_plain, value))


def read(saved: Mapping[str, str], given: Mapping[str, Any]) -> dict[str, Any]:
    """The saved options, with the `given` ones in their place."""
    found = {name: _value(text) for name, text in saved.items() if name not in given}
    if lost := [name for name, value in found.items() if value is ...]:
        raise InputError(f"The model does not hold the fit's {listing(lost)}. Give that again.")
    return found | dict(given)


def _value(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ...
