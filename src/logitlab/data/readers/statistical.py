"""Stata, SPSS and SAS files, through pyreadstat."""

import io
from collections.abc import Callable
from typing import Any

import numpy as np

from logitlab.data import labels
from logitlab.data.readers import File, Hints, formats, memory
from logitlab.data.table import Coded, Column, Table
from logitlab.errors import InputError


def reader(function: str) -> Callable[[bytes, File, Hints], Table]:
    """`function` is the name of pyreadstat's."""

    def read(content: bytes, file: File, hints: Hints) -> Table:
        try:
            import pyreadstat
        except ImportError:
            raise InputError(
                f"{file.path} is a Stata, SPSS or SAS file. To read it, install logitlab with its "
                "extra, [stats]."
            ) from None
        parse = getattr(pyreadstat, function)
        described = parse(io.BytesIO(content), metadataonly=True, output_format="dict")[1]
        formats.require_memory(40.0 * (described.number_rows or 0) * described.number_columns, file)
        data, described = parse(io.BytesIO(content), output_format="dict")
        named = described.variable_value_labels
        return memory.read({name: _column(list(data[name]), named.get(name)) for name in data})

    return read


def _column(values: list[Any], names: dict[Any, str] | None) -> Column:
    """Values that all have a label are a category, in the order of their codes."""
    column = memory.coded([None if value == "" else value for value in values], "the file")
    if names and set(column.levels) <= names.keys():
        ordered = labels.in_order(column, column.counts() > 0)
        named = labels.merged(ordered, [names[level] for level in ordered.levels])
        return Coded(named.codes, named.levels, declared=True, ordered=True)
    if all(isinstance(level, int | float) for level in column.levels):
        numbers = column.mapped(column.levels, np.nan, float)
        return (
            numbers.astype(np.int64)
            if ((numbers % 1 == 0) & (abs(numbers) < 2**53)).all()
            else numbers
        )
    return column
