"""Numeric inputs as they are, with one term each."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from logitlab.arrays import Array, Floats, Indices
from logitlab.errors import require
from logitlab.table.schema import Encoded, Schema
from logitlab.terms.block import Block
from logitlab.terms.symbolic_row import Entry, SymbolicRow


@dataclass(frozen=True)
class Numeric(Block):
    """A run of the columns of `Encoded.numbers`, so that a whole matrix is never copied."""

    kind = "numeric"
    start: int
    stop: int

    @property
    def width(self) -> int:
        return self.stop - self.start

    @property
    def is_linear(self) -> Array:
        return np.ones(self.width, bool)

    def names(self, schema: Schema) -> list[str]:
        return schema.numeric_names[self.start : self.stop]

    def inputs(self, schema: Schema) -> Indices:
        return schema.numeric[self.start : self.stop, None]

    def values(self, encoded: Encoded) -> Any:
        numbers = encoded.numbers
        return numbers if self.width == numbers.shape[1] else numbers[:, self.start : self.stop]

    def entries(self, row: SymbolicRow) -> list[Entry]:
        inputs = self.inputs(row.schema)[:, 0].tolist()
        return [Entry(term, row.number(at)) for term, at in enumerate(inputs)]

    def increments(self, schema: Schema, at: int, grid: Floats) -> Floats:
        return np.diff(grid)[:, None, None]

    def check(self, schema: Schema) -> None:
        require(0 <= self.start <= self.stop <= len(schema.numeric), "numeric terms")
