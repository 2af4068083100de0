"""Approximations to the inverse Hessian, from the cheapest to the exact one.

Costs are for n rows, d terms, K outputs and a sample of m rows.
"""

from typing import Protocol

import numpy as np

from logitlab import threads
from logitlab.arrays import Floats, Precision
from logitlab.design import threaded
from logitlab.objective import Evaluation, Objective, curvature
from logitlab.objective.sampling import Sampler
from logitlab.objective.source import Batch
from logitlab.solvers.cholesky import Cholesky, add_to_diagonal, with_jitter

_TINY = 1e-280
_LEAST_SHARE = 0.1  # of the diagonal. With less, steps overshoot where the curvature is.
_LEFT_OUT_SHARE = 0.2  # of a left-out row's curvature, which lies in any one direction
_STRONG = 0.1  # of its ridge: a column with less curvature needs only its diagonal entry


class Preconditioner(Protocol):
    weakest_pivot: float

    def solve(self, gradient: Floats) -> Floats: ...


class Diagonal:
    """The diagonal of the Hessian once each column is centred. It costs one pass."""

    weakest_pivot = 1.0

    def __init__(self, objective: Objective, point: Evaluation) -> None:
        first, second, effective_rows = point.column_moments()
        self._means = first / (second[:, -1:] + _TINY) * objective.intercept
        self._means[:, -1] = 0.0
        centred = np.maximum(second - first * self._means, 1e-10 * second)
        # A block with few effective rows has a low rank, so most directions have far less curvature
        # than its diagonal shows. The share that is left falls with the degrees of freedom fitted.
        freedom = (centred / (centred + objective.penalty.ridge + _TINY)).sum(axis=1)
        centred *= np.maximum(1 - freedom / effective_rows, _LEAST_SHARE)[:, None]
        self._inverse = 1.0 / (centred + objective.penalty.ridge + _TINY)

    def solve(self, gradient: Floats) -> Floats:
        step: Floats = self._means * -gradient[:, -1:]
        step += gradient
        step *= self._inverse
        step[:, -1] -= np.vecdot(self._means, step)
        return step


class BlockDiagonal:
    """A sampled Hessian for each output, without the coupling between them: K d^2 (m + d / 3).

    A column whose curvature is mostly the penalty's needs only its diagonal entry. The levels
    of the largest category form a diagonal block, which is eliminated by its Schur complement.
    """

    def __init__(self, sample: Batch, ridge: Floats, precision: Precision) -> None:
        self._blocks = threads.ordered_map(
            lambda output: _OutputHessian(sample.of_output(output), ridge, precision),
            range(len(sample.local.curvature)),
        )
        self.weakest_pivot = min(block.weakest_pivot for block in self._blocks)

    @classmethod
    def sampled(
        cls,
        objective: Objective,
        point: Evaluation,
        sampler: Sampler,
        rows: float,
        precision: Precision,
        damping: Floats,
    ) -> "BlockDiagonal":
        return cls(
            sampler.draw_for_each_output(point, rows), objective.penalty.ridge + damping, precision
        )

    def solve(self, gradient: Floats) -> Floats:
        return np.array([one.solve(row) for one, row in zip(self._blocks, gradient, strict=True)])


class _OutputHessian:
    def __init__(self, sample: Batch, ridge: Floats, precision: Precision) -> None:
        design, weights = sample.design, sample.local.curvature[0]
        squares = threaded.moments(design, weights[None], 2)[1, 0]
        # A column that the sample missed must not look free to move.
        self._diagonal = ridge + np.where(squares > 0, squares, 1e-8 * squares.mean() + _TINY)
        levels, chosen = design.exclusive, squares > _STRONG * ridge
        chosen[levels] = False
        self._levels, self._strong = levels, (strong := np.flatnonzero(chosen))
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
    """Each output's Hessian on its rows of most curvature, through an m x m matrix: K m^3 / 3.

    With far more terms than rows, few rows stay near a boundary, so it is then nearly exact.
    (D + X' H X)^-1 = D^-1 - D^-1 X' R (I + R X D^-1 X' R)^-1 R X D^-1, where R^2 = H.
    """

    weakest_pivot = 1.0

    def __init__(self, objective: Objective, sample: Batch) -> None:
        outputs = range(objective.loss.outputs)
        self._forms = threads.ordered_map(
            lambda at: _OutputRows(objective, sample.of_output(at)), outputs
        )

    def solve(self, gradient: Floats) -> Floats:
        pairs = list(zip(self._forms, gradient, strict=True))
        return np.array(threads.ordered_map(lambda pair: pair[0].solve(pair[1]), pairs))


