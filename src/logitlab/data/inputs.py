"""Which columns a model reads, and how it finds them in new data."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from logitlab.arrays import Array
from logitlab.data.table import Table
from logitlab.errors import InputError, counted, listing


class Inputs(NamedTuple):
    names: list[str]
    layout: list[str]  # every column of the training data, in order
    named: bool  # whether the names are the user's, not positions

    def locate(self, table: Table, taken: Collection[int] = ()) -> list[int]:
        """The inputs' positions, leaving aside the columns that are `taken` for something else."""
        width, needed = len(table.names), len(self.names)
        if width == needed and not taken and not (table.has_header and table.names != self.names):
            return list(range(width))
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


def refuse_nonfinite(table: Table, positions: list[int], values: Array, columns: Array) -> None:
    """Name the first NaN or infinity in these columns of `values`, if there is one."""
    for column in columns:
        if len(rows := np.flatnonzero(~np.isfinite(values[:, column]))):
            what = "is missing (NaN)" if np.isnan(values[rows[0], column]) else "is infinite"
            raise InputError(f"{table.place(positions[column], rows[0])}: the value {what}.")
