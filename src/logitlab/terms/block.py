"""The interface that every kind of term implements. A new kind is a new file with one subclass."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np

from logitlab.arrays import Array, Floats, Indices
from logitlab.table.schema import Encoded, Schema


class Block(ABC):
    """Terms that are made together, such as a category's levels or a spline's basis functions.

    A subclass is a frozen dataclass. Its fields are all that it has learned, and they are also its
    saved form. It refers to an input by its position in the schema.
    """

    kind: ClassVar[str]  # its name in the model file
    is_coded: ClassVar[bool] = False  # whether its terms are indicators, at most one to a row
    is_lazy: ClassVar[bool] = False  # whether `values` is an `Expansion`, which costs nothing yet

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of terms."""

    @abstractmethod
    def names(self, schema: Schema) -> list[str]: ...

    @abstractmethod
    def inputs(self, schema: Schema) -> Indices:
        """The inputs that each term is made from, of shape (width, factors), padded with -1."""

    @abstractmethod
    def values(self, encoded: Encoded) -> Any:
        """A matrix of shape (rows, width). A coded block gives each row's term instead, or -1."""

    @abstractmethod
    def check(self, schema: Schema) -> None:
        """Raise a ValueError unless this block, as read from a file, fits the schema."""

    def learned(self, encoded: Encoded, weights: Floats) -> "Block":
        """The block with its knots, means and the like taken from the rows that have weight."""
        return self

    @property
    def degrees(self) -> Indices:
        """The power of the inputs' unit that each term is measured in."""
        return np.ones(self.width, np.intp)

    @property
    def is_linear(self) -> Array:
        """Which terms are simply one numeric input."""
        return np.zeros(self.width, bool)

    def titles(self, schema: Schema) -> list[str]:
        """The name of each factor, if the terms stand or fall together in tests and groups."""
        return []

    def levels(self, schema: Schema) -> Indices | None:
        """If terms belong to levels: the level for each entry of `inputs`, or -1 for a number."""
        return None

    def expressions(self, at: int) -> list[str]:
        """The expressions of a formula through which this input enters."""
        return []

    def rotation(self, units: Floats, varies: Array, intercept: bool) -> "Rotation | None":
        """Terms to fit in place of these, if these are too collinear for floating point.

        The penalty sees each coefficient times its entry in `units`.
        """
        return None


class Rotation(NamedTuple):
    """A change of basis that leaves a ridge penalty, and with it the answer, as it was.

    A fit sees `basis.values(x) @ mixing`. Its coefficients c are the raw ones `c @ to_raw`, whose
    penalised norm is |c * units|, and they add `c @ constants` to the intercept.
    """

    basis: Block
    mixing: Floats
    units: Floats
    to_raw: Floats
    constants: Floats
