"""One row as symbols. It is to export what `Encoded` is to prediction."""

from typing import Any, NamedTuple

import numpy as np

from logitlab.table import extremes
from logitlab.table.fields import Field
from logitlab.table.schema import Schema
from logitlab.terms.symbols import Graph, Symbol, take


class Entry(NamedTuple):
    """One of a row's terms that may not be 0. Each part is a number or a symbol."""

    term: Any  # its position in the block. For a text, the symbol of all of its words.
    value: Any


class SymbolicRow:
    """An input is NaN for a blank number. For a category it is a code, as `level_codes` says."""

    def __init__(self, schema: Schema) -> None:
        self.schema, self.graph = schema, Graph()
        self._checks: dict[int, Symbol] = {}

    def input(self, at: int) -> Any:
        return self.graph.add("input", (), at)

    def field(self, at: int) -> Field:
        return self.schema.fields[at] if self.schema.fields else Field("number")

    def require_finite(self, value: Any, of: Any = None) -> None:
        """A row has no result unless `value` is finite, if the result depends on `of`."""
        if isinstance(value, Symbol):
            self._checks[(value if of is None else of).index] = value

    def checks(self, results: list[Symbol]) -> list[Symbol]:
        return [self._checks[at] for at in self.graph.needed(results) if at in self._checks]

    def number(self, at: int) -> Any:
        """The input's column of `Encoded.numbers`."""
        field, value = self.field(at), self.input(at)
        filled: Any = value
        if self.schema.fields and not self.schema.strict:
            filled = np.where(np.isnan(value), field.fill, value)
        self.require_finite(filled, value)
        # The mean may lie beyond a cap, so a blank is filled in after capping.
        capped = np.clip(filled, field.floor, field.ceiling)
        if field.has_limits:
            is_special = np.logical_or(np.isnan(value), self.code(at) < len(field.codes))
            return np.where(is_special if field.codes else np.isnan(value), field.fill, capped)
        return capped

    def code(self, at: int) -> Any:
        """The input's level, or the count of its levels if it is at none."""
        field, value, count = self.field(at), self.input(at), self.schema.level_count(at)
        if field.kind == "category" and self.schema.strict:
            self.require_finite(take(np.append(np.zeros(count + 1), np.nan), value), value)
            return np.minimum(value, count)
        if field.kind == "category":
            return value
        code: Any = np.where(np.isnan(value), count - 1, count) if field.had_blanks else count
        for number, one in enumerate(field.codes):
            code = np.where(extremes.is_code(value, one), number, code)
        return code


def level_codes(schema: Schema, at: int) -> tuple[int, int]:
    """The codes that a category's input has for a blank, and for a level that is new."""
    assert schema.fields
    new = schema.level_count(at)
    if schema.strict:
        return new + 1, new
    return (new - 1 if schema.fields[at].had_blanks else new), new
