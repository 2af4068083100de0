"""Approximations to the inverse Hessian, from the cheapest to the exact one.

Costs are for n rows, d terms, K outputs and a sample of m rows.
"""

from typing import Any, Protocol

import numpy as np

from logitlab import threads
from logitlab.arrays import EPSILON, Floats, Indices, Precision
from logitlab.design import threaded
from logitlab.objective import Objective, sampling
from logitlab.objective.source import Batch
from logitlab.solvers.cholesky import Cholesky, add_to_diagonal, with_jitter

_TINY = 1e-280
_LEAST_SHARE = 0.1  # of the diagonal. With less, steps overshoot where the curvature is.


class Preconditioner(Protocol):
    weakest_pivot: float

    def solve(self, gradient: Floats) -> Floats: ...


class Diagonal:
    """The diagonal of the Hessian once each column is centred. It costs one pass."""

    weakest_pivot = 1.0

    def __init__(self, objective: Objective) -> None:
        first, second, effective_rows = objective.column_moments()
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

    def __init__(
        self, objective: Objective, rows: float, precision: Precision, damping: Floats
    ) -> None:
        ridge = objective.penalty.ridge + damping
        if rows < np.inf:
            sampling.refresh_leverage(objective)
            sample = sampling.for_each_output(objective, rows)
        else:
            sample = sampling.all_rows(objective)
        self._blocks = threads.ordered_map(
            lambda output: _OutputHessian(sample.of_output(output), ridge, precision),
            range(objective.loss.outputs),
        )
        self.weakest_pivot = min(block.weakest_pivot for block in self._blocks)

    def solve(self, gradient: Floats) -> Floats:
        return np.array([one.solve(row) for one, row in zip(self._blocks, gradient, strict=True)])


class _OutputHessian:
    def __init__(self, sample: Batch, ridge: Floats, precision: Precision) -> None:
        design, weights = sample.design, sample.local.curvature[0]
        squares = threaded.moments(design, weights[None], 2)[1, 0]
        # A column that the sample missed must not look free to move.
        self._diagonal = ridge + np.where(squares > 0, squares, 1e-8 * squares.mean() + _TINY)
        levels, chosen = design.exclusive, squares > 0.1 * ridge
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
    """Each output's Hessian, inverted through an n x n matrix: n^2 d once, then K n^3 / 3.

    (D + X' H X)^-1 = D^-1 - D^-1 X' R (I + R X D^-1 X' R)^-1 R X D^-1, where R^2 = H.
    """

    weakest_pivot = 1.0

    def __init__(
        self, objective: Objective, rows: Batch, earlier: "RowForm | None", stiffer: float = 1.0
    ) -> None:
        """D is the ridge times `stiffer`."""
        self._design, self._roots = rows.design, np.sqrt(rows.local.curvature)
        # The subtraction above cancels unless D keeps a floor.
        floor = 1e-10 * rows.local.curvature.sum(axis=1).max() + _TINY
        self._inverse: Floats = 1.0 / np.maximum(stiffer * objective.penalty.ridge, floor)
        self._inverse[-1] = 0.0
        self._varies = np.flatnonzero(objective.useful)
        kept = earlier._kernel_for(self._inverse) if earlier else None
        if kept is not None:
            self.kernel: Floats = kept
        else:
            self.kernel = rows.design.row_gram(self._inverse)
        if np.ndim(rows.factors):
            # The rows that a sample leaves out add curvature in every direction.
            missing = rows.local.curvature * (1 - 1 / rows.factors)
            left_out = np.mean(missing * self.kernel.diagonal())
            self._inverse /= 1 + 0.2 * left_out
            self.kernel /= 1 + 0.2 * left_out
        share_out: Any = threads.ordered_map if len(self.kernel) > 200 else map
        self._factors = list(share_out(self._factor, self._roots))
        self.rows = np.mean([len(kept) ** 3 for kept, _ in self._factors]) ** (1 / 3)
        # The intercept has no entry in D, so it is eliminated by its Schur complement.
        self._pull = self._inner(np.ones_like(self._roots)) * objective.intercept
        self._schur = self._pull.sum(axis=1) + objective.penalty.ridge[-1] + _TINY

    def _factor(self, root: Floats) -> tuple[Indices, Cholesky]:
        """Among many classes, most rows have next to no curvature in any one. They are left out."""
        sizes, kernel = np.square(root) * self.kernel.diagonal(), self.kernel
        kept = np.flatnonzero(sizes >= min(0.003, 0.01 * sizes.max()))
        if len(kept) < len(root):
            root, kernel = root[kept], kernel.take(kept, axis=0).take(kept, axis=1)
        scaled = kernel * root
        scaled *= root[:, None]
        return kept, Cholesky(add_to_diagonal(scaled, np.ones(len(root))))

    def _kernel_for(self, inverse: Floats) -> Floats | None:
        """X D^-1 X' for another D, if that is a multiple of this one, as along a path."""
        ratios = inverse[self._varies] / self._inverse[self._varies]
        is_multiple = len(ratios) and np.ptp(ratios) <= 1e-12 * ratios[0]
        return self.kernel * ratios[0] if is_multiple else None

    def _inner(self, margins: Floats) -> Floats:
        solved = self._roots * margins
        for (kept, factor), row in zip(self._factors, solved, strict=True):
            found = factor.solve(row[kept])
            row[:] = 0.0
            row[kept] = found
        return self._roots * solved

    def solve(self, gradient: Floats) -> Floats:
        margins = threaded.times(self._design, gradient * self._inverse)
        intercept = (gradient[:, -1] - (self._pull * margins).sum(axis=1)) / self._schur
        dual = self._inner(margins) + self._pull * intercept[:, None]
        step: Floats = (gradient - threaded.moments(self._design, dual, 1)[0]) * self._inverse
        step[:, -1] = intercept
        return step


