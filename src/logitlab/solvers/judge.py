"""When to stop. An estimate from the steering only says when a proof is worth trying."""

import math
from typing import Literal, NamedTuple

from logitlab.arrays import Floats
from logitlab.objective import Objective, Point
from logitlab.solvers import certificates
from logitlab.solvers.costs import NEGLIGIBLE, Costs
from logitlab.solvers.steering import Steering

Status = Literal["converged", "separated", "stopped"]


class Verdict(NamedTuple):
    status: Status
    gap: float


class Judge:
    def __init__(
        self, objective: Objective, costs: Costs, steering: Steering, largest_gap: float
    ) -> None:
        self._objective, self._costs, self._steering = objective, costs, steering
        self._largest_gap = largest_gap
        self._polish = costs.exact <= NEGLIGIBLE
        self._previous = math.inf
        self._waited = 0  # steps taken since the estimate was good enough
        self._caution = 4.0  # how much looser than expected the subset bound has been

    def tolerance(self, point: Point) -> float:
        return max(min(1e-7 * point.value, self._largest_gap), 1e-15 * point.value)

    def verdict(
        self, point: Point, direction: Floats, estimate: float, last: bool
    ) -> Verdict | None:
        """How the fit ends at this point, if it does. With `last`, there is no further step."""
        previous, self._previous = self._previous, estimate
        unbounded = not self._objective.penalty.bounds_every_term
        if (
            unbounded
            and point.value < 1e-7
            and certificates.separates(self._objective, point.coefs, 0)
        ):
            return Verdict("separated", point.value)
        if estimate > self.tolerance(point) and not last:
            return None
        if self._steering.exact:
            return self._with_newton_step(point, direction, estimate, previous, last)
        return self._with_bounds(point, estimate, last)

    def _with_newton_step(
        self, point: Point, step: Floats, estimate: float, previous: float, last: bool
    ) -> Verdict | None:
        objective = self._objective
        stalled = last or (estimate > 0.7 * previous and previous <= self.tolerance(point))
        if self._polish and estimate > 1e-19 * point.value and not stalled:
            if estimate > 1e-11 * point.value or estimate < 0.01 * previous:
                return None
        if objective.shrinkage(step) <= certificates.SAFE_SHRINKAGE:
            if 2 * estimate <= self.tolerance(point):
                return Verdict("converged", estimate)
        elif objective.penalty.bounds_every_term:
            if (bound := certificates.penalty_bound(objective, point)) <= self.tolerance(point):
                return Verdict("converged", bound)
        elif (last or estimate <= 1e-11 * point.value) and certificates.separates(
            objective, step, 1e-6
        ):
            return Verdict("separated", 2 * estimate)
        return None

    def _with_bounds(self, point: Point, estimate: float, last: bool) -> Verdict | None:
        objective, costs, tolerance = self._objective, self._costs, self.tolerance(point)
        self._waited += 1
        bounded = objective.penalty.bounds_every_term
        if bounded and certificates.gradient_bound(objective, point.gradient) <= tolerance:
            if (bound := certificates.penalty_bound(objective, point)) <= tolerance:
                return Verdict("converged", bound)

        # Each further step makes a proof cheaper, so one is bought when it costs less than the wait.
        budget = math.inf if last else self._waited * costs.one_pass
        rows = max(2 * estimate / tolerance * costs.rows, 5 * costs.coupled_width) * self._caution
        if rows >= costs.rows / 2:
            if costs.exact <= budget:
                self._steering.go_exact()
        elif costs.coupled(rows, 8) <= budget:
            if (bound := certificates.subset_bound(objective, point, rows)) <= tolerance:
                return Verdict("converged", bound)
            self._caution *= 4
        return None
