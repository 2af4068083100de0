"""Which columns a model reads, and how it finds them in new data."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from logitlab.arrays import slices
from logitlab.errors import InputError, counted, listing
from logitlab.table.table import Table, first_nonfinite


class Inputs(NamedTuple):
    names: list[str]
    layout: list[str]  # every column of the training data, in order
    named: bool  # whether the names are the user's, not positions
    decimal: str = "."  # the training file's, for a later file that could be read two ways

    def locate(self, table: Table, taken: Collection[int]) -> Sequence[int]:
        """The inputs' positions, leaving aside the columns that are `taken` for something else."""
        width, needed = len(table.names), len(self.names)
        if width == needed and not taken and not (table.has_header and table.names != self.names):
            return range(width)
        free = [position for position in range(width) if position not in taken]
        if table.has_header:
            found = table.search(self.names)
            absent = [name for name, at in zip(self.names, found, strict=True) if at is None]
            if not absent:
                return [position for position in found if position is not None]
            if self.named:
                raise InputError(f"{table.place()} lacks the model's column {listing(absent)}.")
        if len(free) == needed:
            return free
        if width == len(self.layout):
            position_of = {name: position for position, name in enumerate(self.layout)}
            return [position_of[name] for name in self.names]
        raise InputError(
            f"The model reads {counted(needed, 'column')}, but {table.place()} has {len(free):,}."
        )


class NotFiniteError(Exception):
    """Some numbers are NaN or infinite. A caller that has the table names the cell."""


def refuse_nonfinite(table: Table, positions: Sequence[int], values: Any) -> None:
    """Name the first NaN or infinity in `values`, the table's columns at `positions`, if any."""
    for rows in slices(values.shape[0], 10_000):
        part: Any = values[rows] if isinstance(values, np.ndarray) else values[rows].tocoo()
        cells = part if isinstance(part, np.ndarray) else part.data
        if at := first_nonfinite(cells):
            row, column = at if cells is part else (part.row[at], part.col[at])
            what = "is missing (NaN)" if np.isnan(cells[at]) else "is infinite"
            advice = " Set missing to impute or drop such rows." * bool(np.isnan(cells[at]))
            place = table.place(positions[column], rows.start + row)
            raise InputError(f"{place}: the value {what}.{advice}")
