"""Firth's fit of two classes: minimise the loss - log(det(information)) / 2.

Each evaluation costs n d^2 twice: for the information, and for each row's leverage.
"""

import numpy as np
import scipy.linalg

from logitlab.arrays import Floats
from logitlab.objective import Objective, Point, sampling
from logitlab.solvers import quasi_newton
from logitlab.solvers.cholesky import Cholesky
from logitlab.solvers.costs import NEGLIGIBLE, Costs
from logitlab.solvers.judge import promised_gap
from logitlab.solvers.loop import Solution
from logitlab.solvers.preconditioners import Coupled, whitening_basis


class Firth:
    """`unit` is the weight, in rows, of one of the objective's."""

    def __init__(self, objective: Objective, unit: float) -> None:
        # A profile evaluates this hundreds of times, at two passes each.
        self._objective, self._unit = sampling.held_if_small(objective), unit
        self._used = np.flatnonzero(objective.penalty.free)
        self._basis: Floats | None = None
        self.root = np.zeros((0, 0))  # root root' is the inverse information at the last point

    def _information(self) -> Cholesky:
        hessian = self._objective.hessian(None, [0], np.float64, self._basis)
        return Cholesky(hessian[np.ix_(self._used, self._used)] if self._basis is None else hessian)

    def at(self, coefs: Floats) -> Point:
        point, factor = self._objective.at(coefs), self._information()
        if not self.root.size and factor.weakest_pivot < 1e-6:
            # The penalty is defined only in the directions that the columns span.
            self._basis = whitening_basis(self._objective.unpenalised())[0]
            factor = self._information()
        if not factor.weakest_pivot:
            return Point(coefs, np.inf, point.gradient)
        root = scipy.linalg.solve_triangular(factor.upper, np.eye(len(factor.upper)))
        self.root = (
            np.eye(coefs.size)[:, self._used] if self._basis is None else self._basis
        ) @ root
        value = point.value - np.log(factor.upper.diagonal()).sum() / self._unit
        pull = self._objective.leverage_pull(self.root) / self._unit
        return Point(coefs, float(value), point.gradient - pull)


def minimise_firth(objective: Objective, start: Floats, unit: float) -> Solution:
    """It starts from a weak ridge, which is cheap and is finite even if the classes separate."""
    plain = objective.penalty
    ridge = np.append(np.maximum(plain.ridge[:-1], 0.3 / unit), plain.ridge[-1])
    objective.penalty = plain._replace(ridge=ridge)
    value, inverse = objective.at(start).value, Coupled(objective, None).solve
    start, value, _ = quasi_newton.descend(objective.at, start, inverse, 1e-7 * value)[0]
    objective.penalty = plain
    firth = Firth(objective, unit)
    small = Costs(objective).exact < 0.25 * NEGLIGIBLE
    enough = 1e-14 / unit if small else 0.01 * promised_gap(value, 1e-3 / unit)
    point, gap, history = quasi_newton.descend(
        firth.at, start, lambda gradient: gradient @ firth.root @ firth.root.T, enough
    )
    # The determinant's level depends on the conditioning, so the history is measured from the end.
    level = objective.at(point.coefs).value - point.value
    status = gap <= max(enough, 1e-9 / unit)
    return Solution(
        point, "converged" if status else "stopped", gap, [one + level for one in history]
    )
