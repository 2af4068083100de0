"""A formula's terms: products of categories and of expressions, made from the encoded inputs."""

import functools
import itertools
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from logitlab import limits
from logitlab.arrays import Array, Floats
from logitlab.errors import InputError
from logitlab.table import cells
from logitlab.table.table import Table
from logitlab.terms import expressions

if TYPE_CHECKING:
    from logitlab.table.schema import Encoded


class UndefinedError(InputError):
    """Its arguments are an expression, and the first row in which it has no finite value."""

    def __str__(self) -> str:
        return f"The formula's {self.args[0]!r} is undefined or infinite, as the logarithm of 0 is."


@contextmanager
def naming_rows(table: Table, start: int = 0) -> Iterator[None]:
    """For work on the table's rows from `start` on."""
    try:
        yield
    except UndefinedError as error:
        raise InputError(f"{table.place(row=start + error.args[1])}: {error}") from None


class Variable(NamedTuple):
    """An input, and where it is in `Encoded`."""

    name: str
    number: int  # its column of the numbers, or -1
    coded: int  # its column of the codes, or -1
    levels: list[str]


class Factor(NamedTuple):
    text: str  # an expression, or the name of a category
    levels: list[int] | None = None  # those of the category that have columns
    width: int = 1
    states: list[list[float]] = []  # noqa: RUF012 (never changed in place)


class Formula(NamedTuple):
    variables: dict[str, Variable]  # by their spelling in the formula
    terms: list[list[Factor]]

    @property
    def spans(self) -> list[range]:
        """Each term's columns."""
        sizes = [math.prod(factor.width for factor in term) for term in self.terms]
        return list(itertools.starmap(range, itertools.pairwise([0, *itertools.accumulate(sizes)])))

    def title(self, factor: Factor) -> str:
        if factor.levels is not None or factor.text.strip("`") in self.variables:
            return self.variables[factor.text.strip("`")].name
        return factor.text

    @property
    def names(self) -> list[str]:
        return list(map(":".join, self.name_parts))

    @property
    def name_parts(self) -> list[tuple[str, ...]]:
        """For each column, the name of each of its factors."""

        def of(factor: Factor) -> list[str]:
            title = self.title(factor)
            if factor.levels is not None:
                return [f"{title}={self.variables[factor.text].levels[at]}" for at in factor.levels]
            return [title + f"[{at + 1}]" * (factor.width > 1) for at in range(factor.width)]

        return [one for term in self.terms for one in itertools.product(*map(of, term))]

    @property
    def is_indicator(self) -> Array:
        kinds = [all(factor.levels is not None for factor in term) for term in self.terms]
        return np.repeat(kinds, list(map(len, self.spans))).astype(bool)

    def inputs_of(self, factor: Factor) -> set[str]:
        if factor.levels is not None:
            return {self.variables[factor.text].name}
        columns = expressions.columns_in(expressions.parsed(factor.text))
        return {self.variables[column].name for column in columns}

    def columns_using(self, name: str) -> list[int]:
        pairs = zip(self.terms, self.spans, strict=True)
        return [
            at
            for term, span in pairs
            if any(name in self.inputs_of(one) for one in term)
            for at in span
        ]

    @property
    def computed(self) -> list[Factor]:
        """The factors that are not categories, each once."""
        factors = itertools.chain(*self.terms)
        return list({one.text: one for one in factors if one.levels is None}.values())

    @property
    def transformed(self) -> set[str]:
        """The inputs that some term passes through a function or through arithmetic."""
        return {
            name
            for factor in self.computed
            if not expressions.column_of(expressions.parsed(factor.text))
            for name in self.inputs_of(factor)
        }

    def with_constant(self, text: str, value: float) -> "Formula":
        """With the expression `text` held at one value in all rows."""
        held = Factor(f"0 * ({text}) + {value}")
        terms = [
            [held._replace(states=one.states) if one.text == text else one for one in term]
            for term in self.terms
        ]
        return self._replace(terms=terms)

    def learned(self, encoded: "Encoded", weights: Floats) -> "Formula":
        """With its knots, means and widths taken from the rows that have weight."""

        def of(factor: Factor) -> Factor:
            if factor.levels is not None:
                return factor._replace(width=len(factor.levels))
            states: list[list[float]] = []
            found = expressions.evaluate(
                factor.text, self._columns(encoded), states, weights, self._orders
            )
            return Factor(factor.text, None, found.shape[1], states)

        return self._replace(terms=[list(map(of, term)) for term in self.terms])

    @property
    def _orders(self) -> dict[str, list[str]]:
        return {name: variable.levels for name, variable in self.variables.items()}

    def _places(self, variable: Variable, encoded: "Encoded") -> Array:
        """Each row's level, or a negative number."""
        if encoded.codes is None or variable.coded < 0:
            return np.full(encoded.numbers.shape[0], -1)
        return encoded.codes[:, variable.coded] - sum(encoded.sizes[: variable.coded])

    def _columns(self, encoded: "Encoded") -> Any:
        def column(name: str) -> Array:
            if (variable := self.variables.get(name)) is None:
                raise InputError(f"The formula's {name!r} is not an input.")
            if variable.number >= 0:
                return np.asarray(encoded.numbers[:, variable.number], np.float64)
            numbers = [cells.number(level) for level in variable.levels]
            values = [*variable.levels, ""] if None in numbers else [*numbers, math.nan]
            return np.array(values)[np.maximum(self._places(variable, encoded), -1)]

        return column

    def of(self, encoded: "Encoded") -> Floats:
        rows, spans, column = encoded.numbers.shape[0], self.spans, self._columns(encoded)
        width = spans[-1].stop if spans else 0
        limits.require_memory(
            16.0 * rows * width,
            f"The formula's {width:,} terms",
            "Use fewer levels or interactions.",
        )

        def values(factor: Factor) -> Floats:
            if factor.levels is not None:
                places = self._places(self.variables[factor.text], encoded)
                return (places[:, None] == factor.levels) * 1.0
            found = expressions.evaluate(factor.text, column, factor.states, None, self._orders)
            if found.shape != (rows, factor.width):
                raise InputError(f"The formula's {factor.text!r} has no value for each row.")
            if not (finite := np.isfinite(found).all(axis=1)).all():
                raise UndefinedError(factor.text, int(finite.argmin()))
            return found

        def product(left: Floats, right: Floats) -> Floats:
            return (left[:, :, None] * right[:, None]).reshape(rows, -1)

        matrix = np.empty((rows, width))
        for term, span in zip(self.terms, spans, strict=True):
            matrix[:, span.start : span.stop] = functools.reduce(product, map(values, term))
        return matrix
