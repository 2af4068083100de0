"""What a record keeps so that the model can be read without its rows."""

from typing import NamedTuple

from logitlab.arrays import Floats, Indices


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
