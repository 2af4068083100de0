"""Values that a user gives to some inputs, such as {"age": [40, 60], "sex": "male"}."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from logitlab import limits
from logitlab.arrays import as_dense
from logitlab.errors import InputError, listing, warn
from logitlab.io import memory
from logitlab.model.record import Record
from logitlab.options import checks
from logitlab.table import fields, labels, levels, ranges
from logitlab.table.fields import Field
from logitlab.table.schema import MISSING, Encoded, Schema
from logitlab.table.table import Coded, Table
from logitlab.table.words import Words


class Value(NamedTuple):
    shown: Any
    number: float = math.nan  # as the terms see it
    code: int = -1  # of its level


Setting = dict[int, Value]  # by input


def grid(schema: Schema, given: Any, role: str) -> list[Setting]:
    """Every combination of the values. The last column changes fastest."""
    if not isinstance(given, Mapping | None):
        raise InputError(
            f"{role} must map columns to values, as {{'age': 40}} does, not {given!r}."
        )
    by_input = {}
    for name, values in (given or {}).items():
        at = schema.find(name, role)
        by_input[at] = [_value(schema, at, one) for one in checks.listed(values) or [None]]
    checks.whole_number(
        math.prod(map(len, by_input.values())),
        f"The number of settings in {role}",
        1,
        limits.MAX_SETTINGS,
    )
    return [dict(zip(by_input, one, strict=True)) for one in itertools.product(*by_input.values())]


def _value(schema: Schema, at: int, given: Any) -> Value:
    name, field = schema.inputs.names[at], schema.fields[at] if schema.fields else Field("number")
    table = Table([name], [memory.as_column([given], name)], has_header=True)
    if field.kind == "text":
        raise InputError(f"{name!r} is a text, which has no values to set.")
    column = None if given == MISSING else fields.read(field, table, 0)
    if column is None or fields.blanks(column) is not None:
        if not field.had_blanks:
            raise InputError(f"{name!r} had no blanks in training, so it needs a value.")
        return Value(MISSING, field.fill, len(field.levels))
    if isinstance(column, Coded):
        (code,) = labels.match([levels.as_text(column.levels[0])], field.levels)
        if code is None:
            raise InputError(f"{name!r} has no level {given!r}. It has {listing(field.levels)}.")
        return Value(field.levels[code], code=code)
    if not np.isfinite(column := column.astype(np.float64)).all():
        raise InputError(f"{name!r} cannot be set to {given!r}.")
    for caution in ranges.check(field, column, table, 0, refusing=False):
        warn(caution)
    (number,), (code,) = fields.without_extremes(field, column)
    return Value(given, number if code < 0 else field.fill, int(code))


def usual(record: Record, at: int) -> list[Value]:
    """A category's levels, a flag's two values, or else the mean. Rare levels are left out."""
    field = record.schema.fields[at] if record.schema.fields else Field("number", _mean(record, at))
    if field.kind == "category":
        named = enumerate(record.schema.level_names(at))
        return [Value(name, code=code) for code, name in named if code not in field.rare]
    if field.kind == "boolean" or list(field.span) == [0, 1]:
        return [Value(bool(one) if field.kind == "boolean" else one, one) for one in (0, 1)]
    return [Value(field.text_of(field.fill) if field.kind == "date" else field.fill, field.fill)]


def _mean(record: Record, at: int) -> float:
    own = np.flatnonzero(record.terms.linear_inputs == at)
    return float(record.mean[own[0]]) if len(own) and record.mean is not None else 0.0


def typical_rows(record: Record, settings: list[Setting]) -> Encoded:
    """A row for each setting. Other numbers are at their means, and categories at their bases."""
    schema, count = record.schema, len(settings)
    known = schema.fields or []
    means = [known[at].fill if known else _mean(record, at) for at in schema.numeric.tolist()]
    rows = Encoded(schema, np.tile(means, (count, 1)))
    for at, field in enumerate(known):
        if field.kind == "text":
            rows.texts[at] = Words.of(Coded(np.zeros(count, np.intp), [""]))
        elif schema.level_count(at):
            rows.codes[at] = np.full(count, -1 if field.is_numeric else field.base_level)
    for row, setting in enumerate(settings):
        _set(rows, row, setting)
    return rows


def applied(rows: Encoded, setting: Setting) -> Encoded:
    """A copy of the rows, with these values in all of them."""
    codes = {at: own.copy() if at in setting else own for at, own in rows.codes.items()}
    changed = replace(rows, numbers=np.array(as_dense(rows.numbers), float, order="F"), codes=codes)
    _set(changed, slice(None), setting)
    return changed


def _set(rows: Encoded, where: Any, setting: Setting) -> None:
    for at, (_, number, code) in setting.items():
        if (column := rows.schema.number_column(at)) is not None:
            rows.numbers[where, column] = number
        if at in rows.codes:
            rows.codes[at][where] = code


def by_name(schema: Schema, setting: Setting) -> dict[str, Any]:
    return {schema.inputs.names[at]: value.shown for at, value in setting.items()}
