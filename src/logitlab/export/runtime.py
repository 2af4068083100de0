"""What a model needs at run time as plain Python: reading one cell, and arithmetic like NumPy's.

An exported file holds a copy of what it uses from here, and of what that uses in turn. So nothing
here may lead beyond the standard library.
"""

import collections
import datetime
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from logitlab.table import cells, dates, labels, levels, measurements, words

Reader = Callable[[Any], Any]


def number_reader(
    kind: str, na_values: Sequence[Any], unit: str, order: str, century: int, decimal: str
) -> Reader:
    """A cell as a number, which is NaN for a blank. It is None if the cell is not of this kind."""
    is_blank = levels.blank_test(na_values, ())
    codes = {cells.number(str(one)) for one in na_values}

    def read(cell: Any) -> float | None:
        if labels.is_null(cell) or is_blank(cell):
            return math.nan
        if kind == "date":
            return math.nan if cells.is_blank_number(cell) else dates.days(cell, order, century)
        if isinstance(cell, datetime.timedelta):
            value: float | None = cell.total_seconds()
        elif not isinstance(cell, str):
            value = float(cell) if hasattr(cell, "__float__") else None
        elif kind == "boolean":
            value = cells.truth(levels.as_text(cell))
        else:
            value = cells.number(measurements.without_unit(cell, unit) if unit else cell, decimal)
        return math.nan if value is not None and value in codes else value

    return read


def level_reader(
    known: Sequence[str],
    merges: bool,
    na_values: Sequence[Any],
    not_missing: Sequence[str],
    blank: int,
    new: int,
) -> Reader:
    """A cell as the code of its level."""
    is_blank = levels.blank_test(na_values, not_missing)
    exact = {level: code for code, level in enumerate(known) if not is_blank(level)}
    match = labels.loose_matcher(known) if merges else exact.get

    def read(cell: Any) -> int:
        if type(cell) is str and cell in exact:
            return exact[cell]
        if labels.is_null(cell) or is_blank(cell):
            return blank
        code = match(levels.as_text(cell))
        return new if code is None else code

    return read


def text_reader(na_values: Sequence[Any]) -> Reader:
    is_blank = levels.blank_test(na_values, ())
    return lambda cell: "" if labels.is_null(cell) or is_blank(cell) else levels.as_text(cell)


def read_row(record: Mapping[str, Any], readers: Mapping[str, Reader]) -> list[Any]:
    values = []
    for name, read in readers.items():
        if name not in record:
            raise ValueError(f"The record lacks {name!r}. For a blank, give None.")
        values.append(read(record[name]))
        if values[-1] is None:
            raise ValueError(f"{name!r} cannot be read from {record[name]!r}.")
    return values


def tf_idf(text: str, terms: Mapping[str, int], rarity: Sequence[float]) -> dict[int, float]:
    found = words.of_one_text(text)
    counts = collections.Counter([*found, *map(" ".join, itertools.pairwise(found))])
    known = ((terms[phrase], count) for phrase, count in counts.items() if phrase in terms)
    values = {term: (1 + math.log(count)) * rarity[term] for term, count in known}
    length = math.hypot(*values.values())
    return {term: value / length for term, value in values.items()}


def dot(values: Mapping[int, float], weights: Sequence[float]) -> float:
    return sum(value * weights[term] for term, value in values.items())


def attempt(function: Callable[..., float], *operands: float) -> float:
    """NaN in place of an error, since the branch of a formula that has it may not be taken."""
    try:
        return function(*operands)
    except (ValueError, ArithmeticError):
        return math.nan
