"""L-BFGS: recent steps and their changes of gradient correct a preconditioner."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import blas

from logitlab.arrays import Array, Floats
from logitlab.objective import Point

_NEARLY = 1e3  # So close to the goal, a whole step can fail only through noise in the values.
_SINGLE_SIZE = 20_000  # coefficients, from which reading the pairs takes longer than anything else
_MOST_RESCALING = 10.0  # A wider range nearly doubles the passes of square or many-class fits.
Inverse = Callable[[Floats], Floats]  # It applies an approximation to the inverse Hessian.


class Secants:
    """The pairs are rows of two matrices, so that each of the two loops is a pair of products."""

    def __init__(self, most: int = 20) -> None:
        self._most = most
        self._order: list[int] = []  # the rows that are in use, the oldest first
        self._pairs: Array = np.empty((2, most, 0))
        self._products = np.zeros((most, most))  # of each step with each later change

    def remember(self, start: Point, end: Point) -> None:
        step, change = (end.coefs - start.coefs).ravel(), (end.gradient - start.gradient).ravel()
        if not (curvature := float(step @ change)) > 0:
            return
        if not self._pairs.size:
            precision = np.float32 if len(step) > _SINGLE_SIZE else np.float64
            self._pairs = np.empty((2, self._most, len(step)), precision)
        row = self._order.pop(0) if len(self._order) == self._most else len(self._order)
        self._order.append(row)
        for own, vector in zip(self._pairs, (step, change), strict=True):
            np.multiply(vector, curvature**-0.5, out=own[row], casting="same_kind")
        count = len(self._order)
        self._products[:count, row] = self._pairs[0, :count] @ self._pairs[1, row]

    def forget(self) -> bool:
        """False if there was nothing to forget."""
        had_pairs, self._order = bool(self._order), []
        return had_pairs

    def direction(self, point: Point, inverse: Inverse, rescale: bool = False) -> Floats:
        """With `rescale`, `inverse` is scaled to the curvature that the last step met."""
        if not self._order:
            return -inverse(point.gradient)
        order, shape = np.array(self._order), point.gradient.shape
        steps, changes = self._pairs[:, : len(order)]
        triangle, back = self._products[order][:, order], order.argsort()

        def times(left: Array, right: Array) -> Array:
            return left.astype(steps.dtype, copy=False) @ right

        first = blas.dtrsv(triangle, times(point.gradient.ravel(), steps.T)[order])
        vector = inverse(point.gradient - times(first[back], changes).reshape(shape)).ravel()
        if rescale:
            latest = changes[order[-1]].reshape(shape).astype(np.float64)
            scale = 1 / np.vdot(latest, inverse(latest))
            vector *= min(max(scale, 1 / _MOST_RESCALING), _MOST_RESCALING)
        second = blas.dtrsv(triangle, first - times(vector, changes.T)[order], trans=1)
        vector += times(second[back], steps)
        return np.negative(vector, out=vector).reshape(shape)


def lbfgs(
    at: Callable[[Floats], Point], start: Floats, inverse: Inverse, enough: float
) -> tuple[Point, float, list[float]]:
    """Minimise a small smooth function by L-BFGS, starting from a known `inverse` Hessian.

    It returns the lowest point found, an estimate of its gap, and the value after each step.
    """
    point, secants, estimate = at(start), Secants(), np.inf
    history: list[float] = []
    while len(history) < 300 and point.value < np.inf:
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
        secants.remember(point, trial)
        point = trial
        history.append(point.value)
    return point, estimate, history or [point.value]
