"""Extra curvature that keeps a step from throwing a column's outlying rows far.

Such a row can go from no curvature to a great deal within one step, which no Hessian foresees.
The damping is in proportion to the gradient, so it vanishes at the minimum.
"""

import numpy as np

from logitlab.arrays import Floats
from logitlab.objective import Objective, Point


class Damping:
    """Adaptive damping: it grows after a step that was cut short, and shrinks after a full one."""

    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self._of_outliers, self._of_all = 0.1, 0.0  # strengths
        self._in_force: Floats | float = 0.0

    def at(self, point: Point) -> Floats:
        """The damping to add to the diagonal of a preconditioner that is built at this point."""
        objective = self._objective
        loose = np.square(objective.outlier_size) > 100 * objective.penalty.ridge
        outlier_size = (
            objective.outlier_size * loose * (0.2 if objective.loss.outputs == 1 else 1.0)
        )
        slope = np.abs(point.gradient).max(axis=0)
        self._in_force = found = slope * np.maximum(self._of_outliers * outlier_size, self._of_all)
        return found

    def as_factor(self, point: Point) -> float:
        """About the same damping, as a multiple of the ridge, for `RowForm`."""
        ridge = self._objective.penalty.ridge
        if not self._of_all or not ridge[:-1].all():
            return 1.0
        slope = np.abs(point.gradient[:, :-1]).max(axis=0)
        share = self._of_all * float(np.mean(slope / ridge[:-1]))
        self._in_force = share * ridge
        return 1 + share

    def learn(self, start: Point, end: Point, length: float) -> None:
        """Adapt to a step of which the line search took the share `length`."""
        step = end.coefs - start.coefs
        curvature = np.vdot(step, end.gradient - start.gradient)
        if length < 0.3:
            self._of_outliers = min(1.0, 3 * self._of_outliers)
            self._of_all = min(1.0, max(0.01, 3 * self._of_all))
        elif length > 0.9 and np.vdot(step * self._in_force, step) > 0.3 * curvature:
            self._of_outliers, self._of_all = self._of_outliers / 3, self._of_all / 3
