"""Tables with the same columns, one under another."""

import itertools
from typing import Any

import numpy as np

from logitlab.arrays import stacked
from logitlab.errors import InputError
from logitlab.table import labels
from logitlab.table.table import Coded, Column, Table


def concatenated(tables: list[Table], origin: str) -> Table:
    first = tables[0]
    if other := next((table for table in tables if table.dated != first.dated), None):
        (name, *_) = other.dated ^ first.dated
        raise InputError(f"{name!r} holds dates in only one of {first.origin} and {other.origin}.")
    if all(table.is_matrix for table in tables):
        cells: Any = stacked([table.cells for table in tables])
    else:
        cells = [_joined([table.column(at) for table in tables]) for at in range(len(first.names))]
    targets = [table.own_target for table in tables if table.own_target is not None]
    kept = [table.kept for table in tables if table.kept is not None]
    decimal = "," if any(table.decimal == "," for table in tables) else "."
    notes = list(dict.fromkeys(note for table in tables for note in table.notes))[:20]
    whole = Table(first.names, cells, first.has_header, origin, decimal, notes, dated=first.dated)
    whole.is_text, whole.na_is_blank = first.is_text, first.na_is_blank
    whole.own_target = _joined(targets) if targets else None
    whole.kept = np.concatenate(kept) if len(kept) == len(tables) else None
    return whole


def _joined(columns: list[Column]) -> Column:
    """A column may be numbers in one table and text in another."""
    if not any(isinstance(column, Coded) for column in columns):
        return np.concatenate(columns)  # type: ignore[arg-type]
    known: dict[Any, int] = {}
    parts = []
    ordered = [column.levels for column in columns if isinstance(column, Coded) and column.ordered]
    for level in itertools.chain(*ordered):
        known.setdefault(level, len(known))
    for column in map(labels.as_coded, columns):
        used = column.counts() > 0
        pairs = zip(column.levels, used.tolist(), strict=True)
        codes = [known.setdefault(level, len(known)) if wanted else -1 for level, wanted in pairs]
        parts.append(column.mapped(codes, -1, np.int32))
    declared = any(isinstance(column, Coded) and column.declared for column in columns)
    return Coded(np.concatenate(parts), list(known), declared, bool(ordered))
