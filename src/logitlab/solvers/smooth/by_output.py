"""Preconditioners that take each output by itself, on a sample of m rows that was drawn for it."""

from collections.abc import Callable

import numpy as np

from logitlab import threads
from logitlab.arrays import Floats, Precision
from logitlab.cholesky import TINY, Cholesky, add_to_diagonal
from logitlab.design import threaded
from logitlab.objective import Objective
from logitlab.objective.source import Batch
from logitlab.solvers.smooth.preconditioners import Preconditioner

_LEFT_OUT_SHARE = 0.2  # of a left-out row's curvature, which lies in any one direction
_STRONG = 0.1  # of its ridge: a column with less curvature needs only its diagonal entry


class ByOutput:
    def __init__(self, sample: Batch, build: Callable[[Batch], Preconditioner]) -> None:
        outputs = range(len(sample.local.curvature))
        self._blocks = threads.ordered_map(lambda output: build(sample.of_output(output)), outputs)
        self.weakest_pivot = min(block.weakest_pivot for block in self._blocks)

    def solve(self, gradient: Floats) -> Floats:
        return np.array([one.solve(row) for one, row in zip(self._blocks, gradient, strict=True)])


class OutputHessian:
    """One output's Hessian, for d terms: d^2 (m + d / 3).

    The levels of the largest category form a diagonal block, which is eliminated by its Schur
    complement.
    """

    def __init__(self, sample: Batch, ridge: Floats, precision: Precision) -> None:
        design, weights = sample.design, sample.local.curvature[0]
        squares = threaded.moments(design, weights[None], 2)[1, 0]
        # A column that the sample missed must not look free to move.
        self._diagonal = ridge + np.where(squares > 0, squares, 1e-8 * squares.mean() + TINY)
        levels, chosen = design.exclusive, squares > _STRONG * ridge
        chosen[levels] = False
        strong = np.flatnonzero(chosen)
        self._levels, self._strong = levels, strong
        self.weakest_pivot = 1.0
        if not len(strong):
            return
        if levels.stop:
            cross = threaded.cross_gram(design, weights, strong)
            self._coupling = cross[levels] / self._diagonal[levels, None]
            block = cross[strong] - cross[levels].T @ self._coupling
        else:
            self._coupling = np.empty((0, len(strong)))
            block = threaded.gram(design, weights, precision, None if chosen.all() else strong)
        self._factor = Cholesky(add_to_diagonal(block, ridge[strong] + 1e-10 * squares[strong]))
        self.weakest_pivot = self._factor.weakest_pivot

    def solve(self, gradient: Floats) -> Floats:
        step, levels, strong = gradient / self._diagonal, self._levels, self._strong
        if len(strong):
            step[strong] = self._factor.solve(gradient[strong] - gradient[levels] @ self._coupling)
            step[levels] -= self._coupling @ step[strong]
        return step


class RowForm:
    """One output's Hessian through an m x m matrix: m^3 / 3.

    With far more terms than rows, few rows stay near a boundary, so a sample is nearly exact.
    (D + X' H X)^-1 = D^-1 - D^-1 X' R (I + R X D^-1 X' R)^-1 R X D^-1, where R^2 = H.
    """

    weakest_pivot = 1.0

    def __init__(self, objective: Objective, rows: Batch) -> None:
        own, ridge = rows.local.curvature[0], objective.penalty.ridge
        self._design, self._roots = rows.design, np.sqrt(own)
        # The subtraction above cancels unless D keeps a floor.
        self._inverse = np.append(1.0 / np.maximum(ridge[:-1], 1e-10 * own.sum() + TINY), 0.0)
        kernel = rows.design.row_gram(self._inverse)
        # The rows that the sample leaves out add curvature in every direction.
        stiffer = 1 + _LEFT_OUT_SHARE * np.mean(own * (1 - 1 / rows.factors) * kernel.diagonal())
        self._inverse /= stiffer
        kernel *= self._roots / stiffer
        kernel *= self._roots[:, None]
        self._factor = Cholesky(add_to_diagonal(kernel, np.ones(len(own))))
        # The intercept has no entry in D, so it is eliminated by its Schur complement.
        self._coupling = self._inner(np.ones(len(own))) * objective.intercept
        self._schur = self._coupling.sum() + ridge[-1] + TINY

    def _inner(self, margins: Floats) -> Floats:
        return self._roots * self._factor.solve(self._roots * margins)

    def solve(self, gradient: Floats) -> Floats:
        margins = threaded.times(self._design, (gradient * self._inverse)[None])[0]
        intercept = (gradient[-1] - self._coupling @ margins) / self._schur
        dual = self._inner(margins) + self._coupling * intercept
        by_term = threaded.moments(self._design, dual[None], 1)[0, 0]
        step: Floats = (gradient - by_term) * self._inverse
        step[-1] = intercept
        return step