class _OutputRows:
    def __init__(self, objective: Objective, rows: Batch) -> None:
        own, ridge = rows.local.curvature[0], objective.penalty.ridge
        self._design, self._roots = rows.design, np.sqrt(own)
        # The subtraction above cancels unless D keeps a floor.
        self._inverse = np.append(1.0 / np.maximum(ridge[:-1], 1e-10 * own.sum() + _TINY), 0.0)
        kernel = rows.design.row_gram(self._inverse)
        # The rows that the sample leaves out add curvature in every direction.
        stiffer = 1 + _LEFT_OUT_SHARE * np.mean(own * (1 - 1 / rows.factors) * kernel.diagonal())
        self._inverse /= stiffer
        kernel *= self._roots / stiffer
        kernel *= self._roots[:, None]
        self._factor = Cholesky(add_to_diagonal(kernel, np.ones(len(own))))
        # The intercept has no entry in D, so it is eliminated by its Schur complement.
        self._coupling = self._inner(np.ones(len(own))) * objective.intercept
        self._schur = self._coupling.sum() + ridge[-1] + _TINY

    def _inner(self, margins: Floats) -> Floats:
        return self._roots * self._factor.solve(self._roots * margins)

    def solve(self, gradient: Floats) -> Floats:
        margins = threaded.times(self._design, (gradient * self._inverse)[None])[0]
        intercept = (gradient[-1] - self._coupling @ margins) / self._schur
        dual = self._inner(margins) + self._coupling * intercept
        step: Floats = (
            gradient - threaded.moments(self._design, dual[None], 1)[0, 0]
        ) * self._inverse
        step[-1] = intercept
        return step


class Coupled:
    """The whole Hessian, of a sample or of all rows: (K d)^2 (m + K d / 3).

    Adding the same to every class changes nothing, so the class with the most curvature is held
    still and the penalty is that of the centred coefficients.
    """

    def __init__(
        self,
        objective: Objective,
        point: Evaluation,
        sample: Batch | None,
        precision: Precision = np.float64,
        basis: Floats | None = None,
        damping: Floats | None = None,
    ) -> None:
        count, ridge = objective.loss.outputs, objective.penalty.ridge
        if damping is not None:
            ridge = ridge + damping
        self._outputs, self._basis = list(range(count)), basis
        if count > 1:
            self._outputs.remove(int(point.output_curvature().argmax()))
        wanted = self._outputs, precision, basis
        hessian = point.hessian(*wanted) if sample is None else curvature.hessian(sample, *wanted)
        if count == 1 and basis is None:
            add_to_diagonal(hessian, ridge)
        else:
            penalty = np.diag(ridge) if basis is None else (basis.T * ridge) @ basis
            shape = (len(self._outputs), len(penalty)) * 2
            for output, blocks in enumerate(hessian.reshape(shape)):
                blocks[:, output] += penalty
                if count > 1:
                    blocks -= penalty[:, None] / count
        self._factor = Cholesky(
            hessian if sample is None or damping is None else with_jitter(hessian)
        )
        self.weakest_pivot = self._factor.weakest_pivot

    @classmethod
    def sampled(
        cls,
        objective: Objective,
        point: Evaluation,
        sampler: Sampler,
        rows: float,
        precision: Precision,
        damping: Floats,
    ) -> "Coupled":
        return cls(objective, point, sampler.draw(point, rows), precision, None, damping)

    def solve(self, gradient: Floats) -> Floats:
        if len(gradient) == 1 and self._basis is None:
            return self._factor.solve(gradient[0])[None]
        right = gradient[self._outputs]
        if self._basis is not None:
            right = right @ self._basis
        solution = self._factor.solve(right.ravel()).reshape(right.shape)
        step = np.zeros_like(gradient)
        step[self._outputs] = solution if self._basis is None else solution @ self._basis.T
        return step
