"""A fit's options as a model keeps them, for `refit` and the report, each as a Python literal."""

import ast
from collections.abc import Mapping
from typing import Any

import numpy as np

from logitlab.errors import InputError, listing

# A refit takes none of these: they belong to one run or one set of rows, or the schema has them.
_NOT_REPEATED = {
    "test",
    "test_target",
    "start",
    "memory",
    "include",
    "exclude",
    "categorical",
    "text",
}
_BY_ROW = {"weights", "offset", "trials", "group_by"}
_NO_LITERALS = {"test", "test_target", "start", "callback"}  # Nor is a path kept, if they are one.
_LONGEST = 10_000  # entries of a list, such as the penalty weights of all terms
_NOT_HELD = "..."


def written(options: Mapping[str, Any]) -> dict[str, str]:
    def literal(name: str, value: Any) -> str:
        if name in _NO_LITERALS or (name in _BY_ROW and np.ndim(value)):
            return _NOT_HELD
        return _NOT_HELD if (plain := _plain(value)) is ... else repr(plain)

    return {name: literal(name, value) for name, value in options.items()}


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
    found = {
        name: _value(text) for name, text in saved.items() if name not in {*given, *_NOT_REPEATED}
    }
    if lost := [name for name, value in found.items() if value is ...]:
        raise InputError(f"The model does not hold the fit's {listing(lost)}. Give that again.")
    return found | dict(given)


def _value(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
        return ...
