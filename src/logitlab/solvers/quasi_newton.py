"""L-BFGS around a known inverse Hessian, for the small smooth problems of inference."""

from collections.abc import Callable

import numpy as np

from logitlab.arrays import Floats
from logitlab.objective import Point
from logitlab.solvers.iterative import Secants

_NEARLY = 1e3  # so close to the goal, a whole step can fail only through noise in the values


def descend(
    at: Callable[[Floats], Point], start: Floats, inverse: Callable[[Floats], Floats], enough: float
) -> tuple[Point, float, list[float]]:
    """The lowest point found, an estimate of its gap, and the value after each step."""
    point, secants, estimate = at(start), Secants(), np.inf
    history: list[float] = []
    while len(history) < 300 and point.value < np.inf:
        secants.remember(point)
        direction = secants.direction(point, inverse)
        slope = float(np.vdot(direction, point.gradient))
        if (estimate := abs(slope) / 2) <= enough:
            break
        for length in 0.4 ** np.arange(40):
            trial = at(point.coefs + length * direction)
            if trial.value <= point.value + 0.01 * length * slope + 1e-13 * abs(point.value):
                break
            if estimate <= _NEARLY * enough:
                return point, estimate, history or [point.value]  # rounding has the last word
        else:
            break
        point = trial
        history.append(point.value)
    return point, estimate, history or [point.value]
