"""A quadratic model held as a Gram matrix: m s^2 to build, for m rows and s coefficients.

A lasso is then solved exactly, at s^2 for each coefficient that enters or leaves.
"""

from typing import Any

import numpy as np

from logitlab.arrays import Floats
from logitlab.kernels import quadratic
from logitlab.objective import curvature
from logitlab.solvers.cholesky import Cholesky, add_to_diagonal
from logitlab.solvers.quadratic import ActiveSet, Quadratic


class ByGram(Quadratic):
    def __init__(self, *model: Any, compiled: bool) -> None:
        super().__init__(*model)
        self._kernels: Any = quadratic
        if compiled:
            from logitlab.kernels import compiled_quadratic

            self._kernels = compiled_quadratic
        gram = curvature.hessian_among(self.design, self.sample, self.outputs, self.places)
        self._gram = gram
        self.diagonal = self.ceiling = gram.diagonal().copy()
        if self.grouped:  # Gershgorin's bound, on each block's correlations
            roots, self.ceiling = np.sqrt(self.diagonal) + 1e-100, self.diagonal.copy()
            for block in map(slice, self.starts[:-1], self.starts[1:]):
                self.ceiling[block] = np.abs(gram[block, block]) @ (1 / roots[block]) * roots[block]
        self._factor, self._members = np.empty(gram.shape), np.empty(len(gram), np.intp)
        self._count = 0
        self._factored: tuple[Floats, Floats] | None = None  # its solution and added diagonal

    def _times(self, vector: Floats) -> Floats:
        return self._gram @ vector

    def _sweep(self, point: Floats, slopes: Floats) -> tuple[float, float]:
        return self._kernels.sweep(self._gram, None, self._blocks, point, slopes, 2)

    def _newton_step(
        self, active: ActiveSet, point: Floats, residual: Floats, looseness: float
    ) -> Floats:
        members, step = active.moving.nonzero()[0], np.zeros(len(point))
        if len(members):
            hessian = self._gram.take(members, axis=0).take(members, axis=1)
            if self.grouped:
                blocks = self.starts.searchsorted(members, "right")
                outward = (active.outward * np.sqrt(active.stiffness))[members]
                hessian -= np.outer(outward, outward) * (blocks == blocks[:, None])
            factor = Cholesky(add_to_diagonal(hessian, active.bend[members]))
            step[members] = factor.solve(residual[members])
        return step

    def _solve(self, point: Floats, slopes: Floats, looseness: float, slack: float) -> Floats:
        self.is_exact, blocks = False, self._blocks
        if self.grouped:
            return super()._solve(point, slopes, looseness, slack)
        factored, self._factored = self._factored, None
        if current := factored is not None and bool((blocks.extra == factored[1]).all()):
            self._go_to(factored[0], point, slopes)
        entering = np.count_nonzero((np.abs(slopes) > blocks.strength) & (point == 0))
        # Coordinate descent lets many coefficients in at once, but it is fast only if compiled.
        if entering > 40 + 0.1 * np.count_nonzero(point) and self._kernels is not quadratic:
            for _ in range(10):
                self._sweep(point, slopes)
            if looseness > 0.2:
                return point
            current = False
        if not current:
            self._factorise(point)
        self._count = self._kernels.active_set(
            self._gram, blocks, point, slopes, self._factor, self._members, self._count
        )
        self._factored, self.is_exact = (point, blocks.extra), True
        return point

    def _factorise(self, point: Floats) -> None:
        members = ((point != 0) | (self._blocks.strength == 0)).nonzero()[0]
        count = self._count = len(members)
        self._members[:count] = members
        if count:
            hessian = self._gram.take(members, axis=0).take(members, axis=1)
            factor = Cholesky(add_to_diagonal(hessian, self._blocks.extra[members]))
            self._factor[:count, :count] = factor.upper

    def dual_gradient(self, step: Floats, moves: Floats) -> Floats:
        if len(self.terms) < step.size:
            return super().dual_gradient(step, moves)
        product = np.empty(step.shape)  # The Gram matrix covers every term, so this is H @ step.
        product[self.outputs, self.terms] = self._gram @ step[self.outputs, self.terms]
        return product
