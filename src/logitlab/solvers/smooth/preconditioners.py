"""Approximations to the inverse Hessian, for d terms, K outputs and m rows."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from logitlab.arrays import Floats, Precision
from logitlab.cholesky import TINY, Cholesky, add_to_diagonal
from logitlab.design import Design
from logitlab.objective import Evaluation, Objective, curvature
from logitlab.objective.source import Batch
from logitlab.objective.stiff_rows import StiffRows

_LEAST_SHARE = 0.2  # of the diagonal. With less, steps overshoot where the curvature is.
_MOST_REMOVED = 0.999  # of the stiff rows' diagonal, so that what is left is never only rounding


class Preconditioner(Protocol):
    weakest_pivot: float

    def solve(self, gradient: Floats) -> Floats: ...


class Diagonal:
    """The diagonal of the Hessian once each column is centred. It costs one pass."""

    weakest_pivot = 1.0

    def __init__(self, objective: Objective, moments: Sequence[Floats], damping: Any = 0.0) -> None:
        first, second, effective_rows = moments
        self._means = first / (second[:, -1:] + TINY) * objective.intercept
        self._means[:, -1] = 0.0
        centred = np.maximum(second - first * self._means, 1e-10 * second)
        # A block with few effective rows has a low rank, so most directions have far less curvature
        # than its diagonal shows. The share that is left falls with the degrees of freedom fitted.
        freedom = (centred / (centred + objective.penalty.ridge + TINY)).sum(axis=1)
        centred *= np.maximum(1 - freedom / effective_rows, _LEAST_SHARE)[:, None]
        self._inverse = 1.0 / (centred + objective.penalty.ridge + damping + TINY)

    def solve(self, gradient: Floats) -> Floats:
        step: Floats = self._means * -gradient[:, -1:]
        step += gradient
        step *= self._inverse
        step[:, -1] -= np.vecdot(self._means, step)
        return step

    def row_gram(self, design: Design, output: int) -> Floats:
        """X solve(X'), for one output."""
        means, inverse = self._means[output], self._inverse[output]
        shift: Floats = design.times((means * inverse)[None]) - np.square(means) @ inverse / 2
        return design.row_gram(inverse) - shift - shift.T


class DiagonalAndRows:
    """The stiffest rows' own Hessian and the diagonal of the rest, by Woodbury's identity."""

    weakest_pivot = 1.0

    def __init__(self, objective: Objective, point: Evaluation) -> None:
        self._rows, (*sums, effective_rows) = StiffRows(point.rows), point.column_moments()
        first, second = np.subtract(sums, _MOST_REMOVED * self._rows.column_moments())
        self._rest = Diagonal(objective, (first, second, effective_rows))
        kernel = self._rows.kernel(self._rest.row_gram)
        self._factor = Cholesky(add_to_diagonal(kernel, np.ones(len(kernel))))

    def solve(self, gradient: Floats) -> Floats:
        dual = self._factor.solve(self._rows.times(self._rest.solve(gradient)))
        return self._rest.solve(self._rows.subtract_from(gradient, dual))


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
        # Rounding must not make a sample's Hessian singular.
        if sample is not None and damping is not None:
            add_to_diagonal(hessian, 1e-10 * hessian.diagonal())
        self._factor = Cholesky(hessian)
        self.weakest_pivot = self._factor.weakest_pivot

    def solve(self, gradient: Floats) -> Floats:
        right = gradient[self._outputs]
        if self._basis is not None:
            right = right @ self._basis
        solution = self._factor.solve(right.ravel()).reshape(right.shape)
        step = np.zeros_like(gradient)
        step[self._outputs] = solution if self._basis is None else solution @ self._basis.T
        return step
