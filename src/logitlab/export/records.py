"""One record at a time, through the model's program compiled as plain Python.

It takes only a record that `model.prediction` would score without remark, apart from blanks. Any
other is left to that, which has the warnings and the errors.
"""

import math
from collections.abc import Mapping
from typing import Any

from logitlab.errors import InputError, warn
from logitlab.export import program, python
from logitlab.io.memory import is_cell
from logitlab.model.prediction import DECISIVE
from logitlab.model.record import Record
from logitlab.table import ranges, schema

_MOST_STEPS = 3_000  # From about here, NumPy is faster than plain Python.


class RecordScorer:
    def __init__(self, record: Record) -> None:
        whole, self._outputs = program.of_probabilities(record), len(record.coef)
        self._function = python.compiled(whole, [*whole.margins, *whole.results.values()])
        self._largest = math.inf if record.outlier_size is None else DECISIVE
        self._columns = []
        readers = python.readers(whole)
        for (name, field, _, blank, new), read in zip(whole.inputs, readers, strict=True):
            is_plain = field.kind in ("number", "boolean") and not field.na_values
            known = {level: read(level) for level in field.levels if field.kind == "category"}
            known = {level: code for level, code in known.items() if code not in (blank, new)}
            # A range that holds nothing sends every value to the reader.
            low, high = ranges.unremarkable(field) if is_plain else (math.inf, -math.inf)
            self._columns.append((name, low, high, known, (field, read, blank, new)))
        self._fills_blanks = record.schema.fields is not None and not record.schema.strict

    @classmethod
    def of(cls, record: Record) -> RecordScorer | None:
        if record.offset is True or program.size_of(record.predictor) > _MOST_STEPS:
            return None
        try:
            return cls(record)
        except InputError:  # It has a term that cannot be exported.
            return None

    def __call__(
        self, row: Mapping[Any, Any]
    ) -> tuple[tuple[float, ...], tuple[float, ...]] | None:
        """The margins and the probabilities."""
        values, blanks = [], list[str]()
        for name, low, high, known, reading in self._columns:
            cell = row.get(name, row)  # The record is no cell, so `_read` declines an absent key.
            kind = type(cell)
            if (kind is float or kind is int or kind is bool) and low <= cell <= high:
                values.append(cell)
            elif kind is str and cell in known:
                values.append(known[cell])
            elif (value := self._read(cell, name, blanks, *reading)) is not None:
                values.append(value)
            else:
                return None
        found = self._function(*values)
        margins, probabilities = found[: self._outputs], found[self._outputs :]
        if not probabilities[0] >= 0 or max(map(abs, margins)) > self._largest:
            return None
        if blanks:
            warn(schema.blanks_filled([f"1 in {name!r}" for name in blanks]))
        return margins, probabilities

    def _read(
        self, cell: Any, name: str, blanks: list[str], field: Any, read: Any, blank: int, new: int
    ) -> Any:
        if not is_cell(cell) or (value := read(cell)) is None:
            return None
        if field.kind == "text":
            return value
        if field.kind == "category":
            # A column that never had a blank gives it the code of a new level.
            is_usual = value != new
            is_blank = is_usual and value == blank
        else:
            low, high = ranges.unremarkable(field)
            is_usual = low <= value <= high or value in field.codes
            is_blank = math.isnan(value)
        if is_blank and self._fills_blanks:
            blanks.append(name)
            return value
        return value if is_usual and not is_blank else None
