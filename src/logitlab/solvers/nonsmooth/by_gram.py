"""A quadratic model held as a Gram matrix: m s^2 to build, for m rows and s coefficients.

A lasso is then solved exactly, at s^2 for each coefficient that enters or leaves. With groups,
sweeps of coordinate descent find which are zero, and Newton steps solve for the others.
"""

from typing import Any

import numpy as np

from logitlab.arrays import Floats
from logitlab.cholesky import Cholesky, add_to_diagonal
from logitlab.objective import Point, curvature
from logitlab.solvers.nonsmooth.quadratic import Quadratic

_MOST_ROUNDS = 40  # of sweeps and a Newton step


class ByGram(Quadratic):
    def __init__(self, *model: Any) -> None:
        super().__init__(*model)
        gram = curvature.hessian_among(self.design, self.sample, self.outputs, self.places)
        self._gram = gram
        self.diagonal = self.ceiling = gram.diagonal().copy()
        if self.grouped:
            self.ceiling = self._kernels.gram_ceiling(gram, self.starts)
        self._factor = np.empty(gram.shape), np.empty(len(gram), np.intp)  # with its members
        self._count = -1  # of the factor's members, if there is a factor
        self._factored: tuple[Floats, Floats] | None = None  # its solution and added diagonal

    def _times(self, vector: Floats) -> Floats:
        return self._gram @ vector

    def remainder(self, origin: Point, found: Floats) -> Floats:
        working, rest = (self.outputs, self.terms), np.zeros(found.shape)
        point, slopes = origin.coefs[working], origin.gradient[working]
        self._go_to(found[working], point, slopes)
        active = self._kernels.linearise(self._blocks, point, slopes)
        gram = self._gram * np.outer(active.moving, active.moving)
        factor = Cholesky(add_to_diagonal(gram, self._blocks.extra))
        rest[working] = factor.solve(active.residual)
        return rest

    def _solve(self, point: Floats, slopes: Floats, looseness: float, slack: float) -> Floats:
        gram, blocks, kernels = self._gram, self._blocks, self._kernels
        factored, self._factored = self._factored, None
        if factored and (blocks.extra == factored[1]).all():
            self._go_to(factored[0], point, slopes)
        elif not self.grouped:
            self._count = kernels.factorise(gram, blocks, point, *self._factor)
        self.is_exact, problem = self._count >= 0, (gram, blocks, point, slopes)
        if self.is_exact:
            self._count = kernels.active_set(*problem, *self._factor, self._count)
            self._factored = point, blocks.extra
        else:
            self._shift_classes(point, slopes)
            kernels.minimise(*problem, looseness, slack, _MOST_ROUNDS)
        return point
