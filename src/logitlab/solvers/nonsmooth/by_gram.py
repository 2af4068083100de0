"""A quadratic model held as a Gram matrix: m s^2 to build, for m rows and s coefficients.

A lasso is then solved exactly, at s^2 for each coefficient that enters or leaves. With groups,
sweeps of coordinate descent find which are zero, and Newton steps solve for the others.
"""

from typing import Any

import numpy as np

from logitlab.arrays import Floats
from logitlab.objective import curvature
from logitlab.solvers.nonsmooth.quadratic import Quadratic

_MOST_ROUNDS, _MOST_EXACT_ROUNDS = 40, 100  # of sweeps and a Newton step


class ByGram(Quadratic):
    def __init__(self, *model: Any) -> None:
        super().__init__(*model)
        gram = curvature.hessian_among(self.design, self.sample, self.outputs, self.places)
        self._gram = gram
        self.diagonal = self.ceiling = gram.diagonal().copy()
        if self.grouped:
            self.ceiling = self._kernels.gram_ceiling(gram, self.starts)
        self._factor, self._members = np.empty(gram.shape), np.empty(len(gram), np.intp)
        self._count = 0
        self._factored: tuple[Floats, Floats] | None = None  # its solution and added diagonal

    def _times(self, vector: Floats) -> Floats:
        return self._gram @ vector

    def _by_sweeps(self, point: Floats, slopes: Floats, looseness: float, slack: float) -> Floats:
        kernels, state = self._kernels, (self._gram, self._blocks, point, slopes)
        first = kernels.sweep(*state, 2)
        for _ in range(_MOST_ROUNDS if looseness else _MOST_EXACT_ROUNDS):
            self._shift_classes(point, slopes)
            # On collinear columns a sweep hardly moves, so only Newton's step can show the end.
            kernels.advance(*state, kernels.newton_step(*state))
            if self._kkt_violation(point, slopes) <= slack:
                break
            if kernels.sweep(*state, 2) <= max(looseness**2, 1e-22) * first:
                break
        return point

    def _solve(self, point: Floats, slopes: Floats, looseness: float, slack: float) -> Floats:
        self.is_exact, blocks = False, self._blocks
        if self.grouped:
            return self._by_sweeps(point, slopes, looseness, slack)
        factored, self._factored = self._factored, None
        current = factored is not None and bool((blocks.extra == factored[1]).all())
        if factored and current:
            self._go_to(factored[0], point, slopes)
        entering = np.count_nonzero((np.abs(slopes) > blocks.strength) & (point == 0))
        if entering > 40 + 0.1 * np.count_nonzero(point):  # Sweeps let many in at once.
            self._kernels.sweep(self._gram, blocks, point, slopes, 20)
            if looseness > 0.2:
                return point
            current = False
        factor = self._factor, self._members
        if not current:
            self._count = self._kernels.factorise(self._gram, blocks, point, *factor)
        if self._count < 0:
            return self._by_sweeps(point, slopes, looseness, slack)
        self._count = self._kernels.active_set(
            self._gram, blocks, point, slopes, *factor, self._count
        )
        self._factored, self.is_exact = (point, blocks.extra), True
        return point
