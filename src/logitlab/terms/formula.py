"""A formula's term that has an expression in it, such as log(x), ns(x, df=3) or x:C(g)."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from logitlab import limits
from logitlab.arrays import Floats
from logitlab.errors import InputError, require
from logitlab.table import cells
from logitlab.table.schema import Encoded, Schema
from logitlab.table.table import Table
from logitlab.terms import expressions, symbols
from logitlab.terms.block import Block
from logitlab.terms.category import Levels, Product
from logitlab.terms.symbolic_row import Entry, SymbolicRow

_LONGEST_STATE = 1_000  # It is far above what any basis learns, and bounds a damaged file's work.


class UndefinedError(InputError):
    """Its arguments are an expression, and the first row in which it has no finite value."""

    def __str__(self) -> str:
        return f"The formula's {self.args[0]!r} is undefined or infinite, as the logarithm of 0 is."


@contextmanager
def naming_rows(table: Table, start: int = 0) -> Iterator[None]:
    """Say in which row of the table an expression is undefined. The work begins at row `start`."""
    try:
        yield
    except UndefinedError as error:
        raise InputError(f"{table.place(row=start + error.args[1])}: {error}") from None


class Expression(NamedTuple):
    """One factor of a product. It has several columns if it is a basis, such as a spline."""

    text: str
    inputs: dict[str, int]  # by their spelling in the text
    width: int
    states: list[list[float]]  # what each of its calls to a basis has learned

    @property
    def positions(self) -> list[int]:
        return list(self.inputs.values())

    @property
    def is_basis(self) -> bool:
        return self.width > 1 and expressions.function_of(expressions.parsed(self.text)) != "cut"

    def title(self, schema: Schema) -> str:
        bare = self.inputs.get(self.text.strip("`"))
        return self.text if bare is None else schema.inputs.names[bare]

    def names(self, schema: Schema) -> list[str]:
        title = self.title(schema)
        if self.states and expressions.function_of(expressions.parsed(self.text)) == "cut":
            edges = [*(f"{edge:.7g}" for edge in self.states[-1]), "inf"]
            return [f"{title}=({low}, {high}]" for low, high in itertools.pairwise(edges)]
        return [title] if self.width == 1 else [f"{title}[{at + 1}]" for at in range(self.width)]

    def learned(self, encoded: Encoded, weights: Floats) -> Expression:
        states: list[list[float]] = []
        width = self._evaluate(encoded, states, weights).shape[1]
        return self._replace(width=width, states=states)

    def values(self, encoded: Encoded) -> Floats:
        if self.text in encoded.held:
            return np.full((len(encoded), 1), encoded.held[self.text])
        found = self._evaluate(encoded, self.states, None)
        if found.shape != (len(encoded), self.width):
            raise InputError(f"The formula's {self.text!r} has no value for each row.")
        if not (finite := np.isfinite(found).all(axis=1)).all():
            raise UndefinedError(self.text, int(finite.argmin()))
        return found

    def check(self, schema: Schema) -> None:
        """The text needs no check, since it is only ever interpreted."""
        require(all(0 <= at < len(schema.inputs.names) for at in self.inputs.values()), "formula")
        longest = max(map(len, self.states), default=0)
        require(self.width >= 0 and longest < _LONGEST_STATE, "formula")

    def entries(self, row: SymbolicRow) -> list[Entry]:
        found = self._interpreted(row.schema, row.number, row.code, self.states, None)
        columns = [1.0 * one for one in (found if isinstance(found, list) else [found])]
        for column in columns:
            row.require_finite(column)
        return list(itertools.starmap(Entry, enumerate(columns)))

    def _evaluate(
        self, encoded: Encoded, states: list[list[float]], weights: Floats | None
    ) -> Floats:
        def number(at: int) -> Floats:
            return np.asarray(encoded.numbers[:, encoded.schema.number_column(at)], np.float64)

        return self._interpreted(encoded.schema, number, encoded.codes.get, states, weights)

    def _interpreted(
        self,
        schema: Schema,
        number: Callable[[int], Any],
        code: Callable[[int], Any],
        states: list[list[float]],
        weights: Floats | None,
    ) -> Any:
        """`number` and `code` give an input's values, as arrays or as symbols."""
        levels = {name: schema.level_names(at) for name, at in self.inputs.items()}

        def column(name: str) -> Any:
            if (at := self.inputs.get(name)) is None:
                raise InputError(f"The formula's {name!r} is not an input.")
            if schema.number_column(at) is not None:
                return number(at)
            # A category's value is its level's text, or its number if all levels are numbers.
            numbers = [cells.number(level) for level in levels[name]]
            values = [*levels[name], ""] if None in numbers else [*numbers, math.nan]
            return symbols.take(np.array(values), code(at))

        return expressions.evaluate(self.text, column, states, weights, levels)


@dataclass(frozen=True)
class FormulaTerm(Product, Block):
    """All products of its factors' columns, held dense."""

    kind = "formula"
    factors: list[Expression | Levels]

    @property
    def is_basis(self) -> bool:
        own = (factor for factor in self.factors if isinstance(factor, Expression))
        return any(factor.is_basis for factor in own)

    @property
    def is_learned(self) -> bool:
        return any(isinstance(factor, Expression) and factor.states for factor in self.factors)

    def expressions(self, at: int) -> list[str]:
        own = (factor for factor in self.factors if isinstance(factor, Expression))
        return [factor.text for factor in own if at in factor.inputs.values()]

    def learned(self, encoded: Encoded, weights: Floats) -> FormulaTerm:
        def learn(factor: Expression | Levels) -> Expression | Levels:
            return factor.learned(encoded, weights) if isinstance(factor, Expression) else factor

        return FormulaTerm(list(map(learn, self.factors)))

    def values(self, encoded: Encoded) -> Floats:
        def columns(factor: Expression | Levels) -> Floats:
            if isinstance(factor, Expression):
                return factor.values(encoded)
            return (factor.codes(encoded)[:, None] == np.arange(factor.width)) * 1.0

        def product(left: Floats, right: Floats) -> Floats:
            return (left[:, :, None] * right[:, None]).reshape(len(left), -1)

        what = f"The formula's {self.width:,} terms"
        limits.require_memory(16.0 * len(encoded) * self.width, what, "Use fewer interactions.")
        return functools.reduce(product, map(columns, self.factors))
