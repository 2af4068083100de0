"""Newton's direction from the exact Hessian."""

import numpy as np

from logitlab.arrays import Floats
from logitlab.objective import Evaluation, Objective, Point
from logitlab.solvers.line_search import share_taken
from logitlab.solvers.smooth.preconditioners import Coupled
from logitlab.solvers.smooth.whitening import whitening_basis

_COLLINEAR, _SINGULAR = 1e-8, 1e-14  # the least pivots: before whitening, and after it
_CUT_SHORT = 0.05  # of a step, after which so many are damped towards this length:
_CAUTIOUS_STEPS, _RADIUS = 4, 3.0


class Newton:
    """Newton's method, whitened if columns are collinear and damped after a bad step.

    Rows that are fitted with confidence have no curvature, so a step can run far into them and be
    cut to almost nothing. The next few steps are then damped towards a modest length.
    """

    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self._basis: Floats | None = None
        self._last: tuple[Floats, Floats] | None = None  # a point, and the step proposed there
        self._cautious_steps = 0
        self._radius = 1.0
        self.singular = False  # whether the rows have no curvature along some mix of the columns

    @property
    def damped(self) -> bool:
        return self._cautious_steps > 0

    def direction(self, point: Evaluation) -> Floats:
        objective, damping = self._objective, None
        self._learn_from_last_step(point)
        if self.damped:
            damping = np.full(point.coefs.shape[1], np.linalg.norm(point.gradient) / self._radius)
        hessian = Coupled(objective, point, None, np.float64, self._basis, damping)
        if hessian.weakest_pivot < _COLLINEAR and not self.damped:
            self._basis = whitening_basis(objective, point)[0]
            hessian = Coupled(objective, point, None, np.float64, self._basis)
        self.singular = hessian.weakest_pivot < _SINGULAR
        step = objective.loss.canonical(hessian.solve(-point.gradient))
        self._last = point.coefs, step
        return step

    def _learn_from_last_step(self, point: Point) -> None:
        if self._last is None:
            return
        share = share_taken(*self._last, point.coefs)
        if self.damped:
            self._cautious_steps = self._cautious_steps - 1 if share else 0
            self._radius *= 4 if share > 0.5 else 0.5
        elif share < _CUT_SHORT:
            self._cautious_steps, self._radius = _CAUTIOUS_STEPS, _RADIUS
