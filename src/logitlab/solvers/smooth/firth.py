"""Firth's fit of two classes: minimise the loss - log(det(information)) / 2.

Each evaluation costs n d^2 twice: for the information, and for each row's leverage.
"""

import numpy as np
import scipy.linalg

from logitlab.arrays import Floats
from logitlab.cholesky import Cholesky
from logitlab.kernels.formulas import promised_gap
from logitlab.objective import Evaluation, Objective, Point, sampling
from logitlab.objective.whitening import whitening_basis
from logitlab.solvers.costs import NEGLIGIBLE, Costs
from logitlab.solvers.protocols import Solution, Status
from logitlab.solvers.smooth.lbfgs import lbfgs
from logitlab.solvers.smooth.preconditioners import Coupled

_START_RIDGE = 0.3  # on standardised columns, which shrinks about as much as Firth's penalty does


class Firth:
    """Firth's penalised criterion. `unit` is the user's weight for an objective weight of 1."""

    def __init__(self, objective: Objective, unit: float) -> None:
        # A profile evaluates this hundreds of times, at two passes each.
        self._objective, self._unit = sampling.held_if_small(objective), unit
        self._used = np.flatnonzero(objective.penalty.free)
        self._basis: Floats | None = None
        self.root = np.zeros((0, 0))  # root root' is the inverse information at the last point

    def _information(self, point: Evaluation) -> Cholesky:
        hessian = point.hessian([0], np.float64, self._basis)
        return Cholesky(hessian[np.ix_(self._used, self._used)] if self._basis is None else hessian)

    def at(self, coefs: Floats) -> Point:
        point = self._objective.at(coefs)
        factor = self._information(point)
        if not self.root.size and factor.weakest_pivot < 1e-6:
            # The penalty is defined only in the directions that the columns span.
            self._basis = whitening_basis(self._objective.unpenalised(), point)[0]
            factor = self._information(point)
        if not factor.weakest_pivot:
            return Point(coefs, np.inf, point.gradient)
        root = scipy.linalg.solve_triangular(factor.upper, np.eye(len(factor.upper)))
        basis = np.eye(coefs.size)[:, self._used] if self._basis is None else self._basis
        self.root = basis @ root
        value = point.value - np.log(factor.upper.diagonal()).sum() / self._unit
        slope = point.log_determinant_gradient(self.root) / self._unit
        return Point(coefs, float(value), point.gradient - slope)


def minimise_firth(objective: Objective, start: Floats, unit: float) -> Solution:
    """Minimise Firth's criterion, from a weak ridge fit, which is finite even under separation."""
    plain = objective.penalty
    ridge = np.append(np.maximum(plain.ridge[:-1], _START_RIDGE / unit), plain.ridge[-1])
    objective.penalty = plain._replace(ridge=ridge)
    first = objective.at(start)
    near = lbfgs(objective.at, start, Coupled(objective, first, None).solve, 1e-7 * first.value)[0]
    start, value = near.coefs, near.value
    objective.penalty = plain
    firth = Firth(objective, unit)
    small = Costs(objective).exact < 0.25 * NEGLIGIBLE
    enough = 1e-14 / unit if small else 0.01 * promised_gap(value, 1e-3 / unit)
    point, gap, history = lbfgs(
        firth.at, start, lambda gradient: gradient @ firth.root @ firth.root.T, enough
    )
    last = objective.at(point.coefs)
    # The determinant's level depends on the conditioning, so the history is measured from the end.
    level = last.value - point.value
    status: Status = "converged" if gap <= max(enough, 1e-9 / unit) else "stopped"
    return Solution(last, status, gap, [one + level for one in history])
