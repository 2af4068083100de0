"""Stata, SPSS and SAS files, through pyreadstat."""

import io
from typing import Any

import numpy as np

from logitlab.errors import InputError
from logitlab.io import memory
from logitlab.io.file import File, Hints, require_memory
from logitlab.table import labels, levels
from logitlab.table.table import Coded, Column, Table


def read(extension: str, content: bytes, file: File, hints: Hints) -> Table:
    """`extension` is the one that pyreadstat knows this kind of file by."""
    try:
        import pyreadstat
    except ImportError:
        advice = "To read it, install logitlab with its extra, [stats]."
        raise InputError(f"{file.path} is a Stata, SPSS or SAS file. {advice}") from None
    parse = getattr(pyreadstat, f"read_{extension}")
    described = parse(io.BytesIO(content), metadataonly=True, output_format="dict")[1]
    require_memory(40.0 * (described.number_rows or 0) * described.number_columns, file)
    data, described = parse(io.BytesIO(content), output_format="dict")
    columns = {}
    for name, values in data.items():
        # A model reads a column as it did in training, whichever of its codes this file has.
        is_category = name in hints.verbatim
        wanted = is_category if is_category or hints.inputs else None
        columns[name] = _column(list(values), described.variable_value_labels.get(name), wanted)
    return memory.read(columns)


def _column(values: list[Any], names: dict[Any, str] | None, labelled: bool | None) -> Column:
    """A column, with value labels in place of its codes if it is `labelled`.

    None leaves that to the data: the labels are used if every value has one.
    """
    column = labels.from_objects([None if value == "" else value for value in values], "the file")
    if names and labelled is None:
        labelled = set(column.levels) <= names.keys()
    if names and labelled:
        ordered = labels.in_order(column, column.counts() > 0)
        texts = [names.get(code, "").strip() or levels.as_text(code) for code in ordered.levels]
        named = labels.merged(ordered, texts)
        return Coded(named.codes, named.levels, declared=True, ordered=True)
    if all(isinstance(level, int | float) for level in column.levels):
        numbers = column.mapped(column.levels, np.nan, float)
        is_whole = ((numbers % 1 == 0) & (abs(numbers) < 2**53)).all()
        return numbers.astype(np.int64) if is_whole else numbers
    return column
