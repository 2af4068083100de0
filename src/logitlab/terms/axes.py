"""The axes of curves, steps and pairs. Each places a row on one of a few positions, or between two.

A number's blanks and codes are its last positions, so that they take part in pairs too.
"""

import dataclasses
import itertools
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

from logitlab.arrays import Array, Floats, Indices, sums_by
from logitlab.errors import listing, require
from logitlab.table import dates
from logitlab.table.dates import CALENDAR, calendar_codes
from logitlab.table.schema import Encoded, Schema
from logitlab.terms import expressions, symbols
from logitlab.terms.block import Bin
from logitlab.terms.category import entry_of_level
from logitlab.terms.formula import Expression
from logitlab.terms.symbolic_row import Entry, SymbolicRow

# With at most so many edges and at least so many rows, comparing all of them beats a search.
_MOST_COMPARED, _LEAST_COMPARED = 40, 5_000
_MOST_NAMED = 4  # levels, in the name of a group


class Placement(NamedTuple):
    """Both arrays have the shape (1 or 2, rows). A row's weights add up to 1, or else are 0."""

    positions: Array
    weights: Floats

    def as_matrix(self, width: int) -> Floats:
        """Each row's weight at each of `width` positions."""
        rows = self.positions.shape[1]
        matrix = np.zeros((rows, width))
        matrix[np.arange(rows), self.positions] = self.weights
        return matrix


class Contrasts(NamedTuple):
    """Functions on an axis that average 0. A smoothing penalty is diagonal in them."""

    basis: Floats  # (positions, functions)
    roughness: Floats  # each function's sum of squared first differences; 1 if there is no order


def cosines(count: int) -> Contrasts:
    """The orthonormal eigenvectors of the first-difference penalty, apart from the constant."""
    frequencies = np.arange(1, count) * np.pi / count
    basis = np.cos(np.outer(np.arange(count) + 0.5, frequencies)) * (2 / count) ** 0.5
    return Contrasts(basis, 2 - 2 * np.cos(frequencies))


def _passed(edges: Floats, values: Array) -> Array:
    """How many edges are at most each value."""
    if len(edges) > _MOST_COMPARED or len(values) < _LEAST_COMPARED:
        return edges.searchsorted(values, "right").astype(np.int32)
    values, counts = np.ascontiguousarray(values), np.zeros(len(values), np.uint8)
    for edge in edges:
        counts += (values >= edge).view(np.uint8)
    return counts.astype(np.int32)


def hats(knots: Floats, values: Array) -> Placement:
    """Linear interpolation between the knots. Beyond them, a value is at the nearest one."""
    left = _passed(knots[1:-1], values)
    share = ((values - knots.take(left)) / np.diff(knots).take(left)).clip(0, 1)
    return Placement(np.array([left, left + 1]), np.array([1 - share, share]))


def _at_codes(codes: Array) -> Placement:
    return Placement(
        np.maximum(codes, 0).astype(np.int32)[None], (codes >= 0)[None].astype(np.float64)
    )


@dataclass(frozen=True)
class Axis(ABC):
    input: int
    shares: Floats  # of the training rows, at each position

    @property
    def width(self) -> int:
        return len(self.shares)

    @property
    def positions(self) -> list[int]:
        """The inputs that it reads."""
        return [self.input]

    def title(self, schema: Schema) -> str:
        return schema.inputs.names[self.input]

    @abstractmethod
    def names(self, schema: Schema) -> list[str]: ...

    @abstractmethod
    def place(self, encoded: Encoded) -> Placement: ...

    @abstractmethod
    def entries(self, row: SymbolicRow) -> list[Entry]:
        """`place` for one row of symbols."""

    @abstractmethod
    def among_points(self, values: Array) -> Placement:
        """Where some values of a number lie, or some levels by their numbers."""

    @property
    def is_transformed(self) -> bool:
        """Whether it is an axis of something that is worked out from its input."""
        return False

    def contrasts(self) -> Contrasts:
        basis = cosines(self.width).basis
        return Contrasts(basis - self.shares @ basis, np.ones(self.width - 1))

    def check(self, schema: Schema) -> None:
        require(0 <= self.input < len(schema.inputs.names), "input of an axis")
        require(self.shares.ndim == 1 and np.isfinite(self.shares).all(), "shares")


