"""L-BFGS and conjugate gradients: two ways from a preconditioner to a Newton-like step."""

import math
from collections import deque
from collections.abc import Callable

import numpy as np
from scipy.linalg import blas

from logitlab.arrays import Floats
from logitlab.objective import Objective, Point
from logitlab.solvers.preconditioners import Preconditioner

_NEARLY = 1e3  # So close to the goal, a whole step can fail only through noise in the values.


class Secants:
    """L-BFGS: recent steps and their changes of gradient correct the preconditioner."""

    def __init__(self) -> None:
        self._pairs: deque[tuple[Floats, Floats, float]] = deque(maxlen=20)
        self._previous: Point | None = None

    def remember(self, point: Point) -> None:
        if self._previous is not None:
            step = point.coefs - self._previous.coefs
            change = point.gradient - self._previous.gradient
            if (curvature := float(np.vdot(step, change))) > 0:
                self._pairs.append((step, change, curvature))
        self._previous = point

    def forget(self) -> bool:
        """False if there was nothing to forget."""
        had_pairs = bool(self._pairs)
        self._pairs.clear()
        return had_pairs

    def direction(
        self, point: Point, inverse: Callable[[Floats], Floats], rescale: bool = False
    ) -> Floats:
        """With `rescale`, `inverse` is scaled to the curvature that the last step met."""
        vector = np.negative(point.gradient, order="C")
        amounts = []
        for step, change, curvature in reversed(self._pairs):
            amounts.append(np.vdot(step, vector) / curvature)
            _add_multiple(vector, -amounts[-1], change)
        vector = np.ascontiguousarray(inverse(vector))
        if rescale and self._pairs:
            _, change, curvature = self._pairs[-1]
            vector *= min(max(curvature / np.vdot(change, inverse(change)), 0.1), 10.0)
        for step, change, curvature in self._pairs:
            _add_multiple(vector, amounts.pop() - np.vdot(change, vector) / curvature, step)
        return vector


def lbfgs(
    at: Callable[[Floats], Point], start: Floats, inverse: Callable[[Floats], Floats], enough: float
) -> tuple[Point, float, list[float]]:
    """Minimise a small smooth function by L-BFGS, starting from a known `inverse` Hessian.

    It returns the lowest point found, an estimate of its gap, and the value after each step.
    """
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


def conjugate_gradients(
    objective: Objective, point: Point, inverse: Preconditioner, tolerance: float, roughly: bool
) -> Floats:
    """Newton's step, solved as far as it pays: one pass for each iteration."""
    step, residual = np.zeros(point.coefs.shape), np.negative(point.gradient, order="C")
    search = objective.loss.canonical(inverse.solve(residual))
    size = first_size = float(np.vdot(residual, search))
    gain = 0.0  # the fall in the quadratic model so far
    for iteration in range(1, 51):
        product = objective.hessian_times(search, roughly)
        curvature = float(np.vdot(search, product))
        if not curvature > 0:
            return step if gain else search
        _add_multiple(step, size / curvature, search)
        _add_multiple(residual, -size / curvature, product)
        latest = 0.5 * size * size / curvature
        gain += latest
        # Nash's test: stop when an iteration adds little beside the average one. Far from the
        # minimum the model is poor, so less is asked.
        patience = min(0.5, max(math.sqrt(gain / point.value), 0.02))
        if gain > point.value:
            break  # f >= 0, so the model has left the region where it holds
        if gain < 0.01 * tolerance and iteration > 2:
            break  # the point is as good as done, and the step is wanted only as an estimate
        scaled = objective.loss.canonical(inverse.solve(residual))
        size, earlier = float(np.vdot(residual, scaled)), size
        if iteration > 1 and iteration * latest <= patience * gain and size < 0.25 * first_size:
            break
        search *= size / earlier
        search += scaled
    return step


def _add_multiple(total: Floats, factor: float, vector: Floats) -> None:
    """In place: with millions of coefficients, a temporary costs as much as a pass."""
    blas.daxpy(vector.ravel(), total.reshape(-1), a=factor)
