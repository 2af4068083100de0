"""Firth's criterion for two classes: the loss - log(det(information)) / 2.

Each evaluation costs n d^2 twice: for the information, and for each row's leverage.
"""

import numpy as np
import scipy.linalg

from logitlab.arrays import Floats
from logitlab.cholesky import Cholesky
from logitlab.objective import sampling
from logitlab.objective.evaluation import Evaluation, Point
from logitlab.objective.objective import Objective
from logitlab.objective.whitening import whitening_basis


class Firth:
    """`unit` is the user's weight for an objective weight of 1."""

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
