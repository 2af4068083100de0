"""Newton's direction from the exact Hessian, in a whitened basis if the columns are collinear."""

import numpy as np

from logitlab.arrays import Floats
from logitlab.objective import Evaluation, Objective
from logitlab.objective.whitening import whitening_basis
from logitlab.solvers.smooth.preconditioners import Coupled

_COLLINEAR, _SINGULAR = 1e-8, 1e-14  # the least pivots: before whitening, and after it
# Rows that are fitted with confidence have no curvature, so a step can run far into them and be cut
# to almost nothing. The next few steps are then damped towards a modest length.
_CUT_SHORT, _CAUTIOUS_STEPS, _RADIUS = 0.05, 4, 3.0


class Newton:
    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self._basis: Floats | None = None
        self.cautious_steps, self._radius = 0, _RADIUS
        self.singular = False  # whether the rows have no curvature along some mix of the columns

    def learn(self, taken: float) -> None:
        if self.cautious_steps:
            self.cautious_steps = self.cautious_steps - 1 if taken else 0
            self._radius *= 4 if taken > 0.5 else 0.5
        elif taken < _CUT_SHORT:
            self.cautious_steps, self._radius = _CAUTIOUS_STEPS, _RADIUS

    def direction(self, point: Evaluation) -> Floats:
        objective, damping = self._objective, None
        if self.cautious_steps:
            damping = np.full(point.coefs.shape[1], np.linalg.norm(point.gradient) / self._radius)
        hessian = Coupled(objective, point, None, np.float64, self._basis, damping)
        if hessian.weakest_pivot < _COLLINEAR and not self.cautious_steps:
            self._basis = whitening_basis(objective, point)[0]
            hessian = Coupled(objective, point, None, np.float64, self._basis)
        self.singular = hessian.weakest_pivot < _SINGULAR
        return objective.loss.canonical(hessian.solve(-point.gradient))
