"""The interface that every kind of term implements. A new kind is a new file with one subclass."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from logitlab.arrays import Array, Floats, Indices
from logitlab.table.schema import Encoded, Schema
from logitlab.terms.symbolic_row import Entry, SymbolicRow


class Bin(NamedTuple):
    label: str  # in full
    printed: str  # short, and without rare levels
    takes_blanks: bool = False  # whether those of a column that had none are filled in to it


class Block(ABC):
    """Terms that are made together, such as a category's levels or a spline's basis functions.

    A subclass is a frozen dataclass. Its fields are all that it has learned, and they are also its
    saved form. It refers to an input by its position in the schema.
    """

    kind: ClassVar[str]  # its name in the model file
    is_sparse: ClassVar[bool] = False  # whether a row has few of its terms, which are never scaled
    is_coded: ClassVar[bool] = False  # whether those are indicators, at most one to a row
    # Whether its prior ties its terms together. A fit then learns how strongly, whatever lam is.
    is_smooth: ClassVar[bool] = False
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
        """A dense or CSR matrix of shape (rows, width). If coded: each row's term, or -1."""

    @abstractmethod
    def entries(self, row: SymbolicRow) -> list[Entry]:
        """`values` for one row of symbols. It is all that export needs."""

    @abstractmethod
    def check(self, schema: Schema) -> None:
        """Raise a ValueError unless this block, as read from a file, fits the schema."""

    def learned(self, encoded: Encoded, weights: Floats) -> Block:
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

    @property
    def is_basis(self) -> bool:
        """Whether its terms mean something only together, as a spline's do."""
        return False

    @property
    def is_learned(self) -> bool:
        """Whether other rows would give it other terms, as they would other knots."""
        return False

    def titles(self, schema: Schema) -> list[str]:
        """The name of each factor, if the terms stand or fall together in tests and groups."""
        return []

    def levels(self, schema: Schema) -> Indices | None:
        """If terms belong to levels: the level for each entry of `inputs`, or -1 for a number."""
        return None

    def expressions(self, at: int) -> list[str]:
        """The expressions of a formula through which this input enters."""
        return []

    def parts(self) -> list[str]:
        """For each column of `inputs`, the part of a date that it reads. Most blocks read none."""
        return []

    def jumps(self, at: int) -> bool:
        """Whether the terms are steps in this input, and so have no useful slope."""
        return False

    def bins(self, schema: Schema) -> list[Bin] | None:
        """If each row is in at most one term, whose value is 1: which rows each term is for."""
        return None

    def subspaces(self) -> list[Subspace]:
        """The block's prior in an additive model."""
        return [Subspace("levels" if self.is_sparse else "straight")]

    def breakpoints(self, at: int) -> Floats:
        """The knots or edges of a number. Between them the terms are straight or flat in it."""
        return np.zeros(0)

    def increments(self, schema: Schema, at: int, grid: Floats) -> Floats | None:
        """How the terms that use an input change from each of its values on `grid` to the next.

        The shape is (intervals, settings of any other input, terms). None means that the block
        cannot be held monotone. A category's grid is the numbers of its levels.
        """
        return None

    def rotation(self, units: Floats, varies: Array, intercept: bool) -> Rotation | None:
        """Terms to fit in place of these, if these are too collinear for floating point.

        The penalty sees each coefficient times its entry in `units`.
        """
        return None


class Subspace(NamedTuple):
    """Coefficients basis @ z, for independent z. Each penalty adds to their precision."""

    role: Literal["straight", "levels", "bends", "spikes", "pair"]
    basis: Floats | None = None  # None is the identity.
    penalties: Floats | None = None  # one or two rows. None is one row of ones.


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
