"""The distinct values of a target or a category: coding, ordering and matching them."""

import contextlib
import datetime
import itertools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from logitlab import limits
from logitlab.arrays import Array, Floats
from logitlab.errors import InputError, listing
from logitlab.table import cells
from logitlab.table.table import Coded, Column

_NO_NUMBER = ("-", "--", ".")  # among labels that are numbers, these are blanks
_BIN = re.compile(
    r"([(\[<>]=?)? ?[$€£]?(-inf|-?\d+(?:,\d{3}\b(?![)\]]))*(?:\.\d+)?(?:e[-+]\d+)?)"
    r"(?:\+|(?: ?[-,] ?| to )[$€£]?(?:inf|-?\d[\d,.e+]*)[)\]]?)?",
    re.IGNORECASE,
)
_MOST_BINS = 100
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_OPPOSITES = {("positive", "negative"), ("pos", "neg"), ("present", "absent")}
_NEGATION = re.compile(r"(?:not|non|no|never|without)[-_ ]?")
_PLAIN_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}")


def as_coded(column: Column) -> Coded:
    """Any column as codes. NaN is a missing value."""
    if isinstance(column, Coded):
        return column
    low, high = (column.min(), column.max()) if len(column) else (math.nan, math.nan)
    if -1e15 < low <= high < 1e15 and float(high) - float(low) < 2 * limits.MAX_CLASSES:
        whole = column.astype(np.intp)
        if column.dtype.kind != "f" or (whole == column).all():  # counting is faster than sorting
            if low:
                whole -= int(low)
            present = np.bincount(whole) > 0
            levels = (np.flatnonzero(present) + int(low)).astype(column.dtype).tolist()
            return Coded(whole if present.all() else (np.cumsum(present) - 1)[whole], levels)
    values, codes = np.unique(column, return_inverse=True)
    if len(values) and values[-1] != values[-1]:
        return Coded(np.where(codes == len(values) - 1, -1, codes), values[:-1].tolist())
    return Coded(codes, values.tolist())


def from_objects(values: list[Any], role: str) -> Coded:
    """Python objects as a coded column. `role` names them in an error."""
    try:
        distinct = dict.fromkeys(values)
    except TypeError as error:
        raise InputError(f"Each cell of {role} must be a single value ({error}).") from None
    levels = [value for value in distinct if not is_null(value)]
    plain = list(map(_plain, levels))
    codes = dict.fromkeys(distinct, -1) | {level: code for code, level in enumerate(levels)}
    return Coded(np.fromiter(map(codes.__getitem__, values), np.int32, len(values)), plain)


def is_null(value: Any) -> bool:
    """None, NaN, NaT, or pandas's NA, which answers a comparison with itself."""
    return value is None or str(value == value) != "True"


def _plain(value: Any) -> Any:
    """Python's own type, with a duration in seconds."""
    if isinstance(value, np.timedelta64):
        return float(value / np.timedelta64(1, "s"))
    if isinstance(value, np.datetime64):
        return value.astype("M8[us]").item()  # finer units would become integers
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    return value.item() if isinstance(value, np.generic) else value


def typed(column: Coded, decimal: str) -> Coded:
    """Labels read from text: as numbers if that loses nothing of their spelling, else as text."""
    if not any(isinstance(level, str) for level in column.levels):
        return column
    if not all(isinstance(level, str) for level in column.levels):  # a sheet may have 1 and "1"
        column = merged(column, list(map(str, column.levels)))
    marks = [level.strip() in _NO_NUMBER for level in column.levels]
    others = [level for level, mark in zip(column.levels, marks, strict=True) if not mark]
    if any(marks) and others and all(map(cells.is_number, others)):
        pairs = zip(column.levels, marks, strict=True)
        column = merged(column, [None if mark else level for level, mark in pairs])
    words = [level.strip() for level in column.levels]
    values: list[Any] = column.levels
    if all(map(_PLAIN_INTEGER.fullmatch, words)):
        values = [int(word) for word in words]
    elif any(decimal in word for word in words):
        numbers = [cells.number(word, decimal) for word in words]
        values = column.levels if None in numbers else numbers
    return merged(column, values)


def merged(column: Coded, values: Sequence[Any]) -> Coded:
    """Rename the levels to `values`. Equal ones become one level, and None a missing value."""
    levels = [value for value in dict.fromkeys(values) if value is not None]
    return _recoded(column, values, levels)


def _recoded(column: Coded, values: Sequence[Any], levels: list[Any]) -> Coded:
    code_of = {level: code for code, level in enumerate(levels)}
    codes = column.mapped([code_of.get(value, -1) for value in values], -1, np.intp)
    return Coded(codes, levels, ordered=column.ordered)


def as_declared(column: Coded) -> Coded:
    """Mark a pandas category as ordered, unless its order is merely alphabetical."""
    return replace(
        column, ordered=column.ordered or column.levels != sorted(column.levels, key=str)
    )


def sorted_levels(column: Coded, used: Array) -> list[Any]:
    """The levels that are `used`: in their declared order if there is one, else sorted."""
    kept = list(itertools.compress(column.levels, used.tolist()))
    return kept if column.ordered else sorted(kept, key=_sort_key(kept))


