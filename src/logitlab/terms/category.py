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

from logitlab.arrays import Array, Floats, Indices
from logitlab.errors import require
from logitlab.table.schema import Encoded, Schema
from logitlab.terms import symbols
from logitlab.terms.block import Bin, Block
from logitlab.terms.symbolic_row import Entry, SymbolicRow


class Levels(NamedTuple):
    """One factor of a product: an input, and those of its levels that have a term."""

    input: int
    kept: list[int]

    @property
    def width(self) -> int:
        return len(self.kept)

    @property
    def positions(self) -> list[int]:
        return [self.input]

    def title(self, schema: Schema) -> str:
        return schema.inputs.names[self.input]

    def names(self, schema: Schema) -> list[str]:
        title, known = self.title(schema), schema.level_names(self.input)
        return [f"{title}={known[level]}" for level in self.kept]

    def bins(self, schema: Schema) -> list[Bin]:
        names, rare = schema.level_names(self.input), (schema.fields or [])[self.input].rare
        return [Bin(names[at], "(a rare level)" if at in rare else names[at]) for at in self.kept]

    def codes(self, encoded: Encoded) -> Array:
        """Each row's place in `kept`, or -1."""
        count, codes = encoded.schema.level_count(self.input), encoded.codes[self.input]
        if self.width == count:
            return codes
        return self._places(count + 1).take(codes)  # The last entry serves the code -1.

    def entries(self, row: SymbolicRow) -> list[Entry]:
        places = self._places(row.schema.level_count(self.input))
        return [entry_of_level(places, row.code(self.input))]

    def _places(self, count: int) -> Array:
        """The place in `kept` of each of `count` levels, or -1."""
        places = np.full(count, -1, np.int32)
        places[self.kept] = np.arange(self.width)
        return places

    def check(self, schema: Schema) -> None:
        require(0 <= self.input < len(schema.inputs.names), "input of levels")
        count = schema.level_count(self.input)
        require(count and self.kept == sorted(set(self.kept) & set(range(count))), "levels")


def entry_of_level(places: Indices, code: Any) -> Entry:
    """The indicator of a level's place. Place -1 has none, and nor has a code past the levels."""
    places = np.append(places, -1)
    return Entry(symbols.take(places.clip(0), code), symbols.take(1.0 * (places >= 0), code))


class Product:
    """What follows from a block's being all products of its factors. The last changes fastest."""

    factors: Sequence[Any]

    @property
    def width(self) -> int:
        return math.prod(factor.width for factor in self.factors)

    def names(self, schema: Schema) -> list[str]:
        by_factor = (factor.names(schema) for factor in self.factors)
        return list(map(":".join, itertools.product(*by_factor)))

    def titles(self, schema: Schema) -> list[str]:
        return [factor.title(schema) for factor in self.factors]

    def inputs(self, schema: Schema) -> Indices:
        used = [at for factor in self.factors for at in factor.positions]
        return np.array([used or [-1]]).repeat(self.width, axis=0)

    def levels(self, schema: Schema) -> Indices | None:
        if not any(isinstance(factor, Levels) for factor in self.factors):
            return None
        kept = [one.kept if isinstance(one, Levels) else [-1] * one.width for one in self.factors]
        by_factor = np.column_stack([grid.ravel() for grid in np.meshgrid(*kept, indexing="ij")])
        return by_factor.repeat([len(factor.positions) for factor in self.factors], axis=1)

    def bins(self, schema: Schema) -> list[Bin] | None:
        if not all(hasattr(factor, "bins") for factor in self.factors):
            return None
        by_factor = [factor.bins(schema) for factor in self.factors]
        if len(by_factor) == 1:
            return by_factor[0]
        cells = (zip(*cell, strict=True) for cell in itertools.product(*by_factor))
        return [Bin(" and ".join(whole), " and ".join(short)) for whole, short, _ in cells]

    def entries(self, row: SymbolicRow) -> list[Entry]:
        found = self.factors[0].entries(row)
        for factor in self.factors[1:]:
            pairs = itertools.product(found, factor.entries(row))
            found = [Entry(a.term * factor.width + b.term, a.value * b.value) for a, b in pairs]
        return found

    def check(self, schema: Schema) -> None:
        require(self.factors, "factors")
        for factor in self.factors:
            factor.check(schema)


@dataclass(frozen=True)
class Category(Product, Block):
    kind, is_sparse, is_coded = "category", True, True
    factors: list[Levels]

    @property
    def degrees(self) -> Indices:
        return np.zeros(self.width, np.intp)

    def values(self, encoded: Encoded) -> Array:
        codes = self.factors[0].codes(encoded)
        for factor in self.factors[1:]:
            own = factor.codes(encoded)
            codes = np.where((codes < 0) | (own < 0), -1, codes * factor.width + own)
        return codes

    def increments(self, schema: Schema, at: int, grid: Floats) -> Floats | None:
        if len(self.factors) > 1:
            return None
        return np.diff((grid[:, None] == self.factors[0].kept) * 1.0, axis=0)[:, None]
