"""What a record keeps so that the model can be read without its rows."""

from typing import NamedTuple

from logitlab.arrays import Floats, Indices
from logitlab.table.fields import Field


class Grid(NamedTuple):
    """Where one variable's effect is shown: at some values, and then at some levels."""

    values: Floats
    levels: Indices

    @property
    def size(self) -> int:
        return len(self.values) + len(self.levels)


class Outline(NamedTuple):
    """One component over all combinations of its grids, of which the last changes fastest."""

    component: int
    grids: list[Grid]
    rows: Floats  # the training weight that is nearest to each point
    errors: Floats | None  # (outputs, points): the posterior standard deviation of the effect


class Smoothing(NamedTuple):
    """What the marginal likelihood made of each block of an additive model."""

    freedom: Floats  # the effective number of its coefficients
    bends: list[bool]  # whether it kept more than a straight line


class Histogram(NamedTuple):
    """How one input, or one score, was spread in training.

    A number's bins lie between its `edges`, and then come its codes and its blanks. A category's
    are its common `levels`, all of its other levels, new levels and blanks.
    """

    edges: list[float]
    levels: list[int]
    shares: list[float]  # That of new levels is how many a fresh sample would have. It is extra.

    def size(self, field: Field) -> int:
        if field.kind == "category":
            return len(self.levels) + 3
        return len(self.edges) + len(field.codes) + 2


class Profile(NamedTuple):
    """What new rows are compared with, to see whether they have drifted."""

    inputs: list[Histogram]  # none, if the data was too wide
    input_rows: float  # how many rows they rest on
    scores: list[Histogram]  # of each output's log-odds
    score_rows: float
