"""Extra curvature that keeps a step from throwing rows far.

A row that is fitted with confidence, or that carries a rare column, can go from no curvature to a
great deal within one step, which no Hessian foresees. The damping is in proportion to the
gradient, so it vanishes at the minimum.
"""

import numpy as np

from logitlab.arrays import Floats
from logitlab.objective import Objective, Point

CUT_SHORT, _WHOLE = 0.3, 0.9  # shares of a step that the line search took
_ADAPTATION = 3.0  # the factor by which a strength changes
_LEAST_OVERALL = 0.01


class Damping:
    """It grows after a step that was cut short, and shrinks after one that it held back."""

    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self._of_outliers, self._overall = 0.1, 0.0
        self._in_force: Floats | float = 0.0

    def at(self, violation: Floats, by_output: bool = False) -> Floats:
        """What to add to each term's curvature, given the gradient or a lasso's KKT violation."""
        sizes, slopes = self._objective.outlier_size, np.abs(violation)
        slopes = slopes if by_output else slopes.max(axis=0)
        self._in_force = found = slopes * np.maximum(self._of_outliers * sizes, self._overall)
        return found

    def learn(self, start: Point, end: Point, share: float) -> None:
        """Adapt to a step of which the line search took this share."""
        if share < CUT_SHORT:
            self._of_outliers = min(1.0, _ADAPTATION * self._of_outliers)
            self._overall = min(1.0, max(_LEAST_OVERALL, _ADAPTATION * self._overall))
        elif share > _WHOLE and np.any(self._in_force):
            step = end.coefs - start.coefs
            curvature = np.vdot(step, end.gradient - start.gradient)
            if _ADAPTATION * np.vdot(step * self._in_force, step) > curvature:
                self._of_outliers /= _ADAPTATION
                self._overall /= _ADAPTATION