@dataclass(frozen=True)
class Scale(Axis):
    """An axis along a number. Any positions after its `points` are that number's levels."""

    points: Floats  # increasing

    @property
    def ordinary_shares(self) -> Floats:
        """The shares among the rows that are neither blank nor a code."""
        shares = self.shares[: len(self.points)]
        return shares / shares.sum()

    @abstractmethod
    def labels(self, schema: Schema) -> list[str]:
        """What follows the title in the name of each point."""

    def numbers(self, encoded: Encoded) -> Array:
        return encoded.numbers[:, encoded.schema.number_column(self.input)]

    def place(self, encoded: Encoded) -> Placement:
        values = self.numbers(encoded)
        positions, weights = self.among_points(values)
        weights[:, ~np.isfinite(values)] = np.nan  # Prediction then refuses the row by name.
        if self.width > len(self.points):
            codes = encoded.codes[self.input]
            special = np.flatnonzero(codes >= 0)
            positions[:, special], weights[:, special] = 0, 0.0
            positions[-1, special], weights[-1, special] = len(self.points) + codes[special], 1.0
        return Placement(positions, weights)

    @abstractmethod
    def entries_among_points(self, row: SymbolicRow) -> list[Entry]: ...

    def entries(self, row: SymbolicRow) -> list[Entry]:
        *others, last = self.entries_among_points(row)
        if self.width == len(self.points):
            return [*others, last]
        code = row.code(self.input)
        is_level = code < self.width - len(self.points)
        value = np.where(is_level, 1.0, last.value) if others else 1.0
        others = [Entry(term, np.where(is_level, 0.0, share)) for term, share in others]
        return [*others, Entry(np.where(is_level, len(self.points) + code, last.term), value)]

    def names(self, schema: Schema) -> list[str]:
        levels = [f"={name}" for name in schema.level_names(self.input)]
        return [self.title(schema) + text for text in self.labels(schema) + levels][: self.width]

    def padded(self, functions: Floats) -> Floats:
        """Functions of the points, centred, and with zeros for the levels."""
        whole = np.zeros((self.width, functions.shape[1]))
        whole[: len(self.points)] = functions - self.ordinary_shares @ functions
        return whole

    def contrasts(self) -> Contrasts:
        waves, levels = cosines(len(self.points)), np.eye(self.width)[:, len(self.points) :]
        basis = np.hstack([self.padded(waves.basis), levels - self.shares @ levels])
        return Contrasts(basis, np.append(waves.roughness, np.ones(levels.shape[1])))

    def on(self, kept: Indices) -> Self:
        """A coarser axis, with only these of the points."""
        coarser = dataclasses.replace(self, points=self.points[kept])
        positions, weights = coarser.among_points(self.points)
        own, others = np.split(self.shares, [len(self.points)])
        shares = np.bincount(positions.ravel(), (weights * own).ravel(), len(kept))
        return dataclasses.replace(coarser, shares=np.append(shares, others))

    def _text(self, schema: Schema, value: float) -> str:
        return schema.fields[self.input].text_of(value) if schema.fields else f"{value:.7g}"

    def check(self, schema: Schema) -> None:
        super().check(schema)
        require(self.points.ndim == 1 and (np.diff(self.points) > 0).all(), "points")
        require(len(self.points) and np.isfinite(self.points).all(), "points")
        require(self.width - len(self.points) in (0, schema.level_count(self.input)), "points")
        require(schema.number_column(self.input) is not None, "input of an axis")


@dataclass(frozen=True)
class Knots(Scale):
    """A function that is straight between its points, and flat beyond them."""

    smooth: Indices  # the points that carry the smooth part. The others only serve the spikes.
    spikes: Indices  # values so common that each may have an effect of its own
    expression: Expression | None = None  # in a formula, what the points are values of

    @property
    def positions(self) -> list[int]:
        return self.expression.positions if self.expression else [self.input]

    def title(self, schema: Schema) -> str:
        return self.expression.title(schema) if self.expression else super().title(schema)

    @property
    def is_transformed(self) -> bool:
        return self.expression is not None and not expressions.is_column(self.expression.text)

    def labels(self, schema: Schema) -> list[str]:
        if self.is_transformed:
            return [f"@{value:.7g}" for value in self.points]
        return [f"@{self._text(schema, value)}" for value in self.points.tolist()]

    def numbers(self, encoded: Encoded) -> Array:
        if self.expression:
            return self.expression.values(encoded)[:, 0]
        return super().numbers(encoded)

    def among_points(self, values: Array) -> Placement:
        return hats(self.points, values)

    def entries_among_points(self, row: SymbolicRow) -> list[Entry]:
        value = self.expression.entries(row)[0].value if self.expression else row.number(self.input)
        left = symbols.bucket(self.points[1:-1], value)
        start, gap = (symbols.take(one, left) for one in (self.points[:-1], np.diff(self.points)))
        share = np.clip((value - start) / gap, 0.0, 1.0)
        return [Entry(left, 1.0 - share), Entry(left + 1, share)]

    def on(self, kept: Indices) -> Self:
        return dataclasses.replace(super().on(kept), smooth=np.arange(len(kept)), spikes=kept[:0])

    def check(self, schema: Schema) -> None:
        super().check(schema)
        require(len(self.points) > 1, "knots")
        if self.expression:
            self.expression.check(schema)


