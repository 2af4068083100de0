"""When a smooth fit stops. The Newton decrement says when a proof of the gap is worth trying."""

import math
from typing import Literal, NamedTuple

import numpy as np

from logitlab.arrays import Floats
from logitlab.kernels.formulas import SAFE_SHRINKAGE, promised_gap
from logitlab.objective import Objective, Point
from logitlab.solvers import certificates
from logitlab.solvers.costs import NEGLIGIBLE, Costs
from logitlab.solvers.smooth_directions import SmoothDirections

Status = Literal["converged", "separated", "stopped"]


class Solution(NamedTuple):
    point: Point
    status: Status
    gap: float
    history: list[float]


class Ending(NamedTuple):
    status: Status
    gap: float
    last_step: Floats | None = None  # Newton's, which is safe to take without a search


class SmoothStopping:
    def __init__(
        self, objective: Objective, costs: Costs, directions: SmoothDirections, largest_gap: float
    ) -> None:
        self._objective, self._costs, self._directions = objective, costs, directions
        self._largest_gap = largest_gap
        free = int(np.count_nonzero(objective.penalty.free[:-1]))
        self._bounded = not free
        self._mostly_bounded = not free or free < min(1_000, int(objective.useful.sum()))
        self._polish = min(costs.exact, costs.row_form()) <= NEGLIGIBLE
        self._values: list[float] = []
        self._estimate = math.inf
        self._waited = 0  # steps taken since the estimate was good enough
        self._caution = 4.0  # how much looser than expected the subset bound has been
        self._column_separates: bool | None = None

    def tolerance(self, point: Point) -> float:
        return promised_gap(point.value, self._largest_gap)

    def ending(self, point: Point, step: Floats, estimate: float, last: bool) -> Ending | None:
        """How the fit ends at this point, if it does. `last` means that no step is left."""
        previous, self._estimate = self._estimate, estimate
        self._values.append(point.value)
        if not self._bounded and self._plainly_separated(point, last):
            return Ending("separated", min(point.value, self._values[-10:][0] - point.value))
        if not last:
            if estimate > self.tolerance(point):
                return None
            # Newton's last step is taken after the ending, and it doubles the digits.
            enough = 1e-10 if self._directions.is_newton else 1e-19
            if self._polish and enough * point.value < estimate < 0.7 * previous:
                return None
        if self._directions.is_newton:
            return self._with_newton_step(point, step, estimate, last)
        return self._with_bounds(point, estimate, last)

    def _plainly_separated(self, point: Point, last: bool) -> bool:
        """Look for separation without a Hessian, once the loss has nearly stopped falling."""
        if (point.value < 1e-7 or last) and certificates.separates(self._objective, point.coefs, 0):
            return True
        if self._polish or len(self._values) < 10:
            return False
        settled = 1e-7 if self._objective.passes < 100 else 1e-3
        if self._values[-4] - point.value > settled * point.value:
            return False
        if self._column_separates is None:
            columns = certificates.separating_columns(self._objective, 4)
            self._column_separates = next(columns, None) is not None
        return self._column_separates

    def _with_newton_step(
        self, point: Point, step: Floats, estimate: float, last: bool
    ) -> Ending | None:
        objective, tolerance = self._objective, self.tolerance(point)
        singular = self._directions.is_singular
        if not singular and objective.shrinkage(step) <= SAFE_SHRINKAGE:
            return Ending("converged", estimate, step) if 2 * estimate <= tolerance else None
        if self._bounded:
            return self._proven(certificates.penalty_bound(objective, point), point)
        # The loss has settled, yet some probabilities are still on their way to 0. Either the
        # step shows the separation, or they are followed until they vanish in the rounding.
        vanished = estimate <= (tolerance if last or singular else 1e-25 * point.value)
        is_flat = estimate <= 1e-11 * point.value
        if vanished or (is_flat and certificates.separates(objective, step, 1e-6)):
            return Ending("separated", 2 * estimate)
        return None

    def _with_bounds(self, point: Point, estimate: float, last: bool) -> Ending | None:
        objective, costs, tolerance = self._objective, self._costs, self.tolerance(point)
        self._waited += 1
        free_bound = math.inf
        if self._mostly_bounded:
            free_bound = certificates.gradient_bound(objective, point.gradient)
        is_near = free_bound <= tolerance
        if is_near and (bound := certificates.penalty_bound(objective, point)) <= tolerance:
            return Ending("converged", bound)

        # Each further step makes a proof cheaper, so buy one when it costs less than the wait.
        rows, least = 2 * estimate / tolerance * costs.rows, 5 * costs.coupled_width
        # Once it is as cheap as it gets, the steps that the free bound still needs count too.
        ahead = 0.0 if rows > least else 3 * math.log(min(max(free_bound / tolerance, 1.0), 1e4))
        budget = math.inf if last else (self._waited + ahead) * costs.one_pass
        rows = max(rows, least) * self._caution
        if rows < costs.rows / 2 and costs.coupled(rows, 8) < budget:
            self._caution *= 4
            return self._proven(certificates.subset_bound(objective, point, rows), point)
        if costs.exact < budget:
            self._directions.go_exact()
        return None

    def _proven(self, bound: float, point: Point) -> Ending | None:
        return Ending("converged", bound) if bound <= self.tolerance(point) else None
