"""Indicators of levels: those of one input, or their combinations across several.

A number's blanks and codes are levels too. The terms stay as one code for each row, so their
count costs no memory.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from logitlab.arrays import Array, Indices
from logitlab.errors import require
from logitlab.table.schema import Encoded, Schema
from logitlab.terms.block import Block


class Levels(NamedTuple):
    """One factor of a product: an input, and those of its levels that have a term."""

    input: int
    kept: list[int]

    @property
    def width(self) -> int:
        return len(self.kept)

    def title(self, schema: Schema) -> str:
        return schema.inputs.names[self.input]

    def names(self, schema: Schema) -> list[str]:
        title, known = self.title(schema), schema.level_names(self.input)
        return [f"{title}={known[level]}" for level in self.kept]

    def codes(self, encoded: Encoded) -> Array:
        """Each row's place in `kept`, or -1."""
        count, codes = encoded.schema.level_count(self.input), encoded.codes[self.input]
        if self.width == count:
            return codes
        places = np.full(count + 1, -1, np.int32)  # The last entry serves the code -1.
        places[self.kept] = np.arange(self.width)
        return places.take(codes)

    def check(self, schema: Schema) -> None:
        require(0 <= self.input < len(schema.inputs.names), "input of levels")
        count = schema.level_count(self.input)
        require(count and self.kept == sorted(set(self.kept) & set(range(count))), "levels")


def product_names(factors: Sequence[Any], schema: Schema) -> list[str]:
    """The names of all products of the factors' columns. The last factor changes fastest."""
    return list(map(":".join, itertools.product(*(factor.names(schema) for factor in factors))))


@dataclass(frozen=True)
class Category(Block):
    kind, is_coded = "category", True
    factors: list[Levels]

    @property
    def width(self) -> int:
        return math.prod(factor.width for factor in self.factors)

    @property
    def degrees(self) -> Indices:
        return np.zeros(self.width, np.intp)

    def names(self, schema: Schema) -> list[str]:
        return product_names(self.factors, schema)

    def titles(self, schema: Schema) -> list[str]:
        return [factor.title(schema) for factor in self.factors]

    def inputs(self, schema: Schema) -> Indices:
        return np.tile([factor.input for factor in self.factors], (self.width, 1))

    def levels(self, schema: Schema) -> Indices:
        grids = np.meshgrid(*(factor.kept for factor in self.factors), indexing="ij")
        return np.column_stack([grid.ravel() for grid in grids])

    def values(self, encoded: Encoded) -> Array:
        codes = self.factors[0].codes(encoded)
        for factor in self.factors[1:]:
            own = factor.codes(encoded)
            codes = np.where((codes < 0) | (own < 0), -1, codes * factor.width + own)
        return codes

    def check(self, schema: Schema) -> None:
        require(self.factors, "category")
        for factor in self.factors:
            factor.check(schema)
