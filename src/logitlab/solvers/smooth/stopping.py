"""When a smooth fit stops: the cheapest of three proofs that is likely to succeed."""

import math

import numpy as np

from logitlab.arrays import Floats
from logitlab.kernels.formulas import SAFE_SHRINKAGE
from logitlab.objective import Evaluation, Objective, Point
from logitlab.solvers.costs import Costs
from logitlab.solvers.protocols import Ending, Stopping
from logitlab.solvers.smooth import certificates
from logitlab.solvers.smooth.directions import SmoothDirections

_MOST_FREE_TERMS = 1_000  # With more, the penalty's bound is as dear as a Hessian.
_LEAST_ROWS_PER_TERM = 5  # for a subset's Hessian to be regular
_CAUTION = 4.0  # how much looser than expected a subset's bound is, and again after each failure
_MOST_CHANGE, _USUAL_EXTREME = 0.2, 10.0  # in log-odds; and the largest change over the typical one
_UNDERFLOW = 1e-25  # of the objective: what is left of probabilities that are on their way to 0
# A fit has settled if four steps gain this share. After so many passes, a larger one will do.
_SETTLED, _MANY_PASSES, _ROUGHLY_SETTLED = 1e-7, 100, 1e-3


class SmoothStopping(Stopping):
    def __init__(
        self, objective: Objective, largest_gap: float, costs: Costs, directions: SmoothDirections
    ) -> None:
        super().__init__(objective, largest_gap)
        self._costs, self._directions, self._caution = costs, directions, _CAUTION
        self._free = int(np.count_nonzero(objective.penalty.free[:-1]))
        self._values: list[float] = []
        self._waited = 0  # steps taken since the estimate was good enough
        self._may_separate = self._free > 0 and not costs.is_small

    def ending(
        self, point: Evaluation, step: Floats, estimate: float, polish: float, last: bool
    ) -> Ending | None:
        """A large fit that has settled first looks for a column that separates by itself."""
        objective, values = self._objective, self._values
        values.append(point.value)
        settled = _SETTLED if objective.passes < _MANY_PASSES else _ROUGHLY_SETTLED
        if self._may_separate and len(values) >= 10 and values[-4] <= (1 + settled) * point.value:
            self._may_separate = False
            if next(certificates.separating_columns(objective, 4), None) is not None:
                return Ending("separated", min(point.value, values[-10] - point.value))
        if self._directions.is_newton and not point.has_exact_hessian:
            return None
        return self._after_the_step(point, step, estimate) or super().ending(
            point, step, estimate, polish, last
        )

    def _after_the_step(self, point: Evaluation, step: Floats, estimate: float) -> Ending | None:
        """After a Newton step that moves no log-odds by more than c, the gap is c^2 `estimate`."""
        tolerance, directions = self.tolerance(point), self._directions
        is_regular = directions.is_newton and not directions.newton.singular
        if self._costs.is_small or not is_regular or estimate <= tolerance:
            return None
        enough = min(_MOST_CHANGE, math.sqrt(tolerance / estimate))
        if _USUAL_EXTREME * math.sqrt(2 * estimate / point.output_curvature().sum()) > enough:
            return None
        change = point.largest_change(step, enough)
        ending = Ending("converged", change**2 * estimate, step, estimate)
        return ending if change <= enough else None

    def _proof(self, point: Evaluation, step: Floats, estimate: float, last: bool) -> Ending | None:
        tolerance, singular = self.tolerance(point), self._directions.newton.singular
        if not self._directions.is_newton:
            return self._with_bounds(point, estimate, last)
        if not singular and point.shrinkage(step) <= SAFE_SHRINKAGE:
            return Ending("converged", estimate, step) if 2 * estimate <= tolerance else None
        if not self._free:
            return self._proven(certificates.penalty_bound(self._objective, point), point)
        # The loss has settled, yet some probabilities are still on their way to 0. Either the
        # step shows the separation, or they are followed until they vanish in the rounding.
        vanished = estimate <= (tolerance if last or singular else _UNDERFLOW * point.value)
        if vanished or self._step_separates(point, step, estimate):
            return Ending("separated", 2 * estimate)
        return None

    def _with_bounds(self, point: Evaluation, estimate: float, last: bool) -> Ending | None:
        objective, costs, tolerance = self._objective, self._costs, self.tolerance(point)
        self._waited += 1
        is_cheap = self._free < min(_MOST_FREE_TERMS, max(1, int(objective.useful.sum())))
        is_likely = is_cheap and certificates.gradient_bound(objective, point.gradient) <= tolerance
        if is_likely and (end := self._proven(certificates.penalty_bound(objective, point), point)):
            return end

        # Each further step makes a proof cheaper, so buy one when it costs less than the wait.
        budget = math.inf if last else self._waited * costs.one_pass
        least = _LEAST_ROWS_PER_TERM * costs.coupled_width
        rows = max(2 * estimate / tolerance * costs.rows, least) * self._caution
        if rows < costs.rows / 2 and costs.coupled(rows, 8) < budget:
            self._caution *= _CAUTION
            sample = self._directions.sampler.draw(point, rows, unbiased=False)
            return self._proven(certificates.subset_bound(objective, point, sample), point)
        if costs.exact < budget:
            self._directions.go_exact()
        return None

    def _proven(self, bound: float, point: Point) -> Ending | None:
        return Ending("converged", bound) if bound <= self.tolerance(point) else None
