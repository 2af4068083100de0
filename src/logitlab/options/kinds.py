"""The kinds of value that an option takes: how each is typed in a shell, and how it is checked."""

import functools
import math
import os
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from logitlab.errors import InputError
from logitlab.options import checks

_SWITCHES = {"true": True, "yes": True, "false": False, "no": False, "none": False}


def _unchanged(value: Any, name: str) -> Any:
    return value


class Kind(NamedTuple):
    """Both functions take a value, and the option's name for their messages."""

    metavar: str  # An empty one marks a switch, which takes no text.
    parse: Callable[[Any, str], Any] = _unchanged
    check: Callable[[Any, str], Any] = _unchanged
    may_be_bare: bool = False  # whether its flag alone means true

    @property
    def takes_a_list(self) -> bool:
        return re.search(r"\w,\w", self.metavar) is not None


def items(text: str | None) -> list[str] | None:
    return None if text is None else [item.strip() for item in text.split(",")]


def numbers(text: str | None, flag: str, kind: type = float) -> Any:
    try:
        return None if text is None else [kind(item) for item in text.split(",")]
    except ValueError:
        wanted = "whole numbers" if kind is int else "numbers"
        raise InputError(f"{flag} takes {wanted}, not {text!r}.") from None


def _one_or_more(text: str, flag: str, kind: type = float) -> Any:
    values = numbers(text, flag, kind)
    return values[0] if len(values) == 1 else values


def _word_or_numbers(text: str, flag: str) -> Any:
    return text if text[:1].isalpha() else _one_or_more(text, flag)


def _weights(text: str, flag: str) -> Any:
    """A word, numbers, or names with their numbers as in A=2,B=1."""
    if "=" not in text:
        return _word_or_numbers(text, flag)
    try:
        pairs = (item.rsplit("=", 1) for item in text.split(","))
        return {name.strip(): float(weight) for name, weight in pairs}
    except ValueError:
        raise InputError(f"{flag} takes pairs such as A=2,B=1, not {text!r}.") from None


def _groups(text: str, flag: str) -> Any:
    """The word columns, a whole number for each term, or names joined by +."""
    parts = items(text) or []
    if text == "columns":
        return text
    if all(map(str.isdecimal, parts)):
        return [int(part) for part in parts]
    return {part: [name.strip() for name in part.split("+")] for part in parts}


def _codes_by_column(text: str, flag: str) -> dict[str | None, list[str]]:
    codes = defaultdict(list)
    for item in items(text) or ():
        column, _, code = item.rpartition("=")
        codes[column or None].append(code)
    return codes


def _settings(text: str, flag: str) -> Any:
    """Such as age=40,50,sex=male, where a bare value is one more of the last column. Or names."""
    found: dict[str, list[Any]] = {}
    if "=" not in (parts := items(text) or [""])[0]:
        return parts if len(parts) > 1 else text
    for item in parts:
        name, value = item.split("=", 1) if "=" in item else (next(reversed(found)), item)
        found.setdefault(name.strip(), []).append(value.strip())
    return found


def _scalings(text: str, flag: str) -> list[Any]:
    return [_SWITCHES.get(word, word) for word in items(text.lower()) or ()]


def _start(text: str, flag: str) -> Any:
    return text if os.path.isfile(text) else numbers(text, flag)


def _switch_or_names(text: str, flag: str) -> Any:
    return _SWITCHES.get(text.lower(), items(text))


def _all_or_names(value: Any, name: str) -> Any:
    return bool(value) if isinstance(value, bool | np.bool_) else checks.listed(value)


def _pairs(value: Any, name: str) -> Any:
    """A switch, a largest count, or a list of two names each."""
    if isinstance(value, bool | np.bool_ | None):
        return bool(value)
    if checks.is_number(value):
        return checks.whole_number(value, name, 0)
    pairs = [
        one.split(":") if isinstance(one, str) else checks.listed(one)
        for one in checks.listed(value)
    ]
    if list(map(len, pairs)) == [1, 1]:
        return [pairs[0] + pairs[1]]
    if any(len(pair) != 2 for pair in pairs):
        raise InputError(
            f"{name} must be True, a count, or pairs of names such as 'age:sex', not {value!r}."
        )
    return pairs


def _directions(value: Any, name: str) -> dict[Any, int]:
    if not (
        isinstance(value, Mapping)
        and all(checks.is_number(one) and one in (-1, 0, 1) for one in value.values())
    ):
        raise InputError(f"{name} must give columns 1 (rising) or -1 (falling), not {value!r}.")
    return {column: int(sign) for column, sign in value.items() if sign}


def _rates(value: Any, name: str) -> Any:
    shares = value.values() if isinstance(value, Mapping) else [value]
    is_word = isinstance(value, str) and value == "sample"
    if not (is_word or (shares and all(checks.is_number(one) and 0 < one < 1 for one in shares))):
        raise InputError(
            f"{name} must be between 0 and 1, such shares by class, or 'sample', not {value!r}."
        )
    return value


def one_of(*allowed: str | None) -> Kind:
    metavar = "|".join(filter(None, allowed))
    return Kind(metavar, check=functools.partial(checks.choice, allowed=allowed))


def whole_number(least: int, most: float = math.inf) -> Kind:
    check = functools.partial(checks.whole_number, least=least, most=most)
    return Kind("N", WHOLE_NUMBERS.parse, check)


SWITCH = Kind("", check=checks.flag)
COLUMN = Kind("COLUMN")
NAMES = Kind("A,B", lambda text, _: items(text), lambda value, _: checks.listed(value))
NUMBERS = Kind("N|N,N", _word_or_numbers)
WHOLE_NUMBERS = Kind("N|N,N", functools.partial(_one_or_more, kind=int))
FOLDS = Kind("N|auto", lambda text, flag: text if text == "auto" else _one_or_more(text, flag, int))
WEIGHTS = Kind("A=2,B=1", _weights)
GROUPS = Kind("columns|A+B,C+D", _groups)
CODES = Kind("X,COLUMN=Y", _codes_by_column)
SCALINGS = Kind("true|shared|false", _scalings)
SHARES = Kind("70/15/15", lambda text, flag: numbers(text.replace("/", ","), flag))
START = Kind("N,N|MODEL", _start)
ALL_OR_NAMES = Kind("[A,B]", _switch_or_names, _all_or_names, may_be_bare=True)
PAIRS = Kind(
    "[N|A:B,C:D]",
    lambda text, flag: int(text) if text.isdecimal() else _switch_or_names(text, flag),
    _pairs,
    may_be_bare=True,
)
DIRECTIONS = Kind("A=1,B=-1", _weights, _directions)
RATES = Kind("P|A=P,B=P|sample", _weights, _rates)
SETTINGS = Kind("A=1,2,B=X", _settings)