@dataclass(frozen=True)
class Steps(Scale):
    """A function that is constant from each point up to the next. The first has no lower end."""

    def labels(self, schema: Schema) -> list[str]:
        edges = [self._text(schema, value) for value in self.points[1:].tolist()]
        between = [f"=[{low}, {high})" for low, high in itertools.pairwise(edges)]
        return [f"<{edges[0]}", *between, f">={edges[-1]}"] if edges else ["=(any)"]

    def bins(self, schema: Schema) -> list[Bin]:
        title, field = self.title(schema), schema.fields and schema.fields[self.input]
        labels = [name.removeprefix(title).removeprefix("=") for name in self.names(schema)]
        filled = -1
        if field and not field.had_blanks:
            filled = int(self.points[1:].searchsorted(field.fill, "right"))
        return [Bin(label, label, at == filled) for at, label in enumerate(labels)]

    def among_points(self, values: Array) -> Placement:
        # An edge such as 0.1 must be rounded as the values are, or they would fall just below it.
        edges = self.points[1:].astype(values.dtype if values.dtype.kind == "f" else float)
        return _at_codes(_passed(edges, values))

    def entries_among_points(self, row: SymbolicRow) -> list[Entry]:
        return [Entry(symbols.bucket(self.points[1:], row.number(self.input)), 1.0)]


@dataclass(frozen=True)
class Groups(Axis):
    """A category's levels, in groups. A level that training did not see is in none."""

    members: Indices  # each level's group

    def labels(self, schema: Schema) -> list[str]:
        assert schema.fields
        levels, rare = schema.level_names(self.input), set(schema.fields[self.input].rare)

        def label(group: int) -> str:
            own = np.flatnonzero(self.members == group).tolist()
            named = [levels[level] for level in own if level not in rare]
            others = ["rare levels"] * (len(named) < len(own))
            return listing(named + others, _MOST_NAMED, quoted=False)

        return list(map(label, range(self.width)))

    def names(self, schema: Schema) -> list[str]:
        return [f"{self.title(schema)}={label}" for label in self.labels(schema)]

    def bins(self, schema: Schema) -> list[Bin]:
        levels = np.array(schema.level_names(self.input), object)
        labels = enumerate(self.labels(schema))
        return [Bin(", ".join(levels[self.members == at]), short) for at, short in labels]

    def place(self, encoded: Encoded) -> Placement:
        return self.among_points(encoded.codes[self.input])

    def among_points(self, values: Array) -> Placement:
        return _at_codes(np.append(self.members, -1)[values.astype(np.intp, copy=False)])

    def entries(self, row: SymbolicRow) -> list[Entry]:
        return [entry_of_level(self.members, row.code(self.input))]

    def merged(self, groups: Indices) -> Groups:
        """The axis in which each of these groups is a part of `groups`."""
        return Groups(self.input, sums_by(groups, self.shares), groups[self.members])

    def check(self, schema: Schema) -> None:
        super().check(schema)
        require(self.members.shape == (schema.level_count(self.input),), "groups")
        is_in_range = (self.members >= 0) & (self.members < self.width)
        require(len(self.members) and is_in_range.all(), "groups")


@dataclass(frozen=True)
class Calendar(Axis):
    """The month, weekday or hour of a date. A blank has none."""

    part: Literal["month", "weekday", "hour"]

    def title(self, schema: Schema) -> str:
        return f"{super().title(schema)} ({self.part})"

    def names(self, schema: Schema) -> list[str]:
        return [f"{self.title(schema)}={name}" for name in CALENDAR[self.part]]

    def place(self, encoded: Encoded) -> Placement:
        days = encoded.numbers[:, encoded.schema.number_column(self.input)]
        found = self.among_points(days)
        if self.input in encoded.codes:
            found.weights[:, encoded.codes[self.input] >= 0] = 0.0
        return found

    def among_points(self, values: Array) -> Placement:
        return _at_codes(calendar_codes(values, self.part))

    def entries(self, row: SymbolicRow) -> list[Entry]:
        place = dates.calendar_place(row.number(self.input), self.part)
        count = row.schema.level_count(self.input)
        is_date = np.where(row.code(self.input) < count, 0.0, 1.0) if count else 1.0
        return [Entry(symbols.bucket(np.arange(1.0, self.width), place), is_date)]

    def contrasts(self) -> Contrasts:
        """Neighbours are alike, and the last position is a neighbour of the first."""
        steps = np.eye(self.width) - np.roll(np.eye(self.width), 1, axis=1)
        roughness, basis = (one[..., 1:] for one in np.linalg.eigh(steps.T @ steps))
        return Contrasts(basis - self.shares @ basis, roughness)

    def check(self, schema: Schema) -> None:
        super().check(schema)
        require(self.width == len(CALENDAR[self.part]), "calendar")
        require(schema.number_column(self.input) is not None, "input of an axis")