def _sort_key(levels: Sequence[Any]) -> Callable[[Any], Any]:
    """Numbers, even as text, sort by value. So do bins, such as (5, 10] or 10-19."""
    if set(map(type, levels)) <= {int}:
        return int
    if all(_value(level) is not None for level in levels):
        return lambda level: (_value(level), str(level))
    bins = {one: isinstance(one, str) and _BIN.fullmatch(one) for one in levels[:_MOST_BINS]}
    if len(levels) > _MOST_BINS or not all(bins.values()):
        return str
    starts = {level: float(found[2].replace(",", "")) for level, found in bins.items() if found}
    return lambda level: (starts[level], not level.startswith("<"), level)


def in_order(column: Coded, used: Array) -> Coded:
    """Only the levels that are `used`, sorted. Rows with another become missing."""
    kept = sorted_levels(column, used)
    if kept == column.levels:
        return column
    return _recoded(column, column.levels, kept)


def check_classes(classes: list[Any], counts: Array, place: str) -> None:
    if len(classes) < 2:
        raise InputError(
            f"The target ({place}) has only one class, {listing(classes)}. A model needs two."
            if classes
            else f"The target ({place}) has no labels."
        )
    if len(classes) == 2:
        return
    fractional = any(isinstance(label, float) and not label.is_integer() for label in classes)
    scattered = 4 * np.count_nonzero(counts == 1) > len(classes)
    if (fractional and (scattered or len(classes) > 20)) or (scattered and len(classes) > 50):
        raise InputError(
            f"The target ({place}) looks continuous or like an id: it has {len(classes):,} "
            f"different values ({listing(classes, 3)}). Logistic regression needs classes."
        )
    if len(classes) > limits.MAX_CLASSES:
        raise InputError(
            f"The target ({place}) has {len(classes):,} classes; "
            f"the limit is {limits.MAX_CLASSES:,}."
        )


def as_array(classes: list[Any]) -> Array:
    kinds = {type(label) for label in classes}
    if len(kinds) == 1 and kinds <= {bool, int, float, str}:
        return np.array(classes)
    return np.fromiter(classes, object, len(classes))


def default_positive(target: Coded, totals: Floats) -> int:
    """Which of two classes is the positive one, if the user does not say.

    It is the larger number; or true, yes, or what the other label negates; or the later in a
    declared order; and otherwise the rarer.
    """
    first, second = map(_value, target.levels)
    if first is not None and second is not None:
        return int(second >= first)
    words = [cells.folded(str(label)) for label in target.levels]
    for position, (own, other) in zip((1, 0), (words[::-1], words), strict=True):
        negated = other.endswith(own) and _NEGATION.fullmatch(other.removesuffix(own))
        affirms = own in ("true", "yes") or (own in cells.TRUE_WORDS and other in cells.FALSE_WORDS)
        if negated or affirms or (own, other) in _OPPOSITES:
            return position
    return 1 if target.ordered else int(totals[1] <= totals[0])


def match(labels: Sequence[Any], classes: Sequence[Any], loosely: bool = True) -> list[int | None]:
    """The code of each label's class, or None. Other spellings match if they are unambiguous."""
    exact = {label: code for code, label in enumerate(classes)}
    if not loosely or all(label in exact for label in labels):
        return [exact.get(label) for label in labels]
    return list(map(loose_matcher(classes), labels))


def loose_matcher(classes: Sequence[Any]) -> Callable[[Any], int | None]:
    exact = {label: code for code, label in enumerate(classes)}
    lookups: list[tuple[Callable[[Any], Any], dict[Any, int | None]]] = []
    spellings: list[Callable[[Any], Any]] = [lambda label: str(label).strip(), _loose]
    # Among more than two levels, a lone letter or digit is a code and no answer.
    words = [one for one in classes[:_MOST_BINS] if len(str(one)) > 1]
    answers = classes if len(classes) == 2 else words
    if {_truth(label) for label in answers} >= {0, 1}:
        spellings.append(_truth)  # yes and no are true and false; M and F are not
    for spelling in spellings:
        found: dict[Any, int | None] = {}
        for code, key in enumerate(map(spelling, classes)):
            found[key] = None if key in found or key is None else code
        lookups.append((spelling, found))

    def code_of(label: Any) -> int | None:
        codes = (exact.get(label), *(found.get(spelling(label)) for spelling, found in lookups))
        return next((code for code in codes if code is not None), None)

    return code_of


def find(label: Any, classes: Sequence[Any], role: str) -> int:
    """The class that an option names."""
    (code,) = match([label], classes)
    if code is None:
        raise InputError(f"{role} names {label!r}, which is not a class: {listing(classes)}.")
    return code


def _value(label: Any) -> float | None:
    if isinstance(label, int | float):
        return label
    value = cells.number(label) if isinstance(label, str) else None
    return None if value is None or math.isnan(value) else value


def _truth(label: Any) -> float | None:
    return cells.truth(f"{label:g}" if isinstance(label, float) else str(label))


def iso_moment(text: str) -> datetime.datetime | None:
    """A date is one level, with or without its time of midnight."""
    with contextlib.suppress(ValueError):
        return datetime.datetime.fromisoformat(text) if _ISO_DATE.match(text) else None
    return None


def _loose(label: Any) -> Any:
    if not isinstance(label, str):
        return label if isinstance(label, int | float) else cells.folded(str(label))
    text = cells.folded(label).removesuffix(".")
    value = iso_moment(label.strip()) or _value(text)
    return {"true": 1, "false": 0}.get(text, text) if value is None else value