class SampledRows:
    """The row form of the rows that have the most curvature in each output.

    With far more terms than rows, few rows stay near a boundary, so it is then nearly exact.
    """

    weakest_pivot = 1.0

    def __init__(self, objective: Objective, rows: float) -> None:
        sample = sampling.for_each_output(objective, rows)

        def of(output: int) -> RowForm:
            form = RowForm(objective, sample.of_output(output), None)
            del form.kernel  # only the factor is needed
            return form

        self.rows = int(np.count_nonzero(sample.factors, axis=1).max())
        self._forms = threads.ordered_map(of, range(objective.loss.outputs))

    def solve(self, gradient: Floats) -> Floats:
        pairs = list(zip(self._forms, gradient, strict=True))
        return np.concatenate(threads.ordered_map(lambda pair: pair[0].solve(pair[1][None]), pairs))


class Coupled:
    """The whole Hessian, of a sample or of all rows: (K d)^2 (m + K d / 3).

    Adding the same to every class changes nothing, so the class with the most curvature is held
    still and the penalty is that of the centred coefficients.
    """

    def __init__(
        self,
        objective: Objective,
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
            self._outputs.remove(int(objective.output_curvature().argmax()))
        hessian = objective.hessian(sample, self._outputs, precision, basis)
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
        cls, objective: Objective, rows: float, precision: Precision, damping: Floats
    ) -> "Coupled":
        if rows == np.inf:
            return cls(objective, sampling.all_rows(objective), precision, None, damping)
        sampling.refresh_leverage(objective)
        return cls(objective, sampling.by_curvature(objective, rows), precision, None, damping)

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


def whitening_basis(objective: Objective) -> tuple[Floats, Floats]:
    """A basis in which the columns are about orthonormal, and a basis of their null space.

    A Gram matrix resolves half of the digits. A second one, of the rotated rows, resolves the rest.
    """
    ridge = objective.penalty.ridge
    weight = float(objective.output_curvature().mean())
    # Rows that have lost their curvature still count, or separation would pass for collinearity.
    floor = 1e-13 * weight / objective.source.rows + _TINY
    gram = objective.gram(None, floor)
    size = np.sqrt(gram.diagonal() + ridge)
    size[size == 0] = np.inf
    values, vectors = np.linalg.eigh(add_to_diagonal(gram, ridge) / np.outer(size, size))
    rough = vectors / np.sqrt(np.maximum(values, 1e-14 * values[-1] + _TINY))
    basis = rough / size[:, None]

    values, vectors = np.linalg.eigh(objective.gram(basis, floor) + (basis.T * ridge) @ basis)
    root = (vectors * np.sqrt(np.maximum(values, 0.0))).T @ np.linalg.inv(rough)
    _, singular, directions = np.linalg.svd(root)
    rounding = np.minimum(EPSILON * (1.0 + objective.level * np.sqrt(weight) / size), 1e-9)
    noise = 10 * np.linalg.norm(directions * rounding, axis=1)
    real = singular > np.maximum(noise, 3e-14 * singular[0])
    # A column of zeros is in neither.
    flat = directions[~real].T * (size < np.inf)[:, None]
    null, sizes, _ = np.linalg.svd(flat, full_matrices=False)
    return directions[real].T / singular[real] / size[:, None], null[:, sizes > 0.5] / size[:, None]
