"""Newton's direction from the exact Hessian."""

import numpy as np

from logitlab.arrays import Floats
from logitlab.objective import Objective, Point
from logitlab.solvers.line_search import share_taken
from logitlab.solvers.preconditioners import Coupled, whitening_basis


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
        self.singular = False

    @property
    def damped(self) -> bool:
        return self._cautious_steps > 0

    def direction(self, point: Point) -> Floats:
        objective, damping = self._objective, None
        self._learn_from_last_step(point)
        if self.damped:
            damping = np.full(point.coefs.shape[1], np.linalg.norm(point.gradient) / self._radius)
        hessian = Coupled(objective, None, np.float64, self._basis, damping)
        if hessian.weakest_pivot < 1e-8 and not self.damped:
            self._basis = whitening_basis(objective)[0]
            hessian = Coupled(objective, None, np.float64, self._basis)
        self.singular = hessian.weakest_pivot < 1e-14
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
        elif share < 0.05:
            self._cautious_steps, self._radius = 4, 3.0
