"""What the loop needs of a smooth or a non-smooth problem: directions, and a rule for stopping."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Protocol

from logitlab.arrays import Floats
from logitlab.kernels.formulas import promised_gap
from logitlab.objective import Evaluation, Objective, Point

Status = Literal["converged", "separated", "stopped"]
IMPROVING = 0.7  # An estimate that falls to this share of the last one is not yet rounding.
_VANISHED_LOSS = 1e-7  # Below it, every row is fitted with certainty.
_FLAT = 1e-11  # of the objective: a step that gains less may be along a separating direction
_FIRST_DOUBT = 0.1  # of the tolerance, which a rough fit's first estimate must be under


class Solution(NamedTuple):
    point: Point
    status: Status
    gap: float
    history: list[float]


class Ending(NamedTuple):
    status: Status
    gap: float
    last_step: Floats | None = None  # Newton's, which is safe to take without a search
    gain: float = 0.0  # of that step, if the gap holds only after it


class Directions(Protocol):
    @property
    def polish(self) -> float:
        """Where steps are cheap, the share of f down to which they go on. Otherwise infinity."""

    def direction(self, point: Evaluation, tolerance: float) -> Floats:
        """A descent direction, for a fit that is to end within `tolerance` of its minimum."""

    def learn(self, start: Point, end: Point, taken: float) -> None:
        """Adapt to the last direction, of which the line search took this share."""

    def predicted(self, coefs: Floats, loss_gradient: Floats) -> Floats:
        """A start for a new penalty, from guesses at its minimum and at the gradient there."""

    def release(self) -> None:
        """Forget what holds only for the fit that has ended, and keep what serves the next."""

    def recover(self) -> bool:
        """Try something else after a failed step. False if there is nothing else."""


class RoughStopping:
    """It trusts the estimate of the gap, but not the first, which may rest on stale curvature."""

    def __init__(self, enough: Callable[[Point], float], steps: int) -> None:
        self.tolerance, self._steps, self._taken = enough, steps, -1

    def ending(
        self, point: Point, step: Floats, estimate: float, *_: Any, last: bool
    ) -> Ending | None:
        self._taken += 1
        if estimate <= self.tolerance(point) * (1 if self._taken else _FIRST_DOUBT):
            return Ending("stopped", estimate, step)
        return Ending("stopped", estimate) if self._taken >= self._steps else None


class Stopping(ABC):
    """The Newton decrement estimates the gap, and so says when a proof of it is worth trying."""

    looseness = 1.0  # of the proof, over that estimate

    def __init__(self, objective: Objective, largest_gap: float) -> None:
        self._objective, self._largest_gap, self._estimate = objective, largest_gap, math.inf

    def tolerance(self, point: Point) -> float:
        return promised_gap(point.value, self._largest_gap)

    def ending(
        self, point: Evaluation, step: Floats, estimate: float, polish: float, last: bool
    ) -> Ending | None:
        """How the fit ends at this point, if it does. `last` means that no step is left."""
        previous, self._estimate = self._estimate, estimate
        if (point.value < _VANISHED_LOSS or last) and self._objective.separates(point.coefs, 0):
            return Ending("separated", point.value)
        is_polishing = polish * point.value < estimate < IMPROVING * previous
        if not last and (self.looseness * estimate > self.tolerance(point) or is_polishing):
            return None
        return self._proof(point, step, estimate, last)

    @abstractmethod
    def _proof(self, point: Evaluation, step: Floats, estimate: float, last: bool) -> Ending | None:
        """Try to prove that the point is close enough to the minimum, or that there is none."""

    def _step_separates(self, point: Point, step: Floats, estimate: float) -> bool:
        return estimate <= _FLAT * point.value and self._objective.separates(step, 1e-6)
